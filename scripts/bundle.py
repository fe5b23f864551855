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

# conda's ImGui library links these for back ends that the dashboard never starts. They would cost 6 MiB.
NEVER_CALLED = ("libSDL2-", "libvulkan.")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def symbols(library: Path, which: str) -> set[str]:
    return set(output_of(os.environ.get("NM", "nm"), "--dynamic", which, "--just-symbols", library).split())


def write_stand_in(library: Path, user: Path, target: Path) -> None:
    """Writes a library that has the functions `user` takes from `library`, so that `user` can load."""
    names = sorted(symbols(library, "--defined-only") & symbols(user, "--undefined-only"))
    code = "".join(f"void {name}(void) {{ __builtin_trap(); }}" for name in names)
    compiler = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-nostdlib", "-xc", "-", "-o", str(target)]
    subprocess.run(compiler, input=code, check=True, text=True)


def pack(source: Path, target: Path, folders: list[Path], lib: Path) -> None:
    """Copies a program or library to `target`, and what it needs from `folders` to `lib`."""
    shutil.copyfile(source, target)
    target.chmod(0o755)
    output_of(os.environ.get("STRIP", "strip"), "--strip-unneeded", target)
    for needed in output_of("patchelf", "--print-needed", target).split():
        # Joining keeps an absolute path, by which SQLiteCpp names SQLite.
        found = next((folder / needed for folder in folders if (folder / needed).exists()), None)
        if found is None or needed.startswith(FROM_THE_HOST):
            continue
        name = output_of("patchelf", "--print-soname", found).strip() or found.name
        if name != needed:
            output_of("patchelf", "--replace-needed", needed, name, target)
        if name.startswith(NEVER_CALLED):
            write_stand_in(found, source, lib / name)
        elif not (lib / name).exists():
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
