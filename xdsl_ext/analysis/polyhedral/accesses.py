"""The elements that an op touches, in the buffer that its operand is a view of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, TypeAlias

import islpy as isl
from xdsl.dialects import affine, memref
from xdsl.dialects.builtin import MemRefType, VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.utils.hints import isa

from xdsl_ext.analysis.affine_values import is_induction_variable, is_symbol
from xdsl_ext.analysis.aliasing import base
from xdsl_ext.analysis.effects import READ, Effect
from xdsl_ext.analysis.indices import extent
from xdsl_ext.analysis.memory import MemoryAnalysis, ModRef
from xdsl_ext.analysis.polyhedral.indexing import (
    LANE,
    Domain,
    Indexing,
    constant,
    parameter,
    position_of,
)
from xdsl_ext.analysis.polyhedral.sets import PARAM, parameters, universe
from xdsl_ext.dialects.memref import TransposeOp
from xdsl_ext.dialects.mixed import Mixed, Slice, dropped_dims

AffineAccess: TypeAlias = (
    affine.LoadOp | affine.StoreOp | affine.VectorLoadOp | affine.VectorStoreOp
)
Subscripts: TypeAlias = list[isl.PwAff]


@dataclass(frozen=True)
class Access:
    op: Operation
    modref: ModRef
    domain: Domain
    subscripts: Subscripts | None
    """None if the op may touch any element."""
    elements: isl.Set
    """What it touches, with the counters of the loops around it as parameters."""


def read_access(
    effect: Effect, indexing: Indexing, memory: MemoryAnalysis, trusts_rows: bool = False
) -> Access:
    """With `trusts_rows`, a vector stays in a row of dynamic length, as the engines check."""
    op, buffer = effect.op, effect.target
    assert op.parent is not None
    domain = indexing.domain(op.parent)
    points, subscripts = domain.points, None
    if (
        isinstance(op, AffineAccess)
        and (found := _subscripts(op, indexing, trusts_rows)) is not None
    ):
        lanes, subscripts = found
        points = points.intersect(lanes)
        buffer, subscripts = _through_views(op.memref, subscripts, indexing)
    if buffer is not None and (
        subscripts is None or indexing.is_inside(buffer) or memory.may_overlap_itself(buffer)
    ):
        buffer, subscripts = base(buffer), None
    if buffer is not None and buffer is base(buffer):
        buffer = memory.base(buffer)
    elements = universe(len(_shape(buffer)) if subscripts is None else 0)
    for subscript in subscripts or ():
        elements = elements.flat_product(isl.Set.from_pw_aff(subscript))
    elements = elements.intersect_params(points)
    for name in elements.get_var_names(PARAM):
        if name is not None and name.startswith(LANE):
            elements = elements.project_out(PARAM, elements.find_dim_by_name(PARAM, name), 1)
    return Access(op, ModRef(buffer, effect.kind is not READ), domain, subscripts, elements)


def _subscripts(
    op: AffineAccess, indexing: Indexing, trusts_rows: bool
) -> tuple[isl.Set, Subscripts] | None:
    """The ranges of a vector's lanes, and the subscripts in terms of those."""
    results = indexing.results(op.map.data, op.indices)
    subscripts = [result for result in results if result is not None]
    if len(subscripts) < len(results):
        return None
    lanes, moved = universe(0).params(), (op.results or op.operands)[0].type
    assert isa(op.memref.type, MemRefType) and op.parent is not None
    if moved == op.memref.type.element_type:
        return lanes, subscripts
    if not isa(moved, VectorType) or moved.get_num_scalable_dims():
        return None
    if moved.get_num_dims() > len(subscripts):
        return None
    for axis, width in enumerate(moved.get_shape(), -moved.get_num_dims()):
        lane = parameter(f"{LANE}{axis}")
        lanes = lanes.intersect(lane.ge_set(constant(0))).intersect(lane.lt_set(constant(width)))
        subscripts[axis] = subscripts[axis].add(lane)
        if trusts_rows and _shape(op.memref)[axis] < 0:
            continue
        # Past the end of a row, or of a view, it runs on into other elements.
        if width > 1 and (axis > -len(subscripts) or op.memref is not base(op.memref)):
            if (size := _size(op.memref, axis, indexing)) is None:
                return None
            overruns = subscripts[axis].ge_set(size).intersect(lanes)
            if not overruns.is_disjoint(indexing.domain(op.parent).points):
                return None
    return lanes, subscripts


