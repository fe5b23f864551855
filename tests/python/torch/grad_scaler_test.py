"""libmonitor.torch.GradScaler beside PyTorch's."""

import copy
import math
import pickle

import pytest
import torch
from torch import nn
from torch.nn.utils import clip_grad_norm_
from torch_support import (
    assert_same_weights,
    finite_or_none,
    loss_of,
    make_model,
    near,
    norm_of,
    on_each_device,
    sgd,
    steps_of,
)

import libmonitor
from libmonitor.torch import GradScaler, watch

# Not a power of two, so that unscaling rounds.
SETTINGS = {"init_scale": 3e6, "growth_factor": 2.5, "backoff_factor": 0.3, "growth_interval": 3}
each_optimizer = pytest.mark.parametrize("fused", [False, True])


def train(model, scaler, fused, own_clip=None):
    """Returns the scale after each step, whether the weights stood still, and the norms from `own_clip`."""
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01, fused=fused)
    scales, skips, norms = [], [], []
    for step in range(24):
        optimizer.zero_grad()
        scaler.scale(loss_of(model, step, float16=True)).backward()
        before = model[0].weight.clone()
        if own_clip is not None:
            scaler.unscale_(optimizer)
            norms.append(finite_or_none(clip_grad_norm_(model.parameters(), own_clip)))
        scaler.step(optimizer)
        scaler.update()
        scales.append(scaler.get_scale())
        skips.append(torch.equal(before, model[0].weight))
    return scales, skips, norms


def step(model, optimizer, scaler, factor=1.0):
    optimizer.zero_grad()
    scaler.scale(loss_of(model, 0) * factor).backward()
    scaler.step(optimizer)
    scaler.update()


@on_each_device
@each_optimizer
@pytest.mark.parametrize("own_clip", [None, 0.1])
def test_scales_skips_and_weights_are_pytorchs_bit_for_bit(device, fused, own_clip):
    reference, model = make_model(device), make_model(device)
    theirs, ours = torch.amp.GradScaler(device, **SETTINGS), GradScaler(model, **SETTINGS)
    scales, skips, norms = train(reference, theirs, fused, own_clip)
    assert train(model, ours, fused, own_clip) == (scales, skips, norms)
    assert_same_weights(model, reference)
    assert ours.state_dict() == theirs.state_dict()
    assert skips[0] and True in skips[skips.index(False) :]
    steps = steps_of(ours.run)
    assert steps["skipped"] == skips
    assert steps["loss_scale"][1:] == scales[:-1]


@on_each_device
@each_optimizer
def test_clipping_equals_pytorchs_to_rounding(device, fused):
    """With SGD and one float32 pass, since Adam would hide the factor and float16 would amplify rounding."""
    reference, model = make_model(device), make_model(device)
    theirs, ours = torch.amp.GradScaler(device), GradScaler(model, max_norm=0.5)
    their_optimizer, optimizer = sgd(reference, fused=fused), sgd(model, fused=fused)
    for factor in (10, 0.01, math.inf, 3, 1):
        their_optimizer.zero_grad()
        theirs.scale(loss_of(reference, 0) * factor).backward()
        theirs.unscale_(their_optimizer)
        norm = clip_grad_norm_(reference.parameters(), 0.5)
        theirs.step(their_optimizer)
        theirs.update()
        step(model, optimizer, ours, factor)
        assert [finite_or_none(ours.grad_norm)] == near([finite_or_none(norm)], rel=1e-5)
        assert_same_weights(model, reference, rtol=1e-5, atol=1e-7)


@on_each_device
@each_optimizer
def test_float16_training_with_clipping_keeps_pytorchs_scales_and_skips(device, fused):
    reference, model = make_model(device), make_model(device)
    scales, skips, _ = train(reference, torch.amp.GradScaler(device, **SETTINGS), fused, own_clip=0.1)
    assert train(model, GradScaler(model, max_norm=0.1, **SETTINGS), fused) == (scales, skips, [])
    assert_same_weights(model, reference, atol=1e-3)


