"""The masks that are true in a box at their origin, as those of ragged tiles are."""

from collections.abc import Sequence

from xdsl.dialects import vector
from xdsl.ir import Operation, SSAValue

from xdsl_ext.analysis.indices import Index, clamp, minimum, range_of, read
from xdsl_ext.dialects.folding import number_of
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.vector import ConstantMaskOp, ShapeCastOp, TransposeOp, VectorScaleOp
from xdsl_ext.dialects.vector.elements import Scalable, is_scalable, position_of

DEPTH = 4
"""Through how many ops a mask is followed."""


def mask_sizes(mask: SSAValue, depth: int = DEPTH) -> tuple[Index, ...] | None:
    """The sizes of the box, each from 0 to that of the vector. None if it may be no box."""
    op, shape = mask.owner, shape_of(mask)
    if not (shape and depth and isinstance(op, Operation)) or is_scalable(op):
        return None
    if (sizes := _sizes(op, shape, depth - 1)) is None:
        return None
    return tuple(clamp(size, Index(lanes)) for size, lanes in zip(sizes, shape))


def _sizes(op: Operation, shape: Sequence[int], depth: int) -> Sequence[Index] | None:
    match op:
        case vector.CreateMaskOp():
            return [*map(read, op.operands)]
        case ConstantMaskOp():
            return [*map(Index, op.mask_dim_sizes.get_values())]
        case TransposeOp() if sizes := mask_sizes(op.vector, depth):
            return [sizes[dim] for dim in op.permutation.get_values()]
        case vector.ExtractOp() if sizes := mask_sizes(op.vector, depth):
            if (position := position_of(op)) is None:
                return None
            left = [size - i for size, i in zip(sizes, position)]
            return gated(sizes[len(position) :], Index(shape[0]), left)
        case ShapeCastOp() if sizes := mask_sizes(op.source, depth):
            old = list(zip(shape_of(op.source), sizes))
            if [n for n, _ in old if n != 1] != [n for n in shape if n != 1]:
                return None
            kept = (size for n, size in old if n != 1)
            new = [Index(1) if n == 1 else next(kept) for n in shape]
            return gated(new, Index(shape[0]), [size for n, size in old if n == 1])
        case _:
            bit = number_of(op.results[0]) if len(op.results) == 1 else None
            return None if bit is None else [Index(n if bit else 0) for n in shape]


def gated(sizes: Sequence[Index], lanes: Index, gates: Sequence[Index]) -> list[Index]:
    """The sizes of a box that is empty unless each gate is positive. Its first axis has `lanes`."""
    if not gates:
        return list(sizes)
    return [minimum(sizes[0], *(gate * lanes for gate in gates)), *sizes[1:]]


def is_full(mask: SSAValue) -> bool:
    """Whether each lane is known to be on."""
    return mask_sizes(mask) == tuple(map(Index, shape_of(mask)))


def lane_count(size: int, near: Index) -> Index | None:
    """How many lanes a dimension has, in terms that compare with `near`."""
    if not isinstance(size, Scalable):
        return Index(size)
    steps = (range.step for value in near.values() if (range := range_of(value)))
    values = (value for index in (near, *steps) for value in index.values())
    scale = next((value for value in values if isinstance(value.owner, VectorScaleOp)), None)
    return scale and Index.of(scale) * int(size)
