"""Packs the Python package and the programs of a build folder into a wheel. Usage: make_wheel.py BUILD FOLDER

Inside the package, bin/ and lib/ are laid out as an installation, so the library finds its own monitord.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from build_backend import METADATA, RELEASE
from licences import write_licences
from packing import SOURCE, pack, pack_package

PROGRAMS = ("monitord", "monitorctl", "monitor-gui")
PLATFORM = "manylinux_2_28_x86_64"  # the sysroot of environment.yml
LAUNCHERS = SOURCE / "libmonitor/python/_libmonitor_programs.py"


def tag_of(module: Path) -> str:
    """From a name such as _native.abi3.so or _native.cpython-311-x86_64-linux-gnu.so."""
    if module.name.endswith(".abi3.so"):
        return f"cp312-abi3-{PLATFORM}"
    abi = module.name.split("-")[1]
    return f"cp{abi.rstrip('t')}-cp{abi}-{PLATFORM}"


def stage(build: Path, root: Path) -> None:
    package, info = root / "libmonitor", root / f"{RELEASE}.dist-info"
    module = pack_package(build, package, package / "lib")
    shutil.copytree(SOURCE / "configs", package / "configs")
    shutil.copy(LAUNCHERS, root)
    for name in PROGRAMS:
        pack(build / "bin" / name, package / "bin" / name, build, package / "lib")

    info.mkdir()
    (info / "METADATA").write_text(METADATA, "utf-8")
    (info / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: libmonitor\nRoot-Is-Purelib: false\nTag: {tag_of(module)}\n"
    )
    commands = (f"{name} = {LAUNCHERS.stem}:{name.replace('-', '_')}\n" for name in PROGRAMS)
    (info / "entry_points.txt").write_text("[console_scripts]\n" + "".join(commands))
    write_licences(package / "lib", info)


def main() -> None:
    build, folder = (Path(name).resolve() for name in sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as root:
        stage(build, Path(root))
        subprocess.run([sys.executable, "-m", "wheel", "pack", root, "--dest-dir", str(folder)], check=True)


if __name__ == "__main__":
    main()
