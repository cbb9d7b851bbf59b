"""Lowering the `affine` dialect to `scf`, `arith`, `memref` and `vector`."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from math import inf, nan
from typing import Any, TypeVar

from xdsl.dialects import affine, arith, memref, scf, vector
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IndexType, IntegerAttr, MemRefType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSet,
    AffineSymExpr,
)
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.dialects import affine as ours
from xdsl_ext.dialects.affine import bound_groups
from xdsl_ext.dialects.affine.indexing import radices
from xdsl_ext.dialects.affine.syntax import input_count
from xdsl_ext.dialects.arith import AtomicKind
from xdsl_ext.dialects.folding import constant_like, width_of, wrap
from xdsl_ext.dialects.memref import PrefetchOp
from xdsl_ext.dialects.mixed import Mixed
from xdsl_ext.rewrites.cleanup.greedy import materialize
from xdsl_ext.rewrites.refusal import Refusal

OpT = TypeVar("OpT", bound=Operation)


def lower_affine(root: Operation, rewriter: PatternRewriter | None = None) -> None:
    """Replace every affine op inside `root`, or raise a `Refusal` and change nothing."""
    lower_ops((op for op in root.walk() if op is not root), rewriter)


def lower_ops(candidates: Iterable[Operation], rewriter: PatternRewriter | None = None) -> None:
    """The same for the affine ops among these, which come with all the ops inside them."""
    ops = [op for op in candidates if type(op) in _RULES]
    for op in ops:
        _check(op)
    rewriter = rewriter or PatternRewriter(InsertPoint.at_end(Block()))
    for op in ops:
        _RULES[type(op)](op, _Builder(op, rewriter))


def _check(op: Operation) -> None:
    if isinstance(op, ours.DmaStartOp):  # xDSL's `memref.dma_start` takes neither of these.
        if len(op.counts) > 1:
            raise Refusal(op, "cannot lower a DMA with strides")
        ends = (SSAValue.get(end, type=MemRefType).type for end in (op.source, op.destination))
        if len({end.memory_space for end in ends}) == 1:
            raise Refusal(op, "cannot lower a DMA within one memory space")
    if isinstance(op, affine.ParallelOp):
        for kind, type in zip(_kinds(op), op.result_types):
            if _identity(kind, type) is None:
                raise Refusal(op, f"cannot lower a reduction '{kind.name}' of type '{type}'")


class _Builder:
    """Inserts before one op, and builds each of its constants once."""

    def __init__(self, op: Operation, rewriter: PatternRewriter) -> None:
        self.op, self.rewriter, self._point = op, rewriter, InsertPoint.before(op)
        self._constants: dict[int, SSAValue] = {}

    def insert(self, new: Operation) -> SSAValue:
        new.location = self.op.location
        return self.rewriter.insert(new, self._point).results[0]

    def replace(self, new: Operation) -> None:
        """Put in the op's place one that takes over its location and its attributes."""
        new.location = self.op.location
        new.attributes |= {k: v for k, v in self.op.attributes.items() if not k.endswith("_map")}
        self.rewriter.replace(self.op, new)

    def give(self, *values: SSAValue) -> None:
        self.rewriter.replace(self.op, (), values)

    def value(self, index: Mixed) -> SSAValue:
        if isinstance(index, SSAValue):
            return index
        if index not in self._constants:
            constant = arith.ConstantOp(IntegerAttr(wrap(index), IndexType()))
            self._constants[index] = self.insert(constant)
        return self._constants[index]

    def binary(
        self, kind: Callable[[SSAValue, SSAValue], Operation], a: Mixed, b: Mixed
    ) -> SSAValue:
        return self.insert(kind(self.value(a), self.value(b)))

    def floordiv(self, a: Mixed, b: Mixed) -> SSAValue:
        if isinstance(b, int) and _is_power_of_two(b):
            return self.binary(arith.ShRSIOp, a, b.bit_length() - 1)
        return self.binary(arith.FloorDivSIOp, a, b)

    def mod(self, a: Mixed, b: Mixed) -> SSAValue:
        """Unlike `arith.remsi`, this has the sign of the divisor."""
        if isinstance(b, int) and _is_power_of_two(b):
            return self.binary(arith.AndIOp, a, b - 1)
        return self.binary(arith.SubiOp, a, self.binary(arith.MuliOp, self.floordiv(a, b), b))

    def expand(
        self, exprs: Iterable[AffineExpr], over: AffineMap | AffineSet, operands: Sequence[SSAValue]
    ) -> list[SSAValue]:
        """The values of expressions in the dimensions and symbols of a map or a set."""
        operands = tuple(operands)

        def expand(expr: AffineExpr) -> Mixed:
            match expr:
                case AffineConstantExpr(value):
                    return value
                case AffineDimExpr(position):
                    return operands[position]
                case AffineSymExpr(position):
                    return operands[over.num_dims + position]
                case AffineBinaryOpExpr(
                    AffineBinaryOpKind.Add,
                    left,
                    AffineBinaryOpExpr(AffineBinaryOpKind.Mul, right, AffineConstantExpr(-1)),
                ):
                    return self.binary(arith.SubiOp, expand(left), expand(right))
                case AffineBinaryOpExpr(AffineBinaryOpKind.FloorDiv, left, right):
                    return self.floordiv(expand(left), expand(right))
                case AffineBinaryOpExpr(AffineBinaryOpKind.Mod, left, right):
                    return self.mod(expand(left), expand(right))
                case _:
                    assert isinstance(expr, AffineBinaryOpExpr)
                    return self.binary(_ARITHMETIC[expr.kind], expand(expr.lhs), expand(expr.rhs))

        return [self.value(expand(expr)) for expr in exprs]

    def apply(self, map: AffineMap, operands: Sequence[SSAValue]) -> list[SSAValue]:
        return self.expand(map.results, map, operands)

    def least(self, values: Iterable[SSAValue]) -> SSAValue:
        return reduce(lambda a, b: self.binary(arith.MinSIOp, a, b), values)

    def greatest(self, values: Iterable[SSAValue]) -> SSAValue:
        return reduce(lambda a, b: self.binary(arith.MaxSIOp, a, b), values)

    def take(self, region: Region, terminator: Callable[..., Operation] = scf.YieldOp) -> Region:
        """The blocks of a region of the op, with another kind of terminator."""
        moved = self.rewriter.move_region_contents_to_new_regions(region)
        for old in (block.last_op for block in moved.blocks if block.last_op):
            new = terminator(*old.operands)
            new.location = old.location
            self.rewriter.replace(old, new)
        return moved


