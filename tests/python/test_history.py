"""Resumed, thinned and old runs, as their user sees them."""

import signal
import subprocess
import sys
import time

import numpy as np

import libmonitor

TRAINER = """
import os, signal, sys
import numpy as np
import libmonitor

name, first, last, scale, ending = sys.argv[1], *map(int, sys.argv[2:5]), sys.argv[5]
with libmonitor.Run(name) as run:
    print(run.id, flush=True)
    for step in range(first, last + 1):
        loss = float("nan") if step == last else 2.0
        run.step({"w": np.full(4, scale * (1 + first), np.float32)}, loss=loss, loss_scale=scale, step=step)
    if ending == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
"""


def train(name, first, last, scale=256, ending="finish"):
    command = [sys.executable, "-c", TRAINER, *map(str, (name, first, last, scale, ending))]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=120, check=False)
    assert done.returncode == (-signal.SIGKILL if ending == "crash" else 0)
    return done.stdout.strip()


def test_a_crash_at_212_and_a_resume_at_201_are_two_attempts_of_one_run(monitorctl):
    first = train("gpt", 0, 212, scale=256, ending="crash")
    second = train("gpt", 201, 250, scale=65536)

    (run,) = [row for row in monitorctl("runs") if row["name"] == "gpt"]
    assert (run["id"], run["state"], run["steps"]) == (first, "finished", 263)
    attempts = [(row["id"], row["state"], row["first_step"], row["last_step"]) for row in run["attempts"]]
    assert attempts == [(first, "died", 0, 212), (second, "finished", 201, 250)]

    expected = [(0, step) for step in range(213)] + [(1, step) for step in range(201, 251)]
    for key in ("gpt", first, second):
        assert [(row["attempt"], row["step"]) for row in monitorctl("steps", key)] == expected
    assert libmonitor.history("gpt")["attempt"] == [attempt for attempt, _ in expected]
    assert len(monitorctl("steps", "gpt", "--attempt", 1)) == 50
    assert monitorctl("tensors", "gpt", "--step", 205)[0]["max"] == 202
    assert monitorctl("tensors", "gpt", "--step", 205, "--attempt", 0)[0]["max"] == 1

    (reset,) = monitorctl("scale", "gpt")
    assert (reset["attempt"], reset["step"], reset["decision"]) == (1, 201, "reset")
    assert (reset["scale_before"], reset["scale_after"]) == (256, 65536)
    assert {(0, 212), (1, 250)} <= {(row["attempt"], row["step"]) for row in monitorctl("alerts", "gpt")}

    table = subprocess.check_output(["monitorctl", "steps", "gpt", "--from", "212", "--to", "212"], text=True)
    assert [line.split()[0] for line in table.splitlines()] == ["STEP", "212", "resumed", "212"]
    unknown = subprocess.run(
        ["monitorctl", "steps", "gpt", "--attempt", "2"], capture_output=True, check=False
    )
    assert b"has no attempt 2" in unknown.stderr


def test_a_fresh_run_that_reuses_a_name_is_a_new_run(monitorctl):
    ids = [train("again", 0, 20, ending="crash"), train("again", 0, 5)]
    assert [row["id"] for row in monitorctl("runs") if row["name"] == "again"] == ids
    assert [row["attempt"] for row in monitorctl("steps", "again")] == [0] * 6


def test_a_quiet_tensors_one_step_spike_outlives_its_detail(monitorctl, tmp_path):
    config = tmp_path / "small.yaml"
    config.write_text("history: {detail_mb: 1}")
    values = np.random.default_rng(0).standard_normal((1500, 8, 256), np.float32)
    values[100, 3, 7] = 9  # too little for an alert
    with libmonitor.Run("thinned", config=config) as run:
        for step in values:
            run.step({f"w{place}": tensor for place, tensor in enumerate(step)})

    details = [row["detail"] for row in monitorctl("steps", run.id)]
    assert (details[100], details[-1]) == ("thinned", "whole")
    (row,) = monitorctl("trend", run.id, "--name", "w3", "--metric", "max", "--from", 100, "--to", 100)
    stretch = values[row["first_step"] : row["last_step"] + 1, 3].max(axis=1)
    assert (row["thinned"], row["steps"]) == (True, len(stretch))
    assert (np.float32(row["min"]), row["max"]) == (stretch.min(), 9)


def test_earlier_attempts_share_half_a_budget(monitorctl, monitor_dir, tmp_path):
    config = tmp_path / "small.yaml"
    config.write_text("history: {detail_mb: 4}")
    values = np.random.default_rng(0).standard_normal((3, 300, 32, 512), np.float32)
    files = []
    for attempt, steps in enumerate(values):
        with libmonitor.Run("preempted", config=config) as run:
            for step, tensors in enumerate(steps, 300 * attempt):
                run.step({f"w{place}": tensor for place, tensor in enumerate(tensors)}, step=step)
        files.append(monitor_dir / f"{run.id}.db")

    assert files[2].stat().st_size > 2_000_000
    deadline = time.monotonic() + 60
    while sum(file.stat().st_size for file in files[:2]) > 3_000_000:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    rows = monitorctl("trend", "preempted", "--name", "w5", "--metric", "max")
    assert np.float32(max(row["max"] for row in rows)) == values[:, :, 5].max()
    assert sum(row["steps"] for row in rows) == 900


def test_history_has_the_rows_of_every_page_whatever_their_scalars(monitorctl):
    def scalars_at(step):
        if step < 10_000:
            return {"lr": step / 4, "loss": 1.0}
        return {"late": 2.0, "lr": 3.0} if step % 2 else {}

    steps = range(10_010)
    with libmonitor.Run("paged") as run:
        for step in steps:
            gradient = np.full(2, np.inf if step == 5 else step, np.float32)
            run.step({"w": gradient}, loss=step or None, scalars=scalars_at(step))
    rows = monitorctl("steps", run.id)
    assert [(row["step"], row["loss"]) for row in rows] == [(step, step or None) for step in steps]
    expected = {key: [row[key] for row in rows] for key in rows[0] if key != "scalars"}
    for column, name in {"lr": "lr", "scalar.loss": "loss", "late": "late"}.items():
        expected[column] = [scalars_at(step).get(name) for step in steps]
    assert libmonitor.history(run) == expected
