"""Ten times the usual tensors and trainers cost the daemon no more than ten times as much."""

import contextlib
import sqlite3
import time
from typing import NamedTuple

import numpy as np
from campaign_support import LONG, read_proc, sized, usage

import libmonitor

TRAINERS, TENSORS = sized((2, 30), (8, 300))
STEPS, STEP_S = sized((3, 0), (8, 0.5))
# Work of the same size varies by this much from run to run, on a machine that shares its caches.
NOISE = 1.25


class Cost(NamedTuple):
    cpu_s: float
    memory_kib: int
    descriptors: int


def cpu_s(pid):
    return time.clock_gettime((~pid << 3) | 2)  # clock_getcpuclockid(3), which counts ended threads too


def peak_kib(pid):
    return int(read_proc(pid, "status").partition("VmHWM:")[2].split()[0])


def stored_steps(rig, run):
    """From the file, since a query would add to the daemon's cost."""
    with contextlib.closing(sqlite3.connect(rig.directory / f"{run.id}.db", timeout=60)) as database:
        return database.execute("SELECT json_extract(json, '$.steps') FROM run").fetchone()[0]


def cost_of(rig, trainers, tensors):
    """Beyond that of the idle daemon. A step follows once the last is stored, as when steps are slow."""
    rig.rows("stop")
    pid = rig.rows("status")[0]["pid"]
    idle = Cost(cpu_s(pid), peak_kib(pid), usage(pid).descriptors)
    values = np.random.default_rng(0).standard_normal((tensors, 256 + STEPS), np.float32)
    runs = [libmonitor.Run(f"{trainers} x {tensors}") for _ in range(trainers)]
    start = time.monotonic()
    for step in range(STEPS):
        gradients = {f"blocks.{place}.weight": row for place, row in enumerate(values[:, step : step + 256])}
        for run in runs:
            run.step(gradients, loss=2.0)
        for run in runs:
            while stored_steps(rig, run) <= step:
                time.sleep(0.01)
        time.sleep(max(0, start + (step + 1) * STEP_S - time.monotonic()))
    descriptors = usage(pid).descriptors
    for run in runs:
        run.close()
    cost = Cost(cpu_s(pid) - idle.cpu_s, peak_kib(pid) - idle.memory_kib, descriptors - idle.descriptors)
    for run in runs:
        assert [row["detail"] for row in rig.rows("steps", run.id)] == ["whole"] * STEPS
        assert len(rig.rows("trend", run.id, "--from", STEPS - 1)) == tensors
        rig.rows("remove", run.id)
    return cost


def test_cost_grows_no_faster_than_the_work(rig, tally):
    usual = cost_of(rig, TRAINERS, TENSORS)
    tally(f"{TRAINERS} trainers x {TENSORS} tensors", f"{usual.cpu_s:.2f} s, {usual.memory_kib >> 10} MiB")
    for more_trainers, more_tensors in [(10, 1), (1, 10), *sized([], [(10, 10)])]:
        cost = cost_of(rig, TRAINERS * more_trainers, TENSORS * more_tensors)
        work = more_trainers * more_tensors
        cpu, memory = cost.cpu_s / usual.cpu_s, cost.memory_kib / usual.memory_kib
        tally(
            f"{more_trainers} x trainers, {more_tensors} x tensors: CPU, memory",
            f"{cpu:.1f} x, {memory:.1f} x",
        )
        assert memory <= work
        assert cost.descriptors <= (usual.descriptors + 2) * more_trainers
        if LONG:
            assert cpu <= NOISE * work
