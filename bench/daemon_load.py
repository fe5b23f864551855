"""What the daemon costs when idle and under eight trainers, and how soon a step can be read.

    ./dev exec python bench/daemon_load.py [SECONDS [TRAINERS]]

Trainers, daemon and this reader share two cores. A trainer is a process that scans real host tensors.
"""

import ctypes
import http.client
import json
import multiprocessing
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any

import numpy as np

import libmonitor

TENSORS = 300
ELEMENTS = 2048
STEPS_PER_S = 20
IDLE_S = 10

Rows = list[dict[str, Any]]


def train(name: str, steps: int, start: Barrier) -> None:
    """Logs the time of each step as a scalar."""
    random = np.random.default_rng()
    # Magnitudes spread over many octaves fill as many bins as a large gradient does.
    size = TENSORS * ELEMENTS
    pool = (1e-4 * random.standard_normal(2 * size) * random.lognormal(0, 2, 2 * size)).astype(np.float32)
    batches = [
        {
            f"blocks.{place}.weight": tensor
            for place, tensor in enumerate(np.split(pool[at : at + size], TENSORS))
        }
        for at in random.integers(size, size=16)
    ]
    with libmonitor.Run(name) as run:
        start.wait()  # connected
        start.wait()  # go
        began = time.time() + random.random() / STEPS_PER_S
        for step in range(steps):
            time.sleep(max(0, began + step / STEPS_PER_S - time.time()))
            run.step(batches[step % len(batches)], loss=2 + random.random() / 10, scalars={"at": time.time()})


def monitorctl(*arguments: str) -> Rows:
    return list(json.loads(subprocess.check_output(["monitorctl", "--json", *arguments])))


class Daemon:
    def __init__(self) -> None:
        status = monitorctl("status")[0]
        self.process = Path("/proc") / str(status["pid"])
        self.socket = Path(status["log"]).with_name("query.sock")

    def cpu_s(self) -> float:
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(int(self.process.name), ctypes.byref(clock))
        return time.clock_gettime(clock.value)

    def peak_mb(self) -> float:
        return int((self.process / "status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    def idle_share(self) -> float:
        before = self.cpu_s()
        time.sleep(IDLE_S)
        return (self.cpu_s() - before) / IDLE_S

    def get(self, route: str) -> Rows:
        """The rows, or the one row of a route that answers with an object."""
        connection = http.client.HTTPConnection("localhost")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.connect(str(self.socket))
            connection.request("GET", route)
            answer = json.load(connection.getresponse())
        return [answer] if isinstance(answer, dict) else list(answer)


def delays_ms(daemon: Daemon, run: str, steps: int, deadline: float) -> list[float]:
    """From each step's call until a reader that asks every 10 ms has its row."""
    run = next(row["id"] for row in daemon.get("/v1/runs") if row["name"] == run)
    delays: list[float] = []
    after = 0
    while after < steps and time.time() < deadline:
        for row in daemon.get(f"/v1/steps?run={run}&after={after}"):
            delays.append(1e3 * (time.time() - row["scalars"][0]["value"]))
            after = row["sequence"]
        time.sleep(0.01)
    return sorted(delays)


def measure(seconds: int = 100, count: int = 8) -> None:
    daemon = Daemon()
    print(f"idle: {daemon.idle_share():.1%} of a core, {daemon.peak_mb():.0f} MB")
    print(f"idle: the CUDA driver is loaded: {'libcuda' in (daemon.process / 'maps').read_text()}")

    steps = seconds * STEPS_PER_S
    start = multiprocessing.Barrier(count + 1)
    names = [f"trainer-{number}" for number in range(count)]
    trainers = [multiprocessing.Process(target=train, args=(name, steps, start)) for name in names]
    for trainer in trainers:
        trainer.start()
    start.wait(60)
    print(f"with {count} trainers that do not step: {daemon.idle_share():.1%} of a core")

    start.wait(60)
    began, cpu_s = time.time(), daemon.cpu_s()
    delays = delays_ms(daemon, names[0], steps, began + 4 * seconds)
    for trainer in trainers:
        trainer.join()
    elapsed, cpu_s, peak_mb = time.time() - began, daemon.cpu_s() - cpu_s, daemon.peak_mb()
    rows = [row for name in names for row in monitorctl("steps", name)]
    bins = [sum(map(bool, row["histogram"]["counts"])) for row in monitorctl("tensors", names[0])]
    print(f"load: {steps / elapsed:.1f} steps/s each, {statistics.mean(bins):.0f} bins a tensor")
    print(f"load: {cpu_s / elapsed:.0%} of a core, at most {peak_mb:.0f} MB")
    print(f"load: {len(rows)} of {count * steps} steps stored")
    print(f"load: {sum(row['detail'] == 'dropped' for row in rows)} with their detail dropped")
    median, high = statistics.median(delays), delays[len(delays) * 99 // 100]
    print(f"a step can be read after: median {median:.0f} ms, 99% {high:.0f} ms, at most {delays[-1]:.0f} ms")


if __name__ == "__main__":
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MONITOR_DIR"] = folder
        try:
            measure(*map(int, sys.argv[1:]))
        finally:
            monitorctl("stop")
