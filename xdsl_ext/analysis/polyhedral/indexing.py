"""
Index values as isl's functions, and the conditions under which a block runs as its sets.

Every unknown is a parameter here, induction variables too. Whoever builds a relation turns the
parameters that it ranges over into dimensions.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import islpy as isl
from xdsl.dialects import affine, arith
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Block, Operation, OpResult, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineConstraintKind,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)
from xdsl.traits import IsolatedFromAbove

from xdsl_ext.analysis.affine_values import DEPTH, is_induction_variable, is_symbol
from xdsl_ext.analysis.effects import is_pure
from xdsl_ext.analysis.indices import Index
from xdsl_ext.analysis.indices.algebra import AFFINE_KINDS, Atom, Node
from xdsl_ext.analysis.indices.bounds import Interval
from xdsl_ext.analysis.indices.reading import Reader
from xdsl_ext.analysis.polyhedral.sets import (
    CONTEXT,
    NOMINAL,
    PARAM,
    SET,
    Unsupported,
    integer,
    universe,
)

SYMBOL, DIMENSION, LANE = "s", "d", "l"
"""
A parameter's name is one of these, and then the position of its value. A lane takes all its values
at once: it runs along a vector, or counts for an `affine.parallel` inside a nest.
"""

_DIVISIONS: dict[AffineBinaryOpKind | None, Callable[[isl.PwAff, isl.Val], isl.PwAff]] = {
    AffineBinaryOpKind.FloorDiv: lambda a, b: a.scale_down_val(b).floor(),
    AffineBinaryOpKind.CeilDiv: lambda a, b: a.scale_down_val(b).ceil(),
    AffineBinaryOpKind.Mod: isl.PwAff.mod_val,
}
_COMPARISONS = {
    AffineConstraintKind.ge: isl.PwAff.ge_set,
    AffineConstraintKind.le: isl.PwAff.le_set,
    AffineConstraintKind.eq: isl.PwAff.eq_set,
}


class Domain(NamedTuple):
    """When a block runs."""

    points: isl.Set
    """The values of the parameters for which it may run."""
    loops: tuple[affine.ForOp, ...]
    """The loops around it, below the top block."""
    is_exact: bool
    """Whether one run of the top block runs it exactly once for each point."""


def constant(value: int) -> isl.PwAff:
    return isl.PwAff.val_on_domain(universe(0).params(), isl.Val(str(value), CONTEXT))


def parameter(name: str) -> isl.PwAff:
    return isl.PwAff.param_on_domain_id(universe(0).params(), isl.Id(name, context=CONTEXT))


def position_of(name: str | None) -> int:
    assert name is not None
    return int(name[1:])


class _SmallSymbols(Reader):
    """Takes each unknown to fit in 32 bits, to find what wraps because of its constants."""

    def limits(self, atom: Atom) -> Interval:
        own, small = super().limits(atom), Interval.signed(32)
        return Interval(max(own.least, small.least), min(own.greatest, small.greatest))


class Indexing:
    """Reads the indices in the ops of one block, the *top*. None stands for one not affine."""

    def __init__(self, top: Block) -> None:
        self.top = top
        self.values: list[SSAValue] = []
        """The value behind each parameter."""
        self._names: dict[object, str] = {}
        self._functions: dict[SSAValue, isl.PwAff | None] = {}
        self._domains: dict[Block, Domain] = {}
        self._exact, self._small = Reader(), _SmallSymbols()

    def name(self, value: SSAValue, depth: int = DEPTH) -> str:
        """The parameter for a value. Equal pure ops, like two `memref.dim`, get the same one."""
        if value not in self._names:
            kind = SYMBOL if is_symbol(value) else LANE if self._is_lane(value) else DIMENSION
            key: object = value
            if (
                depth
                and isinstance(value, OpResult)
                and not (op := value.op).regions
                and is_pure(op)
            ):
                operands = tuple(self.name(operand, depth - 1) for operand in op.operands)
                facts = *op.properties.items(), *op.attributes.items()
                key = kind, op.name, value.index, value.type, operands, facts
            if key not in self._names:
                self._names[key] = f"{kind}{len(self.values)}"
                self.values.append(value)
            self._names[value] = self._names[key]
        return self._names[value]

    def value(self, value: SSAValue, depth: int = DEPTH) -> isl.PwAff | None:
        if value not in self._functions:
            match value.owner:
                case arith.ConstantOp(value=IntegerAttr() as attribute):
                    function = constant(attribute.value.data)
                case affine.ApplyOp() as op if depth:
                    (function,) = self.results(op.map.data, op.operands, depth - 1)
                case _:
                    function = None
            if function is None and (
                is_induction_variable(value) or self._is_lane(value) or not self.is_inside(value)
            ):
                function = parameter(self.name(value))
            self._functions[value] = function
        return self._functions[value]

    def results(
        self, map: AffineMap, operands: Sequence[SSAValue], depth: int = DEPTH, bound: bool = False
    ) -> list[isl.PwAff | None]:
        """isl computes in exact integers, so a result that may wrap is not affine.

        A sum of symbols, as in `%n - 1`, passes where it is not divided, or is in a loop's `bound`.
        """
        inputs = [self.value(operand, depth) for operand in operands]
        functions = [_evaluate(result, inputs, map.num_dims) for result in map.results]
        if not any(isinstance(result, AffineBinaryOpExpr) for result in map.results):
            return functions
        small = self._small.results_of(map, operands)
        exact = small if bound else self._exact.results_of(map, operands)
        return [
            None if a.wraps() or b.low_bits().wraps() else function
            for function, a, b in zip(functions, small, exact, strict=True)
        ]

    def index(self, index: Index) -> isl.PwAff:
        """An expression in counters and symbols, or `Unsupported`."""
        terms = (self._atom(atom).mul(constant(by)) for atom, by in index.terms.items())
        return reduce(isl.PwAff.add, terms, constant(index.constant))

    def _atom(self, atom: Atom) -> isl.PwAff:
        if isinstance(atom, SSAValue) and (function := self.value(atom)) is not None:
            return function
        if isinstance(atom, Node) and atom.kind in ("min", "max"):
            return reduce(getattr(isl.PwAff, atom.kind), map(self.index, atom.operands))
        if isinstance(atom, Node) and (divide := _DIVISIONS.get(AFFINE_KINDS.get(atom.kind))):
            dividend, divisor = atom.operands
            if (divisor.static or 0) > 0:
                return divide(self.index(dividend), isl.Val(str(divisor.constant), CONTEXT))
        raise Unsupported("an expression is not affine")

    def is_far_out(self, index: Index) -> bool:
        """Whether constants take a part of it so near the limits of an index that sums may wrap."""
        parts = (part for atom in index.terms if isinstance(atom, Node) for part in atom.operands)
        return not self._small.fits(index * 1024) or any(map(self.is_far_out, parts))

    def has_far_bound(self, loop: affine.ForOp) -> bool:
        lowers = self._small.results_of(loop.lowerBoundMap.data, loop.lowerBoundOperands)
        uppers = self._small.results_of(loop.upperBoundMap.data, loop.upperBoundOperands)
        return any(map(self.is_far_out, (*lowers, *uppers)))

    def may_be_huge(self, loop: affine.ForOp) -> bool:
        """Whether the counter of a loop may come near the limits of an index."""
        counter = Index.of(loop.body.block.args[0])
        return not self._exact.fits(counter * 2)

    def is_inside(self, value: SSAValue) -> bool:
        """Whether `value` is defined in a region of an op of the top block."""
        owner = value.owner
        home = owner.parent if isinstance(owner, Operation) else owner
        return home is not None and self._is_below(home)

    def _is_lane(self, value: SSAValue) -> bool:
        return (
            isinstance(block := value.owner, Block)
            and isinstance(block.parent_op(), affine.ParallelOp)
            and self._is_below(block)
        )

    def _is_below(self, block: Block) -> bool:
        return block is not self.top and self.top.is_ancestor(block)

    def domain(self, block: Block) -> Domain:
        if block not in self._domains:
            self._domains[block] = self._read_domain(block)
        return self._domains[block]

    def _read_domain(self, block: Block) -> Domain:
        op = block.parent_op()
        if (
            op is None
            or op.parent is None
            or (not self._is_below(block) and op.has_trait(IsolatedFromAbove))
        ):
            return Domain(universe(0).params(), (), True)
        points, loops, is_exact = self.domain(op.parent)
        match op:
            case affine.ForOp():
                conditions, loops = self._loop_conditions(op), (*loops, op)
            case affine.IfOp():
                conditions = [self._if_condition(op, block.parent is op.then_region)]
            case affine.ParallelOp():
                conditions = [*self._parallel_conditions(op), None]
            case _:
                conditions = [None]
        for condition in conditions:
            if condition is None:
                is_exact = False
            else:
                points = points.intersect(condition)
        if self._is_below(block):
            return Domain(points, loops, is_exact)
        return Domain(isl.Set.from_basic_set(points.simple_hull()), (), True)

    def bounds(self, loop: affine.ForOp) -> tuple[list[isl.PwAff | None], list[isl.PwAff | None]]:
        return (
            self.results(loop.lowerBoundMap.data, loop.lowerBoundOperands, bound=True),
            self.results(loop.upperBoundMap.data, loop.upperBoundOperands, bound=True),
        )

    def _loop_conditions(self, loop: affine.ForOp) -> list[isl.Set | None]:
        counter, step = parameter(self.name(loop.body.block.args[0])), loop.step.value.data
        lowers, uppers = self.bounds(loop)
        conditions = [
            *(None if bound is None else counter.ge_set(bound) for bound in lowers),
            *(None if bound is None else counter.lt_set(bound) for bound in uppers),
        ]
        if step == 1:
            return conditions
        known = [bound for bound in lowers if bound is not None]
        if step < 1 or len(known) < len(lowers):
            return [*conditions, None]
        offset = counter.sub(reduce(isl.PwAff.max, known))
        return [*conditions, offset.mod_val(isl.Val(str(step), CONTEXT)).zero_set()]

    def _parallel_conditions(self, loop: affine.ParallelOp) -> Iterator[isl.Set]:
        """What its affine bounds say of its counters. The steps are left out."""
        counters = [parameter(self.name(counter)) for counter in loop.body.block.args]
        split = loop.lowerBoundsMap.data.num_dims + loop.lowerBoundsMap.data.num_symbols
        for map, operands, groups, holds in (
            (loop.lowerBoundsMap, loop.operands[:split], loop.lowerBoundsGroups, isl.PwAff.ge_set),
            (loop.upperBoundsMap, loop.operands[split:], loop.upperBoundsGroups, isl.PwAff.lt_set),
        ):
            owners = (x for x, size in zip(counters, groups.get_values()) for _ in range(size))
            pairs = zip(owners, self.results(map.data, operands))
            yield from (holds(counter, bound) for counter, bound in pairs if bound is not None)

    def _if_condition(self, op: affine.IfOp, holds: bool) -> isl.Set | None:
        points, condition = universe(0).params(), op.condition.data
        for constraint in condition.constraints:
            sides = AffineMap(condition.num_dims, 0, (constraint.lhs, constraint.rhs))
            lhs, rhs = self.results(sides, op.args)
            if lhs is None or rhs is None:
                return None
            points = points.intersect(_COMPARISONS[constraint.kind](lhs, rhs))
        return points if holds else points.complement()

    def trips(self, loop: affine.ForOp) -> int:
        """About how many iterations a loop runs."""
        assert loop.parent is not None
        lowers, uppers = self.bounds(loop)
        around = self.domain(loop.parent).points
        lengths = (
            integer(upper.sub(lower).intersect_params(around).floor().max_val())
            for lower in lowers
            for upper in uppers
            if lower is not None and upper is not None
        )
        longest = min((length for length in lengths if length is not None), default=NOMINAL)
        return max(0, -(-longest // max(1, loop.step.value.data)))

    def unbind(self, points: isl.Set, loops: Sequence[affine.ForOp]) -> isl.Set:
        """Turn the counters of these loops from parameters into the first dimensions."""
        points = isl.Set.from_params(points) if points.is_params() else points
        for dim, loop in enumerate(loops):
            at = points.find_dim_by_name(PARAM, self.name(loop.body.block.args[0]))
            if at < 0:
                points = points.insert_dims(SET, dim, 1)
            else:
                points = points.move_dims(SET, dim, PARAM, at, 1)
        return points


def _evaluate(expr: AffineExpr, inputs: Sequence[isl.PwAff | None], dims: int) -> isl.PwAff | None:
    if isinstance(expr, AffineConstantExpr):
        return constant(expr.value)
    if isinstance(expr, AffineDimExpr | AffineSymExpr):
        return inputs[expr.position + dims * isinstance(expr, AffineSymExpr)]
    assert isinstance(expr, AffineBinaryOpExpr)
    lhs, rhs = _evaluate(expr.lhs, inputs, dims), _evaluate(expr.rhs, inputs, dims)
    if lhs is None or rhs is None:
        return None
    if expr.kind is AffineBinaryOpKind.Add:
        return lhs.add(rhs)
    if expr.kind is AffineBinaryOpKind.Mul:
        return lhs.mul(rhs) if lhs.is_cst() or rhs.is_cst() else None
    if rhs.is_cst() and (divisor := rhs.max_val()).is_pos():
        return _DIVISIONS[expr.kind](lhs, divisor)
    return None
