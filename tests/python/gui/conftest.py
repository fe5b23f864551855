import shutil

import pytest
from desktop import Screen, Window, monitorctl_in


@pytest.fixture(scope="session")
def screen(tmp_path_factory):
    for program in ("monitor-gui", "Xvfb", "xdotool"):
        if shutil.which(program) is None:
            pytest.skip(f"the dashboard's window tests need {program}, which is not on PATH")
    screen = Screen(tmp_path_factory.mktemp("screen"))
    yield screen
    screen.close()


@pytest.fixture
def desktop(screen, tmp_path, monkeypatch):
    """Points programs at the screen, and at a remembered layout of this test's own."""
    monkeypatch.setenv("DISPLAY", screen.display)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("LP_NUM_THREADS", "0")  # Mesa then draws on the calling thread, at less cost
    return screen


@pytest.fixture
def open_window(desktop, tmp_path):
    windows = []

    def opened(*options):
        windows.append(Window(tmp_path, *options))
        windows[-1].see("libmonitor")
        return windows[-1]

    yield opened
    assert [window.close() for window in windows] == [0] * len(windows)


@pytest.fixture
def own_history(tmp_path, monkeypatch):
    """An empty history, for a test that adds runs or stops the daemon."""
    monkeypatch.setenv("MONITOR_DIR", str(tmp_path / "history"))
    yield tmp_path / "history"
    monitorctl_in(tmp_path / "history", "stop")
