"""Tight conditions in a sandbox of a test's own, and a trainer that does as it is told."""

import contextlib
import ctypes
import os
import re
import select
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from outputs_support import eventually

from libmonitor import _native

# It acts on verdicts and checks each, so a call that returns shows that training has gone on.
TRAINER = """
import ctypes, os, resource, sys, numpy.ctypeslib, libmonitor
steps = 0
def train(count):
    global steps
    for steps in range(steps + 1, steps + count + 1):
        gradient[:] = steps
        run.step({"w": gradient}, loss=1.0)
        assert run.wait_verdict().grad_norm == 2 * steps
def share(size=32):
    global gradient
    library = ctypes.CDLL(os.fsdecode(libmonitor._native.library_path()))
    address = ctypes.POINTER(ctypes.c_double)()
    assert library.monitor_host_alloc(ctypes.c_size_t(size), ctypes.byref(address)) == 0
    gradient = numpy.ctypeslib.as_array(address, (4,))
gradient = numpy.zeros(4)
for line in sys.stdin:
    exec(line)
    print("done", flush=True)
"""
GOES_ON = "; training goes on, but steps are not being stored"
AGAIN = "steps are being stored again"


class Trainer:
    """`prefix` is a command that runs it, such as prlimit, and `before` a statement to precede the run."""

    def __init__(self, name, *prefix, before="", options="", **environment):
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        command = [*prefix, sys.executable, "-c", TRAINER]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._stderr}
        self.process = subprocess.Popen(command, env=os.environ | environment, text=True, cwd="/", **pipes)
        self.name, self.steps = name, 0
        self.do(before)
        self.do(f"run = libmonitor.Run({name!r}, watch_only=False, {options})")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        self._stderr.close()

    def do(self, statement):
        print(statement, file=self.process.stdin, flush=True)
        assert select.select([self.process.stdout], [], [], 60)[0], f"{statement} hangs"
        assert self.process.stdout.readline() == "done\n", self.said()

    def train(self, count=10):
        self.do(f"train({count})")
        self.steps += count

    def close(self):
        self.do("run.close()")

    def said(self):
        text = os.pread(self._stderr.fileno(), 1 << 20, 0).decode()
        return [line.removeprefix("libmonitor: ") for line in text.splitlines()]

    def await_complaint(self, cause, count=1):
        """Trains until it has said `count` lines, the last of which must name the cause."""
        eventually(lambda: self.train(1) or len(self.said()) >= count)
        assert len(self.said()) == count and cause in self.said()[-1], self.said()


def assert_whole(rig, trainer, **options):
    """Closes the run, whose every step must then be in the history."""
    trainer.close()
    done = rig.ctl("export", trainer.name, **options)
    assert done.returncode == 0, done.stderr
    header, *rows = (line.split(",") for line in done.stdout.splitlines())
    norms = [float(row[header.index("grad_norm")]) for row in rows]
    assert norms == [2 * (step + 1) for step in range(trainer.steps)], trainer.said()


def require(command, what):
    try:
        done = subprocess.run(command, capture_output=True, text=True, cwd="/", timeout=60, check=False)
    except FileNotFoundError:
        pytest.skip(f"{what} needs {command[0]}")
    if done.returncode != 0:
        pytest.skip(f"this machine does not allow {what}: {done.stderr.strip()}")