_ARITHMETIC = {
    AffineBinaryOpKind.Add: arith.AddiOp,
    AffineBinaryOpKind.Mul: arith.MuliOp,
    AffineBinaryOpKind.CeilDiv: arith.CeilDivSIOp,
}


def _is_power_of_two(number: int) -> bool:
    return 0 < number < 2**63 and number.bit_count() == 1


_Rule = Callable[[OpT, _Builder], None]
_RULES: dict[type[Operation], _Rule[Any]] = {}


def _rule(*op_types: type[Operation]) -> Callable[[_Rule[OpT]], _Rule[OpT]]:
    def register(function: _Rule[OpT]) -> _Rule[OpT]:
        _RULES.update(dict.fromkeys(op_types, function))
        return function

    return register


@_rule(affine.ApplyOp, affine.MinOp, ours.MaxOp)
def lower_map(op: affine.ApplyOp | affine.MinOp | ours.MaxOp, build: _Builder) -> None:
    pick = build.greatest if isinstance(op, ours.MaxOp) else build.least
    build.give(pick(build.apply(op.map.data, op.operands)))


@_rule(ours.LinearizeIndexOp)
def lower_linearize(op: ours.LinearizeIndexOp, build: _Builder) -> None:
    total, *digits = op.multi_index or [0]
    for digit, radix in zip(digits, radices(op)):
        total = build.binary(arith.AddiOp, build.binary(arith.MuliOp, total, radix), digit)
    build.give(build.value(total))


@_rule(ours.DelinearizeIndexOp)
def lower_delinearize(op: ours.DelinearizeIndexOp, build: _Builder) -> None:
    digits: list[SSAValue] = [op.linear_index]
    for radix in reversed(radices(op)):
        quotient = build.floordiv(digits[0], radix)
        multiple = build.binary(arith.MuliOp, quotient, radix)
        digits[:1] = quotient, build.binary(arith.SubiOp, digits[0], multiple)
    build.give(*digits[: len(op.results)])


@_rule(affine.LoadOp)
def lower_load(op: affine.LoadOp, build: _Builder) -> None:
    build.replace(memref.LoadOp.get(op.memref, build.apply(op.map.data, op.indices)))


@_rule(affine.StoreOp)
def lower_store(op: affine.StoreOp, build: _Builder) -> None:
    build.replace(memref.StoreOp.get(op.value, op.memref, build.apply(op.map.data, op.indices)))


@_rule(affine.VectorLoadOp)
def lower_vector_load(op: affine.VectorLoadOp, build: _Builder) -> None:
    build.replace(vector.LoadOp(op.memref, build.apply(op.map.data, op.indices), op.result.type))


@_rule(affine.VectorStoreOp)
def lower_vector_store(op: affine.VectorStoreOp, build: _Builder) -> None:
    build.replace(vector.StoreOp(op.value, op.memref, build.apply(op.map.data, op.indices)))


@_rule(ours.PrefetchOp)
def lower_prefetch(op: ours.PrefetchOp, build: _Builder) -> None:
    hints = {name: hint for name, hint in op.properties.items() if name != "map"}
    operands = [op.memref, *build.apply(op.map.data, op.indices)]
    build.replace(PrefetchOp.create(operands=operands, properties=hints))


