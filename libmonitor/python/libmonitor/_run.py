"""A run: one record for each step of a training loop."""

import math
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, NamedTuple, TypeAlias

from libmonitor import _ending, _native
from libmonitor._tensors import Group, Scalar, Tensor

Placement: TypeAlias = Literal["auto", "daemon", "in_process"]
PathLike: TypeAlias = str | os.PathLike[str]

_PLACEMENTS = (None, "auto", "daemon", "in_process")  # in the order of monitor_placement
_SEVERITIES = ("info", "warning", "critical")


class Alert(NamedTuple):
    step: int
    rule: str
    severity: str  # "info", "warning" or "critical"
    tensor: str | None  # the worst one, where a tensor is to blame
    value: float
    message: str
    rank: int | None  # of a job, where one is to blame


class Verdict(NamedTuple):
    step: int
    found_inf: bool
    non_finite_count: int
    grad_norm: float | None  # unscaled; None when an element is not finite or there is no gradient
    loss_scale: float


class Run:
    """Watches a training loop. It closes at the end of a `with` block, when collected, or at exit.

    A copy, whether pickled, deep-copied or inherited by a fork, is inert: it takes steps and records nothing.
    Pass `watch_only=False` to act on verdicts. An unusable GPU is then an error, not the end of the watching.
    Under torchrun, Slurm or mpirun, the ranks that open one name are one run, unless `world_size` is 1.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        directory: PathLike | None = None,
        config: PathLike | None = None,
        placement: Placement | None = None,
        watch_only: bool = True,
        close_timeout_s: float = 10.0,
        job: str | None = None,
        attempt: int = 0,
        rank: int = 0,
        on_alert: Callable[[Alert], object] | None = None,
        world_size: int = 0,
    ) -> None:
        self._handle: _native.Run | None = None
        self.on_alert = on_alert
        if placement not in _PLACEMENTS:
            raise ValueError(f"placement is {placement!r}, and must be 'auto', 'daemon' or 'in_process'")
        if not 0 < close_timeout_s < 2**32 / 1000:
            raise ValueError(
                f"close_timeout_s is {close_timeout_s}, and must be a positive number of seconds"
            )
        self.name = name if name is not None else _script_name()
        directory = directory or os.environ.get("MONITOR_DIR")  # kept, since the trainer may change folders
        self.directory = _full_path(Path(directory)) if directory else None
        handle = _native.Run(
            _c_string(self.name),
            _c_string(self.directory),
            _c_string(config),
            _PLACEMENTS.index(placement),
            watch_only,
            math.ceil(close_timeout_s * 1000),
            _c_string(job),
            attempt,
            rank,
            world_size,
        )
        self.id = handle.id
        self._handle = handle
        handle.keep_alerts(on_alert is not None)
        weakref.finalize(self, _ending.close_unattended, handle, _ending.uncaught_error())

    @property
    def active(self) -> bool:
        """False once closed, and in a copy."""
        return self._handle is not None and self._handle.active

    @property
    def on_alert(self) -> Callable[[Alert], object] | None:
        """Gets each alert on the trainer's own thread, so it may save a checkpoint, or raise to stop.

        It runs as `step` and `close` return, and under `libmonitor.torch` once the optimizer has stepped. An
        alert arrives about 0.1 s after the device has passed its step.
        """
        return self._on_alert

    @on_alert.setter
    def on_alert(self, callback: Callable[[Alert], object] | None) -> None:
        if callback is not None and not callable(callback):
            raise TypeError(f"on_alert must be a function that takes an alert, not {callback!r}")
        self._on_alert = callback
        if self._handle is not None:
            self._handle.keep_alerts(callback is not None)

    def deliver_alerts(self) -> None:
        """Calls `on_alert` for the alerts that have arrived: after `submit`, or between a graph's replays."""
        if self._handle is not None:
            self._handle.fetch_alerts()
            self._hand_over_alerts()

    def _hand_over_alerts(self) -> None:
        while (
            self._on_alert is not None and self._handle is not None and (fields := self._handle.next_alert())
        ):
            step, rule, severity, tensor, value, message, rank = fields
            name, text = os.fsdecode(tensor) or None, message.decode(errors="replace")
            self._on_alert(Alert(step, os.fsdecode(rule), _SEVERITIES[severity], name, value, text, rank))

    def step(
        self,
        gradients: object = None,
        *,
        weights: object = None,
        activations: object = None,
        optimizer_state: object = None,
        loss: Scalar | None = None,
        loss_scale: Scalar | None = None,
        scalars: Mapping[str, Scalar | None] | None = None,
        step: int | None = None,
    ) -> None:
        """Scans the tensors as they stand at this point of their framework's current stream.

        Each of the four kinds is a tensor or nested containers of tensors, in which None is an absent one.
        Only gradients are unscaled and enter the verdict. `step` defaults to one more than the last, from 0.
        """
        if self._handle is not None:
            self._handle.step(
                gradients, weights, activations, optimizer_state, loss, loss_scale, scalars, step
            )
            self._hand_over_alerts()

    def submit(
        self,
        groups: Iterable[Group],
        *,
        loss: Scalar | None = None,
        loss_scale: Scalar | None = None,
        scalars: Mapping[str, Scalar | None] | None = None,
        step: int | None = None,
        scaler: Tensor | None = None,
        verdict: Tensor | None = None,
        max_norm: float | None = None,
        loss_is_scaled: bool = False,
        loss_inferred: bool = False,
        skips_overflow: bool = False,
        reduce: Callable[[], object] | None = None,
        reduce_values: Tensor | None = None,
    ) -> None:
        """The form of `step` for integrations. Names are taken as given, and no tensor is kept alive.

        `scaler` holds `bytes(LossScaler)`, and `verdict` gets a monitor_verdict. Both are vectors of bytes
        on the step's device, with their fields at `_native.SCALER_FIELDS` and `_native.VERDICT_FIELDS`.
        `reduce` sums `reduce_values`, the bytes of `_native.REDUCE_COUNT` float64, over the ranks, in place.
        The other arguments are the fields of monitor_step_info.
        """
        if self._handle is not None:
            flags = loss_is_scaled, loss_inferred, skips_overflow
            self._handle.submit(
                groups,
                loss,
                loss_scale,
                scalars,
                step,
                scaler,
                verdict,
                max_norm or 0,
                *flags,
                reduce,
                reduce_values,
            )

    def update_scaler(self) -> None:
        """Advances the scaler that the last `submit` was given, on its stream, and logs the decision."""
        if self._handle is not None:
            self._handle.update_scaler()

    def wait_verdict(self) -> Verdict:
        """Waits for the last step's verdict. Needs `watch_only=False`."""
        if self._handle is None:
            raise ValueError("a copy of a run gives no verdicts")
        verdict = Verdict(*self._handle.wait_verdict())
        return verdict._replace(grad_norm=None) if math.isnan(verdict.grad_norm or 0) else verdict

    def close(self, error: BaseException | None = None) -> None:
        """Waits until every step is stored, and records the `error` that ended the run, if any."""
        if self._handle is not None:
            _ending.close(self._handle, error)
            if error is None:
                self._hand_over_alerts()

    def __enter__(self) -> "Run":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close(error)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_handle": None, "_on_alert": None}

    def __repr__(self) -> str:
        return f"<libmonitor.Run {self.name!r} {self.id}{'' if self.active else ', not active'}>"


def _full_path(path: Path) -> Path:
    return path.expanduser() if path.parts[:1] == ("~",) else path.absolute()


def _script_name() -> str:
    script = Path(sys.argv[0] if sys.argv else "")
    name = script.parent.name if script.stem == "__main__" else script.stem
    if name.endswith("kernel_launcher"):
        return "notebook"
    return name if name and not name.startswith("-") else "python"


def _c_string(text: PathLike | None) -> bytes | None:
    encoded = None if text is None else os.fsencode(text)
    if encoded is not None and b"\0" in encoded:
        raise ValueError(f"{text!r} has a NUL character")
    return encoded
