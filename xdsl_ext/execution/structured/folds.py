"""Recognising the outputs of a body that are plain reductions, which may be reordered."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from xdsl_ext.calling.arrays import Array
from xdsl_ext.execution.scalars.encoding import Function, Numbers
from xdsl_ext.execution.scalars.ufuncs import as_ufunc, is_reorderable, reduce
from xdsl_ext.execution.structured.access import Shape
from xdsl_ext.execution.structured.body import Body


class Fold(NamedTuple):
    """An output whose new element is `combine(old element, term)`."""

    combine: Function
    term: int
    """The slot of a value that does not depend on the old element."""
    target: int

    def __call__(self, target: Array, terms: Numbers, block: Shape) -> None:
        """Combine the terms of a block of iterations into its part of the output."""
        if terms.shape != block:
            terms = np.broadcast_to(terms, block)
        if axes := tuple(axis for axis, size in enumerate(block) if size != target.shape[axis]):
            terms = reduce(self.combine, terms, axes)
        if ufunc := as_ufunc(self.combine):
            ufunc(target, terms, out=target)
        else:
            target[...] = self.combine(target, terms)


def folds(body: Body) -> dict[int, Fold]:
    """The folds of a body, by operand."""
    uses = Counter(slot for step in body.steps + body.stores for slot in step.arguments)
    makers = {step.result: step for step in body.steps if is_reorderable(step.op)}
    found: dict[int, Fold] = {}
    for n, (new, target) in enumerate(zip(body.yields, body.targets), len(body.model.inputs)):
        old, step = body.elements[n], makers.get(new)
        if step and old in step.arguments and uses[old] == uses[new] == 1 and body.is_viewed(n):
            (term,) = set(step.arguments) - {old}
            found[n] = Fold(step.function, term, target)
    return found