@_rule(ours.DmaStartOp, ours.DmaWaitOp)
def lower_dma(op: ours.DmaStartOp | ours.DmaWaitOp, build: _Builder) -> None:
    *ends, tag = ((each.memref, build.apply(each.map.data, each.inputs)) for each in op.elements)
    if ends:
        build.replace(memref.DmaStartOp.build(operands=[*ends[0], *ends[1], op.counts[0], *tag]))
    else:
        build.replace(memref.DmaWaitOp.build(operands=[*tag, op.counts[0]]))


@_rule(affine.ForOp)
def lower_for(op: affine.ForOp, build: _Builder) -> None:
    lower = build.greatest(build.apply(op.lowerBoundMap.data, op.lowerBoundOperands))
    upper = build.least(build.apply(op.upperBoundMap.data, op.upperBoundOperands))
    step = build.value(op.step.value.data)
    build.replace(scf.ForOp(lower, upper, step, op.inits, build.take(op.body)))


@_rule(affine.IfOp)
def lower_if(op: affine.IfOp, build: _Builder) -> None:
    condition, tests = op.condition.data, list[SSAValue]()
    for constraint in condition.constraints:
        sides = build.expand((constraint.lhs, constraint.rhs), condition, op.args)
        predicate = {"ge": "sge", "le": "sle", "eq": "eq"}[constraint.kind.name]
        tests.append(build.insert(arith.CmpiOp(sides[0], sides[1], predicate)))
    tests = tests or [build.insert(arith.ConstantOp(IntegerAttr.from_bool(True)))]
    holds = reduce(lambda a, b: build.binary(arith.AndIOp, a, b), tests)
    then, otherwise = map(build.take, op.regions)
    build.replace(scf.IfOp(holds, op.result_types, then, otherwise))


_REDUCTIONS: dict[AtomicKind, tuple[Callable[[SSAValue, SSAValue], Operation] | None, float]] = {
    AtomicKind.addf: (arith.AddfOp, 0.0),
    AtomicKind.addi: (arith.AddiOp, 0),
    AtomicKind.andi: (arith.AndIOp, -1),
    AtomicKind.assign: (None, 0),
    AtomicKind.maximumf: (arith.MaximumfOp, -inf),
    AtomicKind.maxnumf: (arith.MaxnumfOp, nan),
    AtomicKind.maxs: (arith.MaxSIOp, -inf),
    AtomicKind.maxu: (arith.MaxUIOp, 0),
    AtomicKind.minimumf: (arith.MinimumfOp, inf),
    AtomicKind.minnumf: (arith.MinnumfOp, nan),
    AtomicKind.mins: (arith.MinSIOp, inf),
    AtomicKind.minu: (arith.MinUIOp, -1),
    AtomicKind.mulf: (arith.MulfOp, 1.0),
    AtomicKind.muli: (arith.MuliOp, 1),
    AtomicKind.ori: (arith.OrIOp, 0),
    AtomicKind.xori: (arith.XOrIOp, 0),
}
"""The op of each kind, and what it starts from. For an integer, `inf` is the greatest."""


def _kinds(op: affine.ParallelOp) -> list[AtomicKind]:
    return [AtomicKind(kind.value.data) for kind in op.reductions if isinstance(kind, IntegerAttr)]


def _identity(kind: AtomicKind, type: Attribute) -> arith.ConstantOp | None:
    number = _REDUCTIONS[kind][1]
    if isinstance(type, AnyFloat):
        return arith.ConstantOp(FloatAttr(float(number), type))
    if not kind.name.endswith("f") and abs(number) == inf:
        number = 2 ** (width_of(type) - 1) - (number > 0)
    return materialize(constant_like(type, [number]), type)


def _reduction(kind: AtomicKind, type: Attribute) -> Region:
    block = Block(arg_types=[type, type])
    total, term = block.args
    if combine := _REDUCTIONS[kind][0]:
        block.add_op(combined := combine(total, term))
        term = combined.results[0]
    block.add_op(scf.ReduceReturnOp(term))
    return Region(block)


@_rule(affine.ParallelOp)
def lower_parallel(op: affine.ParallelOp, build: _Builder) -> None:
    least, most, split = (
        op.lowerBoundsMap.data,
        op.upperBoundsMap.data,
        input_count(op.lowerBoundsMap.data),
    )
    lower = [
        build.greatest(build.expand(group, least, op.operands[:split]))
        for group in bound_groups(op.lowerBoundsMap, op.lowerBoundsGroups)
    ]
    upper = [
        build.least(build.expand(group, most, op.operands[split:]))
        for group in bound_groups(op.upperBoundsMap, op.upperBoundsGroups)
    ]
    steps = [build.value(step.value.data) for step in op.steps]
    if not steps:  # An `scf.parallel` needs a dimension.
        lower, upper, steps = [build.value(0)], [build.value(1)], [build.value(1)]
        op.body.block.insert_arg(IndexType(), 0)
    reductions = list(zip(_kinds(op), op.result_types, strict=True))
    inits = [build.insert(init) for pair in reductions if (init := _identity(*pair))]
    regions = [_reduction(*pair) for pair in reductions]
    body = build.take(op.body, lambda *terms: scf.ReduceOp(terms, regions))
    build.replace(scf.ParallelOp(lower, upper, steps, body, inits))
