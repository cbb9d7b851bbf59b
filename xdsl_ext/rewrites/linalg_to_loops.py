"""Spelling out linalg ops on memrefs as `scf.for` loops, in the order of their iteration domain."""

import math
from collections.abc import Callable, Sequence

from xdsl.dialects import affine, arith, cf, memref, scf
from xdsl.dialects import math as math_dialect
from xdsl.dialects.builtin import AffineMapAttr, AnyFloat, FloatAttr, IndexType
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.analysis.affine_values import is_symbol
from xdsl_ext.analysis.effects import is_dead
from xdsl_ext.analysis.indices import Index, evaluate, extent, extents
from xdsl_ext.dialects.interfaces import is_buffer
from xdsl_ext.dialects.linalg import IndexOp, SoftmaxOp
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.rewrites.indices import IndexBuilder


def lower_linalg_to_loops(
    root: Operation, rewriter: PatternRewriter, as_affine: bool = False
) -> None:
    """Ops that give tensors stay as they are. `as_affine` asks for `affine.for` if valid."""
    for op in [op for op in root.walk(region_first=True) if not op.results]:
        if not all(is_buffer(v) or v.type == get_element_type_or_self(v.type) for v in op.operands):
            continue
        if structured := Structured.of(op):
            _lower_structured(structured, IndexBuilder.before(op, rewriter), as_affine)
        elif isinstance(op, SoftmaxOp):
            _lower_softmax(op, IndexBuilder.before(op, rewriter))
        else:
            continue
        rewriter.erase(op)


def _require_equal(
    builder: IndexBuilder, size: Index, wanted: Index, operand: int, dim: int
) -> None:
    if size != wanted:
        equal = builder.insert(arith.CmpiOp(builder.value(size), builder.value(wanted), "eq"))
        message = f"dimension #{dim} of operand #{operand} disagrees with the other operands"
        builder.insert(cf.AssertOp(equal.result, message))


def _loop(
    builder: IndexBuilder, size: Index, inits: Sequence[SSAValue] = ()
) -> tuple[scf.ForOp, IndexBuilder]:
    """A loop that yields what it gets, and a builder inside it."""
    body = Block(arg_types=[IndexType(), *(init.type for init in inits)])
    lower, upper, step = (builder.value(bound) for bound in (Index(0), size, Index(1)))
    loop = builder.insert(scf.ForOp(lower, upper, step, inits, body))
    end = builder.at(InsertPoint.at_end(body)).insert(scf.YieldOp(*body.args[1:]))
    return loop, builder.at(InsertPoint.before(end))


def _nest(builder: IndexBuilder, sizes: Sequence[Index]) -> tuple[list[SSAValue], IndexBuilder]:
    """The induction variables of a perfect nest, and a builder inside it."""
    variables: list[SSAValue] = []
    for size in sizes:
        loop, builder = _loop(builder, size)
        variables.append(loop.body.block.args[0])
    return variables, builder


def _affine_nest(
    builder: IndexBuilder, sizes: Sequence[Index]
) -> tuple[list[SSAValue], IndexBuilder]:
    variables: list[SSAValue] = []
    for size in sizes:
        symbols = [builder.value(size)] if size.terms else []
        upper = AffineMap(0, 1, (AffineExpr.symbol(0),)) if symbols else size.constant
        body = Block([end := affine.YieldOp.get()], arg_types=[IndexType()])
        bound = AffineMapAttr(upper) if isinstance(upper, AffineMap) else upper
        builder.insert(affine.ForOp.from_region([], symbols, [], [], 0, bound, Region(body)))
        builder, end.location = builder.at(InsertPoint.before(end)), builder.location
        variables.append(body.args[0])
    return variables, builder


def _lower_structured(op: Structured, builder: IndexBuilder, as_affine: bool) -> None:
    sizes = [extent(op.operands[position], dim) for position, dim in op.extent_sources]
    for position, (operand, map) in enumerate(zip(op.operands, op.maps)):
        for dim, index in enumerate(map.results):
            if isinstance(index, AffineDimExpr):
                _require_equal(builder, extent(operand, dim), sizes[index.position], position, dim)
    as_affine = as_affine and all(is_symbol(builder.value(size)) for size in sizes if size.terms)
    variables, inner = (_affine_nest if as_affine else _nest)(builder, sizes)
    point = [Index.of(variable) for variable in variables]

    def subscripts(position: int) -> list[SSAValue]:
        return [inner.value(evaluate(index, point)) for index in op.maps[position].results]

    def load(position: int) -> Operation:
        if as_affine:
            return affine.LoadOp(op.operands[position], variables, AffineMapAttr(op.maps[position]))
        return memref.LoadOp.get(op.operands[position], subscripts(position))

    def store(value: SSAValue, position: int) -> Operation:
        buffer = op.operands[position]
        if as_affine:
            return affine.StoreOp(value, buffer, variables, AffineMapAttr(op.maps[position]))
        return memref.StoreOp.get(value, buffer, subscripts(position))

    for scalar in reversed(op.body.ops):
        if is_dead(scalar):
            builder.rewriter.erase(scalar)
    values: dict[SSAValue, SSAValue] = {
        each.result: variables[each.dim.value.data] for each in op.index_ops
    }
    for position, (operand, element) in enumerate(zip(op.operands, op.body.args)):
        if is_buffer(operand) and op.reads(position):
            operand = inner.insert(load(position)).results[0]
        values[element] = operand
    for scalar in list(op.body.ops)[:-1]:
        if not isinstance(scalar, IndexOp):
            inner.rewriter.insert(scalar.clone(values), inner.point)
    for position, result in enumerate(op.yielded, len(op.inputs)):
        inner.insert(store(values.get(result, result), position))


def _lower_softmax(op: SoftmaxOp, builder: IndexBuilder) -> None:
    """Four loops along each row: its maximum, the exponentials, their sum, and the quotients."""
    sizes, axis = list(extents(op.input)), op.dimension.value.data
    for dim, size in enumerate(sizes):
        _require_equal(builder, extent(op.output, dim), size, 1, dim)
    length = sizes.pop(axis)
    row, builder = _nest(builder, sizes)
    element = get_element_type_or_self(op.input.type)
    assert isinstance(element, AnyFloat)

    def along(
        source: SSAValue, *inits: SSAValue
    ) -> tuple[scf.ForOp, IndexBuilder, list[SSAValue], SSAValue]:
        loop, inner = _loop(builder, length, inits)
        at = [*row[:axis], loop.body.block.args[0], *row[axis:]]
        return loop, inner, at, inner.insert(memref.LoadOp.get(source, at)).res

    def reduce(source: SSAValue, combine: Callable[..., Operation], identity: float) -> SSAValue:
        init = builder.insert(arith.ConstantOp(FloatAttr(identity, element))).result
        loop, inner, _, x = along(source, init)
        total = inner.insert(combine(loop.body.block.args[1], x))
        assert total.next_op is not None
        total.next_op.operands = total.results
        return loop.results[0]

    greatest = reduce(op.input, arith.MaximumfOp, -math.inf)
    _, inner, at, x = along(op.input)
    power = inner.insert(math_dialect.ExpOp(inner.insert(arith.SubfOp(x, greatest))))
    inner.insert(memref.StoreOp.get(power, op.output, at))
    total = reduce(op.output, arith.AddfOp, 0.0)
    _, inner, at, x = along(op.output)
    inner.insert(memref.StoreOp.get(inner.insert(arith.DivfOp(x, total)), op.output, at))
