"""The reductions' benchmark with PyTorch beside it: reductions.py PROGRAM [targets | sweep | cpu]."""

import functools
import sys

import torch
from beside_torch import Row, device_ms, host_ms, run_beside


@functools.lru_cache(maxsize=1)
def tensor_of(dtype: str, shape: str, device: str) -> torch.Tensor:
    lengths = [int(length) for length in shape.split(" x ")]
    return torch.randn(lengths, dtype=getattr(torch, dtype), device="cuda").to(device)


def torch_ms(row: Row) -> float:
    on_gpu = "Operation" in row
    tensor = tensor_of(row["Dtype"], row["Shape"], "cuda" if on_gpu else "cpu")
    operation = getattr(torch, row["Operation" if on_gpu else "CPU operation"])
    return (device_ms if on_gpu else host_ms)(lambda: operation(tensor, dim=int(row["Axis"])))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    run_beside(sys.argv[1:], torch_ms)
