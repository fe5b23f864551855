"""`monitorctl explain` and `range`, on real runs' traces and on planted faults."""

import csv
import gzip
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from outputs_support import AWKWARD, eventually

import libmonitor

DEAD = {f"blocks.2.{name}" for name in ("ln2.weight", "ln2.bias", "up.weight", "down.weight")}


def told(*arguments, prefix=()):
    command = [*prefix, "monitorctl", "explain", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=60).stdout


def facts(story):
    return story["finding"], story["last_healthy_step"], story["first_step"]


@pytest.fixture
def explain(monitorctl):
    return lambda *arguments: monitorctl("explain", *arguments)[0]


def play(name, steps):
    """Sends a part of a real run's trace."""
    with gzip.open(Path(__file__).parent / f"traces/{name}.csv.gz", "rt") as file:
        header, *rows = csv.reader(file)
    with libmonitor.Run(name, placement="in_process", close_timeout_s=120) as run:
        for row in np.array(rows, np.float64)[steps]:
            norms = (row[3:, None] * row[2]).astype(np.float32)
            run.step(
                dict(zip(header[3:], norms, strict=True)), loss=row[1], loss_scale=row[2], step=int(row[0])
            )


def noise(step):
    random = np.random.default_rng(step)
    shapes = {"embed": (200, 16), "conv": (32, 24, 3, 3), "head": (64, 48)}
    return {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}


def test_routine_overflows_leave_a_run_healthy(explain):
    play("healthy-f16", slice(1000))
    assert facts(explain("healthy-f16")) == ("healthy", 999, None)
    assert told("healthy-f16").startswith("The gradients were healthy to the end.")
    assert facts(explain("healthy-f16", "--step", 851)) == ("overflow", 850, 851)
    assert "the loss scale was too high" in told("healthy-f16", "--step", 2)
    assert explain("healthy-f16", "--step", 852)["finding"] == "healthy"


def test_a_bad_batch_is_a_spike_that_passed(explain):
    play("bad-batch", slice(500, 1700))
    story = explain("bad-batch")
    assert facts(story) == ("spike", 1499, 1500)
    assert "healthy to the end" in story["headline"]
    assert "Other steps with warnings: 700" in told("bad-batch")
    assert facts(explain("bad-batch", "--step", 700)) == ("spike", 699, 700)


def test_a_divergence_is_traced_to_its_start_from_any_later_step(explain):
    play("lr-jump", slice(900, 2000))
    for step in ((), ("--step", 1203), ("--step", 1700)):
        assert facts(explain("lr-jump", *step)) == ("divergence", 1200, 1201)
    assert explain("lr-jump", "--step", 1200)["finding"] == "healthy"


def test_a_dead_layer_is_dated_to_its_first_step_and_not_to_its_alert(explain):
    play("dead-layer", slice(900, 2000))
    for step in ((), ("--step", 1800)):
        story = explain("dead-layer", *step)
        assert facts(story) == ("dead", 1199, 1200)
        assert {row["tensor"] for row in story["departures"] if row["stays"]} == DEAD


