"""Stream order on a GPU. Each write waits behind a slow kernel, so work on a wrong stream sees old values."""

import math
import weakref

import numpy as np
import pytest
import torch
from tensors import Foreign, fetch, put

import libmonitor
from libmonitor import Run, history

pytestmark = pytest.mark.gpu


def delay(seconds=0.05):
    torch.cuda._sleep(int(seconds * 2e9))


@pytest.mark.parametrize("wrap", [lambda tensor: tensor, Foreign], ids=["torch", "foreign"])
def test_operations_follow_a_late_write_on_a_side_stream(wrap):
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.zeros(1000, device="cuda")
        for place in (1, 2):  # a kernel's first launch may wait for the GPU
            delay()
            tensor[place].fill_(place)
            assert libmonitor.stats(wrap(tensor)).max == place
            delay()
            tensor[10 * place].fill_(place + 0.5)
            assert fetch(libmonitor.argmax(wrap(tensor))) == 10 * place
        delay()
        tensor[0].fill_(math.nan)
        assert libmonitor.has_nan(wrap(tensor))


@pytest.mark.parametrize("side", [False, True], ids=["default stream", "side stream"])
def test_a_step_sees_the_values_at_the_call_and_does_not_wait(side):
    stream = torch.cuda.Stream() if side else torch.cuda.current_stream()
    with torch.cuda.stream(stream), Run("late", placement="in_process") as run:
        gradient, loss = torch.zeros(4, device="cuda"), torch.zeros((), dtype=torch.bfloat16, device="cuda")
        for value in (1, 2):
            delay(0.3)
            run.step({"g": gradient.fill_(value)}, loss=loss.fill_(value))
            waited = stream.query()
            gradient.zero_(), loss.zero_()
    assert not waited
    assert (history(run)["grad_norm"], history(run)["loss"]) == ([2, 4], [1, 2])


def test_a_tensor_lives_until_a_side_stream_has_scanned_it():
    with Run("alive", watch_only=False, placement="in_process") as run:
        run.step({"g": torch.zeros(1 << 20, device="cuda")})
        gradient = torch.ones(1 << 20, device="cuda")
        alive = weakref.ref(gradient)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            delay(0.3)
            run.step({"g": gradient})
        del gradient
        assert alive() is not None
        torch.full((1 << 20,), math.nan, device="cuda")
        torch.cuda.synchronize()
        assert run.wait_verdict().grad_norm == 1024
        assert alive() is None


@pytest.mark.parametrize("side", [False, True], ids=["default stream", "side stream"])
def test_a_fresh_buffer_every_step_leaves_memory_flat(side):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    with torch.cuda.stream(torch.cuda.Stream() if side else None), Run("fresh") as run:
        for step in range(1000):
            run.step({"g": torch.full((1 << 22,), float(step), device="cuda")})
    assert torch.cuda.max_memory_allocated() - before < 400 << 20
    assert history(run)["grad_norm"] == pytest.approx([2048 * step for step in range(1000)])


def test_a_captured_step_and_reduction_run_at_each_replay():
    gradient = torch.zeros(4, device="cuda")
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream), Run("captured") as run:
        with torch.cuda.graph(graph, stream=stream):
            run.step({"g": gradient}, loss=libmonitor.argmax(gradient))
        for place in (1, 3):
            gradient.zero_()[place] = place
            graph.replay()
        stream.synchronize()
    assert (history(run)["grad_norm"], history(run)["loss"]) == ([1, 3], [1, 3])


def test_cupy_and_pytorch_may_each_be_on_a_stream_of_their_own():
    cupy = pytest.importorskip("cupy")
    side = torch.cuda.Stream()
    with cupy.cuda.Stream(non_blocking=True), torch.cuda.stream(side), Run("mixed") as run:
        array, tensor = cupy.zeros(1), torch.zeros(1, device="cuda")
        for scale in (1, 2):
            array.fill(3 * scale)
            delay()
            run.step({"cupy": array, "torch": tensor.fill_(4 * scale)})
            array.fill(0), tensor.zero_()
    assert history(run)["grad_norm"] == [5, 10]


def test_jax_may_donate_an_array_right_after_its_step():
    array = put(np.ones(4, np.float32), "jax-gpu")
    double = pytest.importorskip("jax").jit(lambda x: 2 * x, donate_argnums=0)
    with Run("donated") as run:
        for _ in range(3):
            run.step({"g": array}, loss=array[0])
            array = double(array)
    assert (history(run)["grad_norm"], history(run)["loss"]) == ([2, 4, 8], [1, 2, 4])
