"""Runs one of our benchmarks, and times PyTorch on the work of each row that it prints."""

import statistics
import subprocess
import time
from collections.abc import Callable

import torch

Row = dict[str, str]
REPEATS = 11


def device_ms(work: Callable[[], object]) -> float:
    """The median time from one call's end to the next's on the GPU, with the calls queued back to back."""
    work()
    marks = []
    for _ in range(REPEATS + 1):
        work()
        marks.append(torch.cuda.current_stream().record_event(torch.Event("cuda", enable_timing=True)))
    torch.cuda.synchronize()
    return float(statistics.median(marks[i].elapsed_time(marks[i + 1]) for i in range(REPEATS)))


def host_ms(work: Callable[[], object]) -> float:
    """The median wall time of a call on the CPU."""
    samples = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        work()
        samples.append(1e3 * (time.perf_counter() - started))
    return statistics.median(samples)


def element_counts(program: str) -> dict[str, list[int]]:
    """The lengths of the tensors in each gradient set of the program."""
    listing = subprocess.run([program, "--counts"], check=True, stdout=subprocess.PIPE, text=True).stdout
    sets = (line.split(":") for line in listing.splitlines())
    return {name: [int(count) for count in counts.split()] for name, counts in sets}


def run_beside(command: list[str], torch_ms: Callable[[Row], float | None]) -> None:
    """Repeats the command's output, with PyTorch's time added to each table that has a column "Ours, ms".

    `torch_ms` gives None where PyTorch has nothing to compare.
    """
    print(f"PyTorch {torch.__version__}")
    titles: list[str] = []
    for line in subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines():
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        if not line.startswith("|"):
            titles, added = [], ""
        elif "Ours, ms" in cells:
            titles, added = cells, " PyTorch, ms | PyTorch / ours |"
        elif not titles:
            added = ""
        elif line.startswith("|---"):
            added = "---|---|"
        else:
            row = dict(zip(titles, cells, strict=True))
            ms = torch_ms(row)
            added = " | |" if ms is None else f" {ms:.4f} | {ms / float(row['Ours, ms']):.2f} |"
        print(line + added, flush=True)
