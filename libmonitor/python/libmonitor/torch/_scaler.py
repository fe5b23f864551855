"""A GradScaler whose one scan checks, measures and records the gradients."""

import math
import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from libmonitor import _native
from libmonitor._operations import unscale_and_clip_
from libmonitor._scaler import LossScaler, Policy
from libmonitor.torch import _hooks
from libmonitor.torch._gradients import Share, Stage
from libmonitor.torch._structs import DeviceVerdict, field
from libmonitor.torch._watcher import Loop, StepNumber, Watcher

# PyTorch's names for the fields of monitor_scaler.
_TORCH_KEYS = {
    "scale": "scale",
    "growth_factor": "growth_factor",
    "backoff_factor": "backoff_factor",
    "growth_interval": "growth_interval",
    "clean_steps": "_growth_tracker",
}


class ScalerLoop(Loop):
    """Scans when its scaler asks."""

    def __init__(self, owner: "GradScaler", model: nn.Module, **options: Any) -> None:
        self._owner = weakref.ref(owner)
        super().__init__(model, watch_only=False, **options)
        self._close_after([owner])

    def is_abandoned(self) -> bool:
        return self._owner() is None

    def before_clip(self, parameters: Sequence[Tensor]) -> None:
        # Without scaling a loop has no reason to call unscale_ before it clips.
        owner = self._owner()
        if owner is not None and not owner.is_enabled() and owner.max_norm is None:
            share = self.gradients.share_holding(parameters)
            if share is not None:
                owner._verdict_for(share)

    def after_backward(self) -> None:
        super().after_backward()
        owner = self._owner()
        if owner is not None and not owner.is_enabled():
            for share in self.gradients.shares():
                if share.stage is Stage.SCANNED:  # clipped between micro-batches, so that verdict is stale
                    share.stage = Stage.FRESH

    def _observe(self, share: Share | None, scaler: torch.amp.GradScaler | None) -> None:
        pass


