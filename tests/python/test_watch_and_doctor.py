"""`monitorctl watch` in a real terminal, and `doctor` on healthy and broken set-ups."""

import json
import math
import shutil
import subprocess
import sys

import numpy as np
import pytest
from outputs_support import AWKWARD, ctl, eventually

from libmonitor import Run


def test_one_screen_plots_0_1_nan_4_5_and_spells_out_names():
    with Run(AWKWARD) as run:
        for loss in (0, 1, math.nan, 4, 5):
            run.step({AWKWARD: np.ones(2)}, loss=loss)
    screen = ctl("watch", run.id, "--ascii")
    assert "\x1b" not in screen and "\\x1b[2J" in screen
    lines = screen.splitlines()
    top = next(place for place, line in enumerate(lines) if line.startswith("loss"))
    chart = lines[top + 1 : next(place for place, line in enumerate(lines) if line.startswith("grad norm"))]
    assert [label for line in chart if (label := line.split("|")[0].strip())] == list("543210")
    bad = lines[top].index("x")
    assert bad == next(line for line in lines if line.startswith("step  ")).index("2")
    assert all(line[bad] == " " for line in chart)


@pytest.fixture
def tmux(tmp_path):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")

    def call(*words):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", tmp_path / "tmux", *words]
        return subprocess.run(command, check=True, capture_output=True, text=True, timeout=60).stdout

    call("new-session", "-d", "-x", "100", "-y", "30", "sh")
    yield call
    call("kill-server")


def test_it_follows_a_live_run_through_a_restart_and_gives_the_terminal_back(tmux, monitorctl):
    def see(text):
        return eventually(lambda: text in (screen := tmux("capture-pane", "-p")) and screen)

    def modes():
        return tmux("display-message", "-p", "#{alternate_on}#{cursor_flag}#{wrap_flag}").strip()

    tmux("send-keys", "monitorctl watch", "Enter")
    see("q quit")
    with Run("live") as run:
        for step in range(200):
            run.step({"fc.weight": np.ones(2)}, loss=200 - step)
        assert "fc.weight" in see("step 199   loss 1   norm 1.414")
        monitorctl("stop")
        run.step({"fc.weight": np.array([1, np.nan])})
        assert "live: running" in see("critical at step 200")
    tmux("send-keys", "+")
    see(" 170 ")
    tmux("resize-window", "-x", "40", "-y", "12")
    eventually(lambda: tmux("capture-pane", "-p").splitlines()[-1].startswith("q quit"))
    tmux("send-keys", "q")
    eventually(lambda: modes() == "011")
    tmux("send-keys", "monitorctl watch live", "Enter")
    eventually(lambda: modes() == "100")
    tmux("send-keys", "C-c")
    eventually(lambda: modes() == "011")
    tmux("send-keys", "stty -a | grep -o '.icanon' | sed 's/^/mode/'", "Enter")
    see("mode icanon")


def doctor(*options):
    done = subprocess.run(["monitorctl", "doctor", "--json", *options], capture_output=True, timeout=120)
    checks = {row["check"]: f"{row['status']}: {row['detail']}" for row in json.loads(done.stdout)}
    assert done.returncode == any(text.startswith("problem") for text in checks.values())
    return checks


def test_a_healthy_machine_passes_and_gets_no_run(monitorctl):
    before = monitorctl("runs")
    checks = doctor()
    assert [checks[name][:3] for name in ("history", "sockets", "daemon", "config", "host ipc")] == [
        "ok:"
    ] * 5
    assert "GB are free" in checks["disk"] and "driver" in checks
    assert monitorctl("runs") == before


def test_it_names_what_is_wrong(tmp_path, monkeypatch, monitor_dir):
    (tmp_path / "bad.yaml").write_text("\nalerst: []")
    (monitor_dir / "0123456789abcdef.db").write_text("not a database" * 100)
    monitor_dir.chmod(0o755)
    monkeypatch.setenv("MONITOR_CONFIG", str(tmp_path / "bad.yaml"))
    monkeypatch.setenv("MONITOR_DISABLE", "1")
    checks = doctor("--gpu=99")
    assert checks["config"].startswith("problem") and "bad.yaml:2" in checks["config"]
    assert "chmod 700" in checks["history"] and "1 of " in checks["runs"]
    assert "MONITOR_DISABLE" in checks["environment"] and checks["cuda ipc"].startswith("problem")
    monkeypatch.setenv("MONITOR_DIR", str(tmp_path / "bad.yaml" / "history"))
    assert doctor()["history"].startswith("problem: cannot create a file")


@pytest.mark.parametrize(("program", "found"), [("pass", "ok: 1 took"), ("exit(4)", ": exit status 4")])
def test_it_can_try_the_receivers(tmp_path, monkeypatch, program, found):
    config = {"notify": {"receivers": [{"command": [sys.executable, "-Sc", "from sys import *;" + program]}]}}
    (tmp_path / "notify.yaml").write_text(json.dumps(config))
    monkeypatch.setenv("MONITOR_CONFIG", str(tmp_path / "notify.yaml"))
    assert found in doctor("--send-alert")["receivers"]


@pytest.mark.gpu
def test_it_hands_a_gpu_tensor_to_a_daemon():
    checks = doctor("--gpu=0")
    assert [checks[name][:3] for name in ("driver", "gpu 0", "cuda ipc")] == ["ok:"] * 3, checks
