"""What a producer passes when it moves down its block into a consumer."""

from collections.abc import Sequence
from itertools import takewhile

from xdsl.ir import Operation

from xdsl_ext.analysis.effects import Effect, effects
from xdsl_ext.analysis.memory import Memory


class PrecedingOps:
    """The ops before a consumer, and the consumer. Each is looked at once for all producers."""

    def __init__(self, consumer: Operation, memory: Memory) -> None:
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
