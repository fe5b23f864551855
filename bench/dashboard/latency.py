"""Measures how long a step of 300 tensors takes from its call to the dashboard's frame. Needs a display."""

import re
import statistics
import tempfile
import time
from pathlib import Path

import numpy
from speed import Window

import libmonitor

STEPS = 40


def main() -> None:
    random = numpy.random.default_rng(0)
    gradients = {f"layer.{place}": random.standard_normal(4096, numpy.float32) for place in range(300)}
    delays_ms = []
    with tempfile.TemporaryDirectory() as folder, libmonitor.Run("latency") as run:
        run.step(gradients, loss=5000.0)
        window = Window(Path(folder), run.id, "overview")
        window.seconds_until_loaded()
        for loss in range(5001, 5001 + STEPS):
            time.sleep(random.uniform(0.1, 0.3))
            start = time.monotonic()
            run.step(gradients, loss=float(loss))
            while not re.search(f"\\tloss\\n.*\\t{loss}\\n", window.text):
                window.look()
            delays_ms.append(1e3 * (time.monotonic() - start))
        window.close()
    print(f"median {statistics.median(delays_ms):.0f} ms, at most {max(delays_ms):.0f} ms")


if __name__ == "__main__":
    main()
