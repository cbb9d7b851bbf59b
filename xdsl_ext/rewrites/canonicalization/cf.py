"""The patterns of the `cf` dialect, which are xDSL's."""

from collections.abc import Iterator

from xdsl.dialects import cf
from xdsl.dialects.builtin import TensorType, UnrankedTensorType
from xdsl.ir import Block, Operation
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.transforms.canonicalization_patterns import cf as stock

from xdsl_ext.rewrites.canonicalization.patterns import canonical, declared_patterns


def _never_leaves(block: Block) -> bool:
    """Whether a block starts an endless path through blocks that only branch."""
    seen: set[Block] = set()
    while block not in seen and isinstance(branch := block.first_op, cf.BranchOp):
        seen.add(block)
        block = branch.successor
    return block in seen


def _unsafe(op: Operation) -> Iterator[type]:
    """The patterns that would never end on this op, or would change what it does."""
    if any(map(_never_leaves, op.successors)):
        yield stock.SimplifyPassThroughBr
        yield stock.SimplifyPassThroughCondBranch
        yield stock.SimplifyPassThroughSwitch
    if isinstance(op, cf.ConditionalBranchOp):  # An `arith.select` needs tensors of one shape.
        chosen = (a for a, b in zip(op.then_arguments, op.else_arguments) if a is not b)
        if any(isinstance(value.type, TensorType | UnrankedTensorType) for value in chosen):
            yield stock.SimplifyCondBranchIdenticalSuccessors
    keys = op.case_values.get_values() if isinstance(op, cf.SwitchOp) and op.case_values else ()
    if len(set(keys)) < len(keys):  # The first case counts, and hides the other.
        yield stock.DropSwitchCasesThatMatchDefault


@canonical(cf.AssertOp, cf.BranchOp, cf.ConditionalBranchOp, cf.SwitchOp)
def simplify_branch(op: Operation, rewriter: PatternRewriter) -> None:
    unsafe = tuple(_unsafe(op))
    for pattern in declared_patterns(type(op)):
        if not (rewriter.has_done_action or isinstance(pattern, unsafe)):
            pattern.match_and_rewrite(op, rewriter)