@on_each_device
@each_optimizer
def test_disabled_it_still_clips_skips_and_records_and_needs_no_update(device, fused):
    model = make_model(device)
    optimizer, scaler = sgd(model, fused=fused), GradScaler(model, max_norm=0.5, enabled=False)
    moves, norms = [], []
    for factor in (10, math.nan, 10):
        before = nn.utils.parameters_to_vector(model.parameters())
        optimizer.zero_grad()
        loss = loss_of(model, 0) * factor
        assert scaler.scale(loss) is loss
        loss.backward()
        norms.append(finite_or_none(norm_of(model)))
        scaler.step(optimizer)
        moves.append((nn.utils.parameters_to_vector(model.parameters()) - before).norm().item())
    assert moves == pytest.approx([0.05, 0, 0.05], rel=1e-4)
    assert (scaler.get_scale(), scaler.state_dict()) == (1, {})
    steps = steps_of(scaler.run)
    assert steps["grad_norm"] == pytest.approx(norms)
    assert steps["skipped"] == [False, True, False]


def test_disabled_it_scans_before_the_loops_own_clipping():
    model = make_model()
    optimizer, scaler = sgd(model), GradScaler(model, enabled=False)
    norms = []
    for seed in range(3):
        optimizer.zero_grad()
        loss_of(model, seed).backward()
        norms.append(clip_grad_norm_(model.parameters(), 0.01).item())
        scaler.step(optimizer)
    assert steps_of(scaler.run)["grad_norm"] == pytest.approx(norms)


@on_each_device
@pytest.mark.parametrize("policy", ["megatron", "deepspeed", "constant"])
def test_a_policy_gives_the_hosts_scales_across_a_checkpoint(device, policy):
    settings = {"policy": policy, "init_scale": 1024.0, "growth_interval": 2}
    model = make_model(device)
    optimizer, scaler, host = sgd(model), GradScaler(model, **settings), libmonitor.LossScaler(**settings)
    for place, mark in enumerate("X.XX....XXX.."):
        if place == 2:
            state, scaler = scaler.state_dict(), GradScaler(model, **settings)
            scaler.load_state_dict(state)
        step(model, optimizer, scaler, math.inf if mark == "X" else 1.0)
        host.update(overflow=mark == "X")
        assert scaler.get_scale() == host.scale


@on_each_device
@each_optimizer
def test_a_spike_is_skipped_on_request_and_leaves_the_scale(device, fused):
    model = make_model(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, fused=fused)
    scaler = GradScaler(model, init_scale=8.0, spike_factor=10.0)
    for _ in range(40):
        step(model, optimizer, scaler)
    before = copy.deepcopy(model)
    step(model, optimizer, scaler, 100.0)
    assert_same_weights(model, before)
    step(model, optimizer, scaler)
    assert scaler.get_scale() == 8
    assert steps_of(scaler.run)["skipped"] == [False] * 40 + [True, False]


@on_each_device
def test_the_deepspeed_policy_gives_up_at_its_lowest_scale(device):
    model = make_model(device)
    optimizer, scaler = sgd(model), GradScaler(model, policy="deepspeed", init_scale=2.0, hysteresis=1)
    step(model, optimizer, scaler, math.inf)
    with pytest.raises(RuntimeError, match="min_scale"):
        for _ in range(2):  # a GPU's report may take one more step
            step(model, optimizer, scaler, math.inf)
    assert_same_weights(model, make_model(device))


def test_state_moves_between_the_two_scalers_and_through_pickle():
    model = make_model()
    optimizer, theirs, ours = sgd(model), torch.amp.GradScaler("cpu", **SETTINGS), GradScaler(model)
    state = {**theirs.state_dict(), "scale": 48.0, "_growth_tracker": 2}
    ours.load_state_dict(state)
    assert ours.state_dict() == state
    ours.set_growth_factor(4.0)
    step(model, optimizer, ours)
    theirs.load_state_dict(ours.state_dict())
    assert (theirs.get_scale(), theirs.get_growth_factor(), ours.get_growth_interval()) == (192, 4, 3)

    model, optimizer, copied = pickle.loads(pickle.dumps((model, optimizer, ours)))
    step(model, optimizer, copied, math.inf)
    assert copied.get_scale() == pytest.approx(192 * 0.3)
    copied.update(new_scale=2.0)
    assert (copied.get_scale(), ours.get_scale()) == (2, 192)