class GradScaler(torch.amp.GradScaler):
    """`torch.amp.GradScaler` that also clips and records the model's gradients, all from one scan.

    A step with a non-finite gradient is skipped, and with `spike_factor` so is one whose norm is more than
    that many times the recent mean. `enabled=False` stops only the scaling. A setting left out has the
    policy's default. Under DDP or with DTensors, one all-reduce a step over `process_group` gives all ranks
    the same verdict. Other keywords are those of `watch`.
    """

    _loop: ScalerLoop | None

    def __init__(
        self,
        model: nn.Module,
        init_scale: float | None = None,
        growth_factor: float | None = None,
        backoff_factor: float | None = None,
        growth_interval: int | None = None,
        enabled: bool = True,
        *,
        device: str | None = None,  # accepted for PyTorch's sake: the state goes where the loss is
        max_norm: float | None = None,
        policy: Policy = "torch",
        hysteresis: int | None = None,
        min_scale: float | None = None,
        consecutive_hysteresis: bool | None = None,
        spike_factor: float | None = None,
        name: str | None = None,
        step: StepNumber = 0,
        activations: bool = False,
        **run_options: Any,
    ) -> None:
        if max_norm is not None and not max_norm > 0:
            raise ValueError(f"max_norm is {max_norm}, and must be positive")
        self.max_norm = max_norm
        self._enabled = enabled
        self._settings = LossScaler(
            policy,
            init_scale=init_scale,
            growth_factor=growth_factor,
            backoff_factor=backoff_factor,
            growth_interval=growth_interval,
            hysteresis=hysteresis,
            min_scale=min_scale,
            consecutive_hysteresis=consecutive_hysteresis,
            spike_factor=spike_factor,
        )
        if not enabled:
            self._settings = LossScaler("constant", init_scale=1.0, spike_factor=spike_factor)
        self._is_plain = policy == "torch" and spike_factor is None
        self._options = {"name": name, **run_options}
        self._detach()
        self._loop = ScalerLoop(self, model, step=step, activations=activations, **self._options)

    def _detach(self) -> None:
        self._loop = None
        self._state: Tensor | None = None  # the monitor_scaler, which replaces _settings once it exists
        self._scale = None
        self._verdicts: list[DeviceVerdict] = []  # one for each scan between two updates
        self._grad_norm: Tensor | None = None
        self._gave_up: tuple[Tensor, Tensor] | None = None  # the field, and a copy on the host
        self._begin_iteration()

    def _begin_iteration(self) -> None:
        self._scans = 0
        self._scanned: dict[Share, DeviceVerdict] = {}
        self._unscaled: set[Share] = set()
        self._stepped: set[Share] = set()
        self._overflows: list[
            tuple[Tensor, Tensor]
        ] = []  # an earlier scan's overflow, and the state after it

    @property
    def run(self) -> Watcher:
        """The run that the steps go to, with `log` and `close`."""
        if self._loop is None:
            raise RuntimeError("a copy of a scaler has no run before its first step")
        return self._loop.run

    @property
    def grad_norm(self) -> Tensor | None:
        """The last step's unscaled norm before clipping, on the device. NaN after an overflow."""
        return None if self._grad_norm is None else self._grad_norm.clone()

    @_hooks.uncompiled
    def unscale_(self, optimizer: Optimizer) -> None:
        """Scans, then unscales the optimizer's gradients and clips them to `max_norm`, in one pass."""
        share, verdict = self._judge(optimizer)
        if share in self._unscaled:
            if self._enabled:
                raise RuntimeError(
                    "unscale_() has already been called on this optimizer since the last update()."
                )
            return
        self._apply(share, verdict)

    @_hooks.uncompiled
    def step(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> float | None:
        """Steps on unscaled, clipped gradients, or skips. With a fused optimizer it does not synchronise."""
        if kwargs.get("closure") is not None or any(map(callable, args[:1])):
            raise RuntimeError(
                "a closure is not supported: the gradients are scanned before the optimizer runs"
            )
        share, verdict = self._judge(optimizer)
        result = None
        if getattr(optimizer, "_step_supports_amp_scaling", False):
            is_ready = share in self._unscaled or (not self._enabled and self.max_norm is None)
            result = _step_fused(
                optimizer, None if is_ready else verdict.grad_scale, verdict.found_inf, args, kwargs
            )
        else:
            if share not in self._unscaled:
                self._apply(share, verdict)
            if not verdict.found_inf.item():
                result = optimizer.step(*args, **kwargs)
        self._loop_for(optimizer).after_step(optimizer)
        self._stepped.add(share)
        self.run._hand_over_alerts()
        return result

    @_hooks.uncompiled
    def update(self, new_scale: float | Tensor | None = None) -> None:
        """Advances the scale by the policy, or sets it. Does not synchronise."""
        if self._enabled:
            state, scale = self._require_state("update")
            if isinstance(new_scale, Tensor):
                scale.copy_(new_scale.detach().reshape(()))
            elif new_scale is not None:
                if not 0 < new_scale < math.inf:
                    raise ValueError(f"new_scale is {new_scale}, and must be positive and finite")
                scale.fill_(new_scale)
            elif self._scans == 0:
                raise RuntimeError("update() needs a step() or unscale_() since the last update().")
            else:
                self.run.update_scaler()
                for overflowed, state_after in self._overflows:
                    state.copy_(torch.where(overflowed, state_after, state))
        self._begin_iteration()
        self._raise_if_given_up()

    def _loop_for(self, optimizer: Optimizer) -> ScalerLoop:
        if self._loop is None or not self._loop.run.active:  # a copy, or closed: verdicts still need a run
            model = self._loop.gradients.model() if self._loop is not None else None
            if model is None:
                model = nn.ParameterList(each for group in optimizer.param_groups for each in group["params"])
            self._begin_iteration()
            self._loop = ScalerLoop(self, model, **self._options)
        return self._loop

    def _judge(self, optimizer: Optimizer) -> tuple[Share, DeviceVerdict]:
        share = self._loop_for(optimizer).gradients.share_of(optimizer)
        if share is None:
            raise ValueError("the optimizer holds none of the parameters of this scaler's model")
        if share in self._stepped:
            if self._enabled:
                raise RuntimeError("step() has already been called since the last update().")
            self._begin_iteration()  # as in PyTorch, a disabled scaler needs no update()
        return share, self._verdict_for(share)

    def _verdict_for(self, share: Share) -> DeviceVerdict:
        assert self._loop is not None
        if share.stage is Stage.SCANNED and self._scans:
            # An optimizer that is new to us was covered by the scan of the whole model.
            return self._scanned.setdefault(share, self._verdicts[self._scans - 1])
        if share.is_flattened:
            raise ValueError("FullyShardedDataParallel does not say what its ranks hold; use fully_shard")
        if not self._enabled and self._state is None:
            self._lazy_init_scale_growth_tracker(share.device())
        state, _ = self._require_state("step")
        if not self._enabled and (share in self._scanned or share.stage is Stage.SPENT):
            self._begin_iteration()
        if self._scans and self._enabled:
            self._set_decision_aside(state)
        if self._scans == len(self._verdicts):
            self._verdicts.append(DeviceVerdict(state.device))
        verdict = self._verdicts[self._scans]
        ranks = self._loop.ranks
        for each in self._loop.gradients.shares():
            ranks.sum_partials(each.parameters)
        options = ranks.agreement(state.device)
        covered = self._loop.scan(
            share, scaler=state, verdict=verdict.struct, max_norm=self.max_norm, **options
        )
        self._scans += 1
        self._scanned.update(dict.fromkeys(covered, verdict))
        self._unscaled.difference_update(covered)
        self._grad_norm = verdict.grad_norm
        if not self._enabled:
            self.run.update_scaler()
        return verdict

    def _set_decision_aside(self, state: Tensor) -> None:
        """Several backward passes share one scale and one update, in which any overflow counts."""
        before = state.clone()
        self.run.update_scaler()
        self._overflows.append((self._verdicts[self._scans - 1].non_finite_count > 0, state.clone()))
        state.copy_(before)

    def _raise_if_given_up(self) -> None:
        if self._gave_up is not None:
            on_device, on_host = self._gave_up
            # Not waited for, so the news may come some steps late. Until then each bad step is skipped.
            if on_host.copy_(on_device, non_blocking=True).item():
                raise RuntimeError(
                    "the gradients overflow even at min_scale, so the deepspeed policy gives up"
                )

    def _apply(self, share: Share, verdict: DeviceVerdict) -> None:
        assert self._loop is not None
        if self._enabled and share.has_float16:
            raise ValueError("Attempting to unscale FP16 gradients.")  # small ones would become zero
        if self._enabled or self.max_norm is not None:
            unscale_and_clip_(
                share.writable,
                loss_scale=verdict.loss_scale,
                grad_norm=None if self.max_norm is None else verdict.grad_norm,
                max_norm=self.max_norm,
            )
        self._unscaled.add(share)

    def _lazy_init_scale_growth_tracker(self, dev: torch.device) -> None:
        self._state = _as_tensor(self._settings).to(dev)
        self._scale = field(self._state, _native.SCALER_FIELDS, "scale")
        if self._settings.policy == "deepspeed":
            on_host = torch.zeros((), dtype=torch.int32, device="cpu", pin_memory=dev.type == "cuda")
            self._gave_up = field(self._state, _native.SCALER_FIELDS, "gave_up"), on_host

    def _require_state(self, method: str) -> tuple[Tensor, Tensor]:
        if self._state is None or self._scale is None:
            raise RuntimeError(
                f"{method}() came before any scaler.scale(loss), so the gradients are not scaled"
            )
        return self._state, self._scale

    def _fetch(self) -> LossScaler:
        """Waits for the device."""
        return self._settings if self._state is None else LossScaler.from_bytes(bytes(self._state.tolist()))

    def _set(self, **fields: Any) -> None:
        self._settings = self._fetch()
        self._settings.load_state_dict({**self._settings.state_dict(), **fields})
        if self._state is not None:
            self._state.copy_(_as_tensor(self._settings))

    def get_scale(self) -> float:
        return self._fetch().scale if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        return float(self._settings.state_dict()["growth_factor"])

    def set_growth_factor(self, new_factor: float) -> None:
        self._set(growth_factor=new_factor)

    def get_backoff_factor(self) -> float:
        return float(self._settings.state_dict()["backoff_factor"])

    def set_backoff_factor(self, new_factor: float) -> None:
        self._set(backoff_factor=new_factor)

    def get_growth_interval(self) -> int:
        return int(self._settings.state_dict()["growth_interval"])

    def set_growth_interval(self, new_interval: int) -> None:
        self._set(growth_interval=new_interval)

    def state_dict(self) -> dict[str, Any]:
        """PyTorch's keys, and under "libmonitor" whatever else the policy or `spike_factor` remembers."""
        fields = self._fetch().state_dict()
        state = {key: fields.pop(name) for name, key in _TORCH_KEYS.items()} if self._enabled else {}
        return state if self._is_plain else {**state, "libmonitor": fields}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Takes PyTorch's state too."""
        if self._enabled and "scale" not in state_dict:
            raise RuntimeError("the state dict has no scale: it may be that of a disabled GradScaler")
        fields = {name: state_dict[key] for name, key in _TORCH_KEYS.items()} if self._enabled else {}
        extra = state_dict.get("libmonitor", {})
        if extra.get("policy") == self._settings.policy:
            fields = {**extra, **fields}
        self._set(**fields)

    def __getstate__(self) -> dict[str, Any]:
        kept = {key: vars(self)[key] for key in ("max_norm", "_enabled", "_is_plain")}
        kept["_options"] = {**self._options, "on_alert": None, "process_group": None}  # these may not pickle
        return {**kept, "_settings": LossScaler.from_bytes(bytes(self._fetch()))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._detach()


def _as_tensor(settings: LossScaler) -> Tensor:
    return torch.frombuffer(bytearray(bytes(settings)), dtype=torch.uint8).clone()


def _step_fused(
    optimizer: Any,
    grad_scale: Tensor | None,
    found_inf: Tensor,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> float | None:
    """The optimizer's own kernel divides by `grad_scale`, and does nothing on `found_inf`."""
    if (own_scale := getattr(optimizer, "grad_scale", None)) is not None:
        grad_scale = own_scale if grad_scale is None else grad_scale * own_scale
    optimizer.grad_scale, optimizer.found_inf = grad_scale, found_inf
    try:
        result: float | None = optimizer.step(*args, **kwargs)
    finally:
        del optimizer.grad_scale, optimizer.found_inf
    return result
