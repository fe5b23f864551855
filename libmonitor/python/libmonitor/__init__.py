"""Watches every gradient of every training step."""

import importlib
from types import ModuleType

# The native module would import _frameworks only at the first step, when no descriptor may be left.
from libmonitor import _frameworks, _native  # noqa: F401
from libmonitor._history import history
from libmonitor._native import Error
from libmonitor._operations import (
    argmax,
    argmin,
    has_nan,
    has_nan_or_inf,
    std,
    unscale_,
    unscale_and_clip_,
    var,
)
from libmonitor._run import Alert, Run, Verdict
from libmonitor._scaler import LossScaler
from libmonitor._stats import Histogram, Quantile, Stats, stats
from libmonitor._tensors import Group

__all__ = [
    "Alert",
    "Error",
    "Group",
    "Histogram",
    "LossScaler",
    "Quantile",
    "Run",
    "Stats",
    "Verdict",
    "argmax",
    "argmin",
    "has_nan",
    "has_nan_or_inf",
    "history",
    "stats",
    "std",
    "unscale_",
    "unscale_and_clip_",
    "var",
]
__version__ = _native.version()


def __getattr__(name: str) -> ModuleType:
    """`libmonitor.torch` imports PyTorch, so it waits for its first use."""
    if name == "torch":
        return importlib.import_module("libmonitor.torch")
    raise AttributeError(f"module 'libmonitor' has no attribute {name!r}")
