"""A history that is full, read-only, far away or damaged: one line says why, and it recovers."""

import contextlib
import json
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from campaign_support import Rig, sized
from outputs_support import eventually
from tight_support import AGAIN, GOES_ON, Mounts, Trainer, assert_whole, fill

FULL = "No space left on device" + GOES_ON


@pytest.fixture
def mounts():
    with Mounts() as mounts:
        yield mounts


@pytest.fixture
def disk(rig, mounts):
    """The rig's history as a small disk, where its daemon and the trainers that enter `mounts` see it."""
    rig.directory.mkdir()
    folder = mounts.tmpfs(rig.directory, "8m")
    subprocess.run([*mounts.enter, "monitorctl", "status"], check=True, capture_output=True)
    return folder


@pytest.fixture
def bystander(tmp_path):
    """A run in another history, which must notice nothing."""
    with Rig(tmp_path / "other") as other, Trainer("bystander", MONITOR_DIR=str(other.directory)) as trainer:
        trainer.train()
        yield
        trainer.train()
        assert_whole(other, trainer)
        assert trainer.said() == []


def stored(rig, trainer):
    return {row["name"]: row["steps"] for row in rig.rows("runs")}.get(trainer.name) == trainer.steps


def outlast_retries(trainer):
    for _ in range(10):
        trainer.train(3)
        time.sleep(0.04)


def await_recovery(rig, trainer, lines):
    eventually(lambda: stored(rig, trainer) and trainer.said()[-1] == AGAIN)
    assert len(trainer.said()) == lines, trainer.said()


@pytest.mark.usefixtures("bystander")
def test_a_disk_that_fills_up_again_and_again(rig, mounts, disk, rng, tally):
    with Trainer("earlier", *mounts.enter) as earlier:
        earlier.train()
        earlier.close()
    with Trainer("run", *mounts.enter) as trainer:
        rounds = sized(2, 4)
        for done in range(rounds):
            trainer.train(rng.randrange(1, 500))
            filler = fill(disk, leaving=done and rng.randrange(16 << 10))
            trainer.await_complaint(FULL, 2 * done + 1)
            outlast_retries(trainer)
            assert len(rig.rows("steps", "earlier")) == 10
            filler.unlink()
            await_recovery(rig, trainer, 2 * done + 2)
        assert_whole(rig, trainer)
    log = Path(rig.rows("status")[0]["log"]).read_text()
    assert log.count("No space left") == 1
    assert {path.suffix for path in disk.iterdir()} == {".db"}
    tally("times the disk was full, with no step lost", rounds)


def test_removing_a_run_makes_room_on_a_full_disk(rig, mounts, disk):
    for name in ("old", "older"):
        with Trainer(name, *mounts.enter) as old:
            old.train()
            old.close()
    fill(disk)
    with Trainer("run", *mounts.enter) as trainer:
        trainer.await_complaint(FULL)
        assert [rig.ctl("remove", name).returncode for name in ("old", "older")] == [0, 0]
        await_recovery(rig, trainer, 2)


def test_closing_on_a_full_disk_counts_what_is_lost_and_names_no_cause_twice(rig, mounts, disk):
    with Trainer("run", *mounts.enter) as trainer:
        trainer.train()
        eventually(lambda: stored(rig, trainer))
        fill(disk)
        trainer.await_complaint(FULL)
        trainer.close()
        _, last = trainer.said()
    assert f"{trainer.steps - 10} of its {trainer.steps} steps not stored" in last and "space" not in last
    assert len(rig.rows("steps", "run")) == 10


def listening(tmp_path):
    """A config whose receiver writes each alert to a file, and that file."""
    heard = tmp_path / "heard"
    receiver = {"command": ["sh", "-c", f'echo "$MONITOR_ALERT_TEXT" >> {heard}']}
    (tmp_path / "config").write_text(json.dumps({"notify": {"receivers": [receiver]}}))
    return str(tmp_path / "config"), heard


