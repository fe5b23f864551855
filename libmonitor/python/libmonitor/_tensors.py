"""How callers hand over tensors."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias


class Tensor(Protocol):
    """Any DLPack tensor, in host or CUDA memory."""

    def __dlpack_device__(self) -> object: ...


# A tensor of whichever framework the caller uses.
Array: TypeAlias = Any
# A number, or a tensor with one element.
Scalar: TypeAlias = float | Tensor
Kind: TypeAlias = Literal["gradient", "weight", "activation", "optimizer_state"]


class Group(NamedTuple):
    """Tensors of one kind as parallel lists, which C++ reads afresh at each call.

    None is an absent tensor, and a complex one is read as pairs of reals.
    """

    names: Sequence[str]
    tensors: Sequence[Any]
    kind: Kind = "gradient"
    # `tensors` are parameters, and each one's `.grad` is meant.
    read_grad: bool = False
    # Given a tensor that has no plain memory, such as a sparse one or a DTensor; returns one that has.
    convert: Callable[[Any], Tensor | None] | None = None
