"""A card that is nearly full, under the default placement. These need the card to themselves."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from tight_support import Mounts, Trainer, assert_whole

pytestmark = pytest.mark.gpu

OWN_MIB = 96  # what the library may take in the trainer. A worker's context is several times that.
NO_ROOM = "scanning in process: the GPU has too little free memory for the daemon"


def train(rig, scenario, allocator=""):
    """Its figures, and the library's lines. A run on the host shares its daemon, and must notice nothing."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTORCH_")}
    if allocator:
        environment["PYTORCH_CUDA_ALLOC_CONF"] = allocator
    command = [sys.executable, Path(__file__).with_name("full_card.py"), scenario]
    with Trainer("neighbour") as neighbour:
        neighbour.train()
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=120, check=False
        )
        print(scenario, done.stdout, done.stderr)
        neighbour.train()
        assert_whole(rig, neighbour)
        assert neighbour.said() == []
    assert done.returncode == 0
    said = [line[12:] for line in done.stderr.splitlines() if line.startswith("libmonitor: ")]
    return json.loads(done.stdout.splitlines()[-1]), [line for line in said if " at step " not in line]


def assert_all_scanned(rig, figures):
    rows = rig.rows("steps", "run")
    assert [row["step"] for row in rows] == list(range(figures["steps"]))
    return [row["placement"] for row in rows]


@pytest.mark.parametrize(("scenario", "allocator"), [("scaler", ""), ("watch", "expandable_segments:True")])
def test_a_trainer_that_fills_the_card_from_the_start_fits(rig, tally, scenario, allocator):
    figures, said = train(rig, scenario, allocator)
    tally("MiB of a full card that the library takes", figures["short"])
    assert figures["short"] <= OWN_MIB and figures["workers"] == 0
    assert said == [NO_ROOM]
    assert set(assert_all_scanned(rig, figures)) == {"in_process"}


def test_a_trainer_that_fills_the_card_only_later_fits(rig, tally):
    figures, said = train(rig, "later")
    tally("MiB that a worker gives back", figures["worker"])
    tally("seconds until it has", f"{figures['worker_leaves_s']:.2f}")
    assert figures["short"] <= OWN_MIB and figures["short_again"] <= OWN_MIB
    assert said == [NO_ROOM]
    placements = assert_all_scanned(rig, figures)
    assert "daemon" in placements and set(placements[-101:]) == {"in_process"}


def test_a_card_with_no_room_at_all_leaves_a_gap(rig):
    figures, said = train(rig, "none")
    assert len(said) == 2 and "out of memory" in said[0] and said[1] == "steps are being scanned again"
    rows = rig.rows("steps", "run")
    assert rows[0]["gap_before"] == rows[0]["step"] >= 10
    assert [(row["step"], row["grad_norm"]) for row in rows] == [
        (n, 2) for n in range(rows[0]["step"], figures["steps"])
    ]


def test_the_hand_off_works_with_a_small_dev_shm(rig, tmp_path):
    (tmp_path / "config").write_text("scan: {placement: daemon}")
    with Mounts() as mounts:
        mounts.tmpfs("/dev/shm", "64m")
        command = [
            *mounts.enter,
            "monitor-demo",
            "--device",
            "cuda",
            "--no-jump",
            "--steps",
            "50",
            "--pace-ms",
            "0",
        ]
        subprocess.run(
            command, env=rig.environment(MONITOR_CONFIG=str(tmp_path / "config")), timeout=60, check=True
        )
    assert [row["placement"] for row in rig.rows("steps", "demo")].count("daemon") > 40
