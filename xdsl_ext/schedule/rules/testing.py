"""The rules of the `transform.test_*` ops."""

from itertools import islice
from typing import cast

from xdsl.dialects.builtin import IntegerAttr, StringAttr, UnregisteredOp, i32
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from xdsl_ext.diagnostics import emit, error, name_of, remark
from xdsl_ext.dialects.transform import testing
from xdsl_ext.dialects.transform.regions import YieldOp
from xdsl_ext.schedule.failures import SilenceableFailure
from xdsl_ext.schedule.handles import Entry
from xdsl_ext.schedule.registry import Results, pattern_set, rule, rule_per_target
from xdsl_ext.schedule.rules.matching import single_op
from xdsl_ext.schedule.state import State

rule(testing.ConsumeOp)(lambda op, state: None)
rule_per_target(testing.ConsumeEachOp)(lambda op, target, state: None)
rule(testing.SelfOrForwardOp)(lambda op, state: [state.ops(op.input) if op.input else [op]])
rule(testing.CopyOp)(lambda op, state: [state.payload(op.input)])
rule(testing.ReverseOp)(lambda op, state: [state.payload(op.input)[::-1]])
rule(testing.SelfOperandOp)(lambda op, state: [[op.input]])
rule(testing.EmptyOp)(lambda op, state: [[]])
rule(testing.ProduceParamOp)(lambda op, state: [[op.attr]])
rule_per_target(testing.OneResultOp)(lambda op, target, state: [[target]])
rule_per_target(testing.TwoResultsOp)(lambda op, target, state: [[target], [target]])
rule_per_target(testing.EmptyAndFullOp)(lambda op, target, state: [[], [target]])


@rule_per_target(testing.FirstResultOp)
def first_result(op: testing.FirstResultOp, target: Operation, state: State) -> Results:
    return [[target]] if target is state.ops(op.target)[0] else []


for _null in (testing.NullOp, testing.NullValueOp, testing.NullParamOp):
    rule(_null)(lambda op, state: [[cast(Entry, None)]])


@rule_per_target(testing.InvalidIROp)
def invalid_ir(op: testing.InvalidIROp, target: Operation, state: State) -> Results:
    for block in islice(target.walk_blocks(), 1):
        terminator = YieldOp()
        terminator.location = target.location
        state.rewriter.insert(terminator, InsertPoint.at_start(block))


@rule(testing.RemarkOp)
def emit_remark(op: testing.RemarkOp, state: State) -> Results:
    emit(remark(op, f"applying transformation {op.message or ''}".rstrip()))


@rule_per_target(testing.MixedSuccessOp)
def mixed_success(op: testing.MixedSuccessOp, target: Operation, state: State) -> Results:
    if "target_me" not in target.attributes:
        raise SilenceableFailure(
            error(op, "failed to apply").note(target, "when applied to this op")
        )


def _check_kind(op: testing.OpKindOp, state: State, phrase: str) -> None:
    if (name := name_of(single_op(op, op.target, state))) != op.op_kind.data:
        message = f"op expected the operand to be {phrase} a payload op of kind {op.op_kind.data}"
        raise SilenceableFailure(error(op, f"{message} got {name}"))


@rule(testing.ConsumeOfKindOp)
def consume_of_kind(op: testing.ConsumeOfKindOp, state: State) -> Results:
    _check_kind(op, state, "associated")
    emit(remark(op, "succeeded"))


@rule(testing.SucceedIfKindOp)
def succeed_if_kind(op: testing.SucceedIfKindOp, state: State) -> Results:
    _check_kind(op, state, "associated with")


@rule(testing.RemarkAndEraseOp)
def remark_and_erase(op: testing.RemarkAndEraseOp, state: State) -> Results:
    emit(remark(op, op.remark.data))
    with state.tracked(state.ops(op.target)) as (targets,):
        for target in (entry for entry in targets.slots if isinstance(entry, Operation)):
            if any(result.first_use for result in target.results) or state.holds_schedule(target):
                raise SilenceableFailure(error(op, "cannot erase an op that has uses"))
            state.rewriter.erase(target)
    if op.fail_after_erase:
        raise SilenceableFailure(error(op, "silenceable error"))


@rule_per_target(testing.ResultValueOp)
def result_value(op: testing.ResultValueOp, target: Operation, state: State) -> Results:
    if not 0 <= (number := op.number.value.data) < len(target.results):
        raise SilenceableFailure(error(op, f"payload has no result #{number}"))
    return [[target.results[number]]]


@rule_per_target(testing.ArgumentValueOp)
def argument_value(op: testing.ArgumentValueOp, target: Operation, state: State) -> Results:
    if target.parent is None:
        raise SilenceableFailure(error(op, "payload has no parent block"))
    if not 0 <= (number := op.number.value.data) < len(target.parent.args):
        raise SilenceableFailure(error(op, f"parent of the payload has no argument #{number}"))
    return [[target.parent.args[number]]]


@rule(testing.AddToParamOp)
def add_to_param(op: testing.AddToParamOp, state: State) -> Results:
    params = [IntegerAttr(0, i32)] if op.param is None else state.params(op.param)
    sums = (p.value.data + op.addendum.value.data for p in params if isinstance(p, IntegerAttr))
    return [[IntegerAttr(total, i32, truncate_bits=True) for total in sums]]


@rule_per_target(testing.CountTestOpsOp)
def count_test_ops(op: testing.CountTestOpsOp, target: Operation, state: State) -> Results:
    return [
        [IntegerAttr(sum(name_of(nested).startswith("test.") for nested in target.walk()), i32)]
    ]


class _ObeyMarks(RewritePattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if name_of(op) == "test.erase_op" and not any(result.first_use for result in op.results):
            rewriter.erase(op)
        elif isinstance(name := op.attributes.get("replace_with_new_op"), StringAttr):
            kind = UnregisteredOp.with_name(name.data)
            new = kind.create(operands=op.operands, result_types=op.result_types)
            rewriter.replace(op, new)


pattern_set(testing.TestPatternsOp)(lambda op: [_ObeyMarks()])
