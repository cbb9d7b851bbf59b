"""When a value is dead, and so when a tensor can be updated in place.

A tensor and its views are aliases. An op may overwrite a tensor if no alias is live after it,
which is decided here, and if the array is writeable, which is seen when the op runs: arguments and
constants are read-only arrays.
"""

from collections import Counter, defaultdict

from xdsl.ir import Block, Operation, OpResult, SSAValue

from xdsl_ext.calling.dtypes import MEMREFS, TENSORS

VIEWS = frozenset(
    f"tensor.{name}"
    for name in ("cast", "collapse_shape", "expand_shape", "extract_slice", "reshape")
)
"""The ops whose result may share memory with their first operand. No other tensor result does."""

_RUN_ONCE = frozenset(
    {
        "affine.if",
        "memref.alloca_scope",
        "scf.execute_region",
        "scf.if",
        "scf.index_switch",
        "vector.mask",
    }
)
"""The ops in which a value from outside can meet its last use."""

_UPDATES = frozenset(
    {
        "affine.for",
        "scf.for",
        "scf.forall",
        "tensor.insert",
        "tensor.insert_slice",
        "vector.transfer_write",
    }
)


def is_tensor(value: SSAValue) -> bool:
    return isinstance(value.type, TENSORS)


def is_memref(value: SSAValue) -> bool:
    return isinstance(value.type, MEMREFS)


def is_writeable(tensor: SSAValue) -> bool:
    """Whether this is known beforehand: an update made the array, or a `for` loop carries it."""
    if isinstance(tensor, OpResult):
        return tensor.op.name in _UPDATES
    return (loop := tensor.owner.parent_op()) is not None and loop.name in ("affine.for", "scf.for")


def _block_of(value: SSAValue) -> Block | None:
    return value.owner if isinstance(value.owner, Block) else value.owner.parent


class _Uses:
    """The last uses of some values, where an op also uses whatever its regions use."""

    def __init__(self) -> None:
        self.last: dict[tuple[SSAValue, Block | None], Operation] = {}
        self.count = Counter[tuple[SSAValue, Operation]]()
        self.escaping = set[SSAValue]()
        """Used in another block of their region, so that no use is known to be the last."""

    def add(self, value: SSAValue, user: Operation | None) -> None:
        """Uses must come in program order."""
        block = _block_of(value)
        while user is not None:
            self.last[value, user.parent] = user
            self.count[value, user] += 1
            if user.parent is block:
                return
            user = user.parent_op()
        self.escaping.add(value)

    def final(self, value: SSAValue) -> Operation | None:
        """The last user in the value's own block."""
        return None if value in self.escaping else self.last.get((value, _block_of(value)))


class Liveness:
    """The lifetimes of the tensors and memrefs that are defined inside `scope`."""

    def __init__(self, scope: Operation):
        self.scope = scope
        ops = list(scope.walk())
        self._position = {op: position for position, op in enumerate(ops)}
        self._values, self._aliases = _Uses(), _Uses()
        self._bases: dict[SSAValue, SSAValue] = {}
        for op in ops:
            for value in op.operands:
                if is_tensor(value) or is_memref(value):
                    self._values.add(value, op)
        for op in ops:
            for value in filter(is_tensor, op.operands):
                self._aliases.add(self._base(value), op)

    def _base(self, value: SSAValue) -> SSAValue:
        """The tensor of which this one is a view, or else itself."""
        chain: list[SSAValue] = []
        while value not in self._bases and self._is_view(value):
            assert isinstance(value, OpResult)
            chain.append(value)
            value = value.op.operands[0]
        base = self._bases.get(value, value)
        self._bases.update(dict.fromkeys(chain, base))
        return base

    def _is_view(self, value: SSAValue) -> bool:
        return (
            isinstance(value, OpResult) and value.op.name in VIEWS and not self.is_copied(value.op)
        )

    def is_copied(self, op: Operation) -> bool:
        """Whether this is a slice that outlives an update of its source.

        A copy of the slice then saves a copy of the whole source.
        """
        if op.name != "tensor.extract_slice":
            return False
        update = self._values.last.get((op.operands[0], op.parent))
        if update is None or update.name not in _UPDATES or op.operands[0] not in update.operands:
            return False
        end = self._values.final(op.results[0])
        return end is not None and self._position[end] >= self._position[update]

    def may_overwrite(self, op: Operation, tensor: SSAValue) -> bool:
        """Whether nothing can see the memory of this operand, apart from that one use by `op`."""
        base, uses = self._base(tensor), self._aliases
        if base in uses.escaping or uses.count[base, op] != 1:
            return False
        while op is not self.scope and uses.last[base, op.parent] is op:
            if op.parent is _block_of(base):
                return True
            parent = op.parent_op()
            assert parent is not None
            if parent.name not in _RUN_ONCE or any(len(r.blocks) > 1 for r in parent.regions):
                break
            op = parent
        return False

    def releases(self, block: Block) -> dict[Operation, list[SSAValue]]:
        """The values of this block that are dead after each of its ops."""
        dead = defaultdict[Operation, list[SSAValue]](list)
        defined = [(arg, block.first_op) for arg in block.args]
        defined += [(result, op) for op in block.ops for result in op.results]
        for value, start in defined:
            is_array = is_tensor(value) or is_memref(value)
            if start and is_array and value not in self._values.escaping:
                dead[self._values.final(value) or start].append(value)
        return dead
