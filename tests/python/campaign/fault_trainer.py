"""A forked trainer that notes each step in shared memory, where the notes outlive it."""

import enum
import mmap
import multiprocessing
import os
import time

import numpy as np
from campaign_support import is_alive
from fault_models import STEP
from outputs_support import eventually

MOST_STEPS = 300_000


class Phase(enum.IntEnum):
    BORN, READY, OPENING, TRAINING, CLOSING, CLOSED = range(6)


BOARD = np.dtype(
    [
        ("phase", "i8"),
        ("allowed", "i8"),  # the furthest phase that the trainer may enter
        ("steps", "i8"),
        ("wanted", "i8"),  # the steps that an unmonitored trainer is to take before it rests
        ("opening", "f8", 2),
        ("closing", "f8", 2),
        ("rows", STEP, MOST_STEPS),
    ]
)


class Trainer:
    """With `options` it trains from when it is let go until it may close. Without, it is unmonitored."""

    def __init__(self, model, device, log, options=None):
        self.board = np.frombuffer(mmap.mmap(-1, BOARD.itemsize), BOARD)[0]
        self.burst = model.burst
        arguments = model, device, log, options
        self.process = multiprocessing.get_context("fork").Process(
            target=self._live, args=arguments, daemon=True
        )
        self.process.start()
        self.pid = self.process.pid

    @property
    def steps(self):
        return int(self.board["steps"])

    @property
    def rows(self):
        return self.board["rows"][: self.steps]

    def allow(self, phase):
        self.board["allowed"] = phase

    def await_phase(self, phase):
        eventually(lambda: self.board["phase"] >= phase or not is_alive(self.pid), every_s=0.0005)
        assert self.board["phase"] >= phase, f"the trainer ended before it was {phase.name}"

    def _live(self, model, device, log, options):
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
        board, training = self.board, model(device)
        if options:
            training.prepare()
            board["phase"] = Phase.READY
            eventually(lambda: board["allowed"] >= Phase.TRAINING, every_s=0.0005)
            board["phase"], board["opening"] = Phase.OPENING, time.monotonic()
            training.open(**options)
            board["opening"][1], board["phase"] = time.monotonic(), Phase.TRAINING
        while board["allowed"] < Phase.CLOSING:
            if (step := self.steps) >= (MOST_STEPS if options else board["wanted"]):
                time.sleep(0.05)
                continue
            training.advance(step, board["rows"][step : step + self.burst])
            board["steps"] += self.burst
        if options:
            board["phase"], board["closing"] = Phase.CLOSING, time.monotonic()
            training.close()
            board["closing"][1], board["phase"] = time.monotonic(), Phase.CLOSED