class Mounts:
    """A mount namespace that nothing outside the test sees. `enter` runs a command in it."""

    def __enter__(self):
        unshare = ["unshare", "--mount", "--propagation", "private"]
        require([*unshare, "nsenter", "--mount=/proc/self/ns/mnt", "true"], "a private mount namespace")
        self._holder = subprocess.Popen([*unshare, "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        os.write(self._holder.stdin.fileno(), b"\n")
        assert self._holder.stdout.read(1)  # so it is inside by now
        self.enter = ["nsenter", f"--mount=/proc/{self._holder.pid}/ns/mnt"]
        return self

    def __exit__(self, *_):
        self._holder.communicate()

    def tmpfs(self, folder, size):
        """Gives the path by which the test reaches it."""
        require([*self.enter, "mount", "-t", "tmpfs", "-o", f"size={size},mode=700", "x", folder], "a tmpfs")
        return Path(f"/proc/{self._holder.pid}/root{folder}")

    def remount(self, folder, mode):
        subprocess.run([*self.enter, "mount", "-o", f"remount,{mode}", folder], check=True)


def fill(folder, leaving=0):
    """Gives the file that has taken the room."""
    with (folder / "filler").open("wb", buffering=0) as file:

        def takes_more():
            before = file.tell()
            with contextlib.suppress(OSError):
                while True:
                    file.write(bytes(1 << 20))
            return file.tell() > before

        # A commit that is under way gives its journal's room back.
        eventually(lambda: not (takes_more() or any(folder.rglob("*-journal")) or takes_more()), every_s=0.01)
        file.truncate(max(file.tell() - leaving, 0))
    return folder / "filler"


def as_user(number):
    """A command that runs another as an unprivileged user who owns nothing else."""
    prefix = ["setpriv", f"--reuid={number}", f"--regid={number}", "--clear-groups"]
    require([*prefix, sys.executable, "-c", "import libmonitor"], "the build to be run by another user")
    return prefix


def struct(fields):
    kinds = {"p": ctypes.c_void_p, "s": ctypes.c_char_p, "i": ctypes.c_int32, "d": ctypes.c_double}
    kinds |= {"z": ctypes.c_size_t}
    pairs = (field.split(":") for field in fields.split())
    return type("Struct", (ctypes.Structure,), {"_fields_": [(name, kinds[kind]) for name, kind in pairs]})


class CRun:
    """A run through monitor.h, for what Python cannot say: names that are not UTF-8, an absent GPU."""

    Options = struct("size:z name:s directory:s config:s placement:i watch_only:i wait:i job:s a:i r:i w:i")
    Tensor = struct("name:s data:p device:i index:i dtype:i kind:i rank:i shape:p strides:p g:p o:p role:i")
    Scalar = struct("name:s type:i number:d address:p")
    Step = struct(
        "size:z tensors:p count:z stream:p step:p a:i b:d c:p d:i e:d f:p scaler:p scalars:p scalar_count:z"
        " verdict:p max_norm:d g:i h:i i:i reduce:p context:p values:p"
    )

    def __init__(self, name, **options):
        self._library = ctypes.CDLL(os.fsdecode(_native.library_path()))
        self._library.monitor_last_error.restype = ctypes.c_char_p
        self._run = ctypes.c_void_p()
        given = self.Options(ctypes.sizeof(self.Options), name, **options)
        self._call("monitor_open", ctypes.byref(given), ctypes.byref(self._run))

    def _call(self, function, *arguments):
        if getattr(self._library, function)(*arguments) != 0:
            raise RuntimeError(self._library.monitor_last_error().decode())

    def step(self, names, value=1.0, scalars=(), device=0):
        """Each tensor is that one float32, and each scalar is its place."""
        number = ctypes.c_float(value)
        tensors = (self.Tensor * len(names))(*((name, ctypes.addressof(number), device) for name in names))
        values = (self.Scalar * len(scalars))(*((name, 1, place) for place, name in enumerate(scalars)))
        step = self.Step(ctypes.sizeof(self.Step), ctypes.addressof(tensors), len(names))
        step.scalars, step.scalar_count = ctypes.addressof(values), len(scalars)
        self._call("monitor_step", self._run, ctypes.byref(step))

    def close(self):
        self._call("monitor_close", self._run)


NAMES = {
    "quotes": b"a\"b'c\\d,e",
    "markup": b"<b id='x'>&amp;</svg>*[a](b)",
    "slashes": b"../../up/",
    "percent": b"100%s%n{}##id",
    "escapes": "\x1b[2J\x1b]0;t\a\x9b31m".encode(),
    "formula": b"=1+1",
    "option": b"--json",
    "lines": b"two\nlines\r\t\xe2\x80\xa8.",
    "shell": b"$(touch${IFS}x)`id`;",
    "bytes": b"a\xff\x9bz",
    "script": "模型.μ.ж.م\u202eabc".encode(),
}


def spelled(text):
    """As it is shown to people."""

    def spell(found):
        code = ord(found[0])
        return f"\\x{code:02x}" if code < 0x80 else f"\\u{code:04x}"

    return re.sub("[\0-\x1f\x7f-\x9f\u2028-\u202e]", spell, text)
