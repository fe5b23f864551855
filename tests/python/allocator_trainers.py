"""Trainers for test_allocators.py, a process each, since an allocator is chosen when its framework starts.

Usage: allocator_trainers.py FRAMEWORK RUN PLACEMENT. Each step records its framework's own float64 norm as
the scalar `expected`. The last line printed is JSON: how much the framework freed at the end, and how much
of that came back.
"""

import json
import sys
import time

import numpy as np

import libmonitor

STEPS = 120  # in each of two phases, after which the framework gives its cache back


def pace():
    time.sleep(0.02)  # so that a phase outlasts the start of a worker


def two_phases(step, empty_cache, free_bytes):
    for _ in range(2):
        for number in range(STEPS):
            step(number)
            pace()
        before = free_bytes()
        freed = empty_cache()
    deadline = time.monotonic() + 4  # well before the worker would leave an idle trainer
    while free_bytes() - before < freed and time.monotonic() < deadline:
        pace()
    return {"freed": freed, "returned": free_bytes() - before}


def train_torch(run):
    import torch

    device, width = "cuda", 3072
    torch.manual_seed(0)
    # Each weight is larger than one of the 20 MiB chunks of an expandable segment.
    layers = [layer for _ in range(4) for layer in (torch.nn.Linear(width, width), torch.nn.Tanh())]
    model = torch.nn.Sequential(*layers).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def step(number):
        batch = 256 * (1 + number % 3)  # activations of several sizes make the gradients move
        model(torch.randn(batch, width, device=device)).square().mean().backward()
        gradients = {name: parameter.grad for name, parameter in model.named_parameters()}
        expected = sum(gradient.double().square().sum() for gradient in gradients.values()).sqrt()
        run.step(gradients, scalars={"expected": expected})
        optimizer.step()
        optimizer.zero_grad(set_to_none=True)

    def empty_cache():
        torch.cuda.synchronize()
        run.step({"none": torch.zeros(1, device=device)}, scalars={"expected": 0})  # lets go of the gradients
        torch.cuda.synchronize()
        before = torch.cuda.memory_reserved()
        torch.cuda.empty_cache()
        return before - torch.cuda.memory_reserved()

    return two_phases(step, empty_cache, lambda: torch.cuda.mem_get_info()[0])


def train_cupy(run):
    import cupy

    pool = cupy.get_default_memory_pool()

    def step(number):
        gradients = [cupy.arange(count, dtype="float32") % (number + 2) for count in (1000, 8_000_000)]
        expected = cupy.sqrt(sum((gradient.astype("float64") ** 2).sum() for gradient in gradients))
        run.step(gradients, scalars={"expected": float(expected)})

    def empty_cache():
        cupy.cuda.Device().synchronize()
        run.step({"none": cupy.zeros(1, "float32")}, scalars={"expected": 0})
        cupy.cuda.Device().synchronize()
        before = pool.total_bytes()
        pool.free_all_blocks()
        return before - pool.total_bytes()

    return two_phases(step, empty_cache, lambda: cupy.cuda.Device().mem_info[0])


def train_jax(run):
    import jax

    def loss(weights, batch):
        return (jax.numpy.tanh(batch @ weights["w"] + weights["b"]) ** 2).mean()

    gradient_of = jax.jit(jax.grad(loss))
    weights = {"w": jax.numpy.eye(512), "b": jax.numpy.zeros(512)}
    for number in range(STEPS):
        gradients = gradient_of(weights, jax.random.normal(jax.random.key(number), (64, 512)))
        expected = np.sqrt(sum(np.square(np.asarray(leaf, "float64")).sum() for leaf in gradients.values()))
        run.step(gradients, scalars={"expected": float(expected)})
        pace()
    return {}  # its pool never shrinks


if __name__ == "__main__":
    framework, name, placement = sys.argv[1:]
    with libmonitor.Run(name, placement=placement, watch_only=False) as watched:
        print(json.dumps({"torch": train_torch, "cupy": train_cupy, "jax": train_jax}[framework](watched)))
