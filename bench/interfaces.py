"""Times every feature that needs no GPU through each interface, on small and large inputs.

    ./dev exec monitor-bench-history make FOLDER
    ./dev exec monitor-bench-step calls
    ./dev exec python bench/interfaces.py FOLDER [PATTERN]

The first run adds a short run, 1,000 small ones and two jobs to FOLDER. PATTERN picks rows by their first
three cells. CPU time is that of this process, its children and the daemon together.
"""

import contextlib
import os
import re
import resource
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import job_load
import numpy as np
from daemon_load import Daemon, monitorctl

import libmonitor

MOST_REPEATS, ENOUGH_S = 5, 1.0
SHORT_STEPS, MANY_RUNS, JOB_RANKS, JOB_STEPS = 1000, 1000, 64, 40
HUGE_RANKS, HUGE_STEPS = 1024, 2000
CONFIG = Path(__file__).parents[1] / "configs/float16.yaml"

RUN_COMMANDS = (
    *("show", "steps", "steps --json", "tensors", "tensors --json", "trend", "scale", "range", "alerts"),
    *("explain", "explain --step 20", "ranks", "rules", "replay", "watch --once", "report -o -"),
    *("export", "export --format jsonl", "export --format tensorboard -o {scratch}"),
    "export --table tensors --every 20",
)


def gradients(count: int, elements: int) -> dict[str, Any]:
    values = 1e-3 * np.random.default_rng(0).standard_normal((count, elements), np.float32)
    return {f"blocks.{place}.weight": tensor for place, tensor in enumerate(values)}


def train(name: str, steps: int, tensors: dict[str, Any]) -> None:
    with libmonitor.Run(name) as run:
        for step in range(steps):
            run.step(tensors, loss=2 + 1 / (1 + step), scalars={"lr": 3e-4})


def edit_head(file: Path, changes: str) -> None:
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        database.execute(f"UPDATE run SET {changes}")


def train_sweep(folder: Path) -> None:
    """Half of the runs are left as a time limit leaves them, killed together with their daemon."""
    for number in range(MANY_RUNS):
        train(f"sweep-{number}", 21, gradients(3, 100))
    still_open = "json = json_set(json, '$.state', 'running', '$.ending', NULL)"
    for file in list(folder.glob("*.db"))[::2]:
        edit_head(file, f"{still_open}, process_birth = NULL, heartbeat_ns = 0")


def train_huge_job(folder: Path) -> None:
    """Data-parallel, with nearly all its detail thinned. The ranks from 2 on are copies of rank 1."""
    folder.mkdir()
    (config := folder / "config.yaml").write_text("history: {detail_mb: 1}")
    tensors = gradients(30, 100)
    for rank in (0, 1):
        with libmonitor.Run("job", config=config, job="j", rank=rank, world_size=HUGE_RANKS) as run:
            for _ in range(HUGE_STEPS):
                run.step(tensors, loss=2.0, scalars={"lr": 3e-4})
    stop_daemon()
    for rank in range(2, HUGE_RANKS):
        copy = Path(shutil.copy(folder / f"{run.id}.db", folder / f"{rank:016x}.db"))
        edit_head(copy, f"json = json_set(json, '$.rank', {rank})")


def is_wanted(*cells: str) -> bool:
    return len(sys.argv) < 3 or re.search(sys.argv[2], " | ".join(cells)) is not None


def print_row(*cells: str | float) -> None:
    print(
        "|", " | ".join(cell if isinstance(cell, str) else f"{cell:.4g}" for cell in cells), "|", flush=True
    )


def cpu_s(daemon: Daemon | None) -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime + (daemon.cpu_s() if daemon else 0)


def measure(
    cells: tuple[str, str, str], work: Callable[[], object], before: Callable[[], Daemon | None]
) -> None:
    """`before` prepares each repeat, and gives the daemon if one lasts through it."""
    if not is_wanted(*cells):
        return
    walls: list[float] = []
    cpus: list[float] = []
    while len(walls) < MOST_REPEATS and sum(walls) < ENOUGH_S:
        daemon = before()
        cpu, start = cpu_s(daemon), time.perf_counter()
        work()
        walls.append(time.perf_counter() - start)
        cpus.append(cpu_s(daemon) - cpu)
    print_row(*cells, 1e3 * statistics.median(walls), 1e3 * statistics.median(cpus), "")


