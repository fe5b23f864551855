"""Messages. They are printed, since a filter can turn a warning into an error that ends the training."""

import functools
import sys


def say(message: str) -> None:
    print(f"libmonitor: {message}", file=sys.stderr)


say_once = functools.cache(say)
