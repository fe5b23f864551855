"""The licences of what a wheel or bundle carries, taken from the packages of the environment."""

import json
import shutil
import sys
from importlib.metadata import distribution
from pathlib import Path

from packing import SOURCE

OURS = (SOURCE / "LICENSE", SOURCE / "gui/FONT-LICENSE")

# The packages whose code is compiled or linked into ours, and so has no file of its own.
BUILT_IN = {"cli11", "cpp-httplib", "dlpack", "libboost-headers", "libhwy", "rapidjson"}
BUILT_IN_FROM_PYPI = ("nanobind", "nvidia-cuda-cccl", "nvidia-cuda-runtime")


def write_licences(lib: Path, folder: Path) -> None:
    """Writes our own to `folder`, and those of the libraries in `lib` and the built-in ones below it."""
    for licence in OURS:
        shutil.copy(licence, folder)
    carried = {f"lib/{library.name}" for library in lib.iterdir()}
    lines = []
    for record in sorted(Path(sys.prefix, "conda-meta").glob("*.json")):
        package = json.loads(record.read_bytes())
        if package["name"] not in BUILT_IN and carried.isdisjoint(package["files"]):
            continue
        lines.append(f"{package['name']} {package['version']}: {package['license']}\n")
        for place in ("info/licenses", "share/licenses"):
            if (texts := Path(package["extracted_package_dir"], place)).is_dir():
                shutil.copytree(texts, folder / "licenses" / package["name"], dirs_exist_ok=True)
    for name in BUILT_IN_FROM_PYPI:
        installed = distribution(name)
        lines.append(f"{name} {installed.version}: see licenses/{name}\n")
        (text,) = (file for file in installed.files or () if file.match("*.dist-info/licenses/*"))
        shutil.copytree(Path(text.locate()).parent, folder / "licenses" / name, dirs_exist_ok=True)
    (folder / "THIRD-PARTY").write_text("".join(lines))
