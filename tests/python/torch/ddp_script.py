"""Knows nothing of libmonitor. Two ranks train with accumulation, torch.compile and float16."""

import json
import os
import sys
from contextlib import nullcontext

import torch
from torch import distributed, nn
from torch.nn.utils import clip_grad_norm_

device, rendezvous, rank = sys.argv[1], sys.argv[2], int(os.environ["RANK"])
distributed.init_process_group("gloo", init_method=f"file://{rendezvous}", rank=rank, world_size=2)
torch.manual_seed(0)
layers = nn.Sequential(nn.Linear(7, 33), nn.GELU(), nn.Linear(33, 3)).to(device)
parallel = nn.parallel.DistributedDataParallel(layers, gradient_as_bucket_view=True)
model = torch.compile(parallel, backend="aot_eager")
optimizer = torch.optim.AdamW(model.parameters())
scaler = torch.amp.GradScaler(device, init_scale=1024.0)
torch.manual_seed(1 + rank)

norms, losses = [], []
for step in range(6):
    losses.append(0.0)
    for micro_batch in range(3):
        with parallel.no_sync() if micro_batch < 2 else nullcontext():
            with torch.autocast(device, torch.float16):
                loss = model(torch.randn(16, 7, device=device)).float().square().mean() / 3
            if (step, micro_batch, rank) == (2, 0, 1):
                loss = loss * 1e6  # overflows on this rank only
            scaler.scale(loss).backward()
            losses[-1] += loss.item()
    scaler.unscale_(optimizer)
    norms.append(clip_grad_norm_(model.parameters(), 0.01).item())
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()
print(json.dumps({"norms": norms, "losses": losses}))
distributed.destroy_process_group()
