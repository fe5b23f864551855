"""Leads trainers through lives of a few faults each, and checks what each life leaves."""

import dataclasses
import json
import os
import random
import signal
import socket
import subprocess
import tempfile
import time
import traceback
from collections import Counter
from http.client import HTTPException
from pathlib import Path

import numpy as np
from campaign_support import Rig, is_alive, send
from fault_memory import GpuMemory, HostMemory
from fault_oracle import MARK, Oracle
from fault_trainer import Phase, Trainer
from outputs_support import eventually

# How long each kind of stop lasts. A late one outlasts the step's deadline.
STOPS_S = {"brief stop": (0.001, 0.06), "late stop": (0.26, 0.6)}
SIGNALS = {"SIGKILL": signal.SIGKILL, "SIGTERM": signal.SIGTERM}
ACTIONS = ("SIGKILL", "SIGKILL", "SIGTERM", "brief stop", "late stop", "late stop")
SERVERS = ("daemon", "daemon", "worker", "worker", "daemon and worker")
ENDINGS = ("close", "close", "death", "death", "early death", "closing death", "daemon too", "away", "stuck")


@dataclasses.dataclass
class Findings:
    faults: Counter = dataclasses.field(default_factory=Counter)  # by victim, action and moment
    counts: Counter = dataclasses.field(default_factory=Counter)
    pauses: list = dataclasses.field(default_factory=list)  # seconds, and the fault before
    frees: list = dataclasses.field(default_factory=list)  # seconds, and how the trainer ended
    closes_s: list = dataclasses.field(default_factory=list)
    problems: list = dataclasses.field(default_factory=list)


def overlap(began, ended, start, end):
    return np.clip(np.minimum(ended, end) - np.maximum(began, start), 0, None)


class Deck:
    """Deals every card once before any twice, so that even a short campaign has all kinds."""

    def __init__(self, rng, cards):
        self.rng, self.cards, self.left = rng, list(cards), []

    def draw(self):
        self.left = self.left or self.rng.sample(self.cards, len(self.cards))
        return self.left.pop()


class Saboteur:
    def __init__(self, rig, model, device, seed):
        self.rig, self.model, self.device = rig, model, device
        self.rng, self.findings = random.Random(seed), Findings()
        assert rig.runtime.is_dir()  # found now, while nothing is stopped
        self.oracle = Oracle(rig, model, device)
        self.memory = GpuMemory(rig) if device == "cuda" else HostMemory(rig)
        self.config = rig.directory.with_name("monitor.yaml")
        self.config.write_text(json.dumps({"alerts": [MARK]}))
        self.log = rig.directory.with_name("trainer.log")
        blows = [(victim, action) for victim in SERVERS for action in ACTIONS]
        others = [("reader", action) for action in ACTIONS] + [("trainer", stop) for stop in STOPS_S]
        self.at_start, self.at_close = Deck(self.rng, blows), Deck(self.rng, blows)
        self.in_training, self.endings = Deck(self.rng, blows + others), Deck(self.rng, ENDINGS)
        self.readers = Deck(self.rng, ("steps", "export", "raw query"))

    def campaign(self, faults):
        while self.findings.faults.total() < faults and len(self.findings.problems) < 3:
            self.findings.counts["trainers"] += 1
            Life(self, f"life-{self.findings.counts['trainers']}").live()
        return self.findings


