"""Closing a run, and finding out how it has ended when nobody says."""

import sys
import threading
import traceback
from itertools import takewhile
from types import FrameType

from libmonitor import _native
from libmonitor._say import say


def uncaught_error() -> BaseException | None:
    """What is ending the interpreter. At a prompt or in a notebook, an error ends nothing."""
    return None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)


def _beneath_finalizer() -> list[FrameType] | None:
    """The frames that a finalizer has interrupted to close a run. None when it is the trainer that closes."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    ours = list(takewhile(lambda frame: _module_of(frame).startswith(("libmonitor.", "weakref")), frames))
    return frames[len(ours) :] if "weakref" in map(_module_of, ours) else None


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _exit_of_child(frame: FrameType) -> SystemExit | None:
    """multiprocessing drops a child's exception, and with it the run, once it has chosen the exit status."""
    is_leaving = (_module_of(frame), frame.f_code.co_name) == ("multiprocessing.process", "_bootstrap")
    return SystemExit(frame.f_locals.get("exitcode")) if is_leaving else None


def _is_script_thread() -> bool:
    """Beneath any other, and in an embedded interpreter, is C code that may go on."""
    return bool(sys.orig_argv) and threading.current_thread() is threading.main_thread()


def _ending(error: BaseException | None) -> tuple[int, str]:
    """A monitor_ending, and its text."""
    if (
        error is None
        or isinstance(error, GeneratorExit)
        or (isinstance(error, SystemExit) and not error.code)
    ):
        return 0, ""
    return 1 if isinstance(error, KeyboardInterrupt) else 2, "".join(traceback.format_exception(error))


def close(handle: _native.Run, error: BaseException | None) -> None:
    beneath = _beneath_finalizer() if error is None else None
    ending, text = _ending(_exit_of_child(beneath[0]) if beneath else error)
    # The script has ended. Python keeps no trace of a SystemExit, so the library waits for the status.
    at_exit = beneath == [] and _is_script_thread()
    try:
        handle.close(ending, text.replace("\0", "\\0").encode(errors="backslashreplace"), at_exit)
    except _native.Error as failure:
        say(str(failure))  # nothing that the daemon does may fail the training


def close_unattended(handle: _native.Run, earlier_error: BaseException | None) -> None:
    error = uncaught_error()
    close(handle, None if error is earlier_error else error)
