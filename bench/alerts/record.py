"""Trains small models, healthy and with planted faults, and saves each run as a trace for judge.py.

It needs PyTorch and scikit-learn, and not libmonitor: the traces are the same to every detector.
"""

import argparse
import math
import multiprocessing
import random
import traceback
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import workloads
from torch import Tensor, nn
from torch.nn import functional
from workloads import WORKLOADS, Adapted, Attention, Batch, Branch, Workload

FAULTS = {
    "gpt": ["bad-batch", "lr-jump", "lr-creep", "dead-layer"],
    "gpt-f16": ["scale-collapse", "nan-gradient", "underflow"],
    "lora": ["lr-jump"],
    "conv": ["bad-batch", "lr-jump", "lr-creep", "dead-layer", "detached", "nan-gradient"],
    "mlp": ["bad-batch", "lr-jump"],
    "embedding": ["bad-batch", "lr-jump", "dead-layer", "lr-zero"],
    "lstm": ["bad-batch", "lr-jump", "lr-creep", "detached"],
    "moe": ["lr-jump", "dead-layer"],
}
FLOAT16_SMALLEST_NORMAL = 2.0**-14
UPDATE_EVERY = 100  # as libmonitor.torch samples it


class Job(NamedTuple):
    workload: str
    fault: str
    seed: int
    steps: int
    folder: Path


def rate_factor(schedule: str, progress: float) -> float:
    if schedule == "cosine":
        return min(1e-3 + progress / 0.05, (1 + math.cos(math.pi * progress)) / 2)
    return 0.1 ** ((progress > 0.5) + (progress > 0.8)) if schedule == "steps" else 1.0


def fault_factor(fault: str, since: int) -> float:
    """Of the learning rate. A creep doubles it every 30 steps, up to 1,000 times."""
    if since < 0:
        return 1
    return {"lr-jump": 100, "lr-creep": min(2 ** (since / 30), 1000), "lr-zero": 0}.get(fault, 1)


def garbage(batch: Batch) -> Batch:
    inputs, targets = batch
    noise = torch.rand_like(inputs) if inputs.is_floating_point() else torch.randint_like(inputs, 256)
    return noise, torch.randint_like(targets, int(targets.max()) + 1)


def plant(fault: str, branch: Branch) -> None:
    with torch.no_grad():
        if fault == "dead-layer":
            branch.up.bias.fill_(-100)
        elif fault == "scale-collapse":  # the forward pass leaves float16's range
            branch.down.weight.mul_(3e4)
    branch.is_detached = fault == "detached"


def loss_of(model: nn.Module, batch: Batch, workload: Workload, device: str) -> Tensor:
    with torch.autocast(device, workload.dtype, enabled=workload.dtype is not None):
        logits = model(batch[0].to(device))
    return functional.cross_entropy(logits.float().flatten(0, -2), batch[1].to(device).flatten())


def adapt(model: nn.Module, workload: Workload, device: str, steps: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), 2e-3)
    for _ in range(steps):
        loss_of(model, workload.batch(), workload, device).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        optimizer.zero_grad()
    model.requires_grad_(False)
    for module in list(model.modules()):
        if isinstance(module, Attention):
            module.query, module.value = Adapted(module.query), Adapted(module.value)  # type: ignore[assignment]


class Trace:
    """Stays on the device until the end. Norms are of the stored, scaled gradients; -1 is an absent one."""

    def __init__(self, weights: dict[str, nn.Parameter], device: str) -> None:
        self.weights = weights
        self.sizes = torch.tensor([weight.numel() for weight in weights.values()])
        self.ends = (self.sizes.cumsum(0) - 1).to(device)
        self.rows: dict[str, list[Tensor]] = {
            key: [] for key in ("loss", "scale", "norm", "absent", "non_zero", "normal", "update_ratio")
        }

    def add(self, loss: Tensor, scale: Tensor) -> None:
        weights = self.weights.values()
        gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in weights]
        sizes = torch.cat([each.flatten() for each in gradients]).abs()
        row = {
            "loss": loss.detach(),
            "scale": scale,
            "norm": torch.stack(torch._foreach_norm(gradients, 2, torch.float64)),
            "absent": torch.tensor([each.grad is None for each in weights]),
            "non_zero": (sizes != 0).cumsum(0)[self.ends],
            "normal": (sizes >= FLOAT16_SMALLEST_NORMAL).cumsum(0)[self.ends],
        }
        for key, value in row.items():
            self.rows[key].append(value)

    def flat_weights(self) -> Tensor:
        return torch.cat([weight.detach().flatten() for weight in self.weights.values()]).double()

    def save(self, file: Path, fault_step: int) -> None:
        rows = {key: torch.stack(values).cpu().numpy() for key, values in self.rows.items()}
        non_zero, normal = (np.diff(rows[key], prepend=0) for key in ("non_zero", "normal"))
        norm = np.where(rows["absent"], -1, rows["norm"]).astype(np.float32)
        np.savez_compressed(
            part := file.with_suffix(".part.npz"),
            names=list(self.weights),
            sizes=self.sizes.numpy(),
            fault_step=fault_step,
            loss=rows["loss"],
            scale=rows["scale"],
            update_ratio=rows["update_ratio"],
            norm=(norm.view(np.uint32) & 0xFFFFE000).view(np.float32),  # three digits compress better
            zero_percent=np.round(100 - 100 * non_zero / self.sizes.numpy()).astype(np.uint8),
            underflow_percent=np.round(100 * (non_zero - normal) / non_zero.clip(1)).astype(np.uint8),
        )
        part.rename(file)


