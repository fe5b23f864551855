"""The wheel's commands. Each becomes the program of its name, without the cost of importing the package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def _become(name: str) -> NoReturn:
    program = str(Path(__file__).parent / "libmonitor/bin" / name)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])


def monitord() -> NoReturn:
    _become("monitord")


def monitorctl() -> NoReturn:
    _become("monitorctl")


def monitor_gui() -> NoReturn:
    _become("monitor-gui")
