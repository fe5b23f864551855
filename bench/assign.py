"""Adds PyTorch to the tables of monitor-bench-assign or monitor-bench-cpu-checks. Usage: assign.py PROGRAM"""

import sys
from collections.abc import Callable

import torch
from beside_torch import Row, device_ms, element_counts, host_ms, run_beside


def work_of(name: str, counts: list[int], dtype: torch.dtype, device: str) -> Callable[[], object]:
    def tensors(of: torch.dtype = dtype) -> list[torch.Tensor]:
        return [torch.full((count,), 1e-3, dtype=of, device=device) for count in counts]

    gradients = tensors()
    found = torch.zeros(1, device=device)
    factor = torch.full((), 1.0 if name == "check" else -1.0, device=device)
    if name in ("check", "unscale"):
        return lambda: torch._amp_foreach_non_finite_check_and_unscale_(gradients, found, factor)
    if name == "master gradients":
        masters = tensors(torch.float32)

        def to_masters() -> None:
            torch._foreach_copy_(masters, gradients)
            torch._foreach_mul_(masters, factor)

        return to_masters
    weights = tensors()
    for weight, gradient in zip(weights, gradients, strict=True):
        weight.grad = gradient
    return torch.optim.AdamW(weights, fused=True).step


def main() -> None:
    program = sys.argv[1]
    sets = element_counts(program)

    def torch_ms(row: Row) -> float | None:
        counts = sets[row["Set"]]
        dtype = getattr(torch, row["dtype"])
        if "Threads" in row:
            torch.set_num_threads(int(row["Threads"]))
            return host_ms(work_of(row["Work"], counts, dtype, "cpu"))
        torch.cuda.empty_cache()
        try:
            return device_ms(work_of(row["Work"], counts, dtype, "cuda"))
        except NotImplementedError:  # GradScaler's check takes no bfloat16
            return None

    run_beside([program], torch_ms)


if __name__ == "__main__":
    main()