@pytest.mark.parametrize("stride", [1, 50])
def test_tensors_are_listed_in_the_order_that_they_left(explain, stride):
    with libmonitor.Run("order") as run:
        for step in range(140):
            gradients = noise(step)
            gradients["conv"][:, 11] *= 100 if step >= 100 else 1
            gradients["embed"] *= 30 if step >= 102 else 1
            gradients["head"] *= 50 if step >= 105 else 1
            run.step(gradients, scalars={"lr": 0.1 if step >= 99 else 1e-3}, step=step * stride)
    story = explain("order")
    assert facts(story) == ("divergence", 99 * stride, 100 * stride)
    order = [(row["tensor"], row["step"] // stride) for row in story["departures"]]
    assert order == [("conv", 100), ("embed", 102), ("head", 105)]
    assert "channel 11 of 24 holds 99." in told("order")
    assert f"it jumped from 0.001 to 0.1 at step {99 * stride}" in told("order")


def test_a_slow_climb_of_the_loss_is_dated_before_any_step_stands_out(explain):
    random = np.random.default_rng(0)
    with libmonitor.Run("creep") as run:
        for step in range(400):
            growth = 1.02 ** max(0, step - 200)
            run.step({"w": np.ones(4)}, loss=growth * random.lognormal(0, 0.1), scalars={"lr": 1.01**step})
    story = explain("creep")
    assert story["finding"] == "divergence" and 200 <= story["first_step"] <= 225
    assert "the loss began to climb" in told("creep") and "lr had risen" in told("creep")


@pytest.mark.parametrize(("dies_at", "finding"), [(60, "dead"), (64, "divergence")])
def test_what_came_first_tells_a_dead_layer_from_a_blow_up_that_killed_one(explain, dies_at, finding):
    with libmonitor.Run("killer") as run:
        for step in range(150):
            gradients = noise(step)
            gradients["conv"] *= 0 if step >= dies_at else 1
            gradients["head"] *= 100 if 60 <= step < 64 else 1
            run.step(gradients, loss=2.0 if step < 60 else 3.0)
    assert facts(explain("killer")) == (finding, 59, 60)


def test_norms_that_fall_as_a_model_learns_are_healthy(explain):
    with libmonitor.Run("learning") as run:
        for step in range(60):
            run.step(
                {name: values * 0.87 ** np.clip(step - 25, 0, 25) for name, values in noise(step).items()}
            )
    assert explain("learning")["finding"] == explain("learning", "--step", 45)["finding"] == "healthy"


def test_a_norm_that_drifts_upwards_is_not_blamed_for_a_sudden_nan(explain):
    with libmonitor.Run("drift") as run:
        for step in range(200):
            run.step({"w": noise(step)["head"] * (1.01**step if step < 199 else np.nan)}, loss=2.0)
    assert facts(explain("drift")) == ("non_finite", 198, 199)


def test_overflow_at_every_step_is_told_down_to_a_scale_of_0(explain, monitorctl):
    scaler = libmonitor.LossScaler(policy="torch")
    with libmonitor.Run("collapse") as run:
        for step in range(220):
            run.step({"w": np.array([1, np.nan if step >= 20 else 1], np.float32)}, loss_scale=scaler.scale)
            scaler.update(overflow=step >= 20)
    assert scaler.scale == 0
    assert facts(explain("collapse")) == ("non_finite", 19, 20)
    assert "no loss scale would cure it" in told("collapse") and "fallen from 65536 to 0." in told("collapse")
    reasons = [row["reason"] for row in monitorctl("scale", "collapse")]
    assert len(reasons) == 199 and all("NaN at every scale" in reason for reason in reasons[4:])


def test_bad_steps_at_a_fixed_scale_of_1_are_holds_and_no_skip_is_inferred(explain, monitorctl):
    with libmonitor.Run("fixed") as run:
        for step in range(40):
            run.step({"w": np.array([1, np.inf if 20 <= step < 30 else 1], np.float32)}, loss_scale=1.0)
    assert [(row["step"], row["decision"]) for row in monitorctl("scale", "fixed")] == [
        (n, "hold") for n in range(20, 30)
    ]
    assert explain("fixed")["headline"].startswith("The gradients were NaN or infinite at steps 20 to 29.")
    assert "skipped" not in told("fixed")


def test_each_attempt_of_a_resumed_run_has_its_own_story(explain, monitorctl):
    for first, last, scale in ((0, 212, 256), (201, 250, 65536)):
        code = f"""if True:
            import libmonitor, numpy as np
            with libmonitor.Run("resumed") as run:
                for step in range({first}, {last + 1}):
                    loss = np.nan if (step, {first}) == (212, 0) else 2.0
                    run.step({{"w": np.full(4, {scale}.0)}}, loss=loss, loss_scale={scale}, step=step)"""
        subprocess.run([sys.executable, "-c", code], check=True, timeout=120)
    assert facts(explain("resumed")) == ("healthy", 250, None)
    assert "Attempt 0 had steps 0 to 212" in told("resumed")
    assert facts(explain("resumed", "--attempt", 0)) == ("non_finite", 211, 212)
    (reset,) = monitorctl("scale", "resumed")
    assert reset["decision"] == "reset" and "resumed at step 201 after step 212" in reset["reason"]


def test_idle_experts_and_a_custom_rule_are_not_taken_for_trouble(explain, tmp_path):
    config = tmp_path / "rules.yaml"
    config.write_text("alerts: [{name: slow, metric: scalar.seconds, above: 9}]")
    with libmonitor.Run("experts", config=config) as run:
        for step in range(100):
            experts = {
                "idle": np.full(4, step % 3 == 0, np.float32),
                "away": np.ones(4) if step % 5 else None,
            }
            run.step(noise(step) | experts, scalars={"seconds": 10 if step == 70 else 1})
    story = explain("experts")
    assert (story["finding"], story["first_step"], story["departures"]) == ("alert", 70, [])
    assert explain("experts", "--step", 95)["finding"] == "healthy"


def test_thinned_detail_still_gives_the_story_of_an_old_alert(explain, monitorctl, tmp_path):
    config = tmp_path / "small.yaml"
    config.write_text("history: {detail_mb: 1}")
    steps = [noise(step) for step in range(50)]
    with libmonitor.Run("thinned", config=config, placement="in_process", close_timeout_s=120) as run:
        for step in range(3000):
            run.step(steps[step % 50] | ({"head": steps[0]["head"] * 1000} if step == 500 else {}))
    assert monitorctl("steps", "thinned", "--from", 300, "--to", 300)[0]["detail"] == "thinned"
    story = explain("thinned")
    assert facts(story) == ("spike", 499, 500)
    assert (
        [row["tensor"] for row in story["departures"]]
        == [row["tensor"] for row in story["damage"]]
        == ["head"]
    )
    assert "only its totals are judged" in told("thinned", "--step", 300)


def test_names_stay_text_and_missing_things_are_named():
    with libmonitor.Run("awkward") as run:
        run.step({AWKWARD: np.array([1, np.nan], np.float32)})
    assert "\\x1b[2J" in told("awkward") and "\x1b" not in told("awkward")
    libmonitor.Run("empty").close()
    assert told("empty").startswith("The run has no steps.")
    for arguments, cause in ((["--step", "7"], "no record of step 7"), (["--attempt", "3"], "no attempt 3")):
        failed = subprocess.run(
            ["monitorctl", "explain", "awkward", *arguments], capture_output=True, text=True
        )
        assert failed.returncode == 1 and cause in failed.stderr


TRAINER = """
import time
import numpy as np
import libmonitor

run = libmonitor.Run("killed")
for step in range(64):
    head = np.random.default_rng(step).standard_normal((64, 48), np.float32)
    head[17] *= 30.0 ** max(0, step - 59) if step < 63 else np.nan
    run.step({"body": np.ones(8, np.float32), "head": head}, loss=2.0)
time.sleep(600)
"""


def test_another_host_tells_the_story_after_trainer_and_daemon_are_killed(monitorctl):
    elsewhere = ["unshare", "--user", "--map-current-user", "--keep-caps", "--uts"]
    elsewhere += ["sh", "-c", 'hostname login-node && exec "$@"', "sh"]
    if subprocess.run([*elsewhere, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this user cannot give a process another host name")
    with subprocess.Popen([sys.executable, "-c", TRAINER]) as trainer:
        try:
            eventually(
                lambda: any(row["name"] == "killed" and row["steps"] == 64 for row in monitorctl("runs"))
            )
            os.kill(monitorctl("status")[0]["pid"], signal.SIGKILL)
        finally:
            trainer.kill()
    try:
        story = told("killed", prefix=elsewhere)
        assert b"login-node" in subprocess.check_output([*elsewhere, "monitorctl", "status", "--json"])
    finally:
        subprocess.run([*elsewhere, "monitorctl", "stop"], check=True, stdout=subprocess.DEVNULL)
    assert story.startswith(
        "The gradients were NaN or infinite at step 63. The trouble began at step 60, first in head"
    )
    assert "Step 59: the last healthy step" in story
    assert "Step 63, head [64, 48], 48 non-finite values: row 17 of 64" in story
    assert "never closed" in story and os.uname().nodename in story
    assert "vanished after step 63" in told("killed")


@pytest.mark.parametrize("scale", [1, 2**-8, 1000, 2**22])
def test_range_shares_are_those_of_pytorchs_casts(monitorctl, scale):
    torch = pytest.importorskip("torch")
    random = np.random.default_rng(0)
    values = (np.exp(random.normal(-9, 5, 200_000)) * random.choice([-1, 0, 1], 200_000)).astype(np.float32)
    with libmonitor.Run("range") as run:
        run.step(
            {"a": values[:50_000] * 512, "b": values[50_000:] * 512},
            weights={"w": np.ones(9)},
            loss_scale=512,
        )
    scaled = torch.from_numpy(values[values != 0]).abs() * scale
    formats = {"float16": torch.float16, "float8_e5m2": torch.float8_e5m2, "float8_e4m3": torch.float8_e4m3fn}
    rows = monitorctl("range", "range", "--scale", scale)
    assert [row["format"] for row in rows] == list(formats)
    for row in rows:
        limits = torch.finfo(formats[row["format"]])
        cast = scaled.to(formats[row["format"]]).float()
        too_large = scaled > 464 if limits.max == 448 else cast.isinf()  # E4M3 has no infinity
        assert row["underflow"] == pytest.approx((cast == 0).float().mean().item(), abs=5e-4)
        assert row["subnormal"] == pytest.approx(
            ((cast > 0) & (scaled < limits.tiny)).float().mean().item(), abs=5e-4
        )
        assert row["overflow"] == pytest.approx(too_large.float().mean().item(), abs=5e-4)
        assert row["headroom"] == pytest.approx(np.log2(limits.max / scaled.max().item()), abs=0.11)
    in_force = monitorctl("range", "range", "--scale", 512)
    assert monitorctl("explain", "range")[0]["range"] == [pytest.approx(row, abs=1e-5) for row in in_force]
