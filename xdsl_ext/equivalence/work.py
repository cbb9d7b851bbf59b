"""Counting the engine's work. Unlike time it repeats exactly, and so does what it decides."""

import math
from collections.abc import Generator
from contextlib import contextmanager

NUMPY_LIMIT = 5e6
"""A single run that takes more work than this is for the native engine."""


class OutOfWork(Exception):
    """Stops a run that has reached its limit."""


class Meter:
    """In units of one scalar op, which takes the NumPy engine about a microsecond."""

    def __init__(self) -> None:
        self.spent = 0.0
        self._limit = math.inf

    def spend(self, work: float) -> None:
        if self.spent + work > self._limit:
            raise OutOfWork
        self.spent += work

    @contextmanager
    def limited(self, work: float) -> Generator[None]:
        self._limit = self.spent + work
        try:
            yield
        finally:
            self._limit = math.inf