@on_each_device
def test_optimizers_that_share_a_backward_pass_share_a_clip(device):
    model = make_model(device)
    optimizers, scaler = [sgd(model[:2]), sgd(model[2:], fused=True)], GradScaler(model, max_norm=0.01)
    for seed in range(3):
        before = nn.utils.parameters_to_vector(model.parameters())
        model.zero_grad()
        scaler.scale(loss_of(model, seed)).backward()
        for optimizer in optimizers:
            scaler.step(optimizer)
        scaler.update()
        moved = nn.utils.parameters_to_vector(model.parameters()) - before
        assert moved.norm().item() == pytest.approx(0.001, rel=1e-3)
    assert steps_of(scaler.run)["step"] == [0, 1, 2]


def test_optimizers_that_take_turns_skip_alone_and_share_one_update():
    def run(make_scaler):
        model = nn.ModuleList([make_model(), make_model()])
        optimizers, scaler, scales = [sgd(half) for half in model], make_scaler(model), []
        for factors in [(1, 1), (math.inf, 1), (1, 1), (1, math.inf), (1, 1), (1, 1), (math.inf, math.inf)]:
            for half, optimizer, factor in zip(model, optimizers, factors, strict=True):
                optimizer.zero_grad()
                scaler.scale(loss_of(half, 0) * factor).backward()
                scaler.step(optimizer)
            scaler.update()
            scales.append(scaler.get_scale())
        return model, scales

    reference, expected = run(lambda _: torch.amp.GradScaler("cpu", growth_interval=2))
    model, scales = run(lambda model: GradScaler(model, growth_interval=2))
    assert scales == expected
    assert_same_weights(model, reference)


def test_an_overflow_in_gradients_that_nothing_clears_does_not_stop_training():
    model = make_model()
    optimizer, scaler = sgd(model[3]), GradScaler(model)
    for factor in (math.inf, 1, 1):
        step(model, optimizer, scaler, factor)
    assert steps_of(scaler.run)["skipped"] == [True, False, False]


@on_each_device
def test_sparse_gradients_are_unscaled_and_clipped_in_place(device):
    model = nn.Embedding.from_pretrained(torch.zeros(10, 2), freeze=False, sparse=True).to(device)
    optimizer, scaler = sgd(model), GradScaler(model, max_norm=1.0)
    scaler.scale(model(torch.tensor([1, 1, 3], device=device)).sum()).backward()
    scaler.step(optimizer)
    assert model.weight[[1, 3], 0].tolist() == pytest.approx([-0.2 / 10**0.5, -0.1 / 10**0.5], rel=1e-5)


def test_watching_a_scaled_model_joins_the_scalers_run():
    model = make_model()
    optimizer, scaler = (
        sgd(model),
        GradScaler(model, name="joined"),
    )  # or step 7 would resume another test's run
    assert watch(model, optimizer, scaler, step=7) is scaler.run
    step(model, optimizer, scaler)
    steps = steps_of(scaler.run)
    assert steps["step"] == [7]
    assert steps["loss"] == pytest.approx([loss_of(make_model(), 0).item()])


def test_misuse_is_refused_with_its_cause():
    model = make_model()
    optimizer, scaler = sgd(model), GradScaler(model)
    with pytest.raises(RuntimeError, match="not scaled"):
        scaler.step(optimizer)
    scaler.scale(loss_of(model, 0)).backward()
    with pytest.raises(ValueError, match="none of the parameters"):
        scaler.step(sgd(make_model()))
    with pytest.raises(RuntimeError, match="closure"):
        scaler.step(optimizer, lambda: 0.0)
    scaler.unscale_(optimizer)
    with pytest.raises(RuntimeError, match="already"):
        scaler.unscale_(optimizer)
    scaler.step(optimizer)
    with pytest.raises(RuntimeError, match="already"):
        scaler.step(optimizer)
    with pytest.raises(ValueError, match="max_norm"):
        GradScaler(model, max_norm=0.0)
    half = nn.Linear(8, 4).half()
    scaler = GradScaler(half)
    scaler.scale(half.weight.sum()).backward()
    with pytest.raises(ValueError, match="FP16"):
        scaler.step(sgd(half))
