"""Few descriptors, no driver, another release, another user, a runtime folder taken or cleaned."""

import contextlib
import json
import os
import select
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
from campaign_support import Rig, is_alive, sized
from outputs_support import eventually, halt
from tight_support import AGAIN, GOES_ON, CRun, Mounts, Trainer, as_user, assert_whole, fill

from libmonitor import history

OWNER, STRANGER = 61001, 61002
LEAVE = """
resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) - 1 + {}, 1024))
""".strip()


@pytest.fixture(autouse=True)
def runtime(monkeypatch):
    """In place of /tmp, and open to all as that is. Not in tmp_path, which is too long for a socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o1777)
        monkeypatch.setenv("MONITOR_RUNTIME_DIR", folder)
        yield Path(folder)


def status_of(rig):
    (status,) = rig.rows("status")
    assert status["log"].startswith(os.environ["MONITOR_RUNTIME_DIR"])  # since tests delete that folder
    return status["pid"], Path(status["log"]).parent


def assert_recovers(rig, trainer):
    eventually(lambda: trainer.said()[-1] == AGAIN)
    assert_whole(rig, trainer)
    assert len(trainer.said()) == 2, trainer.said()


@pytest.mark.parametrize("spare", sized([0, 1, 4], range(8)))
def test_a_trainer_with_hardly_a_descriptor_to_spare(rig, spare):
    with Trainer("run", before=LEAVE.format(spare)) as trainer:
        trainer.do("share()")
        trainer.train(50)
        said = trainer.said()
        assert len(said) <= 1 and all("Too many open files" in line for line in said), said
        assert said or spare > 3
        trainer.do("resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))")
        if spare >= 3:  # which are the run's own, for as long as it is open
            assert_recovers(rig, trainer) if said else assert_whole(rig, trainer)


@pytest.mark.parametrize("limit", ["--nofile=64", "--nofile=20"])
def test_a_daemon_with_few_descriptors_turns_away_the_runs_that_would_starve_the_others(rig, limit):
    subprocess.run(["prlimit", limit, "monitorctl", "status"], check=True, capture_output=True)
    with contextlib.ExitStack() as stack:
        admitted = []
        while not (last := stack.enter_context(Trainer(f"run {len(admitted)}"))).said():
            admitted.append(last)
        assert len(admitted) == (4 if limit == "--nofile=64" else 1)
        last.await_complaint("too few file descriptors")
        for trainer in admitted:
            trainer.train()
        for trainer in admitted:
            assert_whole(rig, trainer)
            assert trainer.said() == []
        assert_recovers(rig, last)


def test_a_limit_on_file_sizes_does_not_kill_the_trainer(rig):
    as_in_c = "import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL)"
    with Trainer("run", "prlimit", "--fsize=1000000", before=as_in_c) as trainer:
        trainer.await_complaint("ulimit -f")


def test_a_watcher_with_no_memory_for_its_run_says_so(rig):
    taken = "int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()"
    cap = f"resource.setrlimit(resource.RLIMIT_AS, ({taken} + 2**25, -1))"
    with Trainer("first") as trainer:
        trainer.do(f"{cap}; second = libmonitor.Run('second'); second.step(gradient); second.close()")
        trainer.await_complaint("Cannot allocate memory")
        assert_whole(rig, trainer)


def test_a_trainer_with_no_home(rig):
    with Trainer("run", MONITOR_DIR="", XDG_STATE_HOME="", HOME="") as trainer:
        trainer.await_complaint("set MONITOR_DIR or HOME")


def test_a_trainer_whose_own_log_is_full(rig):
    before = "os.dup2(os.open('/dev/full', os.O_WRONLY), 2)"
    with Trainer("run", before=before, MONITOR_DIR="/dev/null/history") as trainer:
        trainer.train()
        trainer.close()


def test_no_driver_is_said_once(rig, capfd):
    if Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has an NVIDIA driver")
    with Trainer("neighbour") as neighbour:
        run = CRun(b"run", watch_only=1)
        for _ in range(100):
            run.step([b"w"], device=1)
            neighbour.train(1)
        run.close()
        assert_whole(rig, neighbour)
    (line,) = capfd.readouterr().err.splitlines()
    assert "NVIDIA driver" in line and line.endswith("training goes on unwatched")
    assert [(row["state"], row["steps"]) for row in rig.rows("show", "run")] == [("finished", 0)]


class Relay(threading.Thread):
    """Listens in a daemon's place, and passes each message on to or from a real one through `edit`."""

    def __init__(self, path, daemon, edit):
        super().__init__(daemon=True)
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(str(path))
        self._listener.listen()
        self._real, self._edit = str(daemon), edit
        self.start()

    def run(self):
        with contextlib.suppress(OSError), self._listener:
            while True:
                with (
                    self._listener.accept()[0] as client,
                    socket.socket(type=client.type, family=client.family) as real,
                ):
                    real.connect(self._real)
                    while self._pass_on({client: real, real: client}):
                        pass

    def _pass_on(self, peers):
        source = select.select(list(peers), [], [])[0][0]
        message, descriptors, *_ = socket.recv_fds(source, 1 << 16, 2)
        if message:
            socket.send_fds(peers[source], [self._edit(message)], descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        return message


def relayed(rig, runtime, edit, idle_s=60):
    """Starts a daemon, and gives its pid and the environment of a trainer that reaches it through a relay."""
    command = ["monitord", "--detach", "--dir", rig.directory, f"--idle-exit={idle_s}"]
    subprocess.run(command, check=True)
    (folder,) = runtime.glob("libmonitor-*/*")
    twin = runtime / "relay" / folder.relative_to(runtime)
    for each in (twin.parent.parent, twin.parent, twin):
        each.mkdir(0o700)
    Relay(twin / "client.sock", folder / "client.sock", edit)
    return status_of(rig)[0], {"MONITOR_RUNTIME_DIR": str(runtime / "relay")}


def test_a_daemon_of_another_protocol_is_named_once_and_gives_way_when_its_own_runs_have_ended(rig, runtime):
    def newer(message):
        is_greeting = len(message) > 4096
        return (
            struct.pack("I", struct.unpack_from("I", message)[0] + 1) + message[4:]
            if is_greeting
            else message
        )

    old, environment = relayed(rig, runtime, newer, idle_s=2)
    with Trainer("neighbour") as neighbour, Trainer("run", **environment) as trainer:
        trainer.await_complaint("speaks protocol")
        neighbour.train()
        assert_whole(rig, neighbour)
        assert neighbour.said() == []

        def is_gone_despite_knocks():
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as knock:
                knock.connect(str(next(runtime.glob("libmonitor-*/*")) / "client.sock"))
            return not is_alive(old)

        eventually(is_gone_despite_knocks)
        assert_recovers(rig, trainer)


def test_a_daemon_of_another_release_is_named_once_and_stores_what_the_trainer_scans(rig, runtime):
    welcome = struct.pack("Q", 2)
    _, environment = relayed(rig, runtime, lambda sent: sent[:16] + b"0.0.1" if sent[:8] == welcome else sent)
    with Trainer("run", before="share()", options="placement='daemon'", **environment) as trainer:
        trainer.await_complaint("monitord is release 0.0.1")
        trainer.train()
        assert_whole(rig, trainer)
        assert len(trainer.said()) == 1
    assert {row["placement"] for row in rig.rows("steps", "run")} == {"in_process"}


def test_another_user_is_refused_everywhere(runtime):
    owner, stranger = as_user(OWNER), as_user(STRANGER)

    def ctl(user, *arguments):
        command = [*user, "monitorctl", *map(str, arguments)]
        return subprocess.run(command, env=rig.environment(), capture_output=True, text=True, check=False)

    with Rig(runtime / "history") as rig, Trainer("run", *owner, MONITOR_DIR=str(rig.directory)) as trainer:
        trainer.train()
        folder = Path(json.loads(ctl(owner, "status", "--json").stdout)[0]["log"]).parent
        with Trainer("intruder", *stranger, MONITOR_DIR=str(rig.directory)) as intruder:
            intruder.await_complaint("Permission denied" + GOES_ON)
        for arguments in (["runs"], ["steps", "run"], ["--connect", folder / "query.sock", "stop"]):
            done = ctl(stranger, *arguments)
            assert (done.returncode, done.stdout) == (1, "") and "Permission denied" in done.stderr, done

        # Root passes every folder, and is still not the owner.
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as door:
            door.connect(str(folder / "client.sock"))
            door.settimeout(5)  # a peer that is admitted has 10 s to greet
            assert door.recv(100) == b""
        trainer.close()
        assert trainer.said() == []
        assert [(row["name"], row["steps"]) for row in json.loads(ctl(owner, "runs", "--json").stdout)] == [
            ("run", 10)
        ]


def take_by_stranger(folder):
    if os.geteuid() != 0:
        pytest.skip("only root can give a folder away")
    folder.mkdir(0o700)
    os.chown(folder, STRANGER, STRANGER)


@pytest.mark.parametrize(
    ("occupy", "cause"),
    [
        (take_by_stranger, f"belongs to user {STRANGER}: have it removed, or set MONITOR_RUNTIME_DIR"),
        (lambda folder: folder.mkdir() or folder.chmod(0o777), "is not a directory private to this user"),
        (lambda folder: folder.symlink_to(folder.parent), "is not a directory private to this user"),
    ],
    ids=["owner", "mode", "link"],
)
def test_a_runtime_folder_that_is_not_ours_is_left_alone(rig, runtime, occupy, cause):
    folder = runtime / f"libmonitor-{os.geteuid()}"
    occupy(folder)
    with Trainer("run") as trainer:
        trainer.await_complaint(cause)
        assert cause in rig.ctl("runs").stderr
        folder.unlink() if folder.is_symlink() else folder.rmdir()  # so nothing was put in it
        assert list(runtime.iterdir()) in ([], [folder])
        assert_recovers(rig, trainer)


def test_a_runtime_folder_that_others_can_read_is_closed_again(rig, runtime):
    folder = runtime / f"libmonitor-{os.geteuid()}"
    folder.mkdir()
    folder.chmod(0o755)
    assert rig.rows("runs") == [] and folder.stat().st_mode & 0o777 == 0o700


def test_a_runtime_folder_on_a_full_disk_does_not_matter(rig, runtime):
    with Mounts() as mounts:
        fill(mounts.tmpfs(runtime, "1m"))
        with Trainer("run", *mounts.enter) as trainer:
            trainer.train()
            trainer.close()
            assert trainer.said() == []
    assert len(history("run")["step"]) == 10


@pytest.mark.parametrize("what", ["everything", "client.sock", "query.sock"])
def test_a_daemon_whose_sockets_are_cleaned_away_makes_new_ones(rig, what):
    with Trainer("run") as trainer:
        trainer.train()
        daemon, folder = status_of(rig)
        shutil.rmtree(folder.parent) if what == "everything" else (folder / what).unlink()
        eventually(
            lambda: all((folder / name).exists() for name in ("client.sock", "query.sock", "monitord.log"))
        )
        with Trainer("next") as following:
            for each in (trainer, following):
                each.train()
                assert_whole(rig, each)
                assert each.said() == []
        assert status_of(rig)[0] == daemon


def test_a_daemon_whose_place_is_taken_after_a_cleaning_hands_its_runs_over(rig):
    with Trainer("run") as trainer:
        trainer.train()
        first, folder = status_of(rig)
        halt(first)
        shutil.rmtree(folder.parent)
        second = status_of(rig)[0]
        os.kill(first, signal.SIGCONT)
        eventually(lambda: not is_alive(first))
        trainer.train()
        assert_whole(rig, trainer)
        assert trainer.said() == [] and status_of(rig)[0] == second
