"""PyTorch in one line: `watch` observes a training loop, and `GradScaler` also scales, clips and skips.

The callbacks are in `libmonitor.torch.transformers` and `libmonitor.torch.lightning`.
"""

from libmonitor.torch._scaler import GradScaler
from libmonitor.torch._watch import watch
from libmonitor.torch._watcher import Watcher

__all__ = ["GradScaler", "Watcher", "watch"]
