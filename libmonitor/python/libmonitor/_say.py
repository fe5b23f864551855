"""Messages. They are printed, since a filter can turn a warning into an error that ends the training."""

import contextlib
import sys


def say(message: str) -> None:
    """One line. It may quote names, which must not steer the terminal, and the trainer's log may be full."""
    line = "".join(each if each.isprintable() else _spelled(ord(each)) for each in message)
    with contextlib.suppress(OSError, ValueError):
        print(f"libmonitor: {line}", file=sys.stderr)


def _spelled(code: int) -> str:
    return f"\\x{code:02x}" if code < 0x80 else f"\\u{code:04x}"
