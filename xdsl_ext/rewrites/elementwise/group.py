"""Which producers can be computed in the body of a consumer, and at which of their indices."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.ir.affine import AffineBinaryOpExpr, AffineDimExpr, AffineExpr, AffineMap

from xdsl_ext.analysis.effects import READ, effects
from xdsl_ext.analysis.memory import Memory
from xdsl_ext.dialects.linalg.model import Structured, shape_of
from xdsl_ext.rewrites.elementwise.access import (
    Access,
    accesses,
    agree,
    output_accesses,
    static_sizes,
    visits,
)
from xdsl_ext.rewrites.elementwise.candidates import Options, on_tensors
from xdsl_ext.rewrites.elementwise.preceding import PrecedingOps
from xdsl_ext.rewrites.refusal import Refusal


@dataclass(frozen=True)
class Member:
    """A producer, as seen from the loops of the consumer."""

    model: Structured
    loops: AffineMap
    """From the consumer's indices to the producer's."""
    operands: dict[int, Access]
    """The operands that the body reads or that receive a kept result, by position."""
    kept: dict[int, OpResult]
    """The results that ops outside the group use, by the position of their operand."""


@dataclass
class _Candidate:
    model: Structured
    reads: dict[Access, None] = field(default_factory=dict[Access, None])
    """How the group reads the results."""

    @cached_property
    def other_uses(self) -> dict[tuple[Operation, int], SSAValue]:
        """The uses that fusing the group does not remove."""
        results = self.model.op.results
        return {(use.operation, use.index): result for result in results for use in result.uses}


class Group:
    """A consumer with all that can be fused into it. Finding them changes nothing."""

    def __init__(self, consumer: Structured, options: Options) -> None:
        options.check(consumer, "consumer")
        self.consumer = consumer
        self.members: dict[Operation, Member] = {}
        """Each producer comes after its users."""
        self.refused: dict[Operation, Refusal] = {}
        self.reads: list[Access] = []
        """How the results of the members are read, which may be all that bounds a loop."""
        self._options = options
        self._candidates: dict[Operation, _Candidate] = {}
        self.memory = Memory(consumer.op)
        self._preceding = PrecedingOps(consumer.op, self.memory)
        self._sizes = static_sizes(accesses(consumer))
        self._pending: list[_Candidate] = []
        for position, access in enumerate(accesses(consumer)[: len(consumer.inputs)]):
            self._absorb_use(consumer.op, position, access)
        while self._pending:
            self._consider(self._pending.pop())

    def _absorb_use(self, user: Operation, position: int, read: Access | None) -> None:
        """Take note of an operand that the fused op would not need if it computed it."""
        producer = user.operands[position].owner
        if producer is self.consumer.op or (model := on_tensors(producer)) is None:
            return
        candidate = self._candidates.setdefault(model.op, _Candidate(model))
        del candidate.other_uses[user, position]
        if read is not None:
            candidate.reads[read] = None
        if candidate.reads:
            self._pending.append(candidate)

    def _consider(self, candidate: _Candidate) -> None:
        op = candidate.model.op
        if op in self.members:
            return
        try:
            member = self.members[op] = self._plan(candidate)
        except Refusal as refusal:
            self.refused[op] = refusal
            return
        self.reads += candidate.reads
        self._sizes |= static_sizes(member.operands.values())
        for position in range(len(op.operands)):
            if position not in member.kept:
                self._absorb_use(op, position, member.operands.get(position))

    def _plan(self, candidate: _Candidate) -> Member:
        model, op = candidate.model, candidate.model.op
        if model.reduction_loops:
            raise Refusal(op, "the producer has a reduction loop")
        self._options.check(model, "producer")
        _check_outputs(model)
        loops, *others = {_loops_behind(model, read) for read in candidate.reads}
        if others:
            raise Refusal(op, "the producer is read at more than one index in each iteration")
        self._check_other_uses(candidate, loops)
        first = len(model.inputs)
        wanted = set(candidate.other_uses.values())
        kept = {first + result.index: result for result in op.results if result in wanted}
        operands = {
            position: self._compose(op, access, loops)
            for position, access in enumerate(accesses(model))
            if model.reads(position) or position in kept
        }
        if not agree(self._sizes | static_sizes(operands.values())):
            raise Refusal(op, "the static sizes of the producer and the consumer disagree")
        self._check_effects(op, loops)  # Last, since it may assume that arguments are distinct.
        return Member(model, loops, operands, kept)

    def _check_other_uses(self, candidate: _Candidate, loops: AffineMap) -> None:
        op = candidate.model.op
        for user, _ in candidate.other_uses:
            if not self._options.multi_use:
                reason = "the producer has other uses, which takes the option 'multi-use'"
            elif len(loops.results) != loops.num_dims or not loops.is_projected_permutation():
                reason = "the producer has other uses, and each element is not read exactly once"
            elif op.parent is not self.consumer.op.parent:
                reason = "the producer has other uses, and is in another block"
            elif self._preceding.uses_too_early(op, user):
                reason = "the producer has another use that does not come after the consumer"
            else:
                continue
            raise Refusal(op, reason).note(user, "other use")

    def _check_effects(self, op: Operation, loops: AffineMap) -> None:
        if not (own := effects(op)):
            return
        if op.parent is not self.consumer.op.parent:
            reason, culprit = "the producer touches memory, and is in another block", own[0]
        elif loops != AffineMap.identity(loops.num_dims) and (
            culprit := next((effect for effect in own if effect.kind is not READ), None)
        ):
            reason = "the producer has side effects, and the consumer has other loops"
        elif pair := self._preceding.conflict(op, own):
            reason, culprit = "the producer touches memory that a later op also does", pair[1]
        else:
            return
        raise Refusal(op, reason).note(culprit.op, "memory effect")

    def _compose(self, op: Operation, access: Access, loops: AffineMap) -> Access:
        """The access of a producer, from the loops of the consumer."""
        indices: list[AffineExpr] = []
        for index, size in zip(access.map.results, shape_of(access.value)):
            composed = index.compose(loops)
            if not isinstance(index, AffineDimExpr):
                composed = _simplified(composed, loops.num_dims)
                # A loop that comes to index a dimension alone takes its extent from it.
                if isinstance(composed, AffineDimExpr) and (composed, size) not in self._sizes:
                    raise Refusal(op, "an operand of the producer would change a loop's extent")
            indices.append(composed)
        return Access(access.value, AffineMap(loops.num_dims, 0, tuple(indices)))


def _simplified(index: AffineExpr, num_dims: int) -> AffineExpr:
    return index.simplify(num_dims, 0) if isinstance(index, AffineBinaryOpExpr) else index


def _check_outputs(model: Structured) -> None:
    """Each element that is seen must be the work of one iteration, and of no other."""
    for result, output in zip(model.op.results, output_accesses(model)):
        is_seen = result.first_use is not None or model.reads(len(model.inputs) + result.index)
        if is_seen and visits(model, output) != 1:
            reason = f"the producer does not write each element of result #{result.index} once"
            raise Refusal(model.op, reason)


def _loops_behind(model: Structured, read: Access) -> AffineMap:
    """From the indices of the reader to the iteration that wrote the element."""
    assert isinstance(read.value, OpResult)
    written = model.output_maps[read.value.index]
    indices = defaultdict(lambda: AffineExpr.constant(0), zip(written.results, read.map.results))
    loops = (indices[AffineDimExpr(loop)] for loop in range(model.num_loops))
    return AffineMap(read.map.num_dims, 0, tuple(loops))
