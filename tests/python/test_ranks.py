"""Ranks as several runs of this process, with NumPy on the whole arrays as the reference."""

import contextlib
import json
import os
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from outputs_support import ctl, eventually

import libmonitor
from libmonitor._tensors import Group, Place, pack_places

ONES = np.ones(16, np.float32)


def ranks_of(name, world, ranks=None, **options):
    return [
        libmonitor.Run(name, job="j", rank=rank, world_size=world, **options)
        for rank in ranks or range(world)
    ]


def close(runs):
    for run in runs:
        run.close()


def submit(run, tensors, **options):
    """`tensors` maps a name to an array and its place."""
    arrays, places = zip(*tensors.values(), strict=True)
    run.submit([Group(tuple(tensors), arrays, places=pack_places(places))], **options)


def shard_of(rank, values=ONES, world=4):
    return {"w": (values, Place(False, (16 * world,), (16 * rank,)))}


def named(rows, rule):
    return [row for row in rows if row["rule"] == rule]


def socket_of(history):
    done = subprocess.run(
        ["monitorctl", "status", "--json"],
        env={**os.environ, "MONITOR_DIR": str(history)},
        check=True,
        capture_output=True,
    )
    return Path(json.loads(done.stdout)[0]["log"]).with_name("query.sock")


@pytest.fixture
def other_node(tmp_path):
    yield tmp_path
    subprocess.run(
        ["monitorctl", "stop"],
        env={**os.environ, "MONITOR_DIR": str(tmp_path)},
        check=True,
        capture_output=True,
    )


def test_a_presumed_replica_that_becomes_a_declared_one_leaves_the_norm():
    first, second = runs = ranks_of("declared", 2)
    for _ in range(2):
        first.step({"a": 3 * ONES})
    second.step({"b": 4 * ONES})  # rank 0 lacks it, so it counts
    submit(second, {"b": (4 * ONES, Place(is_replica=True))})
    close(runs)
    assert libmonitor.history("declared")["grad_norm"] == [20, 12]


def test_uneven_and_empty_shards_merge_to_the_figures_of_the_whole(monitorctl):
    whole = np.random.default_rng(0).normal(100, 1, (7, 5)).astype(np.float32)
    bias = np.arange(3, dtype=np.float32)
    blocks = [np.s_[0:4, 0:2], np.s_[4:7, 0:2], np.s_[0:7, 2:5], np.s_[7:7, 0:5]]
    runs = ranks_of("blocks", 4)
    for step in range(2):
        whole[5, 1] = np.nan if step else 0
        for rank, (run, block) in enumerate(zip(runs, blocks, strict=True)):
            place = Place(False, whole.shape, (block[0].start, block[1].start))
            tensors = {"w": (whole[block], place), "b": (bias, Place(rank > 0))}
            if rank == 3:  # tied to a tensor of another name
                tensors["head"] = (bias, Place(True))
            submit(run, tensors, loss=float(rank))
    close(runs)

    (row,) = (row for row in monitorctl("runs") if row["name"] == "blocks")
    assert (row["state"], row["steps"], row["rank_count"], row["world_size"]) == ("finished", 2, 4, 4)
    whole[5, 1] = 0
    exact = whole.astype(np.float64)
    merged = monitorctl("tensors", runs[2].id, "--step=0")[0]
    assert (merged["shape"], merged["count"], merged["zero_count"]) == ([7, 5], 35, 1)
    assert (merged["argmin"], merged["argmax"]) == (whole.argmin(), whole.argmax())
    assert (merged["mean"], merged["variance"]) == pytest.approx((exact.mean(), exact.var()), rel=1e-6)
    histogram = merged["histogram"]
    assert histogram["counts"] == np.histogram(whole[whole != 0], histogram["edges"])[0].tolist()

    clean, damaged = monitorctl("steps", "blocks")
    assert clean["grad_norm"] == pytest.approx(np.sqrt((exact**2).sum() + 5), rel=1e-7)
    assert (clean["loss"], clean["complete"], damaged["ranks"]["damaged"]) == (1.5, True, [1])
    (alert,) = named(monitorctl("alerts", "blocks"), "non-finite-gradients")
    assert (alert["rank"], alert["tensor"]) == (1, "w")
    assert "[5, 1]; held by rank 1" in alert["message"]
    assert monitorctl("tensors", "blocks@1", "--step=0")[0]["shard_offset"] == [4, 0]


