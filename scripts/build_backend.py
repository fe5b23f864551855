"""What pip calls to build the package (PEP 517). It runs on the user's Python, and calls ./dev."""

import io
import os
import re
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from pathlib import Path
from shutil import move

SOURCE = Path(__file__).resolve().parent.parent
VERSION = re.findall(r"project\(monitor VERSION (\S+)", (SOURCE / "CMakeLists.txt").read_text("utf-8"))[0]
RELEASE = f"libmonitor-{VERSION}"
METADATA = f"""\
Metadata-Version: 2.2
Name: libmonitor
Version: {VERSION}
Summary: Watches every gradient of every training step
License: Apache-2.0
Requires-Python: >=3.10
Description-Content-Type: text/markdown

{(SOURCE / "README.md").read_text("utf-8")}"""


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    # The stable ABI needs nothing of this Python, whose headers may not be installed.
    has_stable_abi = sys.version_info >= (3, 12) and not sysconfig.get_config_var("Py_GIL_DISABLED")
    python = [] if has_stable_abi else [sys.executable]
    # pip isolates a build through PYTHONPATH, which would hide the toolchain's own packages.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([str(SOURCE / "dev"), "wheel", folder, *python], check=True, env=environment)
        (wheel,) = Path(folder).iterdir()
        move(wheel, Path(wheel_directory) / wheel.name)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    listing = subprocess.run(["git", "ls-files", "-z"], cwd=SOURCE, check=True, stdout=subprocess.PIPE).stdout
    archive = Path(sdist_directory) / f"{RELEASE}.tar.gz"
    with tarfile.open(archive, "w:gz") as tar:
        for name in map(os.fsdecode, listing.split(b"\0")[:-1]):
            tar.add(SOURCE / name, f"{RELEASE}/{name}")
        entry = tarfile.TarInfo(f"{RELEASE}/PKG-INFO")
        entry.size = len(METADATA.encode())
        tar.addfile(entry, io.BytesIO(METADATA.encode()))
    return archive.name
