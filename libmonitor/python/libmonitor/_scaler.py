"""Dynamic loss scaling on the host, with the policies of <monitor/scaler.h>."""

import math
import struct
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

from libmonitor import _native

Policy: TypeAlias = Literal["torch", "megatron", "deepspeed", "constant"]

_POLICIES = ("torch", "megatron", "deepspeed", "constant")  # in the order of monitor_policy
_FORMATS = {"float32": "=f", "float64": "=d", "int32": "=i"}
_FIELDS = {name: (offset, _FORMATS[dtype]) for name, (offset, dtype) in _native.SCALER_FIELDS.items()}
_RANGES: dict[str, tuple[str, Callable[[float], bool]]] = {
    "growth_factor": ("above 1", lambda value: value > 1),
    "backoff_factor": ("between 0 and 1", lambda value: 0 < value < 1),
    "growth_interval": ("at least 1", lambda value: value >= 1),
    "hysteresis": ("at least 1", lambda value: value >= 1),
    "spike_factor": ("above 1, or 0 for never", lambda value: value > 1 or value == 0),
}


class LossScaler:
    """A loss scale that follows overflows. A setting left out is as in the policy's own library.

    `spike_factor` takes effect only where a run drives the scaler, since `update` sees no norm.
    """

    def __init__(
        self,
        policy: Policy = "torch",
        *,
        init_scale: float | None = None,
        growth_factor: float | None = None,
        backoff_factor: float | None = None,
        growth_interval: int | None = None,
        hysteresis: int | None = None,
        min_scale: float | None = None,
        consecutive_hysteresis: bool | None = None,
        spike_factor: float | None = None,
    ) -> None:
        self._state = _native.default_scaler(_number_of(policy))
        if policy == "torch" and (hysteresis, min_scale) != (None, None):
            raise ValueError(
                "the policy 'torch' has no hysteresis or min_scale; choose 'megatron' or 'deepspeed'"
            )
        if consecutive_hysteresis and policy != "deepspeed":
            raise ValueError("only the policy 'deepspeed' has consecutive_hysteresis")
        settings = {
            "scale": init_scale,
            "growth_factor": growth_factor,
            "backoff_factor": backoff_factor,
            "growth_interval": growth_interval,
            "hysteresis": hysteresis,
            "min_scale": min_scale,
            "consecutive_hysteresis": consecutive_hysteresis,
            "spike_factor": spike_factor,
        }
        self._set({name: value for name, value in settings.items() if value is not None})
        if self.scale <= 0 or self.scale < self._get("min_scale"):
            raise ValueError(f"init_scale is {self.scale}, and must be positive and at least min_scale")

    @property
    def scale(self) -> float:
        """What to multiply the next loss by."""
        return float(self._get("scale"))

    @property
    def policy(self) -> str:
        return _POLICIES[int(self._get("policy"))]

    def update(self, overflow: object) -> float:
        """Moves past one step, and gives the new scale. "deepspeed" gives up at `min_scale`."""
        self._state = _native.advance_scaler(self._state, bool(overflow))
        if overflow and self._get("gave_up"):
            raise _native.Error(f"the gradients overflow at the lowest loss scale, {self.scale:g}")
        return self.scale

    def state_dict(self) -> dict[str, Any]:
        """Every field of monitor_scaler, with the policy by name."""
        return {**{name: self._get(name) for name in _FIELDS}, "policy": self.policy}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if wrong := sorted(state.keys() ^ _FIELDS.keys()):
            raise ValueError(f"this is not a LossScaler's state: it lacks or adds {', '.join(wrong)}")
        self._set({**state, "policy": _number_of(state["policy"])})

    def __bytes__(self) -> bytes:
        """The monitor_scaler struct, to copy to a device."""
        return self._state

    @classmethod
    def from_bytes(cls, data: bytes) -> "LossScaler":
        if len(data) != _native.SCALER_BYTES:
            raise ValueError(f"a monitor_scaler has {_native.SCALER_BYTES} bytes, not {len(data)}")
        scaler = cls()
        scaler._state = bytes(data)
        return scaler

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), self.state_dict()  # by name, so that a checkpoint outlives the struct's layout

    __setstate__ = load_state_dict

    def __repr__(self) -> str:
        return f"<libmonitor.LossScaler {self.policy!r} at {self.scale:g}>"

    def _get(self, name: str) -> float:
        offset, code = _FIELDS[name]
        value: float = struct.unpack_from(code, self._state, offset)[0]
        return value

    def _set(self, fields: Mapping[str, float]) -> None:
        state = bytearray(self._state)
        for name, value in fields.items():
            wanted, is_within = _RANGES.get(name, ("at least 0", lambda value: value >= 0))
            if not (math.isfinite(value) and is_within(value)):
                raise ValueError(f"{name} is {value}, and must be finite and {wanted}")
            offset, code = _FIELDS[name]
            try:
                struct.pack_into(code, state, offset, value)
            except (struct.error, OverflowError) as error:
                raise ValueError(
                    f"{name} is {value}, and must fit {_native.SCALER_FIELDS[name][1]}"
                ) from error
        self._state = bytes(state)


def _number_of(policy: str) -> int:
    if policy not in _POLICIES:
        raise ValueError(f"there is no policy {policy!r}; choose from {', '.join(_POLICIES)}")
    return _POLICIES.index(policy)
