"""Adds PyTorch's separate calls to monitor-bench-cpu-scan. Usage: cpu_scan.py PROGRAM [THREADS]"""

import os
import sys

import torch
from beside_torch import Row, element_counts, host_ms, run_beside


def separate_calls_ms(counts: list[int]) -> float:
    gradients = [torch.randn(count) for count in counts]
    found, one = torch.zeros(1), torch.ones(1)

    def separate_calls() -> None:
        torch._amp_foreach_non_finite_check_and_unscale_(gradients, found, one)
        for gradient in gradients:
            gradient.argmax()
            gradient.var()
            gradient.histc(64)

    return host_ms(separate_calls)


def main() -> None:
    program = sys.argv[1]
    threads = int(sys.argv[2]) if len(sys.argv) > 2 else min(len(os.sched_getaffinity(0)), 16)
    torch.set_num_threads(threads)
    sets = element_counts(program)

    def torch_ms(row: Row) -> float | None:
        return separate_calls_ms(sets[row["Gradients"]]) if "Gradients" in row else None

    run_beside([program, str(threads)], torch_ms)


if __name__ == "__main__":
    main()
