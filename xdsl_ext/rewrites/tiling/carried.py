"""Tensors that a loop nest updates box by box.

If no two iterations share an element, then what an iteration reads from the carried tensor
is still the initial value. A producer may then be computed in the box, and into the box.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from xdsl.dialects import tensor
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from xdsl_ext.analysis.loops import Loop
from xdsl_ext.analysis.slices import Box, box_of
from xdsl_ext.dialects.mixed import Slice
from xdsl_ext.dialects.scf import ForallOp
from xdsl_ext.dialects.tensor import ParallelInsertSliceOp
from xdsl_ext.rewrites.tiling.partition import is_disjoint


@dataclass(frozen=True)
class CarriedTensor:
    """A tensor of which each iteration reads and writes only one box."""

    nest: Sequence[Loop]
    operand: int
    """Which operand of the outermost loop it starts from."""
    argument: BlockArgument
    """What stands for it in the innermost loop."""
    box: Box
    reads: Sequence[tensor.ExtractSliceOp]
    write: tensor.InsertSliceOp | ParallelInsertSliceOp

    @property
    def init(self) -> SSAValue:
        return self.nest[0].op.operands[self.operand]

    def can_hold(self, part: tensor.ExtractSliceOp) -> bool:
        """Whether the slice `part` may be computed in the box.

        Not if it may be bound for another carried tensor: once bufferized, the update of this one
        could overwrite it on the way.
        """
        is_alone = all(len(loop.carried) == 1 for loop in self.nest)
        is_for_this = is_alone or part in self.reads or part.result is self.write.source
        return is_for_this and self.argument.block.is_ancestor(part)


def carried_from(op: Operation, inits: Collection[SSAValue]) -> list[CarriedTensor]:
    """The tensors that `op`, if it is a loop, starts from one of `inits` and updates box by box."""
    if (loop := Loop.of(op)) is None:
        return []
    found = (updated_by_box(loop, n) for n, init in enumerate(loop.inits) if init in inits)
    return [each for each in found if each and is_disjoint(each.box, each.nest)]


def updated_by_box(loop: Loop, position: int) -> CarriedTensor | None:
    """None unless each iteration reads and writes one box. The boxes may yet overlap."""
    nest, argument = [loop], loop.carried[position]
    while inner := _inner_iter_arg(nest[-1], argument):
        nest.append(inner[0])
        argument = inner[1]
    users = _users(argument)
    reads = [user for user in users if isinstance(user, tensor.ExtractSliceOp)]
    match [user for user in users if user not in reads]:
        case [ParallelInsertSliceOp() as write] if write.dest is argument:
            pass
        case [tensor.InsertSliceOp() as write] if write.dest is argument:
            if not _is_yielded(nest[-1], write.result, argument):
                return None
        case _:
            return None
    box, lists = box_of(write), Slice.of(write)
    if all(Slice.of(read) == lists or box_of(read) == box for read in reads):
        return CarriedTensor(nest, loop.first_init + position, argument, box, reads, write)
    return None


def _users(value: SSAValue) -> list[Operation]:
    """The ops that use a tensor for more than its shape."""
    return [use.operation for use in value.uses if not isinstance(use.operation, tensor.DimOp)]


def _is_yielded(loop: Loop, value: OpResult, argument: BlockArgument) -> bool:
    """Whether the one use of `value` is to be the next value of `argument`."""
    use = value.get_unique_use()
    if use is None or isinstance(loop.op, ForallOp):
        return False
    return use.operation is loop.terminator and loop.carried[use.index] is argument


def _inner_iter_arg(loop: Loop, argument: BlockArgument) -> tuple[Loop, BlockArgument] | None:
    """The inner loop that does all the work on a carried tensor, and its argument for it."""
    match _users(argument):
        case [user] if (inner := Loop.of(user)) and argument in inner.inits:
            position = inner.inits.index(argument)
            if _is_yielded(loop, user.results[position], argument):
                return inner, inner.carried[position]
        case _:
            pass
    return None