def test_receivers_hear_once_that_steps_are_not_judged(rig, mounts, disk, tmp_path):
    config, heard = listening(tmp_path)
    with Trainer("run", *mounts.enter, MONITOR_CONFIG=config) as trainer:
        fill(disk)
        trainer.await_complaint(FULL)
        outlast_retries(trainer)
        (line,) = eventually(lambda: heard.read_text().splitlines(), ignoring=OSError)
    assert "critical at step" in line and "No space left on device; no step is stored or judged" in line


@contextlib.contextmanager
def two_ranks(*prefix, **environment):
    options = "job='j', world_size=2, rank={}".format
    with (
        Trainer("job", *prefix, options=options(0), **environment) as first,
        Trainer("job", *prefix, options=options(1), **environment) as second,
    ):
        yield first, second


def train_until(ranks, condition):
    eventually(lambda: [rank.train(1) for rank in ranks] and condition())


def said_by(ranks):
    return [line for rank in ranks for line in rank.said()]


@pytest.mark.parametrize("merge_fails_first", [False, True])
def test_the_ranks_of_a_job_outlast_a_full_disk(rig, mounts, disk, merge_fails_first):
    if merge_fails_first:
        (disk / "merged").touch()
    with two_ranks(*mounts.enter) as ranks:
        if merge_fails_first:
            eventually(lambda: "cannot merge" in rig.log_tail())
        filler = fill(disk)
        train_until(ranks, lambda: all(rank.said() for rank in ranks))
        if merge_fails_first:
            (disk / "merged").unlink()
        filler.unlink()
        for rank in ranks:
            rank.close()
            assert len(rank.said()) == 2 and rank.said()[0].endswith(FULL), rank.said()
    assert rig.ctl("stop").returncode == 0
    fill(disk)
    subprocess.run([*mounts.enter, "monitorctl", "status"], check=True, capture_output=True)
    assert_merged(rig, ranks)


def assert_merged(rig, ranks):
    norms = [row["grad_norm"] for row in rig.rows("steps", "job")]
    assert norms == [2 * (step + 1) for step in range(ranks[0].steps)]


def test_a_job_that_cannot_be_merged_is_stored_and_says_once_that_it_is_not_judged(rig, tmp_path):
    config, heard = listening(tmp_path)
    rig.directory.mkdir()
    (rig.directory / "merged").touch()
    with two_ranks(MONITOR_CONFIG=config) as ranks:
        train_until(ranks, lambda: said_by(ranks))
        for rank in ranks:
            outlast_retries(rank)
        (complaint,) = said_by(ranks)
        assert "Not a directory" in complaint and complaint.endswith("stored, but not judged")
        (line,) = eventually(lambda: heard.read_text().splitlines(), ignoring=OSError)
        assert "critical at step" in line and complaint in line
        (rig.directory / "merged").unlink()
        train_until(ranks, lambda: len(said_by(ranks)) > 1)
        for rank in ranks:
            rank.close()
        assert sorted(said_by(ranks)) == sorted([complaint, "the ranks' steps are judged again"])
    assert_merged(rig, ranks)


def test_a_short_job_that_was_never_merged_says_so_at_its_end(rig):
    rig.directory.mkdir()
    (rig.directory / "merged").touch()
    with two_ranks() as ranks:
        for rank in ranks:
            rank.train()
            rank.close()
        (complaint,) = said_by(ranks)
    assert complaint.endswith("stored, but not judged")


@pytest.mark.usefixtures("bystander")
def test_a_read_only_history_is_read_and_is_written_once_it_can_be(rig, mounts, disk):
    with Trainer("earlier", *mounts.enter) as earlier:
        earlier.train()
        earlier.close()
    mounts.remount(rig.directory, "ro")
    with Trainer("run", *mounts.enter) as trainer:
        trainer.await_complaint("Read-only file system" + GOES_ON)
        outlast_retries(trainer)
        assert len(rig.rows("steps", "earlier")) == 10
        mounts.remount(rig.directory, "rw")
        await_recovery(rig, trainer, 2)
        assert_whole(rig, trainer)


def test_a_history_that_cannot_be_created_yet(tmp_path):
    (tmp_path / "file").touch()
    with Rig(tmp_path / "file/history") as rig, Trainer("run", MONITOR_DIR=str(rig.directory)) as trainer:
        trainer.await_complaint(f"cannot create {rig.directory}: Not a directory")
        outlast_retries(trainer)
        (tmp_path / "file").unlink()
        await_recovery(rig, trainer, 2)


