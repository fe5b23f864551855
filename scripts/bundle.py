"""Packs the programs of a build folder, with the libraries they need, into a relocatable folder."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

LIMIT_MIB = 48
SOURCE = Path(__file__).resolve().parent.parent

# These belong to the drivers of the machine that runs the bundle. glibc is not in the environment's lib/.
FROM_THE_HOST = ("libcuda.", "libnvidia-", "libGL.", "libGLX.", "libGLdispatch.", "libEGL.", "libOpenGL.")

# ImGui's library links SDL2, which refuses to load unless it can open SDL3.
OPENED_AT_RUN_TIME = {"libSDL2-2.0.so.0": ["libSDL3.so.0"]}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def pack(source: Path, target: Path, folders: list[Path], lib: Path) -> None:
    """Copies a program or library to `target`, and what it needs from `folders` to `lib`."""
    shutil.copyfile(source, target)
    target.chmod(0o755)
    output_of(os.environ.get("STRIP", "strip"), "--strip-unneeded", target)
    for needed in output_of("patchelf", "--print-needed", target).split() + OPENED_AT_RUN_TIME.get(
        target.name, []
    ):
        name = Path(needed).name
        if name != needed:
            output_of("patchelf", "--replace-needed", needed, name, target)
        found = next((folder / name for folder in folders if (folder / name).exists()), None)
        if found and not name.startswith(FROM_THE_HOST) and not (lib / name).exists():
            pack(found, lib / name, folders, lib)
    # An RPATH, unlike a RUNPATH, wins over the LD_LIBRARY_PATH of whoever runs the bundle.
    output_of("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib", target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a CMake build folder; only what is built there is packed")
    parser.add_argument("bundle", type=Path, help="the folder to write; its bin, lib and share are replaced")
    arguments = parser.parse_args()
    build: Path = arguments.build.resolve()
    bundle: Path = arguments.bundle.resolve()

    programs = sorted(path for path in build.glob("bin/*") if path.is_file() and os.access(path, os.X_OK))
    if not programs:
        parser.error(f"{build}/bin holds no program: build first")
    mark = bundle / "share/monitor/BUNDLE"
    if bundle.exists() and any(bundle.iterdir()) and not mark.exists():
        parser.error(f"{bundle} holds something other than a bundle: name an empty or new folder")

    for part in ("bin", "lib", "share"):
        shutil.rmtree(bundle / part, ignore_errors=True)
        (bundle / part).mkdir(parents=True)
    shutil.copytree(SOURCE / "configs", mark.parent / "configs")
    mark.write_text("".join(f"{program.name}\n" for program in programs))
    if (build / "share").is_dir():
        shutil.copytree(build / "share", bundle / "share", dirs_exist_ok=True)
    for licence in (SOURCE / "LICENSE", SOURCE / "gui/FONT-LICENSE"):
        shutil.copy(licence, mark.parent)
    folders = [build / "lib", Path(sys.prefix) / "lib"]
    for program in programs:
        pack(program, bundle / "bin" / program.name, folders, bundle / "lib")

    size_mib = int(output_of("du", "-sk", bundle).split()[0]) / 1024
    print(f"{bundle}: {len(programs)} programs, {size_mib:.1f} MiB")
    if size_mib >= LIMIT_MIB:
        sys.exit(f"the bundle must stay under {LIMIT_MIB} MiB: `du -a {bundle} | sort -n` shows what grew")


if __name__ == "__main__":
    main()
