"""A simple, conservative test of whether a loop can run as array operations.

Such a loop runs each op of its body for many iterations at once, its *lanes*, before the next op.
That keeps the result if all lanes take the same path, and if for each array that the loop writes

- no op reaches an element in an earlier iteration than a previous op of the body does, or
- the array is *private*: each iteration uses the same elements, and writes each before reading it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import cast

from xdsl.dialects import affine
from xdsl.ir import Block, Operation, SSAValue

from xdsl_ext.execution.accesses import LOADS, STORES, Access
from xdsl_ext.execution.dtypes import is_number
from xdsl_ext.execution.formulas import Constraint
from xdsl_ext.execution.loops.linear import Linear, Linearizer
from xdsl_ext.execution.loops.model import LOOPS, Loop, loop_of
from xdsl_ext.execution.ownership import Ownership, is_tensor
from xdsl_ext.execution.scalars.table import MEANINGS

ACCESSES = frozenset({*LOADS, *STORES, "tensor.insert"})
_ON_NUMBERS = frozenset({*MEANINGS, "affine.apply", "affine.max", "affine.min", "arith.constant"})
ALLOCATIONS = frozenset({"memref.alloc", "memref.alloca"})
_FOR = frozenset({"affine.for", "scf.for"})
_YIELDS = frozenset({"affine.yield", "scf.yield"})
_ALIKE_IN_ALL_LANES = ALLOCATIONS | {"memref.dim", "scf.if", "tensor.dim"}
"""The ops that may be in the body if their operands do not vary."""

_MAX_UNROLLED = 64
"""How many iterations of inner loops to follow, to see which elements they write."""


@dataclass(frozen=True)
class Guard:
    """A constraint of an `affine.if` that holds if `relation(factor * variable + rest, 0)`."""

    constraint: Constraint
    factor: int
    rest: Linear


@dataclass(frozen=True)
class Independence:
    """What must be known to run a loop's iterations as lanes."""

    loop: Loop
    varying: set[SSAValue]
    """The values that may differ between lanes."""
    written: set[SSAValue]
    """The arrays whose elements may change while the loop runs."""
    private: set[SSAValue]
    outside: list[SSAValue]
    """The arrays from outside. The test holds if no written one shares memory with another."""
    guards: list[Guard]
    """Lanes may run together only while each of these stays true or stays false."""


def independence(
    loop: Loop, around: Sequence[Independence], ownership: Ownership
) -> Independence | None:
    """The proof that `loop` can run as lanes, inside the loops `around` that do; else None."""
    body = _Body(loop, ownership)
    if loop.is_unsigned or not body.carries_in_place(loop.op) or not all(map(body.admit, body.ops)):
        return None
    private = set[SSAValue]()
    for array, accesses in body.accesses.items():
        is_written = any(access.stored for access in accesses)
        if around and array in around[0].private:
            if not (body.is_private(array) if is_written else body.has_fixed_elements(array)):
                return None
        elif is_written and (array in body.defined or not body.keeps_order(accesses)):
            if around or not body.is_private(array):
                return None
            private.add(array)
    every = [access for accesses in body.accesses.values() for access in accesses]
    written = {access.array for access in every if body.origin(access.array) in body.written}
    outside = [array for array in body.accesses if array not in body.defined]
    return Independence(loop, body.varying, written, private, outside, body.guards)