def path_of_length(folder, length):
    while (rest := length - len(str(folder)) - 1) > 0:
        folder /= "d" * (rest if rest <= 200 else min(200, rest - 2))
    return folder


@pytest.mark.parametrize("length", [200, 470, 4000])
def test_a_very_long_path_works(tmp_path, length):
    with Rig(path_of_length(tmp_path, length)) as rig, Trainer("run", MONITOR_DIR=str(rig.directory)) as run:
        run.train()
        assert rig.ctl("stop").returncode == 0
        run.train()
        assert_whole(rig, run)
        assert run.said() == []


@pytest.mark.parametrize("too_long", [lambda top: path_of_length(top, 9000), lambda top: top / ("d" * 300)])
def test_a_path_that_the_system_refuses_is_named_once(tmp_path, too_long):
    with Trainer("run", MONITOR_DIR=str(too_long(tmp_path))) as trainer:
        trainer.await_complaint("File name too long" + GOES_ON)
        outlast_retries(trainer)
        assert len(trainer.said()) == 1


def test_a_small_dev_shm_does_not_matter_even_when_full(rig, mounts):
    fill(mounts.tmpfs("/dev/shm", "64m"))
    with Trainer("run", *mounts.enter, before="share(100 << 20)", options="placement='daemon'") as trainer:
        trainer.train(100)
        assert_whole(rig, trainer)
        assert trainer.said() == []
    assert "daemon" in {row["placement"] for row in rig.rows("steps", "run")}


def overwrite(file, start):
    with file.open("r+b") as damaged:
        damaged.seek(start)
        damaged.write(random.Random(0).randbytes(file.stat().st_size - start))


DAMAGE = {
    "garbage": lambda file: overwrite(file, 0),
    "all but the first page": lambda file: overwrite(file, 8192),
    "cut short": lambda file: os.truncate(file, 20_000),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_live_run_whose_file_is_damaged_goes_on_in_a_new_one(rig, kind):
    with Trainer("neighbour") as neighbour, Trainer("run") as trainer:
        trainer.train()
        neighbour.train()
        eventually(lambda: stored(rig, trainer))
        file = rig.directory / f"{rig.rows('show', 'run')[0]['id']}.db"
        DAMAGE[kind](file)
        if kind == "all but the first page":  # which a writer notices only when it reads them again
            assert rig.ctl("stop").returncode == 0
        eventually(lambda: trainer.train(1) or trainer.said())
        await_recovery(rig, trainer, 2)
        assert f"{file} is damaged" in trainer.said()[0]
        assert file.with_suffix(".db.damaged-1").stat().st_size >= 20_000
        assert_whole(rig, trainer)
        assert_whole(rig, neighbour)
        assert neighbour.said() == []
    rig.check_integrity()


def test_a_live_run_whose_history_is_deleted_goes_on(rig):
    with Trainer("run") as trainer:
        trainer.train()
        eventually(lambda: stored(rig, trainer))
        shutil.rmtree(rig.directory)
        eventually(lambda: trainer.train(1) or trainer.said())
        await_recovery(rig, trainer, 2)
        assert "No such file or directory" in trainer.said()[0]
        assert_whole(rig, trainer)


@pytest.mark.parametrize("kind", DAMAGE)
def test_an_ended_run_that_is_damaged_says_so_and_does_not_keep_its_successor_from_starting(rig, kind):
    with Trainer("run") as ended:
        ended.train()
        ended.close()
    (file,) = rig.directory.iterdir()
    DAMAGE[kind](file)
    done = rig.ctl("steps", file.stem)
    assert done.returncode == 1 and file.stem in done.stderr and done.stderr.count("\n") == 1
    script = "import libmonitor; libmonitor.Run('run', attempt=1).step(loss=1.0, step=10)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr == b""
    assert sorted(row["state"] for row in rig.rows("runs")) == ["damaged", "finished"]
    assert rig.ctl("remove", file.stem).returncode == 0 and not file.exists()
