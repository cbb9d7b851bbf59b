"""A status line for long runs."""

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from time import monotonic

_QUIET_SECONDS = 1.0
_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def status_line() -> Generator[Callable[[str], None]]:
    """A function that shows what is going on, on a terminal only, until the block ends."""
    start, shown = monotonic(), False

    def show(activity: str) -> None:
        nonlocal shown
        if (elapsed := monotonic() - start) >= _QUIET_SECONDS and sys.stderr.isatty():
            print(f"{_CLEAR_LINE}{activity} ({elapsed:.0f} s)", end="", file=sys.stderr, flush=True)
            shown = True

    try:
        yield show
    finally:
        if shown:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