def _size(buffer: SSAValue, axis: int, indexing: Indexing) -> isl.PwAff | None:
    size = extent(buffer, axis % len(_shape(buffer)))
    if size.static is not None:
        return constant(size.static)
    return indexing.value(size.atom) if isinstance(size.atom, SSAValue) else None


def _through_views(
    buffer: SSAValue, subscripts: Subscripts, indexing: Indexing
) -> tuple[SSAValue, Subscripts]:
    """The same element in the furthest source to which the views are affine."""
    while isinstance(view := buffer.owner, Operation) and type(view) in _VIEWS:
        if (in_source := _VIEWS[type(view)](view, subscripts, indexing)) is None:
            break
        buffer, subscripts = view.operands[0], in_source
    return buffer, subscripts


def _same(view: Operation, subscripts: Subscripts, _: Indexing) -> Subscripts | None:
    return subscripts if isa(view.operands[0].type, MemRefType) else None


def _subview(
    view: memref.SubviewOp, subscripts: Subscripts, indexing: Indexing
) -> Subscripts | None:
    window, remaining = Slice.of(view), iter(subscripts)
    dropped = dropped_dims(view.static_sizes.get_values(), _shape(view.result)) or ()
    found: Subscripts = []
    for axis, (start, stride) in enumerate(zip(window.offsets, window.strides)):
        if (offset := _offset(start, indexing)) is None or not isinstance(stride, int):
            return None
        found.append(
            offset if axis in dropped else offset.add(next(remaining).mul(constant(stride)))
        )
    return found


def _offset(offset: Mixed, indexing: Indexing) -> isl.PwAff | None:
    """Only what affine ops can take as operands, since it may end up in a bound."""
    if isinstance(offset, int):
        return constant(offset)
    if (function := indexing.value(offset)) is None:
        return None
    values = [indexing.values[position_of(name)] for name in parameters(function)]
    return (
        function
        if all(is_induction_variable(value) or is_symbol(value) for value in values)
        else None
    )


def _reshape(view: Operation, subscripts: Subscripts, _: Indexing) -> Subscripts | None:
    """Both sides number their elements alike, in row-major order."""
    source, result = _shape(view.operands[0]), _shape(view.results[0])
    if any(size <= 0 for size in (*source[1:], *result[1:])):
        return None
    position = constant(0)
    for axis, subscript in enumerate(subscripts):
        position = position.add(subscript.mul(constant(prod(result[axis + 1 :]))))
    digits = [
        position.div(constant(prod(source[axis + 1 :]))).floor() for axis in range(len(source))
    ]
    return [
        digit.sub(digits[axis - 1].mul(constant(source[axis]))) if axis else digit
        for axis, digit in enumerate(digits)
    ]


def _transpose(view: TransposeOp, subscripts: Subscripts, _: Indexing) -> Subscripts:
    axes = view.permutation.data.eval(range(len(subscripts)), ())
    return [subscripts[axes.index(axis)] for axis in range(len(subscripts))]


# From the subscripts of an element in a view to those in its source; None if they are not affine.
_VIEWS: dict[type[Operation], Callable[[Any, Subscripts, Indexing], Subscripts | None]] = {
    memref.AssumeAlignmentOp: _same,
    memref.CastOp: _same,
    memref.CollapseShapeOp: _reshape,
    memref.ExpandShapeOp: _reshape,
    memref.MemorySpaceCastOp: _same,
    memref.SubviewOp: _subview,
    TransposeOp: _transpose,
}


def _shape(buffer: SSAValue | None) -> Sequence[int]:
    return buffer.type.get_shape() if buffer and isa(buffer.type, MemRefType) else ()
