"""The model and data that the ranks of job_script.py share with the single process that checks them."""

import torch
from torch import nn

BATCH = 24
STEPS = 8
BAD_STEP = 5
BAD_TENSOR, BAD_AT = "up.weight", (9, 4)  # in the last rank's shard
MAX_NORM = 0.05


class Model(nn.Module):
    """Its rows do not divide by four, `gain` has fewer than there are ranks, and the head is tied."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embed = nn.Embedding(13, 6)
        self.up = nn.Linear(6, 10)
        self.down = nn.Linear(10, 6)
        self.gain = nn.Parameter(torch.ones(1, 6))
        self.head = nn.Linear(6, 13, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, tokens):
        hidden = self.embed(tokens)
        hidden = hidden + self.down(self.up(hidden).tanh())
        return self.head(hidden * self.gain)


def layers():
    """One for each stage of a pipeline."""
    torch.manual_seed(0)
    return nn.Sequential(*(nn.Linear(3, 3) for _ in range(4)))


def loss_of(model, step, device, part=0, parts=1):
    tokens = torch.randint(13, (BATCH,), generator=torch.Generator().manual_seed(step))
    tokens = tokens.chunk(parts)[part].to(device)
    return nn.functional.cross_entropy(model(tokens), (tokens * 5 + 1) % 13)


def optimizer_for(model, **options):
    # With the usual eps, the rounding of a tiny gradient would decide a whole update.
    return torch.optim.AdamW(model.parameters(), lr=0.05, eps=0.01, **options)
