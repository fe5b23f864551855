"""Times libmonitor.torch beside PyTorch: a monitored step, watched training, host time and the scaler."""

import argparse
import contextlib
import dataclasses
import functools
import gc
import math
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch_models as models
from torch import Tensor, nn
from torch.nn.utils import clip_grad_norm_, get_total_norm

import libmonitor
from libmonitor.torch import GradScaler, Watcher, _hooks, watch

Work = Callable[[], object]
WARM_UP_S = 0.6  # lets the daemon's worker start and map the memory
PLACEMENT_TURNS = 15
TRAINING_STEPS = 70  # watched, and as many plain


class Idle(torch.optim.Optimizer):
    """Changes nothing, so that its step is the watching alone."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__(model.parameters(), {"lr": 0.0})

    def step(self, closure: Any = None) -> Any:  # noqa: ANN401
        return None


@dataclasses.dataclass
class Bench:
    device: str

    @property
    def tiny(self) -> bool:
        return self.device == "cpu"

    def once_ms(self, work: Work, times: int = 1, until_done: bool = True) -> float:
        wait = torch.get_device_module(self.device).synchronize
        wait()
        started = time.perf_counter()
        for _ in range(times):
            work()
        if until_done:
            wait()
        return 1e3 * (time.perf_counter() - started) / times

    def warm_up(self, work: Work, seconds: float = 0.0) -> None:
        for _ in range(4):
            self.once_ms(work)
        deadline = time.perf_counter() + (0 if self.tiny else seconds)
        while time.perf_counter() < deadline:
            self.once_ms(work)

    def median_ms(self, work: Work, warm_up_s: float = 0.0, repeats: int = 51) -> float:
        self.warm_up(work, warm_up_s)
        return statistics.median(self.once_ms(work) for _ in range(3 if self.tiny else repeats))

    def gradient_sets(self) -> Iterator[tuple[str, nn.Module]]:
        for build in (models.resnet50, models.gpt2, models.vit):
            workload = build(self.device)
            yield workload.name, workload.with_gradients()
        yield "Llama 3.2 1B, float32", models.llama(1, torch.float32, self.device)
        yield "Llama 3.2 1B, bfloat16", models.llama(1, torch.bfloat16, self.device)
        yield "Llama 3 8B, bfloat16", models.llama(8, torch.bfloat16, self.device)


def gradients_of(model: nn.Module) -> list[Tensor]:
    return [parameter.grad for parameter in model.parameters() if parameter.grad is not None]


def closed(run: Watcher, model: nn.Module | None = None) -> str:
    """Where the last steps were scanned. Given the model, checks the last norm against PyTorch's."""
    run.close()
    steps = libmonitor.history(run)
    if model is not None:
        expected = math.hypot(
            *(torch.linalg.vector_norm(g, dtype=torch.float64).item() for g in gradients_of(model))
        )
        if not math.isclose(steps["grad_norm"][-1], expected, rel_tol=1e-5):
            raise SystemExit(f"the norm is {steps['grad_norm'][-1]}, and should be {expected}")
    return str(Counter(steps["placement"][-10:]).most_common(1)[0][0])


def histograms(gradients: list[Tensor]) -> None:
    """The method of wandb.watch."""
    for gradient in gradients:
        finite = gradient[gradient.isfinite()].float()
        finite.histc(64, finite.min().item(), finite.max().item()).cpu()


def both_placements(bench: Bench, model: nn.Module, optimizer: Idle) -> tuple[float, float, str]:
    """They take turns, since a long scan's time drifts by a good part of their difference."""
    runs, samples = [], dict[_hooks.Listener, list[float]]()
    for placement in ("in_process", "daemon"):
        runs.append(watch(model, optimizer, placement=placement))
        bench.warm_up(optimizer.step, WARM_UP_S)
        samples[_hooks.listeners.pop()] = []  # or the next would replace it
    for _ in range(PLACEMENT_TURNS):
        for watcher, medians in samples.items():
            _hooks.listeners[:] = [watcher]
            medians.append(bench.median_ms(optimizer.step, repeats=7))
    own_ms, daemon_ms = map(statistics.median, samples.values())
    closed(runs[0], model)
    return own_ms, daemon_ms, closed(runs[1], model)


