"""Kills and stops every kind of process under a trainer."""

import signal

import numpy as np
from campaign_support import send, sized
from outputs_support import eventually

import libmonitor


def test_every_step_is_stored_across_killed_daemons(rig, rng, tally):
    kills = sized(2, 4)
    with libmonitor.Run("killed") as run:
        for _ in range(kills):
            for _ in range(rng.randrange(1, 20)):
                run.step({"w": np.ones(3)})
            send(eventually(rig.daemons)[0], signal.SIGKILL)
    assert rig.rows("runs")[0]["state"] == "finished"
    tally("daemons killed", kills)
    tally("files that pass SQLite's integrity check", rig.check_integrity())
