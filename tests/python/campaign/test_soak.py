"""A long run leaves the trainer, the daemon and the worker as large as they were."""

import json
import os
import re
import statistics

import pytest
from campaign_support import read_proc, shared_array, sized, usage
from outputs_support import eventually

import libmonitor

STEPS = sized(40_000, 1_000_000)
SAMPLES = 40
GROWTH_KIB = sized(2048, 1024)  # of the long run's second half, which is 2 bytes a step
NAMES = ("embedding", "attention", "mlp", "head")


def private_kib(pid):
    """The shared rings are left out: they are of fixed size, and take long to be touched all round."""
    return int(re.search(r"RssAnon:\s*(\d+)", read_proc(pid, "status"))[1])


def fresh_gradients(rng):
    gradients = shared_array((len(NAMES), 64))
    gradients.flat = [rng.gauss(0, 1) for _ in range(gradients.size)]
    return list(gradients)


def train(run, steps, rng):
    """With all that could leak: new buffers, overflows, a loss scale that moves, and alerts."""
    for step in steps:
        if step % 250 == 0:
            gradients = fresh_gradients(rng)
        gradients[0][0] = float("nan") if step % 500 == 499 else 1
        run.submit(
            [libmonitor.Group(NAMES, gradients)],
            loss=100 if step % 1000 == 700 else 1,
            loss_scale=2.0 ** (step // 500 % 2),
            skips_overflow=True,
        )


def test_memory_and_descriptors_stay_flat(rig, rng, tally, tmp_path):
    config = tmp_path / "monitor.yaml"
    config.write_text(json.dumps({"history": {"detail_mb": 8}}))  # so that thinning is at work from early on
    alerts, samples = [0], {"trainer": [], "daemon": [], "worker": []}

    def count(_alert):
        alerts[0] += 1

    with libmonitor.Run("soak", config=config, placement="daemon", watch_only=False, on_alert=count) as run:
        for end in range(STEPS // SAMPLES, STEPS + 1, STEPS // SAMPLES):
            train(run, range(end - STEPS // SAMPLES, end), rng)
            eventually(lambda end=end: rig.ask("run", run=run.id)["steps"] == end)
            assert rig.ask("series", run=run.id, buckets=64)["buckets"]
            for role, (pid,) in zip(samples, ([os.getpid()], rig.daemons(), rig.workers()), strict=True):
                samples[role].append((pid, private_kib(pid), usage(pid)))
            assert rig.rows("status")[0]["runs"][0]["placement"] == "daemon"

    tally("steps stored, with no gap", rig.rows("runs")[0]["steps"])
    tally("alerts", alerts[0])
    assert alerts[0] > 0 and rig.check_integrity() == 1
    for role, rows in samples.items():
        # Medians pass over a sample that meets a commit or a query.
        early, late = (medians(rows[end - SAMPLES // 4 : end]) for end in (SAMPLES // 2, SAMPLES))
        for what in early:
            tally(f"{role}, {what}: second quarter, last quarter", f"{early[what]:,} {late[what]:,}")
        assert len({pid for pid, _, _ in rows}) == 1, f"the {role} was replaced, which would hide a leak"
        assert late["private KiB"] - early["private KiB"] < GROWTH_KIB, role
        assert late["descriptors"] <= early["descriptors"] + 2, role
        assert late["threads"] <= early["threads"] + 2, role
        assert late["mappings"] == pytest.approx(early["mappings"], abs=16), role


def medians(rows):
    columns = {"private KiB": [private for _, private, _ in rows]}
    for field in ("descriptors", "threads", "mappings"):
        columns[field] = [getattr(used, field) for _, _, used in rows]
    return {what: statistics.median_low(values) for what, values in columns.items()}