def monitored_step(bench: Bench, model: nn.Module) -> list[object]:
    gradients, optimizer = gradients_of(model), Idle(model)
    norm_ms = bench.median_ms(lambda: get_total_norm(gradients))
    histograms_ms = min(bench.once_ms(lambda: histograms(gradients)) for _ in range(3))
    named = {name: parameter.grad for name, parameter in model.named_parameters()}
    with libmonitor.Run(placement="in_process") as plain:
        direct_ms = bench.median_ms(lambda: plain.step(named))
    own_ms, daemon_ms, place = both_placements(bench, model, optimizer)
    ratios = [norm_ms / own_ms, daemon_ms - own_ms, histograms_ms / daemon_ms]
    return [len(gradients), norm_ms, histograms_ms, direct_ms, own_ms, daemon_ms, place, *ratios]


def scaler_step(bench: Bench, model: nn.Module) -> list[object]:
    """A scale of 1 leaves the gradients as they are from one repeat to the next, and saves no work."""
    parameters = list(model.parameters())
    optimizer = torch.optim.AdamW(parameters, lr=0.0, fused=True)
    settings: dict[str, Any] = {"init_scale": 1.0, "growth_interval": 10**9}
    settings["enabled"] = parameters[0].dtype == torch.float32

    def timed(scaler: torch.amp.GradScaler, warm_up_s: float = 0.0) -> float:
        def step() -> None:
            if not isinstance(scaler, GradScaler):
                scaler.unscale_(optimizer)
                clip_grad_norm_(parameters, 1.0)
            scaler.step(optimizer)
            scaler.update()

        scaler.scale(torch.ones((), device=bench.device))
        return bench.median_ms(step, warm_up_s)

    alone_ms = bench.median_ms(optimizer.step)
    theirs_ms = timed(torch.amp.GradScaler(bench.device, **settings)) - alone_ms
    row: list[object] = [alone_ms, theirs_ms]
    for placement in ("in_process", "auto"):
        scaler = GradScaler(model, max_norm=1.0, placement=placement, **settings)
        ours_ms = timed(scaler, WARM_UP_S if placement == "auto" else 0.0) - alone_ms
        row += [ours_ms, ours_ms / theirs_ms]
        place = closed(scaler.run, model)
    return [*row, place]


@contextlib.contextmanager
def timed_hooks() -> Iterator[list[float]]:
    """Collects the seconds of each call from PyTorch into the watcher."""
    tell, seconds = _hooks._tell, []

    def timed(event: str, *arguments: object) -> None:
        started = time.perf_counter()
        tell(event, *arguments)
        seconds.append(time.perf_counter() - started)

    _hooks._tell = timed
    try:
        yield seconds
    finally:
        _hooks._tell = tell


