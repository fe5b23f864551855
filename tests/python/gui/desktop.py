"""The real monitor-gui on a virtual screen: real clicks and keys in, and what it drew out."""

import itertools
import json
import os
import re
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import outputs_support

WIDTH, HEIGHT = 1280, 720
PATIENCE_S = 60


def eventually(condition, complaint=lambda: ""):
    try:
        return outputs_support.eventually(condition)
    except AssertionError as error:
        raise AssertionError(complaint()) from error


class Text(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int
    color: str
    cut: bool
    words: str

    @property
    def x(self):
        return (self.left + self.right) // 2

    @property
    def y(self):
        return (self.top + self.bottom) // 2


def read_transcript(file):
    lines = Path(file).read_text().splitlines()[1:] if Path(file).exists() else []
    rows = (line.split("\t") for line in lines)
    return [Text(*map(int, row[:4]), row[4], row[5] == "cut", row[6]) for row in rows]


def blemishes(texts):
    """Words that are cut off or lie on one another. A line's box is higher than its letters."""
    words = [text for text in texts if len(text.words) > 1]
    found = [f"cut: {text}" for text in words if text.cut]
    for a, b in itertools.combinations(words, 2):
        across = min(a.right, b.right) - max(a.left, b.left)
        down = min(a.bottom, b.bottom) - max(a.top, b.top)
        if across > 1 and down > (a.bottom - a.top) / 4:
            found.append(f"overlap: {a} {b}")
    return found


class Screen:
    def __init__(self, folder):
        self.dump = folder / "Xvfb_screen0"
        options = ["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-nocursor", "-fbdir", folder]
        command = ["Xvfb", *options, "-screen", "0", f"{WIDTH}x{HEIGHT}x24"]
        self.server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.display = f":{int(self.server.stdout.readline())}"

    def close(self):
        self.server.terminate()
        self.server.communicate()

    def pixels(self):
        """As 0xRRGGBB, by row and column."""
        data = self.dump.read_bytes()
        header = struct.unpack_from(
            ">20I", data
        )  # of the XWD format: its own size first, the colours' count last
        start = header[0] + 12 * header[19]
        return np.frombuffer(data, "<u4", WIDTH * HEIGHT, start).reshape(HEIGHT, WIDTH) & 0xFFFFFF


def near(pixels, color):
    """Which of the pixels have about this colour. A thin line's are blended with the background."""
    return np.all(
        [abs((pixels >> shift & 255).astype(int) - (color >> shift & 255)) < 45 for shift in (0, 8, 16)], 0
    )


def monitorctl_in(history, command):
    environment = {**os.environ, "MONITOR_DIR": str(history)}
    done = subprocess.run(
        ["monitorctl", command, "--json"], env=environment, check=True, stdout=subprocess.PIPE
    )
    return json.loads(done.stdout)


def xdotool(*words):
    subprocess.run(["xdotool", *map(str, words)], check=True, timeout=PATIENCE_S)


class Window:
    """Patterns are regular expressions for a whole run of text."""

    def __init__(self, folder, *options):
        self.transcript = folder / "transcript"
        self.transcript.unlink(missing_ok=True)
        self.rest()
        command = ["monitor-gui", "--transcript", self.transcript, *map(str, options)]
        self.process = subprocess.Popen(command, cwd=folder)

    def close(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_S)

    def texts(self):
        assert self.process.poll() is None, "the dashboard has exited"
        return read_transcript(self.transcript)

    def frames(self):
        return int(self.transcript.read_text().split()[0])

    def shown(self):
        return " | ".join(text.words for text in self.texts())

    def all(self, pattern):
        found = [text for text in self.texts() if re.fullmatch(pattern, text.words)]
        return sorted(found, key=lambda text: (text.top, text.left))

    def see(self, pattern):
        """Waits for the text, and gives the topmost."""
        return eventually(lambda: self.all(pattern), lambda: f"no {pattern!r} in: {self.shown()}")[0]

    def miss(self, pattern):
        eventually(lambda: not self.all(pattern), lambda: f"still {pattern!r} in: {self.shown()}")

    def read(self, phrase):
        """Waits for words that may be wrapped over several lines."""
        eventually(
            lambda: phrase in self.shown().replace(" | ", " "), lambda: f"no {phrase!r} in: {self.shown()}"
        )

    def row(self, pattern):
        """The texts to the right of a label, the lowest if it is there several times."""
        texts = self.texts()
        labels = [text for text in texts if re.fullmatch(pattern, text.words)]
        if not labels:
            return []
        label = max(labels, key=lambda text: text.top)
        return [
            text.words for text in sorted(texts) if abs(text.y - label.y) < 5 and text.left >= label.right
        ]

    def see_row(self, pattern, *values):
        eventually(
            lambda: self.row(pattern)[: len(values)] == list(values),
            lambda: f"{pattern}: {self.row(pattern)}",
        )

    def step(self):
        """The number in the step box, if it holds one."""
        label, texts = self.see("step"), self.texts()
        line = [text.words for text in sorted(texts) if text.y == label.y and text.left > label.right]
        return int(line[0]) if line and line[0].isdigit() else None

    def see_step(self, step):
        eventually(lambda: self.step() == step, lambda: f"at step {self.step()}, not {step}")

    def x_of_step(self, step, tick=100):
        """From two numbers along the step axis: 0 and `tick`."""
        axis = self.all("step")[-1]
        first, last = (
            next(t for t in self.all(str(number)) if abs(t.y - axis.y) < 4) for number in (0, tick)
        )
        return round(first.x + (last.x - first.x) * step / tick)

    def hover(self, x, y):
        before = self.frames()
        xdotool("mousemove", x, y)
        eventually(lambda: self.frames() > before)

    def rest(self):
        """Where the mouse is over nothing, but in the window, which then has the keyboard."""
        xdotool("mousemove", 2, 2)

    def click(self, pattern):
        text = self.see(pattern)
        self.click_at(text.x, text.y)

    def click_at(self, x, y, button=1):
        xdotool("mousemove", x, y, "click", button)

    def drag(self, start, end):
        self.hover(*start)
        xdotool("mousedown", 1)
        self.hover((start[0] + end[0]) // 2, (start[1] + end[1]) // 2)
        self.hover(*end)
        xdotool("mouseup", 1)

    def press(self, *keys):
        xdotool("key", *keys)

    def type(self, words):
        xdotool("type", words)
