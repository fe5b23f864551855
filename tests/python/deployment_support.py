"""A real Prometheus and Alertmanager on loopback, with the shipped files."""

import contextlib
import json
import shutil
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from outputs_support import eventually, free_port

DEPLOY = Path(__file__).parents[2] / "configs" / "deploy"


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        pytest.skip(f"{names[0]} is not installed")
    return found


def get(port, path):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}{path}", timeout=30) as answer:
        return json.load(answer)


class Stack:
    def __init__(self):
        self.prometheus, self.alertmanager = free_port(), free_port()

    def query(self, expression):
        return get(self.prometheus, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))["data"][
            "result"
        ]

    def await_alerts(self, name, run):
        """As Alertmanager has them."""

        def fired():
            alerts = get(self.alertmanager, "/api/v2/alerts")
            return [
                each for each in alerts if (each["labels"]["alertname"], each["labels"]["run"]) == (name, run)
            ]

        eventually(lambda: self.query(f'ALERTS{{alertname="{name}",run="{run}"}}'), ignoring=OSError)
        return eventually(fired, ignoring=OSError)

    def dashboard_results(self, **variables):
        for panel in json.loads((DEPLOY / "grafana.json").read_text())["panels"]:
            for target in panel["targets"]:
                expression = target["expr"]
                for name, value in variables.items():
                    expression = expression.replace(f"${name}", value)
                yield expression, self.query(expression)


@contextlib.contextmanager
def alerting(folder, ports):
    """Only the addresses and intervals differ from what is shipped."""
    prometheus, alertmanager = program("prometheus"), program("prometheus-alertmanager", "alertmanager")
    stack = Stack()
    shutil.copy(DEPLOY / "alerts.yml", folder)
    config = (DEPLOY / "prometheus.yml").read_text()
    (folder / "prometheus.yml").write_text(
        config.replace(":9093", f":{stack.alertmanager}").replace(": 10s", ": 1s")
    )
    (folder / "nodes.yml").write_text(json.dumps([{"targets": [f"127.0.0.1:{port}" for port in ports]}]))
    commands = [
        [
            prometheus,
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address=127.0.0.1:{stack.prometheus}",
        ],
        [
            alertmanager,
            f"--config.file={DEPLOY}/alertmanager.yml",
            "--storage.path=state",
            "--cluster.listen-address=",
            f"--web.listen-address=127.0.0.1:{stack.alertmanager}",
        ],
    ]
    servers = [subprocess.Popen(command, cwd=folder) for command in commands]
    try:
        yield stack
    finally:
        for server in servers:
            server.kill()
            server.wait()
