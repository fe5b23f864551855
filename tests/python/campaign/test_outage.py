"""What arrives after the daemon has been away, and what becomes of faults too rare for chance to find."""

import fcntl
import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from campaign_support import LONG, is_alive, send, shared_array, sized
from outputs_support import eventually, halt

import libmonitor

RING_STEPS = 32_767
TRAINER = """
import sys, time, numpy, libmonitor
run = libmonitor.Run("victim", config=sys.argv[1])
for step in range(5):
    run.step({"w": numpy.ones(3)})
print(flush=True)
time.sleep(100)
"""


@pytest.mark.parametrize("waking", [signal.SIGCONT, signal.SIGKILL], ids=["continued", "replaced"])
@pytest.mark.parametrize(
    ("tensors", "steps"), [(sized(30, 300), 1000), (1, RING_STEPS + 1000)], ids=["short", "long"]
)
def test_an_outage_keeps_the_latest_totals_and_counts_the_older_ones(rig, tally, tensors, steps, waking):
    gradients = shared_array((tensors, 512))
    pattern = np.geomspace(1e-9, 1, gradients.size, dtype="f4").reshape(tensors, 512)  # fills many bins
    norm = np.linalg.norm(pattern.astype("f8"))
    named = {f"layer.{place}": gradient for place, gradient in enumerate(gradients)}
    with libmonitor.Run("outage", placement="daemon", close_timeout_s=120) as run:
        for step in range(10 + steps):
            if step == 10:
                eventually(lambda: rig.ask("run", run=run.id)["steps"] == 10)
                (daemon,) = rig.daemons()
                halt(daemon)
            np.multiply(pattern, 1 + step % 8 / 8, out=gradients)
            run.step(named, loss=step)
        send(daemon, waking)

    rows, lost = rig.rows("steps", "outage"), max(steps - RING_STEPS, 0)
    assert [row["step"] for row in rows] == [*range(10), *range(10 + lost, 10 + steps)]
    assert [row["loss"] for row in rows] == [row["step"] for row in rows]
    assert np.allclose([row["grad_norm"] / (1 + row["step"] % 8 / 8) for row in rows], norm, 1e-6, 0)
    assert rows[10]["gap_before"] == rig.rows("runs")[0]["gap_steps"] == lost
    assert rows[-1]["detail"] == "whole" and rig.check_integrity() == 1
    tally(f"of an outage of {steps:,} steps, totals that arrived", len(rows) - 10)
    tally("  counted as a gap", lost)
    tally("  arrived without per-tensor detail", sum(row["detail"] == "dropped" for row in rows))


@pytest.mark.parametrize("victim", ["daemon", "worker"])
def test_neither_opening_nor_the_first_step_waits_for_a_stopped_process(rig, victim):
    gradient = shared_array((8,))
    with libmonitor.Run("keeps the worker", placement="daemon") as first:
        first.step(gradient)
        (pid,) = rig.daemons() if victim == "daemon" else rig.workers()
        halt(pid)
        began = time.monotonic()
        run = libmonitor.Run("late", placement="daemon")
        run.step(gradient)
        waited_s = time.monotonic() - began
        send(pid, signal.SIGCONT)
        run.close()
    (row,) = rig.rows("steps", "late")
    assert row["placement"] == "in_process" or victim == "worker"  # which the daemon replaces before long
    assert not LONG or waited_s < 0.25


def test_a_daemon_that_is_stopped_before_it_forks_is_started_again(rig):
    lock = os.open(rig.runtime, os.O_RDONLY)
    rig.rows("stop")
    fcntl.flock(lock, fcntl.LOCK_EX)  # keeps the next one at its start

    def stop_the_starter():
        send(eventually(rig.daemons)[0], signal.SIGSTOP)
        os.close(lock)

    threading.Thread(target=stop_the_starter).start()
    with libmonitor.Run("again") as run:
        run.step({"w": np.ones(3)})
    assert len(rig.rows("steps", "again")) == 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["SIGKILL", "SIGTERM"])
def test_a_trainer_that_dies_with_its_daemon_is_reported_once(rig, tmp_path, number):
    heard, config = tmp_path / "heard", tmp_path / "monitor.yaml"
    config.write_text(json.dumps({"notify": {"receivers": [{"command": ["tee", "-a", str(heard)]}]}}))
    with subprocess.Popen([sys.executable, "-c", TRAINER, config], stdout=subprocess.PIPE) as trainer:
        trainer.stdout.readline()
        eventually(lambda: rig.ask("run", run="victim")["steps"] == 5)
        (daemon,) = rig.daemons()
        halt(daemon)  # so that it learns of its own signal first
        send(daemon, number)
        trainer.kill()
    send(daemon, signal.SIGCONT)
    eventually(lambda: not is_alive(daemon))
    if number == signal.SIGTERM:  # on a cluster's node, no other daemon will come
        assert "trainer-died" in heard.read_text()

    for _ in range(2):
        alerts = eventually(lambda: rig.rows("alerts", "victim"))
        assert [(alert["rule"], alert["step"]) for alert in alerts] == [("trainer-died", 4)]
        eventually(lambda: "trainer-died" in heard.read_text(), ignoring=(FileNotFoundError,))
        rig.rows("stop")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["SIGKILL", "SIGTERM"])
def test_the_next_daemon_sends_what_the_last_one_could_not(rig, tmp_path, number):
    heard, config = tmp_path / "not yet" / "heard", tmp_path / "monitor.yaml"
    config.write_text(json.dumps({"notify": {"receivers": [{"command": ["tee", "-a", str(heard)]}]}}))
    with libmonitor.Run("bad", config=config) as run:
        run.step({"w": np.ones(3)}, loss=np.nan)
    eventually(lambda: "trying again" in rig.log_tail())
    (daemon,) = rig.daemons()
    send(daemon, number)
    eventually(lambda: not is_alive(daemon))

    heard.parent.mkdir()
    for _ in range(2):
        (alert,) = rig.rows("alerts", "bad")
        eventually(lambda: heard.read_text(), ignoring=(FileNotFoundError,))
        rig.rows("stop")
    assert json.loads(heard.read_text())["alert"] == alert


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["SIGKILL", "SIGINT"])
def test_an_interrupted_export_leaves_nothing(rig, tmp_path, number):
    with libmonitor.Run("long") as run:
        for _ in range(2000):
            run.step({"w": np.ones(3)})
    folder = tmp_path / "exports"
    folder.mkdir()
    command = ["monitorctl", "export", "long", "--table", "tensors", "-o", folder / "tensors.csv"]
    with subprocess.Popen(command, start_new_session=True) as export:
        eventually(lambda: list(folder.iterdir()), every_s=0)
        os.killpg(export.pid, number)  # as a terminal does
    eventually(lambda: {file.name for file in folder.iterdir()} <= {"tensors.csv"})
