"""Messages that a loop would otherwise repeat at every step."""

import functools

from libmonitor._say import say

__all__ = ["say", "say_once"]

say_once = functools.cache(say)
