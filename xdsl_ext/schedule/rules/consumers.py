"""The rules of the ops that fuse consumers."""

from xdsl.ir import Operation

from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.transform import consumers as ops
from xdsl_ext.rewrites.tiling.consumer import plan_consumer_fusion
from xdsl_ext.schedule.failures import DefiniteFailure
from xdsl_ext.schedule.registry import Results, rule
from xdsl_ext.schedule.state import State


def fuse_consumer(op: Operation, state: State) -> Results:
    consumers, *nest = map(state.ops, op.operands)
    if len(nest[0]) != 1:
        raise DefiniteFailure(error(op, f"requires exactly one loop (got {len(nest[0])})"))
    (loop,), fused = nest[0], list[Operation]()
    with state.tracked(*nest) as loops:
        for consumer in dict.fromkeys(consumers):
            done = plan_consumer_fusion(consumer, loop).apply(state.rewriter)
            loop, fused = done.container, [*fused, *done.ops]
        return [fused, *(handle.entries for handle in loops)]


rule(ops.FuseConsumerOp)(fuse_consumer)
rule(ops.TestFuseConsumerOp)(fuse_consumer)
