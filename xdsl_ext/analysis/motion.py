"""Which ops may move to another block, where they may run more often or less."""

from xdsl.ir import Operation
from xdsl.traits import (
    ConditionallySpeculatable,
    HasParent,
    IsTerminator,
    RecursivelySpeculatable,
    SymbolOpInterface,
)

from xdsl_ext.analysis.effects import is_pure
from xdsl_ext.dialects.interfaces import FixedBody, lookup


def belongs_to_parent(op: Operation) -> bool:
    """Whether the op around `op` is a part of its meaning."""
    return bool(lookup(op, HasParent)) or has_fixed_body(op.parent_op())


def has_fixed_body(op: Operation | None) -> bool:
    """Whether the region of `op` describes it, rather than holds ops that are run in turn."""
    return bool(lookup(op, FixedBody))


def is_movable(op: Operation) -> bool:
    """Whether `op` means the same in any block that can see its operands."""
    is_bound = op.has_trait(IsTerminator) or op.has_trait(SymbolOpInterface)
    return is_pure(op) and not is_bound and not belongs_to_parent(op)


def is_speculatable(op: Operation) -> bool:
    """Whether a movable op is defined on all operands, so that it may run where it did not."""
    return all(map(_is_total, op.walk()))


def _is_total(op: Operation) -> bool:
    """Leaves out the ops in its regions, of which xDSL's trait would not see the models."""
    trait = lookup(op, ConditionallySpeculatable)
    return isinstance(trait, RecursivelySpeculatable) or bool(trait and trait.is_speculatable(op))
