"""Two trainers whose every update rests on the verdict, and which also run with no libmonitor at all.

The verdict skips a step, moves the loss scale and clips. Clipping is by a power of two, so that a norm which
is right to 1e-6 gives the same bits as the exact one.
"""

import math
import random
import time
import zlib

import numpy as np
from campaign_support import shared_array

import libmonitor

NAMES = ("0.weight", "1.weight", "2.weight", "3.weight")
GROWTH_INTERVAL = 8
MARKED_LOSS = 1e9
# What a trainer notes of each step. Only an unmonitored one fills in `norms`.
STEP = np.dtype(
    [
        ("scale", "f8"),
        ("next_scale", "f8"),
        ("norm", "f8"),
        ("weights", "i8"),
        ("norms", "f8", len(NAMES)),
        ("began", "f8"),
        ("ended", "f8"),
    ]
)


def planted(step):
    """The tensor and the index of the step's NaN, or None. Two in 20 steps keep the scale from drifting."""
    if step % 20 not in random.Random(step // 20).sample(range(4), 2):
        return None
    return step % len(NAMES), step * 7919 % 65536


def is_marked(step):
    """Whether the step's logged loss is one that raises an alert."""
    return step % 101 == 50


def logged_loss(step):
    return MARKED_LOSS if is_marked(step) else 1.0


def loudness(step):
    return (0.3, 1.0, 7.0)[step % 3]


class NumpyTraining:
    burst = 1
    max_norm = 1.0

    def __init__(self, _device):
        width, rng = 320, np.random.default_rng(0)
        self.weights = [rng.standard_normal((width, width), "f4") / 16 for _ in NAMES]
        self.gradients = [np.empty_like(weight) for weight in self.weights]
        self.batches = rng.standard_normal((61, 2, 4, width), "f4")
        self.run, self.scale, self.clean_steps = None, 1024.0, 0

    def prepare(self):
        self.gradients = list(shared_array((len(NAMES), *self.weights[0].shape)))
        scaler = libmonitor.LossScaler(init_scale=self.scale, growth_interval=GROWTH_INTERVAL)
        self.scaler = np.frombuffer(bytes(scaler), "u1").copy()

    def open(self, **options):
        self.run = libmonitor.Run(watch_only=False, **options)

    def close(self):
        self.run.close()

    def advance(self, step, rows):
        row = rows[0]
        self.backward(step)
        row["scale"], row["began"] = self.scale, time.monotonic()
        norm = self.ask_library(step) if self.run else self.judge_alone(row)
        row["norm"], row["next_scale"], row["ended"] = norm, self.scale, time.monotonic()
        if not math.isnan(norm):
            clip = 2.0 ** -max(0, math.ceil(math.log2(norm / self.max_norm)))
            for weight, gradient in zip(self.weights, self.gradients, strict=True):
                gradient *= np.float32(2**-5 * clip / row["scale"])  # and so a late scan sees other values
                weight -= gradient
        row["weights"] = zlib.crc32(np.array([weight.view("i8").sum() for weight in self.weights]))

    def backward(self, step):
        inputs, targets = self.batches[step % len(self.batches)]
        layers = [inputs]
        for weight in self.weights:
            layers.append(np.tanh(layers[-1] @ weight))
        targets = np.roll(targets, step)
        error = (layers[-1] - targets) * np.float32(self.scale * loudness(step) / 256)
        for place in reversed(range(len(NAMES))):
            error *= 1 - layers[place + 1] ** 2
            np.matmul(layers[place].T, error, out=self.gradients[place])
            error = error @ self.weights[place].T
        if nan := planted(step):
            self.gradients[nan[0]].flat[nan[1]] = np.nan

    def ask_library(self, step):
        self.run.submit([libmonitor.Group(NAMES, self.gradients)], loss=logged_loss(step), scaler=self.scaler)
        verdict = self.run.wait_verdict()
        self.run.update_scaler()
        assert (verdict.step, verdict.found_inf) == (step, verdict.grad_norm is None), verdict
        self.scale = libmonitor.LossScaler.from_bytes(self.scaler.tobytes()).scale
        return math.nan if verdict.found_inf else verdict.grad_norm

    def judge_alone(self, row):
        squares = [np.square(gradient, dtype="f8") for gradient in self.gradients]
        row["norms"] = [math.sqrt(np.nansum(each)) / self.scale for each in squares]
        norm = math.sqrt(sum(each.sum() for each in squares)) / self.scale
        self.clean_steps = 0 if math.isnan(norm) else self.clean_steps + 1
        if math.isnan(norm):
            self.scale /= 2
        elif self.clean_steps % GROWTH_INTERVAL == 0:
            self.scale *= 2
        return norm


class TorchTraining:
    """Our GradScaler against PyTorch's. The host runs a burst of steps ahead of the device."""

    burst = 3

    def __init__(self, device):
        import torch

        self.torch, self.device = torch, device
        # On a GPU, each gradient is large enough to be missed in the card's free memory.
        self.width = 8192 if device == "cuda" else 256
        self.max_norm = 0.1 * math.sqrt(self.width)
        torch.manual_seed(0)
        layers = [torch.nn.Linear(self.width, self.width, bias=False, device=device) for _ in NAMES]
        self.model = torch.nn.ModuleList(layers)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=2**-8, momentum=0.5, fused=True)
        self.settings = {"device": device, "init_scale": 1024.0, "growth_interval": GROWTH_INTERVAL}
        self.scaler, self.is_watched = torch.amp.GradScaler(**self.settings), False

    def prepare(self):
        import libmonitor.torch  # noqa: F401

    def open(self, **options):
        self.scaler = libmonitor.torch.GradScaler(self.model, **self.settings, **options)
        self.is_watched = True

    def close(self):
        self.scaler.run.close()

    def advance(self, step, rows):
        rows["began"] = time.monotonic()
        noted = [self.step(step + ahead) for ahead in range(self.burst)]
        for row, values in zip(rows, noted, strict=True):
            for field, value in values.items():
                row[field] = value.tolist()
        rows["ended"] = time.monotonic()

    def step(self, step):
        torch, scaler = self.torch, self.scaler
        values, targets = torch.randn(2, 16, self.width, device=self.device)
        for layer in self.model:
            values = torch.tanh(layer(values))
        scaler.scale((values - targets).square().sum() * (loudness(step) / math.sqrt(self.width))).backward()
        gradients = [layer.weight.grad for layer in self.model]
        if nan := planted(step):
            gradients[nan[0]].view(-1)[nan[1] : nan[1] + 1].fill_(math.nan)
        one = torch.ones((), device=self.device)
        noted = {"scale": scaler.scale(one)}
        if self.is_watched:
            scaler.run.log(loss=logged_loss(step))
        scaler.unscale_(self.optimizer)
        noted |= {"norm": scaler.grad_norm} if self.is_watched else self.judge_alone(gradients)
        octaves = torch.log2(noted["norm"].double() / self.max_norm).ceil().clamp(min=0).nan_to_num(0)
        torch._foreach_mul_(gradients, torch.exp2(-octaves).float())
        scaler.step(self.optimizer)
        scaler.update()
        self.optimizer.zero_grad()
        bits = sum(layer.weight.detach().view(torch.int64).sum() for layer in self.model)
        return {**noted, "next_scale": scaler.scale(one), "weights": bits}

    def judge_alone(self, gradients):
        torch = self.torch
        norms = torch.stack(
            [torch.linalg.vector_norm(g.nan_to_num(0), dtype=torch.float64) for g in gradients]
        )
        has_nan = torch.stack([gradient.isnan().any() for gradient in gradients]).any()
        return {"norms": norms, "norm": torch.linalg.vector_norm(norms).masked_fill(has_nan, math.nan)}
