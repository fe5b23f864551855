"""The numbers that go with a step: its loss, what the user logged, and the learning rates."""

import numbers
from collections.abc import Iterable, Mapping, Sequence

import torch
from torch import Tensor
from torch.optim import Optimizer

from libmonitor.torch._gradients import local_shard
from libmonitor.torch._say import say_once

Value = float | Tensor

# With the weights' two figures, these stay within a step's 64 scalars.
_MOST_LEARNING_RATES = 8
_MOST_LOGGED = 54
_MOST_NAME_BYTES = 1000


def _bare(value: Tensor) -> Tensor:
    value = local_shard(value.detach())
    return value.reshape(()) if value.ndim else value


def _snapshot(value: Tensor) -> Tensor:
    """The user may change the tensor in place, and a CUDA graph may reuse its memory."""
    value = _bare(value)
    return value.clone() if value.dtype is torch.float32 else value.to(torch.float64, copy=True)


def _checked(name: str, value: object) -> Value:
    if not name or "\0" in name or len(name.encode()) > _MOST_NAME_BYTES:
        raise ValueError(f"cannot log {name[:40]!r}: a name has 1 to {_MOST_NAME_BYTES} bytes and no NUL")
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, Tensor) and value.numel() == 1 and not value.is_complex():
        return _snapshot(value)
    found = f"a tensor of shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
    raise TypeError(f"cannot log {name!r}: expected a real number or a tensor with one, but got {found}")


def on_device(value: Value, device: torch.device) -> Value:
    if not isinstance(value, Tensor) or value.device == device:
        return value
    return value.item() if value.is_cpu else value.to(device)


def learning_rates(optimizers: Iterable[Optimizer]) -> dict[str, Value]:
    rates: dict[str, Value] = {}
    seen = set()  # a wrapper and the optimizer in it have the same groups
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            rate = group.get("lr")
            if rate is not None and id(group) not in seen and len(rates) < _MOST_LEARNING_RATES:
                seen.add(id(group))
                is_ready = type(rate) is float or isinstance(rate, Tensor)
                rates[f"lr/{len(rates)}" if rates else "lr"] = rate if is_ready else float(rate)
    return rates


def _autograd_clock() -> int:
    """Advances with each operation of a forward pass that needs gradients."""
    return int(torch.autograd._get_sequence_nr())  # type: ignore[attr-defined]


class Scalars:
    def __init__(self) -> None:
        self._logged: dict[str, Value] = {}
        self._backward_sum: Tensor | None = None
        self._tentative_sum: Tensor | None = None
        self._clock_at_scan = -1
        self._last_loss_was_inferred = False  # whoever logs in time may log before the forward pass, too

    def log(self, values: Mapping[str, object], is_scanned: bool) -> bool:
        """True when the values came too late for their step."""
        checked = {name: _checked(name, value) for name, value in values.items()}
        # With no forward pass since the scan, a loss can only be that of the step which is already recorded.
        could_be_late = is_scanned or ("loss" in values and self._last_loss_was_inferred)
        is_late = could_be_late and self._clock_at_scan == _autograd_clock()
        if is_late:
            checked = {f"previous/{name}": value for name, value in checked.items()}
            say_once(
                "run.log came after this step's scan, so the next record has its values as "
                "previous/NAME; call it before unscale_, clipping and optimizer.step"
            )
        self._logged.update(checked)
        if len(self._logged) > _MOST_LOGGED:  # which may first happen days in, at an evaluation
            say_once(f"a step takes at most {_MOST_LOGGED} logged scalars, so the last ones are left out")
            kept = sorted(self._logged.items(), key=lambda item: item[0] != "loss")[:_MOST_LOGGED]
            self._logged = dict(kept)
        return is_late

    def begin_backward(self, losses: Sequence[Tensor]) -> None:
        """Adds now what may count later, since the thread's caches are cold after a backward pass."""
        total = self._backward_sum
        for loss in losses if "loss" not in self._logged else ():
            if loss.numel() != 1 or loss.is_complex():  # backward is about to refuse it
                continue
            if total is None:
                total = _snapshot(loss)
            else:
                total = total.double() + on_device(_bare(loss), total.device)
        self._tentative_sum = total

    def count_backward(self) -> None:
        self._backward_sum = self._tentative_sum

    def discard_backward(self) -> None:
        self._backward_sum = None

    def take(self) -> tuple[dict[str, Value], Tensor | None]:
        """What was logged, and the sum of the backward calls' losses, still scaled."""
        logged, self._logged = self._logged, {}
        backward_sum = self._backward_sum
        self._backward_sum = self._tentative_sum = None
        self._clock_at_scan = _autograd_clock()
        self._last_loss_was_inferred = backward_sum is not None and "loss" not in logged
        return logged, backward_sum