def train(job: Job) -> None:
    workload = WORKLOADS[job.workload]
    device = "cuda" if workload.wants_gpu and torch.cuda.is_available() else "cpu"
    draws = random.Random(f"{job.workload} {job.fault} {job.seed}")
    torch.manual_seed(draws.getrandbits(32))
    fault_step = 0 if job.fault == "underflow" else draws.randrange(job.steps * 3 // 10, job.steps * 6 // 10)
    model = workload.model().to(device)
    if workload.adapts:
        adapt(model, workload, device, job.steps // 5)
    weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    optimizer: torch.optim.Optimizer = (
        torch.optim.AdamW(weights.values(), fused=True)
        if workload.momentum is None
        else torch.optim.SGD(weights.values(), momentum=workload.momentum, weight_decay=5e-4)
    )
    # The underflow is that of a small fixed scale under a loss that was averaged once too often.
    start, interval, weight = (2, 10**9, 1 / 2048) if job.fault == "underflow" else (2.0**24, 200, 1)
    scaler = torch.amp.GradScaler(
        device, init_scale=start, growth_interval=interval, enabled=workload.dtype is torch.float16
    )
    trace, one = Trace(weights, device), torch.ones((), device=device)
    for step in range(job.steps):
        since = step - fault_step
        rate = (
            workload.rate * rate_factor(workload.schedule, step / job.steps) * fault_factor(job.fault, since)
        )
        optimizer.param_groups[0]["lr"] = rate
        batch = workload.batch()
        if workload.adapts:
            batch = batch[0][:2], batch[1][:2]
        if since == 0:
            plant(job.fault, model.branch)  # type: ignore[arg-type]
            batch = garbage(batch) if job.fault == "bad-batch" else batch
        loss = loss_of(model, batch, workload, device) * weight
        if job.fault == "nan-gradient" and since >= 0:  # the root of 0: a finite loss with no derivative
            loss = loss + (0 * weights["head.bias"]).square().sum().sqrt()
        scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
        trace.add(loss, scaler.scale(one))
        if workload.max_norm is not None:
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(weights.values(), workload.max_norm)
        before = trace.flat_weights() if step % UPDATE_EVERY == 0 else None
        scaler.step(optimizer)
        if before is not None:
            trace.rows["update_ratio"].append((trace.flat_weights() - before).norm() / before.norm())
        scaler.update()
        optimizer.zero_grad()
    trace.save(job.folder / f"{job.workload}_{job.fault}_{job.seed}.npz", fault_step)


def attempt(job: Job) -> None:
    """One run that fails does not cost the others."""
    try:
        train(job)
    except Exception:
        print(job, traceback.format_exc(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument(
        "--processes", type=int, default=1, help="for the GPU's runs, and again for the CPU's"
    )
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    for load in (workloads.characters, workloads.words, workloads.digits):
        load()  # once, before the fork
    jobs = [
        Job(workload, fault, seed, options.steps, options.folder)
        for seed in range(options.seeds)
        for workload, faults in FAULTS.items()
        for fault in ["healthy", *faults]
    ]
    pools = [multiprocessing.get_context("fork").Pool(options.processes) for _ in range(2)]
    for job in jobs:
        pools[WORKLOADS[job.workload].wants_gpu].apply_async(attempt, [job])
    for pool in pools:
        pool.close()
        pool.join()


if __name__ == "__main__":
    main()
