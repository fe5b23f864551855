"""The stories of a small real model with planted faults."""

import pytest
import torch
from torch import nn

from libmonitor.torch import watch


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.mid, self.side = nn.Embedding(100, 16), nn.Linear(32, 48), nn.Linear(32, 48)
        self.head = nn.Linear(48, 100)

    def forward(self, tokens, fault):
        hidden = self.embed(tokens).flatten(1)
        mid, side = self.mid(hidden), self.side(hidden)
        if fault == "sqrt":  # finite forward, NaN backward, from one unit
            mid = mid + (mid[:, 5:6] * 0).sqrt()
        return self.head(mid.relu() + (side.detach() if fault == "detach" else side).relu())


def train(name, fault, device="cpu", half=False):
    torch.manual_seed(0)
    model = Net().to(device)
    optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9)
    scaler = torch.amp.GradScaler(device, 2.0**24, enabled=half)
    with watch(model, optimizer, scaler=scaler if half else None, name=name) as run:
        for step in range(110):
            tokens = torch.randint(100, (64, 2), device=device)
            if fault == "lr" and step == 60:
                optimizer.param_groups[0]["lr"] = 20.0
            with torch.autocast(device, torch.float16, enabled=half):
                loss = nn.functional.cross_entropy(model(tokens, step >= 60 and fault), tokens[:, 0])
            run.log(loss=loss)
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()


def words(story):
    return "\n".join(line for section in story["sections"] for line in section["lines"])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_nan_from_one_unit_is_placed_and_not_blamed_on_the_scale(monitorctl, device):
    train("sqrt", "sqrt", device, half=True)
    (story,) = monitorctl("explain", "sqrt")
    assert (story["finding"], story["last_healthy_step"], story["first_step"]) == ("non_finite", 59, 60)
    (damage,) = [row for row in story["damage"] if row["tensor"] == "mid.weight"]
    assert damage["axes"][0]["worst"] == [{"index": 5, "share": 1}]
    assert "NaN at every scale" in words(story) and "just after mid.bias" in words(story)
    assert monitorctl("explain", "sqrt", "--step", 0)[0]["headline"].endswith("the loss scale was too high.")


def test_a_jump_of_the_learning_rate_is_named_before_the_nan_that_it_causes(monitorctl):
    train("lr", "lr")
    (story,) = monitorctl("explain", "lr")
    assert story["finding"] == "non_finite" and 60 <= story["first_step"] <= 62
    assert "Step 60: lr went from 0.05 to 20." in words(story)


def test_a_detached_branch_is_named(monitorctl):
    train("detach", "detach")
    (story,) = monitorctl("explain", "detach")
    assert story["headline"] == "There has been no gradient for side.weight and side.bias since step 60."
