"""Alerts reach webhooks, commands and Prometheus. The test starts every receiver itself, on loopback."""

import json
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import urllib.parse
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from outputs_support import AWKWARD, SECRET, Webhook, eventually, free_port

from libmonitor import Error, Run

RULES = [
    {"name": "big", "tensors": "*", "metric": "abs_max", "above": 10, "severity": "critical"},
    {"name": "mild", "metric": "loss", "above": 10, "severity": "info"},
]


@pytest.fixture(scope="module", autouse=True)
def no_proxy():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "*")
        yield


@pytest.fixture
def config(tmp_path):
    def write(*receivers, **notify):
        path = tmp_path / "monitor.yaml"
        path.write_text(json.dumps({"notify": {"receivers": receivers, **notify}, "alerts": RULES}))
        return path

    return write


@pytest.fixture
def log(monitorctl):
    path = Path(monitorctl("status")[0]["log"])
    start = path.stat().st_size
    return lambda: path.read_bytes()[start:].decode(errors="replace")


def misbehave(config, name="run", tensor="w", **options):
    with Run(name, config=config, **options) as run:
        run.step({tensor: np.ones(2)}, loss=1.0)
        run.step({tensor: np.full(2, 99.0)}, loss=1.0)
    return run


def test_slack_gets_text_that_cannot_mention_or_format(config):
    with Webhook() as hook:
        misbehave(config({"webhook": hook.url}), "<!channel> & *co*", AWKWARD)
        (body,) = eventually(lambda: hook.accepted)
    assert hook.requests[0][:2] == (f"/services/{SECRET}", "application/json")
    assert set(body) == {"text", "mrkdwn"} and body["mrkdwn"] is False
    assert body["text"].startswith("&lt;!channel&gt; &amp; *co* (on ")
    assert "critical at step 1: big: " in body["text"]
    assert not set("<>\x1b\n") & set(body["text"])


def test_each_receiver_hears_from_its_severity_up_and_ranks_do_not_repeat(config, monitorctl):
    with Webhook() as everything, Webhook() as usual:
        path = config(
            {"webhook": everything.url, "severity": "Info", "format": "json"}, {"webhook": usual.url}
        )
        for rank in range(2):
            misbehave(path, job="pair", rank=rank)
        with Run("last", config=path) as run:
            run.step({"w": np.ones(2)}, loss=11.0)
            run.step({"w": np.full(2, 99.0)}, loss=11.0)
        eventually(lambda: "last" in str(usual.accepted) and str(everything.accepted).count("'last'") == 2)
    notices = [notice for body in everything.accepted for notice in body["alerts"]]
    assert [notice["run"]["job"] for notice in notices] == ["pair", run.id, run.id]
    assert [notice["alert"] for notice in notices[1:]] == monitorctl("alerts", run.id)
    assert "mild" not in str(usual.accepted)


def test_a_failing_receiver_is_retried_and_its_url_stays_secret(config, log, monitorctl, monitor_dir, capfd):
    with Webhook([500, 429]) as hook:
        path = config({"webhook": hook.url})
        path.write_text(f"# was {hook.url}/old\n{path.read_text()}")
        with Run("secret", config=path) as run:
            run.step({"w": np.full(2, 99.0)})
            eventually(lambda: hook.accepted)
    assert len(hook.requests) == 3
    assert hook.requests[2][2] - hook.requests[1][2] >= 2  # Retry-After
    terminal = capfd.readouterr().err
    assert "libmonitor: critical at step 0: big: " in terminal
    assert "libmonitor: cannot tell the webhook at 127.0.0.1: HTTP status 500; trying again" in terminal
    answers = [monitorctl(*words) for words in (["show", run.id], ["status"], ["check-config", path])]
    assert "HTTP status 429" in log()
    assert SECRET not in terminal + log() + str(answers)
    assert SECRET.encode() not in (monitor_dir / f"{run.id}.db").read_bytes()


def test_a_silent_receiver_delays_neither_the_run_nor_another_receiver(config, monitorctl):
    with Webhook() as silent, Webhook() as other:
        silent.gate.clear()
        run = misbehave(config({"webhook": silent.url, "timeout_s": 600}, {"webhook": other.url}))
        eventually(lambda: other.accepted and silent.requests)
        assert monitorctl("show", run.id)[0]["state"] == "finished" and not silent.accepted
        silent.gate.set()
        eventually(lambda: silent.accepted)


