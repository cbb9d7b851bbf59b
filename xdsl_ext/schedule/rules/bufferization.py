"""The rule of the transform op that bufferises."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from xdsl_ext.dialects.transform.bufferization import LayoutMap, OneShotBufferizeOp
from xdsl_ext.rewrites.bufferization import Options, bufferize
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.schedule.invalidation import contents
from xdsl_ext.schedule.registry import Results, rule_per_target
from xdsl_ext.schedule.state import State


@rule_per_target(OneShotBufferizeOp)
def one_shot_bufferize(op: OneShotBufferizeOp, target: Operation, state: State) -> Results:
    if not isinstance(target, ModuleOp | FuncOp):
        raise Refusal(target, "expected module or function target")
    layout = op.function_boundary_type_conversion
    if layout is not None and layout.value.data != LayoutMap.IdentityLayoutMap:
        raise Refusal(op, "the only layout at a function boundary is 'IdentityLayoutMap'")
    if op.test_analysis_only:
        raise Refusal(op, "there is no analysis to show apart from the rewrite")
    options = Options(
        function_boundaries=bool(op.bufferize_function_boundaries),
        allow_unknown_ops=bool(op.allow_unknown_ops),
        linalg_copy=op.memcpy_op.data == "linalg.copy",
    )
    before = contents([target])
    bufferize(target, options)
    for gone in before - contents([target]):
        state.rewriter.follow(gone, None)
    state.rewriter.has_done_action = True
    return [[target]]
