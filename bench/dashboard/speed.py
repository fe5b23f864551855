"""Measures the dashboard on a stored run: opening, frames, memory and idling. Needs a display and xdotool.

Usage: xvfb-run -a -s "-screen 0 1600x900x24" python speed.py RUN [VIEW...]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

VIEWS = ("overview", "model", "tensor", "scale", "explanation")
OPENINGS, MOVES, IDLE_S = 3, 10, 3


class Window:
    def __init__(self, folder: Path, run: str, view: str) -> None:
        self.transcript = folder / "transcript"
        self.transcript.unlink(missing_ok=True)
        self.frame_ms: dict[int, float] = {}
        self.text = ""
        options = ["--run", run, "--view", view, "--size", "1600x900", "--transcript", str(self.transcript)]
        self.start = time.monotonic()
        self.process = subprocess.Popen(
            ["monitor-gui", *options], env={**os.environ, "XDG_CONFIG_HOME": str(folder)}
        )

    def look(self) -> None:
        time.sleep(0.005)
        if self.transcript.exists():
            header, _, self.text = self.transcript.read_text().partition("\n")
            frame, microseconds = header.split()
            self.frame_ms[int(frame)] = int(microseconds) / 1000

    def seconds_until_loaded(self) -> float:
        """Until the view's last plot is on the screen."""
        while "1 Overview" not in self.text or "Loading" in self.text:
            self.look()
        return time.monotonic() - self.start

    def settle(self, seconds: float) -> None:
        """Until no frame has come for so long."""
        last, since = -1, 0.0
        while last != max(self.frame_ms) or time.monotonic() - since < seconds:
            if last != max(self.frame_ms):
                last, since = max(self.frame_ms), time.monotonic()
            self.look()

    def do(self, *words: object) -> None:
        subprocess.run(["xdotool", *map(str, words)], check=True)
        self.settle(0.1)

    def work(self) -> None:
        """Hovers, zooms, pans and scrubs."""
        for move in range(MOVES):
            self.do("mousemove", 700 + 60 * move, 230)
        for _ in range(MOVES // 2):
            self.do("click", 4)
        for y in (230, 82):
            self.do("mousemove", 800, y, "mousedown", 1)
            for move in range(MOVES):
                self.do("mousemove", 800 + 75 * move, y)
            self.do("mouseup", 1)
        self.settle(1.5)

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(folder: Path, run: str, view: str, daemon: int) -> str:
    openings = []
    for opening in range(OPENINGS):
        daemon_before = cpu_seconds(daemon)
        window = Window(folder, run, view)
        wall = window.seconds_until_loaded()
        openings.append((wall, cpu_seconds(window.process.pid) + cpu_seconds(daemon) - daemon_before))
        if opening < OPENINGS - 1:
            window.close()
    window.settle(1.5)
    opening_frames = max(window.frame_ms)
    window.work()
    frames = sorted(ms for frame, ms in window.frame_ms.items() if frame > opening_frames)
    before = [cpu_seconds(pid) for pid in (window.process.pid, daemon)]
    time.sleep(IDLE_S)
    idle = [
        (cpu_seconds(pid) - was) / IDLE_S
        for pid, was in zip((window.process.pid, daemon), before, strict=True)
    ]
    peak_mb = window.peak_mb()
    window.close()
    wall, cpu = (statistics.median(times) for times in zip(*openings, strict=True))
    times = " / ".join(f"{frames[round(share * (len(frames) - 1))]:.1f}" for share in (0.5, 0.95, 1))
    return f"| {view} | {wall:.2f} / {cpu:.2f} | {times} | {peak_mb:.0f} | {idle[0]:.1%} / {idle[1]:.1%} |"


def main() -> None:
    status = subprocess.run(["monitorctl", "status", "--json"], check=True, stdout=subprocess.PIPE).stdout
    print("| View | Open wall / CPU, s | Frame median / 95% / most, ms | Peak MB | Idle window / daemon |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for view in sys.argv[2:] or VIEWS:
            print(measure(Path(folder), sys.argv[1], view, json.loads(status)[0]["pid"]), flush=True)


if __name__ == "__main__":
    main()
