"""Trains a small GPT-2 in float16 twice, for the dashboard's pictures: once well, and once into divergence.

The text is the Python standard library's source. The second run is resumed once, and its learning rate then
creeps up until the loss is NaN.
"""

import contextlib
import math
import sysconfig
from pathlib import Path

import torch
from transformers import GPT2Config, GPT2LMHeadModel

import libmonitor.torch

RATE, STEPS, RESUME_STEP, CREEP_STEP = 2e-3, 600, 200, 400
SOURCE = b"".join(file.read_bytes() for file in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
TEXT = torch.frombuffer(bytearray(SOURCE), dtype=torch.uint8).long()


def train(name: str, stretches: list[range], creeps: bool) -> None:
    torch.manual_seed(int(creeps))
    sizes = {"vocab_size": 256, "n_positions": 32, "n_embd": 48, "n_layer": 4, "n_head": 4}
    model = GPT2LMHeadModel(GPT2Config.from_dict({**sizes, "bos_token_id": 0, "eos_token_id": 0}))
    optimizer = torch.optim.AdamW(model.parameters(), RATE, fused=True)
    scale = 2.0**16
    for steps in stretches:
        scaler = libmonitor.torch.GradScaler(
            model, max_norm=1.0, name=name, step=steps.start, init_scale=scale, growth_interval=40
        )
        with scaler.run:
            for step in steps:
                creep = 2 ** (max(step - CREEP_STEP, 0) / 10) if creeps else 1
                optimizer.param_groups[0]["lr"] = RATE * creep
                batch = TEXT[torch.randint(len(TEXT) - 32, (8, 1)) + torch.arange(32)]
                with torch.autocast("cpu", torch.float16):
                    loss = model(batch, labels=batch).loss
                scaler.scale(loss).backward()
                scaler.step(optimizer)
                scaler.update()
                optimizer.zero_grad()
                if not math.isfinite(loss.item()) and scaler.get_scale() < 2**-8:
                    raise FloatingPointError(f"the loss is {loss.item()} at step {step}")
        scale = scaler.get_scale()


if __name__ == "__main__":
    train("gpt2-steady", [range(STEPS)], creeps=False)
    with contextlib.suppress(FloatingPointError):
        train("gpt2-lr-creep", [range(RESUME_STEP), range(RESUME_STEP, STEPS)], creeps=True)
