"""What the campaign's tests share. Each is quick under `./dev test`, and long under `./dev campaign`."""

import contextlib
import ctypes
import functools
import http.client
import json
import math
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import urllib.parse
import weakref
from pathlib import Path
from typing import NamedTuple

import numpy as np
from outputs_support import eventually

from libmonitor import _native

LONG = os.environ.get("MONITOR_CAMPAIGN") == "long"
SEED = int(os.environ.get("MONITOR_CAMPAIGN_SEED", "1"))
SOURCE = Path(__file__).resolve().parents[3]  # the checkout, or the bundle
BUILD = Path(shutil.which("monitord") or "bin/monitord").resolve().parents[1]


def sized(quick, long):
    return long if LONG else quick


def shared_array(shape):
    """Float32 zeros in the library's shared memory, which is what the daemon can scan."""
    library = ctypes.CDLL(os.fsdecode(_native.library_path()))
    address, size = ctypes.c_void_p(), math.prod(shape)
    assert library.monitor_host_alloc(ctypes.c_size_t(4 * size), ctypes.byref(address)) == 0
    memory = (ctypes.c_float * size).from_address(address.value)
    weakref.finalize(memory, library.monitor_host_free, address)
    return np.frombuffer(memory, "f4").reshape(shape)


def read_proc(pid, name):
    """A file of /proc, which is empty for a process that is gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""


def stat_of(pid):
    """The fields of proc_pid_stat(5) from the third, the state, on."""
    return read_proc(pid, "stat").rpartition(")")[2].split()


def is_alive(pid):
    return stat_of(pid)[:1] not in ([], ["Z"], ["X"])


def send(pid, number):
    """Whether the process was there to take the signal."""
    try:
        os.kill(pid, number)
    except ProcessLookupError:
        return False
    return True


class Usage(NamedTuple):
    resident_kib: int
    descriptors: int
    threads: int
    mappings: int
    cpu_s: float


def usage(pid):
    stat = stat_of(pid)
    return Usage(
        resident_kib=int(stat[21]) * os.sysconf("SC_PAGE_SIZE") // 1024,
        descriptors=len(list(Path(f"/proc/{pid}/fd").iterdir())),
        threads=int(stat[17]),
        mappings=read_proc(pid, "maps").count("\n"),
        cpu_s=(int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK"),
    )


class Rig:
    """A history of its own, and so a daemon of its own, which ends with the `with` block."""

    def __init__(self, directory):
        self.directory = Path(directory).resolve()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill_daemons()

    def kill_daemons(self):
        for pid in self.workers() + self.daemons():
            send(pid, signal.SIGKILL)
        eventually(lambda: not self.daemons())

    @functools.cached_property
    def runtime(self):
        """The folder of the sockets and the log. The first use starts a daemon."""
        return Path(self.rows("status")[0]["log"]).parent

    def log_tail(self):
        return (self.runtime / "monitord.log").read_text(errors="replace")[-1500:]

    def ask(self, route, **parameters):
        """The answer of an HTTP route. Unlike monitorctl, this starts no daemon."""
        with contextlib.closing(http.client.HTTPConnection("localhost")) as query:
            query.sock = socket.socket(socket.AF_UNIX)
            query.sock.settimeout(30)
            query.sock.connect(str(self.runtime / "query.sock"))
            query.request("GET", f"/v1/{route}?{urllib.parse.urlencode(parameters)}")
            return json.load(query.getresponse())

    def environment(self, **more):
        return {**os.environ, "MONITOR_DIR": str(self.directory), **more}

    def ctl(self, *arguments, **options):
        """Runs monitorctl, whether or not it fails."""
        options = {"env": self.environment(), "capture_output": True, "text": True, "timeout": 120, **options}
        return subprocess.run(["monitorctl", *map(str, arguments)], check=False, **options)

    def rows(self, *arguments):
        done = self.ctl(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def daemons(self):
        """The daemons started for this history, without asking them: one may be stopped or still starting."""
        mark = f"\0--dir\0{self.directory}\0"
        pids = (int(entry.name) for entry in os.scandir("/proc") if entry.name.isdigit())
        return [pid for pid in pids if mark in read_proc(pid, "cmdline")]

    def workers(self):
        daemons = set(map(str, self.daemons()))
        pids = (int(entry.name) for entry in os.scandir("/proc") if entry.name.isdigit())
        children = (pid for pid in pids if daemons.intersection(stat_of(pid)[1:2]))
        return [pid for pid in children if "\0--worker\0" in read_proc(pid, "cmdline")]

    def check_integrity(self):
        """SQLite's own check of every file. Gives their number."""
        files = sorted(self.directory.glob("*.db"))
        for file in files:
            with contextlib.closing(sqlite3.connect(file, timeout=60)) as database:
                assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)], file
        return len(files)
