"""The full scan of tensors."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, overload

from libmonitor import _native
from libmonitor._tensors import Group, Tensor


class Histogram(NamedTuple):
    """Of the finite non-zero elements. Bin i spans edges i and i + 1, and includes the one nearer zero."""

    edges: list[float]
    counts: list[int]


class Quantile(NamedTuple):
    """The true quantile lies from `low` to `high`."""

    value: float
    low: float
    high: float


@dataclass(slots=True)
class Stats:
    """What a scan found in one tensor. Indices are row-major, and a figure that does not exist is None."""

    count: int
    nan_count: int
    pos_inf_count: int
    neg_inf_count: int
    zero_count: int
    subnormal_count: int
    first_non_finite: int | None
    # The rest covers the finite elements.
    min: float | None
    max: float | None
    abs_max: float | None
    argmin: int | None
    argmax: int | None
    abs_argmax: int | None
    mean: float | None
    variance: float | None  # the population's
    std: float | None
    skewness: float | None
    kurtosis: float | None  # the excess
    l1_norm: float | None
    l2_norm: float | None
    _scan: bytes = field(repr=False)

    @property
    def histogram(self) -> Histogram:
        return Histogram(*_native.histogram(self._scan))

    def quantile(self, fraction: float) -> Quantile | None:
        """Of the finite elements, zeros included, for a fraction from 0 to 1. Read from the histogram."""
        found = _native.quantile(self._scan, fraction)
        return None if found is None else Quantile(*found)


@overload
def stats(x: Tensor) -> Stats: ...
@overload
def stats(x: Iterable[Tensor]) -> list[Stats]: ...
@overload
def stats(x: Iterable[Tensor | None] | Group) -> list[Stats | None]: ...
def stats(x: Any) -> Any:
    """Scans a tensor, or a whole list in one pass, and waits for the result. None in a list gives None."""
    return _native.stats(x, Stats)
