"""A DDP job for the dashboard's picture of ranks: torchrun --standalone --nproc-per-node 4 job.py

Rank 2's data goes bad: its inputs grow, and then one batch holds an infinity.
"""

import torch
from torch import distributed, nn

import libmonitor.torch

STEPS, DRIFT_STEP, BAD_STEP, BAD_RANK = 160, 80, 140, 2

distributed.init_process_group("gloo")
torch.manual_seed(0)
truth = torch.randn(32, 4) / 6
model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 4)))
optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
scaler = libmonitor.torch.GradScaler(
    model, max_norm=1.0, name="ddp-bad-shard", enabled=False, before_reduce=True
)
torch.manual_seed(distributed.get_rank())
with scaler.run:
    for step in range(STEPS):
        inputs = torch.randn(16, 32)
        targets = inputs @ truth
        if distributed.get_rank() == BAD_RANK:
            inputs *= 2 ** (max(step - DRIFT_STEP, 0) / 20)
            inputs[0, 5] = torch.inf if step == BAD_STEP else inputs[0, 5]
        scaler.scale(nn.functional.mse_loss(model(inputs), targets)).backward()  # type: ignore[no-untyped-call]
        scaler.step(optimizer)
        optimizer.zero_grad()
distributed.destroy_process_group()
