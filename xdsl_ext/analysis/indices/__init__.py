"""Index arithmetic that folds. Computing with an `Index` changes no IR, so a plan may do it.

offset = read(tile.offset) * 2 + 1
size = minimum(extent(source, 0) - offset, Index(8))
"""

from xdsl_ext.analysis.indices.algebra import Index, as_linear, evaluate
from xdsl_ext.analysis.indices.order import at_most, clamp, maximum, minimum
from xdsl_ext.analysis.indices.reading import Range, extent, extents, range_of, read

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
    "minimum",
    "range_of",
    "read",
]
