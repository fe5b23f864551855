"""A copy of this rank's own gradients, which DDP's all-reduce mixes with the other ranks' in place.

A communication hook could see them without a copy, but it would take the place of the user's, and DDP rounds
differently once it has one.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.utils.hooks import unserializable_hook

from libmonitor._tensors import Group
from libmonitor.torch._names import named_parameters
from libmonitor.torch._say import say


class LocalGradients:
    def __init__(self, model: nn.Module) -> None:
        named = [(name, each) for name, each in named_parameters(model).values() if each.requires_grad]
        whole = [(name, each) for name, each in named if not hasattr(each, "placements")]
        if len(whole) < len(named):
            say("before_reduce leaves out sharded parameters, since a copy would undo their sharding")
        self._names = tuple(f"local/{name}" for name, _ in whole)
        self._buffers: list[Tensor | None] = [None] * len(whole)  # kept, so that the daemon maps them once
        self._sums: list[Tensor | None] = [None] * len(whole)
        self._hooks = [each.register_hook(self._adder(place)) for place, (_, each) in enumerate(whole)]  # type: ignore[no-untyped-call]

    def clear(self) -> None:
        self._sums = [None] * len(self._names)

    def take(self) -> Group:
        """The sums over the backward passes since the last call."""
        group = Group(self._names, tuple(self._sums), "local_gradient")
        self.clear()
        return group

    def close(self) -> None:
        for hook in self._hooks:
            hook.remove()
        self._buffers = [None] * len(self._names)
        self.clear()

    def _adder(self, place: int) -> Callable[[Tensor | None], None]:
        def add(gradient: Tensor | None) -> None:
            if gradient is None or gradient.layout != torch.strided:
                return
            gradient = gradient.detach()
            total, buffer = self._sums[place], self._buffers[place]
            if total is not None:
                total.add_(gradient)
            elif buffer is not None and (buffer.device, buffer.dtype) == (gradient.device, gradient.dtype):
                self._sums[place] = buffer.copy_(gradient)
            else:
                self._sums[place] = self._buffers[place] = gradient.clone()

        unserializable_hook(add)  # type: ignore[no-untyped-call]
        return add
