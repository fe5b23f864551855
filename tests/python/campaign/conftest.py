"""The campaign's fixtures, and the table that ends it."""

import random

import pytest
from campaign_support import LONG, SEED, Rig


@pytest.fixture
def rng(request):
    """Random numbers that depend on the seed and the test's name, and not on which other tests run."""
    return random.Random(f"{SEED} {request.node.name}")


@pytest.fixture
def rig(tmp_path, monkeypatch):
    """A history and daemon for this test alone, which MONITOR_DIR names."""
    with Rig(tmp_path / "history") as rig:
        monkeypatch.setenv("MONITOR_DIR", str(rig.directory))
        yield rig


@pytest.fixture
def tally(request):
    """`tally("daemons killed", 120)` adds a row to the table."""
    return lambda what, figure: request.node.user_properties.append((what, figure))


def pytest_terminal_summary(terminalreporter, exitstatus):
    if not LONG:
        return
    reports = [report for kind in ("passed", "failed") for report in terminalreporter.stats.get(kind, [])]
    terminalreporter.section(f"campaign, seed {SEED}")
    for report in sorted(reports, key=lambda report: report.nodeid):
        if rows := getattr(report, "user_properties", None):
            terminalreporter.line(f"{report.nodeid.rpartition('/')[2]}: {report.outcome}")
            for what, figure in rows:
                text = f"{figure:,}" if isinstance(figure, int) else str(figure)
                terminalreporter.line(f"  {what:<72}{text:>16}")
    skipped = len(terminalreporter.stats.get("skipped", []))
    terminalreporter.line(f"campaign: {'PASS' if exitstatus == 0 else 'FAIL'}, {skipped} skipped", bold=True)
