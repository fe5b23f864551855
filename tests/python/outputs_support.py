"""What the tests of alerts' receivers and of exports share."""

import http.server
import json
import os
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

# Means something in HTML, CSV, a shell, a metric's label, a path and a terminal.
AWKWARD = '=<script>alert("x")</script>, \\ $(id) ../é\x1b[2J\n&'
SECRET = "T0000/B0000/s3cr3t"


def eventually(condition, ignoring=(), every_s=0.05):
    """The condition's first true result."""
    deadline = time.monotonic() + 30
    while True:
        try:
            if result := condition():
                return result
        except ignoring:
            pass
        assert time.monotonic() < deadline, "the condition did not come true"
        time.sleep(every_s)


def halt(pid):
    """Stops the process and waits for that: a thread may work on after the signal has been sent."""
    os.kill(pid, signal.SIGSTOP)
    threads = Path(f"/proc/{pid}/task")
    eventually(
        lambda: all("\tT (stopped)" in file.read_text() for file in threads.glob("*/status")),
        ignoring=OSError,
        every_s=0.002,
    )


def ctl(*arguments):
    """What monitorctl prints."""
    command = ["monitorctl", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, timeout=60).stdout.decode()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Webhook(http.server.ThreadingHTTPServer):
    """Answers with `statuses` in turn, then with `usual`. It answers nothing while `gate` is clear."""

    def __init__(self, statuses=(), usual=200, tls=None):
        super().__init__(("127.0.0.1", 0), WebhookHandler)
        self.statuses, self.usual = list(statuses), usual
        self.requests, self.accepted = [], []
        self.gate = threading.Event()
        self.gate.set()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/services/{SECRET}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.gate.set()
        self.shutdown()
        self.server_close()


class WebhookHandler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.server.requests.append((self.path, self.headers["Content-Type"], time.monotonic()))
        self.server.gate.wait()
        status = self.server.statuses.pop(0) if self.server.statuses else self.server.usual
        if status == 200:
            self.server.accepted.append(body)
        self.send_response(status)
        self.send_header("Retry-After", "2" if status == 429 else "0")
        self.end_headers()
        self.wfile.write(self.path.encode())  # as error pages do

    def log_message(self, *_):
        pass
