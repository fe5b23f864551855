"""Packs the programs and the Python package of a build folder into a relocatable folder."""

import argparse
import os
import shutil
import sys
from pathlib import Path

from licences import write_licences
from packing import SOURCE, output_of, pack, pack_package

LIMIT_MIB = 48
SCRIPT_FOLDERS = ("tests/python", "tests/libmonitor", "bench", "examples", "configs")
# A bundle is carried to a GPU. The other test programs, and the history's benchmark, have no use for one.
GPU_TESTS = ("assign_test", "e2e_test", "examples_test", "kernels_test", "reduce_test")


def is_wanted(file: Path) -> bool:
    is_check = file.name.endswith(("_test", "_tests", "-bench-history"))
    return file.is_file() and os.access(file, os.X_OK) and (not is_check or file.name in GPU_TESTS)


def copy_scripts(bundle: Path) -> None:
    """Python's tests, benchmarks and examples keep their places, since they refer to each other."""
    for folder in SCRIPT_FOLDERS:
        for file in (SOURCE / folder).rglob("*"):
            if file.suffix in {".py", ".json", ".jsonl", ".xz", ".yaml", ".yml"}:
                target = bundle / file.relative_to(SOURCE)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a CMake build folder; only what is built there is packed")
    parser.add_argument("bundle", type=Path, help="the folder to write; an earlier bundle in it is replaced")
    arguments = parser.parse_args()
    build: Path = arguments.build.resolve()
    bundle: Path = arguments.bundle.resolve()

    programs = sorted(filter(is_wanted, build.glob("bin/*")))
    if not programs:
        parser.error(f"{build}/bin holds no program: build first")
    mark = bundle / "share/monitor/BUNDLE"
    if bundle.exists() and any(bundle.iterdir()) and not mark.exists():
        parser.error(f"{bundle} holds something other than a bundle: name an empty or new folder")

    for part in ("bin", "lib", "share", "python", *SCRIPT_FOLDERS):
        shutil.rmtree(bundle / part, ignore_errors=True)
    shutil.copytree(SOURCE / "configs", mark.parent / "configs")
    mark.write_text("".join(f"{program.name}\n" for program in programs))
    if (build / "share").is_dir():
        shutil.copytree(build / "share", bundle / "share", dirs_exist_ok=True)
    for program in programs:
        pack(program, bundle / "bin" / program.name, build, bundle / "lib")
    if any(build.glob("python/libmonitor/_native*.so")):
        pack_package(build, bundle / "python/libmonitor", bundle / "lib")
        copy_scripts(bundle)
    write_licences(bundle / "lib", mark.parent)

    size_mib = int(output_of("du", "-sk", bundle).split()[0]) / 1024
    print(f"{bundle}: {len(programs)} programs, {size_mib:.1f} MiB")
    if size_mib >= LIMIT_MIB:
        sys.exit(f"the bundle must stay under {LIMIT_MIB} MiB: `du -a {bundle} | sort -n` shows what grew")


if __name__ == "__main__":
    main()
