"""A callback for Lightning."""

from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from libmonitor.torch._headline import HeadlineLoop, say_out_of_reach, start
from libmonitor.torch._watcher import Watcher


class MonitorCallback(Callback):
    """Watches `trainer.fit()`, and logs the headline figures. Keywords go to `libmonitor.Run`."""

    def __init__(self, name: str | None = None, *, activations: bool = False, **run_options: Any) -> None:
        self.run: Watcher | None = None
        self._options = {"name": name, "activations": activations, **run_options}
        self._loop: HeadlineLoop | None = None
        self._scans = self._first_step = 0

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "run": None, "_loop": None}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._loop = start(pl_module, trainer.optimizers, lambda: trainer.global_step, self._options)
        self.run = self._loop.run if self._loop is not None else None
        self._scans, self._first_step = 0, trainer.global_step

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        loop = self._loop
        if loop is None or not loop.run.active:
            return
        if loop.scans > self._scans:
            self._scans = loop.scans
            pl_module.log_dict(loop.headline(), on_step=True, on_epoch=False, logger=bool(trainer.loggers))
        elif loop.scans == 0 and trainer.global_step == self._first_step + 1:
            say_out_of_reach("this step went around PyTorch's clipping and optimizers")

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._close(None)

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self._close(exception)

    def _close(self, error: BaseException | None) -> None:
        loop, self._loop = self._loop, None
        if loop is not None:
            loop.run.close(error)
