"""Which gradients a scan covers, and whether it is due.

The unit is a share: the parameters of one optimizer. A scan covers the share that is about to be used and
every other that is fresh. So two optimizers that follow one backward pass give one record, and those that
take turns, as in a GAN, give one each, without the other's used gradients.
"""

import enum
import types
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from libmonitor._tensors import Group
from libmonitor.torch._names import named_parameters
from libmonitor.torch._ranks import is_flattened

# In a parameter's place, has its gradient recorded as absent.
_LEFT_OUT = types.SimpleNamespace(grad=None)
_UNKNOWN = -1, None


def local_shard(tensor: Tensor) -> Tensor:
    """The part of a DTensor that this rank holds, and any other tensor as it is."""
    shard: Tensor = getattr(tensor, "_local_tensor", tensor)
    return shard


def _for_scanning(gradient: Tensor) -> Tensor:
    return _values_of(gradient).resolve_conj().resolve_neg()  # autograd may leave the signs to the reader


def _values_of(gradient: Tensor) -> Tensor:
    if gradient.is_sparse:  # the values of one row must be summed before they are squared
        return gradient.detach().coalesce().values()
    if gradient.layout != torch.strided:
        return gradient.detach().values()
    shard: Any = local_shard(gradient)
    # The result of a DTensor's collective. On a GPU it is the stream that waits.
    return (shard.trigger_wait() if hasattr(shard, "trigger_wait") else shard).detach()  # type: ignore[no-any-return]


def _for_writing(gradient: Tensor) -> Tensor:
    values = gradient._values() if gradient.is_sparse else _values_of(gradient)
    return values.conj() if values.is_conj() else values  # the same memory, and a real factor suits both


class Stage(enum.Enum):
    FRESH = enum.auto()  # cleared since it was last used, and not scanned
    SCANNED = enum.auto()
    SPENT = enum.auto()  # its optimizer has stepped, or skipped the step


class Share:
    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self.parameters = parameters
        self.ids = frozenset(map(id, parameters))
        self.writable = Group(
            ("",) * len(parameters), tuple(parameters), read_grad=True, convert=_for_writing
        )
        self.is_flattened = any(map(is_flattened, parameters))
        self.has_float16 = any(each.dtype == torch.float16 and each.requires_grad for each in parameters)
        self.stage = Stage.FRESH
        self.stepper: int | None = None  # the outermost of the optimizers, which may nest, now stepping it
        self._probes: list[Tensor] = []
        self._mark: list[tuple[int, int] | None] = []

    def device(self) -> torch.device:
        return (self._probes or self.parameters)[0].device

    def changed(self) -> bool:
        """Whether the gradients were written, replaced or dropped since the last call, going by two."""
        mark = [None if (grad := probe.grad) is None else (id(grad), grad._version) for probe in self._probes]
        was, self._mark = self._mark, mark
        return mark != was

    def reached(self) -> bool:
        """Whether the backward pass since `changed` wrote here."""
        changed = self.changed()
        if not any(self._mark):  # a probe is of use only where gradients arrive
            present = [parameter for parameter in self.parameters if parameter.grad is not None]
            if present:
                self._probes = [present[0], present[-1]]
                return self.changed()
        return changed


