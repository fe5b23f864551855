"""Times what a job adds to one rank's step, on that rank's FSDP2 shards of Llama 3 8B's gradients.

PyTorch's fake process group gives the DTensors of a job of any size. The scaler's all-reduce is a real one,
over NCCL or gloo, in a group of this rank alone: it has the launch's cost and none of the network's.
"""

import argparse
import math
import os
from typing import Any

import torch
import torch_models as models
from pytorch_step import WARM_UP_S, Bench, Idle
from torch import distributed, nn
from torch._C._distributed_c10d import HashStore
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Shard
from torch.testing._internal.distributed import fake_pg  # noqa: F401 - registers the back end

import libmonitor
from libmonitor.torch import GradScaler, watch


def shards(world: int, device: str) -> nn.Module:
    """Those of rank 0."""
    mesh = init_device_mesh(device, (world,))
    model = nn.ParameterList()
    for whole in models.llama(8, torch.bfloat16, "cpu" if device == "cpu" else "meta").parameters():
        rows = -(-len(whole) // world)
        values = torch.randn(rows, *whole.shape[1:], dtype=whole.dtype, device=device) * 1e-3
        gradient = DTensor.from_local(values, mesh, [Shard(0)], shape=whole.shape, stride=whole.stride())
        model.append(nn.Parameter(torch.zeros_like(gradient)))
        model[-1].grad = gradient
    return model


def local_norm(model: nn.Module) -> float:
    gradients: list[Any] = [each.grad for each in model.parameters()]
    return math.hypot(*(each.to_local().double().norm().item() for each in gradients))


class IdleFused(Idle):
    _step_supports_amp_scaling = True


def times(bench: Bench, work: Any) -> str:  # noqa: ANN401
    until_done = bench.median_ms(work, WARM_UP_S)
    host = sorted(bench.once_ms(work, until_done=False) for _ in range(25))[12]
    return f"{until_done:.3f} | {host:.3f}"


def time_job(bench: Bench, world: int) -> None:
    distributed.init_process_group("fake", store=HashStore(), rank=0, world_size=world)
    alone = distributed.new_group(
        [0], backend="nccl" if bench.device == "cuda" else "gloo", use_local_synchronization=True
    )
    model = shards(world, bench.device)
    optimizer = IdleFused(model)
    for placement in ("in_process", "auto"):
        options: dict[str, Any] = {"name": "shards", "job": f"{world} {placement}", "placement": placement}
        with watch(model, optimizer, **options):
            watching = times(bench, optimizer.step)
        scaler = GradScaler(model, enabled=False, process_group=alone, **{**options, "name": "scaled shards"})
        with scaler.run:
            scaling = times(bench, lambda: scaler.step(optimizer))  # noqa: B023
        steps = libmonitor.history(f"{scaler.run.id}@0")
        if not math.isclose(scaler.grad_norm or 0, local_norm(model), rel_tol=1e-5):
            raise SystemExit(f"the norm is {scaler.grad_norm}, and should be {local_norm(model)}")
        print(f"| {world} | {steps['placement'][-1]} | {watching} | {scaling} |", flush=True)
    distributed.destroy_process_group()


def time_copies(bench: Bench) -> None:
    workload = models.gpt2(bench.device)
    optimizer = torch.optim.AdamW(workload.model.parameters(), fused=True)
    batch = workload.batch(2 if bench.tiny else 16)

    def step() -> None:
        workload.loss(batch).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        optimizer.zero_grad()

    print(f"\n| {workload.name} | A training step, ms |\n|---|---|")
    for before_reduce in (False, True):
        with watch(workload.model, optimizer, before_reduce=before_reduce):
            print(
                f"| before_reduce={before_reduce} | {bench.median_ms(step, WARM_UP_S, 15):.2f} |", flush=True
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="try it on tiny tensors")
    bench = Bench("cpu" if parser.parse_args().cpu else "cuda")
    os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
    print("| Ranks | Scanned | watch, ms | on the host | GradScaler, ms | on the host |")
    print("|---|---|---|---|---|---|")
    for world in (8, 1024):
        time_job(bench, world)
    time_copies(bench)


if __name__ == "__main__":
    main()
