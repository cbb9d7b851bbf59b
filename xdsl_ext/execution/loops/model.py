"""One model of the counted loops of `scf` and `affine`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from xdsl.dialects import affine, scf
from xdsl.dialects.builtin import AffineMapAttr, IntegerType
from xdsl.ir import Block, BlockArgument, Operation

from xdsl_ext.calling.errors import Fault
from xdsl_ext.dialects.mixed import Mixed
from xdsl_ext.dialects.scf.forall import ForallOp
from xdsl_ext.execution.formulas import Formula, stage_extreme
from xdsl_ext.execution.machine import Frame
from xdsl_ext.execution.staging import Stager


@dataclass(frozen=True, eq=False)
class Loop:
    """One induction variable of an op. It runs from the largest `lower` to the least `upper`."""

    op: Operation
    variable: BlockArgument
    lower: Sequence[Formula]
    upper: Sequence[Formula]
    step: Formula
    inner: "Loop | None"
    """The next induction variable of the same op."""

    @property
    def body(self) -> Block:
        return self.op.regions[0].block

    @property
    def bounds(self) -> list[Formula]:
        return [*self.lower, *self.upper, self.step]

    def and_inner(self) -> "list[Loop]":
        return [self, *(self.inner.and_inner() if self.inner else ())]

    @property
    def is_unsigned(self) -> bool:
        return self.op.get_attr_or_prop("unsignedCmp") is not None

    @property
    def is_parallel(self) -> bool:
        return self.op.name in PARALLEL_LOOPS

    def stage_range(self, stager: Stager) -> Callable[[Frame], range]:
        lower, upper = (
            stage_extreme(max, self.lower, stager),
            stage_extreme(min, self.upper, stager),
        )
        step, unsigned, type = self.step.stage(stager), self.is_unsigned, self.variable.type
        modulus = 2 ** (type.bitwidth if isinstance(type, IntegerType) else 64)

        def run(frame: Frame) -> range:
            start, stop, stride = int(lower(frame)), int(upper(frame)), int(step(frame))
            if unsigned:
                start, stop, stride = start % modulus, stop % modulus, stride % modulus
            if stride <= 0:
                raise Fault(f"has the step {stride}, which is not positive")
            return range(start, stop, stride)

        return run


_Bounds = tuple[Sequence[Formula], Sequence[Formula], Formula]


def _plain(*lists: Iterable[Mixed]) -> list[_Bounds]:
    return [
        ([Formula.of(lower)], [Formula.of(upper)], Formula.of(step))
        for lower, upper, step in zip(*lists, strict=True)
    ]


def _scf_for(op: scf.ForOp) -> list[_Bounds]:
    return _plain([op.lb], [op.ub], [op.step])


def _scf_forall(op: ForallOp) -> list[_Bounds]:
    return _plain(op.lower_bounds, op.upper_bounds, op.steps)


def _scf_parallel(op: scf.ParallelOp) -> list[_Bounds]:
    return _plain(op.lowerBound, op.upperBound, op.step)


def _affine_for(op: affine.ForOp) -> list[_Bounds]:
    lower = Formula.each(op.lowerBoundMap.data, op.lowerBoundOperands)
    upper = Formula.each(op.upperBoundMap.data, op.upperBoundOperands)
    return [(lower, upper, Formula.of(op.step.value.data))]


def _affine_parallel(op: affine.ParallelOp) -> list[_Bounds]:
    operands = iter(op.map_operands)

    def groups(map: AffineMapAttr, sizes: Iterable[int]) -> list[list[Formula]]:
        count = map.data.num_dims + map.data.num_symbols
        formulas = iter(Formula.each(map.data, list(islice(operands, count))))
        return [list(islice(formulas, size)) for size in sizes]

    lower = groups(op.lowerBoundsMap, op.lowerBoundsGroups.get_values())
    upper = groups(op.upperBoundsMap, op.upperBoundsGroups.get_values())
    steps = [Formula.of(step.value.data) for step in op.steps]
    return list(zip(lower, upper, steps, strict=True))


LOOPS: dict[str, Callable[[Any], list[_Bounds]]] = {
    "affine.for": _affine_for,
    "affine.parallel": _affine_parallel,
    "scf.for": _scf_for,
    "scf.forall": _scf_forall,
    "scf.parallel": _scf_parallel,
}
PARALLEL_LOOPS = ("affine.parallel", "scf.forall", "scf.parallel")


def loops_of(op: Operation) -> list[Loop]:
    """One for each induction variable that `op` has, from the outermost."""
    loops: list[Loop] = []
    if op.name in LOOPS:
        for variable, bounds in reversed([*zip(op.regions[0].block.args, LOOPS[op.name](op))]):
            loops.insert(0, Loop(op, variable, *bounds, loops[0] if loops else None))
    return loops
