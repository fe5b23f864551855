"""Kills and stops the daemon, its worker, the trainer and readers at random moments."""

import multiprocessing
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import pytest
from campaign_support import LONG, sized
from fault_models import NumpyTraining, TorchTraining
from fault_saboteur import sabotage

LONGEST_PAUSE_S = 0.25
LONGEST_FREE_S = 2


def report(findings, tally):
    tally("faults", findings.faults.total())
    for place, label in enumerate(("of the", "by", "in")):
        kinds = Counter()
        for key, count in findings.faults.items():
            kinds[key[place]] += count
        for kind, count in sorted(kinds.items()):
            tally(f"  {label} {kind}", count)
    for what, count in findings.counts.items():
        tally(what, int(count))
    pauses = sorted(seconds for seconds, _ in findings.pauses) or [0]
    tally(
        "pause of a fault: median, longest",
        f"{pauses[len(pauses) // 2] * 1e3:.0f}, {pauses[-1] * 1e3:.0f} ms",
    )
    tally("longest until a dead trainer's memory is free", f"{max(findings.frees, default=[0])[0]:.2f} s")
    tally("longest close", f"{max(findings.closes_s, default=0):.2f} s")
    for label, times in (("pauses", findings.pauses), ("frees", findings.frees)):
        print(
            f"longest {label}:", *(f"{s:.3f} s, {words}" for s, words in sorted(times)[:-13:-1]), sep="\n  "
        )


@pytest.mark.parametrize(
    ("model", "device", "allocator", "faults"),
    [
        pytest.param(NumpyTraining, "cpu", "", sized(30, 500), id="cpu"),
        pytest.param(TorchTraining, "cuda", "", sized(6, 50), id="gpu", marks=pytest.mark.gpu),
        pytest.param(
            TorchTraining,
            "cuda",
            "expandable_segments:True",
            sized(6, 50),
            id="gpu-expandable",
            marks=pytest.mark.gpu,
        ),
    ],
)
def test_training_and_history_are_right_whatever_is_killed_or_stopped(
    model, device, allocator, faults, tmp_path, monkeypatch, rng, tally
):
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", allocator)
    monkeypatch.setenv("PYTORCH_NVML_BASED_CUDA_CHECK", "1")  # any other way to find a GPU spoils a fork
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
        findings = apart.submit(sabotage, tmp_path / "history", model, device, rng.random(), faults).result()
    report(findings, tally)
    assert not findings.problems, "\n\n".join(findings.problems)
    assert findings.counts["faults while the daemon scanned"] > faults / 4
    if LONG:
        assert max(findings.pauses)[0] <= LONGEST_PAUSE_S
        assert max(findings.frees)[0] <= LONGEST_FREE_S
