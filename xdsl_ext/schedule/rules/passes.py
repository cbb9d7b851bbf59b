"""The rule of the op that runs a pass."""

from collections.abc import Iterator, Sequence
from functools import partial

from xdsl.dialects.builtin import FloatAttr, IntegerAttr, ModuleOp, StringAttr, UnitAttr, i1
from xdsl.ir import Attribute, Operation
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec, ParameterType, parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from xdsl_ext.analysis.verification import verify
from xdsl_ext.diagnostics import DiagnosticError, error
from xdsl_ext.dialects.transform.passes import ApplyRegisteredPassOp, ParamOperandAttr, leaves
from xdsl_ext.driver import hints
from xdsl_ext.driver.pipeline import available_passes, run_pass
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure
from xdsl_ext.schedule.invalidation import contents
from xdsl_ext.schedule.nested_passes import run_on_op
from xdsl_ext.schedule.registry import Results, for_each_target, rule
from xdsl_ext.schedule.state import State

_ASSUME_DISTINCT_ARGUMENTS = {
    "affine-loop-fusion",
    "affine-super-vectorize",
    "linalg-fuse-elementwise-ops",
    "transform-interpreter",
}
"""Passes that may mark a function's arguments `llvm.noalias` if they see no call against it."""


@rule(ApplyRegisteredPassOp)
def apply_registered_pass(op: ApplyRegisteredPassOp, state: State) -> Results:
    return for_each_target(op, state, partial(_apply, op, _make_passes(op, state), state))


def _apply(op: Operation, passes: Sequence[ModulePass], state: State, target: Operation) -> Results:
    failed = error(op, "pass pipeline failed").note(target, "target op")

    def run(module: ModuleOp) -> None:
        try:
            for step in passes:
                run_pass(step, state.context, module)
        except DiagnosticError as failure:
            raise SilenceableFailure(failure.diagnostic, failed) from None
        except Exception as failure:  # xDSL's passes fail with exceptions of any class.
            raise SilenceableFailure(failed.note(op, str(failure))) from failure

    before = contents([target])
    try:
        may_mark = any(step.name in _ASSUME_DISTINCT_ARGUMENTS for step in passes)
        outcome = run_on_op(target, run, state.rewriter, may_mark)
    except Refusal as refusal:
        raise SilenceableFailure(refusal.diagnostic(), failed) from None
    state.rewriter.has_done_action = True
    for gone in before - contents(outcome):
        state.rewriter.follow(gone, None)
    try:
        for changed in outcome:
            verify(changed)
    except DiagnosticError as failure:
        blame = "the IR became invalid in the pass that is run here"
        raise DefiniteFailure(failure.diagnostic.note(op, blame)) from None
    return [outcome]


def _make_passes(op: ApplyRegisteredPassOp, state: State) -> list[ModulePass]:
    options = {key: tuple(_option(op, value, state)) for key, value in op.options.data.items()}
    try:
        specs = list(parse_pipeline(op.pass_name.data))
    except ArgSpecParseError:
        specs = []
    available = available_passes()
    if (unknown := [spec.name for spec in specs if spec.name not in available]) or not specs:
        hint = hints.for_pass(unknown[0], available) if unknown else ""
        message = f"unknown pass or pass pipeline: {op.pass_name.data}{hint}"
        raise DefiniteFailure(error(op, message))
    passes: list[ModulePass] = []
    for spec in specs:
        given = spec.parameters | options
        try:
            passes.append(available[spec.name]().from_spec(ArgSpec(spec.name, given)))
        except ValueError as failure:
            message = f"failed to add pass or pass pipeline to pipeline: {spec.name}"
            raise DefiniteFailure(error(op, message).note(op, str(failure))) from None
    return passes


def _option(op: ApplyRegisteredPassOp, value: Attribute, state: State) -> Iterator[ParameterType]:
    for leaf in leaves(value):
        match leaf:
            case ParamOperandAttr():
                for param in state.params(op.dynamic_options[leaf.index.value.data]):
                    yield from _option(op, param, state)
            case IntegerAttr():
                yield bool(leaf.value.data) if leaf.get_type() == i1 else leaf.value.data
            case FloatAttr():
                yield leaf.value.data
            case StringAttr():
                yield leaf.data
            case UnitAttr():
                yield True
            case _:
                yield str(leaf)
