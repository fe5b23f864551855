"""What each view shows of finished runs, and what clicks and keys do there."""

import json
import struct
import subprocess

import known_runs as known
import numpy as np
import pytest
from desktop import HEIGHT, WIDTH, blemishes, eventually, read_transcript, xdotool

import libmonitor

VIEWS = ["overview", "model", "tensor", "scale", "explanation", "run", "ranks"]
BLUE, VIOLET, RED, PINK = 0x60AAFF, 0xB896FF, 0xFF6A6A, 0xE8A0C8
WHEEL_UP = 4
RULES = """
alerts:
  - {name: big-mlp, tensors: "*.mlp.weight", metric: l2_norm, above: 5, severity: critical}
  - {name: odd-entropy, metric: scalar.entropy, relative: true, deviations: 9, optional: true}
"""


@pytest.fixture(scope="module", autouse=True)
def runs(monitor_dir, screen, tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "rules.yaml"
    config.write_text(RULES)
    known.record_calm("100% %s%n ##calm", 150)
    known.record_troubled("troubled", config)


def brief(value):
    return f"{value:.4g}"


def norm(values):
    return brief(np.linalg.norm(values.astype(np.float64)))


def table_names(window):
    head, texts = window.see("name"), window.all(r"\S+\.weight")
    return [text.words for text in texts if text.top > head.top and abs(text.left - head.left) < 20]


def place_of_max(step, name):
    values = known.troubled_gradients(step)[name]
    return r"\[{}, {}\]".format(*np.unravel_index(np.nanargmax(values), values.shape))


def test_a_click_picks_a_run_and_the_overview_shows_its_figures(open_window):
    window = open_window()
    window.see_step(known.STEPS - 1)
    window.see(brief(known.loss(known.STEPS - 1)))
    window.see(norm(np.stack(list(known.gradients(known.STEPS - 1).values()))))

    window.click("100% %s%n ##calm")
    window.see_step(149)
    window.see(brief(known.loss(149) + 1))
    window.see("No rule has fired.")
    window.see_row("head.weight", norm(known.gradients(149)["head.weight"]))
    window.press("Prior")
    window.see_step(known.STEPS - 1)


def test_the_table_filters_sorts_and_folds(open_window):
    window = open_window("--step", known.SPIKE_STEP, "--tensor", "embed.weight")
    eventually(lambda: table_names(window) == known.NAMES)
    heading = min(window.all("L2 norm"))
    window.click_at(heading.x, heading.y)
    eventually(lambda: table_names(window)[0] == known.SPIKE_TENSOR)

    window.rest()
    window.press("slash")
    window.type("ATTN 2")
    eventually(lambda: table_names(window) == ["blocks.2.attn.weight"], window.shown)
    window.press("Escape")
    eventually(lambda: len(table_names(window)) == len(known.NAMES))

    window.click("tree")
    values = known.troubled_gradients(known.SPIKE_STEP)
    window.see_row("blocks", norm(np.stack([values[name] for name in known.LAYERS])))
    window.click("blocks")
    eventually(lambda: len(window.all("▶")) == 1)


def test_a_click_on_an_alert_goes_to_its_step_and_tensor_and_explains(open_window, monitorctl):
    window = open_window("--tensor", "head.weight")
    window.click("big-mlp")
    window.see_step(known.SPIKE_STEP)
    window.see("Explanation")
    window.see(f"▲ max at {place_of_max(known.SPIKE_STEP, known.SPIKE_TENSOR)}")
    window.read(monitorctl("explain", "troubled", "--step", known.SPIKE_STEP)[0]["headline"])
    window.click("The run")
    window.read(monitorctl("explain", "troubled")[0]["headline"])


def test_scrubbing_keys_and_the_wheel_move_through_a_finished_run(open_window):
    window = open_window()
    window.see_step(known.STEPS - 1)
    y = window.see("step").y
    window.drag((WIDTH - 40, y), (800, y))
    step = eventually(lambda: window.step() < 100 and window.step())
    window.see(brief(known.loss(step)))
    window.press("Right", "Right")
    window.see_step(step + 2)
    window.press("g")
    window.press("7", "7", "Return")
    window.see_step(77)
    window.see(brief(known.loss(77)))

    window.hover(window.x_of_step(30), window.see("gradient norm").y + 20)
    window.see("Step 30")
    window.see(f"{known.loss(30):.9g}")
    xdotool("click", 1)
    window.see_step(30)
    eventually(lambda: xdotool("click", WHEEL_UP) or not window.all("160"))
    window.click("Reset the view")
    window.see("160")
    window.see_step(known.STEPS - 1)


def test_the_heat_map_shows_where_a_spike_and_a_nan_are(open_window, desktop):
    window = open_window("--view", "model", "--tensor", "head.weight")
    window.see("usual")
    spike = window.x_of_step(known.SPIKE_STEP), window.see(known.SPIKE_TENSOR).y
    bad = window.x_of_step(known.NAN_STEP), window.see(known.NAN_TENSOR).y
    top, bottom = window.see("embed.weight").top, window.all("step")[-1].top - 8
    pixels = desktop.pixels()[top:bottom, spike[0] - 300 : bad[0] + 50]
    rows, columns = np.nonzero(pixels == RED)
    assert abs(rows.mean() + top - bad[1]) < 3 and abs(columns.mean() + spike[0] - 300 - bad[0]) < 3
    rows, columns = np.nonzero((pixels >> 16 > 200) & (pixels >> 8 & 255 > 180))
    assert abs(rows.mean() + top - spike[1]) < 3 and abs(columns.mean() - 300) < 3

    window.hover(*spike)
    assert 800 < float(window.see(r"\S+ times its baseline").words.split()[0]) < 1200
    xdotool("click", 1)
    window.see_step(known.SPIKE_STEP)
    window.rest()
    window.press("b")
    window.miss("usual")
    window.press("3")
    window.see_row("L2 norm", norm(known.troubled_gradients(known.SPIKE_STEP)[known.SPIKE_TENSOR]))
    window.see("big-mlp > 5")


def test_a_tensor_has_its_counts_places_and_limits_and_others_beside_it(open_window, desktop):
    window = open_window("--view", "tensor", "--step", known.NAN_STEP)
    window.see_row("NaN", "1")
    window.see(r". first bad at \[5, 7\]")
    window.see(f"▲ max at {place_of_max(known.NAN_STEP, known.NAN_TENSOR)}")
    window.hover(700, window.see("float16").y)
    window.see("float16 at a loss scale of 2\\^10")
    window.see_row("overflows above", f"{65520 / 1024:.9g}")

    window.rest()
    window.press("Down", "Down", "k")
    window.see("Kept")
    window.press(*["Up"] * 7)
    left, right = window.see("head.weight"), window.see("embed.weight")
    assert left.y == right.y and left.x < right.x
    window.see_row("zeros", "0")
    eventually(lambda: "32" in window.row("zeros"), window.shown)

    def bars(color, columns):
        return np.count_nonzero(
            desktop.pixels()[window.see("positive").top : window.see("float16").top, columns] == color
        )

    head, embed = slice(left.left, right.left), slice(right.left, WIDTH)
    eventually(
        lambda: bars(VIOLET, head) > 200 > bars(BLUE, head) and bars(BLUE, embed) > 200 > bars(VIOLET, embed)
    )
    window.press("l")
    window.see("elements per unit, by value")


def test_the_scale_slider_shows_what_float16_would_lose(open_window, monitorctl):
    window = open_window("--view", "scale")
    window.read(monitorctl("scale", "troubled")[0]["reason"][:40])
    window.click("↓ backoff")
    window.see_step(known.BACKOFF_STEP)
    window.see("1 non-finite element left out")
    window.rest()
    window.press("Left")
    window.see_step(known.BACKOFF_STEP - 1)
    window.miss(".*left out")

    values = np.stack(list(known.gradients(known.BACKOFF_STEP - 1).values())).astype(np.float64)
    values = values[values != 0]
    for keys, scale in (("[" * 24, 2.0**-14), ("]" * 40, 2.0**26)):
        window.type(keys)
        window.see(rf"2\^{np.log2(scale):.0f}")
        with np.errstate(over="ignore"):
            stored = (values * scale).astype(np.float16)
        row = next(text for text in window.all("float16") if text.top > window.see("underflow").top)
        cells = [text.words for text in sorted(window.texts()) if text.y == row.y and text.left > row.right]
        underflow, _, overflow, headroom = (float(cell.strip("<>%")) for cell in cells)
        assert underflow == pytest.approx(100 * np.mean(stored == 0), abs=0.11)
        assert overflow == pytest.approx(100 * np.mean(np.isinf(stored)), abs=0.11)
        assert headroom == pytest.approx(np.log2(65520 / scale / np.abs(values).max()), abs=0.06)


def test_another_run_is_laid_over_this_one(open_window, desktop):
    window = open_window("--step", 100)
    calm = window.see("100% %s%n ##calm")
    assert not np.any(desktop.pixels() == PINK)
    window.hover(calm.x, calm.y)
    window.click(r"\+ overlay")
    window.see(f"vs {brief(known.loss(100) + 1)}")
    window.see(brief(known.loss(100)))
    end = window.x_of_step(149)
    eventually(lambda: abs(max(window.all(".*calm")).right - end) < 8, window.shown)  # its line's label
    lane = desktop.pixels()[window.see("loss").top : window.see("gradient norm").top, window.x_of_step(60)]
    redder, bluer = lane >> 16 > (lane & 255) + 8, lane & 255 > (lane >> 16) + 60
    assert np.any(redder[: bluer.argmax()]), "its loss is higher by 1"
    window.rest()
    window.press("o")
    window.miss("vs .*")


def test_the_layout_and_theme_are_remembered_and_a_png_is_saved(open_window, desktop, tmp_path):
    window = open_window()
    edge = window.see("1 Overview").left - 11
    window.drag((edge, 400), (edge + 100, 400))
    window.click("Theme")
    eventually(lambda: desktop.pixels()[1, 1] == 0xE6EAF0)
    (tmp_path / "monitor-1.png").write_text("the user's")
    window.press("2", "r", "m", "s")
    window.see(".*monitor-2.png")
    assert struct.unpack(">II", (tmp_path / "monitor-2.png").read_bytes()[16:24]) == (WIDTH, HEIGHT)
    assert (tmp_path / "monitor-1.png").read_text() == "the user's"
    window.close()

    window = open_window()
    for shown in ("against its baseline", "l1_norm", "blocks"):
        window.see(shown)
    assert abs(window.see("1 Overview").left - 11 - edge - 100) < 4
    assert desktop.pixels()[1, 1] == 0xE6EAF0


def test_a_damaged_layout_file_gives_the_defaults(open_window, tmp_path):
    file = tmp_path / "config/libmonitor/dashboard.ini"
    file.parent.mkdir(parents=True)
    file.write_bytes(b"view=9\nsidebar=nan\nwidth=-5\noverview_top=7\nmetric=none\n\xff\x00=\n")
    window = open_window()
    window.see("gradient norm")
    window.miss("Loading.*")
    assert blemishes(window.texts()) == []


def screenshot(folder, *options):
    command = [
        "monitor-gui",
        "--screenshot",
        folder / "picture.png",
        "--transcript",
        folder / "text",
        *options,
    ]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=60, check=False)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("scale", [1, 2])
