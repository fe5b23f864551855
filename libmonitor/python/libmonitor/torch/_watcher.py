"""A run that follows a PyTorch training loop."""

import numbers
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.amp import GradScaler
from torch.optim import Optimizer

from libmonitor._run import Run
from libmonitor.torch import _hooks
from libmonitor.torch._gradients import Gradients, Share, Stage
from libmonitor.torch._local import LocalGradients
from libmonitor.torch._names import unwrapped
from libmonitor.torch._outputs import Outputs
from libmonitor.torch._ranks import Ranks, job_options
from libmonitor.torch._say import say
from libmonitor.torch._scalars import Scalars, Value, learning_rates, on_device
from libmonitor.torch._weights import WeightFigures, WeightSample

StepNumber = int | Callable[[], int]

_ROOM_BYTES = 256 << 20


class Watcher(Run):
    """What `watch` returns. It is open until closed or replaced, or its model and optimizers are gone."""

    _loop: "Loop | None" = None  # None once closed, and in a copy

    @_hooks.uncompiled
    def log(self, *, step: int | None = None, **scalars: Value) -> None:
        """Adds numbers or one-element tensors to the current step. Call it before the step's scan.

        `loss` replaces the inferred loss. `step` numbers this step, and later ones count on from it.
        """
        if self._loop is not None:
            self._loop.log(step, scalars)

    def weights(self) -> dict[str, WeightFigures]:
        """Each parameter's norm and update-to-weight ratio at the latest sample. Waits for the device."""
        return self._loop.weights.by_tensor() if self._loop is not None else {}

    def close(self, error: BaseException | None = None) -> None:
        loop, self._loop = self._loop, None
        if loop is not None:
            loop.detach()
        super().close(error)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_loop": None}


def checked_step(step: int) -> int:
    if not isinstance(step, numbers.Integral) or not 0 <= step <= 2**53:  # a checkpoint may give NumPy's
        raise ValueError(f"step must be an int from 0 to 2^53, not {step!r}")
    return int(step)


