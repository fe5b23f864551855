import collections
import dataclasses
import math
import threading
import weakref

import numpy as np
import pandas as pd
import pytest
import torch
from tensors import DTYPES, PLACES, put, rounded

import libmonitor
from libmonitor import Group, Run, _native, history

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def tensors_of(run, step=None):
    return pd.DataFrame(history(run, "tensors", step=step)).set_index("name")


@pytest.mark.parametrize("place", PLACES)
def test_a_step_is_recorded_unscaled_with_its_scalars(place):
    dtypes = DTYPES[:3] if "cupy" in place else DTYPES
    with Run("unscaled") as run:
        for dtype in dtypes:
            run.step(
                {"half": put(rounded([0.5 * 65536]), place), "other": put(rounded([0, 0], dtype), place)},
                loss=put(rounded(2.5, dtype), place),
                loss_scale=put(rounded([65536]), place),
                scalars={"tokens": put(np.array(12, np.int32), place), "lr": 1e-3, "unset": None},
            )
    frame = pd.DataFrame(history(run))
    assert frame.step.tolist() == list(range(len(dtypes)))
    expected = {"loss": 2.5, "loss_scale": 65536, "grad_norm": 0.5, "tokens": 12, "lr": 1e-3}
    assert frame[list(expected)].drop_duplicates().to_dict("records") == [expected]
    assert "unset" not in frame
    assert [tensors_of(run, step).dtype["other"] for step in frame.step] == [
        d.removesuffix("fn") for d in dtypes
    ]


@pytest.mark.parametrize("device", DEVICES)
def test_only_the_damaged_one_of_two_tensors_in_an_allocation_is_named(device):
    first, second = torch.ones(64, device=device).split(32)
    second[5] = math.nan
    with Run("damaged", watch_only=False) as run:
        run.step({"first": first, "second": second}, step=40, loss=math.inf)
        second.zero_()
        assert run.wait_verdict() == (40, True, 1, None, 1)
        run.step({"first": first, "second": second}, loss=math.nan)
        assert run.wait_verdict() == (41, False, 0, pytest.approx(math.sqrt(32)), 1)
    assert tensors_of(run, 40).nan_count.to_dict() == {"first": 0, "second": 1}
    assert set(history(run, "alerts")["tensor"]) - {None} == {"second"}
    assert str(history("damaged")["loss"]) == "[inf, nan]"


def test_containers_are_flattened_and_only_gradients_count():
    pair = collections.namedtuple("Pair", "count mean")
    layer = dataclasses.make_dataclass("Layer", ["weight", "activation"])
    big = np.full(4, 100.0)
    with Run("nested") as run:
        run.step(
            {
                "blocks": [{"w": np.array([3.0]), "b": None}, (torch.tensor([4j]),)],
                7: np.zeros(0),
                "é\n": np.zeros(1),
            },
            weights={"blocks": [layer(big, "relu")]},
            activations=big * math.nan,
            optimizer_state=(pair(np.array(3), big), 0.9),
        )
    assert tensors_of(run).kind.to_dict() == {
        **dict.fromkeys(["blocks.0.w", "blocks.0.b", "blocks.1.0", "7", "é\n"], "gradient"),
        "weight/blocks.0.weight": "weight",
        "activation": "activation",
        "optimizer_state/0.mean": "optimizer_state",
    }
    assert tensors_of(run).query("absent").index.tolist() == ["blocks.0.b"]
    assert history(run)["grad_norm"] == [5]


@pytest.mark.parametrize("device", DEVICES)
def test_a_pytorch_model_and_its_optimizer_are_taken_as_they_are(device):
    model = torch.nn.Linear(3, 2, device=device)
    optimizer = torch.optim.Adam(model.parameters())
    loss = model(torch.ones(3, device=device)).sum()
    loss.backward()
    optimizer.step()
    with Run("state") as run:
        gradients = {name: parameter.grad for name, parameter in model.named_parameters()}
        run.step(
            gradients, weights=model.named_parameters(), optimizer_state=optimizer.state_dict(), loss=loss
        )
    norms = tensors_of(run).l2_norm
    assert norms["weight/bias"] == pytest.approx(model.bias.norm().item())
    assert norms["optimizer_state/state.0.exp_avg"] == pytest.approx(0.1 * math.sqrt(6))
    assert history(run)["loss"] == [loss.item()]


