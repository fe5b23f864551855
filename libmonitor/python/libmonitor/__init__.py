"""Watches every gradient of every training step."""

from libmonitor import _native

__version__ = _native.version()
