"""Rules and configs through real trainers and a real daemon."""

import csv
import gzip
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from outputs_support import eventually

import libmonitor

CONFIGS = Path(__file__).parents[2] / "configs"
SCHEMA = json.loads((CONFIGS / "config.schema.json").read_text())
HIGH = "alerts: [{name: high, metric: grad_norm, above: %g}]"


def gradient(norm):
    return {"fc.weight": np.full(1, norm, np.float32)}


def loud(alerts):
    return [alert for alert in alerts if alert["severity"] != "info"]


def complaint_about(file):
    return subprocess.run(["monitorctl", "check-config", file], capture_output=True, text=True).stderr


@pytest.fixture
def play(monitorctl):
    """Sends a real run's trace with the default config. Gives its alerts, which a replay must repeat."""

    def alerts_of(name):
        with gzip.open(Path(__file__).parent / f"traces/{name}.csv.gz", "rt") as file:
            header, *rows = csv.reader(file)
        stored = np.zeros((len(header) - 3, 1), np.float32)
        with libmonitor.Run(name, placement="in_process", close_timeout_s=120) as run:
            for row in np.array(rows, np.float64):
                stored[:, 0] = row[3:] * row[2]
                run.step(dict(zip(header[3:], stored, strict=True)), loss=row[1], loss_scale=row[2])
        alerts = monitorctl("alerts", run.id)
        assert monitorctl("replay", run.id) == alerts
        return alerts

    return alerts_of


def test_healthy_runs_raise_nothing(play, monitorctl):
    assert play("healthy-bf16") == play("healthy-f16") == []
    assert [entry["decision"] for entry in monitorctl("scale", "healthy-f16")].count("backoff") == 9


def test_bad_batches_warn_at_their_steps_and_nowhere_else(play):
    assert {(alert["step"], alert["severity"]) for alert in play("bad-batch")} == {
        (700, "warning"),
        (1500, "warning"),
    }


def test_a_jump_of_the_learning_rate_warns_at_once_and_soon_goes_critical(play):
    alerts = play("lr-jump")
    assert 1200 <= loud(alerts)[0]["step"] <= 1203
    assert min(alert["step"] for alert in alerts if alert["severity"] == "critical") <= 1250
    assert len(alerts) <= 30


def test_a_dead_layer_is_one_alert_that_names_its_tensors(play):
    (alert,) = loud(play("dead-layer"))
    assert 1200 <= alert["step"] <= 1250
    named = set(re.findall(r"blocks\.\d\.\w+\.\w+", alert["message"]))
    assert named == {f"blocks.2.{name}" for name in ("ln2.weight", "ln2.bias", "up.weight", "down.weight")}


def test_an_edit_applies_to_its_own_run_and_a_broken_one_keeps_the_rules(tmp_path, monitorctl, capfd):
    edited, other = tmp_path / "edited.yaml", tmp_path / "other.yaml"
    edited.write_text(HIGH % 100)
    other.write_text(HIGH % 50)

    def await_alerts(count):
        eventually(lambda: len(monitorctl("alerts", run.id)) == count)

    with libmonitor.Run("edited", config=edited) as run, libmonitor.Run("other", config=other) as bystander:
        run.step(gradient(5))
        eventually(lambda: monitorctl("steps", run.id))
        edited.write_text(HIGH % 1)
        await_alerts(1)
        edited.write_text("alerts:\n- {name: high, metric: grad_norm, abov: 1000}")
        await_alerts(2)
        run.step(gradient(5))
        bystander.step(gradient(5))
    applied, refused, high = monitorctl("alerts", run.id)
    assert (applied["severity"], refused["severity"], high["rule"], high["step"]) == (
        "info",
        "warning",
        "high",
        1,
    )
    assert applied["message"].endswith("changed high")
    assert "edited.yaml:2: unknown key 'abov' in a rule; did you mean 'above'?" in refused["message"]
    assert refused["message"] in capfd.readouterr().err
    assert monitorctl("alerts", bystander.id) == []
    assert [monitorctl("rules", each.id)[-1]["above"] for each in (run, bystander)] == [1, 50]


def test_baselines_and_episodes_outlive_a_killed_daemon(monitorctl):
    def train(steps, norm, dead):
        for _ in range(steps):
            run.step({**gradient(norm), "dead.weight": np.full(1, dead, np.float32)})

    with libmonitor.Run("survivor", placement="in_process", close_timeout_s=120) as run:
        train(20, norm=1, dead=1)
        train(40, norm=1, dead=0)
        eventually(lambda: len(monitorctl("steps", run.id)) == 60)
        os.kill(monitorctl("status")[0]["pid"], signal.SIGKILL)
        train(1, norm=50, dead=0)
        train(40, norm=1, dead=0)
    alerts = [(alert["step"], alert["rule"]) for alert in monitorctl("alerts", run.id)]
    assert alerts == [(49, "dead-tensors"), (60, "norm-spike")]


def test_a_replay_tries_another_config_and_stores_nothing(tmp_path, monitorctl):
    with libmonitor.Run("replayed") as run:
        for norm in (1, 1, 3, 1):
            run.step(gradient(norm))
    config = tmp_path / "strict.yaml"
    config.write_text(HIGH % 2)
    assert [(row["step"], row["value"]) for row in monitorctl("replay", run.id, "--config", config)] == [
        (2, 3)
    ]
    assert monitorctl("alerts", run.id) == []


