"""Where the loop view may show a new tensor or vector as an update of an old one."""

from xdsl.ir import Block, Operation, SSAValue

from xdsl_ext.dialects.interfaces import ShapeQuery, lookup
from xdsl_ext.dialects.scf.forall import InParallelOp
from xdsl_ext.dialects.vector import MaskOp
from xdsl_ext.viewing.places import is_store, place_of

WRAPPERS = InParallelOp, MaskOp
"""The view shows the ops inside these as if they stood in their place."""


def block_of(op: Operation) -> Block | None:
    parent = op.parent_op()
    return parent.parent if isinstance(parent, WRAPPERS) else op.parent


def uses_of(value: SSAValue) -> list[Operation]:
    """The ops that need the elements of a value."""
    return [use.operation for use in value.uses if not lookup(use.operation, ShapeQuery)]


class Updates:
    """Two values may share a name if the view mentions the first no later than the second is made.

    It mentions a value wherever it spells an expression that was made from it.
    """

    def __init__(self, root: Operation) -> None:
        self._positions = {op: n for n, op in enumerate(root.walk())}
        self._last: dict[SSAValue, int] = {}
        self._sources: dict[SSAValue, set[SSAValue]] = {}
        self.owned: set[SSAValue] = set()
        """The values that are spelled as a name, or as a part that nothing else looks at."""

    def _last_mention(self, value: SSAValue) -> int:
        if value not in self._last:
            users = (self._positions.get(user, 0) for user in uses_of(value))
            self._last[value] = max(users, default=0)
        return self._last[value]

    def sources(self, value: SSAValue) -> set[SSAValue]:
        """The value, and those that its spelling mentions."""
        return {value, *self._sources.get(value, ())}

    def mentions(self, value: SSAValue, *others: SSAValue) -> None:
        """Note that the spelling of `value` holds those of the others."""
        self._sources[value] = {source for other in others for source in self.sources(other)}
        for source in self._sources[value]:
            self._last[source] = max(self._last_mention(source), self._last_mention(value))

    def may_overwrite(self, value: SSAValue, op: Operation) -> bool:
        is_here = _home(value) is block_of(op) and value in self.owned
        return is_here and self._last_mention(value) <= self._positions[op]

    def take_over(self, value: SSAValue, old: SSAValue) -> None:
        self.owned.add(value)
        self.mentions(value, *self._sources.get(old, set()) & self.owned)

    def is_put_back(self, slice: Operation) -> bool:
        """Whether the array's only other use is to have this very part replaced."""
        array = slice.operands[0]
        if array not in self.owned or _home(array) is not block_of(slice):
            return False
        others = [user for user in uses_of(array) if user is not slice]
        return len(others) == 1 and is_store(others[0]) and place_of(others[0]) == place_of(slice)


def _home(value: SSAValue) -> Block | None:
    return value.owner if isinstance(value.owner, Block) else block_of(value.owner)
