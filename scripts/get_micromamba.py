"""Installs micromamba from conda-forge into a folder. Runs on the system's Python, with py-rattler."""

import asyncio
import sys

import rattler


async def install_micromamba(prefix: str) -> None:
    records = await rattler.solve(
        ["conda-forge"], ["micromamba"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install_micromamba(sys.argv[1]))