@pytest.mark.parametrize("device", DEVICES)
def test_a_group_reads_each_grad_afresh_and_drives_a_scaler_on_the_device(device):
    dense = torch.zeros(2, 2, device=device, requires_grad=True)
    sparse = torch.nn.Embedding(10, 2, sparse=True, device=device)
    group = Group(
        ["dense", "sparse"], [dense, sparse.weight], read_grad=True, convert=lambda g: g.coalesce().values()
    )
    state = torch.tensor(list(bytes(libmonitor.LossScaler(init_scale=2))), dtype=torch.uint8, device=device)
    verdict = torch.zeros(_native.VERDICT_BYTES, dtype=torch.uint8, device=device)
    offset, dtype = _native.VERDICT_FIELDS["found_inf"]
    found_inf = verdict[offset:].view(getattr(torch, dtype))[0]

    with Run("group", watch_only=False) as run:

        def step():
            run.submit([group], scaler=state, verdict=verdict)
            run.update_scaler()
            return found_inf.item()

        assert step() == 0
        (2 * sparse(torch.tensor([1, 1, 3], device=device))).sum().backward()
        assert step() == 0
        dense.grad = torch.full_like(dense, math.inf)
        assert step() == 1
        with pytest.raises(ValueError, match="the verdict: it must be a writable, dense vector"):
            run.submit([group], verdict=verdict[:8])
    assert history(run)["grad_norm"] == [None, pytest.approx(math.sqrt(10)), None]
    assert history(run, "tensors", step=0)["shape"] == [[2, 2], [10, 2]]
    assert history(run, "scale")["decision"] == ["backoff"]
    assert libmonitor.LossScaler.from_bytes(bytes(state.tolist())).scale == 1


def test_an_iterator_of_tensors_is_numbered():
    with Run("numbered") as run:
        run.step(torch.ones(2, 3) for _ in range(2))
    assert tensors_of(run)["shape"].to_dict() == {"0": [2, 3], "1": [2, 3]}


def test_a_host_step_keeps_no_tensor():
    gradient = np.ones(3)
    alive = weakref.ref(gradient)
    with Run("kept") as run:
        run.step({"g": gradient}, loss=gradient[:1])
        del gradient
        assert alive() is None


def test_threads_may_share_a_run():
    with Run("threads") as run:

        def train(value):
            for _ in range(25):
                run.step({f"g{value}": np.full(10_000, float(value))}, loss=value * 100)

        threads = [threading.Thread(target=train, args=(value,)) for value in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    columns = history(run)
    assert columns["step"] == list(range(100))
    assert columns["grad_norm"] == pytest.approx(columns["loss"])


def endless():
    holder = []
    holder.append(holder)
    return holder


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"gradients": {"a": {"b": "text"}}}, TypeError, "tensor 'a.b': its type is str"),
        ({"gradients": {"a": np.arange(2)}}, TypeError, "tensor 'a': its elements are integers"),
        ({"weights": torch.nn.Identity()}, TypeError, "weight: its type is .*Identity"),
        ({"gradients": {"a.b": np.ones(1), "a": {"b": np.ones(1)}}}, ValueError, "the same name"),
        ({"gradients": {"a\0b": np.ones(1)}}, ValueError, "NUL"),
        ({"gradients": {"a" + "é" * 600: np.ones(1)}}, ValueError, "longer than 1023 bytes"),
        ({"gradients": endless()}, ValueError, "nested too deeply"),
        ({"loss": np.ones(2)}, ValueError, "loss: it has 2 elements"),
        ({"loss": "2.3"}, TypeError, "loss: it is neither a number nor a tensor"),
        ({"scalars": {1: 2}}, TypeError, "a name must be a str"),
        ({"step": -1}, ValueError, "step number -1"),
    ],
)
def test_a_bad_step_is_refused_and_the_run_goes_on(arguments, error, cause):
    with Run("refusing") as run:
        with pytest.raises(error, match=cause):
            run.step(**arguments)
        run.step({"g": np.ones(1)})
    assert history(run)["step"] == [0]
    with pytest.raises(ValueError, match="the run is closed"):
        run.step({"g": np.ones(1)})


def test_a_bad_config_names_its_line(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("scan:\n  placement: elsewhere\n")
    with pytest.raises(libmonitor.Error, match=r"config\.yaml:2"):
        Run("configured", config=config)


def test_history_keeps_scalars_apart_from_its_own_columns():
    with Run("-columns") as run:
        run.step(scalars={"loss": 1, "early": math.inf})
        run.step(loss=2, scalars={"late": 3})
    columns = history("-columns")
    assert (columns["loss"], columns["scalar.loss"]) == ([None, 2], [1, None])
    assert (columns["early"], columns["late"]) == ([math.inf, None], [None, 3])
    assert pd.DataFrame(history(run, "scale")).decision.empty
    with pytest.raises(libmonitor.Error, match="no-such-run"):
        history("no-such-run")
