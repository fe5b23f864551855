import re
import runpy
from pathlib import Path

import pytest

from libmonitor import history

EXAMPLE = Path(__file__).parents[2] / "examples" / "optax" / "train.py"


def test_the_example_learns_and_records_the_figures_that_optax_finds(capsys):
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    loss, norm = map(float, re.findall(r"\d[\d.e-]*", capsys.readouterr().out))
    steps = history("optax")
    assert steps["step"] == list(range(200))
    assert (steps["loss"][-1], steps["grad_norm"][-1]) == pytest.approx((loss, norm), 1e-4)
    assert loss < steps["loss"][0] / 10
    assert {"0.weight", "weight/2.bias", "optimizer_state/1.0.nu.1.weight"} < set(
        history("optax", "tensors")["name"]
    )
