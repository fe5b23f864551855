"""What is within the limits is stored. What is past them is refused quickly, under a cap on memory."""

import numpy as np
import torch
from campaign_support import LONG
from tight_support import Trainer, assert_whole

import libmonitor
import libmonitor.torch

CAP_MIB = 512  # of address space, beyond what the trainer has with its input made
HELPERS = """
import functools, time
one = numpy.ones(1)
def doubled(leaf):
    return functools.reduce(lambda inner, _: [inner, inner], range(60), leaf)
def refuse(call, *given):
    taken = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (taken + (CAP_MIB << 20), -1))
    start = time.thread_time()
    try:
        call(*given)
    except ValueError as error:
        print(time.thread_time() - start, len(str(error)), str(error)[-200:], file=sys.stderr)
    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
scalars = lambda given: run.step(scalars=given)
"""
PAST = {
    "run.step, [one] * 65537": "65537 tensors, but the limit is 65536",
    "run.step, dict.fromkeys(range(3_000_000), one)": "more than 65536 tensors",
    "run.step, [one] * 30_000_000": "more than 1048576 items",
    "run.step, iter(lambda: [], None)": "more than 1048576 items",
    "run.step, doubled(one)": "more than 65536 tensors",
    "run.step, doubled({})": "more than 1048576 items",
    "run.step, (cycle := []).append(cycle) or cycle": "nested too deeply",
    "run.step, {'n' * 1024: one}": "longer than 1023 bytes",
    "run.step, {'模' * 10**5: [one] * 60_000}": "longer than 1023 bytes",
    "run.step, {f'{n:1023}': one for n in range(65536)}": "names and shapes take",
    "run.step, numpy.ones((1,) * 9)": "rank",
    "run.step, numpy.broadcast_to(one, (2**20, 2**20 + 1))": "more than 2^40 elements",
    "scalars, dict.fromkeys(map(str, range(65)), 1.0)": "65 scalars, but the limit is 64",
    "scalars, dict.fromkeys(map(str, range(10**6)), 1.0)": "the limit is 64",
    "scalars, {'n' * 10**7: 1.0}": "longer than 1023 bytes",
    "libmonitor.Run, 'n' * 10**7": "longer than 1023 bytes",
    "lambda: libmonitor.Run(job='n' * 1024)": "longer than 1023 bytes",
    "lambda: libmonitor.Run(world_size=65537)": "from 1 to 65536",
}


def test_what_is_past_a_limit_is_refused_and_the_run_goes_on(rig, tally):
    slowest_s = 0
    with Trainer("run", before=f"CAP_MIB = {CAP_MIB}; exec({HELPERS!r})") as trainer:
        for count, (call, cause) in enumerate(PAST.items(), 1):
            trainer.do(f"refuse({call})")
            assert len(trainer.said()) == count, call
            seconds, length, error = trainer.said()[-1].split(" ", 2)
            assert cause in error and int(length) < 1500, (call, length, error)
            print(seconds, call)
            slowest_s = max(slowest_s, float(seconds))
            trainer.train(1)
        assert_whole(rig, trainer)
    tally("inputs past a limit that were refused", len(PAST))
    tally("CPU seconds for the slowest refusal", f"{slowest_s:.2f}")
    assert slowest_s < 2 or not LONG


def test_a_step_at_every_limit_is_stored(rig):
    one = np.ones(1)
    tensors = {f"{place:200}": one for place in range(65535)} | {"n" * 1023: np.ones((1,) * 8)}
    scalars = {f"{place:1023}": float(place) for place in range(64)}
    with libmonitor.Run("r" * 1023, close_timeout_s=60) as run:
        run.step(tensors, scalars=scalars)
    steps = libmonitor.history("r" * 1023)
    assert steps["grad_norm"] == [256] and {name: steps[name][0] for name in scalars} == scalars
    (last,) = rig.rows("tensors", run.id, "--name", "n" * 1023)
    assert (last["shape"], last["l2_norm"]) == ([1] * 8, 1)


def test_logging_too_many_scalars_does_not_end_a_training(rig, capfd):
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    with libmonitor.torch.watch(model, optimizer) as run:
        for _ in range(3):
            loss = model(torch.ones(1)).sum()
            run.log(**{f"m{place}": place for place in range(100)}, loss=7)
            loss.backward()
            optimizer.step()
    steps = libmonitor.history(run)
    assert steps["loss"] == [7] * 3 and steps["m52"] == [52] * 3 and "m53" not in steps
    assert capfd.readouterr().err.count("at most 54 logged scalars") == 1
