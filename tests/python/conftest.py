"""Gives each test file a history and a daemon of its own. Needs `monitorctl` on PATH."""

import json
import subprocess

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU and a PyTorch that can use it, and skips without")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("PyTorch sees no GPU")


@pytest.fixture(scope="module", autouse=True)
def monitor_dir(tmp_path_factory):
    directory = tmp_path_factory.mktemp("history")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MONITOR_DIR", str(directory))
        patch.delenv("MONITOR_CONFIG", raising=False)
        patch.delenv("MONITOR_DISABLE", raising=False)
        yield directory
        subprocess.run(["monitorctl", "stop"], check=True, stdout=subprocess.DEVNULL, timeout=60)


@pytest.fixture(scope="session")
def monitorctl():
    """`monitorctl("steps", run)` gives the rows that the command prints with --json."""

    def rows(*arguments):
        command = ["monitorctl", *map(str, arguments), "--json"]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=60).stdout)

    return rows
