"""The window beside a trainer and a daemon that come and go."""

import os
import signal
import time
from pathlib import Path

import known_runs as known
import numpy as np
import pytest
from desktop import eventually, near
from outputs_support import halt

import libmonitor

pytestmark = pytest.mark.usefixtures("own_history")


def test_a_run_appears_is_followed_and_can_be_paused(open_window):
    window = open_window()
    window.see("No runs yet")
    window.see(r"libmonitor\.torch\.watch.*")
    with libmonitor.Run("live") as run:
        known.train(run, range(30))
        window.see("▶ running")
        window.see_step(29)
        y = window.see("gradient norm").y + 20
        window.drag((900, y), (1000, y))
        window.see("Paused: ▶ resume")
        known.train(run, range(30, 60))
        window.see("60 steps")
        assert window.step() == 29
        window.press("space", "2")
        window.see_step(59)
        known.train(run, range(60, 70))
        window.hover(1240, window.see("head.weight").y)
        window.see("Step 6[89]")  # the heat map has followed too
    window.see("■ finished")


@pytest.mark.parametrize("connects", [True, False])
def test_the_window_survives_a_restart_of_the_daemon(open_window, monitorctl, connects):
    known.record_calm("before", 20)
    status = monitorctl("status")[0]
    options = ["--connect", Path(status["log"]).with_name("query.sock")] if connects else []
    window = open_window("--view", "model", *options)
    window.see("usual")
    os.kill(status["pid"], signal.SIGKILL)
    if connects:
        window.see("◆ not connected")
        window.see("Showing what was last known.*")
        window.see_step(19)
    else:  # the window starts one
        eventually(lambda: not Path(f"/proc/{status['pid']}/exe").exists())
    known.record_calm("after", 7)
    window.see_step(6)
    window.see("● connected")
    window.see("usual")


def test_every_view_is_drawn_while_the_daemon_does_not_answer(open_window, monitorctl):
    known.record_calm("calm", 20)
    window = open_window()
    window.see_step(19)
    daemon = monitorctl("status")[0]["pid"]
    halt(daemon)
    try:
        views = {"2": "absolute", "3": "signed value", "4": "Decisions", "5": "The run", "6": "Attempts"}
        for key, shown in views.items():
            window.press(key, "Left")
            window.see(shown)
        window.see_step(19 - len(views))
        window.see("▲ no answer yet")
    finally:
        os.kill(daemon, signal.SIGCONT)
    window.see(f"Step {19 - len(views)}")
    window.see("● connected")


def test_nothing_is_drawn_while_nothing_changes(open_window):
    with libmonitor.Run("idle") as run:
        known.train(run, range(3))
        window = open_window("--view", "tensor")
        window.see_step(2)

        def rests():
            before = window.frames()
            time.sleep(1.2)  # longer than any polling period
            return window.frames() == before

        eventually(rests)


def test_a_one_step_spike_stays_visible_with_more_steps_than_pixels(open_window, desktop):
    with libmonitor.Run("long") as run:
        for step in range(4000):
            run.step({"w": np.full(4, 5.0 if step == 3001 else 1.0, np.float32)})
    window = open_window()
    window.see_step(3999)
    lane = desktop.pixels()[window.see("gradient norm").top : window.all("step")[-1].top, 460:]
    rows, columns = np.nonzero(near(lane, 0x48CFC7))
    assert rows.max() - rows.min() > 40
    assert abs(columns[rows.argmin()] + 460 - window.see("3000").x) < 4


def test_the_run_view_tells_how_each_attempt_ended(open_window):
    known.record_calm("resumed", 20)
    with pytest.raises(FloatingPointError), libmonitor.Run("resumed") as run:
        known.train(run, range(20, 35))
        raise FloatingPointError("the loss is 100%s gone")
    window = open_window("--view", "run")
    window.see("◆ exception")
    window.see("FloatingPointError: the loss is 100%s gone")
    eventually(lambda: "Steps 20 to 34" in " ".join(window.row("attempt 1")), window.shown)
    assert window.row("attempt 0")[0] == "■ finished" and window.row("attempt 0")[1].startswith(
        "Steps 0 to 19"
    )
    window.see("Rules in force")
    window.see("◆ non-finite-loss")


def test_an_inferred_loss_is_called_so(open_window):
    torch = pytest.importorskip("torch")
    watch = pytest.importorskip("libmonitor.torch").watch
    for name in ("logged", "unlogged"):
        model = torch.nn.Linear(2, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.125)
        with watch(model, optimizer, name=name) as run:
            loss = model(torch.ones(2)).sum()
            if name == "logged":
                run.log(loss=loss)
            loss.backward()
            optimizer.step()
    window = open_window()
    window.see("loss, inferred")
    window.see("lr")
    window.see("0.125")
    window.press("Next")
    window.see("loss")