def test_a_pattern_that_matches_nothing_is_told_to_the_trainer_of_a_short_run(tmp_path, capfd):
    config = tmp_path / "typo.yaml"
    config.write_text("alerts: [{name: mine, tensors: '*.wieght', metric: max, above: 1}]")
    with libmonitor.Run("typo", config=config) as run:
        run.step(gradient(5))
    assert "the pattern '*.wieght' matches no tensor; did you mean 'fc.weight'?" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        (f"os.kill(os.getpid(), {signal.SIGKILL})", "it was killed or crashed"),
        (
            "raise MemoryError('tried to allocate 2 GiB\\nSee the documentation')",
            ": MemoryError: tried to allocate 2 GiB.",
        ),
        ("raise KeyboardInterrupt", None),
    ],
)
def test_a_trainer_that_dies_is_critical_and_one_that_is_interrupted_is_not(ending, cause, monitorctl):
    script = "import os, libmonitor\nrun = libmonitor.Run()\nprint(run.id, flush=True)\n"
    script += f"run.step(loss=1.0)\n{ending}"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.strip()
    eventually(lambda: monitorctl("show", run)[0]["ending"])
    alerts = monitorctl("alerts", run)
    assert [(alert["rule"], alert["severity"]) for alert in alerts] == [("trainer-died", "critical")] * bool(
        cause
    )
    assert all(cause in alert["message"] for alert in alerts)


def test_a_stopped_trainer_is_stalled_until_it_goes_on(tmp_path, monitorctl):
    config = tmp_path / "impatient.yaml"
    config.write_text("alerts: [{name: stalled-trainer, above: 1, patience: 0}]")
    script = (
        "import signal, sys, libmonitor\nrun = libmonitor.Run('stopped', config=sys.argv[1])\n"
        "for step in range(11):\n    run.step(loss=1.0)\n"
        "    if step == 9: signal.raise_signal(signal.SIGSTOP)"
    )
    with subprocess.Popen([sys.executable, "-c", script, config]) as trainer:
        try:
            eventually(lambda: "stopped" in (run["name"] for run in monitorctl("runs")))
            eventually(lambda: monitorctl("alerts", "stopped"))
        finally:
            trainer.send_signal(signal.SIGCONT)
    alerts = [(alert["step"], alert["rule"], alert["severity"]) for alert in monitorctl("alerts", "stopped")]
    assert alerts == [(9, "stalled-trainer", "warning"), (10, "stalled-trainer", "info")]


@pytest.mark.parametrize("name", ["default", "float16", "bfloat16", "fine-tuning"])
def test_a_shipped_config_is_valid_and_the_same_as_its_profile(name, tmp_path, monitorctl):
    profile = tmp_path / "profile.yaml"
    profile.write_text("" if name == "default" else f"profile: {name}")
    assert monitorctl("check-config", CONFIGS / f"{name}.yaml") == monitorctl("check-config", profile)
    pytest.importorskip("jsonschema").validate(yaml.safe_load((CONFIGS / f"{name}.yaml").read_text()), SCHEMA)


@pytest.mark.parametrize(
    "rule",
    ["abov: 1", "metric: los", "metric: kurtosis", "metric: loss, tensors: a", "for_steps: 0", "above: high"],
)
def test_the_schema_refuses_what_the_daemon_refuses(rule, tmp_path):
    jsonschema = pytest.importorskip("jsonschema")
    config = tmp_path / "bad.yaml"
    config.write_text(f"alerts: [{{name: huge-norm, below: 0, {rule}}}]")
    assert "bad.yaml:1: " in complaint_about(config)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(config.read_text()), SCHEMA)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("zzzzzzzzz: 1", "properties"),
        ("scan: {zzzzzzzzz: 1}", "properties/scan/properties"),
        ("history: {zzzzzzzzz: 1}", "properties/history/properties"),
        ("notify: {zzzzzzzzz: 1}", "properties/notify/properties"),
        ("notify: {receivers: [{zzzzzzzzz: 1}]}", "definitions/receiver/properties"),
        ("alerts: [{zzzzzzzzz: 1}]", "definitions/rule/properties"),
        ("alerts: [{name: a, metric: max, kind: zzzzzzzzz}]", "definitions/rule/properties/kind/enum"),
        ("alerts: [{name: a, metric: zzzzzzzzz}]", "definitions/stepMetric/enum"),
        ("alerts: [{name: a, tensors: a, metric: zzzzzzzzz}]", "definitions/tensorMetric/enum"),
    ],
)
def test_the_schema_and_the_manual_have_every_word_that_the_daemon_offers(text, place, tmp_path):
    config = tmp_path / "unknown.yaml"
    config.write_text(text)
    offered = re.split(r": use |must be ", complaint_about(config).strip())[1]
    words = {word for word in re.split(r", | or ", offered) if not word.startswith("scalar.")}
    known = SCHEMA
    for key in place.split("/"):
        known = known[key]
    assert words == set(known) - {"<<"}
    if text.startswith("alerts"):
        assert words <= set(re.findall(r"`(\w+)`", (CONFIGS.parent / "docs/config.md").read_text()))