def training(bench: Bench, workload: models.Workload, sizes: list[int], micro_batches: int) -> list[object]:
    """Plain and watched rounds of one model take turns, so that the card's clocks drift for both alike."""
    parameters = list(workload.model.parameters())
    optimizer = torch.optim.AdamW(parameters, lr=1e-4, fused=True)
    batches = [workload.batch(2 if bench.tiny else size) for size in sizes]
    run = watch(workload.model, optimizer)
    (watcher,) = _hooks.listeners

    def step(batch: dict[str, Tensor]) -> None:
        optimizer.zero_grad()
        for _ in range(micro_batches):
            torch.autograd.backward(workload.loss(batch) / micro_batches)
        clip_grad_norm_(parameters, 1.0)
        optimizer.step()

    def round_ms(is_watched: bool) -> float:
        _hooks.listeners[:] = [watcher] if is_watched else []
        return statistics.mean(bench.once_ms(functools.partial(step, batch)) for batch in batches)

    # The daemon takes over once the gradients have stopped moving to new memory and its worker has started.
    for _ in range(1 if bench.tiny else math.ceil(14 / len(sizes))):
        round_ms(True)
    plain_ms, slower, hooks_us = [], [], []
    for turn in range(2 if bench.tiny else math.ceil(TRAINING_STEPS / len(sizes))):
        with timed_hooks() as seconds:
            times = {is_watched: round_ms(is_watched) for is_watched in (turn % 2 == 0, turn % 2 == 1)}
        plain_ms.append(times[False])
        slower.append(100 * (times[True] / times[False] - 1))
        hooks_us.append(1e6 * sum(seconds) / len(sizes))
    _hooks.listeners[:] = [watcher]
    shown = str(sizes[0]) if len(set(sizes)) == 1 else f"{min(sizes)} to {max(sizes)}"
    spread = "{0:.2f} to {2:.2f}".format(*statistics.quantiles(slower))
    medians = [statistics.median(each) for each in (plain_ms, slower, hooks_us)]
    return [workload.name, f"{micro_batches} x {shown}", *medians[:2], spread, medians[2], closed(run)]


def host_time(bench: Bench, placement: str) -> list[object]:
    """The mean includes the steps that sample the weights."""
    model = models.random_gradients([(4, 4) if bench.tiny else (512, 512)] * 300, torch.float32, bench.device)
    optimizer = Idle(model)

    def samples_us() -> list[float]:
        return [1e3 * bench.once_ms(optimizer.step, until_done=False) for _ in range(200)]

    alone_us = statistics.median(samples_us())
    run = watch(model, optimizer, placement=placement)
    bench.warm_up(optimizer.step, WARM_UP_S)
    added_us = [sample - alone_us for sample in samples_us()]
    return [closed(run, model), statistics.median(added_us), statistics.mean(added_us)]


def print_row(cells: list[object]) -> None:
    print(
        "|",
        " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def print_head(title: str, columns: str) -> None:
    print(f"\n{title}\n\n| {columns} |\n{'|---' * (columns.count('|') + 1)}|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="tiny models, only to try the script")
    bench = Bench("cpu" if parser.parse_args().cpu else "cuda")
    print(
        f"PyTorch {torch.__version__},",
        "tiny models on the CPU" if bench.tiny else torch.cuda.get_device_name(),
    )

    print_head("Host time that watching adds for 300 tensors, µs", "Placement | Median | Mean")
    for placement in ("in_process", "daemon"):
        print_row(host_time(bench, placement))

    print_head(
        "A monitored step until the GPU is done, ms",
        "Set | Tensors | get_total_norm | Histograms | Run.step | In process | Daemon | Its placement | "
        "get_total_norm / in process | Daemon - in process | Histograms / daemon",
    )
    scaler_rows = []
    for name, model in bench.gradient_sets():
        print_row([name, *monitored_step(bench, model)])
        if "8B" not in name:  # with AdamW's state it would fill the card
            scaler_rows.append([name, *scaler_step(bench, model)])
        del model
        gc.collect()
        torch.cuda.empty_cache()

    print_head(
        "Time that scaling and clipping add to fused AdamW, ms; in bfloat16, clipping alone",
        "Set | AdamW | PyTorch | Ours, in process | / PyTorch | Ours, default | / PyTorch | Its placement",
    )
    for row in scaler_rows:
        print_row(row)

    print_head(
        "A training step under bfloat16 autocast, watched with the default settings",
        "Model | Batches | Plain, ms | Slower, % | Quartiles, % | In the hooks, µs | Placement",
    )
    for build, sizes, micro_batches in (
        (models.gpt2, [16] * 2, 1),
        (models.gpt2, [4], 8),
        (models.gpt2, [16, 12, 18, 14, 20], 1),  # the gradients move at every step
        (models.vit, [256] * 2, 1),
    ):
        gc.collect()
        torch.cuda.empty_cache()
        print_row(training(bench, build(bench.device), sizes, micro_batches))


if __name__ == "__main__":
    main()
