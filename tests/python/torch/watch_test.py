"""When `watch` scans, and what goes into a record."""

import math

import pytest
import torch
from torch import nn
from torch.nn.utils import clip_grad_norm_, clip_grad_value_
from torch.utils.checkpoint import checkpoint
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
    tensors_of,
    train,
)

import libmonitor
from libmonitor.torch import watch


def train_in_float16(model, optimizer, scaler):
    seen = {"loss": [], "grad_norm": [], "loss_scale": []}
    for step in range(12):
        optimizer.zero_grad(set_to_none=step % 3 == 0)
        losses = [loss_of(model, 4 * step + micro_batch, float16=True) / 4 for micro_batch in range(4)]
        for loss in losses:
            scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        seen["grad_norm"].append(finite_or_none(clip_grad_norm_(model.parameters(), 0.01)))
        seen["loss"].append(sum(losses).item())
        seen["loss_scale"].append(scaler.get_scale())
        scaler.step(optimizer)
        scaler.update()
    return seen


@on_each_device
@pytest.mark.parametrize("fused", [False, True])
def test_float16_training_is_recorded_once_a_step_and_keeps_its_bits(device, fused):
    def parts():
        model = make_model(device)
        scaler = torch.amp.GradScaler(device, init_scale=2.0**22, growth_interval=3)
        return model, torch.optim.AdamW(model.parameters(), lr=0.01, fused=fused), scaler

    plain, watched = parts(), parts()
    seen = train_in_float16(*plain)
    run = watch(*watched, activations=True)
    train_in_float16(*watched)
    steps = steps_of(run)

    assert_same_weights(watched[0], plain[0])
    assert 0 < seen["grad_norm"].count(None) < 12
    assert steps["step"] == list(range(12))
    assert steps["lr"] == [0.01] * 12
    assert steps["loss_inferred"] == [True] * 12
    for column, values in seen.items():
        assert steps[column] == near(values, rel=1e-5), column


@on_each_device
@pytest.mark.parametrize("fused", [False, True])
def test_a_scaler_that_was_not_named_is_still_seen_with_its_skipped_steps(device, fused):
    model = make_model(device)
    optimizer, scaler = sgd(model, fused=fused), torch.amp.GradScaler(device)
    run = watch(model, optimizer)
    norms = []
    for factor in (1, math.inf, 1):
        optimizer.zero_grad()
        scaler.scale(loss_of(model, 0) * factor).backward()
        norms.append(finite_or_none(norm_of(model) / scaler.get_scale()))
        scaler.step(optimizer)
        scaler.update()
    assert steps_of(run)["grad_norm"] == pytest.approx(norms)


@pytest.mark.parametrize(
    "clip",
    [
        lambda model: clip_grad_norm_(model.parameters(), 1e-3),
        lambda model: clip_grad_value_(parameters=model.parameters(), clip_value=1e-3),
        lambda model: nn.utils.clip_grads_with_norm_(model.parameters(), 1e-3, torch.tensor(1.0)),
    ],
)
def test_the_scan_precedes_clipping_even_when_the_loop_then_skips_the_step(clip):
    model = make_model()
    optimizer = sgd(model)
    run = watch(model, optimizer)
    norms = []
    for step in range(3):
        optimizer.zero_grad()
        loss_of(model, step).backward()
        norms.append(norm_of(model))
        clip(model)
        assert norm_of(model) < norms[-1] / 2
        if step != 1:
            optimizer.step()
    assert steps_of(run)["grad_norm"] == pytest.approx(norms)


def test_a_closure_gives_one_record_of_its_first_evaluation():
    model = make_model()
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=3)
    run = watch(model, optimizer)
    seen = []

    def closure():
        optimizer.zero_grad()
        loss = loss_of(model, 0)
        loss.backward()
        seen.append((loss.item(), norm_of(model)))
        clip_grad_norm_(model.parameters(), 10.0)
        return loss

    optimizer.step(closure)
    second = len(seen)
    optimizer.step(closure=closure)
    steps = steps_of(run)
    assert second > 1
    assert steps["loss"] == pytest.approx([seen[0][0], seen[second][0]])
    assert steps["grad_norm"] == pytest.approx([seen[0][1], seen[second][1]])


