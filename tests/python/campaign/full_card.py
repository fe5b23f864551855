"""PyTorch trainers that fill the card, a process each. Usage: full_card.py SCENARIO. Prints JSON, in MiB."""

import json
import subprocess
import sys
import time

import torch

import libmonitor
import libmonitor.torch

MIB = 1 << 20
SIZES = (1024, 128, 20, 1)


def take_all(blocks):
    """Allocates until PyTorch gives up, and gives all that it then holds."""
    for size in SIZES:
        try:
            while True:
                blocks.append(torch.empty(size * MIB, dtype=torch.uint8, device="cuda"))
        except torch.OutOfMemoryError:
            pass
    return torch.cuda.memory_reserved() // MIB


def free_mib():
    return torch.cuda.mem_get_info()[0] // MIB


def status():
    command = ["monitorctl", "status", "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)[0]


def seconds_until(condition):
    start = time.monotonic()
    while not condition():
        assert time.monotonic() - start < 20, status()
    return time.monotonic() - start


class Training:
    def __init__(self):
        torch.manual_seed(0)
        self.model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(4))).cuda()
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=1e-3)
        self.batch = torch.randn(64, 2048, device="cuda")
        self.scaler = torch.amp.GradScaler()
        self.steps = 0
        self.step()  # so that PyTorch has loaded its own kernels
        self.unwatched = self.step(fills=True)
        torch.cuda.empty_cache()
        self.steps = 0

    def step(self, fills=False):
        """What it fills the card with stays in PyTorch's cache, as activations do."""
        self.optimizer.zero_grad()
        loss = self.scaler.scale(self.model(self.batch).square().mean())
        held = take_all([]) if fills else 0
        loss.backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.steps += 1
        return held

    def until_the_daemon_scans(self):
        def has_taken_over():
            for _ in range(5):
                self.step()
            return any(run["placement"] == "daemon" for run in status()["runs"])

        seconds_until(has_taken_over)
        torch.cuda.synchronize()


def from_the_start(acts):
    training = Training()
    if acts:
        training.scaler = libmonitor.torch.GradScaler(training.model, max_norm=1.0, name="run")
        run = training.scaler.run
    else:
        run = libmonitor.torch.watch(training.model, training.optimizer, training.scaler, name="run")
    least = min(training.step(fills=True) for _ in range(8))
    workers = len(status()["workers"])
    run.close()
    return {"short": training.unwatched - least, "steps": training.steps, "workers": workers}


def later():
    training = Training()
    figures = {}

    # The limit: all at once, with the worker there.
    run = libmonitor.torch.watch(training.model, training.optimizer, training.scaler, name="sudden")
    training.until_the_daemon_scans()
    left = 512
    blocks = [torch.empty((free_mib() - left) * MIB, dtype=torch.uint8, device="cuda")]
    figures["worker_leaves_s"] = seconds_until(lambda: free_mib() > left + 256)
    seconds_until(lambda: not status()["workers"])
    figures["worker"] = free_mib() - left
    blocks.clear()
    torch.cuda.empty_cache()
    run.close()

    # An evaluation between two steps takes most of the card at once, and the last eighth over a second.
    training.steps = 0
    run = libmonitor.torch.watch(training.model, training.optimizer, training.scaler, name="run")
    training.until_the_daemon_scans()
    eighth = torch.cuda.mem_get_info()[1] // MIB // 8
    blocks.append(torch.empty((free_mib() - eighth) * MIB, dtype=torch.uint8, device="cuda"))
    for _ in range(9):
        blocks.append(torch.empty(eighth // 10 * MIB, dtype=torch.uint8, device="cuda"))
        time.sleep(0.11)
    figures["short"] = training.unwatched - take_all(blocks)
    blocks.clear()
    torch.cuda.empty_cache()

    # The next one comes all at once, after long enough for a worker to have come back.
    for _ in range(100):
        training.step()
        time.sleep(0.02)
    figures["short_again"] = training.unwatched - training.step(fills=True)
    run.close()
    return {**figures, "steps": training.steps}


def no_room_at_all():
    gradient, blocks = torch.ones(4, device="cuda"), []
    take_all(blocks)
    with libmonitor.Run("run") as run:
        for _ in range(10):
            run.step({"w": gradient})
        blocks.clear()
        torch.cuda.empty_cache()
        for _ in range(100):
            run.step({"w": gradient})
            time.sleep(0.01)
    return {"steps": 110}


SCENARIOS = {
    "watch": lambda: from_the_start(acts=False),
    "scaler": lambda: from_the_start(acts=True),
    "later": later,
    "none": no_room_at_all,
}

if __name__ == "__main__":
    print(json.dumps(SCENARIOS[sys.argv[1]]()))
