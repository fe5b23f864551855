"""This process's place among the ranks that train a model: its job, its part of each gradient, its peers."""

import functools
import gc
import importlib
import os
import secrets
import sys
import types
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from libmonitor import _native
from libmonitor._tensors import Group, Place, pack_places
from libmonitor.torch._say import say_once

_FSDP1_MARKS = ("_fsdp_flattened", "_is_flat_param")
_PLAIN = types.SimpleNamespace(placements=())


def _has_peers() -> bool:
    return distributed.is_available() and distributed.is_initialized() and distributed.get_world_size() > 1


def is_flattened(parameter: Tensor) -> bool:
    """By the first FSDP, whose pieces do not say where they belong."""
    return any(hasattr(parameter, mark) for mark in _FSDP1_MARKS)


def job_options(options: dict[str, Any]) -> dict[str, Any]:
    """The keywords of `Run`, with what `torch.distributed` knows filled in."""
    if not _has_peers() or options.get("world_size"):
        return options
    found: dict[str, Any] = {"rank": distributed.get_rank(), "world_size": distributed.get_world_size()}
    is_named = "SLURM_JOB_ID" in os.environ or os.environ.get("TORCHELASTIC_RUN_ID", "none") != "none"
    if options.get("job") is None and not is_named:
        found["job"] = _job_of(distributed.distributed_c10d._get_default_store())
    return {**found, **{key: value for key, value in options.items() if value or key not in found}}


def _job_of(store: Any) -> str | None:
    """The first rank to ask names the job. It is one request to the store, and waits for no other rank."""
    try:
        return bytes(store.compare_set("libmonitor/job", "", f"torch-{secrets.token_hex(6)}")).decode()
    except RuntimeError:  # a store without that call, or whose server is gone
        return None


def _wrappers_of(parameters: Sequence[Tensor]) -> tuple[Any, bool]:
    """DDP's group, and whether they are a pipeline's stage. Neither shows on the model that is watched."""
    wanted = set(map(id, parameters))
    stages = sys.modules.get("torch.distributed.pipelining.stage")
    kinds = (DistributedDataParallel, *([stages._PipelineStageBase] if stages else []))
    group, is_stage = None, False
    for each in gc.get_objects():
        if issubclass(type(each), kinds) and vars(each).keys() & {"process_group", "submod"}:
            is_parallel = isinstance(each, DistributedDataParallel)
            if not wanted.isdisjoint(map(id, (each if is_parallel else each.submod).parameters())):
                group, is_stage = (each.process_group, is_stage) if is_parallel else (group, True)
    return group, is_stage


def _layout_of(gradients: Sequence[Any]) -> list[tuple[Any, ...]]:
    return [getattr(each, "_spec", _PLAIN).placements for each in gradients]


def _shard_place(gradient: Any, first_rank: int) -> Place:
    """Its mesh may be one of several that hold the same values. That of `first_rank` owns them."""
    package = "tensor" if torch.__version__ >= "2.5" else "_tensor"
    utilities = importlib.import_module(f"torch.distributed.{package}._utils")
    mesh, placements = gradient.device_mesh, gradient.placements
    coordinates = mesh.get_coordinate()
    if coordinates is None:
        return Place(is_replica=True)
    if any(each.is_partial() for each in placements):
        say_once(
            "some gradients are Partial, and watching runs no collective to sum them: "
            "each rank's term is recorded, and enters the norm, as it is"
        )
    _, offset = utilities.compute_local_shape_and_global_offset(gradient.shape, mesh, placements)
    is_replica = any(each.is_replicate() and at > 0 for each, at in zip(placements, coordinates, strict=True))
    is_replica = is_replica or first_rank not in mesh.mesh.flatten().tolist()
    if gradient.is_complex():
        return Place(is_replica, (*gradient.shape, 2), (*offset, 0))
    return Place(is_replica, tuple(gradient.shape), offset)


