"""`on_alert` runs on the trainer's thread, at a point where it may save a checkpoint or stop."""

import pickle
import threading

import numpy as np
import pytest
from outputs_support import AWKWARD, eventually

from libmonitor import Run

BAD = {AWKWARD: np.array([1, np.nan])}


def test_it_gets_the_stored_alert_within_a_later_step(monitorctl):
    heard = []
    with Run("heard", on_alert=lambda alert: heard.append((alert, threading.current_thread()))) as run:
        run.step(BAD, step=7)
        eventually(lambda: run.step({AWKWARD: np.ones(2)}) or heard)
        assert pickle.loads(pickle.dumps(run)).on_alert is None
    alert, thread = heard[0]
    assert thread is threading.current_thread()
    assert (alert.step, alert.severity, alert.tensor) == (7, "critical", AWKWARD)
    assert alert._asdict().items() <= monitorctl("alerts", run.id)[0].items()


def test_closing_and_asking_deliver_the_alert_of_a_last_step():
    heard = []
    with Run("closed", on_alert=heard.append) as run:
        run.step(BAD)
    assert [alert.step for alert in heard] == [0]
    with Run("asked") as run:
        run.step(BAD, step=1)
        run.on_alert = heard.append
        eventually(lambda: run.deliver_alerts() or len(heard) == 2)


class StopError(Exception):
    pass


def test_raising_stops_the_loop_and_the_run_records_why(monitorctl):
    def stop(alert):
        raise StopError(alert.rule)

    with pytest.raises(StopError), Run("stopped", on_alert=stop) as run:
        eventually(lambda: run.step(BAD))
    assert "StopError: " in monitorctl("show", run.id)[0]["error"]
    with pytest.raises(TypeError, match="on_alert"):
        Run("refused", on_alert="stop")


@pytest.mark.parametrize("scaler_of", ["nobody", "torch", "libmonitor"])
def test_under_pytorch_it_runs_once_the_step_is_applied_or_skipped(scaler_of):
    torch = pytest.importorskip("torch")
    import libmonitor.torch

    model = torch.nn.Linear(2, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    place = None

    def stop(alert):
        raise StopError(place)

    if scaler_of == "libmonitor":
        scaler = libmonitor.torch.GradScaler(model, on_alert=stop)
        run = scaler.run
    else:
        scaler = torch.amp.GradScaler("cpu", enabled=scaler_of == "torch")
        run = libmonitor.torch.watch(model, optimizer, on_alert=stop)

    def train():
        nonlocal place
        place = "gradients"
        optimizer.zero_grad()
        scaler.scale(model(torch.full((2,), torch.nan)).sum()).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        place = "update"
        scaler.step(optimizer)
        scaler.update()

    with pytest.raises(StopError, match="update"), run:
        eventually(train)
