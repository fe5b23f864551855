"""Models and processes of the kinds that have broken other tools."""

import copy
import gc
import math
import pickle
import weakref

import pytest
import torch
from torch import nn
from torch_support import loss_of, make_model, norm_of, on_each_device, sgd, steps_of, tensors_of, train

import libmonitor
from libmonitor.torch import watch


@on_each_device
def test_missing_gradients_are_absent_and_not_zero(device):
    model = make_model(device)
    optimizer = sgd(model)
    run = watch(model, optimizer)
    optimizer.step()
    model[0].requires_grad_(False)
    train(model, optimizer)
    assert steps_of(run)["grad_norm"] == pytest.approx([None, norm_of(model)])
    assert [row["absent"] for row in tensors_of(run, 0).values()] == [True] * 6
    assert [row["absent"] for row in tensors_of(run, 1).values()] == [True] * 2 + [False] * 4


@on_each_device
def test_a_tied_weight_counts_once(device):
    model = nn.Sequential(nn.Linear(8, 8, bias=False), nn.Linear(8, 8, bias=False)).to(device)
    model[1].weight = model[0].weight
    optimizer = sgd(model)
    run = watch(model, optimizer)
    train(model, optimizer)
    assert steps_of(run)["grad_norm"] == pytest.approx([model[0].weight.grad.norm().item()])
    assert list(tensors_of(run)) == ["0.weight"]


@on_each_device
def test_a_sparse_gradients_rows_are_summed_first(device):
    model = nn.Embedding(10, 2, sparse=True).to(device)
    optimizer = sgd(model)
    run = watch(model, optimizer)
    model(torch.tensor([1, 1, 3], device=device)).sum().backward()
    optimizer.step()
    assert steps_of(run)["grad_norm"] == pytest.approx([math.sqrt(10)])


@on_each_device
def test_a_complex_gradient_has_its_modulus_for_a_norm(device):
    model = nn.ParameterList([torch.ones(1, dtype=torch.complex64, device=device)])
    optimizer = sgd(model)
    run = watch(model, optimizer)
    for _ in range(2):
        model[0].grad = torch.tensor([3 + 4j], device=device)
        optimizer.step()
    assert steps_of(run)["grad_norm"] == [5, 5]


@on_each_device
def test_a_watched_model_compiles_as_one_graph_and_its_names_lose_the_wrappers(device):
    model = nn.ModuleDict({"module": torch.compile(make_model(device), backend="aot_eager", fullgraph=True)})
    optimizer = sgd(model)
    run = watch(model, optimizer, activations=True)
    train(model["module"], optimizer, 2)
    assert steps_of(run)["grad_norm"][1] == pytest.approx(norm_of(model))
    assert next(iter(tensors_of(run))) == "module.0.weight"


def test_the_shards_of_a_single_rank_are_the_whole(monkeypatch):
    from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        model = nn.ParameterList(
            [distribute_tensor(torch.ones(64), init_device_mesh("cpu", (1,)), [Shard(0)])]
        )
        optimizer = sgd(model)
        run = watch(model, optimizer)
        for _ in range(2):
            optimizer.zero_grad()
            model[0].sum().backward()
            optimizer.step()
        steps = steps_of(run)
        assert (steps["grad_norm"], steps["weight_norm"][1]) == ([8, 8], pytest.approx(7.2))
        scaler = libmonitor.torch.GradScaler(model, enabled=False)
        scaler.step(optimizer)
        assert scaler.grad_norm == 8
    finally:
        torch.distributed.destroy_process_group()


def test_a_moved_model_leaves_no_weights_behind():
    model = make_model()
    optimizer = sgd(model)
    run = watch(model, optimizer)
    train(model, optimizer, 2)
    storage = weakref.ref(model[0].weight.untyped_storage())
    model.double()
    assert run.active
    assert storage() is None


def test_a_compiled_training_step_is_watched():
    model = make_model()
    optimizer = sgd(model)
    run = watch(model, optimizer)

    @torch.compile(backend="eager")
    def step(inputs):
        optimizer.zero_grad()
        model(inputs).square().mean().backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), 0.01)
        optimizer.step()
        return norm

    norms = [step(torch.ones(2, 8)).item() for _ in range(3)]
    assert steps_of(run)["grad_norm"] == pytest.approx(norms)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_trains_and_reports_nothing(clone):
    model = make_model()
    optimizer = sgd(model)
    run = watch(model, optimizer, activations=True)
    train(model, optimizer)
    assert b"libmonitor" not in pickle.dumps((model, optimizer))
    other_model, other_optimizer, other_run = clone((model, optimizer, run))
    other_run.log(loss=1.0)
    train(other_model, other_optimizer, 2)
    other_run.close()
    train(model, optimizer)
    assert steps_of(run)["step"] == [0, 1]


@pytest.mark.gpu
def test_each_replay_of_a_captured_step_is_a_record():
    model = make_model("cuda")
    optimizer = sgd(model)
    run = watch(model, optimizer)
    inputs = torch.ones(16, 8, device="cuda")

    def step():
        optimizer.zero_grad(set_to_none=False)
        (model(torch.ones_like(inputs)).sum() * inputs.mean()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.grad.nan_to_num_(0.0)
        optimizer.step()

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    for value in (1.0, math.nan, 1.0):
        inputs.fill_(value)
        graph.replay()
    steps = steps_of(run)  # which waits for the replays
    assert steps["step"] == list(range(6))
    assert [norm is None for norm in steps["grad_norm"][3:]] == [False, True, False]
    alerts = libmonitor.history(run, "alerts")
    assert alerts["rule"].count("non-finite-gradients") == 1
    assert set(alerts["step"]) == {4}


@on_each_device
@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_run_goes_on_beside_forked_workers(device):
    model = make_model(device)
    optimizer = sgd(model)
    run = watch(model, optimizer)
    train(model, optimizer)
    loader = torch.utils.data.DataLoader(range(3), num_workers=1, multiprocessing_context="fork")
    for _ in range(2):
        for _ in loader:
            train(model, optimizer)
    assert steps_of(run)["step"] == list(range(7))


def test_a_second_watcher_replaces_the_first():
    model = make_model()
    optimizer = sgd(model)
    first = watch(model, optimizer)
    train(model, optimizer)
    second = watch(model, optimizer)
    train(model, optimizer, 2)
    assert not first.active
    assert (steps_of(first)["step"], steps_of(second)["step"]) == ([0], [0, 1])


def test_a_run_needs_no_reference_and_ends_with_its_model(monitorctl):
    model = make_model()
    optimizer = sgd(model)
    watch(model, optimizer, name="dropped", activations=True)
    gc.collect()
    train(model, optimizer, 2)
    loss_of(model, 0).backward()
    weight = weakref.ref(model[0].weight)
    del model, optimizer
    gc.collect()
    assert weight() is None
    assert [(row["state"], row["steps"]) for row in monitorctl("runs") if row["name"] == "dropped"] == [
        ("finished", 2)
    ]
