"""Gap: xDSL's parser cannot go back over text that it has read."""

from collections.abc import Generator
from contextlib import contextmanager

from xdsl.parser import AttrParser
from xdsl.utils.lexer import Position


@contextmanager
def rereading(parser: AttrParser, start: Position) -> Generator[None]:
    """Go back to `start` for a while, to pick up what one of xDSL's parsers has dropped."""
    end = parser.pos
    parser._resume_from(start)  # pyright: ignore[reportPrivateUsage]
    yield
    parser._resume_from(end)  # pyright: ignore[reportPrivateUsage]
