"""Checks the given files, or all that git does not ignore. Usage: lint.py BUILD [FILE...]"""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMPILED = {".c", ".cpp", ".cu"}
FORMATTED = COMPILED | {".h", ".hpp", ".cuh"}
PYTHON = {".py", ".pyi"}
CUDA_HEADERS = Path(sys.prefix) / "cuda/include"


def project_files() -> list[Path]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(listing, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [ROOT / name for name in names.split("\0") if (ROOT / name).is_file()]


def as_clang_cuda(nvcc_command: str, build: Path) -> list[str]:
    """The flags with which clang parses a CUDA file. It knows none of nvcc's but the preprocessor's."""
    flags = ["-xcuda", "-std=c++23", "--cuda-host-only", "-nocudalib", "-Wno-unknown-cuda-version"]
    flags += [f"--cuda-path={CUDA_HEADERS.parent}", f"-isystem{CUDA_HEADERS}", f"-isystem{CUDA_HEADERS}/cccl"]
    # clang includes this header of cuRAND in every CUDA file, and the project has no other use for cuRAND.
    (build / "lint").mkdir(exist_ok=True)
    (build / "lint/curand_mtgp32_kernel.h").touch()
    flags.append(f"-isystem{build}/lint")
    words = iter(shlex.split(nvcc_command))
    for word in words:
        if word == "-isystem":
            flags += [word, next(words)]
        elif word.startswith(("-D", "-I")):
            flags.append(word)
    return flags


def tidy_commands(build: Path, files: list[Path]) -> list[list[str]]:
    """Headers are checked through the files that include them."""
    entries = json.loads((build / "compile_commands.json").read_text())
    compiled = {Path(entry["file"]): entry["command"] for entry in entries}
    toolchain = [
        f"--extra-arg=--gcc-toolchain={sys.prefix}",
        f"--extra-arg=--target={os.environ['HOST']}",
        f"--extra-arg=--sysroot={os.environ['CONDA_BUILD_SYSROOT']}",
    ]
    commands = []
    for file in files:
        if file in compiled:
            cuda = file.suffix == ".cu"
            flags = ["--", *as_clang_cuda(compiled[file], build)] if cuda else ["-p", str(build)]
            commands.append(["clang-tidy", "--quiet", *toolchain, str(file), *flags])
        elif file.suffix in COMPILED:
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
    commands += tidy_commands(Path(sys.argv[1]), files)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(passes, commands)).count(False)
    print(f"lint: {failures} of {len(commands)} checks found something")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