def test_stages_with_tensors_of_their_own_all_count(monitorctl):
    runs = ranks_of("stages", 2)
    for rank, run in enumerate(runs):
        run.step({f"layer{rank}": ONES, "tied": ONES}, activations={"x": ONES * (1 + rank)})
    close(runs)
    assert monitorctl("steps", "stages")[0]["grad_norm"] == pytest.approx(48**0.5)
    stacked = monitorctl("tensors", "stages", "--name=activation/x")[0]
    assert (stacked["shape"], stacked["argmax"]) == ([2, 16], 16)
    assert monitorctl("alerts", "stages") == []


def test_a_step_without_a_rank_is_incomplete_until_that_rank_comes(monitorctl):
    def record(ranks):
        for rank, run in zip(ranks, ranks_of("late", 4, ranks), strict=True):
            with run:
                submit(run, shard_of(rank))
        return monitorctl("steps", "late")

    (step,) = record([0, 1, 3])
    assert (step["complete"], step["ranks"]["missing"]) == (False, [2])
    assert not monitorctl("tensors", "late")[0]["complete"]
    assert "3 of 4 ranks" in ctl("steps", "late")
    assert "rank 2" in named(monitorctl("alerts", "late"), "missing-ranks")[0]["message"]
    assert monitorctl("explain", "late", "--step=0")[0]["finding"] != "healthy"
    assert [row["state"] for row in monitorctl("ranks", "late")] == ["finished", "finished", None, "finished"]
    (step,) = record([2])
    assert (step["complete"], step["grad_norm"]) == (True, 8)
    assert named(monitorctl("alerts", "late"), "missing-ranks") == []


def test_rules_judge_the_whole_and_every_rank_hears_of_it_once(tmp_path, monitorctl, capfd):
    config = tmp_path / "config.yaml"
    config.write_text("alerts: [{name: big, metric: grad_norm, above: 7}]")
    heard = []
    runs = ranks_of("judged", 4, config=config, on_alert=heard.append)
    for rank, run in enumerate(runs):
        submit(run, shard_of(rank))
    eventually(lambda: [run.deliver_alerts() for run in runs] and len(heard) == 4)
    close(runs)
    assert [alert.rule for alert in heard] == ["big"] * 4
    assert capfd.readouterr().err.count("big") == 1
    assert [(row["rule"], row["value"]) for row in monitorctl("alerts", "judged")] == [("big", 8)]


def test_a_node_labels_its_figures_and_a_reader_merges_the_nodes(other_node, monitor_dir, monitorctl):
    config = other_node / "config.yaml"
    config.write_text("alerts: [{name: big, metric: grad_norm, above: 5}]")
    runs = ranks_of("nodes", 4, [0, 1], config=config) + ranks_of(
        "nodes", 4, [2, 3], config=config, directory=other_node
    )
    for rank, run in enumerate(runs):
        submit(run, shard_of(rank))
    close(runs)
    with libmonitor.Run("alone", directory=other_node) as alone:
        alone.step({"w": ONES})
    assert "only 2 of the 4 ranks" in monitorctl("alerts", "nodes@1")[0]["message"]

    both = [f"--connect={socket_of(history)}" for history in (monitor_dir, other_node)]
    assert [row["rank_count"] for row in monitorctl(*both, "runs") if row["name"] == "nodes"] == [4]
    assert monitorctl(*both, "steps", "nodes")[0]["grad_norm"] == 8
    assert [(row["rule"], row["value"]) for row in monitorctl(*both, "alerts", "nodes")] == [("big", 8)]
    assert monitorctl(*both, "steps", "nodes@3")[0]["grad_norm"] == 4
    assert monitorctl(*both, "--connect=/nowhere/query.sock", "steps", "alone")[0]["grad_norm"] == 4
    monitorctl(*both, "remove", "nodes")
    assert "nodes" not in [row["name"] for row in monitorctl(*both, "runs")]


