"""A run across exits, forks and copies, in real processes."""

import copy
import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from outputs_support import eventually, halt

from libmonitor import Run, history

OPENING = """
import os, sys, numpy, libmonitor
run = libmonitor.Run(sys.argv[1])
step = lambda: run.step({"g": numpy.ones(1 << 20)})
step()
"""


def train(name, script, **environment):
    command = [sys.executable, "-c", OPENING + script, name]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, env=os.environ | environment)


def row_of(monitorctl, name):
    return next(row for row in monitorctl("runs") if row["name"] == name)


@pytest.mark.parametrize(
    ("script", "ending", "error"),
    [
        ("pass", "finished", ""),
        ("with run: sys.exit(0)", "finished", ""),
        ("with run: sys.exit(3)", "exception", "SystemExit: 3"),
        ("sys.exit(0)", "finished", ""),
        ("sys.exit(3)", "exception", "the process exited with status 3"),
        ("raise SystemExit('diverged')", "exception", "the process exited with status 1"),
        (
            "(lambda local: sys.exit(-1))(globals().pop('run'))",
            "exception",
            "the process exited with status 255",
        ),
        ("del run; sys.exit(3)", "finished", ""),
        ("run.close(); sys.exit(3)", "finished", ""),
        ("raise KeyboardInterrupt", "interrupted", "KeyboardInterrupt"),
        ("1 / 0", "exception", "ZeroDivisionError: division by zero"),
        (r"with run: raise OSError('a\0\udc80é')", "exception", r"OSError: a\0\udc80é"),
    ],
)
def test_a_run_is_stored_with_its_ending_at_exit(monitorctl, request, script, ending, error):
    done = train(request.node.name, script)
    said = [line for line in done.stderr.splitlines() if line.startswith("libmonitor:")]
    assert ["trainer-died" in line for line in said] == ([True] if ending == "exception" else [])
    row = row_of(monitorctl, request.node.name)
    assert (row["steps"], row["ending"]) == (1, ending)
    assert (row["error"] or "").strip().split("\n")[-1] == error


def test_a_script_that_has_ended_is_finished_though_its_interpreter_never_exits(monitorctl):
    script = "import atexit, os; atexit.register(os._exit, 0)" + OPENING  # which runs after ours
    subprocess.run([sys.executable, "-c", script, "cut short"], check=True, timeout=60)
    row = eventually(lambda: (row := row_of(monitorctl, "cut short"))["ending"] and row)
    assert (row["steps"], row["ending"]) == (1, "finished")


CHILDREN = """
import multiprocessing, sys, libmonitor

def train(method, divisor):
    run = libmonitor.Run(f"{method}/{divisor}")
    run.step(loss=1.0)
    run.step(loss=1 / divisor)

if __name__ == "__main__":
    for divisor in (1, 0):
        child = multiprocessing.get_context(sys.argv[1]).Process(target=train, args=(sys.argv[1], divisor))
        child.start()
        child.join()
"""


@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
def test_a_child_whose_exception_multiprocessing_catches_has_died(monitorctl, tmp_path, method):
    (tmp_path / "children.py").write_text(CHILDREN)
    subprocess.run([sys.executable, tmp_path / "children.py", method], check=True, timeout=60)
    rows = [row_of(monitorctl, f"{method}/{divisor}") for divisor in (1, 0)]
    assert [(row["steps"], row["state"]) for row in rows] == [(2, "finished"), (1, "died")]


def test_a_forked_child_neither_records_nor_closes_its_parents_run(monitorctl):
    script = """
if os.fork() == 0:
    step()
    assert not run.active and libmonitor.stats(numpy.ones(1 << 22)).l2_norm == 2048
    sys.exit()
assert os.wait()[1] == 0
step()
"""
    done = train("fork", script)
    assert done.returncode == 0, done.stderr
    assert history("fork")["step"] == [0, 1]


def test_a_disabled_run_stores_nothing(monitorctl):
    assert train("disabled", "", MONITOR_DISABLE="1").returncode == 0
    assert "disabled" not in [row["name"] for row in monitorctl("runs")]


def test_the_package_imports_no_framework():
    script = "import sys, libmonitor; sys.exit(bool({'numpy', 'torch', 'jax'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda run: pickle.loads(pickle.dumps(run))])
def test_a_copy_is_inert(duplicate):
    with Run("copied") as run:
        with duplicate(run) as other:
            other.step({"g": np.ones(1)})
            assert (other.id, other.active) == (run.id, False)
        run.step({"g": np.ones(4)})
    assert history(run)["grad_norm"] == [2]


def test_a_run_closes_when_collected(monitorctl):
    Run("collected").step({"g": np.ones(1)})
    assert row_of(monitorctl, "collected")["state"] == "finished"


def test_other_threads_run_while_closing_waits_for_a_stopped_daemon(monitorctl, capfd):
    run = Run("stopped", close_timeout_s=0.5)
    daemon = monitorctl("status")[0]["pid"]
    halt(daemon)
    try:
        run.step({"g": np.ones(1)})
        closing = threading.Thread(target=run.close)
        closing.start()
        turns = 0
        while closing.is_alive():
            turns += 1
            time.sleep(0.001)
    finally:
        os.kill(daemon, signal.SIGCONT)
    assert turns > 5
    assert "1 of its 1 steps not stored" in capfd.readouterr().err
