"""What a statement does as each of its new loops takes a step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from xdsl.dialects import affine, arith
from xdsl.dialects.builtin import AnyFloat
from xdsl.ir import Operation, SSAValue
from xdsl.traits import ConstantLike

from xdsl_ext.analysis.indices import Index
from xdsl_ext.analysis.polyhedral.scop import Statement
from xdsl_ext.autoschedule.machine import size_of
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.rewrites.affine.instances import without_vector_form
from xdsl_ext.rewrites.affine.maps import bounds
from xdsl_ext.rewrites.vectors import element_of

NOMINAL = 1000
"""The size that is assumed where only a run can tell."""

_FORWARDING = 6
"""The cycles from a store to a load of the same element."""
_FREE = affine.ApplyOp, affine.LoadOp, affine.StoreOp
_DIVISIONS = arith.DivfOp, arith.DivSIOp, arith.DivUIOp, arith.RemSIOp, arith.RemUIOp


def _cycles(op: Operation) -> tuple[float, float]:
    """About how long an op keeps the processor busy, and how long its result takes."""
    if isinstance(op, _FREE) or op.has_trait(ConstantLike):
        return 0, 0
    if isinstance(op, _DIVISIONS) or op.dialect_name() == "math":
        return 8, 14
    return 1 / 3, 3.5 if any(isinstance(type, AnyFloat) for type in op.result_types) else 1


def trips_of(statement: Statement, index: Index) -> int:
    least, greatest = statement.span(index)
    return NOMINAL if least is None or greatest is None else greatest - least + 1


def iterations(statement: Statement) -> int:
    return prod(trips_of(statement, counter) for counter in statement.counters)


def bytes_in(buffer: SSAValue) -> int:
    return size_of(element_of(buffer)) * prod(n if n >= 0 else NOMINAL for n in shape_of(buffer))


def is_linear(index: Index) -> bool:
    return all(isinstance(atom, SSAValue) for atom in index.terms)


def _matrix(statement: Statement, indices: Sequence[Index]) -> np.ndarray:
    """The factor of each counter in each expression."""
    atoms = [loop.body.block.args[0] for loop in statement.loops]
    factors = [[index.terms.get(atom, 0) for atom in atoms] for index in indices]
    return np.array(factors, float).reshape(len(indices), len(atoms))


def rank(statement: Statement, indices: Sequence[Index]) -> int:
    """How many independent functions of the counters are among these."""
    return int(np.linalg.matrix_rank(_matrix(statement, indices))) if indices else 0


@dataclass(frozen=True)
class Reference:
    """A load or a store."""

    buffer: SSAValue
    writes: bool
    subscripts: tuple[Index, ...]
    steps: tuple[tuple[int, ...], ...] = ()
    """For each loop, what one iteration adds to each subscript."""

    def moves(self, loop: int | None) -> bool:
        return loop is not None and any(self.steps[loop])

    def stride(self, loop: int) -> int | None:
        """In elements along a row; None if the loop takes it to another row."""
        *rows, last = self.steps[loop] or (0,)
        return None if any(rows) else last

    @property
    def is_reused(self) -> bool:
        """Whether some loop comes back to its elements."""
        return len(self.steps) > sum(map(any, zip(*self.steps))) or not all(map(any, self.steps))


def references(statement: Statement) -> dict[Operation, Reference] | None:
    """None unless the statement is arithmetic between loads and stores at linear subscripts."""
    found: dict[Operation, Reference] = {}
    for access in statement.accesses:
        subscripts, (buffer, writes) = statement.subscripts(access), access.modref
        if subscripts is None or buffer is None or not all(map(is_linear, subscripts)):
            return None
        found[access.op] = Reference(buffer, writes, tuple(subscripts))
    is_plain = all(isinstance(op, _FREE) for op in found) and not any(
        op.regions for op in statement.ops
    )
    return (
        found if is_plain and all(loop.step.value.data == 1 for loop in statement.loops) else None
    )


@dataclass(frozen=True)
class Profile:
    references: Sequence[Reference]
    work: float
    """The cycles of arithmetic in one iteration, if none waits for another."""
    uniform_work: Sequence[float]
    """For each loop, the part of that on loaded values which the loop does not change."""
    latencies: Sequence[float]
    """For each loop, the cycles for which an iteration waits for the one before."""
    trips: Sequence[int]
    is_regular: Sequence[bool]
    """For each loop, whether it counts from 0 to a constant, and bounds no other loop."""
    innermost: int | None
    """The loop that moves as the innermost one does in the statement as written."""
    has_vector_form: bool
    carriers: frozenset[int] = frozenset()
    """Loops with dependences, which LLVM does not vectorise. Full tiles may avoid them."""

    @staticmethod
    def of(statement: Statement, outer: Sequence[Index], loops: Sequence[Index]) -> Profile | None:
        """None unless those are, with the outer loops, other coordinates for the same points."""
        basis, found = list[Index](), references(statement)
        for index in outer:
            basis += [index] * (rank(statement, [*basis, index]) > len(basis))
        matrix = _matrix(statement, [*basis, *loops])
        if (
            found is None
            or len(matrix) != len(statement.loops)
            or round(abs(np.linalg.det(matrix))) != 1
        ):
            return None
        directions = np.rint(np.linalg.inv(matrix)).T[len(basis) :]
        for op, each in found.items():
            steps = (directions @ _matrix(statement, each.subscripts).T).astype(int).tolist()
            found[op] = Reference(
                each.buffer, each.writes, each.subscripts, tuple(map(tuple, steps))
            )
        moved = [np.flatnonzero(direction).tolist() for direction in directions]
        last = [len(statement.loops) - 1]
        return Profile(
            list(dict.fromkeys(found.values())),
            sum(_cycles(op)[0] for op in statement.ops),
            [_uniform_work(statement, found, loop) for loop in range(len(loops))],
            [_latency(statement, found, loop) for loop in range(len(loops))],
            [min(trips_of(statement, statement.counters[n]) for n in each) for each in moved],
            [len(each) == 1 and _is_regular(statement.loops[each[0] :]) for each in moved],
            moved.index(last) if last in moved else None,
            without_vector_form(statement) is None,
        )

    def carrying(self, loop: int, waits: bool) -> Profile:
        """The same with dependences along a loop: a recurrence if it `waits`, or else a few."""
        latencies = list(self.latencies)
        latencies[loop] = _FORWARDING if waits else 0
        return replace(self, latencies=latencies, carriers=self.carriers | {loop})

    def is_reduction(self, loop: int) -> bool:
        return not any(each.writes and each.moves(loop) for each in self.references)


def _is_regular(loops: Sequence[affine.ForOp]) -> bool:
    (lowers, uppers), counter = bounds(loops[0]), loops[0].body.block.args[0]
    return (
        lowers == [Index(0)]
        and all(upper.static is not None for upper in uppers)
        and not any(counter in inner.operands for inner in loops[1:])
    )


def _uniform_work(statement: Statement, found: dict[Operation, Reference], loop: int) -> float:
    moves: dict[object, bool] = {op: each.moves(loop) for op, each in found.items()}
    for op in statement.ops:
        if inputs := [moves[value.owner] for value in op.operands if value.owner in moves]:
            moves[op] = any(inputs)
    return sum(_cycles(op)[0] for op in statement.ops if moves.get(op) is False)


def _latency(statement: Statement, found: dict[Operation, Reference], loop: int) -> float:
    """The longest chain from a load to the store that feeds it one iteration later."""
    stores = [each for each in found.values() if each.writes]
    ready: dict[object, float] = {}
    for op in statement.ops:
        if any(_feeds(store, found.get(op), loop) for store in stores):
            ready[op] = 0.5
        elif waits := [ready[value.owner] for value in op.operands if value.owner in ready]:
            ready[op] = max(waits) + _cycles(op)[1]
    return max(ready.values(), default=0)


def _feeds(store: Reference, load: Reference | None, loop: int) -> bool:
    if load is None or load.writes or load.buffer is not store.buffer:
        return False
    gaps = [(a - b).static for a, b in zip(store.subscripts, load.subscripts)]
    return any(gaps == [step * later for step in store.steps[loop]] for later in (1, 2, 3))
