"""Times a whole step when it is healthy, and when the scan has damage to look for."""

import argparse
import statistics
import time
from collections.abc import Callable

import torch
import torch_models as models
from torch import Tensor

import libmonitor

REPEATS = 9


def last_row(gradient: Tensor) -> None:
    gradient[-1] = torch.nan


def all_but_one(gradient: Tensor) -> None:
    gradient.fill_(torch.nan).view(-1)[0] = 1


FAULTS: dict[str, Callable[[Tensor], object]] = {
    "Healthy": lambda gradient: None,
    "All NaN": lambda gradient: gradient.fill_(torch.nan),
    "One NaN row each": last_row,
    "All but one NaN": all_but_one,
    "Spike in the 8 largest": lambda gradient: gradient.mul_(100),
}


def step_ms(run: libmonitor.Run, gradients: dict[str, Tensor], device: str) -> float:
    torch.get_device_module(device).synchronize()
    started = time.perf_counter()
    run.step(gradients)
    run.wait_verdict()
    return 1e3 * (time.perf_counter() - started)


def fault_ms(run: libmonitor.Run, gradients: dict[str, Tensor], device: str, fault: str) -> float:
    """Healthy steps in between bring the limits back down."""
    by_size = sorted(gradients.values(), key=Tensor.numel, reverse=True)
    samples = []
    for _ in range(REPEATS):
        for gradient in by_size:
            gradient.normal_(std=1e-3)
        for _ in range(3):
            step_ms(run, gradients, device)
        for gradient in by_size[:8] if fault.startswith("Spike") else by_size:
            FAULTS[fault](gradient)
        samples.append(step_ms(run, gradients, device))
    return statistics.median(samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="with cpu the models are tiny")
    device = parser.parse_args().device
    sets: dict[str, Callable[[], torch.nn.Module]] = {
        "GPT-2 124M": lambda: models.gpt2(device).with_gradients(),
        "Llama 3 8B, bfloat16": lambda: models.llama(8, torch.bfloat16, device),
    }
    print(f"| Gradient set, ms a step | Scanned | {' | '.join(FAULTS)} |\n|---|---|{'---|' * len(FAULTS)}")
    for name, build in sets.items():
        gradients = {key: value.grad for key, value in build().named_parameters() if value.grad is not None}
        for placement in ("in_process", "daemon"):
            with libmonitor.Run("damage", placement=placement, watch_only=False) as run:
                times = [f"{fault_ms(run, gradients, device, fault):.3f}" for fault in FAULTS]
            scanned = " and ".join(sorted(set(libmonitor.history(run)["placement"])))
            print(f"| {name} | {scanned} | {' | '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
