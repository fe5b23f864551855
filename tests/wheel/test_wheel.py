"""Packs the existing build into a wheel, and uses it from a virtual environment as its user would."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

MAKE_WHEEL = Path(__file__).parents[2] / "scripts/make_wheel.py"
TRAINING = """
import libmonitor, torch
model = torch.nn.Linear(2, 1, bias=False)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
libmonitor.torch.watch(model, optimizer, name="installed")
for _ in range(3):
    optimizer.zero_grad()
    model(torch.tensor([3.0, 4.0])).sum().backward()
    optimizer.step()
"""


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, MAKE_WHEEL, os.environ["MONITOR_BUILD"], folder], check=True)
    (wheel,) = folder.glob("*.whl")
    venv = folder / "a venv"
    # PyTorch comes from the outer environment, which has no libmonitor.
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", venv], check=True
    )
    install = [venv / "bin/python", "-I", "-m", "pip", "install", "--no-index", "--no-user", wheel]
    subprocess.run(install, check=True)
    return venv


def test_a_watched_training_shows_in_the_wheels_monitorctl(venv, tmp_path):
    environment = {"PATH": f"{venv}/bin:/usr/bin:/bin", "MONITOR_DIR": str(tmp_path)}

    def output_of(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=environment, timeout=120)

    try:
        output_of("python", "-c", TRAINING)
        steps = json.loads(output_of("monitorctl", "steps", "installed", "--json"))
        assert [step["grad_norm"] for step in steps] == [5, 5, 5]
        (status,) = json.loads(output_of("monitorctl", "status", "--json"))
        assert Path(f"/proc/{status['pid']}/exe").resolve().is_relative_to(venv.resolve())
        assert output_of("monitord", "--version")
    finally:
        output_of("monitorctl", "stop")


def test_the_carried_libraries_come_with_their_licences(venv):
    (info,) = venv.glob("lib/*/site-packages/libmonitor-*.dist-info")
    listed = (info / "THIRD-PARTY").read_text()
    for package in ("yaml-cpp", "imgui", "nanobind", "rapidjson"):
        assert f"{package} " in listed and any((info / "licenses" / package).iterdir())
    assert "pytorch" not in listed


def test_nothing_is_loaded_from_the_build_or_its_toolchain(venv):
    (package,) = venv.glob("lib/*/site-packages/libmonitor")
    for file in [*package.glob("bin/*"), *package.glob("*.so")]:
        for line in subprocess.check_output(["ldd", file], text=True).splitlines():
            assert sys.prefix not in line and os.environ["MONITOR_BUILD"] not in line
            assert "not found" not in line or "libGL." in line
    assert os.access(venv / "bin/monitor-gui", os.X_OK) and os.access(package / "bin/monitor-gui", os.X_OK)