def test_merging_goes_on_where_a_killed_daemon_left_it(monitorctl):
    runs = ranks_of("restart", 4)
    for step in range(40):
        if step == 20:
            eventually(lambda: len(monitorctl("steps", "restart")) == 20)
            os.kill(monitorctl("status")[0]["pid"], signal.SIGKILL)
        for rank, run in enumerate(runs):
            submit(run, shard_of(rank, ONES * (1 + step / 64)), step=step % 30)  # which goes back once
    close(runs)
    steps = monitorctl("steps", "restart")
    assert [(row["step"], row["grad_norm"]) for row in steps] == [
        (step % 30, 8 + step / 8) for step in range(40)
    ]


def test_totals_merge_after_the_detail_is_thinned(tmp_path, monitorctl, monitor_dir):
    config = tmp_path / "config.yaml"
    config.write_text("history: {detail_mb: 1}")
    values = np.random.default_rng(1).normal(size=(2, 300, 40, 200)).astype(np.float32)
    runs = ranks_of("thinned", 2, config=config)
    for step in range(300):
        for rank, run in enumerate(runs):
            shards = {
                f"w{i}": (part, Place(False, (400,), (200 * rank,)))
                for i, part in enumerate(values[rank, step])
            }
            submit(run, {**shards, "b": (ONES * 10, Place(rank > 0))})
    close(runs)
    ctl("stop")
    for merged in (monitor_dir / "merged").iterdir():
        merged.unlink()
    steps = monitorctl("steps", "thinned")
    assert {row["detail"] for row in steps} > {"whole"}
    norms = np.sqrt((values.astype(np.float64) ** 2).sum(axis=(0, 2, 3)) + 1600)
    assert [row["grad_norm"] for row in steps] == pytest.approx(norms, rel=1e-6)


def test_a_shard_that_leaves_its_usual_share_is_named(monitorctl):
    heard = []
    runs = ranks_of("shares", 4, on_alert=heard.append)
    for step in range(40):
        for rank, run in enumerate(runs):
            size = {0: 50, 2: 30 if step >= 30 else 1}.get(rank, 1)  # rank 0 has always held the most
            submit(run, shard_of(rank, ONES * size))
    close(runs)
    assert [
        (row["step"], row["rank"]) for row in named(monitorctl("alerts", "shares"), "rank-norm-outlier")
    ] == [(32, 2)]
    assert {alert.rank for alert in heard if alert.rule == "rank-norm-outlier"} == {2}


def test_the_rank_that_stalled_first_and_the_one_that_died_are_named(tmp_path, monitorctl):
    config = tmp_path / "config.yaml"
    config.write_text("alerts: [{name: hung-trainer, above: 1, patience: 0}]")
    runs = ranks_of("stall", 3, config=config)
    for run in [*runs, runs[0], runs[2]]:
        run.step({"w": ONES})
    (stall,) = eventually(lambda: named(monitorctl("alerts", "stall"), "hung-trainer"))
    assert (stall["rank"], "stalled first" in stall["message"]) == (1, True)
    runs[1].close(KeyError("no such batch"))
    close(runs)
    (death,) = named(monitorctl("alerts", "stall"), "trainer-died")
    assert (death["rank"], "no such batch" in death["message"]) == (1, True)
    assert monitorctl("show", "stall")[0]["state"] == "died"


@pytest.mark.parametrize(
    ("variables", "job", "attempt"),
    [
        (
            "RANK={} WORLD_SIZE=2 TORCHELASTIC_RUN_ID=abc TORCHELASTIC_RESTART_COUNT=3 SLURM_PROCID=0",
            "abc",
            3,
        ),
        ("RANK={} WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none MASTER_ADDR=node MASTER_PORT=29500", "node:29500", 0),
        ("SLURM_PROCID={} SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=77 SLURM_STEP_ID=1", "slurm-77.1", 0),
        ("OMPI_COMM_WORLD_RANK={} OMPI_COMM_WORLD_SIZE=2 PMIX_NAMESPACE=prte-1", "prte-1", 0),
    ],
)
def test_ranks_find_their_job_and_a_second_launch_is_another_run(
    variables, job, attempt, monkeypatch, monitorctl
):
    for rank in [0, 1, 1, 0]:
        for setting in variables.format(rank).split():
            monkeypatch.setenv(*setting.split("="))
        with libmonitor.Run(f"launch {job}") as run:
            run.step({"w": ONES})
    rows = [row for row in monitorctl("runs") if row["name"] == run.name]
    assert [(row["job"], row["attempt"], row["rank_count"]) for row in rows] == [(job, attempt, 2)] * 2


