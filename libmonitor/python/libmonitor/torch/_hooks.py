"""Everything that is wrapped in PyTorch. The wrappers only tell the listeners, and change no value.

Nothing is attached to a model, parameter or optimizer, so these pickle, copy and compile as before. The
wrappers stay once installed: a run may close from a finalizer while PyTorch is going through its hooks.
"""

import functools
import inspect
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch._compile import _disable_dynamo
from torch.amp import GradScaler
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def uncompiled(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """torch.compile runs the function as it is, between two graphs."""
    # Unlike torch.compiler.disable, this imports the compiler only when called. By then an optimizer has.
    return _disable_dynamo(function)


class Listener:
    """Hears of the events of every training loop in the process."""

    # Set while an optimizer evaluates its closure once more, which is no new step.
    deaf = False

    def before_backward(self, losses: Sequence[Tensor]) -> None: ...

    def after_backward(self) -> None: ...

    def before_clip(self, parameters: Sequence[Tensor]) -> None: ...

    def before_use(self, optimizer: Optimizer, scaler: GradScaler | None) -> None:
        """The optimizer's gradients are complete, and are about to be unscaled or applied."""

    def after_edit(self) -> None:
        """Gradients were unscaled or clipped."""

    def before_step(self, optimizer: Optimizer, has_gradients: bool) -> None:
        """With a closure the gradients do not exist yet, and `before_use` follows. Otherwise this is both."""

    def after_step(self, optimizer: Optimizer) -> None:
        """Also follows a step that a scaler skipped."""

    def between_steps(self) -> None:
        """Follows `after_step`, and alone may raise into the training loop."""

    def failed(self, error: Exception) -> None:
        """Another of these raised. Training goes on."""


listeners: list[Listener] = []
_inherited: list[Listener] = []
_wrapped_scalers: set[type[GradScaler]] = set()


def _tell(event: str, *arguments: object) -> None:
    for listener in tuple(listeners):
        if not listener.deaf:
            try:
                getattr(listener, event)(*arguments)
            except Exception as error:
                listener.failed(error)
    if event == "after_step":
        for listener in tuple(listeners):
            listener.between_steps()


def _wrap_backward(backward: Callable[..., None]) -> Callable[..., None]:
    # Reentrant checkpointing runs backward passes within the user's, on any thread, and a tensor subclass
    # or a function mode comes back here a second time.
    busy_threads: set[int] = set()

    @functools.wraps(backward)
    def wrapper(tensors: Any, grad_tensors: Any = None, *args: Any, **kwargs: Any) -> None:
        if not listeners or torch.compiler.is_compiling():
            return backward(tensors, grad_tensors, *args, **kwargs)
        thread = threading.get_ident()
        if thread in busy_threads or torch._C._current_graph_task_id() != -1:
            return backward(tensors, grad_tensors, *args, **kwargs)
        roots = (
            () if grad_tensors is not None else tensors if isinstance(tensors, list | tuple) else [tensors]
        )
        _tell("before_backward", [root for root in roots if isinstance(root, Tensor)])
        busy_threads.add(thread)
        try:
            backward(tensors, grad_tensors, *args, **kwargs)
        finally:
            busy_threads.remove(thread)
        _tell("after_backward")

    return wrapper


def _wrap_clip(public: Any) -> None:
    # The function inside PyTorch's no_grad wrapper is replaced, and not the public name, since
    # `from torch.nn.utils import clip_grad_norm_` has usually run by now.
    cell = public.__closure__[public.__code__.co_freevars.index("func")]
    clip = cell.cell_contents

    def wrapper(parameters: Tensor | Iterable[Tensor], *args: Any, **kwargs: Any) -> Any:
        if not listeners:
            return clip(parameters, *args, **kwargs)
        listed = [parameters] if isinstance(parameters, Tensor) else list(parameters)
        _tell("before_clip", listed)
        result = clip(listed or parameters, *args, **kwargs)  # PyTorch warns of an empty generator
        _tell("after_edit")
        return result

    cell.cell_contents = wrapper


def _wrap_scaler_method(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(self: GradScaler, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        is_step = method.__name__ == "step"
        if not listeners or (is_step and not self.is_enabled()):  # which leaves it all to the optimizer
            return method(self, optimizer, *args, **kwargs)
        _tell("before_use", optimizer, self)
        result = method(self, optimizer, *args, **kwargs)
        if is_step:
            _tell("after_step", optimizer)
        else:
            _tell("after_edit")
        return result

    return wrapper


def wrap_scaler_class(scaler_class: type[GradScaler]) -> None:
    if scaler_class in _wrapped_scalers:
        return
    _wrapped_scalers.add(scaler_class)
    for name in ("unscale_", "step"):
        if name in vars(scaler_class):
            setattr(scaler_class, name, _wrap_scaler_method(getattr(scaler_class, name)))


def _wrap_closure(optimizer: Optimizer, closure: Callable[[], Any]) -> Callable[[], Any]:
    evaluated = False

    def wrapper() -> Any:
        nonlocal evaluated
        Listener.deaf, was_deaf = evaluated, Listener.deaf
        try:
            loss = closure()
        finally:
            Listener.deaf = was_deaf
        if not evaluated:
            evaluated = True
            _tell("before_use", optimizer, None)
        return loss

    return wrapper


@functools.cache
def _takes_closure_first(step: Callable[..., Any]) -> bool:
    return list(inspect.signature(step).parameters)[1:2] == ["closure"]


def _before_step(optimizer: Optimizer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Arguments | None:
    if not listeners:
        return None
    wrapped: _Arguments | None = None
    if kwargs and callable(kwargs.get("closure")):
        wrapped = args, {**kwargs, "closure": _wrap_closure(optimizer, kwargs["closure"])}
    elif len(args) > 1 and callable(args[1]) and _takes_closure_first(type(optimizer).step):
        # `args` begins with the optimizer.
        wrapped = (args[0], _wrap_closure(optimizer, args[1]), *args[2:]), kwargs
    _tell("before_step", optimizer, wrapped is None)
    return wrapped


def _after_step(optimizer: Optimizer, *_: object) -> None:
    if listeners:
        _tell("after_step", optimizer)


def _forget_in_child() -> None:
    _inherited.extend(listeners)  # never freed, since that could call CUDA
    listeners.clear()


@functools.cache
def install() -> None:
    global _tell
    # Not `uncompiled`, whose lazy import costs a call at every event.
    _tell = torch.compiler.disable(_tell)  # type: ignore[no-untyped-call]
    torch.autograd.backward = _wrap_backward(torch.autograd.backward)
    for name in ("clip_grad_norm_", "clip_grads_with_norm_", "clip_grad_value_"):
        if hasattr(torch.nn.utils, name):  # the second came with PyTorch 2.6
            _wrap_clip(getattr(torch.nn.utils, name))
    wrap_scaler_class(GradScaler)
    register_optimizer_step_pre_hook(_before_step)
    register_optimizer_step_post_hook(_after_step)
    os.register_at_fork(after_in_child=_forget_in_child)
