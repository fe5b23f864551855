"""A reader of a job that has more detail than it merges at one go, and the answers that it gets."""

import http.server
import shutil
import socketserver
import subprocess
import threading

import numpy as np
import pytest
from outputs_support import ctl
from test_ranks import close, ranks_of, socket_of, submit

import libmonitor
from libmonitor._tensors import Place

RANKS, STEPS, TENSORS, ELEMENTS, BAD_STEP = 64, 64, 64, 4, 7
NAMES = [f"{place}".ljust(1000, "w") for place in range(TENSORS)]  # so long that a block holds few steps


@pytest.fixture(scope="module")
def values(monitor_dir):
    """Of a job on two nodes, which nobody has read yet."""
    config = monitor_dir / "config.yaml"
    config.write_text("history: {detail_mb: 1}")
    values = np.random.default_rng(0).normal(size=(STEPS, RANKS, TENSORS, ELEMENTS)).astype(np.float32)
    values[BAD_STEP, RANKS - 1, 3, 2] = np.inf
    runs = ranks_of("large", RANKS, range(RANKS // 2), config=config)
    runs += ranks_of("large", RANKS, range(RANKS // 2, RANKS), config=config, directory=monitor_dir / "other")
    for step in values:
        for rank, run in enumerate(runs):
            place = Place(False, (RANKS * ELEMENTS,), (rank * ELEMENTS,))
            submit(run, {name: (shard, place) for name, shard in zip(NAMES, step[rank], strict=True)})
    close(runs)
    yield values.astype(np.float64)
    ctl("--connect", socket_of(monitor_dir / "other"), "stop")


@pytest.mark.parametrize("through", ["sockets", "one folder"])
def test_it_keeps_all_totals_and_the_tensors_that_matter_and_fetches_the_rest(
    through, values, monitor_dir, monitorctl
):
    nodes = []
    if through == "sockets":
        nodes = [f"--connect={socket_of(history)}" for history in (monitor_dir, monitor_dir / "other")]
    else:
        ctl("stop")
        shutil.rmtree(monitor_dir / "merged")
        for file in (monitor_dir / "other").glob("*.db"):
            shutil.copy(file, monitor_dir)
    steps = monitorctl(*nodes, "steps", "large")
    norms = [None if np.isinf(step).any() else pytest.approx(np.linalg.norm(step)) for step in values]
    assert [row["grad_norm"] for row in steps] == norms
    assert (steps[BAD_STEP]["detail"], steps[-1]["detail"]) == ("whole", "whole")

    left_out = [row["step"] for row in steps if row["detail"] != "whole"]
    assert STEPS / 4 < len(left_out) < STEPS * 3 / 4
    for step in (left_out[0], left_out[-1], STEPS - 1):
        tensors = monitorctl(*nodes, "tensors", "large", "--step", step)
        wholes = values[step].transpose(1, 0, 2).reshape(TENSORS, -1)
        assert [row["l2_norm"] for row in tensors] == pytest.approx(np.linalg.norm(wholes, axis=1))
        assert [row["argmax"] for row in tensors] == list(wholes.argmax(axis=1))
        assert {sum(row["histogram"]["counts"]) for row in tensors} == {RANKS * ELEMENTS}


def ask_a_stand_in(socket, answers, *arguments):
    """Runs monitorctl against a server that gives these statuses and bodies in turn, then the last."""

    class StandIn(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answers.pop(0) if len(answers) > 1 else answers[0]
            self.send_response_only(status)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

    socket.unlink(missing_ok=True)
    with socketserver.UnixStreamServer(str(socket), StandIn) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        command = ["monitorctl", "--connect", socket, "--json", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        server.shutdown()
    return done


@pytest.fixture(scope="module")
def run_row():
    with libmonitor.Run("small") as run:
        run.step({"w": np.ones(2)}, scalars={"lr": 1.0})
    return ctl("--json", "show", run.id).splitlines()[1]


def test_monitorctl_tells_how_far_a_long_merge_has_come_and_waits_for_it(run_row, tmp_path):
    progress = [(503, b'{"error": "merged up to step %d"}' % step) for step in (1, 2)]
    done = ask_a_stand_in(tmp_path / "s", [*progress, (200, run_row.encode())], "show", "small")
    assert (done.returncode, done.stdout) == (0, f"[\n{run_row}\n]\n")
    assert done.stderr == "monitorctl: merged up to step 1\nmonitorctl: merged up to step 2\n"


def test_columns_that_do_not_fit_each_other_are_refused(run_row, tmp_path):
    header, _, data = subprocess.check_output(["monitorctl", "steps", "small", "--packed"]).partition(b"\n")
    pages = {
        None: header + b"\n" + data,
        "": header.replace(b'"rows":1', b'"rows":9999999999') + b"\n" + data,
        ".step": header.replace(b'"rows":1', b'"rows":2') + b"\n" + data,
        ".time_ns": header.replace(b'".time_ns"', b'".time"') + b"\n" + data,
        ".detail": header.replace(b'"whole"', b'"half"') + b"\n" + data,
        ".loss?": header + b"\n" + b"\xff" * len(data),
    }
    for column, page in pages.items():
        done = ask_a_stand_in(tmp_path / "s", [(200, run_row.encode())] * 2 + [(200, page)], "steps", "small")
        assert done.returncode == (column is not None)
        assert column is None or f"the column '{column}' is missing or damaged" in done.stderr
