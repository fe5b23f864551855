"""Every release must read the histories of those before it.

`formats/` has a history in each version of the format. Never replace one. After adding a migration, add the
new version's: `MONITOR_DIR=EMPTY_FOLDER python test_formats.py formats/vN.tar.xz`.
"""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

import libmonitor

SCALE = 4
BAD_STEP = 70


def gradient(step):
    values = (step + 1) * np.arange(-2, 4, dtype=np.float32).reshape(2, 3)
    if step == BAD_STEP:
        values[1, 0] = np.inf
    return values


def record(archive):
    folder = Path(os.environ["MONITOR_DIR"])
    for steps, scale in ((range(80), SCALE), (range(75, 90), 1024)):
        with libmonitor.Run("old") as run:
            for step in steps:
                loss = np.nan if step == BAD_STEP else step / 2
                tensors = {"w": scale * gradient(step)}
                run.step(tensors, loss=loss, loss_scale=scale, scalars={"rate": step / 4}, step=step)
    subprocess.run(["monitorctl", "stop"], check=True)
    with tarfile.open(archive, "w:xz") as packed:
        for file in folder.glob("*.db"):
            packed.add(file, file.name)


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).with_name("formats").iterdir()), ids=lambda p: p.name
)
def test_a_stored_history_gives_what_was_recorded(archive, monitor_dir, monitorctl):
    with tarfile.open(archive) as packed:
        packed.extractall(monitor_dir, filter="data")
        run = Path(packed.getnames()[0]).stem
    attempts = monitorctl("show", run)[0]["attempts"]
    assert [(row["state"], row["steps"]) for row in attempts] == [("finished", 80), ("finished", 15)]

    (row,) = monitorctl("steps", run, "--from", 9, "--to", 9)
    assert (row["loss"], row["loss_scale"], row["scalars"]) == (4.5, SCALE, [{"name": "rate", "value": 2.25}])
    assert row["grad_norm"] == pytest.approx(np.linalg.norm(gradient(9)))

    (row,) = monitorctl("tensors", run, "--step", BAD_STEP)
    assert (row["name"], row["shape"], row["dtype"]) == ("w", [2, 3], "float32")
    assert (row["pos_inf_count"], row["first_non_finite"], row["zero_count"]) == (1, 3, 1)
    assert (row["min"], row["argmax"], sum(row["histogram"]["counts"])) == (-142, 5, 4)
    assert row["std"] == pytest.approx(np.std([-142, -71, 0, 142, 213]))

    rows = monitorctl("trend", run, "--metric", "max", "--buckets", 2)
    assert [(row["min"], row["max"], row["non_finite"]) for row in rows] == [
        (3, 192, False),
        (195, 270, True),
    ]
    assert [(row["step"], row["decision"]) for row in monitorctl("scale", run)] == [
        (70, "hold"),
        (75, "reset"),
    ]
    assert BAD_STEP in [row["step"] for row in monitorctl("alerts", run)]
    assert monitorctl("explain", run, "--step", BAD_STEP)[0]["damage"][0]["tensor"] == "w"


if __name__ == "__main__":
    record(sys.argv[1])
