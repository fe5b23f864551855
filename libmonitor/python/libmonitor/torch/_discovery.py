"""Finds the models that a script trains, for `python -m libmonitor`."""

import functools
import gc
import weakref
from collections.abc import Sequence
from typing import Any

from torch import Tensor, fx, nn
from torch.optim import Optimizer

from libmonitor.torch import _hooks
from libmonitor.torch._names import unwrapped
from libmonitor.torch._say import say
from libmonitor.torch._watcher import Loop, loops


def _model_of(optimizer: Optimizer) -> nn.Module | None:
    """The outermost module with the optimizer's parameters, or a dictionary of as few as hold them."""
    wanted = {id(parameter) for group in optimizer.param_groups for parameter in group["params"]}
    # By type, since isinstance wakes lazy proxies.
    modules = [
        each for each in gc.get_objects() if issubclass(type(each), nn.Module) and "_modules" in vars(each)
    ]
    children = {id(child) for module in modules for child in module.children()}
    roots = [(root, set(map(id, root.parameters()))) for root in modules if id(root) not in children]

    def fit(entry: tuple[nn.Module, set[int]]) -> tuple[int, bool]:
        root, held = entry  # a compiled graph may hold the same parameters under names of its own
        return len(held & wanted), not isinstance(root, fx.GraphModule)

    found: dict[str, nn.Module] = {}
    for root, held in sorted(roots, key=fit, reverse=True):
        if held & wanted:
            wanted.difference_update(held)
            name = type(unwrapped(root)).__name__
            found[f"{name}{len(found)}" if name in found else name] = root
    return nn.ModuleDict(found) if len(found) > 1 else next(iter(found.values()), None)


class Discovery(_hooks.Listener):
    """Notes each optimizer as it is made, and watches its model from the next backward pass or step on."""

    def __init__(self, name: str, activations: bool) -> None:
        self.saw_watcher = False
        self._name, self._activations, self._runs = name, activations, 0
        self._new: list[weakref.ref[Optimizer]] = []
        construct = Optimizer.__init__

        @functools.wraps(construct)
        def construct_and_note(optimizer: Optimizer, *args: Any, **kwargs: Any) -> None:
            construct(optimizer, *args, **kwargs)
            self._new.append(weakref.ref(optimizer))

        Optimizer.__init__ = construct_and_note  # type: ignore[method-assign,assignment]
        _hooks.install()
        _hooks.listeners.append(self)

    def before_backward(self, losses: Sequence[Tensor]) -> None:
        for loop in self._new_loops():
            loop.before_backward(losses)

    def before_step(self, optimizer: Optimizer, has_gradients: bool) -> None:
        for loop in self._new_loops():
            loop.before_step(optimizer, has_gradients)

    def failed(self, error: Exception) -> None:
        say(f"a model is not watched: {error}")

    def _new_loops(self) -> list[Loop]:
        """They were not yet listening when the current event began."""
        new, self._new = self._new, []
        return [loop for held in new if (optimizer := held()) and (loop := self._adopt(optimizer))]

    def _adopt(self, optimizer: Optimizer) -> Loop | None:
        new = None
        if not any(loop.gradients.share_of(optimizer) for loop in loops()):
            model = _model_of(optimizer)
            if model is None:
                raise ValueError(
                    f"no module holds the parameters of this {type(optimizer).__name__}, so its gradients "
                    "are out of reach; hand them to libmonitor.Run.step"
                )
            self._runs += 1
            name = self._name if self._runs == 1 else f"{self._name}-{self._runs}"
            new = Loop(model, [optimizer], name=name, activations=self._activations)
        self.saw_watcher = True
        return new
