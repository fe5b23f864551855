"""The largest magnitude in each module's output, in the order in which the modules finished."""

import math
import weakref
from collections import Counter

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook
from torch.utils._pytree import tree_leaves

from libmonitor._tensors import Group
from libmonitor.torch._gradients import local_shard
from libmonitor.torch._names import named_modules

_MOST_OUTPUTS = 8192
_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


class Outputs:
    """Each output is reduced as it appears: keeping it costs memory, and later layers may overwrite it."""

    def __init__(self, model: nn.Module) -> None:
        self._model = weakref.ref(model)
        self._names = weakref.WeakKeyDictionary(
            {module: name or type(module).__name__ for name, module in named_modules(model)}
        )
        self._calls: Counter[str] = Counter()
        self._peaks: dict[str, Tensor] = {}
        self._recorded: Tensor | None = None
        self._hook = register_module_forward_hook(self._after_forward)

    def close(self) -> None:
        self._hook.remove()

    def end_pass(self) -> None:
        """The next micro-batch's outputs join this one's."""
        self._calls.clear()

    def take(self, device: torch.device) -> Group:
        peaks, self._peaks = self._peaks, {}
        self.end_pass()
        if not peaks:
            return Group((), (), "activation")
        # One buffer that stays where it is, so that the scan's plan and the daemon's mappings last.
        if self._recorded is None or self._recorded.device != device:
            self._recorded = torch.empty(_MOST_OUTPUTS, dtype=torch.float64, device=device)
        recorded = self._recorded[: len(peaks)]
        recorded.copy_(torch.stack([peak.to(device) for peak in peaks.values()]))
        return Group(tuple(peaks), torch.split(recorded, 1), "activation")

    def _after_forward(self, module: nn.Module, _: object, output: object) -> None:
        # A reduction inside a compiled graph could change how it is fused, and with that the weights.
        if torch.compiler.is_compiling() or torch.jit.is_tracing():  # type: ignore[attr-defined,no-untyped-call]
            return
        model = self._model()
        if model is None or module not in self._names or torch._C._are_functorch_transforms_active():
            return
        is_recomputed = torch._C._current_graph_task_id() != -1
        is_evaluation = torch.is_inference_mode_enabled() or not (model.training or torch.is_grad_enabled())
        if not is_recomputed and not is_evaluation:
            # Hidden from selective checkpointing, which expects the same operations when it recomputes.
            with torch.utils._python_dispatch._disable_current_modes():
                self._note(self._names[module], output)

    def _note(self, module: str, output: object) -> None:
        self._calls[module] += 1
        calls = self._calls[module]
        name = f"{module}:output" if calls == 1 else f"{module}#{calls}:output"
        if len(self._peaks) == _MOST_OUTPUTS and name not in self._peaks:
            return
        for leaf in tree_leaves(output):
            if not isinstance(leaf, Tensor) or leaf.dtype not in _DTYPES:
                continue
            values = local_shard(leaf).detach()
            if values.layout == torch.strided and not values.is_nested and values.numel():
                peak = torch.linalg.vector_norm(values, math.inf)  # a NaN wins, here and in maximum
                self._peaks[name] = torch.maximum(self._peaks[name], peak) if name in self._peaks else peak
