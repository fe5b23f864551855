"""A callback for the Hugging Face Trainer."""

import inspect
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer_callback import CallbackHandler

from libmonitor.torch._headline import HeadlineLoop, say_out_of_reach, start
from libmonitor.torch._watcher import Watcher


class MonitorCallback(TrainerCallback):
    """Watches `trainer.train()`, and logs the headline figures. Keywords go to `libmonitor.Run`."""

    def __init__(self, name: str | None = None, *, activations: bool = False, **run_options: Any) -> None:
        self.run: Watcher | None = None
        self._name = name
        self._options = {"activations": activations, **run_options}
        self._loop: HeadlineLoop | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "run": None, "_loop": None}

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        self._go_first()
        options = {"name": self._name or args.run_name, **self._options}
        # The Trainer gives a step's number to its log entry and its checkpoint once the step is done.
        self._loop = start(kwargs["model"], [kwargs["optimizer"]], lambda: state.global_step + 1, options)
        self.run = self._loop.run if self._loop is not None else None

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        if self._loop is not None and self._loop.scans == 0 and self._loop.run.active:
            say_out_of_reach("this step went around PyTorch's clipping and optimizers")
            self._close()

    def on_log(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        logs = kwargs["logs"]
        if self._loop is not None and "loss" in logs:  # and not an evaluation's entry
            figures = {name: value.item() for name, value in self._loop.headline().items()}
            logs.update(figures)
            state.log_history[-1].update(figures)

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        self._close()

    def _close(self) -> None:
        loop, self._loop = self._loop, None
        if loop is not None:
            loop.run.close()

    def _go_first(self) -> None:
        """The Trainer puts its loggers before the user's callbacks, and gives these no way to reach it."""
        frame = inspect.currentframe()
        while frame is not None and not isinstance(frame.f_locals.get("self"), CallbackHandler):
            frame = frame.f_back
        if frame is not None:
            handler = frame.f_locals["self"]
            handler.callbacks = [self, *(each for each in handler.callbacks if each is not self)]