def test_a_receiver_is_given_up_on_in_the_end_and_the_log_keeps_the_alert(config, log):
    with Webhook(usual=503) as hook:
        misbehave(config({"webhook": hook.url, "retry_for_s": 1}), "unheard")
        eventually(
            lambda: (
                "gave up on the webhook at 127.0.0.1 (HTTP status 503), which has not heard: unheard" in log()
            )
        )


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_https_checks_the_certificate_and_its_name(config, log, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *options], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Webhook(tls=tls) as hook:
        (tmp_path / "url").write_text(hook.url + "\r\n")
        unknown_authority = {"webhook": hook.url, "retry_for_s": 1}
        other_name = {"webhook": hook.url.replace("127.0.0.1", "localhost"), "retry_for_s": 1}
        misbehave(config(unknown_authority, other_name | {"ca_file": str(certificate)}))
        eventually(lambda: log().count("gave up") == 2)
        assert log().count("(SSL peer certificate") == 2 and not hook.requests
        misbehave(config({"webhook_file": "url", "ca_file": certificate.name}))
        eventually(lambda: hook.accepted)


def test_an_idle_daemon_stays_until_the_death_of_its_trainer_is_delivered(config, tmp_path, monkeypatch):
    monkeypatch.setenv("MONITOR_DIR", str(tmp_path / "history"))
    script = """
import os, subprocess, sys, numpy, libmonitor
subprocess.run(["monitord", "--detach", "--idle-exit", "1"], check=True)
run = libmonitor.Run("doomed", config=sys.argv[1])
subprocess.run(["monitorctl", "status", "--json"])
run.step({"w": numpy.ones(2)})
os.kill(os.getpid(), 9)
"""
    with Webhook([503, 503]) as hook:  # three seconds of pauses
        command = [sys.executable, "-c", script, config({"webhook": hook.url})]
        trainer = subprocess.run(command, stdout=subprocess.PIPE, timeout=60)
        assert trainer.returncode == -signal.SIGKILL
        (body,) = eventually(lambda: hook.accepted)
    assert "doomed" in body["text"] and "died" in body["text"]
    query_socket = Path(json.loads(trainer.stdout)[0]["log"]).with_name("query.sock")
    eventually(lambda: not query_socket.exists())


def test_an_edit_changes_the_receivers_of_a_live_run(config, monitorctl, monitor_dir):
    with Webhook() as hook, Run("edited", config=config()) as run:
        run.step({"w": np.ones(2)})
        path = config({"webhook": hook.url})
        path.write_text(path.read_text().replace('"mild"', '"renamed"'))
        eventually(lambda: monitorctl("alerts", run.id))
        path.write_text(f"notify: {{receivers: [{hook.url}]}}")
        (body,) = eventually(lambda: hook.accepted)
    assert "the edit was not applied" in body["text"] and SECRET not in body["text"]
    assert SECRET.encode() not in (monitor_dir / f"{run.id}.db").read_bytes()


def test_receivers_outlive_a_restart_of_the_daemon(config, monitorctl):
    with Webhook() as hook, Run("restart", config=config({"webhook": hook.url})) as run:
        run.step({"w": np.ones(2)})
        monitorctl("stop")
        run.step({"w": np.full(2, 99.0)})
        eventually(lambda: hook.accepted)


HANDLER = """
import json, os, pathlib, signal, subprocess, sys, time
folder = pathlib.Path(sys.argv[1])
tries = len(list(folder.glob("try*")))
(folder / f"try{tries}").write_text(str(os.getpid()))
if tries == 0: sys.exit(3)
stored = subprocess.check_output(["monitorctl", "alerts", "--json", os.environ["MONITOR_RUN_ID"]])
seen = {"arguments": sys.argv[2:], "input": json.load(sys.stdin), "stored": json.loads(stored),
        "tensor": os.environ["MONITOR_ALERT_TENSOR"], "blocked": list(signal.pthread_sigmask(0, []))}
(folder / "partial").write_text(json.dumps(seen))
(folder / "partial").rename(folder / "seen")
"""


def test_a_command_gets_its_arguments_untouched_and_is_retried(config, log, tmp_path):
    (tmp_path / "handler.py").write_text(HANDLER)
    arguments = ["$HOME; *", "a b", "`date`"]
    command = [sys.executable, str(tmp_path / "handler.py"), str(tmp_path), *arguments]
    run = misbehave(config({"command": command}), tensor=AWKWARD)
    eventually((tmp_path / "seen").exists)
    seen = json.loads((tmp_path / "seen").read_text())
    assert seen["arguments"] == arguments and seen["tensor"] == AWKWARD and seen["blocked"] == []
    assert seen["input"]["run"]["id"] == run.id and [seen["input"]["alert"]] == seen["stored"]
    assert "exit status 3; trying again" in log()


