"""The files in configs/deploy, under the programs that read them."""

import json
import re
import shutil
import subprocess
import urllib.request

import numpy as np
import pytest
from deployment_support import DEPLOY, program
from outputs_support import eventually, free_port

import libmonitor

# A value for each of three ranks, in promtool's notation, a minute apart.
HEALTHY = {
    "run_open": ["1x20"] * 3,
    "world_size": ["3x20"] * 3,
    "before_reduce": ["0x20"] * 3,
    "step": ["0+50x20", "2+50x20", "2+50x20"],  # the first node is scraped a little earlier
    "last_step_timestamp_seconds": ["0+60x20"] * 3,
    "last_non_finite_timestamp_seconds": ["0x20"] * 3,
    "grad_norm": ["40x20", "1x20", "2x20"],
    "checksum": ["5x20", "7x20", "7x20"],
    "checksum_step": ["256x20", "512x20", "512x20"],
    "checksum_is_replica": ["0x20", "1x20", "1x20"],
}


@pytest.mark.parametrize(
    ("changes", "alert", "rank"),
    [
        ({}, None, None),
        ({"last_non_finite_timestamp_seconds": ["0x17 1080x2"] * 3}, None, None),
        ({"last_non_finite_timestamp_seconds": ["0x20", "0x17 1080x2", "0x20"]}, "RankNonFinite", 1),
        ({"before_reduce": ["1x20"] * 3}, "RankNormOutlier", 0),
        ({"grad_norm": ["40x17 900x2", "1x20", "2x20"]}, "RankNormOutlier", 0),
        ({"checksum_step": ["512x20"] * 3}, "ReplicasDiffer", 0),
        ({"checksum_step": ["512x20"] * 3, "checksum_is_replica": ["0x20"] * 3}, None, None),
        ({"step": ["9x20", "9x20", "8x20"], "last_step_timestamp_seconds": ["0x20"] * 3}, "RankStalled", 2),
        ({"run_open": ["1x20", "1x20", "1x3 stale"]}, "RanksMissing", None),
    ],
)
def test_the_rules_name_the_rank_and_are_otherwise_quiet(changes, alert, rank, tmp_path):
    labels = 'run="r",job_id="j",attempt="0",rank="{}",host="h"'
    series = [
        {"series": f"libmonitor_{name}{{{labels.format(number)}}}", "values": values}
        for name, ranks in {**HEALTHY, **changes}.items()
        for number, values in enumerate(ranks)
    ]
    sample = f'{{alertname="{alert}"' + ("}" if rank is None else f',rank="{rank}"}}')
    check = {
        "expr": 'count by (alertname, rank) (ALERTS{alertstate="firing"})',
        "eval_time": "20m",
        "exp_samples": [{"labels": sample, "value": 1}] if alert else [],
    }
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "case.yml").write_text(
        json.dumps({"rule_files": [str(DEPLOY / "alerts.yml")], "tests": [case]})
    )
    subprocess.run([program("promtool"), "test", "rules", tmp_path / "case.yml"], check=True)


def test_a_checksum_shows_one_changed_element_among_many_steps(tmp_path):
    port = free_port()
    config = tmp_path / "config.yaml"
    config.write_text(f"notify: {{prometheus: {port}}}")
    values = np.random.default_rng(0).normal(size=(300, 50)).astype(np.float32)
    for rank in range(3):
        if rank == 2:
            values[100, 7] *= 2
        with libmonitor.Run("sums", job="j", rank=rank, world_size=3, config=config) as run:
            for step in values:
                run.step({"w": step})

    def checksums():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        page = opener.open(f"http://127.0.0.1:{port}/metrics", timeout=30).read().decode()
        return dict(re.findall(r'^libmonitor_checksum\{.*rank="(\d)".* (\S+)$', page, re.MULTILINE))

    found = eventually(checksums)
    assert found["0"] == found["1"] != found["2"]


def test_systemd_accepts_the_unit(tmp_path):
    unit = (
        (DEPLOY / "monitord.service").read_text().replace("%h/.local/bin/monitord", shutil.which("monitord"))
    )
    (tmp_path / "monitord.service").write_text(unit)
    done = subprocess.run(
        [program("systemd-analyze"), "verify", tmp_path / "monitord.service"], capture_output=True, text=True
    )
    assert (done.returncode, "monitord.service" in done.stderr) == (0, False), done.stderr
