"""`monitorctl export` and `report`, read back by Python's own parsers and by TensorBoard."""

import csv
import io
import json
import math
import re
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from outputs_support import AWKWARD, ctl

from libmonitor import Run

LOSSES = [0, 1, math.nan, 4, 5]
RANDOM = np.random.default_rng(0).normal(size=(5, 1000)).astype(np.float32)
SPELLED = AWKWARD.replace("\x1b", "\\x1b").replace("\n", "\\x0a")


def tensors_at(step):
    return {
        AWKWARD: np.array([1, np.inf if step == 3 else 2.0]),
        "mixed": np.concatenate([RANDOM[step], np.zeros(7, np.float32)]),
        "positive": np.array([0, 0, 3.0]),
        "negative": np.array([0, -3.0]),
        "zeros": np.zeros(4),
        "absent": None,
    }


@pytest.fixture(scope="module")
def run(monitor_dir):
    with pytest.raises(ValueError), Run(AWKWARD) as run:
        for step, loss in enumerate(LOSSES):
            scalars = {AWKWARD: step / 3, "signed": step - 2} if step else {"loss": -1.5}
            run.step(tensors_at(step), loss=loss, scalars=scalars)
        raise ValueError("<b>no</b>")
    return run.id


def read_csv(*arguments):
    return list(csv.DictReader(io.StringIO(ctl("export", *arguments), newline="")))


def test_csv_has_exact_numbers_and_a_column_for_each_scalar(run, monitorctl):
    rows = read_csv(run)
    assert [row["loss"] for row in rows] == ["0", "1", "nan", "4", "5"]
    assert [row["scalar." + AWKWARD] for row in rows] == ["", repr(1 / 3), repr(2 / 3), "1", repr(4 / 3)]
    assert rows[0]["scalar.loss"] == "-1.5"
    norms = [float(row["grad_norm"]) if row["grad_norm"] else None for row in rows]
    assert norms == [row["grad_norm"] for row in monitorctl("steps", run)]
    assert [row["step"] for row in read_csv(run, "--from=1", "--every=2")] == ["2", "4"]


def test_csv_keeps_a_name_from_being_a_formula(run):
    rows = read_csv(run, "--table=tensors", "--from=3", "--to=3")
    assert [row["name"] for row in rows] == ["'" + AWKWARD, *list(tensors_at(3))[1:]]
    assert (rows[0]["pos_inf_count"], rows[1]["shape"], rows[3]["min"]) == ("1", "[1007]", "-3")
    assert float(rows[1]["l2_norm"]) == pytest.approx(np.linalg.norm(RANDOM[3].astype(float)), rel=1e-6)
    assert "'" + AWKWARD in [row["tensor"] for row in read_csv(run, "--table=alerts")]


@pytest.mark.parametrize("table", ["steps", "tensors", "alerts", "scale"])
def test_json_lines_are_the_rows_of_the_other_commands(run, monitorctl, tmp_path, table):
    ctl("export", run, "--table", table, "-o", tmp_path / "out.jsonl")
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    questions = [["--step", step] for step in range(5)] if table == "tensors" else [[]]
    expected = [row for question in questions for row in monitorctl(table, run, *question)]
    assert [json.loads(line, parse_constant=pytest.fail) for line in lines] == expected


def test_a_long_run_is_whole_across_pages():
    with Run("long") as run:
        for step in range(20_000):
            run.step(loss=step)
    assert [row["loss"] for row in read_csv("long")] == [str(step) for step in range(20_000)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--table=tensors", "--name=nope"], "no tensor 'nope'"),
        (["--from=3", "--to=1"], "swap them"),
        (["--attempt=7"], "no attempt 7"),
        (["--format=xml"], "csv,jsonl,tensorboard"),
        (["--format=tensorboard"], "Not a directory"),
    ],
)
def test_a_failed_export_says_why_and_spares_the_earlier_file(run, tmp_path, arguments, cause):
    (tmp_path / "out").write_text("earlier")
    with pytest.raises(subprocess.CalledProcessError) as error:
        ctl("export", run, "-o", tmp_path / "out", *arguments)
    assert cause in error.value.stderr.decode()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def load_events(folder):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    return reader.EventAccumulator(str(folder), size_guidance=reader.STORE_EVERYTHING_SIZE_GUIDANCE).Reload()


