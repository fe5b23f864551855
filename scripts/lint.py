"""Checks the given files, or all that git does not ignore. Usage: lint.py BUILD [FILE...]"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMPILED = {".c", ".cpp", ".cu"}
FORMATTED = COMPILED | {".h", ".hpp", ".cuh"}
PYTHON = {".py", ".pyi"}
CUDA = Path(sys.prefix) / "cuda"
# Parsing these anew for each file would take half of clang-tidy's time.
PRECOMPILED = [
    "algorithm",
    "chrono",
    "cmath",
    "filesystem",
    "format",
    "functional",
    "map",
    "memory",
    "ranges",
]


def project_files() -> list[Path]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(listing, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [ROOT / name for name in names.split("\0") if (ROOT / name).is_file()]


def preprocessor_flags(command: str) -> list[str]:
    """The others mean nothing to clang-tidy, which does not even know nvcc's."""
    flags = []
    words = iter(shlex.split(command))
    for word in words:
        if word == "-isystem":
            flags += [word, next(words)]
        elif word.startswith(("-D", "-I")):
            flags.append(word)
    return flags


def language_flags(scratch: Path) -> dict[str, list[str]]:
    """How clang parses the files of each suffix. They need the files that this writes into `scratch`."""
    toolchain = [
        f"--gcc-toolchain={sys.prefix}",
        f"--target={os.environ['HOST']}",
        f"--sysroot={os.environ['CONDA_BUILD_SYSROOT']}",
    ]
    cpp = [*toolchain, "-std=c++23"]
    precompiled = str(scratch / "standard.pch")
    subprocess.run(
        ["clang++-22", *cpp, "-fpch-instantiate-templates", "-xc++-header", "-", "-o", precompiled],
        input="".join(f"#include <{name}>\n" for name in PRECOMPILED),
        text=True,
        check=True,
    )
    # clang includes this header of cuRAND in every CUDA file, and the project has no other use for cuRAND.
    (scratch / "curand_mtgp32_kernel.h").touch()
    cuda = ["-xcuda", "--cuda-host-only", "-nocudalib", "-Wno-unknown-cuda-version", f"--cuda-path={CUDA}"]
    cuda += [f"-isystem{folder}" for folder in (CUDA / "include", CUDA / "include/cccl", scratch)]
    return {".c": [*toolchain, "-std=c23"], ".cpp": [*cpp, "-include-pch", precompiled], ".cu": cpp + cuda}


def sources_of(unit: Path) -> list[Path]:
    """The files of one of CMake's batches are checked apart, which shows that each stands alone."""
    if unit.parent.name != "Unity":
        return [unit]
    return [Path(name) for name in re.findall(r'#include "(.+)"', unit.read_text())]


def tidy_commands(build: Path, files: list[Path], scratch: Path) -> list[list[str]]:
    """Headers are checked through the files that include them."""
    entries = json.loads((build / "compile_commands.json").read_text())
    compiled = {file: entry["command"] for entry in entries for file in sources_of(Path(entry["file"]))}
    language = language_flags(scratch)
    commands = []
    for file in files:
        if file in compiled:
            flags = language[file.suffix] + preprocessor_flags(compiled[file])
            commands.append(["clang-tidy", "--quiet", str(file), "--", *flags])
        else:
            print(f"lint: {file} is not part of this build, so clang-tidy skips it")
    return commands


def passes(command: list[str]) -> bool:
    result = subprocess.run(
        command, cwd=ROOT, check=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if result.returncode != 0:
        print(result.stdout, end="", flush=True)
    return result.returncode == 0


def main() -> None:
    files = [Path(name).resolve() for name in sys.argv[2:]] or project_files()
    commands = []
    if sources := [str(file) for file in files if file.suffix in FORMATTED]:
        commands.append(["clang-format", "--dry-run", "--Werror", *sources])
    if python := [str(file) for file in files if file.suffix in PYTHON]:
        commands += [["ruff", "check", *python], ["ruff", "format", "--diff", *python]]
    if typed := [name for name in python if not Path(name).is_relative_to(ROOT / "tests")]:
        commands.append(["mypy", *typed])

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        if units := [file for file in files if file.suffix in COMPILED]:
            commands += tidy_commands(Path(sys.argv[1]), units, Path(scratch))
        failures = list(pool.map(passes, commands)).count(False)
    print(f"lint: {failures} of {len(commands)} checks found something")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
