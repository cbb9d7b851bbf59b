"""Index arithmetic that folds: compute with `Index`, and build ops only for what is used.

offset = read(tile.offset) * 2 + 1          # changes nothing, so a plan may do it
size = minimum(extent(source, 0) - offset, Index(8))
IndexBuilder(rewriter, point, location).mixed(size)   # an int, or one affine.min
"""

from xdsl_ext.rewrites.indices.algebra import Index, evaluate
from xdsl_ext.rewrites.indices.builder import IndexBuilder
from xdsl_ext.rewrites.indices.order import at_most, clamp, maximum, minimum
from xdsl_ext.rewrites.indices.reading import Range, extent, extents, range_of, read

__all__ = [
    "Index",
    "IndexBuilder",
    "Range",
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
