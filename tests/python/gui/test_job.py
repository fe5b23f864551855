"""A job of four ranks on two daemons, as one run."""

import os
import signal
from pathlib import Path

import known_runs as known
import numpy as np
import pytest
from desktop import blemishes, eventually, monitorctl_in

import libmonitor

LOUD_STEP, BAD_STEP, STEPS = 10, 25, 40


def gradient(rank, step):
    values = np.full(16, 30.0 if (rank, step) == (1, LOUD_STEP) else 1.0, np.float32)
    values[3] = np.inf if (rank, step) == (2, BAD_STEP) else values[3]
    return {f"stage.{rank}.weight": values}


@pytest.fixture
def nodes(own_history, tmp_path):
    """The status of each one's daemon. The last rank ends five steps early."""
    folders = [tmp_path / "first", tmp_path / "second"]
    runs = [libmonitor.Run("job", job="j", rank=i, world_size=4, directory=folders[i // 2]) for i in range(4)]
    for step in range(STEPS):
        for rank, run in enumerate(runs[: 4 if step < STEPS - 5 else 3]):
            run.step(gradient(rank, step), loss=known.loss(step) + rank)
    for run in runs:
        run.close()
    yield [monitorctl_in(folder, "status")[0] for folder in folders]
    for folder in folders:
        monitorctl_in(folder, "stop")


def test_two_daemons_ranks_are_one_run_and_the_guilty_rank_is_seen(nodes, open_window, tmp_path):
    options = [word for node in nodes for word in ("--connect", Path(node["log"]).with_name("query.sock"))]
    window = open_window("--view", "ranks", *options)
    for shown in (
        "● connected to 2 daemons",
        "4 ranks",
        "Incomplete: no record of rank 3",
        "no record",
        "usual",
    ):
        window.see(shown)
    assert blemishes(window.texts()) == []

    window.hover(window.x_of_step(LOUD_STEP, 20), window.see("rank 1").y)
    window.see("30 times the ranks' median")
    window.click_at(window.x_of_step(BAD_STEP, 20), window.see("rank 2").y)
    window.see_step(BAD_STEP)
    window.see(r"Non-finite values are on rank 2, first in stage.2.weight at \[3\]")
    loss = f"{known.loss(BAD_STEP) + 2:.4g}"
    eventually(lambda: window.row(loss)[:1] == ["non-finite"], window.shown)

    os.kill(nodes[1]["pid"], signal.SIGKILL)
    window.see("▲ 1 of 2 daemons away")
    window.see("only 2 of 4 ranks")
    monitorctl_in(tmp_path / "second", "status")
    window.see("● connected to 2 daemons")
    window.see("4 ranks")
