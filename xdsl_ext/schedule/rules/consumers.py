"""The rules of the ops that fuse consumers."""

from xdsl.ir import Operation, SSAValue

from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.transform import consumers as ops
from xdsl_ext.rewrites.tiling.consumer import first_consumer, plan_consumer_fusion
from xdsl_ext.schedule.failures import DefiniteFailure
from xdsl_ext.schedule.registry import Results, rule
from xdsl_ext.schedule.state import State


def _only_loop(op: Operation, handle: SSAValue, state: State) -> Operation:
    if len(loops := state.ops(handle)) != 1:
        raise DefiniteFailure(error(op, f"requires exactly one loop (got {len(loops)})"))
    return loops[0]


def fuse_consumer(op: Operation, state: State) -> Results:
    consumers, *nest = map(state.ops, op.operands)
    loop, fused = _only_loop(op, op.operands[1], state), list[Operation]()
    with state.tracked(*nest) as loops:
        for consumer in dict.fromkeys(consumers):
            done = plan_consumer_fusion(consumer, loop).apply(state.rewriter)
            loop, fused = done.container, [*fused, *done.ops]
        return [fused, *(handle.entries for handle in loops)]


rule(ops.FuseConsumerOp)(fuse_consumer)
rule(ops.TestFuseConsumerOp)(fuse_consumer)


@rule(ops.TestFuseConsumerUsingSliceOp)
def fuse_consumer_using_slice(op: ops.TestFuseConsumerUsingSliceOp, state: State) -> Results:
    inserts = [insert for handle in op.slices for insert in state.ops(handle)]
    loop, fused = _only_loop(op, op.loops[0], state), list[Operation]()
    for _ in range(op.num_consumer_to_fuse.value.data):
        done = plan_consumer_fusion(first_consumer(inserts, loop), loop).apply(state.rewriter)
        loop, fused = done.container, [*fused, *done.ops]
    return [[], fused]
