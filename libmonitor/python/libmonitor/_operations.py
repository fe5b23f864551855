"""Checks, unscaling and reductions. Each runs where its tensors lie, on their framework's current stream."""

import operator
from collections.abc import Iterable
from typing import TypeAlias, TypeVar, overload

from libmonitor import _native
from libmonitor._tensors import Array, Group, Scalar, Tensor

Tensors: TypeAlias = Tensor | Iterable[Tensor | None] | Group
Axis: TypeAlias = int | tuple[int, ...] | list[int] | None
_Flag = TypeVar("_Flag", bound=Tensor)


@overload
def has_nan(xs: Tensors) -> bool: ...
@overload
def has_nan(xs: Tensors, *, out: _Flag) -> _Flag: ...
def has_nan(xs: Tensors, *, out: Tensor | None = None) -> Array:
    """Whether any element is NaN.

    `out` is one float32 on the tensors' device. It is set to 0 or 1 and returned, with no wait for the GPU.
    """
    return _native.has_nan(xs, out)


@overload
def has_nan_or_inf(xs: Tensors) -> bool: ...
@overload
def has_nan_or_inf(xs: Tensors, *, out: _Flag) -> _Flag: ...
def has_nan_or_inf(xs: Tensors, *, out: Tensor | None = None) -> Array:
    """Whether any element is NaN or infinite. `out` is as for `has_nan`."""
    return _native.has_nan_or_inf(xs, out)


@overload
def unscale_(xs: Tensors, inverse_scale: Scalar) -> bool: ...
@overload
def unscale_(xs: Tensors, inverse_scale: Scalar, *, out: _Flag) -> _Flag: ...
def unscale_(xs: Tensors, inverse_scale: Scalar, *, out: Tensor | None = None) -> Array:
    """Multiplies in place, and tells whether any product is NaN or infinite. `out` is as for `has_nan`."""
    return _native.unscale(xs, inverse_scale, out)


def unscale_and_clip_(
    xs: Tensors,
    *,
    loss_scale: Scalar | None = None,
    grad_norm: Scalar | None = None,
    max_norm: Scalar | None = None,
) -> None:
    """Multiplies in place by min(1, max_norm / (grad_norm + 1e-6)) / loss_scale, with no wait for the GPU."""
    _native.unscale_and_clip(xs, loss_scale, grad_norm, max_norm)


def _axes(axis: Axis) -> list[int] | None:
    if axis is None:
        return None
    return list(map(operator.index, axis)) if isinstance(axis, tuple | list) else [operator.index(axis)]


def argmax(x: Tensor, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """As numpy.argmax: a NaN wins, and so does the lowest index of a tie. The result is on x's device."""
    return _native.argmax(x, _axes(axis), keepdims)


def argmin(x: Tensor, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """As numpy.argmin: a NaN wins, and so does the lowest index of a tie. The result is on x's device."""
    return _native.argmin(x, _axes(axis), keepdims)


def var(x: Tensor, axis: Axis = None, ddof: float = 0, *, keepdims: bool = False) -> Array:
    """As numpy.var. The result is on x's device, and is float32 unless x is float64."""
    return _native.var(x, _axes(axis), keepdims, ddof)


def std(x: Tensor, axis: Axis = None, ddof: float = 0, *, keepdims: bool = False) -> Array:
    """As numpy.std. The result is on x's device, and is float32 unless x is float64."""
    return _native.std(x, _axes(axis), keepdims, ddof)