def test_no_text_is_cut_off_or_covers_another(desktop, tmp_path, view, scale):
    options = ["--size", f"{WIDTH * scale}x{HEIGHT * scale}", "--scale", scale, "--step", known.NAN_STEP]
    if scale == 2:
        options += ["--overlay", "100% %s%n ##calm", "--theme", "light", "--tensor", *known.LAYERS[1:5]]
    assert screenshot(tmp_path, "--view", view, *options).stderr == ""
    texts = read_transcript(tmp_path / "text")
    assert len(texts) > 50 and not any(text.words.startswith("Loading") for text in texts)
    assert blemishes(texts) == []


def test_the_rules_are_spelled_out_with_their_deviations(desktop, tmp_path):
    assert screenshot(tmp_path, "--view", "run", "--size", "1600x1600").returncode == 0
    lines = [text.words for text in read_transcript(tmp_path / "text")]
    assert "scalar.entropy 9σ from its baseline" in lines  # noqa: RUF001


def test_names_stay_text_and_can_be_told_apart(desktop, own_history, tmp_path):
    shown = {
        "%s%n###a": "%s%n###a",
        "%d###a": "%d###a",
        "模ж": r"\u6a21ж",
        "损ж": r"\u635fж",
        "\x1b\n": r"\x1b\x0a",
    }
    rules = [{"name": name, "metric": "loss", "above": 0, "severity": "critical"} for name in shown]
    (tmp_path / "config").write_text(json.dumps({"alerts": rules}))
    with libmonitor.Run("-=%s##型\udcff", config=tmp_path / "config") as run:
        run.step(dict.fromkeys(shown, np.ones(2)), loss=1.0, scalars=dict.fromkeys(shown, 7.0))
    for view, count in (("overview", 2), ("model", 1), ("run", 2)):  # as a tensor, a rule or a scalar
        assert screenshot(tmp_path, "--view", view, "--run=-=%s##型\udcff").stderr == ""
        words = "\n".join(text.words for text in read_transcript(tmp_path / "text"))
        assert r"-=%s##\u578b" in words
        assert all(words.count(name) >= count for name in shown.values()), (view, words)


def test_text_that_does_not_fit_is_noticed(desktop, tmp_path):
    assert screenshot(tmp_path, "--size", "400x400", "--scale", 2).returncode == 0
    assert blemishes(read_transcript(tmp_path / "text"))


@pytest.mark.parametrize("option", ["--run", "--overlay", "--step", "--tensor", "--connect"])
def test_a_screenshot_of_what_does_not_exist_is_refused_by_name(desktop, tmp_path, option):
    value = str(tmp_path / "none.sock") if option == "--connect" else "4711"
    result = screenshot(tmp_path, option, value)
    assert result.returncode == 1 and value in result.stderr
    assert not (tmp_path / "picture.png").exists()


@pytest.mark.parametrize("size", ["1280", "1280x", "0x0", "1280x720x2", "99999x720"])
def test_a_size_that_is_not_one_is_refused_by_name(tmp_path, size):
    result = screenshot(tmp_path, "--size", size)
    assert result.returncode == 2 and size in result.stderr


def test_without_a_display_it_names_another_way(tmp_path, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("WAYLAND_DISPLAY", str(tmp_path / "none"))
    result = screenshot(tmp_path)
    assert result.returncode == 1 and "no display" in result.stderr and "monitorctl watch" in result.stderr
