"""Index arithmetic that folds. Computing with an `Index` changes no IR, so a plan may do it.

    offset = read(tile.offset) * 2 + 1
    size = minimum(extent(source, 0) - offset, Index(8))

An `Index` is an exact integer. In the IR, sums and products wrap at 64 bits, in `arith` and in
affine maps alike, and all else is exact on the wrapped operands. So what `read` cannot show to fit
becomes a "wrap", of which nothing is known but its low bits. A rewrite that divides or compares an
expression of its own must know that it fits, or else ask `may_wrap` or take it `wrapped`.
"""

from xdsl_ext.analysis.indices.algebra import Index, as_linear, evaluate
from xdsl_ext.analysis.indices.bounds import Range
from xdsl_ext.analysis.indices.reading import (
    at_most,
    clamp,
    extent,
    extents,
    maximum,
    may_wrap,
    minimum,
    range_of,
    read,
    static_bound,
    wrapped,
)

__all__ = [
    "Index",
    "Range",
    "as_linear",
    "at_most",
    "clamp",
    "evaluate",
    "extent",
    "extents",
    "maximum",
    "may_wrap",
    "minimum",
    "range_of",
    "read",
    "static_bound",
    "wrapped",
]
