"""Copies what a build has made, with the libraries that it needs, so that it runs from any folder."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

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


def pack(source: Path, target: Path, build: Path, lib: Path) -> None:
    """Copies a program or library to `target`, and what it needs, apart from the host's own, to `lib`."""
    folders = [build / "lib", Path(sys.prefix, "lib"), Path(sys.prefix, "cuda/lib")]
    for folder in (target.parent, lib):
        folder.mkdir(parents=True, exist_ok=True)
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
            pack(found, lib / name, build, lib)
    # An RPATH, unlike a RUNPATH, wins over the LD_LIBRARY_PATH of whoever runs the bundle.
    output_of(
        "patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/{os.path.relpath(lib, target.parent)}", target
    )


def pack_package(build: Path, package: Path, lib: Path) -> Path:
    """Writes the Python package to the new folder `package`. Returns its native module."""
    (module,) = build.glob("python/libmonitor/_native*.so")
    sources = SOURCE / "libmonitor/python/libmonitor"
    shutil.copytree(sources, package, ignore=shutil.ignore_patterns("__pycache__"))
    pack(module, package / module.name, build, lib)
    return package / module.name
