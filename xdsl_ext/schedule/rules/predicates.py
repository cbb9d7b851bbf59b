"""The rules of `transform.match.structured` and of its predicates."""

from collections.abc import Callable, Iterable
from typing import NoReturn, TypeAlias, TypeVar

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    AnyFloat,
    IntegerAttr,
    IntegerType,
    i64,
)
from xdsl.ir import Operation
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.analysis.bodies import contraction_ops, is_elementwise, reducing_op
from xdsl_ext.analysis.contractions import contraction_dims, convolution_dims
from xdsl_ext.diagnostics import error, name_of
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.transform import predicates as ops
from xdsl_ext.dialects.transform.types import Kind, kind_of
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure
from xdsl_ext.schedule.handles import Entry
from xdsl_ext.schedule.registry import Results, rule
from xdsl_ext.schedule.rules.matching import single_op
from xdsl_ext.schedule.rules.navigation import pick
from xdsl_ext.schedule.state import State

_Op = TypeVar("_Op", bound=ops.Predicate)
_Test: TypeAlias = Callable[[_Op, Structured], Results]


def _fail(op: Operation, message: str) -> NoReturn:
    raise SilenceableFailure(error(op, message))


def _params(numbers: Iterable[int]) -> list[Entry]:
    return [IntegerAttr(number, i64) for number in numbers]


@rule(ops.MatchStructuredOp)
def match_structured(op: ops.MatchStructuredOp, state: State) -> Results:
    if Structured.of(target := single_op(op, op.target, state)) is None:
        return [()] * len(op.results) if op.suppresses else _fail(op, "expected a Linalg op")
    with state.entered(op.body, [[target]]) as (*tests, end):
        skipped = set(tests)
        try:
            for test in tests:
                state.apply(test)
                skipped.remove(test)
        except SilenceableFailure as failure:
            if not op.suppresses:
                raise SilenceableFailure(*failure.diagnostics) from None
        return [() if x.owner in skipped else state.payload(x) for x in end.operands]


def _predicate(op_type: type[_Op]) -> Callable[[_Test[_Op]], _Test[_Op]]:
    """Register `function(op, model)`."""

    def register(test: _Test[_Op]) -> _Test[_Op]:
        @rule(op_type)
        def _(op: _Op, state: State) -> Results:
            model = Structured.of(single_op(op, op.target, state))
            assert model is not None
            return test(op, model)

        return test

    return register


@_predicate(ops.MatchStructuredBodyOp)
def body(op: ops.MatchStructuredBodyOp, model: Structured) -> None:
    if op.reduction_position is not None:
        output = op.reduction_position.value.data
        if output not in range(len(model.outputs)) or not reducing_op(model, output):
            _fail(op, "could not match reduction")
    elif op.passthrough:
        if model.yielded != model.body.args[: len(model.inputs)]:
            _fail(op, "not a passthrough")
    elif op.elementwise:
        if not is_elementwise(model):
            _fail(op, "not elementwise")
    elif op.contraction is not None:
        inner, outer = (name.data for name in op.contraction)
        if [*map(name_of, contraction_ops(model) or ())] != [inner, outer]:
            _fail(op, f"contraction: expected '{outer}' of the output and '{inner}' of the inputs")
    else:
        raise DefiniteFailure(error(op, "unknown body condition"))


@_predicate(ops.MatchStructuredRankOp)
def rank(op: ops.MatchStructuredRankOp, model: Structured) -> Results:
    return [_params([model.num_loops])]


@_predicate(ops.MatchStructuredNumInputsOp)
def num_inputs(op: ops.MatchStructuredNumInputsOp, model: Structured) -> Results:
    return [_params([len(model.inputs)])]


@_predicate(ops.MatchStructuredNumInitsOp)
def num_inits(op: ops.MatchStructuredNumInitsOp, model: Structured) -> Results:
    return [_params([len(model.outputs)])]


@_predicate(ops.MatchStructuredClassifyContractionDimsOp)
def contraction(op: ops.MatchStructuredClassifyContractionDimsOp, model: Structured) -> Results:
    dims = contraction_dims(model) or _fail(op, "could not infer contraction dimensions")
    return [*map(_params, dims)]


@_predicate(ops.MatchStructuredClassifyConvolutionDimsOp)
def convolution(op: ops.MatchStructuredClassifyConvolutionDimsOp, model: Structured) -> Results:
    dims = convolution_dims(model) or _fail(op, "could not infer convolution dimensions")
    return [*map(_params, dims)]


@_predicate(ops.MatchStructuredDimOp)
def dim(op: ops.MatchStructuredDimOp, model: Structured) -> Results:
    loops, reduced = pick(op, model.op, range(model.num_loops)), model.reduction_loops
    for loop in loops:
        if op.parallel if loop in reduced else op.reduction:
            _fail(
                op, f"expects dimension #{loop} to be {'parallel' if op.parallel else 'reduction'}"
            )
    extents = [DYNAMIC_INDEX if size is None else size for size in model.static_extents]
    return [_params(extents[loop] for loop in loops) for _ in op.results]


@_predicate(ops.MatchStructuredInputOp)
def inputs(op: ops.OperandPredicate, model: Structured) -> Results:
    return _operands(op, model, range(len(model.inputs)), "input")


@_predicate(ops.MatchStructuredInitOp)
def inits(op: ops.OperandPredicate, model: Structured) -> Results:
    return _operands(op, model, range(len(model.inputs), len(model.operands)), "output(init)")


def _operands(op: ops.OperandPredicate, model: Structured, among: range, noun: str) -> Results:
    kind, entries = op.result and kind_of(op.result.type), list[Entry]()
    for position in pick(op, model.op, among):
        value, map = model.operands[position], model.maps[position]
        what = f"{noun} #{position - among.start}"
        is_projection = map.is_projected_permutation()
        if op.permutation and not (is_projection and len(map.results) == map.num_dims):
            _fail(op, f"the indexing map for {what} is not a permutation")
        if op.projected_permutation and not is_projection:
            _fail(op, f"the indexing map for {what} is not a projected permutation")
        if kind is not Kind.OP:
            entries.append(AffineMapAttr(map) if kind is Kind.PARAM else value)
        elif isinstance(value.owner, Operation):
            entries.append(value.owner)
        else:
            _fail(op, f"{what} is not produced by an operation")
    return [entries] * len(op.results)


@_predicate(ops.MatchStructuredResultOp)
def result(op: ops.MatchStructuredResultOp, model: Structured) -> Results:
    position, results = op.position.value.data, model.op.results
    if position not in range(-len(results), len(results)):
        _fail(op, f"position {position} overflows the number of results of the payload operation")
    if not (op.any or op.single):
        return [[results[position]]]
    if not (users := [use.operation for use in results[position].uses]):
        _fail(op, f"no users of the result #{position}")
    if op.single and len(users) > 1:
        _fail(op, "more than one result user with single user requested")
    return [users[:1]]


@rule(ops.MatchStructuredElementalBitwidthOp)
def elemental_bitwidth(op: ops.MatchStructuredElementalBitwidthOp, state: State) -> Results:
    if len(values := state.values(op.value)) != 1:
        message = (
            "SingleValueMatchOpTrait requires the value handle to point to a single payload value"
        )
        raise DefiniteFailure(error(op, message))
    if not isinstance(type := get_element_type_or_self(values[0].type), IntegerType | AnyFloat):
        _fail(op, f"unsupported type for bitwidth extraction: '{values[0].type}'")
    return [_params([type.bitwidth])]
