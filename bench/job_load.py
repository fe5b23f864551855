"""What each rank of a job costs its daemon, the history, Prometheus and a reader on another machine.

    ./dev exec python bench/job_load.py [RANKS [STEPS]]

The ranks are runs of this process. Each has a shard of 300 tensors, with the bins of large gradients.
"""

import contextlib
import os
import shutil
import socket
import sqlite3
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import numpy as np
from daemon_load import ELEMENTS, TENSORS, Daemon, monitorctl

import libmonitor
from libmonitor._tensors import Group, Place, pack_places

NAMES = tuple(f"blocks.{place}.weight" for place in range(TENSORS))
STEP_S = 0.05  # for each rank, so that the daemon is never behind


def train(name: str, ranks: int, steps: int, config: Path) -> None:
    random = np.random.default_rng(0)
    size = TENSORS * ELEMENTS
    pool = (1e-4 * random.standard_normal(2 * size) * random.lognormal(0, 2, 2 * size)).astype(np.float32)
    runs = [
        libmonitor.Run(name, config=config, job="j", rank=rank, world_size=ranks) for rank in range(ranks)
    ]
    places = [
        pack_places([Place(False, (ranks * ELEMENTS,), (rank * ELEMENTS,))] * TENSORS)
        for rank in range(ranks)
    ]
    for _ in range(steps):
        for run, packed in zip(runs, places, strict=True):
            at = random.integers(size)
            group = Group(NAMES, list(pool[at : at + size].reshape(TENSORS, -1)), places=packed)
            run.submit([group], loss=2 + random.random() / 10, scalars={"lr": 3e-4})
        time.sleep(STEP_S * ranks / 8)
    for run in runs:
        run.close()


def stored_bytes(file: Path, table: str) -> int:
    with contextlib.closing(sqlite3.connect(file)) as database:
        return int(database.execute(f"SELECT sum(length(data)) FROM {table}").fetchone()[0])


def measure(folder: Path, ranks: int, steps: int) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = folder / "config.yaml"
    config.write_text(f"notify: {{prometheus: {port}}}")
    daemon = Daemon()
    for name, count in (("job", ranks), ("alone", 1)):
        before = daemon.cpu_s()
        train(name, count, steps, config)
        each_ms = 1e3 * (daemon.cpu_s() - before) / count / steps
        print(f"daemon, {count} ranks: {each_ms:.2f} ms of CPU a rank and step")
    print(f"daemon: at most {daemon.peak_mb():.0f} MB")

    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    page = opener.open(f"http://127.0.0.1:{port}/metrics").read().decode()
    series = [line for line in page.splitlines() if 'run="job"' in line]
    print(
        f"Prometheus: {len(series) / ranks:.0f} series and {sum(map(len, series)) / ranks:.0f} bytes a rank"
    )
    file = folder / f"{monitorctl('ranks', 'job')[0]['id']}.db"
    for table in ("steps", "details"):
        print(f"history: {stored_bytes(file, table) / steps:.0f} bytes of {table} a rank and step")

    monitorctl("stop")
    shutil.rmtree(folder / "merged")
    daemon = Daemon()
    for which in ("first", "next"):
        before, began = daemon.cpu_s(), time.perf_counter()
        merged = daemon.get("/v1/run?run=job")[0]["steps"]
        cpu_ms, wall_ms = 1e3 * (daemon.cpu_s() - before), 1e3 * (time.perf_counter() - began)
        each_ms = cpu_ms / ranks / merged
        print(f"reader: the {which} query takes {wall_ms:.0f} ms, {each_ms:.3f} ms of CPU a rank and step")
    print(f"reader: at most {daemon.peak_mb():.0f} MB")


if __name__ == "__main__":
    numbers = [int(word) for word in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as history:
        os.environ["MONITOR_DIR"] = history
        try:
            measure(Path(history), *numbers, *[8, 200][len(numbers) :])
        finally:
            monitorctl("stop")
