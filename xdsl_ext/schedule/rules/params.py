"""The rules of the ops that make, test and attach parameters."""

import operator

from xdsl.dialects.builtin import IntegerAttr, UnitAttr, i64
from xdsl.irdl import IRDLOperation
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.folding import width_of, wrap
from xdsl_ext.dialects.transform.params import (
    AnnotateOp,
    GetTypeOp,
    MatchParamCmpIOp,
    NumAssociationsOp,
    ParamConstantOp,
    Predicate,
)
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure
from xdsl_ext.schedule.registry import Results, rule
from xdsl_ext.schedule.state import State

_COMPARISONS = {
    Predicate.eq: (operator.eq, "equal to"),
    Predicate.ne: (operator.ne, "not equal to"),
    Predicate.lt: (operator.lt, "less than"),
    Predicate.le: (operator.le, "less than or equal to"),
    Predicate.gt: (operator.gt, "greater than"),
    Predicate.ge: (operator.ge, "greater than or equal to"),
}


@rule(ParamConstantOp)
def param_constant(op: ParamConstantOp, state: State) -> Results:
    return [[op.value]]


@rule(NumAssociationsOp)
def num_associations(op: NumAssociationsOp, state: State) -> Results:
    return [[IntegerAttr(len(state.payload(op.handle)), i64)]]


@rule(GetTypeOp)
def get_type(op: GetTypeOp, state: State) -> Results:
    types = [value.type for value in state.values(op.value)]
    return [list(map(get_element_type_or_self, types)) if op.elemental else types]


@rule(MatchParamCmpIOp)
def match_param_cmpi(op: MatchParamCmpIOp, state: State) -> Results:
    params, references = state.params(op.param), state.params(op.reference)
    if len(params) != len(references):
        message = f"parameters have different payload lengths ({len(params)} vs {len(references)})"
        raise SilenceableFailure(error(op, message))
    holds, phrase = _COMPARISONS[Predicate(op.predicate.value.data)]
    for number, (param, reference) in enumerate(zip(params, references, strict=True)):
        if not isinstance(param, IntegerAttr) or not isinstance(reference, IntegerAttr):
            raise DefiniteFailure(error(op, "non-integer parameter value not expected"))
        if param.get_type() != reference.get_type():
            message = f"mismatching integer attribute types in parameter #{number}"
            raise DefiniteFailure(error(op, message))
        got, wanted = (wrap(x.value.data, width_of(x.get_type())) for x in (param, reference))
        if not holds(got, wanted):
            found = error(op, f"expected parameter to be {phrase} {wanted}, got {got}")
            note = f"value # {number} associated with the parameter defined here"
            raise SilenceableFailure(found.note(op.param, note))


@rule(AnnotateOp)
def annotate(op: AnnotateOp, state: State) -> Results:
    targets, name = state.ops(op.target), op.attribute_name.data
    values = [UnitAttr()] if op.param is None else state.params(op.param)
    values = values * len(targets) if len(values) == 1 else values
    if len(values) != len(targets):
        message = (
            f"parameter and target have different payload lengths ({len(values)} vs {len(targets)})"
        )
        raise SilenceableFailure(error(op, message))
    for target, value in zip(targets, values, strict=True):
        is_inherent = (
            isinstance(target, IRDLOperation) and name in target.get_irdl_definition().properties
        )
        (target.properties if is_inherent else target.attributes)[name] = value
        state.rewriter.notify_op_modified(target)