def test_the_inferred_loss_leaves_out_dropped_batches_other_models_and_inner_passes():
    model, other = make_model(), make_model()
    optimizer = sgd(model)
    run = watch(model, optimizer)
    loss_of(model, 0).backward()
    optimizer.zero_grad()
    loss = checkpoint(
        lambda x: model(x).square().mean(), torch.ones(8, requires_grad=True), use_reentrant=True
    )
    with torch.device("cpu"):
        torch.autograd.backward(loss)
    loss_of(other, 1).backward()
    optimizer.step()
    assert steps_of(run)["loss"] == pytest.approx([loss.item()])


@on_each_device
def test_logged_values_and_step_numbers_are_the_trainers_own(device):
    model = make_model(device)
    optimizer = torch.optim.SGD([{"params": model[0].parameters(), "lr": 0.5}], lr=0.25)
    optimizer.add_param_group({"params": model[3].parameters()})
    run = watch(model, optimizer, name="numbered", step=100)
    tokens = torch.zeros((), dtype=torch.int64, device=device)
    for step in range(4):
        run.log(loss=step / 2, tokens=tokens, step=500 if step == 2 else None)
        tokens += 2**40 + 1
        train(model, optimizer)
    steps = steps_of(run)
    assert steps["step"] == [100, 101, 500, 501]
    assert steps["loss"] == [0, 0.5, 1, 1.5]
    assert not any(steps["loss_inferred"])
    assert steps["tokens"] == [step * (2**40 + 1) for step in range(4)]
    assert (steps["lr"][0], steps["lr/1"][0]) == (0.5, 0.25)


def test_a_loss_logged_too_late_is_not_taken_for_the_next_steps():
    model = make_model()
    optimizer = sgd(model)
    run = watch(model, optimizer)
    losses = []
    for step in range(3):
        optimizer.zero_grad()
        loss = loss_of(model, step)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        run.log(loss=loss)
    steps = steps_of(run)
    assert steps["loss"] == losses
    assert steps["previous/loss"] == [None, *losses[:2]]


@on_each_device
def test_weight_figures_are_exact_for_small_tensors_and_close_for_large_ones(device):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 1024), nn.Linear(1024, 1024), nn.Linear(1024, 4)).to(device)
    with torch.no_grad():
        model[1].weight[:, ::16] *= 10  # a sample that stayed in these columns would be far off
    optimizer = sgd(model)
    run = watch(model, optimizer)
    before = {name: weight.detach().clone() for name, weight in model.named_parameters()}
    train(model, optimizer)
    norms = {name: weight.norm().item() for name, weight in model.named_parameters()}
    updates = {name: (weight - before[name]).norm().item() for name, weight in model.named_parameters()}
    train(model, optimizer, 2)

    for name, figures in run.weights().items():
        expected = norms[name], updates[name] / before[name].norm().item()
        assert figures == pytest.approx(expected, rel=0.05 if name == "1.weight" else 1e-5), name
    assert run.weights().keys() == norms.keys()
    steps = steps_of(run)
    old_norm = math.hypot(*(weight.norm().item() for weight in before.values()))
    assert steps["weight_norm"] == near([None, math.hypot(*norms.values()), None], rel=0.05)
    assert steps["update_ratio"][1] == pytest.approx(math.hypot(*updates.values()) / old_norm, rel=0.05)


@on_each_device
def test_an_alert_names_the_first_module_whose_output_was_not_finite(device):
    shared = nn.Tanh()
    model = nn.Sequential(nn.Linear(8, 8), shared, nn.Linear(8, 8), shared, nn.Linear(8, 4)).to(device)
    optimizer = sgd(model)
    run = watch(model, optimizer, activations=True)
    train(model, optimizer)
    with torch.no_grad():
        model[2].bias[3] = math.nan
    train(model, optimizer)
    run.close()
    alerts = libmonitor.history(run, "alerts")
    place = alerts["rule"].index("non-finite-output")
    assert (alerts["step"][place], alerts["tensor"][place]) == (1, "2:output")
    assert 0 < tensors_of(run, 1)["1:output"]["max"] <= 1


