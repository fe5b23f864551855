"""The builds that only the long campaign needs."""

import shutil
import subprocess

import pytest
from campaign_support import SOURCE


def sanitized_build(preset, *targets):
    if not (SOURCE / "CMakePresets.json").exists() or not shutil.which("clang++-22"):
        pytest.skip("the sanitizers need a checkout and its environment")
    build = SOURCE / "build" / preset
    if not (build / "build.ninja").exists():
        subprocess.run(["cmake", "-S", SOURCE, "--preset", preset], check=True)
    subprocess.run(["cmake", "--build", build, "--target", *targets], check=True)
    return build
