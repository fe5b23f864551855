"""Runs whose figures the tests know."""

import numpy as np

import libmonitor

LAYERS = [f"blocks.{block}.{part}.weight" for block in range(3) for part in ("attn", "mlp")]
NAMES = ["embed.weight", *LAYERS, "head.weight"]
SHAPE = (16, 32)
SPIKE_STEP, SPIKE_TENSOR = 120, "blocks.1.mlp.weight"
NAN_STEP, NAN_TENSOR, NAN_PLACE = 160, "blocks.2.attn.weight", (5, 7)
BACKOFF_STEP = NAN_STEP
STEPS = 200


def gradients(step):
    """Unscaled. The head's are all negative, and the embedding's all positive with a row of zeros."""
    random = np.random.default_rng(step)
    values = {name: random.normal(0, 1e-3, SHAPE).astype(np.float32) for name in NAMES}
    values["head.weight"] = -np.abs(values["head.weight"])
    values["embed.weight"] = np.abs(values["embed.weight"])
    values["embed.weight"][3] = 0
    return values


def loss(step):
    return 2 + 100 / (50 + step)


def scale(step):
    return 1024.0 if step <= BACKOFF_STEP else 512.0


def troubled_gradients(step):
    values = gradients(step)
    if step == SPIKE_STEP:
        values[SPIKE_TENSOR] *= 1000
    if step == NAN_STEP:
        values[NAN_TENSOR][NAN_PLACE] = np.nan
    return values


def record_troubled(name, config):
    with libmonitor.Run(name, config=config) as run:
        for step in range(STEPS):
            scaled = {key: value * scale(step) for key, value in troubled_gradients(step).items()}
            run.step(scaled, loss=loss(step), loss_scale=scale(step))


def train(run, steps):
    for step in steps:
        run.step(gradients(step), loss=loss(step) + 1, step=step)


def record_calm(name, steps, **options):
    with libmonitor.Run(name, **options) as run:
        train(run, range(steps))
