"""Each awkward name, as that of a run, a tensor, a scalar and a rule at once, stays text in every output."""

import csv
import io
import json
import os
import pty
import re
import subprocess
import urllib.request
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import torch
from campaign_support import sized
from outputs_support import Webhook, eventually, free_port
from tight_support import NAMES, CRun, spelled

import libmonitor
import libmonitor.torch

STEERS = re.compile("[\0-\t\x0b-\x1f\x7f-\x9f\u2028-\u202e]")
MIXES = ("formula quotes markup percent shell", "option slashes escapes lines", "bytes script")
each_name = pytest.mark.parametrize(
    "name", [pytest.param(b"".join(map(NAMES.get, mix.split())), id=mix) for mix in sized(MIXES, NAMES)]
)


def stored(name):
    """As JSON has it, and so every reader."""
    return name.decode(errors="replace")


def write_config(folder, name, **notify):
    quoted = re.sub(rb'[\0-\x1f"\\]', lambda found: b"\\x%02x" % found[0][0], name)
    rule = b'{name: "%s", tensors: "*", metric: abs_max, above: 10, severity: critical}' % quoted
    (folder / "config").write_bytes(b"notify: %s\nalerts: [%s]" % (json.dumps(notify).encode(), rule))
    return bytes(folder / "config")


def record(name, config, is_open=False):
    run = CRun(name, config=config)
    for value in (1, 99, np.nan):
        run.step([name], value, scalars=[b"lr", name])
    return run if is_open else run.close()


def ctl(*arguments, status=0, **options):
    done = subprocess.run(["monitorctl", *arguments], capture_output=True, timeout=60, check=False, **options)
    assert done.returncode == status, done.stderr
    return (done.stdout + done.stderr).decode()


def on_terminal(*arguments):
    ours, theirs = pty.openpty()
    with subprocess.Popen(["monitorctl", *arguments], stdout=theirs), io.FileIO(ours) as screen:
        os.close(theirs)
        text = b""
        with pytest.raises(OSError):  # which is how a terminal ends
            while True:
                text += screen.read(1 << 16)
    return text.decode().replace("\r\n", "\n")


def assert_text(output, name=None):
    assert not STEERS.search(output), output
    assert name is None or " ".join(spelled(name).split()) in " ".join(output.split())


