"""The same values in each framework."""

import ml_dtypes
import numpy as np
import pytest
import torch

DTYPES = ("float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2")
PLACES = [
    "numpy",
    "torch",
    "jax",
    *(pytest.param(f"{name}-gpu", marks=pytest.mark.gpu) for name in ("torch", "jax", "cupy")),
]


def rounded(values, dtype="float32"):
    return np.asarray(values, np.float64).astype(getattr(ml_dtypes, dtype, dtype))


def put(array, place):
    """A copy of a NumPy array, with the same bits."""
    framework, _, gpu = place.partition("-")
    if framework == "torch":
        bits = torch.from_numpy(array.copy().view(f"i{array.itemsize}"))
        return bits.view(getattr(torch, array.dtype.name)).to("cuda" if gpu else "cpu")
    if framework == "jax":
        import jax

        if gpu and jax.default_backend() != "gpu":
            pytest.skip("JAX sees no GPU")
        with jax.enable_x64(array.dtype == np.float64):
            return jax.device_put(array.copy(), jax.devices(gpu or "cpu")[0])
    if framework == "cupy":
        if array.dtype.isbuiltin == 2:
            pytest.skip(f"CuPy may lack {array.dtype}")
        return pytest.importorskip("cupy").asarray(array)
    return array.copy()


def fetch(tensor):
    """Any DLPack tensor's values, as float64 in NumPy."""
    if isinstance(tensor, np.ndarray):
        return tensor.astype(np.float64)
    return torch.from_dlpack(tensor).double().cpu().numpy()


class Foreign:
    """A tensor of a framework that libmonitor does not know, from before DLPack 1."""

    def __init__(self, tensor):
        self._tensor = tensor

    def __dlpack__(self, stream=None):
        return self._tensor.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self._tensor.__dlpack_device__()