class Gradients:
    """Holds the parameters, and the model and the optimizers only weakly."""

    def __init__(self, model: nn.Module) -> None:
        self.model = weakref.ref(model)
        self._named = named_parameters(model)
        # With each optimizer's count of parameters, and no share where it trains another model.
        self.optimizers: weakref.WeakKeyDictionary[Optimizer, tuple[int, Share | None]]
        self.optimizers = weakref.WeakKeyDictionary()
        # Stands in until the optimizers are known.
        self._whole: Share | None = Share([parameter for _, parameter in self._named.values()])
        self._members: list[tuple[weakref.ref[Optimizer], Share]] = []  # these two follow the above
        self._shares: list[Share] = []
        self._scanned_ids: frozenset[int] = frozenset()
        self._selections: dict[tuple[Share, ...], tuple[Group, frozenset[int]]] = {}
        self._list_shares()

    def owns(self, parameters: Iterable[Tensor]) -> bool:
        return any(id(parameter) in self._named for parameter in parameters)

    def parameters(self) -> list[Tensor]:
        return [parameter for _, parameter in self._named.values()]

    def is_abandoned(self) -> bool:
        return self.model() is None and not any(share for _, share in self.optimizers.values())

    def declare(self, optimizers: Iterable[Optimizer]) -> None:
        for optimizer in optimizers:
            if self.share_of(optimizer) is None:
                raise ValueError(
                    f"this {type(optimizer).__name__} holds none of the model's parameters, so the gradients "
                    "that it uses are out of reach; hand them to libmonitor.Run.step"
                )
            self._drop_whole()

    def shares(self) -> list[Share]:
        for optimizer, _ in self._members:
            if optimizer() is None:
                self._list_shares()
        return self._shares

    def optimizers_of(self, shares: Sequence[Share]) -> list[Optimizer]:
        return [each for held, share in self._members if share in shares and (each := held()) is not None]

    def share_of(self, optimizer: Optimizer) -> Share | None:
        count = 0
        for group in optimizer.param_groups:
            count += len(group["params"])
        known = self.optimizers.get(optimizer, _UNKNOWN)
        if known[0] != count:
            known = self.optimizers[optimizer] = count, self._new_share(optimizer)
            self._list_shares()
        return known[1]

    def share_holding(self, parameters: Iterable[Tensor]) -> Share | None:
        for optimizer in list(self.optimizers):
            self.share_of(optimizer)  # it may have a new parameter group
        shares = self.shares()
        return next((share for each in parameters for share in shares if id(each) in share.ids), None)

    def select(self, due: Share) -> tuple[Group, list[Share]]:
        """The gradients to scan because `due` is about to be used, and their shares, marked as scanned."""
        shares = self.shares()
        chosen = []
        for share in shares:
            is_renewed = share.changed() and share.stage is Stage.SPENT
            if share is due or is_renewed or share.stage is Stage.FRESH:
                share.stage = Stage.SCANNED
                chosen.append(share)
        choice = tuple(chosen)
        if choice not in self._selections:
            self._selections[choice] = self._selection([(share, share in chosen) for share in shares])
        group, self._scanned_ids = self._selections[choice]
        return group, chosen

    def spend(self, share: Share) -> None:
        share.stage, share.stepper = Stage.SPENT, None
        share.changed()
        # Nothing clears the gradients that no optimizer holds, so one overflow would stay in them for good.
        self._drop_whole()

    def notice_clearing(self) -> bool:
        """Call before a backward pass. True when the gradients were cleared since the last one."""
        cleared = [share for share in self.shares() if share.changed()]
        for share in cleared:
            share.stage, share.stepper = Stage.FRESH, None
            self._scanned_ids = frozenset()
        return bool(cleared)

    def _drop_whole(self) -> None:
        if self._whole is not None:
            self._whole = None
            self._list_shares()

    def _list_shares(self) -> None:
        """Going through a weak dictionary takes too long to do at every event."""
        self._members = [(weakref.ref(each), share) for each, (_, share) in self.optimizers.items() if share]
        known = dict.fromkeys(share for _, share in self._members)
        self._shares = [*known, self._whole] if self._whole else list(known)
        self._selections.clear()

    def _new_share(self, optimizer: Optimizer) -> Share | None:
        parameters = list(
            {id(each): each for group in optimizer.param_groups for each in group["params"]}.values()
        )
        if (model := self.model()) is not None:
            self._named = named_parameters(model)  # a layer may have been added
        if not self.owns(parameters):
            return None
        new = Share(parameters)
        for share in self.shares():
            if share is not self._whole and new.ids <= share.ids:  # a wrapper, or what one wraps
                return share
        if new.ids <= self._scanned_ids:
            new.stage = Stage.SCANNED
        new.reached()
        return new

    def _selection(self, choice: Sequence[tuple[Share, bool]]) -> tuple[Group, frozenset[int]]:
        listed = {
            id(parameter): parameter
            for share, _ in choice
            for parameter in share.parameters
            if share is not self._whole or parameter.requires_grad
        }
        chosen = frozenset[int]().union(*(share.ids for share, is_chosen in choice if is_chosen))
        names = {key: name for key, (name, _) in self._named.items() if key in listed}
        outside = [key for key in listed if key not in names]
        names.update({key: f"optimizer:{place}" for place, key in enumerate(outside)})
        tensors = tuple(listed[key] if key in chosen else _LEFT_OUT for key in names)
        return Group(tuple(names.values()), tensors, read_grad=True, convert=_for_scanning), chosen
