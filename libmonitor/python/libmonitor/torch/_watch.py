"""`watch`."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from libmonitor.torch._scaler import ScalerLoop
from libmonitor.torch._watcher import Loop, StepNumber, Watcher, loops_of


def watch(
    model: nn.Module,
    optimizer: Optimizer | Iterable[Optimizer] = (),
    scaler: torch.amp.GradScaler | None = None,
    name: str | None = None,
    step: StepNumber = 0,
    *,
    activations: bool = False,
    **run_options: Any,
) -> Watcher:
    """Records each optimizer step of the model, with the training loop unchanged. It only observes.

    The gradients are scanned at the first of `unscale_`, clipping and `optimizer.step`. `step` is the number
    of the next step, or a function that gives the current one. With `activations`, an alert names the first
    module whose output is not finite. With `before_reduce`, a copy of each rank's own gradients is scanned
    too, which shows where a bad value came from. `replicated=False` says that each rank trains other
    parameters, as pipeline stages do. Other keywords go to `libmonitor.Run`.

    An earlier watcher of the model is closed. Where libmonitor's `GradScaler` records the model already, this
    returns that scaler's run.
    """
    optimizers = list(optimizer) if isinstance(optimizer, Iterable) else [optimizer]
    for each in optimizers:
        if not isinstance(each, Optimizer):
            raise TypeError(f"expected a torch.optim.Optimizer, not a {type(each).__name__}")
    if scaler is not None and not isinstance(scaler, torch.amp.GradScaler):
        raise TypeError(f"the scaler must be a GradScaler, not a {type(scaler).__name__}")
    loop = joined_scaler(model, optimizers, step, activations) or Loop(
        model, optimizers, scaler=scaler, name=name, step=step, activations=activations, **run_options
    )
    loop.run.on_alert = run_options.get("on_alert", loop.run.on_alert)
    return loop.run


def joined_scaler(
    model: nn.Module, optimizers: list[Optimizer], step: StepNumber, activations: bool
) -> ScalerLoop | None:
    """The loop of our scaler on this model, with the settings applied to it."""
    for loop in loops_of(list(model.parameters()) if isinstance(model, nn.Module) else []):
        if isinstance(loop, ScalerLoop):
            loop.gradients.declare(optimizers)
            if step != 0:
                loop.number_from(step)
            loop.watch_outputs(model, activations)
            return loop
    return None
