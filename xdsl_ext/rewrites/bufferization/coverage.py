"""Which elements the iterations of a loop overwrite between them."""

from collections.abc import Sequence

from xdsl.ir import BlockArgument

from xdsl_ext.analysis.indices import Index, Range, at_most, minimum, range_of
from xdsl_ext.analysis.slices import ONE, Box, Span


def swept(box: Box | None, variables: Sequence[BlockArgument]) -> Box | None:
    """A box within the union of `box` over all values of these induction variables."""
    for variable in variables:
        if box is None or (range := range_of(variable)) is None:
            return None
        moving = [axis for axis, span in enumerate(box) if variable in span.offset.values()]
        if len(moving) == 1 and (span := _swept(box[moving[0]], variable, range)):
            box = (*box[: moving[0]], span, *box[moving[0] + 1 :])
        elif moving or not at_most(range.lower + 1, range.upper):
            return None
        indices = (index for span in box for index in (span.offset, span.size, span.stride))
        if any(variable in index.values() for index in indices):
            return None
    return box


def _swept(span: Span, variable: BlockArgument, range: Range) -> Span | None:
    """The span of tiles that follow one another without a gap. The last may be cut short."""
    scale = span.offset.terms.get(variable, 0)
    base = span.offset - Index.of(variable) * scale
    is_steady = all(range_of(v) or not variable.block.is_ancestor(v.owner) for v in base.values())
    if scale <= 0 or span.stride != ONE or not is_steady:
        return None
    start, limit = base + range.lower * scale, base + range.upper * scale
    following = span.offset + range.step * scale
    for end in (*(span.offset + size for size in span.size.choices("min")), limit):
        is_reached = variable not in end.values() and at_most(end, limit)
        if is_reached and at_most(minimum(following, end), span.offset + span.size):
            return Span(start, end - start)
    return None
