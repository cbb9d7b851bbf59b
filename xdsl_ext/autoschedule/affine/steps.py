"""Finds the nests of a function, and makes the calls that carry out the plan for them."""

from collections.abc import Iterator, Sequence
from typing import Any

from xdsl.dialects import affine, func, memref
from xdsl.ir import Operation

from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.polyhedral.scop import Statement
from xdsl_ext.autoschedule.affine.planning import Planner
from xdsl_ext.autoschedule.affine.profiles import bytes_in, references
from xdsl_ext.autoschedule.affine.times import spell_time
from xdsl_ext.autoschedule.machine import Machine
from xdsl_ext.diagnostics import Severity, emit, name_of
from xdsl_ext.dialects.transform.regions import ancestors
from xdsl_ext.rewrites.affine.drivers import is_too_deep, nests_in
from xdsl_ext.rewrites.affine.expansion import plan_expansion
from xdsl_ext.rewrites.affine.reordering import next_with_effects, read_nests, refusing
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.schedule.eager import Handle, Schedule

_MAX_NESTS = 8
"""How many neighbours are planned together. The work grows with the square of their number."""
_MAX_CALLS = 64
_LEFT = "left as written: "


def schedule_nests(schedule: Schedule, function: func.FuncOp, machine: Machine) -> None:
    _inline_calls(schedule, function)
    _fuse_temporaries_away(schedule, function, machine)
    _Scheduler(schedule, function, machine).schedule_inside(function)


def _inline_calls(schedule: Schedule, function: func.FuncOp) -> None:
    """Those in loops, which would hide dependences."""
    tried = set[Operation]()
    while len(tried) < _MAX_CALLS:
        ops = (op for nest in nests_in(function) for op in nest.walk())
        call = next((op for op in ops if isinstance(op, func.CallOp) and op not in tried), None)
        if call is None:
            return
        tried.add(call)
        with schedule.attempt():
            schedule.comment(f"Inline {call.callee}, to see what the loop around it touches.")
            schedule.inline(schedule.handle_to(call))


def _fuse_temporaries_away(schedule: Schedule, function: func.FuncOp, machine: Machine) -> None:
    """Only where each store visits new elements: a shrunken buffer leaves no room for tiles."""

    def allocated() -> int:
        return sum(bytes_in(op.memref) for op in function.walk() if isinstance(op, memref.AllocOp))

    def comes_back(store: affine.StoreOp) -> bool:
        return sum(isinstance(op, affine.ForOp) for op in ancestors(store)) > len(
            set(store.indices)
        )

    stores = (op for op in function.walk() if isinstance(op, affine.StoreOp))
    if (before := allocated()) > machine.l2_bytes and not any(map(comes_back, stores)):
        with schedule.attempt():
            schedule.comment("Fuse the nests, so that the buffers between them shrink.")
            schedule.apply_registered_pass(schedule.handle_to(function), "affine-loop-fusion")
            if 2 * allocated() > before:
                schedule.refuse("the buffers hardly shrink")


class _Scheduler:
    def __init__(self, schedule: Schedule, function: func.FuncOp, machine: Machine) -> None:
        self._schedule, self._function, self._machine = schedule, function, machine
        self._memory, self._regions = MemoryAnalysis(function), 0

    def schedule_inside(self, root: Operation) -> None:
        others = [nest for nest in list(nests_in(root)) if not self._schedule_expanded(nest)]
        for nests in list(self._neighbours(others)):
            self._schedule_nests(nests)

    def _schedule_expanded(self, nest: Operation) -> bool:
        """Whether the nest has scalars to expand, and a better order then."""
        schedule = self._schedule
        with schedule.attempt() as attempt:
            plan_expansion(nest)
            schedule.comment("Give each iteration its own element for the scalars that it sums in.")
            schedule.affine_expand(schedule.handle_to(nest))
            self._reorder([nest], must_gain=True)
        return bool(attempt)

    def _neighbours(self, nests: Sequence[Operation]) -> Iterator[list[Operation]]:
        """The runs of them between which nothing touches memory."""
        run: list[Operation] = []
        for nest in nests:
            op = next_with_effects(run[-1], nest, self._memory) if run else None
            if run and (op is not nest or len(run) == _MAX_NESTS):
                yield run
                run = []
            run.append(nest)
        yield from [run] if run else []

    def _schedule_nests(self, nests: Sequence[Operation]) -> None:
        """Together if that can be done; else each alone; else the loops inside."""
        with self._schedule.attempt() as attempt:
            self._reorder(nests)
        if attempt.refusal is None:
            return
        if len(nests) == 1:
            found = attempt.refusal.diagnostic
            emit(Refusal(nests[0], found.message).diagnostic(Severity.REMARK, _LEFT))
            if not is_too_deep(nests[0]):
                self.schedule_inside(nests[0])
        for nest in nests if len(nests) > 1 else ():
            self._schedule_nests([nest])

    def _reorder(self, nests: Sequence[Operation], must_gain: bool = False) -> None:
        schedule, graph = self._schedule, read_nests(nests, self._memory)
        for op in (op for each in graph.statements for op in each.ops):
            if any(not inner.results for inner in nests_in(op)) or (
                isinstance(op, affine.ForOp) and not op.results
            ):
                raise Refusal(nests[0], "a loop in it is not affine, or shares a value with others")
        self._regions += 1
        prefix = f"@{self._function.sym_name.data} #{self._regions}"

        def choose(name: str, options: Sequence[Any]) -> Any:
            return schedule.choose(f"{prefix}: {name}", options)

        with refusing(nests[0]):
            plan = Planner(self._machine, choose).plan(graph)
            reasons = list(filter(None, map(_why_opaque, graph.statements)))
        if must_gain and not plan.notes:
            schedule.refuse("no order is better")
        if plan.notes or any(each.mark for time in plan.times.values() for each in time):
            for note in plan.notes or [
                "The order stays, and the outermost free loops get threads."
            ]:
                schedule.comment(note)
            symbols = graph.scop.symbols
            times = [spell_time(each, plan.times[each], symbols) for each in graph.statements]
            _, kernels = schedule.affine_reorder(schedule.handle_to(nests), times)
            self._finish(kernels, packs=plan.packs)
        for reason in reasons:
            emit(reason.diagnostic(Severity.REMARK, _LEFT))

    def _finish(self, kernels: Handle, packs: bool) -> None:
        schedule = self._schedule
        if not kernels.ops:
            return
        schedule.comment("Load each operand of a full tile once, and keep its sums in registers.")
        schedule.affine_scalrep(kernels)
        schedule.apply_cse(kernels)
        for kernel in [each for each in kernels if packs and each.ops[0].results]:
            with schedule.attempt():
                schedule.comment(
                    "Copy the vectors that a column of tiles shares, to read them in order."
                )
                schedule.affine_pack(kernel)


def _why_opaque(statement: Statement) -> Refusal | None:
    if references(statement) is not None:
        return None
    if op := next((op for op in statement.ops if op.regions), None):
        return Refusal(op, f"this '{name_of(op)}' carries values, or is not affine")
    if access := next((each for each in statement.accesses if each.subscripts is None), None):
        return Refusal(access.op, f"this '{name_of(access.op)}' may touch any element")
    buffers = (each.modref.buffer for each in statement.accesses if each.modref.writes)
    if all(buffer and isinstance(buffer.owner, memref.AllocOp) for buffer in buffers):
        return None  # Fusion has folded a temporary.
    return Refusal(statement.ops[-1], "a loop around this has a step, or a subscript a division")
