"""The scalar body of a structured op, evaluated at all points of its domain at once.

A value becomes a vector over only the loops that it depends on, and stays a scalar if it depends
on none. It is broadcast where it meets a value that depends on more.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce, singledispatchmethod

from xdsl.dialects import affine, arith, tensor
from xdsl.dialects.builtin import (
    AnyFloat,
    IndexType,
    IntegerType,
    i1,
)
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)

from xdsl_ext.analysis.dominance import outside_uses
from xdsl_ext.analysis.effects import is_pure, is_speculatable
from xdsl_ext.analysis.indices import Index, extents, read
from xdsl_ext.diagnostics import name_of
from xdsl_ext.dialects.affine import MaxOp
from xdsl_ext.dialects.interfaces import Elementwise, lookup
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.vector import GatherOp, StepOp
from xdsl_ext.dialects.vector.elements import lanes_of, vector_type
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.reshapes import collapse
from xdsl_ext.rewrites.vectorization.accesses import Access
from xdsl_ext.rewrites.vectorization.domain import Domain
from xdsl_ext.rewrites.vectors import Lanes, VectorBuilder

_AffineOp = affine.ApplyOp | affine.MinOp | MaxOp
_ARITHMETIC = {
    AffineBinaryOpKind.Add: arith.AddiOp,
    AffineBinaryOpKind.Mul: arith.MuliOp,
    AffineBinaryOpKind.FloorDiv: arith.FloorDivSIOp,
    AffineBinaryOpKind.CeilDiv: arith.CeilDivSIOp,
}


def is_element(type: Attribute) -> bool:
    """Whether a vector can hold values of this type."""
    return isinstance(type, IntegerType | IndexType | AnyFloat)


def check_body(model: Structured, domain: Domain, varying: set[SSAValue], nd_extract: bool) -> None:
    """Refuse a body that `Body` cannot evaluate. `varying` are the arguments that are vectors."""
    for op in model.body.ops:
        if op is model.body.last_op:
            return
        if isinstance(op, IndexOp):
            if domain.repeating([op.dim.value.data]):
                varying.add(op.result)
        elif not is_pure(op):
            refusal = Refusal(model.op, "its body has effects, so the iterations must run in turn")
            raise refusal.note(op, "this op has the effect")
        elif any(value in varying for _, value in outside_uses(op)):
            if not has_vector_form(op):
                raise Refusal(model.op, f"'{name_of(op)}' has no vector form").note(op, "used here")
            if isinstance(op, tensor.ExtractOp) and len(op.indices) > 1 and not nd_extract:
                reason = "a 'tensor.extract' with several indices needs `vectorize_nd_extract`"
                raise Refusal(model.op, reason).note(op, "used here")
            varying.update(op.results)


def has_vector_form(op: Operation) -> bool:
    if isinstance(op, tensor.ExtractOp):
        return is_element(op.result.type)
    is_scalar = all(map(is_element, (*op.operand_types, *op.result_types)))
    return is_scalar and (isinstance(op, _AffineOp) or lookup(op, Elementwise) is not None)


@dataclass
class Body:
    builder: VectorBuilder
    domain: Domain
    order: Sequence[int]
    """The order of the loops in a vector, where no operand suggests one."""
    values: dict[SSAValue, Lanes] = field(default_factory=dict[SSAValue, Lanes])
    _indices: dict[SSAValue, Index] = field(default_factory=dict[SSAValue, Index])
    """What stands in a subscript for a value of the body: a loop's variable, or a scalar."""

    def __getitem__(self, value: SSAValue) -> Lanes:
        return self.values.get(value) or Lanes(value)

    def define(self, value: SSAValue, lanes: Lanes) -> None:
        self.values[value] = lanes
        if not lanes.loops and isinstance(value.type, IndexType):
            self._indices[value] = read(lanes.value)

    def evaluate(self, op: Operation) -> None:
        used = [value for _, value in outside_uses(op)]
        if isinstance(op, IndexOp) or any(self[value].loops for value in used):
            results = self._vectorize(op)
        else:
            copy = op.clone({value: self[value].value for value in used})
            results = [Lanes(result) for result in self.builder.insert(copy).results]
        for result, lanes in zip(op.results, results, strict=True):
            self.define(result, lanes)

    def align(self, operands: Sequence[Lanes]) -> tuple[list[SSAValue], tuple[int, ...]]:
        """The operands in one shape, and its loops."""
        used = {loop for lanes in operands for loop in lanes.loops}
        loops = tuple(loop for loop in self.order if loop in used)
        complete = [lanes.loops for lanes in operands if len(lanes.loops) == len(used)]
        if complete and loops not in complete:
            loops = complete[0]
        over = self.domain.over(loops)
        arranged = {lanes: self.builder.arrange(lanes, over) for lanes in dict.fromkeys(operands)}
        return [arranged[lanes] for lanes in operands], loops

    def _operands(self, op: Operation) -> list[Lanes]:
        """If the op may trap, the lanes that are masked off repeat the first iteration."""
        builder, operands = self.builder, [self[operand] for operand in op.operands]
        if not self.domain.masked or is_speculatable(op):
            return operands
        values, loops = self.align(operands)
        mask = self.domain.mask(builder, loops)
        firsts = (builder.extract(value, [0] * len(loops)) for value in values)
        return [Lanes(builder.select(mask, *pair), loops) for pair in zip(values, firsts)]

    def _compute(self, kind: Callable[..., Operation], *operands: Lanes) -> Lanes:
        values, loops = self.align(operands)
        return Lanes(self.builder.build(kind(*values)), loops)

    @singledispatchmethod
    def _vectorize(self, op: Operation) -> Sequence[Lanes]:
        operands, loops = self.align(self._operands(op))
        return [Lanes(result, loops) for result in self.builder.like(op, operands)]

    @_vectorize.register
    def _loop_index(self, op: IndexOp) -> Sequence[Lanes]:
        domain, loop = self.domain, op.dim.value.data
        first = self._scalar(domain.origin[loop])
        if not domain.repeating([loop]):
            return [first]
        self._indices[op.result] = domain.indices[loop]
        step = StepOp.create(result_types=[vector_type(IndexType(), [domain.extents[loop]])])
        lanes = Lanes(self.builder.build(step), (loop,))
        return [self._compute(arith.AddiOp, lanes, first) if domain.origin[loop].terms else lanes]

    @_vectorize.register
    def _affine(self, op: _AffineOp) -> Sequence[Lanes]:
        map, operands = op.map.data, self._operands(op)

        def expand(expr: AffineExpr) -> Lanes:
            if isinstance(expr, AffineConstantExpr):
                return self._scalar(Index(expr.value))
            if isinstance(expr, AffineDimExpr | AffineSymExpr):
                return operands[expr.position + map.num_dims * isinstance(expr, AffineSymExpr)]
            assert isinstance(expr, AffineBinaryOpExpr)
            lhs, rhs = expand(expr.lhs), expand(expr.rhs)
            if expr.kind is not AffineBinaryOpKind.Mod:
                return self._compute(_ARITHMETIC[expr.kind], lhs, rhs)
            quotient = self._compute(arith.FloorDivSIOp, lhs, rhs)
            return self._compute(arith.SubiOp, lhs, self._compute(arith.MuliOp, quotient, rhs))

        extreme = arith.MaxSIOp if isinstance(op, MaxOp) else arith.MinSIOp
        results = [expand(result) for result in map.results]
        return [reduce(lambda a, b: self._compute(extreme, a, b), results)]

    @_vectorize.register
    def _extract(self, op: tensor.ExtractOp) -> Sequence[Lanes]:
        source = self[op.tensor].value
        subscripts = [read(index) for index in op.indices]
        mentioned = (value for index in subscripts for value in index.values())
        if all(value in self._indices or value not in self.values for value in mentioned):
            subscripts = [index.substitute(self._indices) for index in subscripts]
            if not (access := Access(source, subscripts, self.domain)).unrolled:
                return [access.read(self.builder)]
        return [self._gather(source, [self[index] for index in op.indices], op.result.type)]

    def _gather(self, source: SSAValue, indices: Sequence[Lanes], element: Attribute) -> Lanes:
        """A gather moves along one dimension only, so it reads the flattened tensor."""
        builder, offset = self.builder, indices[0]
        for index, size in zip(indices[1:], extents(source)[1:]):
            scaled = self._compute(arith.MuliOp, offset, self._scalar(size))
            offset = self._compute(arith.AddiOp, scaled, index)
        shape, mask = lanes_of(offset.value), self.domain.mask(builder, offset.loops)
        gather = GatherOp(
            collapse(builder, source, [len(indices)]),
            [builder.value(Index(0))],
            offset.value,
            mask or builder.broadcast(builder.number(i1, 1), shape),
            builder.poison(vector_type(element, shape)),
        )
        return Lanes(builder.build(gather), offset.loops)

    def _scalar(self, index: Index) -> Lanes:
        return Lanes(self.builder.value(index))
