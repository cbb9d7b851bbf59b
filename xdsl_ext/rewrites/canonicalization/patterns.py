"""Sets of rewrite patterns that are looked up by op class."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.traits import HasCanonicalizationPatternsTrait

Pattern = Callable[[Any, PatternRewriter], None]
"""Rewrites an op through the rewriter, or changes nothing."""

_PatternT = TypeVar("_PatternT", bound=Pattern)


class PatternSet(RewritePattern):
    """Tries the patterns of an op's class in the order of their definition, until one acts."""

    def __init__(self) -> None:
        self._registered: list[tuple[tuple[type, ...], Pattern]] = []
        self._by_class: dict[type, list[Pattern]] = {}

    def on(self, *classes: type) -> Callable[[_PatternT], _PatternT]:
        """Register `pattern(op, rewriter)` for these op classes and their subclasses."""

        def register(pattern: _PatternT) -> _PatternT:
            self._registered.append((classes, pattern))
            self._by_class.clear()
            return pattern

        return register

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if (patterns := self._by_class.get(type(op))) is None:
            patterns = [pattern for classes, pattern in self._registered if isinstance(op, classes)]
            self._by_class[type(op)] = patterns
        for pattern in patterns:
            pattern(op, rewriter)
            if rewriter.has_done_action:
                return


CANONICAL = PatternSet()
canonical = CANONICAL.on


@cache
def declared_patterns(op_type: type[Operation]) -> Sequence[RewritePattern]:
    """The patterns that an op's own definition lists, in xDSL or in a plugin."""
    traits = op_type.get_traits_of_type(HasCanonicalizationPatternsTrait)
    return [pattern for trait in traits for pattern in trait.get_patterns(op_type)]
