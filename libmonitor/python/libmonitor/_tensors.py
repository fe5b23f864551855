"""How callers hand over tensors."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias


class Tensor(Protocol):
    """Any DLPack tensor, in host or CUDA memory."""

    def __dlpack_device__(self) -> object: ...


# A tensor of whichever framework the caller uses.
Array: TypeAlias = Any
# A number, or a tensor with one element.
Scalar: TypeAlias = float | Tensor
Kind: TypeAlias = Literal["gradient", "weight", "activation", "optimizer_state", "local_gradient"]

_MOST_AXES = 8


class Place(NamedTuple):
    """What a tensor of one rank is to the whole model."""

    is_replica: bool = False  # another rank owns these values
    global_shape: Sequence[int] | None = None  # these two are for a shard
    offset: Sequence[int] = ()


def pack_places(places: Iterable[Place]) -> bytes:
    words = array("q")
    for is_replica, global_shape, offset in places:
        words.extend((2 if is_replica else 1, -1 if global_shape is None else len(global_shape)))
        for axes in (global_shape or (), offset):
            words.extend((*axes, *[0] * _MOST_AXES)[:_MOST_AXES])
    return words.tobytes()


class Group(NamedTuple):
    """Tensors of one kind as parallel lists, which C++ reads afresh at each call.

    None is an absent tensor, and a complex one is read as pairs of reals.
    """

    # The native module reads these by their places.
    names: Sequence[str]
    tensors: Sequence[Any]
    kind: Kind = "gradient"
    # `tensors` are parameters, and each one's `.grad` is meant.
    read_grad: bool = False
    # Given a tensor that has no plain memory, such as a sparse one or a DTensor; returns one that has.
    convert: Callable[[Any], Tensor | None] | None = None
    # From `pack_places`. By default the tensors are whole, and those of rank 0 count.
    places: bytes | None = None
