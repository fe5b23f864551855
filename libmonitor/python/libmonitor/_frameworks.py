"""What DLPack leaves unsaid about each framework. The native module asks once for each type of tensor.

No framework is imported unless the caller has passed one of its tensors.
"""

import dataclasses
import itertools
import sys
from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

from libmonitor import _native
from libmonitor._tensors import Array

_HOST = (1, 0)
_MOST_ITEMS = 2**20  # in one container; the native module allows as many in all
# NumPy does not export ml_dtypes, so those travel as integers with their DLPack code beside them.
_ML_DTYPES = {"bfloat16": 4, "float8_e4m3fn": 10, "float8_e5m2": 12}


class Framework:
    """Any producer of DLPack tensors."""

    writable = True

    def __init__(self, module: ModuleType = _native) -> None:
        self.module: Any = module

    def has_memory(self, kind: type) -> bool:
        """Whether the address that DLPack gives for this type holds its values."""
        return True

    def is_negated(self, tensor: Array) -> bool:
        return False

    def device_of(self, tensor: Array) -> Sequence[int]:
        return tuple(tensor.__dlpack_device__())

    def current_stream(self, gpu: int) -> int | None:
        """Where the framework queues its next work, if it tells."""
        return None

    def export(self, tensor: Array, stream: int | None) -> tuple[object, int | None]:
        """A DLPack capsule, and the type code of its elements if the capsule has another."""
        try:
            return tensor.__dlpack__(stream=stream, max_version=(1, 1)), None
        except TypeError:  # the protocol's way to tell a producer from before version 1
            return tensor.__dlpack__(stream=stream), None

    def widen(self, tensor: Array) -> Array:
        """A scalar as float32 or float64, on its device."""
        return tensor.astype("float64") if hasattr(tensor, "astype") else tensor

    def empty(self, gpu: int | None, shape: tuple[int, ...], dtype: str) -> Array:
        return _native.empty(gpu, shape, dtype)

    def adopt(self, result: Array, source: Array) -> Array:
        """What the caller gets for an array from `empty`, once it holds a reduction of `source`."""
        return result


class _Torch(Framework):
    def has_memory(self, kind: type) -> bool:
        # A subclass that dispatches for itself, such as DTensor, only wraps other tensors.
        return getattr(kind, "__torch_dispatch__", None) is self.module.Tensor.__torch_dispatch__

    def is_negated(self, tensor: Array) -> bool:
        return bool(tensor.is_neg() or tensor.is_conj())

    def current_stream(self, gpu: int) -> int:
        return int(self.module.cuda.current_stream(gpu).cuda_stream)

    def export(self, tensor: Array, stream: int | None) -> tuple[object, None]:
        # `stream` is the current one, so there is nothing to order.
        return self.module.utils.dlpack.to_dlpack(tensor.detach()), None

    def widen(self, tensor: Array) -> Array:
        return tensor.detach().double()

    def empty(self, gpu: int | None, shape: tuple[int, ...], dtype: str) -> Array:
        return self.module.empty(
            shape, dtype=getattr(self.module, dtype), device="cpu" if gpu is None else gpu
        )


class _NumPy(Framework):
    def device_of(self, tensor: Array) -> Sequence[int]:
        return _HOST

    def has_memory(self, kind: type) -> bool:
        return not hasattr(kind, "mask")  # a masked array's memory holds other values than it shows

    def export(self, tensor: Array, stream: int | None) -> tuple[object, int | None]:
        code = _ML_DTYPES.get(tensor.dtype.type.__name__)
        if code is None:
            return Framework.export(self, tensor, None)
        return Framework.export(self, tensor.view(f"u{tensor.itemsize}"), None)[0], code

    def empty(self, gpu: int | None, shape: tuple[int, ...], dtype: str) -> Array:
        return self.module.empty(shape, dtype)


class _NumPyScalar(_NumPy):
    writable = False

    def export(self, tensor: Array, stream: int | None) -> tuple[object, int | None]:
        return super().export(self.module.asarray(tensor), None)


class _CuPy(Framework):
    def current_stream(self, gpu: int) -> int:
        return int(self.module.cuda.get_current_stream(gpu).ptr)

    def export(self, tensor: Array, stream: int | None) -> tuple[object, int | None]:
        return super().export(tensor, -1)  # `stream` is the current one, so there is nothing to order

    def widen(self, tensor: Array) -> Array:
        with tensor.device:
            return tensor.astype("float64")

    def empty(self, gpu: int | None, shape: tuple[int, ...], dtype: str) -> Array:
        with self.module.cuda.Device(gpu):
            return self.module.empty(shape, dtype)


class _Jax(Framework):
    writable = False

    def widen(self, tensor: Array) -> Array:
        return tensor.astype(float)  # the widest that JAX is set to allow

    def adopt(self, result: Array, source: Array) -> Array:
        # JAX would cut an index to 32 bits.
        return self.module.numpy.from_dlpack(result) if source.size <= 2**31 else result


_KNOWN = (
    ("torch", "Tensor", _Torch),
    ("numpy", "ndarray", _NumPy),
    ("numpy", "generic", _NumPyScalar),
    ("cupy", "ndarray", _CuPy),
    ("jax", "Array", _Jax),
)


def framework_of(kind: type) -> Framework | None:
    """None for a type that is no tensor."""
    for name, base, framework in _KNOWN:
        module = sys.modules.get(name)
        if module is not None and issubclass(kind, getattr(module, base)):
            return framework(module)
    return Framework() if hasattr(kind, "__dlpack__") else None


def children_of(node: object) -> dict[Any, Any] | None:
    """A container's items by key, or None for anything else."""
    items: Iterator[Any]
    if isinstance(node, list | tuple):
        items = zip(getattr(node, "_fields", range(len(node))), node, strict=True)
    elif isinstance(node, Mapping):
        items = iter(node.items())
    elif isinstance(node, Iterator):
        # Of named_parameters() or parameters(); dict() would split a tensor of two rows.
        items = (item if isinstance(item, tuple) else (place, item) for place, item in enumerate(node))
    elif dataclasses.is_dataclass(node):
        items = ((field.name, getattr(node, field.name)) for field in dataclasses.fields(node))
    else:
        return None
    children = dict(itertools.islice(items, _MOST_ITEMS))  # an iterator may have no end
    if next(items, None) is not None:
        raise ValueError(f"a step has more than {_MOST_ITEMS} items in its containers")
    return children
