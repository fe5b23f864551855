"""Configs and queries past their limits, and a trainer with a memory bug."""

import os
import re
import socket
import subprocess
from pathlib import Path

import pytest
from campaign_support import BUILD, LONG, read_proc, usage

KIB = 1024


def rules(count, keys):
    return "alerts:\n" + "".join(f"- {{name: r{n}, metric: rms, above: 1, {keys}}}\n" for n in range(count))


def doubling(first, level):
    return f"x-0: &a0 {first}\n" + "".join(
        f"x-{n + 1}: &a{n + 1} {level.replace('@', f'*a{n}')}\n" for n in range(60)
    )


GLOBS = f"x-a: &a {'w' * 1000}\nx-l: &l [{'*a, ' * 1000}]\n"
# Each with what its refusal says.
CONFIGS = {
    "size": ("#" * (256 * KIB + 1), "larger than 256 KiB"),
    "nested lists": (doubling("x", "[@, @]") + rules(1, "tensors: *a60"), "aliases"),
    "nested merges": (doubling("{}", "{<<: [@, @]}") + "scan: *a60", "aliases"),
    "a long list in every rule": (GLOBS + rules(1000, "tensors: *l, except: *l"), "aliases"),
    "a long number in every rule": (
        f"x-n: &n 1{'_' * 150 * KIB}\n" + rules(1000, "tensors: w, patience: *n"),
        "aliases",
    ),
    "an alias within its anchor": ("scan: &a {<<: *a}", "aliases"),
    "rules": (rules(1001, "tensors: w"), "more than 1000 items"),
    "items": (f"profile: [{'a,' * 120 * KIB}]", "more than 1000 items"),
    "depth": ("[" * 256 * KIB, "not valid YAML"),
    "text": (rules(1, f"tensors: {'w' * KIB}"), "1023 bytes"),
}

HEAD = b"GET /v1/runs HTTP/1.1\r\n"
POST = b"POST /v1/remove?run=none HTTP/1.1\r\n"
# Each is a beginning, and what follows it without end.
REQUESTS = {
    "address": (b"GET /v1/run?run=", b"a" * KIB),
    "header": (HEAD + b"Name: ", b"a" * KIB),
    "headers": (HEAD, b"Name: value\r\n" * 100),
    "body": (POST + b"Content-Length: 100000000000\r\n\r\n", b"a" * KIB),
    "chunks": (POST + b"Transfer-Encoding: chunked\r\n\r\n", b"400\r\n" + b"a" * KIB + b"\r\n"),
}


@pytest.fixture
def frugal_daemon(rig):
    """Gives its query socket, and checks at the end what the test has cost it."""
    status = rig.rows("status")[0]
    before = usage(status["pid"])
    yield Path(status["log"]).with_name("query.sock")
    assert rig.rows("status")[0]["pid"] == status["pid"]
    peak_kib = int(re.search(r"VmHWM:\s+(\d+)", read_proc(status["pid"], "status"))[1])
    assert peak_kib < 128 * KIB
    assert usage(status["pid"]).cpu_s - before.cpu_s < 1


@pytest.mark.parametrize("limit", CONFIGS)
def test_a_config_past_a_limit_is_refused_quickly(limit, rig, frugal_daemon, tmp_path):
    text, cause = CONFIGS[limit]
    (tmp_path / "big.yaml").write_text(text)
    done = rig.ctl("check-config", tmp_path / "big.yaml")
    assert done.returncode != 0
    assert cause in done.stderr


@pytest.mark.parametrize("limit", REQUESTS)
def test_an_endless_request_is_cut_off(limit, frugal_daemon):
    beginning, more = REQUESTS[limit]
    with socket.socket(socket.AF_UNIX) as reader:
        reader.settimeout(60)
        reader.connect(str(frugal_daemon))
        with pytest.raises(ConnectionError):
            reader.sendall(beginning + more * 16 * KIB)


@pytest.mark.parametrize("device", ["Cpu", pytest.param("Gpu", marks=pytest.mark.gpu)])
def test_a_trainer_that_ruins_its_shared_memory_affects_no_other_run(device, tally):
    if not LONG:
        pytest.skip("e2e_test has the quick form")
    runs = 260 if device == "Cpu" else 39
    command = [
        BUILD / "bin/e2e_test",
        f"a trainer that ruins its shared memory affects no other run - {device}",
    ]
    environment = {**os.environ, "MONITOR_SCRIBBLED_RUNS": str(runs)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    steps, by_worker = map(int, re.search(r"healthy steps: (\d+)\D+(\d+)", done.stdout).groups())
    tally("runs that scribbled over their shared memory", runs)
    tally("steps of their neighbour, all right", steps)
    tally("of which their worker scanned", by_worker)