class _Body:
    """The facts about a loop's body. `admit` gathers them, from each op in turn."""

    def __init__(self, loop: Loop, ownership: Ownership):
        self.loop, self.ownership, self.linear = loop, ownership, Linearizer(loop.op)
        self.ops = list(loop.body.walk())
        inner = {variable.variable for variable in loop.and_inner()}
        self.defined: set[SSAValue] = inner | {r for op in self.ops for r in op.results}
        self.defined |= {a for op in self.ops for r in op.regions for b in r.blocks for a in b.args}
        self.written = {
            self.origin(op.operands[1]) for op in self.ops if op.name in ACCESSES - set(LOADS)
        }
        self.varying: set[SSAValue] = {loop.variable}
        self.changing = inner
        """The values that may differ at any two moments of the loop's run."""
        self.accesses = defaultdict[SSAValue, list[Access]](list)
        self.guards: list[Guard] = []

    def origin(self, array: SSAValue) -> SSAValue:
        """The array that the loop starts from, for a tensor that its body has updated."""
        while array in self.defined and is_tensor(array):
            owner = array.owner
            op = owner.parent_op() if isinstance(owner, Block) else owner
            assert op is not None
            if op.name == "tensor.insert":
                array = op.operands[1]
            elif op.name in _FOR:
                values = owner.args if isinstance(owner, Block) else owner.results
                array = op.operands[values.index(array) - len(values)]
            else:
                break
        return array

    def carries_in_place(self, op: Operation, *, numbers: bool = False) -> bool:
        """Whether each result of a loop is a tensor that it updates in place, or may be a number."""
        if not op.results:
            return True
        if op.name not in _FOR:
            return False
        block = op.regions[0].block
        end = block.last_op
        assert end is not None
        return all(
            self.origin(last) is self.origin(first) and self.ownership.may_overwrite(end, last)
            if is_tensor(first)
            else numbers and is_number(first.type)
            for first, last in zip(block.args[1:], end.operands)
        )

    def admit(self, op: Operation) -> bool:
        """Note what `op` does, and say whether it can do that for all lanes at once."""
        made = [*op.results, *(a for r in op.regions for b in r.blocks for a in b.args)]
        numbers = {value for value in made if is_number(value.type)}
        reads_written = op.name in LOADS and self.origin(op.operands[0]) in self.written
        if op.regions or reads_written or self.changing.intersection(op.operands):
            self.changing |= numbers
        if op.regions or reads_written or self.varying.intersection(op.operands):
            self.varying |= numbers
        if op.name in LOOPS:
            return self._admit_loop(op)
        if op.name in ACCESSES:
            access = Access.of(op)
            self.accesses[self.origin(access.array)].append(access)
            if access.stored is None:
                return is_number(op.results[0].type)
            return is_number(access.stored.type) and self._in_place(op, [access.array])
        if op.name not in ALLOCATIONS and len(numbers) < len(made):
            return False
        if op.name == "affine.if":
            condition = cast(affine.IfOp, op).condition.data
            return all(map(self._admit_guard, Constraint.each(condition, op.operands)))
        if op.name in _ALIKE_IN_ALL_LANES:
            return self.varying.isdisjoint(op.operands)
        if op.name == "memref.dealloc":
            return op.operands[0] in self.defined and op.operands[0].owner.parent is op.parent
        if op.name in ("scf.forall.in_parallel", "scf.reduce"):
            return True
        return op.name in _ON_NUMBERS | _YIELDS

    def _in_place(self, op: Operation, arrays: Sequence[SSAValue]) -> bool:
        return all(self.ownership.may_overwrite(op, a) for a in arrays if is_tensor(a))

    def _admit_loop(self, op: Operation) -> bool:
        loops = _loops(op)
        self.varying -= {loop.variable for loop in loops}
        return (
            all(self.varying.isdisjoint(b.values) for loop in loops for b in loop.bounds)
            and self.carries_in_place(op, numbers=True)
            and self._in_place(op, op.operands)
        )

    def _admit_guard(self, constraint: Constraint) -> bool:
        if self.varying.isdisjoint(constraint.formula.values):
            return True
        if (linear := self.linear(constraint.formula)) is None:
            return False
        guard = Guard(constraint, *linear.split(self.loop.variable))
        self.guards.append(guard)
        return self.defined.isdisjoint(guard.rest.values)

    def keeps_order(self, accesses: Sequence[Access]) -> bool:
        """Whether running each access for all lanes, in turn, keeps their order on each element."""
        forms = [(access, [*map(self.linear, access.subscripts)]) for access in accesses]
        for (first, these), (second, those) in combinations_with_replacement(forms, 2):
            if first.stored or second.stored:
                interleaved = self.loop.inner is not None or self._share_loop(first.op, second.op)
                if not any(self._orders(a, b, interleaved) for a, b in zip(these, those)):
                    return False
        return True

    def _share_loop(self, first: Operation, second: Operation) -> bool:
        around = first.parent_op()
        while around is not None and around is not self.loop.op:
            if around.name in LOOPS and around.is_ancestor(second):
                return True
            around = around.parent_op()
        return False

    def _orders(self, first: Linear | None, second: Linear | None, interleaved: bool) -> bool:
        """Whether, by these subscripts, `second` is never the earlier one to reach an element.

        If an inner loop interleaves the two accesses, it must not be the later one either.
        """
        if first is None or second is None or (gap := second - first).terms:
            return False
        factor, rest = first.split(self.loop.variable)
        if not self.changing.isdisjoint(rest.values):
            return False
        if not factor:
            return gap.constant != 0
        step = self.linear(self.loop.step)
        stride = factor * (step.constant if step and not step.terms else 1)
        lead, misses = divmod(gap.constant, stride)
        return bool(misses) or lead == 0 or (lead < 0 and not interleaved)

    def has_fixed_elements(self, array: SSAValue) -> bool:
        """Whether all lanes reach the same elements."""
        return all(
            self.varying.isdisjoint(subscript.values)
            for access in self.accesses[array]
            for subscript in access.subscripts
        )

    def is_private(self, array: SSAValue) -> bool:
        return (
            not is_tensor(array)
            and self.has_fixed_elements(array)
            and self._writes_first(array, self.loop.body, set(), self.linear, _MAX_UNROLLED)
        )

    def _writes_first(
        self,
        array: SSAValue,
        block: Block,
        known: set[tuple[Linear, ...]],
        linear: Linearizer,
        budget: int,
    ) -> bool:
        """Whether `block` reads only elements that are `known`, to which it adds those it writes."""
        for op in block.ops:
            if op.name in ACCESSES and (access := Access.of(op)).array is array:
                element = tuple(filter(None, map(linear, access.subscripts)))
                if len(element) < len(access.subscripts) or not (access.stored or element in known):
                    return False
                known.add(element)
            elif points := _few_points(op, linear, budget):
                body = op.regions[0].block
                for point in points:
                    fixed = Linearizer(linear.scope, {**linear.fixed, body.args[0]: point})
                    found = set(known)
                    if not self._writes_first(array, body, found, fixed, budget // len(points)):
                        return False
                    known |= {
                        e for e in found if all(self.changing.isdisjoint(s.values) for s in e)
                    }
            elif not all(
                self._writes_first(array, inner, set(known), linear, budget)
                for region in op.regions
                for inner in region.blocks
            ):
                return False
        return True


def _loops(op: Operation) -> list[Loop]:
    return loop.and_inner() if op.name in LOOPS and (loop := loop_of(op)) else []


def _few_points(op: Operation, linear: Linearizer, budget: int) -> list[Linear]:
    """The values of the variable of a loop that has a small, constant number of iterations."""
    match [[*map(linear, loop.bounds)] for loop in _loops(op) if not loop.is_unsigned]:
        case [[Linear() as lower, Linear() as upper, Linear() as step]]:
            if not (span := upper - lower).terms and not step.terms and step.constant > 0:
                offsets = range(0, span.constant, step.constant)
                return [] if offsets[budget:] else [lower + Linear(n) for n in offsets]
        case _:
            pass
    return []
