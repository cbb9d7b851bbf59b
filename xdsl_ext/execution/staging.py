"""Each op is staged once into a closure, by a rule for its name."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias, TypeVar

from xdsl.dialects.builtin import ShapedType, TensorType, VectorType
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.traits import IsTerminator

from xdsl_ext.calling.arrays import check_allocation, check_rank, read_only
from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.calling.errors import FAILURES
from xdsl_ext.diagnostics import DiagnosticError
from xdsl_ext.execution.machine import ELEMENTS_PER_OP, Frame, Machine
from xdsl_ext.execution.ownership import Ownership, is_memref, is_tensor, is_writeable
from xdsl_ext.execution.scalars.table import MEANINGS
from xdsl_ext.execution.steps import EXIT, NOWHERE, Binary, Staged, Steps, nothing

Rule: TypeAlias = Callable[[Any, "Stager"], Staged]
"""Stages an op into what gives its result, or for a terminator what its block gives."""

RULES: dict[str, Rule] = {}
ANY_OTHER = "*"
"""The name under which the rule for all other ops is registered."""

_ARRAY_OP = 20
"""The work of an op on small arrays, in scalar ops."""

_R = TypeVar("_R", bound=Rule)


def rule(*names: str, variadic: bool = False) -> Callable[[_R], _R]:
    """Register a rule. A `variadic` one gives a sequence of results, however many there are."""

    def register(stage: _R) -> _R:
        def spread(op: Operation, stager: "Stager") -> Staged:
            return stager.spread(op, stage(op, stager))

        RULES.update(dict.fromkeys(names, spread if variadic else stage))
        return stage

    return register


class Jump(NamedTuple):
    """What a block gives when it ends in a branch."""

    block: Block
    arguments: Sequence[Any]


class Stager:
    """Stages the ops inside one function, or inside one op that runs by itself."""

    def __init__(self, machine: Machine, ownership: Ownership, slots: dict[Hashable, int]):
        self.machine, self.ownership, self.slots = machine, ownership, slots

    @staticmethod
    def of(scope: Operation, machine: Machine) -> "Stager":
        return Stager(machine, Ownership(scope), {})

    def slot(self, key: Hashable) -> int:
        """The place in a frame of a value, or of any other state that a rule keeps there."""
        return self.slots.setdefault(key, len(self.slots))

    def read(self, value: SSAValue) -> Staged:
        return itemgetter(self.slot(value))

    def read_all(self, values: Iterable[SSAValue]) -> Staged:
        slots = [*map(self.slot, values)]
        return itemgetter(*slots) if len(slots) > 1 else together([*map(itemgetter, slots)])

    def take(self, op: Operation, value: SSAValue) -> Staged:
        """An operand for `op` to keep or overwrite: a copy, if it is a tensor that others see."""
        slot = self.slot(value)
        if is_tensor(value) and not self.ownership.may_overwrite(op, value):
            return lambda frame: frame[slot].copy()
        if is_tensor(value) and not is_writeable(value):
            return lambda frame: t if (t := frame[slot]).flags.writeable else t.copy()
        return self.read(value)

    def take_all(self, op: Operation, values: Iterable[SSAValue]) -> Staged:
        return together([self.take(op, value) for value in values])

    def lend_all(self, op: Operation, values: Iterable[SSAValue]) -> Staged:
        """Operands for `op` to pass on: tensors that others see become read-only."""

        def lend(value: SSAValue) -> Staged:
            if is_tensor(value) and not self.ownership.may_overwrite(op, value):
                return self.apply(read_only, value)
            return self.read(value)

        return together([lend(value) for value in values])

    def apply(self, function: Callable[..., Any], *operands: SSAValue) -> Staged:
        """A call of `function` on the values of `operands`."""
        match [self.slot(value) for value in operands]:
            case [a]:
                return lambda frame: function(frame[a])
            case [a, b]:
                return Binary(function, a, b)
            case slots:
                return lambda frame: function(*[frame[slot] for slot in slots])

    def accessing(
        self, op: Operation, run: Staged, reads: Iterable[SSAValue], writes: Iterable[SSAValue] = ()
    ) -> Staged:
        """`run`, which reads and writes these arrays whole, as the race detector must see it."""
        if (races := self.machine.races) is None:
            return run
        read = [(self.slot(v), is_tensor(v)) for v in reads if is_tensor(v) or is_memref(v)]
        written = [self.slot(v) for v in writes if is_memref(v)]

        def watched(frame: Frame) -> Any:
            if races.is_watching:
                for slot, tensor in read:
                    races.read(op, frame[slot], tensor=tensor)
                for slot in written:
                    races.write(op, frame[slot])
            return run(frame)

        return watched

    def spread(self, op: Operation, results: Staged) -> Staged:
        """Turn what gives all the results of `op` into what a plain rule returns."""
        if not op.results:
            return results
        first, *others = map(self.slot, op.results)
        if not others:
            return lambda frame: results(frame)[0]

        def run(frame: Frame) -> Any:
            frame.update(zip((first, *others), results(frame), strict=True))
            return frame[first]

        return run

    def op(self, op: Operation) -> Staged:
        """What gives the first result of `op`. One that cannot be staged fails when reached."""
        try:
            for type in op.result_types:
                if isinstance(type, VectorType):
                    check_allocation(type.get_shape(), dtype_of(type))
                elif isinstance(type, ShapedType):
                    check_rank(type.get_num_dims())
            return RULES.get(op.name, RULES[ANY_OTHER])(op, self)
        except (*FAILURES, DiagnosticError) as error:
            return _failing(error)

    def releases(self, block: Block) -> dict[Operation, list[SSAValue]]:
        return self.ownership.releases(block)

    def steps(self, ops: Iterable[Operation], dead: dict[Operation, list[SSAValue]]) -> Steps:
        poll = self.machine.poll if self.machine.options.poll else nothing
        steps, ops = Steps(poll), list(ops)
        if spend := self.machine.options.spend:
            steps.add(self.spending(ops, spend))
        for op in ops:
            unnamed = EXIT if op.next_op is None else NOWHERE
            steps.add(self.op(op), self.slot(op.results[0]) if op.results else unnamed, op)
            steps.release(map(self.slot, dead.get(op, ())))
            if op.regions:
                steps.add(poll)
        return steps

    def spending(self, ops: Sequence[Operation], spend: Callable[[float], None]) -> Staged:
        """The step that counts the work of running `ops` once."""
        work = 1 + sum(map(_work, ops))
        return lambda _: spend(work)

    def block(self, block: Block) -> Staged:
        """Run a block whose arguments are in the frame, for what its terminator gives."""
        steps = self.steps(block.ops, self.releases(block))
        return steps.run if steps else nothing

    def loop_body(self, block: Block, carried: Sequence[SSAValue]) -> Steps:
        """The steps of a block whose terminator's last operands become the values of `carried`."""
        *ops, end = block.ops
        dead = self.releases(block)
        moves = [*zip(reversed(carried), reversed(end.operands))]
        if len(moves) == 1 and ops and self._is_handed_on(ops[-1], end):
            last, moves = ops.pop(), []
            steps = self.steps(ops, dead)
            steps.add(self.op(last), self.slot(carried[0]), last)
            dead[end] = [*dead.get(last, ()), *dead.get(end, ())]
            dead[end] = [value for value in dead[end] if value not in last.results]
        else:
            steps = self.steps(ops, dead)
        values = [self.take(end, value) for _, value in moves]
        slots = [self.slot(target) for target, _ in moves]
        if any(value in carried and value is not target for target, value in moves):
            at_once = together(values)
            steps.add(lambda frame: frame.update(zip(slots, at_once(frame))), source=end)
        else:
            for value, slot in zip(values, slots):
                steps.add(value, slot, end)
        steps.release(self.slot(value) for value in dead.get(end, ()) if value not in carried)
        return steps

    @staticmethod
    def _is_handed_on(op: Operation, end: Operation) -> bool:
        """Whether `op` gives just what `end` yields, as a number or a tensor that needs no copy."""
        if op.regions or len(op.results) > 1 or op.results != tuple(end.operands):
            return False
        return not is_tensor(op.results[0]) or op.name in ("tensor.insert", "tensor.insert_slice")

    def region(self, region: Region) -> Callable[[Frame, Sequence[Any]], Any]:
        """Run a region on arguments, following its branches."""
        blocks = {b: ([*map(self.slot, b.args)], self.block(b)) for b in region.blocks}
        entry = region.first_block

        def run(frame: Frame, arguments: Sequence[Any]) -> Any:
            outcome: Any = Jump(entry, arguments) if entry else ()
            while type(outcome) is Jump:
                slots, block = blocks[outcome.block]
                frame.update(zip(slots, outcome.arguments, strict=True))
                del outcome
                outcome = block(frame)
            return outcome

        return run

    def choice(self, op: Operation, condition: Staged) -> Staged:
        """Run the first region of `op` if the condition holds, else the second, if any."""
        then, otherwise = (self.block(region.first_block or Block()) for region in op.regions)
        if otherwise is nothing:
            return lambda frame: then(frame) if condition(frame) else ()
        return lambda frame: then(frame) if condition(frame) else otherwise(frame)

    def alone(self, op: Operation) -> tuple[list[SSAValue], Callable[..., tuple[Any, ...]]]:
        """The values that `op` reads, and a function from them to its results or its exit."""
        reads = [*op.operands, *captured(op)]
        slots, results = [*map(self.slot, reads)], self.read_all(op.results)
        step, is_terminator = self.steps([op], {}).run, op.has_trait(IsTerminator)

        def run(*values: Any) -> tuple[Any, ...]:
            frame = dict(zip(slots, values, strict=True))
            outcome = step(frame)
            return (outcome or ()) if is_terminator else results(frame)

        return reads, run