@each_name
def test_monitorctl_and_python(name, tmp_path, capfd):
    config = write_config(tmp_path, name)
    record(name, config)
    said = capfd.readouterr().err
    assert f"at step 1: {spelled(name.decode(errors='backslashreplace'))}: " in said
    assert all(line.startswith("libmonitor: ") for line in said.splitlines())
    assert_text(said)

    text, run = stored(name), ["--", name]
    for command in ("show", "tensors", "trend", "alerts", "explain", "rules", "replay"):
        assert_text(ctl(command, *run), text)
        assert_text(ctl(command, "--json", *run))
        assert json.loads(ctl(command, "--json", *run), parse_constant=pytest.fail)
    assert_text(ctl("runs"), text)
    assert_text(ctl("check-config", config), text)
    assert_text(ctl("steps", "--", name + b"?", status=1), text)
    assert_text(ctl("watch", "--once", *run), text[:12])
    for format_ in ("csv", "jsonl"):
        assert_text(on_terminal("export", "--table=alerts", "--format", format_, *run))
    assert [row["name"] for row in json.loads(ctl("tensors", "--json", b"--name=" + name, *run))] == [text]

    given = os.fsdecode(name)
    assert libmonitor.history(given)[text] == [1, 1, 1]
    alerts = libmonitor.history(given, "alerts")
    assert (text, text) in zip(alerts["rule"], alerts["tensor"], strict=True)
    assert_text(ctl("remove", *run))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.shape, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.shape.add((tag, *(key for key, _ in attrs)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def plain_page(tmp_path_factory):
    record(b"plain", write_config(tmp_path_factory.mktemp("plain"), b"plain"))
    return Page(ctl("report", "plain", "-o", "-"))


@each_name
def test_exports_and_their_paths(name, tmp_path, plain_page):
    record(name, write_config(tmp_path, name))
    text, run = stored(name), ["--", name]
    cell = "'" + text if text[0] in "=+-@\t\r" else text

    def table(which):
        return list(csv.DictReader(io.StringIO(ctl("export", "--table", which, *run), newline="")))

    assert [row["scalar." + text] for row in table("steps")] == ["1"] * 3
    assert [row["name"] for row in table("tensors")] == [cell] * 3
    assert (cell, cell) in [(row["rule"], row["tensor"]) for row in table("alerts")]
    lines = ctl("export", "--table=tensors", "--format=jsonl", *run).splitlines()
    assert [json.loads(line)["name"] for line in lines] == [text] * 3

    folder = tmp_path / "a/b/c"
    folder.mkdir(parents=True)
    report = folder / ctl("report", *run, cwd=folder).strip()
    page = Page(report.read_text())
    assert page.shape == plain_page.shape
    assert_text(page.text, text)
    ctl("export", "--format=tensorboard", "-o", ".", *run, cwd=folder)
    written = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "config"]
    assert len(written) == 2 and all(
        re.fullmatch(r"a/b/c/[\w.-]+", str(p.relative_to(tmp_path))) for p in written
    )

    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    events = reader.EventAccumulator(str(folder)).Reload()
    assert {"scalar/" + text, "gradient_l2_norm/" + text} < set(events.Tags()["scalars"])
    markdown = events.Tensors("alerts")[0].tensor_proto.string_val[0].decode()
    assert_text(markdown, text)
    assert all(line.startswith("    ") for line in markdown.splitlines())


def scrape(port):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return direct.open(f"http://127.0.0.1:{port}/metrics").read().decode()


@each_name
def test_receivers_prometheus_and_the_log(name, tmp_path, rig):
    log = Path(rig.rows("status")[0]["log"])
    start, port = log.stat().st_size, free_port()
    # The hook is quoted as a user would, and runs where `touch` would show.
    hook = [
        "sh",
        "-c",
        f'cd {tmp_path} && cat >> json && printf %s "$MONITOR_RUN_NAME$MONITOR_ALERT_RULE" >> words',
    ]
    with Webhook() as slack, Webhook() as generic, Webhook(usual=404) as refusing:
        receivers = [
            {"webhook": slack.url},
            {"webhook": generic.url, "format": "json"},
            {"webhook": refusing.url},
        ]
        config = write_config(tmp_path, name, receivers=[*receivers, {"command": hook}], prometheus=port)
        run = record(name, config, is_open=True)
        page = eventually(lambda: "rule=" in (page := scrape(port)) and page, ignoring=OSError)
        run.close()
        eventually(lambda: slack.accepted and generic.accepted and b"gave up" in log.read_bytes()[start:])
    eventually(lambda: (tmp_path / "words").read_bytes().startswith(name + name), ignoring=OSError)

    text, shown = stored(name), spelled(name.decode(errors="backslashreplace"))
    for notice in (
        generic.accepted[0]["alerts"][0],
        json.loads((tmp_path / "json").read_bytes().splitlines()[0]),
    ):
        assert (notice["run"]["name"], notice["alert"]["rule"], notice["alert"]["tensor"]) == (text,) * 3
    assert {path.name for path in tmp_path.iterdir()} == {"config", "history", "json", "words"}
    words = slack.accepted[0]["text"]
    assert not set("<>") & set(words)
    assert_text(words.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"), shown)

    lines = log.read_bytes()[start:].decode()
    assert_text(lines, shown)
    assert all(line.startswith("[20") for line in lines.splitlines())

    assert_text(page)
    samples = [line for line in page.splitlines() if not line.startswith("#")]
    assert all(re.fullmatch(r'\w+(\{(\w+="([^"\\]|\\["\\n])*",?)*\})? \S+', line) for line in samples)
    for label in ("run", "name", "rule"):
        assert f"{label}={json.dumps(shown, ensure_ascii=False)}" in page


@each_name
def test_an_error_that_quotes_the_name(name):
    run = CRun(b"errors")
    with pytest.raises(RuntimeError, match="same name") as error:
        run.step([name, name])
    assert_text(str(error.value), name.decode(errors="backslashreplace"))
    assert "\n" not in str(error.value)
    with pytest.raises(RuntimeError, match="longer than 1023 bytes"):
        run.step([b"x" + name * 1024])
    run.close()


def test_pytorchs_messages(capfd):
    name = NAMES["escapes"].decode() + "\n"
    model = torch.nn.ParameterDict({name: torch.ones((1,) * 9)})
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    with libmonitor.torch.watch(model, optimizer):
        model[name].sum().backward()
        optimizer.step()
    (line,) = capfd.readouterr().err.splitlines()
    assert_text(line, name)
