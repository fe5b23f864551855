"""`python -m libmonitor` on scripts that know nothing of it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from torch_support import finite_or_none, near, on_each_device, tensors_of

import libmonitor

LAUNCHER = [sys.executable, "-m", "libmonitor"]

FAILING_SCRIPT = """
import sys
assert "torch" not in sys.modules and sys.argv[1:] == ["--name", "-h"] and __name__ == "__main__"
import neighbour, torch

def main():
    first, second = torch.nn.Linear(2, 2), torch.nn.PReLU()
    optimizer = torch.optim.SGD([*first.parameters(), *second.parameters()])
    for _ in range(neighbour.STEPS):
        second(first(torch.ones(2))).sum().backward()
        optimizer.step()
    raise KeyError("no such batch")

main()
"""


@on_each_device
def test_with_accumulation_ddp_compile_and_float16_the_norm_is_clip_grad_norms(device, tmp_path, monitorctl):
    name = f"ddp-{device}"
    command = [
        *LAUNCHER,
        "--name",
        name,
        Path(__file__).with_name("ddp_script.py"),
        device,
        tmp_path / "meet",
    ]
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    ranks = [
        subprocess.Popen(command, env={**environment, "RANK": str(rank)}, stdout=subprocess.PIPE)
        for rank in range(2)
    ]
    try:
        outputs = [rank.communicate(timeout=300)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0, 0]

    (run,) = (row for row in monitorctl("runs") if row["name"] == name)
    assert (run["state"], run["rank_count"]) == ("finished", 2)
    seen, steps = [json.loads(output.splitlines()[-1]) for output in outputs], libmonitor.history(name)
    assert [norm is None for norm in steps["grad_norm"]] == [step == 2 for step in range(6)]
    for rank in range(2):
        assert steps["grad_norm"] == near(map(finite_or_none, seen[rank]["norms"]), rel=1e-5)
        assert libmonitor.history(f"{name}@{rank}")["loss"] == pytest.approx(seen[rank]["losses"])
    assert list(tensors_of(name)) == ["0.weight", "0.bias", "2.weight", "2.bias"]


def test_a_script_runs_as_under_python_and_its_exception_is_recorded(tmp_path, monitorctl):
    (tmp_path / "failing.py").write_text(FAILING_SCRIPT)
    (tmp_path / "neighbour.py").write_text("STEPS = 3")
    done = subprocess.run(
        [*LAUNCHER, tmp_path / "failing.py", "--name", "-h"], capture_output=True, text=True
    )
    *_, error, alert = done.stderr.splitlines()
    assert (done.returncode, error) == (1, "KeyError: 'no such batch'")
    assert "trainer-died" in alert
    (run,) = (row for row in monitorctl("runs") if row["name"] == "failing")
    assert run["steps"] == 3
    assert "no such batch" in json.dumps(run)
    assert list(tensors_of("failing")) == ["Linear.weight", "Linear.bias", "PReLU.weight"]


def test_a_script_that_exits_with_a_failing_status_has_died(tmp_path, monitorctl):
    (tmp_path / "exiting.py").write_text(
        FAILING_SCRIPT.replace('raise KeyError("no such batch")', "sys.exit(5)")
    )
    (tmp_path / "neighbour.py").write_text("STEPS = 3")
    assert subprocess.run([*LAUNCHER, tmp_path / "exiting.py", "--name", "-h"]).returncode == 5
    (run,) = (row for row in monitorctl("runs") if row["name"] == "exiting")
    assert (run["steps"], run["state"], run["error"]) == (3, "died", "the process exited with status 5")


def test_it_says_when_nothing_was_watched_and_keeps_the_exit_status(tmp_path):
    (tmp_path / "idle.py").write_text("raise SystemExit(7)")
    done = subprocess.run([*LAUNCHER, tmp_path / "idle.py"], capture_output=True, text=True)
    assert done.returncode == 7
    assert "nothing was watched" in done.stderr