class Loop(_hooks.Listener):
    """Turns the events of one model's training into one scan for each optimizer step."""

    def __init__(
        self,
        model: nn.Module,
        optimizers: Iterable[Optimizer] = (),
        *,
        scaler: GradScaler | None = None,
        name: str | None = None,
        step: StepNumber = 0,
        activations: bool = False,
        before_reduce: bool = False,
        process_group: Any = None,
        replicated: bool = True,
        **run_options: Any,
    ) -> None:
        if not isinstance(model, nn.Module):
            raise TypeError(f"the model must be a torch.nn.Module, not a {type(model).__name__}")
        model = unwrapped(model)
        self.gradients = Gradients(model)
        self.gradients.declare(optimizers)
        self.weights = WeightSample()
        self._scalars = Scalars()
        self._scaler = scaler
        self._outputs: Outputs | None = None
        self._finalizers: weakref.WeakKeyDictionary[object, Any] = weakref.WeakKeyDictionary()
        self._await_replays: Callable[[], object] | None = None
        self._first_scans = 2  # that are still to come; each loads kernels
        self.number_from(step)

        for earlier in loops_of(self.gradients.parameters()):
            earlier.run.close()
        self.ranks = Ranks(process_group, replicated, is_alone=run_options.get("world_size") == 1)
        run_options = job_options(run_options)
        self.run: Watcher = Watcher(name if name is not None else type(model).__name__, **run_options)
        self.run._loop = self
        self._local = LocalGradients(model) if before_reduce else None
        self.watch_outputs(model, activations)
        self._close_after([model, *self.gradients.optimizers])
        _hooks.install()
        if scaler is not None:
            _hooks.wrap_scaler_class(type(scaler))
        _hooks.listeners.append(self)

    def number_from(self, step: StepNumber) -> None:
        # Without a number the device counts, which also counts a CUDA graph's replays.
        self._step: StepNumber | None = step if callable(step) else checked_step(step) or None

    def watch_outputs(self, model: nn.Module, wanted: bool) -> None:
        if wanted and self._outputs is None:
            self._outputs = Outputs(model)

    def log(self, step: int | None, scalars: dict[str, Value]) -> None:
        is_scanned = any(share.stage is Stage.SCANNED for share in self.gradients.shares())
        is_late = self._scalars.log(scalars, is_scanned)
        if step is not None:
            self._step = checked_step(step) + is_late

    def is_abandoned(self) -> bool:
        return self.gradients.is_abandoned()

    def detach(self) -> None:
        if self in _hooks.listeners:
            _hooks.listeners.remove(self)
        if self._outputs is not None:
            self._outputs.close()
        if self._local is not None:
            self._local.close()
        for finalizer in list(self._finalizers.values()):
            finalizer.detach()
        if self._await_replays is not None and self.run.active:
            self._await_replays()

    def before_backward(self, losses: Sequence[Tensor]) -> None:
        if self._first_scans:
            self._make_room()
        if self.gradients.notice_clearing():
            self._scalars.discard_backward()
            if self._local is not None:
                self._local.clear()
        self._scalars.begin_backward(losses)

    def after_backward(self) -> None:
        reached = [share.reached() for share in self.gradients.shares()]
        if any(reached):
            self._scalars.count_backward()
        if self._outputs is not None:
            self._outputs.end_pass()

    def before_clip(self, parameters: Sequence[Tensor]) -> None:
        self._observe(self.gradients.share_holding(parameters), None)

    def before_use(self, optimizer: Optimizer, scaler: GradScaler | None) -> None:
        self._observe(self.gradients.share_of(optimizer), scaler)

    def after_edit(self) -> None:
        for share in self.gradients.shares():
            if share.stage is Stage.SCANNED:
                share.changed()

    def before_step(self, optimizer: Optimizer, has_gradients: bool) -> None:
        share = self.gradients.share_of(optimizer)
        if share is not None and share.stepper is None:
            share.stepper = id(optimizer)
        if has_gradients:
            self._observe(share, None)

    def after_step(self, optimizer: Optimizer) -> None:
        share = self.gradients.share_of(optimizer)
        if share is not None and share.stepper in (None, id(optimizer)):
            self.gradients.spend(share)
            if optimizer not in self._finalizers:
                self._close_after([optimizer])

    def between_steps(self) -> None:
        self.run._hand_over_alerts()

    def failed(self, error: Exception) -> None:
        say(f"{error}; training goes on unwatched")
        self.run.close()

    def scan(self, due: Share, **step_options: Any) -> list[Share]:
        """Records a step. Returns the shares that it covered."""
        if self._first_scans:
            self._make_room()
            self._first_scans -= 1
        group, shares = self.gradients.select(due)
        device = due.device()
        logged, backward_sum = self._scalars.take()
        loss = logged.pop("loss", backward_sum)
        is_inferred = loss is backward_sum is not None
        scalars = learning_rates(self.gradients.optimizers_of(shares))
        if not self._is_capturing(device):  # a captured sample would be taken at every replay
            scalars |= self.weights.scalars(group)
        scalars |= logged
        for name, value in scalars.items():
            if type(value) is not float:
                scalars[name] = on_device(value, device)
        step = self._step
        if not callable(step):
            self._step = None
        groups = [self.ranks.describe(group)]
        if self._local is not None:
            groups.append(self._local.take())
        if self._outputs is not None:
            groups.append(self._outputs.take(device))
        self.run.submit(
            groups,
            loss=None if loss is None else on_device(loss, device),
            loss_inferred=is_inferred,
            loss_is_scaled=is_inferred,
            scalars=scalars,
            step=step() if callable(step) else step,
            **step_options,
        )
        return shares

    def observe(self, due: Share, **step_options: Any) -> None:
        self.scan(due, **step_options)

    def _observe(self, share: Share | None, scaler: GradScaler | None) -> None:
        if share is None or share.stage is Stage.SCANNED:
            return
        scaler = scaler or self._scaler
        scale = scaler._get_scale_async() if scaler is not None and scaler.is_enabled() else None
        if scale is None:
            self.observe(share)
        else:
            self.observe(share, loss_scale=on_device(scale, share.device()), skips_overflow=True)

    def _make_room(self) -> None:
        """Kernels and scratch memory come from the driver, and PyTorch's cache may have taken all it had."""
        for device in {parameter.device for parameter in self.gradients.parameters() if parameter.is_cuda}:
            if (
                not torch.cuda.is_current_stream_capturing()
                and torch.cuda.mem_get_info(device)[0] < _ROOM_BYTES
            ):
                torch.cuda.empty_cache()

    def _is_capturing(self, device: torch.device) -> bool:
        is_capturing = device.type == "cuda" and torch.cuda.is_current_stream_capturing()
        if is_capturing and self._await_replays is None:
            # The run cannot see a graph's replays. At exit this comes before its own finalizer, being newer.
            self._await_replays = weakref.finalize(self.run, torch.cuda.synchronize, device)
        return is_capturing

    def _close_after(self, owners: Iterable[object]) -> None:
        for owner in owners:
            self._finalizers[owner] = finalizer = weakref.finalize(owner, self._close_if_abandoned)
            finalizer.atexit = False

    def _close_if_abandoned(self) -> None:
        if self in _hooks.listeners and self.is_abandoned():
            self.run.close()


def loops() -> list[Loop]:
    return [listener for listener in _hooks.listeners if isinstance(listener, Loop)]


def loops_of(parameters: Sequence[Tensor]) -> list[Loop]:
    return [loop for loop in loops() if loop.gradients.owns(parameters)]
