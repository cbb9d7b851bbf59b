"""Where ops and values stand relative to each other, without scanning their whole block."""

from collections.abc import Iterator

from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsolatedFromAbove


def precedes(a: Operation, b: Operation) -> bool:
    """Whether `a` comes before `b` in their block. It costs the distance between them."""
    later, earlier = a.next_op, a.prev_op
    while later is not None and earlier is not b:
        if later is b:
            return True
        later, earlier = later.next_op, earlier and earlier.prev_op
    return False


def follows(op: Operation, earlier: Operation) -> bool:
    """Whether `op`, or an op around it, comes after `earlier` in the block of `earlier`."""
    peer = earlier.parent and earlier.parent.find_ancestor_op_in_block(op)
    return peer is not None and precedes(earlier, peer)


def is_visible(value: SSAValue, at: Operation) -> bool:
    """Whether `value` is known to be defined before `at`, so that `at` could use it."""
    owner = value.owner
    home = owner if isinstance(owner, Block) else owner.parent
    op: Operation | None = at
    while op is not None and op.parent is not None:
        if op.parent is home:
            return isinstance(owner, Block) or precedes(owner, op)
        if op.parent.parent is not None and op.parent.parent.first_block is home:
            return True  # The entry block comes before every other.
        op = op.parent_op()
        if op is not None and op.has_trait(IsolatedFromAbove, value_if_unregistered=False):
            break
    return False


def outside_uses(op: Operation) -> Iterator[tuple[Operation, SSAValue]]:
    """Each use, by `op` or by an op inside it, of a value that is defined outside `op`."""
    for user in op.walk():
        yield from ((user, value) for value in user.operands if not op.is_ancestor(value.owner))
