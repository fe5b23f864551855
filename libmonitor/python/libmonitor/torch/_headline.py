"""What the callbacks share: a loop that keeps its last verdict for a trainer's own loggers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from libmonitor.torch._gradients import Share
from libmonitor.torch._say import say
from libmonitor.torch._structs import DeviceVerdict
from libmonitor.torch._watcher import Loop, StepNumber


class HeadlineLoop(Loop):
    _verdict: DeviceVerdict | None = None
    _is_scaled = False
    scans = 0

    def observe(self, due: Share, **step_options: Any) -> None:
        if self._verdict is None or self._verdict.struct.device != due.device():
            self._verdict = DeviceVerdict(due.device())
        self.scan(due, verdict=self._verdict.struct, **step_options)
        self._is_scaled = "loss_scale" in step_options
        self.scans += 1

    def headline(self) -> dict[str, Tensor]:
        """The last step's figures, on its device. Does not synchronise."""
        if self._verdict is None or not self.run.active:
            return {}
        figures = {"grad_norm": self._verdict.grad_norm, "non_finite_count": self._verdict.non_finite_count}
        if self.ranks.is_sharded:  # watching runs no collective, so these cover this rank's shards only
            figures = {f"rank_{name}": value for name, value in figures.items()}
        if self._is_scaled:
            figures["loss_scale"] = self._verdict.loss_scale
        figures.update(self.weights.latest)
        return {f"monitor/{name}": value.to(torch.float32, copy=True) for name, value in figures.items()}


def say_out_of_reach(cause: str) -> None:
    say(f"the gradients are out of reach, so nothing is recorded: {cause}")


def start(
    model: nn.Module, optimizers: Sequence[Optimizer], step: StepNumber, options: dict[str, Any]
) -> HeadlineLoop | None:
    held = {
        id(each) for optimizer in optimizers for group in optimizer.param_groups for each in group["params"]
    }
    if held.isdisjoint(map(id, model.parameters())):
        say_out_of_reach("the optimizer does not hold the model's parameters, as under DeepSpeed")
        return None
    return HeadlineLoop(model, step=step, watch_only=False, **options)