class Ranks:
    """Looks at the model at its first step, by when it has been wrapped or sharded."""

    def __init__(self, process_group: Any, replicated: bool, is_alone: bool) -> None:
        self.is_sharded = False
        self._group = process_group
        self._replicated = replicated
        self._is_alone = is_alone
        self._is_known = False
        self._has_dtensors = False
        self._first_rank = 0
        self._plain: Place | None = None  # of a gradient that is no DTensor; None leaves it to the library
        # By the id of what they describe, which they keep alive, and with the layout that they are for.
        self._known: dict[int, tuple[Group, object, bytes]] = {}
        self._partials: dict[int, tuple[object, object, list[int]]] = {}
        self._values: Tensor | None = None

    def describe(self, group: Group) -> Group:
        """The same gradients, each with its place in the whole model."""
        if not self._is_known:
            self._learn([each for each in group.tensors if isinstance(each, Tensor)])
        if self._plain is None:
            return group
        gradients = [each.grad for each in group.tensors] if self._has_dtensors else []
        layout = _layout_of(gradients)  # a gradient need not be laid out as its parameter is
        known = self._known.get(id(group))
        if known is None or known[1] != layout:
            places = pack_places(self._place_of(each) for each in group.tensors)
            known = self._known[id(group)] = group, layout, places
        if not self._has_dtensors:
            return group._replace(places=known[2])
        # Several times faster than converting each DTensor once it has been refused.
        shards = tuple([getattr(each, "_local_tensor", each) for each in gradients])
        return group._replace(tensors=shards, read_grad=False, places=known[2])

    def sum_partials(self, parameters: Sequence[Tensor]) -> None:
        """What the optimizer would do a moment later, so that the norm is that of the sums."""
        if not self._is_known:
            self._learn(parameters)
        if not self._has_dtensors:
            return
        layout = _layout_of([each.grad for each in parameters])
        known = self._partials.get(id(parameters))
        if known is None or known[1] != layout:
            partial = [
                at for at, placements in enumerate(layout) if any(each.is_partial() for each in placements)
            ]
            known = self._partials[id(parameters)] = parameters, layout, partial
        for at in known[2]:
            parameter: Any = parameters[at]
            parameter.grad = parameter.grad.redistribute(placements=parameter.placements)

    def agreement(self, device: torch.device) -> dict[str, Any]:
        """The keywords of `Run.submit` with which the ranks reach one verdict."""
        if self._group is None:
            return {}
        if self._values is None or self._values.device != device:
            self._values = torch.zeros(_native.REDUCE_COUNT, dtype=torch.float64, device=device)
        reduce = functools.partial(distributed.all_reduce, self._values, group=self._group)
        return {"reduce": reduce, "reduce_values": self._values}

    def _learn(self, parameters: Sequence[Tensor]) -> None:
        self._is_known = True
        meshes = [each.device_mesh for each in parameters if hasattr(each, "device_mesh")]
        self._has_dtensors = bool(meshes)
        self.is_sharded = self._has_dtensors or any(map(is_flattened, parameters))
        if not meshes and (self._is_alone or not _has_peers()):
            return
        replicas, is_stage = _wrappers_of(parameters) if _has_peers() else (None, False)
        given = self._group
        if given is None and _has_peers():
            self._group = distributed.group.WORLD if meshes or is_stage else replicas
        if is_stage or not self._replicated or (self.is_sharded and not meshes):
            # The ranks with these very parameters are those of DDP's group or the widest mesh.
            widest = max(meshes, key=lambda mesh: mesh.size(), default=None)
            self._first_rank = distributed.get_rank() if widest is None else int(widest.mesh.min())
        elif given is None and replicas is None and not meshes:
            return
        elif given is not None:
            self._first_rank = distributed.get_global_rank(given, 0)
        if replicas is not None and not meshes:
            self._first_rank = distributed.get_global_rank(replicas, 0)
        self._plain = Place(distributed.get_rank() != self._first_rank)

    def _place_of(self, parameter: Any) -> Place:
        assert self._plain is not None
        return (
            _shard_place(parameter.grad, self._first_rank)
            if hasattr(parameter.grad, "placements")
            else self._plain
        )