def test_tensorboard_reads_scalars_histograms_and_alerts(run, tmp_path):
    ctl("export", run, "--format=tensorboard", "-o", tmp_path)
    events = load_events(tmp_path)
    np.testing.assert_equal(
        [(each.step, each.value) for each in events.Scalars("loss")], list(enumerate(LOSSES))
    )
    assert math.isnan(events.Scalars("grad_norm")[3].value)
    assert events.Scalars("scalar/" + AWKWARD)[2].value == 1
    for name, values in list(tensors_at(3).items())[:-1]:
        finite = values[np.isfinite(values)].astype(float)
        histogram = events.Histograms("gradient/" + name)[3].histogram_value
        assert (histogram.min, histogram.max, histogram.num) == (finite.min(), finite.max(), finite.size)
        assert histogram.sum_squares == pytest.approx(finite @ finite, rel=1e-5)
        for limit, so_far in zip(histogram.bucket_limit, np.cumsum(histogram.bucket), strict=True):
            assert (finite < limit).sum() <= so_far <= (finite <= limit).sum()
    texts = {each.step: each.tensor_proto.string_val[0].decode() for each in events.Tensors("alerts")}
    assert SPELLED in texts[3] and all(line.startswith("    ") for line in texts[3].splitlines())


def test_tensorboard_gets_each_attempt_apart_and_a_sample_of_histograms(tmp_path):
    for attempt, steps in enumerate([range(300), range(290, 295)]):
        with Run("resumed", job="job", attempt=attempt) as run:
            for step in steps:
                run.step({"w": np.ones(2)}, loss=math.inf if step == 123 else attempt, step=step)
    ctl("export", "resumed", "--format=tensorboard", "-o", tmp_path)
    first, second = load_events(tmp_path), load_events(tmp_path / "attempt-1")
    assert len(first.Scalars("loss")) == 300
    assert [(each.step, each.value) for each in second.Scalars("loss")] == [(step, 1) for step in steps]
    sampled = [each.step for each in first.Histograms("gradient/w")]
    assert {0, 123, 299} < set(sampled) and len(sampled) < 60


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_tells_the_story(run, monitorctl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    html = (tmp_path / ctl("report", AWKWARD).strip()).read_text()
    page = Page(html)
    assert not page.tags & {"script", "link", "img", "b"} and not page.attributes & {"src", "href"}
    assert "url(" not in html and "\x1b" not in html
    assert SPELLED in page.text and "ValueError: <b>no</b>" in page.text
    (story,) = monitorctl("explain", run)
    for line in [story["headline"], *(line for section in story["sections"] for line in section["lines"])]:
        assert " ago" in line or line.replace(AWKWARD, SPELLED) in page.text  # time passes between the two


def test_the_report_plots_0_1_nan_4_5_on_an_axis_from_0_to_5_and_marks_the_gap(run):
    html = ctl("report", run, "-o", "-")
    svg = re.search(r"aria-label='Loss'>.*?</svg>", html)[0]
    assert ">0</text>" in re.search(r"aria-label='signed'>.*?class='frame'", html)[0]
    ticks = dict(re.findall(r"class='grid' d='M\d+ ([\d.]+)H.*?<text[^>]*>(.*?)<", svg))
    assert list(ticks.values()) == ["0", "1", "2", "3", "4", "5"]
    points = re.findall(r"([ML])([\d.]+) ([\d.]+)", re.search(r"class='curve' d='(.*?)'", svg)[1])
    assert [(pen, ticks[y]) for pen, _, y in points] == [("M", "0"), ("L", "1"), ("M", "4"), ("L", "5")]
    (cross,) = re.findall(r"M([\d.]+)", re.search(r"class='cross' d='(.*?)'", svg)[1])
    assert float(cross) == pytest.approx((float(points[1][1]) + float(points[2][1])) / 2, abs=0.1)


def test_a_run_without_steps_exports_and_reports(tmp_path):
    Run("empty").close()
    assert ctl("export", "empty").startswith("step,loss,") and read_csv("empty") == []
    assert "finished, 0 steps" in Page(ctl("report", "empty", "-o", "-")).text
    assert "finished, 0 steps" in ctl("watch", "empty")
