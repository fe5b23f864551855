"""Holds a trainer's notes and its history against the same training with no libmonitor."""

import numpy as np
from fault_models import MARKED_LOSS, NAMES, is_marked, logged_loss, planted
from fault_trainer import Trainer

MARK = {"name": "mark", "metric": "loss", "above": MARKED_LOSS / 2, "cooldown_steps": 0, "severity": "info"}


def assert_same(what, got, expected, rtol=0):
    got, expected = np.asarray(got), np.asarray(expected)
    same = np.isclose(got, expected, rtol, 0, equal_nan=True) if rtol else got == expected
    for step in np.flatnonzero(~same)[:1]:
        raise AssertionError(f"{what} at {step}: {got[step]!r}, and must be {expected[step]!r}")


class Oracle:
    def __init__(self, rig, model, device):
        self.rig, self.log = rig, rig.directory.with_name("unmonitored.log")
        self.alone = Trainer(model, device, self.log)
        self.truth_for(60)  # from here on it takes no more memory

    def truth_for(self, steps):
        self.alone.board["wanted"] = steps
        while self.alone.steps < steps:
            self.alone.process.join(0.02)
            assert self.alone.process.is_alive(), self.log.read_text()
        return self.alone.rows[:steps]

    def check_training(self, rows):
        truth = self.truth_for(len(rows))
        assert_same("the verdict's norm", rows["norm"], truth["norm"], rtol=1e-6)
        assert_same("the loss scale", rows["next_scale"], truth["next_scale"])
        assert_same("the weights' checksum", rows["weights"], truth["weights"])

    def check_steps(self, steps):
        truth, numbers = self.truth_for(len(steps)), range(len(steps))
        column = {field: [row[field] for row in steps] for field in steps[0]}
        has_nan = [planted(step) is not None for step in numbers]
        assert_same("the stored step", column["step"], numbers)
        assert_same("the stored gap", column["gap_before"], [0] * len(steps))
        assert_same("the stored loss", column["loss"], list(map(logged_loss, numbers)))
        assert_same("the stored scale", column["loss_scale"], truth["scale"])
        assert_same("the stored norm", np.array(column["grad_norm"], "f8"), truth["norm"], rtol=1e-6)
        assert_same("the stored count of NaN", column["non_finite_count"], has_nan)
        assert_same("the stored skip", column["skipped"], has_nan)

    def check_tensors(self, run, step):
        """Gives whether the step has its detail."""
        tensors = self.rig.ask("tensors", run=run, step=step, histograms=0)["tensors"]
        if not tensors:
            return False
        found = {tensor["name"]: tensor for tensor in tensors}
        ordered, nan = [found[name] for name in NAMES], planted(step)
        norms = self.truth_for(step + 1)[step]["norms"]
        assert_same(f"step {step}'s norm", [tensor["l2_norm"] for tensor in ordered], norms, rtol=1e-6)
        places = [(place, t["first_non_finite"]) for place, t in enumerate(ordered) if t["nan_count"]]
        assert places == ([nan] if nan else []), f"step {step} has NaN at {places}, and must at {nan}"
        return True

    def check_decisions(self, run, steps, undecided):
        """A killed trainer may have published its last step and not yet decided on it."""
        truth = self.truth_for(steps)
        changes = np.flatnonzero(truth["scale"] != truth["next_scale"])
        expected = [(step, truth["scale"][step], truth["next_scale"][step]) for step in changes]
        got = [(row["step"], row["scale_before"], row["scale_after"]) for row in self.rig.rows("scale", run)]
        is_right = got == expected or (
            undecided and got == [each for each in expected if each[0] != steps - 1]
        )
        assert is_right, f"{len(got)} decisions for {len(expected)}: {sorted(set(got) ^ set(expected))[:5]}"

    def check_alerts(self, run, steps, deaths):
        alerts = self.rig.rows("alerts", run)
        marks = [alert["step"] for alert in alerts if alert["rule"] == "mark"]
        assert marks == list(filter(is_marked, range(steps))), f"of {steps} steps, {marks} raised an alert"
        died = sum(alert["rule"] == "trainer-died" for alert in alerts)
        assert died == deaths, f"{died} alerts say that the trainer died"
