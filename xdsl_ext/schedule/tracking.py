"""The rewriter through which rules change the payload, so that handles stay current."""

from collections.abc import Sequence
from functools import partial
from itertools import product

from xdsl.dialects import builtin, func, memref, tensor
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint
from xdsl.traits import ConstantLike

from xdsl_ext.diagnostics import error, name_of
from xdsl_ext.dialects.transform.marks import SILENCE_TRACKING_FAILURES
from xdsl_ext.dialects.transform.regions import ancestors
from xdsl_ext.schedule.failures import SilenceableFailure
from xdsl_ext.schedule.handles import Handle, HandleIndex
from xdsl_ext.schedule.invalidation import values_of
from xdsl_ext.schedule.undo_log import UndoLog

_LOST = "tracking listener failed to find replacement op during application of this transform op"
_CASTS = (
    builtin.UnrealizedConversionCastOp,
    memref.CastOp,
    tensor.CastOp,
    tensor.CollapseShapeOp,
    tensor.ExpandShapeOp,
    tensor.ReshapeOp,
)


class TrackingRewriter(PatternRewriter):
    """Handles follow an op that is replaced, and drop one that is erased.

    `replace` is followed to the op of the same name, or the constant, that defines all of the new
    values, behind casts if need be; where there are none, to the last op inserted before it.
    An op that is moved keeps its handles, so to rebuild a loop, move its body and replace it.
    """

    def __init__(self, index: HandleIndex, undo_log: UndoLog):
        super().__init__(InsertPoint.at_end(Block()))
        self._index = index
        self._undo_log = undo_log
        self._newest: Operation | None = None
        self.lost: list[tuple[Operation, list[Handle]]] = []
        """The replaced ops that could not be followed, with the handles that listed them."""
        self.operation_insertion_handler.append(self._inserted)
        self.operation_modification_handler.append(self._modified)
        self.operation_replacement_handler.append(self._replaced)
        self.operation_removal_handler.append(self._erased)

    def follow(self, old: Operation | SSAValue, new: Operation | SSAValue | None) -> None:
        """Make the handles to `old` list `new` instead, or drop it if `new` is None."""
        if old is not new and self._index.holders(old):
            self._undo_log.record(self._index.replace(old, new))

    def check_none_lost(self, transform: Operation) -> None:
        """Fail if a later transform op uses a handle that `transform` could not keep current."""
        if SILENCE_TRACKING_FAILURES in transform.attributes:
            return
        for replaced, holders in self.lost:
            for handle in holders:
                if handle.value and not handle.invalidated and _used_after(handle.value, transform):
                    raise SilenceableFailure(
                        error(transform, _LOST)
                        .note(
                            handle.value,
                            "replacement is required because this handle must be updated",
                        )
                        .note(replaced, "[0] replaced op")
                    )

    def _inserted(self, op: Operation) -> None:
        self._newest = op
        if self._undo_log.is_open and not self._undo_log.covers(op):
            self._undo_log.record(lambda: _discard(op))

    def _modified(self, op: Operation) -> None:
        """A rewrite may mark the arguments of a function that lies outside what has been saved."""
        if self._undo_log.is_open and isinstance(op, func.FuncOp):
            self._undo_log.record(partial(setattr, op, "arg_attrs", op.arg_attrs))

    def _replaced(self, op: Operation, values: Sequence[SSAValue | None]) -> None:
        for result, value in zip(op.results, values, strict=True):
            self.follow(result, value)
        if holders := list(self._index.holders(op)):
            if any(values):
                successor = _successor(op, values)
            else:
                newest = self._newest
                is_new = (
                    newest is not None and newest is op.prev_op and name_of(newest) == name_of(op)
                )
                successor = newest if is_new else None
            if successor is None:
                self.lost.append((op, holders))
            self.follow(op, successor)

    def _erased(self, op: Operation) -> None:
        for nested in op.walk():
            for entry in (nested, *values_of(nested)):
                self.follow(entry, None)


def _successor(op: Operation, values: Sequence[SSAValue | None]) -> Operation | None:
    owners = {_behind_casts(op, value) for value in values if value is not None}
    if len(owners) != 1 or not isinstance(owner := owners.pop(), Operation):
        return None
    if name_of(owner) == name_of(op) or owner.has_trait(ConstantLike, value_if_unregistered=False):
        return owner
    return None


def _behind_casts(op: Operation, value: SSAValue) -> Operation | Block:
    while isinstance(owner := value.owner, _CASTS) and owner.operands and owner.name != op.name:
        value = owner.operands[0]
    return owner


def _used_after(handle: SSAValue, transform: Operation) -> bool:
    def is_earlier(user: Operation) -> bool:
        pairs = product([user, *ancestors(user)], [transform, *ancestors(transform)])
        return user is transform or any(a.is_before_in_block(b) for a, b in pairs)

    return not all(is_earlier(use.operation) for use in handle.uses)


def _discard(op: Operation) -> None:
    if op.parent is not None:
        op.detach()
        op.drop_all_references()
