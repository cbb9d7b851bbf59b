"""Which producers can be computed in the body of a consumer, and at which of their indices."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeAlias

from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Block, Operation, OpResult, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
)

from xdsl_ext.analysis.effects import READ, Effect, effects
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.dialects.linalg import GenericOp, ReduceOp
from xdsl_ext.dialects.linalg.model import Structured, shape_of
from xdsl_ext.rewrites.elementwise.access import (
    Access,
    accesses,
    output_accesses,
    sizes_agree,
    static_sizes,
    visit_count,
)
from xdsl_ext.rewrites.refusal import Refusal

_Use: TypeAlias = tuple[Operation, int]


@dataclass(frozen=True)
class Options:
    named: bool = False
    """Whether named ops take part, apart from fills, contractions, convolutions and poolings."""
    multi_use: bool = False
    """Whether a producer with other users is fused, so that the fused op gives its results too."""
    no_recompute: bool = False
    """Whether a producer stays if its elements would be computed more than once."""

    def admits(self, model: Structured) -> bool:
        return isinstance(model.op, GenericOp) or (self.named and _is_simple(model))

    def check(self, model: Structured, role: str) -> None:
        if not self.admits(model):
            hint = ", which takes the option 'fuse-named'" if _is_simple(model) else ""
            raise Refusal(model.op, f"the {role} is a '{model.op.name}'{hint}")


def on_tensors(op: Operation | Block) -> Structured | None:
    """The model of a structured op on tensors; None for anything else."""
    model = Structured.of(op)
    return model if model is not None and model.on_tensors else None


def is_contraction(model: Structured) -> bool:
    """Whether a named op is one that libraries and schedules look for, such as a matmul."""
    return bool(model.reduction_loops) and not isinstance(model.op, GenericOp | ReduceOp)


def is_copy(model: Structured) -> bool:
    """Whether an op only moves the elements of one input, as a transpose or a broadcast does."""
    body = model.body
    is_bare = len(model.inputs) == 1 and body.first_op is body.last_op
    return is_bare and model.yielded == body.args[:1] and not model.reduction_loops


def _is_simple(model: Structured) -> bool:
    return not is_contraction(model) and not isinstance(model.op, FillOp)


@dataclass(frozen=True)
class FusedProducer:
    """A producer, as seen from the loops of the consumer."""

    model: Structured
    loops: AffineMap
    """From the consumer's indices to the producer's."""
    operands: dict[int, Access]
    """The operands that the body reads or that receive a kept result, by position."""
    kept: dict[int, OpResult]
    """The results that ops outside the group use, by the position of their operand."""


class _Candidate:
    def __init__(self, model: Structured) -> None:
        self.model = model
        self.reads: dict[Access, None] = {}
        """How the group reads the results."""
        self._absorbed: set[_Use] = set()
        self._found: dict[_Use, SSAValue] = {}
        self._unseen = (((u.operation, u.index), r) for r in model.op.results for u in r.uses)

    def absorb(self, use: _Use) -> None:
        self._absorbed.add(use)
        self._found.pop(use, None)

    def other_uses(self) -> Iterator[tuple[_Use, SSAValue]]:
        """The uses that fusing the group does not remove. Often the first is all that is asked."""
        yield from self._found.items()
        for use, result in self._unseen:
            if use not in self._absorbed:
                self._found[use] = result
                yield use, result


class FusionGroup:
    """A consumer with all that can be fused into it. Finding them changes nothing."""

    def __init__(
        self,
        consumer: Structured,
        options: Options,
        siblings: Iterable[tuple[Structured, AffineMap]] = (),
    ) -> None:
        """`siblings` are earlier ops to take in too, with their indices from the consumer's."""
        options.check(consumer, "consumer")
        self.consumer = consumer
        self.members: dict[Operation, FusedProducer] = {}
        """Each producer comes after its users."""
        self.refused: dict[Operation, Refusal] = {}
        self.reads: list[Access] = []
        """How the results of the members are read, which may be all that bounds a loop."""
        self._options = options
        self._candidates: dict[Operation, _Candidate] = {}
        self.memory = MemoryAnalysis(consumer.op)
        self._preceding = _PrecedingOps(consumer.op, self.memory)
        self._sizes = static_sizes(accesses(consumer))
        self._pending: list[_Candidate] = []
        for model, loops in siblings:
            self._pending.append(self._candidates.setdefault(model.op, _Candidate(model)))
            self._pending[-1].reads[
                Access(model.op.results[0], model.output_maps[0].compose(loops))
            ] = None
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
        candidate.absorb((user, position))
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

    def _plan(self, candidate: _Candidate) -> FusedProducer:
        model, op = candidate.model, candidate.model.op
        if model.reduction_loops:
            raise Refusal(op, "the producer has a reduction loop")
        self._options.check(model, "producer")
        _check_outputs(model)
        loops, *others = {producer_iteration(model, read) for read in candidate.reads}
        if others:
            raise Refusal(op, "the producer is read at more than one index in each iteration")
        if self._options.no_recompute and not is_copy(model) and self._repeats(loops):
            raise Refusal(op, "the consumer reads each element of the producer more than once")
        self._check_other_uses(candidate, loops)
        first = len(model.inputs)
        wanted = {result for _, result in candidate.other_uses()}
        kept = {first + result.index: result for result in op.results if result in wanted}
        operands = {
            position: self._compose(op, access, loops)
            for position, access in enumerate(accesses(model))
            if model.reads(position) or position in kept
        }
        if not sizes_agree(self._sizes | static_sizes(operands.values())):
            raise Refusal(op, "the static sizes of the producer and the consumer disagree")
        self._check_effects(op, loops)  # Last, since it may assume that arguments are distinct.
        return FusedProducer(model, loops, operands, kept)

    def _repeats(self, loops: AffineMap) -> bool:
        """Whether two iterations of the consumer may need the same one of a producer."""
        extents = enumerate(self.consumer.static_extents)
        return any(n != 1 and AffineDimExpr(loop) not in loops.results for loop, n in extents)

    def _check_other_uses(self, candidate: _Candidate, loops: AffineMap) -> None:
        op = candidate.model.op
        for (user, _), _ in candidate.other_uses():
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
        if is_seen and visit_count(model, output) != 1:
            reason = f"the producer does not write each element of result #{result.index} once"
            raise Refusal(model.op, reason)


