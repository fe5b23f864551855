"""Times the Python package's calls on GPU tensors, beside what a PyTorch user would write, in wall time."""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import libmonitor

Pair = tuple[Callable[[Any], object], Callable[[Any], object]]


def wall_us(work: Callable[[], object]) -> float:
    samples = []
    for _ in range(21):
        torch.cuda.synchronize()
        started = time.perf_counter()
        work()
        torch.cuda.synchronize()
        samples.append(1e6 * (time.perf_counter() - started))
        if len(samples) >= 3 and sum(samples) > 2e5:
            break
    return statistics.median(samples)


def some_figures(xs: list[Tensor]) -> object:
    """Fewer than `stats` gives, with one wait for all."""
    figures = [torch.stack([*x.aminmax(), *torch.var_mean(x), x.norm()]) for x in xs]
    return torch.stack(figures).tolist()


def pytorch_check(xs: list[Tensor]) -> bool:
    return not torch.nn.utils.get_total_norm(xs).isfinite().item()


def pytorch_unscale(xs: list[Tensor]) -> bool:
    torch._foreach_mul_(xs, -1.0)
    return pytorch_check(xs)


def compare(size: str, argument: object, pairs: dict[str, Pair]) -> None:
    for name, pair in pairs.items():
        ours, theirs = (wall_us(functools.partial(call, argument)) for call in pair)
        print(f"| {name} | {size} | {ours:.0f} | {theirs:.0f} | {theirs / ours:.2f} |", flush=True)


def main() -> None:
    print("| Call | Input | Ours, µs | PyTorch, µs | PyTorch / ours |\n|---|---|--:|--:|--:|")
    of_lists: dict[str, Pair] = {
        "stats": (libmonitor.stats, some_figures),
        "has_nan_or_inf": (libmonitor.has_nan_or_inf, pytorch_check),
        "unscale_": (lambda xs: libmonitor.unscale_(xs, -1.0), pytorch_unscale),
    }
    for count, elements in ((1, 15), (1, 300_000_007), (200, 1_000_003), (5000, 4099)):
        tensors = [torch.randn(elements, device="cuda") for _ in range(count)]
        compare(f"{count} x {elements} float32", tensors, of_lists)
    of_one: dict[str, Pair] = {
        "argmax": (libmonitor.argmax, torch.argmax),
        "argmax, axis 1": (lambda x: libmonitor.argmax(x, 1), lambda x: x.argmax(1)),
        "var": (libmonitor.var, torch.var),
        "var, axis 0": (lambda x: libmonitor.var(x, 0), lambda x: x.var(0)),
    }
    for shape in ((3, 5), (1001, 999), (30011, 9973)):
        tensor = torch.randn(shape, device="cuda", dtype=torch.bfloat16)
        compare("{} x {} bfloat16".format(*shape), tensor, of_one)


if __name__ == "__main__":
    main()