def test_a_batch_script_and_a_rank_that_asks_to_be_alone_are_no_job(monkeypatch, monitorctl):
    for name, value in {"SLURM_PROCID": "0", "SLURM_NTASKS": "8", "SLURM_JOB_ID": "5"}.items():
        monkeypatch.setenv(name, value)
    libmonitor.Run("script").close()
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "8")
    libmonitor.Run("apart", world_size=1).close()
    assert [monitorctl("show", name)[0]["world_size"] for name in ("script", "apart")] == [1, 1]
    with pytest.raises(ValueError, match="rank is 8, but the ranks of a job of 8"):
        libmonitor.Run("beyond", rank=8)


def test_a_job_resumed_with_other_ranks_keeps_both_attempts(monitorctl):
    code = """if True:
        import sys, numpy, libmonitor
        world, first = map(int, sys.argv[1:])
        runs = [libmonitor.Run("resumed", job=str(first), rank=r, world_size=world) for r in range(world)]
        for step in range(first, first + 5):
            for run in runs:
                run.step({"w": numpy.ones(16)}, step=step, loss_scale=2.0**world)"""
    for world, first in [(2, 0), (3, 4)]:
        subprocess.run([sys.executable, "-c", code, str(world), str(first)], check=True)
    (row,) = (row for row in monitorctl("runs") if row["name"] == "resumed")
    assert (row["attempt"], row["world_size"], row["steps"]) == (1, 3, 10)
    steps = monitorctl("steps", "resumed")
    assert [(step["attempt"], step["ranks"]["rank_count"]) for step in steps] == [(0, 2)] * 5 + [(1, 3)] * 5
    assert [(row["step"], row["decision"], row["scale_after"]) for row in monitorctl("scale", "resumed")] == [
        (4, "reset", 8)
    ]


def test_a_blocked_rank_is_named_when_the_others_spin_at_the_same_step(tmp_path, monitorctl):
    config = tmp_path / "config.yaml"
    config.write_text("alerts: [{name: stalled-trainer, above: 3, patience: 0, warmup_steps: 0}]")
    code = """if True:
        import select, sys, time, numpy, libmonitor
        rank = int(sys.argv[1])
        with libmonitor.Run("spin", job="j", rank=rank, world_size=2, config=sys.argv[2]) as run:
            run.step({"w": numpy.ones(4)})
            while not select.select([sys.stdin], [], [], 0.04 if rank == 0 else None)[0]:
                until = time.process_time() + 0.02
                while time.process_time() < until: pass"""
    ranks = [
        subprocess.Popen([sys.executable, "-c", code, rank, config], stdin=subprocess.PIPE) for rank in "01"
    ]
    try:
        # A reader who comes between the ranks' starts sees a step without one of them.
        eventually(
            lambda: [row["steps"] for row in monitorctl("ranks", "spin")] == [1, 1],
            ignoring=subprocess.CalledProcessError,
        )
        (alert,) = eventually(lambda: monitorctl("alerts", "spin"))
    finally:
        for rank in ranks:
            rank.communicate()
    assert (alert["rule"], alert["rank"]) == ("stalled-trainer", 1)


def test_another_machine_takes_over_what_the_node_has_merged(other_node, monitorctl):
    elsewhere = ["unshare", "--user", "--map-current-user", "--keep-caps", "--uts"]
    elsewhere += ["sh", "-c", 'hostname login-node && exec "$@"', "sh"]
    if subprocess.run([*elsewhere, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot make a namespace")
    runs = ranks_of("moved", 4, directory=other_node)
    for rank, run in enumerate(runs):
        submit(run, shard_of(rank))
    close(runs)
    environment = {**os.environ, "MONITOR_DIR": str(other_node)}
    subprocess.run(["monitorctl", "stop"], env=environment, check=True)
    (theirs,) = (other_node / "merged").glob("*.db")
    written = theirs.read_bytes()
    for run in runs:  # so that merging again would fail
        with contextlib.closing(sqlite3.connect(other_node / f"{run.id}.db", autocommit=True)) as database:
            database.execute("DELETE FROM steps")
    steps = subprocess.check_output([*elsewhere, "monitorctl", "--json", "steps", "moved"], env=environment)
    assert [row["grad_norm"] for row in json.loads(steps)] == [8]
    assert theirs.read_bytes() == written
