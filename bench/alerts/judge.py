"""Sends record.py's traces through libmonitor with its default config, and scores it beside other detectors.

Even seeds are for designing rules, and odd seeds for judging them.
"""

import argparse
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import libmonitor

Trace = dict[str, NDArray[Any]]

STAND_IN_ELEMENTS = 400
UPDATE_EVERY = 100
# An alarm is a hit if it comes within this many steps. The slow faults do no harm at first.
WINDOWS = defaultdict(lambda: 50, {"bad-batch": 1, "lr-creep": 300, "lr-zero": 400})


def stand_ins(trace: Trace) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """For each step, small tensors with the recorded norms, zeros and underflow, and where each one ends."""
    sizes = np.maximum(1, STAND_IN_ELEMENTS * trace["sizes"] // trace["sizes"].sum())
    tensor = np.repeat(np.arange(len(sizes)), sizes)
    place = np.arange(len(tensor)) - (sizes.cumsum() - sizes)[tensor]
    non_zero = np.maximum(1, np.round(sizes * (1 - trace["zero_percent"] / 100)))
    normal = np.maximum(1, np.round(non_zero * (1 - trace["underflow_percent"] / 100)))
    large = (trace["norm"] / np.sqrt(normal))[:, tensor]
    tiny = np.minimum(large / 1000, 2.0**-20)
    values = np.where(place < normal[:, tensor], large, np.where(place < non_zero[:, tensor], tiny, 0))
    return np.ascontiguousarray(values, np.float32), sizes.cumsum()


def libmonitor_alarms(trace: Trace) -> list[int]:
    values, ends = stand_ins(trace)
    row = np.empty_like(values[0])
    tensors = dict(zip(trace["names"].tolist(), np.split(row, ends[:-1]), strict=True))
    is_scaled = bool((trace["scale"] != 1).any())
    with libmonitor.Run(str(trace["name"]), placement="in_process", close_timeout_s=120) as run:
        for step, row[:] in enumerate(values):
            absent = trace["names"][trace["norm"][step] == -1].tolist()
            update = float(trace["update_ratio"][step // UPDATE_EVERY])
            run.step(
                tensors | dict.fromkeys(absent),
                loss=float(trace["loss"][step]),
                loss_scale=float(trace["scale"][step]) if is_scaled else None,
                scalars={"update_ratio": update} if step % UPDATE_EVERY == 1 else None,
            )
    alerts = libmonitor.history(run, "alerts")
    return [
        step for step, severity in zip(alerts["step"], alerts["severity"], strict=True) if severity != "info"
    ]


def tensor_norms(trace: Trace) -> NDArray[np.float64]:
    return np.where(trace["norm"] == -1, 0, trace["norm"]).astype(np.float64) / trace["scale"][:, None]


def global_norms(trace: Trace) -> NDArray[np.float64]:
    return np.asarray(np.linalg.norm(tensor_norms(trace), axis=1))


def six_sigma(series: NDArray[np.float64]) -> list[int]:
    """OLMo's rule for skipping steps: above the mean of the last 128 steps by 6 of their deviations."""
    steps = np.flatnonzero(np.isfinite(series).all(axis=1))
    if len(steps) <= 128:
        return []
    windows = sliding_window_view(series[steps][:-1], 128, axis=0)
    limit = windows.mean(axis=2) + 6 * windows.std(axis=2, ddof=1)
    return list(steps[128:][(series[steps][128:] > limit).any(axis=1)])


def zclip(trace: Trace) -> list[int]:
    """The steps that ZClip (arXiv 2504.02507) clips, with its defaults."""
    memory, threshold, warm_up = 0.97, 2.5, 25
    norms = global_norms(trace)
    steps = np.flatnonzero(np.isfinite(norms))
    mean, variance = norms[steps[:warm_up]].mean(), norms[steps[:warm_up]].var()
    alarms = []
    for step in steps[warm_up:]:
        norm = norms[step]
        score = (norm - mean) / (variance**0.5 + 1e-6)
        if score > threshold:
            alarms.append(step)
            norm = mean + threshold**2 / score * variance**0.5
        mean = memory * mean + (1 - memory) * norm
        variance = memory * variance + (1 - memory) * (norm - mean) ** 2
    return alarms


DETECTORS: dict[str, Callable[[Trace], list[int]]] = {
    "libmonitor": libmonitor_alarms,
    "6-sigma, norm and loss": lambda trace: six_sigma(np.c_[global_norms(trace), trace["loss"]]),
    "6-sigma, each tensor": lambda trace: six_sigma(tensor_norms(trace)),
    "ZClip": zclip,
}


class Score:
    def __init__(self) -> None:
        self.delays: dict[str, list[int | None]] = defaultdict(list)
        self.false_alarms: list[int] = []  # for each run, in its healthy steps
        self.healthy_steps = 0

    def add(self, trace: Trace, fault: str, alarms: list[int]) -> str:
        start = len(trace["loss"]) if fault == "healthy" else int(trace["fault_step"])
        false = [int(step) for step in alarms if step < start]
        self.false_alarms.append(len(false))
        self.healthy_steps += start
        delay = min((step - start for step in alarms if 0 <= step - start < WINDOWS[fault]), default=None)
        if fault != "healthy":
            self.delays[fault].append(delay)
        return f"delay {delay}, false alarms at {false}"

    def hits(self, faults: list[str]) -> str:
        delays = [delay for fault in faults for delay in self.delays[fault]]
        found = [delay for delay in delays if delay is not None]
        return f"{len(found)} of {len(delays)}" + (f" ({np.median(found):.0f})" if found else "")


def print_table(scores: dict[str, Score]) -> None:
    def row(title: str, cell: Callable[[Score], object]) -> None:
        print("|", " | ".join([title, *(str(cell(score)) for score in scores.values())]), "|")

    first = next(iter(scores.values()))
    print(f"| Hits (median delay in steps) | {' | '.join(scores)} |\n|{'---|' * (len(scores) + 1)}")
    for fault in sorted(first.delays):
        row(f"`{fault}`", lambda score: score.hits([fault]))  # noqa: B023
    row("All faults", lambda score: score.hits(list(first.delays)))
    row(f"False alarms in {first.healthy_steps:,} healthy steps", lambda score: sum(score.false_alarms))
    row(f"Runs with one, of {len(first.false_alarms)}", lambda score: np.count_nonzero(score.false_alarms))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--design", action="store_true", help="score the even seeds")
    parser.add_argument("--history", type=Path, help="keep the runs here, for `monitorctl replay`")
    options = parser.parse_args()
    scores = {name: Score() for name in DETECTORS}
    with tempfile.TemporaryDirectory() as scratch, np.errstate(all="ignore"):
        os.environ["MONITOR_DIR"] = str(options.history or scratch)
        os.environ.pop("MONITOR_CONFIG", None)
        for file in sorted(options.folder.glob("*.npz")):
            _, fault, seed = file.stem.split("_")
            if (int(seed) % 2 == 0) == options.design:
                trace = {**np.load(file), "name": np.array(file.stem)}
                results = [
                    scores[name].add(trace, fault, detect(trace)) for name, detect in DETECTORS.items()
                ]
                print(f"{file.stem}: {results[0]}", flush=True)
        subprocess.run(["monitorctl", "stop"], check=True)
    print_table(scores)


if __name__ == "__main__":
    main()
