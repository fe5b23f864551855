"""Installs micromamba from conda-forge into a folder. Runs on the system's Python, with py-rattler."""

import asyncio
import sys
from pathlib import Path


def bundled_pip() -> Path:
    import ensurepip

    return next(Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl"))


async def install_micromamba(prefix: str) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"], ["micromamba"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    if sys.argv[1] == "--find-pip":
        print(bundled_pip())
    else:
        asyncio.run(install_micromamba(sys.argv[1]))
