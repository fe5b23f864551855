"""A small real model, and what the tests of libmonitor.torch share."""

import math

import pytest
import torch
from torch import nn

import libmonitor

on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])


def make_model(device="cpu"):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 32), nn.LayerNorm(32), nn.GELU(), nn.Linear(32, 4)).to(device)


def loss_of(model, seed, float16=False):
    device = next(model.parameters()).device
    inputs = torch.randn(16, 8, generator=torch.Generator().manual_seed(seed)).to(device)
    with torch.autocast(device.type, torch.float16, enabled=float16):
        return nn.functional.cross_entropy(model(inputs), inputs[:, :4].argmax(1))


def train(model, optimizer, steps=1):
    for step in range(steps):
        optimizer.zero_grad()
        loss_of(model, step).backward()
        optimizer.step()


def sgd(module, **options):
    return torch.optim.SGD(module.parameters(), lr=0.1, **options)


def norm_of(module):
    """In float64 on the host."""
    gradients = [each.grad for each in module.parameters() if each.grad is not None]
    return math.hypot(*(value for each in gradients for value in each.flatten().tolist()))


def steps_of(run):
    run.close()
    return libmonitor.history(run)


def tensors_of(run, step=None):
    columns = libmonitor.history(run, "tensors", step=step)
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return {row["name"]: row for row in rows}


def assert_same_weights(model, reference, rtol=0.0, atol=0.0):
    torch.testing.assert_close(model.state_dict(), reference.state_dict(), rtol=rtol, atol=atol)


def finite_or_none(norm):
    return float(norm) if math.isfinite(norm) else None


def near(figures, rel):
    """As pytest.approx, which takes no None beside a relative tolerance."""
    return [None if figure is None else pytest.approx(figure, rel=rel) for figure in figures]