def test_a_command_that_hangs_or_is_missing_is_reported(config, log):
    hanging = {"command": ["sleep", "600"], "timeout_s": 1, "retry_for_s": 1}
    misbehave(config(hanging, {"command": ["./nowhere"], "retry_for_s": 1}))
    eventually(lambda: log().count("gave up") == 2)
    assert "did not finish in time, and was killed" in log() and "No such file or directory" in log()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("URL", "a URL"),
        ("{receivers: [URL]}", "a URL"),
        ("{receivers: [{webhok: URL}]}", "webhook"),
        ("{receivers: [{webhook_file: URL}]}", "not a URL"),
        ("{receivers: [{webhook: ftp+URL}]}", "must begin with https://"),
        ("{receivers: [{webhook: URL, command: [a]}]}", "exactly one"),
        ("{receivers: [{command: curl URL}]}", "a list"),
        ("{receivers: [{command: []}]}", "a list"),
        ("{receivers: [{webhook_file: nowhere}]}", "there is no file"),
        ("{prometheus: 65536}", "a port"),
        ("{prometheus: '127.0.0.1:'}", "a port"),
    ],
)
def test_a_bad_section_is_refused_without_quoting_the_url(tmp_path, text, cause):
    path = tmp_path / "bad.yaml"
    path.write_text("\nnotify: " + text.replace("URL", f"https://127.0.0.1/{SECRET}"))
    with pytest.raises(Error, match=rf"bad\.yaml:2: .*{cause}") as error:
        Run("refused", config=path)
    assert SECRET not in str(error.value)


def fetch(port, path="/metrics"):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}") as answer:
        return answer.read().decode()


@pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus is not installed")
def test_prometheus_scrapes_the_runs_that_opted_in(config, tmp_path):
    port, web = free_port(), free_port()
    scrape = {
        "job_name": "test",
        "scrape_interval": "200ms",
        "static_configs": [{"targets": [f"127.0.0.1:{port}"]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [scrape]}))
    name = AWKWARD + "\udcff"

    def ask(query):
        answer = fetch(web, "/api/v1/query?" + urllib.parse.urlencode({"query": query}))
        return [(each["metric"], each["value"][1]) for each in json.loads(answer)["data"]["result"]]

    server = subprocess.Popen(
        [
            "prometheus",
            f"--web.listen-address=127.0.0.1:{web}",
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
        ],
        cwd=tmp_path,
        stderr=subprocess.DEVNULL,
    )
    try:
        with Run("private") as private, Run(name, config=config(prometheus=port), job="j", rank=3) as run:
            private.step({"w": np.ones(2)})
            run.step({"w": np.array([np.inf])}, loss_scale=4.0)
            run.step({"w": np.array([120.0, 160.0])}, loss=np.nan, loss_scale=2.0, scalars={AWKWARD: 0.25})
            eventually(lambda: ask("libmonitor_last_alert_timestamp_seconds{rule='big'}"), ignoring=OSError)
            ((labels, norm),) = ask("libmonitor_grad_norm")
            page = fetch(port)
        assert norm == "100"
        assert labels["run"] == name.replace("\x1b", "\\x1b").replace("\n", "\\x0a").replace(
            "\udcff", "\\xff"
        )
        assert [labels[key] for key in ("job_id", "rank", "host")] == ["j", "3", socket.gethostname()]
        names = ("steps_total", "non_finite_steps_total", "loss", "loss_scale", "scalar", "run_died")
        assert [ask(f"libmonitor_{each}")[0][1] for each in names] == ["2", "1", "NaN", "2", "0.25", "0"]
        eventually(lambda: ask("libmonitor_run_open == 0"))
    finally:
        server.kill()
        server.wait()
    checked = subprocess.run(["promtool", "check", "metrics"], input=page, text=True, capture_output=True)
    assert (checked.returncode, checked.stdout, checked.stderr) == (0, "", "")


def test_labels_are_bounded_and_a_taken_port_harms_nothing(config, capfd):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = misbehave(config(prometheus=taken.getsockname()[1]))
    assert "cannot listen for Prometheus on 127.0.0.1:" in capfd.readouterr().err
    port = free_port()
    with Run("n" * 1000, config=config(prometheus=f"localhost:{port}")) as run:
        for step in range(100):
            run.step({f"w{step}": np.ones(2)}, scalars={f"s{step}": 1.0})
    page = fetch(port)
    assert page.count("libmonitor_scalar{") == 64 and "w99" not in page
    assert f'run="{"n" * 128}"' in page
