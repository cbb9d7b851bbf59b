"""The ops of `linalg`. A structured op is the loop nest that its maps and its body describe."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Operation
from xdsl.ir.affine import AffineDimExpr, AffineMap

from xdsl_ext.calling.arrays import Array, spell_shape
from xdsl_ext.calling.errors import Fault
from xdsl_ext.dialects.linalg import DIALECT, SoftmaxOp
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.linalg.structured import StructuredOp
from xdsl_ext.execution.core.arrays import out_of_bounds
from xdsl_ext.execution.core.liveness import is_tensor
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.staging import Stager, rule
from xdsl_ext.execution.core.steps import Staged


@rule(*(op.name for op in DIALECT.operations if issubclass(op, StructuredOp)), variadic=True)
def structured(op: Operation, stager: Stager) -> Staged:
    model = Structured.of(op)
    assert model is not None
    inputs, outputs = stager.read_all(model.inputs), stager.copy_all_if_live(op, model.outputs)
    body, point = stager.region(op.regions[0]), stager.slot(op)
    is_indexed = [value.type != arg.type for value, arg in zip(model.operands, model.body.args)]

    def run(frame: Frame) -> Sequence[Array]:
        results = outputs(frame)
        operands = [*inputs(frame), *results]
        for frame[point] in product(*map(range, _extents(model, operands))):
            places = [_place(x, map, frame[point]) for x, map in zip(operands, model.maps)]
            elements = [
                x[at] if indexed else x for x, at, indexed in zip(operands, places, is_indexed)
            ]
            for result, at, new in zip(results, places[len(model.inputs) :], body(frame, elements)):
                result[at] = new
        return [result for result, output in zip(results, model.outputs) if is_tensor(output)]

    return watched(model, run, stager)


def watched(model: Structured, run: Staged, stager: Stager) -> Staged:
    """`run`, which runs a structured op, as the race detector must see it."""
    reads = [operand for n, operand in enumerate(model.operands) if model.reads(n)]
    return stager.accessing(model.op, run, reads, model.outputs)


def _extents(model: Structured, operands: Sequence[Any]) -> list[int]:
    """The iteration domain. All the dimensions that one loop indexes alone must agree."""
    extents = [operands[n].shape[dim] for n, dim in model.extent_sources]
    for n, (operand, map) in enumerate(zip(operands, model.maps)):
        for dim, (index, size) in enumerate(zip(map.results, operand.shape)):
            if isinstance(index, AffineDimExpr) and size != extents[index.position]:
                raise Fault(
                    f"operand #{n} has the shape {spell_shape(operand.shape)}, "
                    f"but dimension {dim} must have size {extents[index.position]}"
                )
    return extents


def _place(operand: Any, map: AffineMap, point: Sequence[int]) -> tuple[int, ...]:
    try:
        place = tuple(map.eval(point, []))
    except ZeroDivisionError:
        raise Fault("has an indexing map that divides by zero") from None
    if not all(0 <= index < size for index, size in zip(place, operand.shape)):
        raise out_of_bounds(operand, place)
    return place


@rule("linalg.index")
def loop_index(op: IndexOp, stager: Stager) -> Staged:
    point, loop = stager.slot(op.parent_op()), op.dim.value.data
    return lambda frame: np.int64(frame[point][loop])


@rule("linalg.softmax", variadic=True)
def softmax(op: SoftmaxOp, stager: Stager) -> Staged:
    axis, operands = op.dimension.value.data, stager.read_all(op.operands)
    is_dead = is_tensor(op.input) and stager.liveness.may_overwrite(op, op.input)

    def run(frame: Frame) -> Sequence[Array]:
        x, out = operands(frame)
        if x.shape != out.shape:
            shapes = spell_shape(x.shape), spell_shape(out.shape)
            raise Fault("has an input of shape {} and an output of shape {}".format(*shapes))
        if op.results:
            out = x if is_dead and x.flags.writeable else np.empty(x.shape, x.dtype)
        if x.size:
            np.subtract(x, np.maximum.reduce(x, axis, x.dtype.type, keepdims=True), out=out)
            np.exp(out, out=out)
            out /= _sum(out, axis)
        return [out] if op.results else []

    return stager.accessing(op, run, [op.input], [op.output])


def _sum(x: Array, axis: int) -> Array:
    """A narrow float is added in order, and rounded at each step."""
    if x.itemsize >= 4:
        return x.sum(axis, keepdims=True)
    return np.add.accumulate(x, axis, x.dtype.type).take([-1], axis)
