"""What the tests of alerts' receivers and of exports share."""

import socket
import subprocess
import time

# Means something in HTML, CSV, a shell, a metric's label, a path and a terminal.
AWKWARD = '=<script>alert("x")</script>, \\ $(id) ../é\x1b[2J\n&'


def eventually(condition, ignoring=()):
    """The condition's first true result."""
    deadline = time.monotonic() + 30
    while True:
        try:
            if result := condition():
                return result
        except ignoring:
            pass
        assert time.monotonic() < deadline, "the condition did not come true"
        time.sleep(0.05)


def ctl(*arguments):
    """What monitorctl prints."""
    command = ["monitorctl", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, timeout=60).stdout.decode()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
