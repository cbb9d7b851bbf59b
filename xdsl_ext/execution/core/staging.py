"""Each op is staged once into a closure, by a rule for its name."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

from xdsl.dialects.builtin import ShapedType, TensorType, VectorType
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.traits import IsTerminator

from xdsl_ext.calling.arrays import check_allocation, check_rank, read_only
from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.calling.errors import FAILURES
from xdsl_ext.diagnostics import DiagnosticError
from xdsl_ext.execution.core.liveness import Liveness, is_memref, is_tensor, is_writeable
from xdsl_ext.execution.core.machine import ELEMENTS_PER_OP, Frame, Machine
from xdsl_ext.execution.core.scalars.table import MEANINGS
from xdsl_ext.execution.core.steps import EXIT, NOWHERE, Binary, Staged, Steps, nothing

if TYPE_CHECKING:
    from xdsl_ext.execution.core.loops import Iteration, Loop, Runner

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
        def unpacked(op: Operation, stager: "Stager") -> Staged:
            return stager.unpack(op, stage(op, stager))

        RULES.update(dict.fromkeys(names, unpacked if variadic else stage))
        return stage

    return register


class Jump(NamedTuple):
    """What a block gives when it ends in a branch."""

    block: Block
    arguments: Sequence[Any]


class Stager:
    """Stages the ops inside one function, or inside one op that runs by itself."""

    is_vectorized = False
    """Whether one run of an op stands for many iterations of the loops around it."""

    def __init__(self, machine: Machine, liveness: Liveness, slots: dict[Hashable, int]):
        self.machine, self.liveness, self.slots = machine, liveness, slots

    @classmethod
    def of(cls, scope: Operation, machine: Machine) -> "Stager":
        return cls(machine, Liveness(scope), {})

    def slot(self, key: Hashable) -> int:
        """The place in a frame of a value, or of any other state that a rule keeps there."""
        return self.slots.setdefault(key, len(self.slots))

    def read(self, value: SSAValue) -> Staged:
        return itemgetter(self.slot(value))

    def read_all(self, values: Iterable[SSAValue]) -> Staged:
        slots = [*map(self.slot, values)]
        return itemgetter(*slots) if len(slots) > 1 else tupled([*map(itemgetter, slots)])

    def copy_if_live(self, op: Operation, value: SSAValue) -> Staged:
        """An operand for `op` to keep or overwrite: a copy, if it is a tensor that stays live."""
        slot = self.slot(value)
        if is_tensor(value) and not self.liveness.may_overwrite(op, value):
            return lambda frame: frame[slot].copy()
        if is_tensor(value) and not is_writeable(value):
            return lambda frame: t if (t := frame[slot]).flags.writeable else t.copy()
        return self.read(value)

    def copy_all_if_live(self, op: Operation, values: Iterable[SSAValue]) -> Staged:
        return tupled([self.copy_if_live(op, value) for value in values])

    def read_only_if_live(self, op: Operation, values: Iterable[SSAValue]) -> Staged:
        """Operands for `op` to pass on: tensors that stay live become read-only."""

        def guard(value: SSAValue) -> Staged:
            if is_tensor(value) and not self.liveness.may_overwrite(op, value):
                return self.apply(read_only, value)
            return self.read(value)

        return tupled([guard(value) for value in values])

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

    def unpack(self, op: Operation, results: Staged) -> Staged:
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

    def rule_for(self, op: Operation) -> Rule:
        return RULES.get(op.name, RULES[ANY_OTHER])

    def op(self, op: Operation) -> Staged:
        """What gives the first result of `op`. One that cannot be staged fails when reached."""
        try:
            for type in op.result_types:
                if isinstance(type, VectorType):
                    check_allocation(type.get_shape(), dtype_of(type))
                elif isinstance(type, ShapedType):
                    check_rank(type.get_num_dims())
            return self.rule_for(op)(op, self)
        except (*FAILURES, DiagnosticError) as error:
            return _failing(error)

    def releases(self, block: Block) -> dict[Operation, list[SSAValue]]:
        return self.liveness.releases(block)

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
        body, slots = self.block(block), [*map(self.slot, reversed(carried))]
        return Steps(lambda frame: frame.update(zip(slots, reversed(body(frame)))))

    def loop(
        self, loop: "Loop", iteration: "Iteration", in_order: "Callable[[], Runner]"
    ) -> "Runner":
        """What runs a range of a loop's iterations. `in_order` stages the plain way to do so."""
        return in_order()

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


def tupled(parts: Sequence[Staged]) -> Staged:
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
    """As far as types tell. The fast paths count their iterations as they run."""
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
