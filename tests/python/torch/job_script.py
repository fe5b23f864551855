"""One rank of the job in job_test.py. It trains once for each case, and writes down what it saw."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import torch
from job_model import BAD_AT, BAD_STEP, MAX_NORM, STEPS, Model, layers, loss_of, optimizer_for
from torch import distributed
from torch.distributed.fsdp import fully_shard
from torch.distributed.pipelining import PipelineStage, ScheduleGPipe
from torch.distributed.tensor import DeviceMesh, DTensor, Partial, Replicate, init_device_mesh
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel

import libmonitor.torch

DEVICE, FOLDER = sys.argv[1], Path(sys.argv[2])
RANK, WORLD = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
IS_LAST = RANK == WORLD - 1
OPTIONS = {"placement": "daemon"} if DEVICE == "cuda" else {}


def local(tensor):
    return getattr(tensor, "_local_tensor", tensor)


def ddp():
    return DistributedDataParallel(Model().to(DEVICE), gradient_as_bucket_view=True)


def fsdp():
    return fully_shard(Model().to(DEVICE), mesh=DeviceMesh.from_group(distributed.group.WORLD, DEVICE))


def tensor_parallel(mesh):
    return parallelize_module(Model(), mesh, {"up": ColwiseParallel(), "down": RowwiseParallel()})


def collectives():
    return distributed.group.WORLD._get_sequence_number_for_group()


def signal_daemon(number):
    status = subprocess.run(["monitorctl", "status", "--json"], check=True, capture_output=True).stdout
    pid = json.loads(status)[0]["pid"]
    os.kill(pid, number)
    return pid


def train(model, scaler=None, *, fused=False, part=(RANK, WORLD), weigh=lambda step: 1, tamper=None):
    optimizer = optimizer_for(model, fused=fused or None)
    seen = {"collectives": -collectives(), "moved": [], "norms": [], "scales": []}
    for step in range(STEPS):
        before = [local(each).clone() for each in model.parameters()]
        loss = loss_of(model, step, DEVICE, *part) * weigh(step)
        (scaler.scale(loss) if scaler else loss).backward()
        if tamper:
            tamper(step)
        if scaler:
            scaler.step(optimizer)
            scaler.update()
            seen["norms"].append(scaler.grad_norm.item())
            seen["scales"].append(scaler.get_scale())
        else:
            optimizer.step()
        optimizer.zero_grad()
        now = map(local, model.parameters())
        seen["moved"].append(not all(map(torch.equal, before, now)))
    seen["collectives"] += collectives()
    seen["weights"] = [local(each).flatten().tolist() for each in model.parameters()]
    return seen


def watched(name, model, options=(), **training):
    with libmonitor.torch.watch(model, name=name, **OPTIONS, **dict(options)):
        return train(model, **training)


def scaler_for(name, model, **options):
    return libmonitor.torch.GradScaler(model, 1024.0, max_norm=MAX_NORM, name=name, **OPTIONS, **options)


def scaled(name, model, **training):
    scaler = scaler_for(name, model)
    with scaler.run:
        return train(model, scaler, **training)


def infinity_before_all_reduce():
    model, passes = ddp(), iter(range(STEPS))

    def plant(gradient):
        if next(passes) == BAD_STEP and IS_LAST:
            gradient = gradient.clone()
            gradient[BAD_AT] = torch.inf
        return gradient

    model.module.up.weight.register_hook(plant)
    scaler = scaler_for("ddp-inf", model, before_reduce=True)
    return train(model, scaler), scaler


def infinity_in_a_shard(name, disturb=lambda step: None):
    model = fsdp()

    def plant(step):
        disturb(step)
        if step == BAD_STEP and IS_LAST:
            local(model.up.weight.grad)[-1, BAD_AT[1]] = torch.inf

    return scaled(name, model, fused=True, tamper=plant)


def lose_daemon():
    """The last rank's daemon is stopped for a step, and then killed."""
    stopped = []

    def disturb(step):
        if IS_LAST and step == 2:
            stopped.append(signal_daemon(signal.SIGSTOP))
        if IS_LAST and step == 4:
            os.kill(stopped[0], signal.SIGKILL)

    return infinity_in_a_shard("fsdp-killed", disturb)


def corrupt_a_replica():
    model = ddp()

    def flip(step):
        if step == STEPS - 1 and RANK == 1:
            model.module.down.weight.grad[2, 3] *= -1

    return watched("ddp-corrupt", model, tamper=flip)


def partial_gradient():
    """As under sequence parallelism: each rank has a term of the gradient, which is 1 + 2 + ... in all."""
    mesh = DeviceMesh.from_group(distributed.group.WORLD, DEVICE)
    model = torch.nn.ParameterList([DTensor.from_local(torch.zeros(4), mesh, [Replicate()])])
    model[0].grad = DTensor.from_local(torch.full((4,), RANK + 1.0), mesh, [Partial()])
    scaler = libmonitor.torch.GradScaler(model, enabled=False, name="partial")
    with scaler.run:
        scaler.step(optimizer_for(model))
    return scaler.grad_norm.item()


def pipeline():
    model = layers()[RANK : RANK + 1]
    stage = PipelineStage(model, RANK, WORLD, torch.device("cpu"))
    schedule = ScheduleGPipe(stage, 4, loss_fn=torch.nn.functional.mse_loss)
    scaler = libmonitor.torch.GradScaler(model, enabled=False, name="pipeline")
    with scaler.run:
        schedule.step(*[torch.ones(4, 3)] * (RANK == 0), target=torch.zeros(4, 3) if IS_LAST else None)
        scaler.step(optimizer_for(model))
    return scaler.grad_norm.item()


def cases():
    yield "ddp-plain", train(ddp())
    yield "ddp", watched("ddp", ddp(), {"before_reduce": True})
    yield "fsdp-plain", train(fsdp())
    yield "fsdp", watched("fsdp", fsdp())
    yield "fsdp-inf", infinity_in_a_shard("fsdp-inf")
    yield "fsdp-killed", lose_daemon()
    yield "ddp-corrupt", corrupt_a_replica()
    loud = {"weigh": lambda step: 1000 if IS_LAST and step >= BAD_STEP else 1}
    yield "ddp-loud", watched("ddp-loud", ddp(), {"before_reduce": True}, **loud)
    if WORLD == 4:
        mesh = init_device_mesh(DEVICE, (2, 2), mesh_dim_names=("data", "tensor"))
        yield "tensor", scaled("tensor", tensor_parallel(mesh["tensor"]), part=(0, 1))
        both = fully_shard(tensor_parallel(mesh["tensor"]), mesh=mesh["data"])
        yield "fsdp-tensor", scaled("fsdp-tensor", both, part=(RANK // 2, 2))
        yield "hybrid", watched("hybrid", fully_shard(Model(), mesh=mesh))
        yield "partial", partial_gradient()
        yield "pipeline", pipeline()


def main():
    if DEVICE == "cuda":
        torch.cuda.set_device(0)
    distributed.init_process_group("gloo", f"file://{FOLDER}/store", rank=RANK, world_size=WORLD)
    seen = dict(cases())
    seen["ddp-inf"], scaler = infinity_before_all_reduce()
    (FOLDER / f"{RANK}.part").write_text(json.dumps(seen))
    (FOLDER / f"{RANK}.part").rename(FOLDER / f"{RANK}.json")
    # The last run stays open while the test looks at it.
    launcher = os.getppid()
    while not (FOLDER / "done").exists() and os.getppid() == launcher:
        time.sleep(0.1)
    scaler.run.close()
    distributed.destroy_process_group()


main()