def together(parts: Sequence[Staged]) -> Staged:
    """What gives the sequence of the values of `parts`."""
    match parts:
        case []:
            return nothing
        case [a]:
            return lambda frame: (a(frame),)
        case [a, b]:
            return lambda frame: (a(frame), b(frame))
        case _:
            return lambda frame: tuple([part(frame) for part in parts])


def captured(op: Operation) -> list[SSAValue]:
    """What the regions of `op` take from outside."""
    inner = list(op.walk())[1:]
    defined = {arg for o in (op, *inner) for r in o.regions for b in r.blocks for arg in b.args}
    defined |= {result for o in inner for result in o.results}
    return list(dict.fromkeys(v for o in inner for v in o.operands if v not in defined))


def _work(op: Operation) -> float:
    """As far as types tell. Structured ops and array loops count their iterations as they run."""
    values = (*op.operands[:1], *op.results) if op.results else op.operands
    sizes = [v.type.element_count() for v in values if isinstance(v.type, VectorType)]
    if op.name in MEANINGS:
        tensors = (type for type in op.result_types if isinstance(type, TensorType))
        sizes += [t.element_count() for t in tensors if t.has_static_shape()]
    is_array_op = sizes or any(isinstance(type, ShapedType) for type in op.result_types)
    return _ARRAY_OP + sum(sizes) / ELEMENTS_PER_OP if is_array_op else 1


def _failing(error: Exception) -> Staged:
    def run(_: Frame) -> None:
        raise error

    return run
