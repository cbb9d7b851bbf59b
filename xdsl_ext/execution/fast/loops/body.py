"""What a loop's body does, and whether each op of it can serve many iterations at once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.dialects import affine
from xdsl.ir import Block, Operation, SSAValue

from xdsl_ext.calling.dtypes import is_number
from xdsl_ext.execution.core.accesses import ACCESSES, LOADS, Access
from xdsl_ext.execution.core.indices import Constraint
from xdsl_ext.execution.core.liveness import Liveness, is_tensor
from xdsl_ext.execution.core.loops import LOOPS, Loop, loops_of
from xdsl_ext.execution.core.scalars.table import MEANINGS
from xdsl_ext.execution.fast.loops.linear import Linear, Linearizer

_FOR = ("affine.for", "scf.for")

ANY_OPERANDS = frozenset(
    {
        *MEANINGS,
        *(f"affine.{name}" for name in ("apply", "delinearize_index", "linearize_index")),
        *("affine.max", "affine.min", "affine.yield", "arith.constant"),
        *("scf.forall.in_parallel", "scf.reduce", "scf.yield", "tensor.yield"),
    }
)
"""The ops whose rules work on arrays as they do on numbers."""

_UNIFORM_OPERANDS = frozenset({"memref.dim", "scf.if", "tensor.dim"})
"""The ops whose operands must not vary."""


@dataclass(frozen=True)
class Guard:
    """A constraint of an `affine.if` that holds if `relation(factor * variable + rest, 0)`."""

    constraint: Constraint
    factor: int
    rest: Linear


class Body:
    def __init__(self, loop: Loop, liveness: Liveness):
        self.loop, self.liveness, self.linear = loop, liveness, Linearizer(loop.op)
        ops = list(loop.body.walk())
        self.varying: set[SSAValue] = {loop.variable}
        """The numbers that may differ between iterations, at the same point of the body."""
        self.changing = {each.variable for each in loop.and_inner()}
        """The numbers that may differ between any two moments of the loop's run."""
        self.defined = self.changing.union(*map(_made_by, ops))
        stores = (op for op in ops if op.name in ACCESSES and op.name not in LOADS)
        self.written = {self.origin(op.operands[1]) for op in stores}
        self.accesses = defaultdict[SSAValue, list[Access]](list)
        """By the array from outside, in the order of the text."""
        self.guards: list[Guard] = []
        self.is_uniform = (
            not loop.is_unsigned
            and all(is_tensor(result) for result in loop.op.results)
            and self._carries_in_place(loop.op)
            and all(map(self._admit, ops))
        )
        """Whether iterations on which the guards agree take one path, of ops that suit arrays."""

    def origin(self, array: SSAValue) -> SSAValue:
        """The tensor that an iteration starts from, for one that it has updated."""
        while array in self.defined and is_tensor(array):
            owner = array.owner
            op = owner.parent_op() if isinstance(owner, Block) else owner
            assert op is not None
            if op.name == "tensor.insert":
                array = op.operands[1]
            elif op.name in _FOR:
                values: list[SSAValue] = [*(owner.args if isinstance(owner, Block) else op.results)]
                array = op.operands[values.index(array) - len(values)]
            else:
                break
        return array

    @property
    def updates_in_place(self) -> bool:
        """Whether each tensor that the loop carries or updates is one array from start to end."""
        inserts = (op for op in self.loop.body.walk() if op.name == "tensor.insert")
        return self._carries_in_place(self.loop.op) and all(
            self._overwrites(op, op.operands) for op in inserts
        )

    def _carries_in_place(self, loop: Operation) -> bool:
        """Whether all that a loop carries is numbers, and tensors that are never copied."""
        block = loop.regions[0].block
        end = block.last_op
        assert end is not None
        return not loop.results or (
            loop.name in _FOR
            and self._overwrites(end, end.operands)
            and all(
                self.origin(last) is self.origin(first)
                if is_tensor(first)
                else is_number(first.type)
                for first, last in zip(block.args[1:], end.operands)
            )
        )

    def _overwrites(self, op: Operation, operands: Sequence[SSAValue]) -> bool:
        return all(self.liveness.may_overwrite(op, v) for v in operands if is_tensor(v))

    def _admit(self, op: Operation) -> bool:
        """Note what `op` does, and say whether it can do that for many iterations at once."""
        made = _made_by(op)
        numbers = {value for value in made if is_number(value.type)}
        unknown = op.regions or (op.name in LOADS and self.origin(op.operands[0]) in self.written)
        for values in (self.varying, self.changing):
            if unknown or values.intersection(op.operands):
                values |= numbers
        if op.name in LOOPS:
            return self._admit_loop(op)
        if op.name in ACCESSES:
            access = Access.of(op)
            self.accesses[self.origin(access.array)].append(access)
            if access.stored is not None:
                return is_number(access.stored.type) and self._overwrites(op, [access.array])
        if len(numbers) < len(made):
            return False
        if op.name == "affine.if":
            condition = cast(affine.IfOp, op).condition.data
            return all(map(self._admit_guard, Constraint.each(condition, op.operands)))
        if op.name in _UNIFORM_OPERANDS:
            return self.varying.isdisjoint(op.operands)
        return op.name in ANY_OPERANDS or op.name in LOADS

    def _admit_loop(self, op: Operation) -> bool:
        loops = loops_of(op)
        self.varying -= {loop.variable for loop in loops}
        return (
            all(self.varying.isdisjoint(bound.values) for loop in loops for bound in loop.bounds)
            and self._carries_in_place(op)
            and self._overwrites(op, op.operands)
        )

    def _admit_guard(self, constraint: Constraint) -> bool:
        if self.varying.isdisjoint(constraint.index.values):
            return True
        if (linear := self.linear(constraint.index)) is None:
            return False
        guard = Guard(constraint, *linear.split(self.loop.variable))
        self.guards.append(guard)
        return self.defined.isdisjoint(guard.rest.values)


def _made_by(op: Operation) -> list[SSAValue]:
    return [*op.results, *(arg for r in op.regions for block in r.blocks for arg in block.args)]
