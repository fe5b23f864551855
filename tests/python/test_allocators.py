"""Each framework's GPU allocator gives the right figures, in the right place, and gets its memory back."""

import importlib.util
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from libmonitor import history

pytestmark = pytest.mark.gpu

TRAINERS = Path(__file__).with_name("allocator_trainers.py")
ALLOCATOR_SETTINGS = ("PYTORCH_", "XLA_PYTHON_CLIENT_", "JAX_PLATFORM")
SLACK_BYTES = 16 << 20
DAEMON = "the daemon maps the tensors"


@pytest.mark.parametrize(
    ("framework", "setting", "placement", "reason"),
    [
        ("torch", "", "auto", DAEMON),
        ("torch", "expandable_segments:True", "auto", DAEMON),
        ("torch", "backend:cudaMallocAsync", "auto", "the tensors' memory cannot be exported"),
        ("cupy", "", "auto", DAEMON),
        ("jax", "", "auto", "the GPU has too little free memory for the daemon"),
        ("jax", "", "daemon", DAEMON),
    ],
    ids=["torch", "expandable_segments", "cudaMallocAsync", "cupy", "jax", "jax-on-request"],
)
def test_allocator(request, framework, setting, placement, reason):
    if importlib.util.find_spec(framework) is None:
        pytest.skip(f"{framework} is not installed")
    name = request.node.callspec.id
    environment = {key: value for key, value in os.environ.items() if not key.startswith(ALLOCATOR_SETTINGS)}
    if setting:
        environment["PYTORCH_CUDA_ALLOC_CONF"] = setting
    command = [sys.executable, TRAINERS, framework, name, placement]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr

    steps = history(name)
    memory = json.loads(done.stdout.splitlines()[-1])
    reasons = steps["placement_reason"]
    account = f"{Counter(reasons)}\n{memory}\n{done.stderr}"
    assert steps["grad_norm"] == pytest.approx(steps["expected"], rel=1e-6), account
    # The very last step may be in new memory, which has not settled.
    assert set(reasons[-30:-1]) == {reason}, account
    if memory:
        assert memory["freed"] > 2 * SLACK_BYTES, account
        assert memory["returned"] >= memory["freed"] - SLACK_BYTES, account