def test_optimizers_that_share_a_backward_pass_share_a_record():
    model = make_model()
    optimizers = [sgd(model[:2]), torch.optim.Adam(model[2:].parameters(), lr=0.5)]
    run = watch(model, optimizers)
    norms = []
    for step in range(3):
        model.zero_grad()
        loss_of(model, step).backward()
        norms.append(norm_of(model))
        for optimizer in optimizers:
            optimizer.step()
    steps = steps_of(run)
    assert steps["grad_norm"] == pytest.approx(norms)
    assert steps["lr/1"] == [0.5] * 3


def test_optimizers_that_take_turns_get_a_record_each_without_the_others_gradients():
    model = make_model()
    halves = model[:2], model[2:]
    optimizers = [sgd(half) for half in halves]
    run = watch(model, optimizers)
    norms = []
    for step in range(6):
        optimizers[step % 2].zero_grad()
        loss_of(model, step).backward()
        norms.append(norm_of(halves[step % 2]))
        optimizers[step % 2].step()
    assert steps_of(run)["grad_norm"][2:] == pytest.approx(norms[2:])


def test_parameters_are_watched_from_when_the_optimizer_gets_them():
    model = make_model()
    optimizer = sgd(model[3])
    run = watch(model, optimizer)
    train(model, optimizer)
    optimizer.add_param_group({"params": model[0].parameters()})
    optimizer.zero_grad()
    loss_of(model, 0).backward()
    clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    assert steps_of(run)["step"] == [0, 1]
    assert list(tensors_of(run, 0)) == ["3.weight", "3.bias"]
    assert list(tensors_of(run, 1)) == ["0.weight", "0.bias", "3.weight", "3.bias"]


def test_bad_arguments_are_refused_with_their_cause():
    model = make_model()
    with pytest.raises(TypeError, match="not a SGD"):
        watch(sgd(model), sgd(model))
    with pytest.raises(TypeError, match="not a str"):
        watch(model, sgd(model), "name")
    with pytest.raises(ValueError, match="out of reach"):
        watch(model, sgd(make_model()))
    with pytest.raises(ValueError, match="not -1"):
        watch(model, sgd(model), step=-1)
    with watch(model, sgd(model)) as run, pytest.raises(TypeError, match=r"'loss'.*shape \(2,\)"):
        run.log(loss=torch.ones(2))


def test_a_step_that_cannot_be_scanned_ends_the_watching_and_not_the_training(capsys):
    weight = torch.ones([1] * 9)
    model = nn.ParameterList([weight])
    optimizer = sgd(model)
    run = watch(model, optimizer)
    model[0].sum().backward()
    optimizer.step()
    assert model[0].item() == pytest.approx(0.9)
    assert not run.active
    assert "training goes on unwatched" in capsys.readouterr().err


@pytest.mark.gpu
@pytest.mark.parametrize("ours", [False, True])
def test_a_step_does_not_wait_for_the_gpu(ours):
    model = make_model("cuda")
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    scaler = libmonitor.torch.GradScaler(model, max_norm=1.0) if ours else torch.amp.GradScaler()
    run = watch(model, optimizer, scaler)
    inputs = torch.ones(16, 8, device="cuda")

    def step():
        optimizer.zero_grad()
        loss = model(inputs).square().mean()
        run.log(mean=loss)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

    for _ in range(99):  # the next ones sample the weights
        step()
    torch.cuda._sleep(2_000_000_000)
    asleep = torch.cuda.current_stream().record_event()
    for _ in range(3):
        step()
    assert not asleep.query()
    assert len(steps_of(run)["step"]) == 102


def test_a_gradient_that_autograd_left_conjugated_has_its_true_signs():
    model = nn.ParameterDict({"z": nn.Parameter(torch.ones(2, dtype=torch.complex64))})
    optimizer = sgd(model)
    scaler = libmonitor.torch.GradScaler(model, init_scale=4.0)
    scaler.scale((model["z"].conj() * torch.tensor([1 + 2j, 3 + 6j])).real.sum()).backward()
    assert model["z"].grad.is_conj()
    scaler.step(optimizer)
    assert model["z"].grad.tolist() == [1 + 2j, 3 + 6j]
    scaler.run.close()
    row = tensors_of(scaler.run)["z"]
    assert (row["min"], row["max"]) == (1, 6)
