import json
import math
import pickle
from pathlib import Path

import pytest

import libmonitor
from libmonitor import LossScaler

RECORDED = Path(__file__).parents[1] / "libmonitor" / "loss_scale.jsonl"


def scales(scaler, steps, restore=lambda scaler: scaler):
    for step in steps:
        scaler = restore(scaler)
        try:
            scaler.update(overflow=step == "X")
        except libmonitor.Error:
            yield "raise"
            return
        yield scaler.scale


def through_json(scaler):
    resumed = LossScaler()
    resumed.load_state_dict(json.loads(json.dumps(scaler.state_dict())))
    return resumed


@pytest.mark.parametrize(
    "restore",
    [lambda scaler: scaler, through_json, lambda scaler: pickle.loads(pickle.dumps(scaler))],
    ids=["kept", "state dict", "pickle"],
)
def test_the_scales_are_those_of_pytorch_megatron_and_deepspeed(restore):
    cases = [json.loads(line) for line in RECORDED.read_text().splitlines()]
    assert {case["policy"] for case in cases} == {"torch", "megatron", "deepspeed"}
    for case in cases:
        scaler = LossScaler(policy=case["policy"], **case["settings"])
        assert list(scales(scaler, case["steps"], restore)) == case["scales"], case


def test_each_policy_starts_where_its_library_does():
    assert [LossScaler(policy).scale for policy in ("torch", "megatron", "deepspeed")] == [
        2**16,
        2**32,
        2**16,
    ]
    assert list(scales(LossScaler("constant", init_scale=8, growth_interval=1), "X..")) == [8, 8, 8]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"policy": "apex"}, "no policy 'apex'"),
        ({"init_scale": 0}, "init_scale is 0"),
        ({"init_scale": math.nan}, "scale is nan"),
        ({"init_scale": 1e39}, "must fit float32"),
        ({"growth_factor": 1}, "growth_factor is 1"),
        ({"backoff_factor": 2}, "backoff_factor is 2"),
        ({"growth_interval": 2.5}, "must fit int32"),
        ({"hysteresis": 2}, "'torch' has no hysteresis"),
        ({"policy": "megatron", "init_scale": 2, "min_scale": 4}, "at least min_scale"),
    ],
)
def test_a_bad_setting_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        LossScaler(**settings)
