"""Weight norms and the update-to-weight ratio, estimated from evenly spaced elements of each parameter."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from libmonitor._tensors import Group
from libmonitor.torch._gradients import local_shard

_EVERY_STEPS = 100
_MOST_ELEMENTS = 2**18  # in all, shared evenly
_FEWEST_PER_TENSOR = 16


class WeightFigures(NamedTuple):
    norm: float
    update_ratio: float | None  # None for a weight that was zero


def _spacing(weight: Tensor, most: int) -> tuple[torch.Size, tuple[int, ...]]:
    """The shape and stride that pick at most `most` elements, from the weight's first on."""
    weight = weight.permute(sorted(range(weight.dim()), key=weight.stride, reverse=True))
    while weight.dim() > 1 and not weight.is_contiguous():  # a slice of a larger tensor has no flat view
        weight = weight[0]
    flat = weight.view(-1)
    stride = -(-len(flat) // most)
    while math.gcd(stride, len(flat)) > 1:  # or it could stay in one column
        stride += 1
    return flat[::stride].shape, flat[::stride].stride()


def _real(weight: Tensor) -> Tensor:
    values = local_shard(weight)
    return torch.view_as_real(values) if values.is_complex() else values


class _Plan:
    """Where the sample lies. It keeps no view, which would hold a model's memory after it has been moved."""

    def __init__(self, weights: dict[str, Tensor], counts: dict[str, int]) -> None:
        most = max(_FEWEST_PER_TENSOR, _MOST_ELEMENTS // len(weights))
        self.layout = self.layout_of(weights)
        self.spacings = {name: _spacing(weight, most) for name, weight in weights.items()}
        # The root of how many elements each stands for. Filled on the device: a copy would synchronise.
        self._factors = torch.cat(
            [
                weights[name].new_full(shape, (counts[name] / shape[0]) ** 0.5, dtype=torch.float64)
                for name, (shape, _) in self.spacings.items()
            ]
        )

    @staticmethod
    def layout_of(weights: dict[str, Tensor]) -> object:
        return [(name, weight.device, weight.shape, weight.stride()) for name, weight in weights.items()]

    def take(self, weights: dict[str, Tensor]) -> Tensor:
        views = [weights[name].as_strided(*spacing) for name, spacing in self.spacings.items()]
        return torch.cat(views) * self._factors


class WeightSample:
    """Looks at the weights at two steps in a row, once in _EVERY_STEPS steps."""

    def __init__(self) -> None:
        self.latest: dict[str, Tensor] = {}
        self._steps = 0
        self._plan: _Plan | None = None
        self._first: tuple[dict[str, Tensor], Tensor] | None = None  # the parameters, and their sample
        self._last: tuple[_Plan, Tensor] | None = None  # with rows for now, the update and before it

    def scalars(self, group: Group) -> dict[str, Tensor]:
        """This step's figures: of the weights as they are, and of the update that led to them."""
        phase, self._steps = self._steps % _EVERY_STEPS, self._steps + 1
        if phase > 1:
            return {}
        with torch.no_grad():
            if phase == 0:
                self._begin(group)
                return {}
            return self._finish()

    def by_tensor(self) -> dict[str, WeightFigures]:
        if self._last is None:
            return {}
        plan, rows = self._last
        parts = torch.split(rows.cpu(), [shape[0] for shape, _ in plan.spacings.values()], dim=1)
        norms = (part.norm(dim=1).tolist() for part in parts)
        return {
            name: WeightFigures(norm, update / old_norm if old_norm else None)
            for name, (norm, update, old_norm) in zip(plan.spacings, norms, strict=True)
        }

    def _begin(self, group: Group) -> None:
        trained = {
            name: weight
            for name, weight in zip(group.names, group.tensors, strict=True)
            if isinstance(weight, Tensor) and weight.requires_grad and local_shard(weight).numel()
        }
        if trained:
            weights = {name: _real(weight) for name, weight in trained.items()}
            if self._plan is None or self._plan.layout != _Plan.layout_of(weights):
                # A shard's sample stands for its whole parameter.
                counts = {name: each.numel() * (1 + each.is_complex()) for name, each in trained.items()}
                self._plan = _Plan(weights, counts)
            self._first = trained, self._plan.take(weights)

    def _finish(self) -> dict[str, Tensor]:
        first, self._first = self._first, None
        if first is None or self._plan is None:
            return {}
        trained, before = first
        weights = {name: _real(weight) for name, weight in trained.items()}
        if self._plan.layout != _Plan.layout_of(weights):
            return {}
        now = self._plan.take(weights)
        self._last = self._plan, torch.stack([now, now - before, before])
        norm, update, old_norm = self._last[1].norm(dim=1)
        self.latest = {"weight_norm": norm, "update_ratio": update / old_norm}
        return self.latest
