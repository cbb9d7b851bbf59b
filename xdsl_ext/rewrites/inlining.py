"""Inlining: a copy of the body of a function in place of a call."""

from dataclasses import dataclass

from xdsl.dialects import affine, func, scf
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.calls import CallGraph
from xdsl_ext.diagnostics import name_of
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.scopes import lower_for_lack_of_symbols

MAX_OPS = 100_000
"""Inlining can double a function at each level of calls, so a larger one is not copied."""


@dataclass(frozen=True)
class Inlining:
    call: Operation
    callee: func.FuncOp

    def apply(self, rewriter: PatternRewriter) -> list[Operation]:
        """Returns the new ops, with those inside them."""
        call, body = self.call, self.callee.body.clone()
        for argument, value in zip(body.blocks[0].args, call.operands):
            argument.replace_all_uses_with(value)
        for argument in reversed(body.blocks[0].args):
            body.blocks[0].erase_arg(argument)
        if len(body.blocks) == 1 and isinstance(end := body.block.last_op, func.ReturnOp):
            results = list(end.operands)
            body.block.erase_op(end)
            ops = [body.block.detach_op(op) for op in list(body.block.ops)]
        else:
            for block in body.blocks:
                if isinstance(end := block.last_op, func.ReturnOp):
                    block.add_op(scf.YieldOp(*end.operands))
                    block.erase_op(end)
            ops = [scf.ExecuteRegionOp(call.result_types, body)]
            results, ops[0].location = ops[0].results, call.location
        applies = _applied_to(call)
        rewriter.insert(ops, InsertPoint.before(call))
        rewriter.replace(call, (), results)
        new = [inner for op in ops for inner in op.walk()]
        lower_for_lack_of_symbols([*new, *applies], rewriter)
        return new


def _applied_to(call: Operation) -> list[Operation]:
    """The `affine.apply` that depend on its results, which may turn out to be counters."""
    ops = [call]
    for op in ops:
        users = dict.fromkeys(use.operation for result in op.results for use in result.uses)
        ops += (user for user in users if isinstance(user, affine.ApplyOp) and user not in ops)
    return ops[1:]


def plan_inlining(call: Operation, calls: CallGraph) -> Inlining:
    if not isinstance(call, func.CallOp):
        raise Refusal(call, f"expected a 'func.call', not '{name_of(call)}'")
    if (callee := calls.callee(call)) is None:
        raise Refusal(call, f"{call.callee} has no body")
    if any(op.get_attr_or_prop("no_inline") is not None for op in (call, callee)):
        raise Refusal(call, f"{call.callee} is marked 'no_inline'")
    if calls.is_recursive(callee):
        raise Refusal(call, f"{call.callee} may call itself")
    if _size(callee) > MAX_OPS:
        raise Refusal(call, f"{call.callee} has more than {MAX_OPS:,} ops")
    return Inlining(call, callee)


def inline_calls(module: ModuleOp, ratio: float) -> list[Refusal]:
    """Inline each callee that has at most `ratio` times the ops of its caller. Says why not others.

    Callers come first, so that a chain of calls is copied once and not at each of its links.
    """
    calls, refusals = CallGraph(module), list[Refusal]()
    functions = [op for op in module.walk() if isinstance(op, func.FuncOp)]
    private = {
        op
        for op in functions
        if op.sym_visibility == StringAttr("private") and not op.is_declaration
    }
    live = list[Operation]([module, *(op for op in functions if op not in private)])
    for root in live:
        pending, size = _own_ops(root), _size(root)
        for op in pending:
            if isinstance(op, func.CallOp) and (callee := calls.callee(op)):
                try:
                    if _size(callee) > ratio * size:
                        raise Refusal(op, f"{op.callee} is larger than the threshold allows")
                    if len(pending) > size + MAX_OPS:
                        raise Refusal(op, f"its caller has grown by {MAX_OPS:,} ops")
                    pending += plan_inlining(op, calls).apply(PatternRewriter(op))
                    continue
                except Refusal as refusal:
                    refusals.append(refusal)
            for symbol in private.intersection(calls.symbols_in(op)):
                private.remove(symbol)
                live.append(symbol)
    for function in private:
        PatternRewriter(function).erase(function)
    return refusals


def _size(op: Operation) -> int:
    return sum(1 for _ in op.walk())


def _own_ops(root: Operation) -> list[Operation]:
    """The root and the ops in it, but for those in other functions."""
    ops = [root]
    for op in ops:
        inner = (each for region in op.regions for block in region.blocks for each in block.ops)
        ops += (each for each in inner if not isinstance(each, func.FuncOp))
    return ops
