"""The ops on vectors. A vector is an array that never changes, so views of one are safe."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from itertools import repeat
from typing import Any, cast

import numpy as np
from xdsl.dialects import math, vector
from xdsl.dialects.builtin import AnyFloat
from xdsl.ir import Operation
from xdsl.ir.affine import AffineDimExpr
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.constants import literal
from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.calling.errors import Unsupported
from xdsl_ext.calling.externals import printed
from xdsl_ext.dialects.mixed import join
from xdsl_ext.dialects.vector import MaskOp, products, shaping
from xdsl_ext.dialects.vector.kinds import identity_of
from xdsl_ext.execution.core.arrays import check_indices, gather
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.rules.masks import active_lanes
from xdsl_ext.execution.core.scalars.combining import combiner, function_of
from xdsl_ext.execution.core.shapes import shape_of, stage_list
from xdsl_ext.execution.core.staging import Stager, rule
from xdsl_ext.execution.core.steps import Staged


@rule("vector.print")
def print_(op: Operation, stager: Stager) -> Staged:
    show, trace = stager.machine.interpreter.print, stager.machine.options.trace

    def run(*values: Any) -> None:
        if trace:
            trace(op, values)
        show(printed(op, values), end="")

    return stager.apply(run, *op.operands)


def _mask(shape: Sequence[int], sizes: Sequence[int]) -> Array:
    mask = np.zeros(shape or 1, np.bool_)
    mask[tuple(slice(max(size, 0)) for size in sizes)] = True
    return mask.reshape(shape)


def _corner(offsets: Any, sizes: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(o.value.data, o.value.data + size) for o, size in zip(offsets, sizes))


def _insert_strided_slice(op: shaping.InsertStridedSliceOp, part: Array, dest: Array) -> Array:
    result = dest.copy()
    result[_corner(op.offsets, (1,) * (dest.ndim - part.ndim) + part.shape)] = part
    return result


def _shuffle(op: vector.ShuffleOp, *halves: Array) -> Array:
    return np.concatenate([np.atleast_1d(half) for half in halves])[list(op.mask.get_values())]


def _shape(op: Operation) -> tuple[int, ...]:
    return shape_of(op.results[0].type)


_SHAPING: dict[str, Callable[..., Array]] = {
    "broadcast": lambda op, v: np.broadcast_to(v, _shape(op)),
    "constant_mask": lambda op: _mask(_shape(op), op.mask_dim_sizes.get_values()),
    "create_mask": lambda op, *sizes: _mask(_shape(op), sizes),
    "extract_strided_slice": lambda op, v: v[_corner(op.offsets, _shape(op))],
    "from_elements": lambda op, *elements: np.reshape(elements, _shape(op)),
    "insert_strided_slice": _insert_strided_slice,
    "shape_cast": lambda op, v: v.reshape(_shape(op)),
    "shuffle": _shuffle,
    "step": lambda op: np.arange(*_shape(op), dtype=np.int64),
    "transpose": lambda op, v: v.transpose(op.permutation.get_values()),
}
"""Functions of the op and its operands."""


@rule(*(f"vector.{name}" for name in _SHAPING))
def shaping_op(op: Operation, stager: Stager) -> Staged:
    return stager.apply(partial(_SHAPING[op.name.removeprefix("vector.")], op), *op.operands)


@rule("vector.extract")
def extract(op: vector.ExtractOp, stager: Stager) -> Staged:
    source = stager.read(op.vector)
    position = stage_list(join(op.static_position, op.dynamic_position), stager)
    return lambda frame: gather(source(frame), position(frame))


@rule("vector.insert")
def insert(op: vector.InsertOp, stager: Stager) -> Staged:
    part, dest = stager.read(op.source), stager.read(op.dest)
    position = stage_list(join(op.static_position, op.dynamic_position), stager)

    def run(frame: Frame) -> Array:
        result, index = dest(frame).copy(), tuple(position(frame))
        check_indices(result, index)
        result[index] = part(frame)
        return result

    return run


@rule("vector.fma")
def fma(op: Operation, stager: Stager) -> Staged:
    return stager.apply(function_of(math.FmaOp, op.results[0].type, 3), *op.operands)


def _combiner(kind: str, op: Operation) -> Callable[[Any, Any], Any]:
    type = get_element_type_or_self(op.results[0].type)
    if kind in ("add", "mul", "and", "or", "xor"):
        kind += "f" if isinstance(type, AnyFloat) else "i"
    return combiner(kind, type)


def _fold(
    combine: Callable[[Any, Any], Any], terms: Iterable[Any], start: Any, masks: Iterable[Any]
) -> Any:
    """Combine each term in turn, in the lanes where its mask is on."""
    for term, mask in zip(terms, masks):
        total = combine(start, term)
        start = total if mask is True else np.where(mask, total, start)[()]
    return start


def _steps(array: Any, axes: Sequence[int]) -> Iterable[Any]:
    """What is left of an array at each position along `axes`. A mask may be a plain True."""
    if array is True:
        return repeat(True)
    moved = np.moveaxis(array, axes, range(len(axes)))
    return moved.reshape(-1, *moved.shape[len(axes) :])


@rule("vector.reduction")
def reduction(op: vector.ReductionOp, stager: Stager) -> Staged:
    kind, type = op.kind.data, op.dest.type
    combine, mask = _combiner(kind.value, op), active_lanes(op, stager)
    operands = stager.read_all(op.operands)

    def run(frame: Frame) -> Any:
        terms, *start = operands(frame)
        if terms := [*start, *terms[mask(frame)].flat]:
            return reduce(combine, terms)
        if (identity := identity_of(kind, type)) is None:
            raise Unsupported(f"has no lane to reduce, and {type} has no identity")
        return literal(identity)

    return run


@rule("vector.multi_reduction")
def multi_reduction(op: products.MultiReductionOp, stager: Stager) -> Staged:
    combine, axes = _combiner(op.kind.data.value, op), op.reduction_dims.get_values()
    terms, start, mask = stager.read(op.source), stager.read(op.acc), active_lanes(op, stager)
    return lambda f: _fold(combine, _steps(terms(f), axes), start(f), _steps(mask(f), axes))


@rule("vector.outerproduct")
def outer_product(op: products.OuterProductOp, stager: Stager) -> Staged:
    multiply, combine = _combiner("mul", op), _combiner(op.kind.data.value, op)

    type = get_element_type_or_self(op.results[0].type)
    is_fused = len(op.operands) == 3 and op.kind.data.value == "add" and isinstance(type, AnyFloat)
    fused = function_of(math.FmaOp, type, 3) if is_fused else None

    def run(lhs: Array, rhs: Any, *start: Array) -> Array:
        lhs = lhs[:, None] if rhs.ndim else lhs
        return fused(lhs, rhs, *start) if fused else reduce(combine, [*start, multiply(lhs, rhs)])

    result = stager.apply(run, *op.operands)
    if op.acc is None or not isinstance(op.parent_op(), MaskOp):
        return result
    mask, start = active_lanes(op, stager), stager.read(op.acc)
    return lambda frame: np.where(mask(frame), result(frame), start(frame))


@rule("vector.contract")
def contract(op: products.ContractionOp, stager: Stager) -> Staged:
    multiply, combine = _combiner("mul", op), _combiner(op.kind.data.value, op)
    left, right, kept = (
        [cast(AffineDimExpr, expr).position for expr in map.data.results]
        for map in op.indexing_maps
    )
    loops = [loop for loop in range(len(op.iterator_types)) if loop not in kept] + kept
    reduced, dtype = len(loops) - len(kept), dtype_of(op.results[0].type)

    def aligned(operand: Array, used: list[int]) -> Array:
        extended = operand.astype(dtype)
        if operand.dtype.kind == "b" != dtype.kind:  # As a signed integer, true is -1.
            extended = -extended
        padded = extended[(..., *[None] * (len(loops) - len(used)))]
        return np.moveaxis(padded, range(len(used)), [loops.index(loop) for loop in used])

    def run(mask: Any, lhs: Array, rhs: Array, start: Any) -> Any:
        factors = np.broadcast_arrays(aligned(lhs, left), aligned(rhs, right))
        steps = np.ndindex(factors[0].shape[:reduced])
        terms = (multiply(*(factor[step] for factor in factors)) for step in steps)
        masks = _steps(mask is True or mask.transpose(loops), range(reduced))
        return _fold(combine, terms, start, masks)

    operands, mask = stager.read_all(op.operands), active_lanes(op, stager)
    return lambda frame: run(mask(frame), *operands(frame))
