"""`transform.match.structured`, and the predicates on a structured op that it holds."""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

from xdsl.dialects.builtin import (
    I64,
    ArrayAttr,
    DenseArrayBase,
    IntegerAttr,
    StringAttr,
    UnitAttr,
    i32,
    i64,
)
from xdsl.dialects.transform import AffineMapType
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    operand_def,
    opt_prop_def,
    opt_result_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.irdl.declarative_assembly_format import (
    CustomDirective,
    ParsingState,
    PrintingState,
    RegionVariable,
    TypeDirective,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.diagnostics import InvalidOp, op_error
from xdsl_ext.dialects.syntax import parse_arrow_types, parse_body
from xdsl_ext.dialects.transform.base import Matcher, TransformOp, transform_op
from xdsl_ext.dialects.transform.navigation import PickingOp, Positions
from xdsl_ext.dialects.transform.sequences import Failures
from xdsl_ext.dialects.transform.syntax import SIGNATURE, Case, CaseOf, flag, strings
from xdsl_ext.dialects.transform.types import (
    ANY_OP,
    ANY_VALUE,
    I64_PARAM,
    AnyHandle,
    Kind,
    OpHandle,
    OpOrValueHandle,
    Param,
    ValueHandle,
    first_mismatch,
    kind_of,
)

_PICKS = (
    "$target `[` custom<Positions>(${}, $is_inverted, $is_all) `]` attr-dict `:` "
    "custom<Signature>(type($target), type($result))"
)
_CAPTURES = {"value": ANY_VALUE, "producer": ANY_OP, "map": AffineMapType()}


@transform_op
class MatchStructuredYieldOp(IRDLOperation):
    """Ends the body of `match.structured`, and gives it its results.

    Consumes nothing, returns nothing, and never fails.
    """

    name = "transform.match.structured.yield"

    handles = var_operand_def(AnyHandle)

    traits = traits_def(IsTerminator())

    assembly_format = "$handles attr-dict (`:` type($handles)^)?"

    def __init__(self, *handles: SSAValue):
        super().__init__(operands=[handles])


@irdl_custom_directive
class Signature(CustomDirective):
    """`T` for an op without results, and otherwise `(T) -> R`."""

    operand: TypeDirective
    results: TypeDirective

    def parse(self, parser: Parser, state: ParsingState) -> None:
        has_results = parser.parse_optional_punctuation("(")
        self.operand.set(state, [parser.parse_type()])
        if has_results:
            parser.parse_punctuation(")")
        self.results.set(state, parse_arrow_types(parser) if has_results else ())

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        state.print_whitespace(printer)
        if op.results:
            printer.print_function_type(op.operand_types, op.result_types)
        else:
            printer.print_attribute(op.operand_types[0])


@irdl_custom_directive
class Predicates(CustomDirective):
    """A region in which a `match.structured.yield` without operands is implied."""

    body: RegionVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        self.body.set(state, parse_body(parser, MatchStructuredYieldOp))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        state.print_whitespace(printer)
        printer.print_region(op.regions[0])


@transform_op
class MatchStructuredOp(TransformOp):
    """Tests that an op is structured, and that it passes the tests in the body, which takes it.

    Consumes nothing, and returns what the body yields. Fails silenceably at the first test that
    does. With `failures(suppress)` it succeeds then, and the results not yet computed are empty.
    Fails definitely unless the handle has exactly one op.
    """

    name = "transform.match.structured"

    failure_propagation_mode = opt_prop_def(CaseOf(Failures))
    target = operand_def(OpHandle)
    outputs = var_result_def(AnyHandle)
    body = region_def("single_block")

    traits = traits_def(Matcher())

    assembly_format = (
        "(`failures` `(` custom<Case>($failure_propagation_mode)^ `)`)? $target `:` "
        "custom<Signature>(type($target), type($outputs)) attr-dict-with-keyword "
        "custom<Predicates>($body)"
    )
    custom_directives = (Case, Signature, Predicates)

    def __init__(self, target: SSAValue, body: Region | None = None, *, suppress: bool = False):
        body = body or Region(Block([MatchStructuredYieldOp()], arg_types=[target.type]))
        *_, end = body.block.ops
        mode = IntegerAttr(Failures.suppress.value, i32) if suppress else None
        super().__init__(
            operands=[target],
            result_types=[end.operand_types],
            properties={"failure_propagation_mode": mode},
            regions=[body],
        )

    @classmethod
    def around(cls, predicate: "Predicate") -> Self:
        """The op that applies one predicate to its target."""
        target, end = predicate.target, MatchStructuredYieldOp(*predicate.results)
        block = Block([predicate, end], arg_types=[target.type])
        predicate.operands = block.args
        return cls(target, Region(block))

    @property
    def suppresses(self) -> bool:
        return self.failure_propagation_mode == IntegerAttr(Failures.suppress.value, i32)

    def verify_(self) -> None:
        block = self.body.block
        if len(block.args) != 1:
            raise VerifyException("expected one body argument")
        if kind_of(block.args[0].type) is not Kind.OP:
            raise VerifyException(
                "expected body argument to implement TransformHandleTypeInterface"
            )
        if not isinstance(end := block.last_op, MatchStructuredYieldOp):
            raise VerifyException(f"expects regions to end with '{MatchStructuredYieldOp.name}'")
        for op in list(block.ops)[:-1]:
            if not op.has_trait(Matcher, value_if_unregistered=False):
                found = op_error(self, "expects nested operations to implement MatchOpInterface")
                raise InvalidOp(found.note(op, "offending operation"))
        yielded, results = end.operand_types, self.result_types
        if len(yielded) != len(results) or first_mismatch(yielded, results) is not None:
            raise VerifyException("expects its body to yield a handle of each result's kind")


class Predicate(TransformOp):
    """A test of the op that the `match.structured` directly around it has matched."""

    target = operand_def(OpHandle)

    traits = traits_def(Matcher())

    def verify_(self) -> None:
        if not isinstance(parent := self.parent_op(), MatchStructuredOp):
            raise VerifyException(f"expects parent op to be '{MatchStructuredOp.name}'")
        if self.target not in parent.body.block.args:
            raise VerifyException("expected predicate to apply to the surrounding structured op")
        super().verify_()

    def _at_most_one_of(self, *names: str) -> None:
        if len(given := [f"'{name}'" for name in names if name in self.properties]) > 1:
            raise VerifyException(f"{' and '.join(given)} are mutually exclusive")


@transform_op
class MatchStructuredBodyOp(Predicate):
    """Tests the body in one of four ways.

    With `reduction_position`, one op combines that output with a value that depends on no output.
    With `passthrough`, it yields its inputs. With `elementwise`, it computes scalars without
    effects, and each element of an output is written once. With `contraction = [a, b]`, it is
    `b(a(x, y), output)` for the ops of these names, up to casts and the order of operands.

    Consumes nothing and returns nothing. Fails silenceably if the body is otherwise.
    """

    name = "transform.match.structured.body"

    reduction_position = opt_prop_def(IntegerAttr[I64])
    passthrough = opt_prop_def(UnitAttr)
    elementwise = opt_prop_def(UnitAttr)
    contraction = opt_prop_def(ArrayAttr[StringAttr])

    assembly_format = "$target attr-dict `:` type($target)"

    def __init__(
        self,
        target: SSAValue,
        *,
        reduction_position: int | None = None,
        passthrough: bool = False,
        elementwise: bool = False,
        contraction: Sequence[str] | None = None,
    ):
        position = None if reduction_position is None else IntegerAttr(reduction_position, i64)
        properties = {
            "reduction_position": position,
            "passthrough": flag(passthrough),
            "elementwise": flag(elementwise),
            "contraction": None if contraction is None else strings(contraction),
        }
        super().__init__(operands=[target], properties=properties)

    def verify_(self) -> None:
        super().verify_()
        if len(self.properties) > 1:
            names = ", ".join(f'"{name}"' for name in self.get_irdl_definition().properties)
            raise VerifyException(f"only one of {{{names}}} is allowed")
        if self.contraction is not None and len(self.contraction) != 2:
            raise VerifyException('expects "contraction" to contain two elements')


class _Query(Predicate):
    assembly_format = "$target" + SIGNATURE

    def __init__(self, target: SSAValue):
        count = len(self.get_irdl_definition().results)
        super().__init__(operands=[target], result_types=[I64_PARAM] * count)


@transform_op
class MatchStructuredRankOp(_Query):
    """Consumes nothing, returns the number of loops, and never fails."""

    name = "transform.match.structured.rank"

    rank = result_def(Param)


@transform_op
class MatchStructuredNumInputsOp(_Query):
    """Consumes nothing, returns the number of inputs, and never fails."""

    name = "transform.match.structured.num_inputs"

    result = result_def(Param)


@transform_op
class MatchStructuredNumInitsOp(_Query):
    """Consumes nothing, returns the number of outputs, and never fails."""

    name = "transform.match.structured.num_inits"

    result = result_def(Param)


@transform_op
class MatchStructuredClassifyContractionDimsOp(_Query):
    """Sorts the loops by their roles in `C[batch, m, n] += A[batch, m, k] * B[batch, k, n]`.

    Consumes nothing, and returns the batch, m, n and k loops, whatever the body is. Fails
    silenceably unless the op has two inputs and one output.
    """

    name = "transform.match.structured.classify_contraction_dims"

    batch = result_def(Param)
    m = result_def(Param)
    n = result_def(Param)
    k = result_def(Param)


@transform_op
class MatchStructuredClassifyConvolutionDimsOp(_Query):
    """Sorts the loops by their roles in a convolution or a pooling.

    Consumes nothing, and returns the batch, output image, output channel, filter, input channel and
    depth loops, then the strides and the dilations. Fails silenceably unless the op has two inputs
    and one output, and a window slides over the first input.
    """

    name = "transform.match.structured.classify_convolution_dims"

    batch = result_def(Param)
    output_image = result_def(Param)
    output_channel = result_def(Param)
    filter_loop = result_def(Param)
    input_channel = result_def(Param)
    depth = result_def(Param)
    strides = result_def(Param)
    dilations = result_def(Param)


@transform_op
class MatchStructuredDimOp(Predicate, PickingOp):
    """Picks loops, `[all]`, `[0, -1]` or `[except(0)]`, which must be `parallel` or `reduction`.

    Consumes nothing, and may return their extents, of which a dynamic one is -2^63. Fails
    silenceably on a position that is out of range or repeated, and on a loop of the other kind.
    """

    name = "transform.match.structured.dim"

    LIST: ClassVar = "raw_dim_list"

    raw_dim_list = prop_def(DenseArrayBase.constr(i64))
    parallel = opt_prop_def(UnitAttr)
    reduction = opt_prop_def(UnitAttr)
    result = opt_result_def(Param)

    assembly_format = _PICKS.format(LIST)
    custom_directives = (Positions, Signature)

    def __init__(
        self,
        target: SSAValue,
        positions: Sequence[int] | None = None,
        *,
        inverted: bool = False,
        parallel: bool = False,
        reduction: bool = False,
    ):
        kinds = {"parallel": flag(parallel), "reduction": flag(reduction)}
        properties = self.picking(positions, inverted) | kinds
        super().__init__(operands=[target], result_types=[I64_PARAM], properties=properties)

    def verify_(self) -> None:
        if self.parallel and self.reduction:
            raise VerifyException(
                "cannot request the same dimension to be both parallel and reduction"
            )
        super().verify_()


class OperandPredicate(Predicate, PickingOp):
    raw_position_list = prop_def(DenseArrayBase.constr(i64))
    permutation = opt_prop_def(UnitAttr)
    projected_permutation = opt_prop_def(UnitAttr)
    result = opt_result_def(AnyHandle)

    assembly_format = _PICKS.format("raw_position_list")
    custom_directives = (Positions, Signature)

    def __init__(
        self,
        target: SSAValue,
        positions: Sequence[int] | None = None,
        *,
        inverted: bool = False,
        permutation: bool = False,
        projected_permutation: bool = False,
        capture: Literal["value", "producer", "map"] | None = None,
    ):
        if capture not in (None, *_CAPTURES):
            raise ValueError(f"expected one of {', '.join(_CAPTURES)} to capture")
        properties = self.picking(positions, inverted) | {
            "permutation": flag(permutation),
            "projected_permutation": flag(projected_permutation),
        }
        type: Attribute | None = _CAPTURES[capture] if capture else None
        super().__init__(operands=[target], result_types=[type], properties=properties)

    def verify_(self) -> None:
        self._at_most_one_of("permutation", "projected_permutation")
        if self.result is not None:
            if len(self.positions) > 1:
                raise VerifyException("cannot bind multiple inputs/inits to the same value")
            if kind_of(type := self.result.type) is Kind.PARAM and type != AffineMapType():
                raise VerifyException(f"expected a handle or an affine map, but got '{type}'")
        super().verify_()


@transform_op
class MatchStructuredInputOp(OperandPredicate):
    """Picks inputs, whose indexing maps must be a `permutation` or a `projected_permutation`.

    Consumes nothing and, by the type of its result, may return the values, the ops that define them
    or their maps. Fails silenceably on a position that is out of range or repeated, on another kind
    of map, and if an op is asked for a block argument.
    """

    name = "transform.match.structured.input"


@transform_op
class MatchStructuredInitOp(OperandPredicate):
    """Picks outputs. Consumes nothing, and returns and fails as `match.structured.input` does."""

    name = "transform.match.structured.init"


@transform_op
class MatchStructuredResultOp(Predicate):
    """Picks a result, counted from the end if negative, or `any` of its users, or its `single` one.

    Consumes nothing, and returns the value or the user. Fails silenceably if there is no such
    result or user.
    """

    name = "transform.match.structured.result"

    position = prop_def(IntegerAttr[I64])
    any = opt_prop_def(UnitAttr)
    single = opt_prop_def(UnitAttr)
    result = result_def(OpOrValueHandle)

    assembly_format = "$target `[` $position `]` (`any` $any^)? (`single` $single^)?" + SIGNATURE

    def __init__(self, target: SSAValue, position: int, *, any: bool = False, single: bool = False):
        users = {"any": flag(any), "single": flag(single)}
        super().__init__(
            operands=[target],
            result_types=[ANY_OP if any or single else ANY_VALUE],
            properties={"position": IntegerAttr(position, i64), **users},
        )

    def verify_(self) -> None:
        super().verify_()
        if bool(self.any or self.single) != (kind_of(self.result.type) is Kind.OP):
            raise VerifyException(
                "expects either the any/single keyword or the type value handle result type"
            )
        self._at_most_one_of("any", "single")


@transform_op
class MatchStructuredElementalBitwidthOp(TransformOp):
    """Takes the width of a value's elements, or of the value if it is a scalar.

    Consumes nothing, and returns the number of bits. Fails silenceably unless they are integers or
    floats, and definitely unless the handle has exactly one value.
    """

    name = "transform.match.structured.elemental_bitwidth"

    value = operand_def(ValueHandle)
    result = result_def(Param)

    traits = traits_def(Matcher())

    assembly_format = "$value" + SIGNATURE

    def __init__(self, value: SSAValue):
        super().__init__(operands=[value], result_types=[I64_PARAM])