def producer_iteration(model: Structured, read: Access) -> AffineMap:
    """From the indices of the reader to the iteration that wrote the element."""
    assert isinstance(read.value, OpResult)
    written = model.output_maps[read.value.index]
    indices = defaultdict(lambda: AffineExpr.constant(0), zip(written.results, read.map.results))
    loops = (indices[AffineDimExpr(loop)] for loop in range(model.num_loops))
    return AffineMap(read.map.num_dims, 0, tuple(loops))


class _PrecedingOps:
    """The ops before a consumer, and the consumer. Each is looked at once for all producers."""

    def __init__(self, consumer: Operation, memory: MemoryAnalysis) -> None:
        self._memory = memory
        self._ops = [consumer]
        self._distances = {consumer: 0}
        self._scanned = 0
        self._effects: dict[object, tuple[int, Effect]] = {}
        """The nearest effect of each kind on each buffer, with its distance."""

    def uses_too_early(self, producer: Operation, user: Operation) -> bool:
        """Whether a user of the producer would come too early for the fused op's results."""
        self._distance(producer)
        assert producer.parent is not None
        return producer.parent.find_ancestor_op_in_block(user) in self._distances

    def conflict(self, producer: Operation, own: Sequence[Effect]) -> tuple[Effect, Effect] | None:
        """An effect of the producer, and one that it must not pass."""
        limit = self._distance(producer)
        for distance in range(self._scanned, limit):
            for effect in effects(self._ops[distance]):
                self._effects.setdefault((effect.kind, effect.target), (distance, effect))
        self._scanned = max(self._scanned, limit)
        passed = takewhile(lambda entry: entry[0] < limit, self._effects.values())
        return self._memory.conflict(own, (effect for _, effect in passed))

    def _distance(self, producer: Operation) -> int:
        while producer not in self._distances and (op := self._ops[-1].prev_op) is not None:
            self._distances[op] = len(self._ops)
            self._ops.append(op)
        return self._distances.get(producer, len(self._ops))
