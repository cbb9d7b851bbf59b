"""Progress of long runs, on a terminal only."""

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from time import monotonic

from tqdm import tqdm

_QUIET_SECONDS = 1.0


@contextmanager
def progress(seconds: float | None = None) -> Generator[Callable[[str], None]]:
    """A function that shows what is going on, with a bar if the block is to take so long."""
    layout = "{bar:20} {n:.0f}/{total:.0f} s  {desc}" if seconds else "{desc} ({n:.0f} s)"
    start = monotonic()
    with tqdm(
        total=seconds or None,
        bar_format=layout,
        file=sys.stderr,
        disable=None,
        leave=False,
        delay=_QUIET_SECONDS,
        mininterval=_QUIET_SECONDS / 10,
        miniters=0,
    ) as bar:

        def show(activity: str) -> None:
            bar.set_description_str(activity, refresh=False)
            bar.update(min(monotonic() - start, seconds or float("inf")) - bar.n)

        yield show