class Life:
    def __init__(self, saboteur, name):
        self.saboteur, self.name = saboteur, name
        self.rig, self.rng, self.findings = saboteur.rig, saboteur.rng, saboteur.findings
        self.events = []  # time, the trainer's step, and words
        self.hits = []  # for each, the step and whether the trainer was within its call
        self.own_stops = []  # when the trainer itself was stopped
        self.acknowledged = None  # where both sides die, the steps that a reader had been shown
        self.is_killed = False
        # On a GPU, `daemon` makes the first step wait for a context, fault or none.
        placement = "auto" if saboteur.device == "cuda" else self.rng.choice(("auto", "daemon"))
        options = {"name": name, "config": saboteur.config, "placement": placement}
        self.trainer = Trainer(saboteur.model, saboteur.device, saboteur.log, options)

    def live(self):
        try:
            ending = self.saboteur.endings.draw()
            self.begin(ending)
            for _ in range(0 if self.is_killed else self.rng.randint(3, 6)):
                self.strike_in_training()
            self.end(ending)
            self.check()
        except (AssertionError, OSError, subprocess.SubprocessError):
            story = "\n".join(f"  step {step}: {words}" for _, step, words in self.events)
            logs = f"{self.saboteur.log.read_text()[-1500:]}\n{self.rig.log_tail()}"
            self.findings.problems.append(f"{self.name}:\n{story}\n{traceback.format_exc()}\n{logs}")
            self.trainer.process.kill()
            self.trainer.process.join()
            self.rig.kill_daemons()

    def nap(self, longest_s):
        time.sleep(self.rng.random() ** 2 * longest_s)  # short naps are the likelier: more happens early

    def begin(self, ending):
        if self.rng.random() < 0.7:  # the trainer then has to start one
            assert self.rig.ctl("stop").returncode == 0
        self.trainer.await_phase(Phase.READY)
        self.trainer.allow(Phase.TRAINING)
        if ending == "early death":
            self.trainer.await_phase(Phase.OPENING)
            self.nap(0.1)
            self.kill_trainer("start-up")
        else:
            self.strike_servers(*self.saboteur.at_start.draw(), "start-up")

    def strike_in_training(self):
        victim, action = self.saboteur.in_training.draw()
        is_recovering = self.rng.random() < 0.2 and victim in SERVERS
        if not is_recovering:
            self.await_scanning()
            self.nap(0.1)
        if victim == "reader":
            self.strike_reader(self.saboteur.readers.draw(), action)
        elif victim == "trainer":
            began = time.monotonic()
            self.strike("trainer", [self.trainer.pid], action, "training")
            self.own_stops.append((began, time.monotonic()))
        else:
            reader = self.start_reader("runs") if self.rng.random() < 0.3 else None
            self.strike_servers(victim, action, "recovery" if is_recovering else "training")
            if reader:
                self.finish_reader(reader)

    def end(self, ending):
        if not self.is_killed:
            self.await_scanning()
            self.nap(0.1)
        if ending in ("close", "closing death"):
            victim, action = self.saboteur.at_close.draw()
            pids = self.servers(victim)
            self.trainer.allow(Phase.CLOSING)
            self.trainer.await_phase(Phase.CLOSING)
            self.nap(0.02)
            self.strike(victim, pids, action, "close") if ending == "close" else self.kill_trainer("close")
        elif ending == "death":
            self.kill_trainer("training")
        elif ending == "daemon too":
            self.acknowledged = self.rig.ask("run", run=self.name)["steps"]
            self.kill_trainer("training", "trainer and daemon", self.rig.daemons())
        elif ending in ("away", "stuck"):
            # A stopped worker is never continued: the daemon has to get the memory back.
            victim = "daemon" if ending == "away" else "worker"
            pids = self.servers(victim)
            self.hit(victim, pids, signal.SIGSTOP, "stop past the trainer's death", "training")
            time.sleep(self.rng.uniform(0, 0.3))
            self.kill_trainer("training")
            for pid in pids if ending == "away" else ():
                send(pid, signal.SIGCONT)
        self.trainer.process.join(60)
        assert self.trainer.process.exitcode in (0, *([-9, -15] if self.is_killed else ())), (
            "it failed or hangs"
        )

    def await_scanning(self):
        """Until the daemon has stored a step that is later than now, and that its worker scanned."""
        after = self.trainer.steps + self.trainer.burst

        def is_scanning():
            assert is_alive(self.trainer.pid), "the trainer has died"
            steps = self.rig.ask("run", run=self.name)["steps"]
            return (
                steps > after
                and self.rig.ask("steps", run=self.name, after=steps - 1)[-1]["placement"] == "daemon"
            )

        eventually(is_scanning, ignoring=(OSError, KeyError, HTTPException), every_s=0.02)

    def servers(self, victim):
        """Waits for them, and so catches one that is starting."""
        workers = eventually(self.rig.workers, every_s=0) if "worker" in victim else []
        return workers + (eventually(self.rig.daemons, every_s=0) if "daemon" in victim else [])

    def strike_servers(self, victim, action, moment):
        self.servers(victim)
        self.nap(0.03)
        self.strike(victim, self.servers(victim), action, moment)

    def hit(self, victim, pids, number, action, moment):
        step = self.trainer.steps
        row = self.trainer.board["rows"][step]
        is_in_call = row["began"] > row["ended"]
        if any([is_alive(pid) and send(pid, number) for pid in pids]):  # noqa: C419 - all are to be sent
            self.findings.faults[victim, action, moment] += 1
            self.events.append((time.monotonic(), step, f"{action} of the {victim} in {moment}"))
            self.hits.append((step, is_in_call))

    def strike(self, victim, pids, action, moment):
        self.hit(victim, pids, SIGNALS.get(action, signal.SIGSTOP), action, moment)
        if action in STOPS_S:
            time.sleep(self.rng.uniform(*STOPS_S[action]))
            for pid in pids:
                send(pid, signal.SIGCONT)

    def kill_trainer(self, moment, victim="trainer", others=()):
        self.is_killed = True
        self.strike(victim, [*others, self.trainer.pid], self.rng.choice(list(SIGNALS)), moment)
        killed = time.monotonic()
        eventually(lambda: not is_alive(self.trainer.pid) and self.saboteur.memory.is_free(), every_s=0.01)
        self.findings.frees.append(
            (time.monotonic() - killed, " after ".join(e[2] for e in self.events[:-3:-1]))
        )

    def start_reader(self, *arguments):
        command = ["monitorctl", *map(str, arguments), "--json"]
        return subprocess.Popen(
            command, env=self.rig.environment(), stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )

    def finish_reader(self, reader):
        output, errors = reader.communicate(timeout=60)
        assert reader.returncode == 0, f"{reader.args} failed: {errors}"
        return json.loads(output or "[]")

    def strike_reader(self, kind, action):
        if kind == "raw query":
            self.abandon_query(action)
            return
        folder = Path(tempfile.mkdtemp(dir=self.rig.directory.parent))
        target = folder / "tensors.jsonl"
        options = ("--table", "tensors", "--to", 200, "-o", target) if kind == "export" else ()
        reader = self.start_reader(kind, self.name, *options)
        self.nap(0.06)
        self.strike(f"reader ({kind})", [reader.pid], action, "training")
        if action in STOPS_S:
            self.finish_reader(reader)
        else:
            reader.communicate(timeout=60)
        eventually(lambda: set(folder.iterdir()) <= {target})
        assert not target.exists() or all(map(json.loads, target.read_text().splitlines()))

    def abandon_query(self, action):
        """The reader is `sleep`, which holds a query whose answer has begun to come."""
        with socket.socket(socket.AF_UNIX) as query:
            query.connect(str(self.rig.runtime / "query.sock"))
            query.sendall(f"GET /v1/steps?run={self.name} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            assert query.recv(100).startswith(b"HTTP/1.1 200")
            reader = subprocess.Popen(["sleep", "60"], stdin=query)
        with reader:
            self.strike("reader (raw query)", [reader.pid], action, "training")
            reader.kill()

    def check(self):
        trainer, oracle = self.trainer, self.saboteur.oracle
        oracle.check_training(trainer.rows)
        self.measure_pauses()
        if trainer.board["phase"] < Phase.TRAINING:
            return  # killed before it had a run

        run = eventually(self.ended_run, every_s=0.05)
        steps = self.rig.rows("steps", self.name)
        least = trainer.steps if self.acknowledged is None else self.acknowledged
        assert least <= len(steps) <= trainer.steps + trainer.burst, (
            f"{len(steps)} of {trainer.steps} are stored"
        )
        assert (
            run["state"] == ("died" if self.is_killed else "finished")
            or trainer.board["phase"] >= Phase.CLOSING
        )
        assert self.is_killed or run["state"] == "finished"
        if steps:
            oracle.check_steps(steps)
            oracle.check_decisions(self.name, len(steps), undecided=self.is_killed)
            self.check_around_faults(steps)
        died = run["state"] == "died"
        if self.acknowledged is not None:  # the next daemon ends the run, in the background
            eventually(lambda: "trainer-died" in self.rig.ctl("alerts", self.name).stdout, every_s=0.05)
        oracle.check_alerts(self.name, len(steps), deaths=int(died))
        self.findings.counts["integrity checks"] += self.rig.check_integrity()
        self.findings.counts["steps"] += trainer.steps
        self.findings.counts["daemon's steps"] += sum(row["placement"] == "daemon" for row in steps)
        self.findings.counts["steps lost with both"] += max(trainer.steps - len(steps), 0)
        self.rig.rows("remove", self.name)

    def ended_run(self):
        runs = [run for run in self.rig.rows("runs") if run["name"] == self.name]
        is_connected = any(run["name"] == self.name for run in self.rig.rows("status")[0]["runs"])
        is_over = runs and runs[0]["state"] in ("finished", "died") and not is_connected
        return is_over and self.rig.rows("runs")[-1]

    def check_around_faults(self, steps):
        """A late result would show where the scan changes hands."""
        counts, by_daemon = self.findings.counts, np.array([row["placement"] == "daemon" for row in steps])
        for step, is_in_call in self.hits:
            was_scanning = 0 < step <= len(steps) and bool(by_daemon[step - 1])
            counts["faults while the daemon scanned"] += was_scanning
            counts["faults within such a step"] += was_scanning and bool(is_in_call)
        turns = [*np.flatnonzero(np.diff(by_daemon)), *(step for step, _ in self.hits), len(steps) - 1]
        for step in {int(turn) + ahead for turn in turns for ahead in (0, 1, 2)} & set(range(len(steps))):
            is_whole = self.saboteur.oracle.check_tensors(self.name, step)
            assert is_whole or (step < len(steps) - 1 and steps[step]["detail"] != "whole"), (
                f"{step} lacks detail"
            )
            counts["steps checked tensor by tensor"] += is_whole

    def measure_pauses(self):
        """Each fault is charged with the longest wait between it and the next one."""
        board, rows = self.trainer.board, self.trainer.rows
        if self.saboteur.device == "cuda":
            rows = rows[self.trainer.burst :]  # the first steps load PyTorch's kernels
        began, ended = (
            np.append(board["opening"][0], rows["began"]),
            np.append(board["opening"][1], rows["ended"]),
        )
        times = [when for when, _, _ in self.events] + [np.inf]
        for (when, _, words), until in zip(self.events, times[1:], strict=True):
            waits = overlap(began, ended, when, until)
            for stopped, continued in self.own_stops:
                waits -= overlap(began, ended, max(when, stopped), min(until, continued))
            self.findings.pauses.append((float(waits.max(initial=0)), f"{self.name}: {words}"))
        if board["phase"] == Phase.CLOSED:
            self.findings.closes_s.append(float(np.diff(board["closing"])[0]))


def sabotage(directory, model, device, seed, faults):
    """Needs a process of its own that has no threads and no CUDA context, since it forks the trainers."""
    if model.__name__ == "TorchTraining":
        import torch._dynamo  # noqa: F401 - an optimizer imports it, which would take each trainer seconds

        import libmonitor.torch  # noqa: F401
    os.environ["MONITOR_DIR"] = str(directory)
    with Rig(directory) as rig:
        return Saboteur(rig, model, device, seed).campaign(faults)