def command(*words: str | Path) -> Callable[[], object]:
    return partial(subprocess.run, words, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def start_daemon() -> None:
    monitorctl("status")


def stop_daemon() -> None:
    monitorctl("stop")


def new_daemon() -> Daemon:
    stop_daemon()
    return Daemon()


@contextlib.contextmanager
def history_in(folder: Path) -> Iterator[bool]:
    """Gives whether the folder is new."""
    os.environ["MONITOR_DIR"] = str(folder)
    try:
        yield not folder.exists()
    finally:
        stop_daemon()


def time_operations() -> None:
    """Each beside what a NumPy user would write."""
    pairs: dict[str, tuple[Callable[[Any], object], Callable[[Any], object]]] = {
        "stats": (libmonitor.stats, lambda x: (np.isfinite(x).all(), x.argmin(), x.argmax(), x.var())),
        "has_nan": (libmonitor.has_nan, lambda x: np.isnan(x).any()),
        "has_nan_or_inf": (libmonitor.has_nan_or_inf, lambda x: np.isfinite(x).all()),
        "unscale_": (
            lambda x: libmonitor.unscale_(x, -1.0),
            lambda x: np.isfinite(np.multiply(x, -1, x)).all(),
        ),
    }
    for name in ("argmax", "var"):
        for axis in (None, 0, 1):
            pairs[f"{name}, axis {axis}"] = (
                partial(getattr(libmonitor, name), axis=axis),
                partial(getattr(np, name), axis=axis),
            )
    random = np.random.default_rng(0)
    inputs: dict[str, Any] = {
        "3 x 5 float32": random.standard_normal((3, 5), np.float32),
        "100 x 77 float32": random.standard_normal((100, 77), np.float32),
        "3001 x 2999 float32": random.standard_normal((3001, 2999), np.float32),
        "3001 x 2999 float64": random.standard_normal((3001, 2999)),
        "1000003 x 3 float32": random.standard_normal((1000003, 3), np.float32),
        "1001 x 999 float16": (random.standard_normal((1001, 999)) / 8).astype(np.float16),
        "1001 x 999 float32, every other column": random.standard_normal((1001, 1998), np.float32)[:, ::2],
        "1001 x 999 float32, transposed": random.standard_normal((999, 1001), np.float32).T,
    }
    for size, x in inputs.items():
        calls = max(1, 200_000 // (1000 + x.size))
        for name, (ours, theirs) in pairs.items():
            if is_wanted("Python", name, size):
                wall, cpu, numpys = (
                    1e3 * min(timeit.repeat(partial(work, x), timer=timer, number=calls, repeat=5)) / calls
                    for work, timer in (
                        (ours, time.perf_counter),
                        (ours, time.process_time),
                        (theirs, time.process_time),
                    )
                )
                print_row("Python", name, size, wall, cpu, numpys)


def time_trainer(count: int, elements: int) -> None:
    tensors, size = gradients(count, elements), f"{count} x {elements}"
    runs: list[libmonitor.Run] = []

    def open_run() -> None:
        runs.append(libmonitor.Run("calls"))

    def close_runs() -> Daemon:
        while runs:
            runs.pop().close()
        return Daemon()

    def close_and_stop() -> None:
        close_runs()
        stop_daemon()

    def take_a_step() -> Daemon:
        daemon = close_runs()
        open_run()
        runs[0].step(tensors)
        return daemon

    measure(("Python", "open, no daemon", size), open_run, close_and_stop)
    measure(("Python", "open", size), open_run, close_runs)
    measure(("Python", "close after a step", size), lambda: runs[0].close(), take_a_step)
    take_a_step()
    measure(("Python", "step", size), lambda: runs[0].step(tensors), lambda: None)
    close_runs()


def time_library() -> None:
    for module in ("sys", "numpy", "libmonitor"):
        measure(
            ("Python", f"python -c 'import {module}'", ""),
            command(sys.executable, "-c", f"import {module}"),
            Daemon,
        )
    for count, elements in ((1, 10), (300, 1000), (5000, 100)):
        time_trainer(count, elements)
    for words in (["status"], ["doctor"], ["check-config", str(CONFIG)]):
        measure(("monitorctl", words[0], ""), command("monitorctl", *words), Daemon)
    measure(("monitorctl", "stop", ""), command("monitorctl", "stop"), start_daemon)
    measure(("monitorctl", "status, no daemon", ""), command("monitorctl", "status"), stop_daemon)


def time_readers(run: str, size: str, scratch: Path) -> None:
    measure(("monitorctl", "runs, new daemon", size), command("monitorctl", "runs"), new_daemon)
    measure(("monitorctl", "runs", size), command("monitorctl", "runs"), Daemon)
    for words in RUN_COMMANDS:
        call = command("monitorctl", *words.format(scratch=scratch).split(), run)
        measure(("monitorctl", words.partition(" -o")[0], size), call, Daemon)
    for table in ("steps", "tensors"):
        measure(("Python", f"history, {table}", size), partial(libmonitor.history, run, table), Daemon)


def time_job(folder: Path, scratch: Path) -> None:
    def forget_merge() -> Daemon:
        stop_daemon()
        shutil.rmtree(folder / "merged", ignore_errors=True)
        return Daemon()

    measure(
        ("monitorctl", "show, first merge", folder.name), command("monitorctl", "show", "job"), forget_merge
    )
    time_readers("job", folder.name, scratch)


def time_all(folder: Path, scratch: Path) -> None:
    print("| Interface | Feature | Input | Wall ms | CPU ms | NumPy, CPU ms |\n|---|---|---|--:|--:|--:|")
    time_operations()
    with history_in(scratch / "history"):
        time_library()
    with history_in(folder / "short") as is_new:
        if is_new:
            train("short", SHORT_STEPS, gradients(30, 1000))
        time_readers("short", "short", scratch)
    with history_in(folder):
        for run in ("long", "wide"):
            time_readers(run, run, scratch)
    with history_in(folder / "many") as is_new:
        if is_new:
            train_sweep(folder / "many")
        time_readers("sweep-0", "many", scratch)

        def add_run() -> Daemon:
            train("extra", 1, gradients(3, 100))
            return Daemon()

        measure(("monitorctl", "remove", "many"), command("monitorctl", "remove", "extra"), add_run)
    with history_in(folder / "job") as is_new:
        if is_new:
            job_load.train("job", JOB_RANKS, JOB_STEPS, CONFIG)
        time_job(folder / "job", scratch)
    with history_in(folder / "huge") as is_new:
        if is_new:
            train_huge_job(folder / "huge")
        time_job(folder / "huge", scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        time_all(Path(sys.argv[1]).resolve(), Path(temporary))
