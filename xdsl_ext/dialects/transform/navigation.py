"""Transform ops that go from one place in the payload to another."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import ClassVar, cast

from xdsl.dialects.builtin import (
    I64,
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    IntegerAttr,
    StringAttr,
    UnitAttr,
    i32,
    i64,
)
from xdsl.ir import Attribute, SSAValue, TypeAttribute
from xdsl.irdl import IRDLOperation, operand_def, opt_prop_def, prop_def, result_def, traits_def
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    ParsingState,
    PrintingState,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.transform.base import Matcher, TransformOp, transform_op
from xdsl_ext.dialects.transform.syntax import Case, CaseOf, flag, string, strings
from xdsl_ext.dialects.transform.types import ANY_OP, ANY_VALUE, OpHandle, ValueHandle


class Interface(IntEnum):
    """The families of ops that `structured.match` knows."""

    LinalgOp = 0
    TilingInterface = 1
    LoopLikeInterface = 2


@transform_op
class MatchOp(TransformOp):
    """Finds the ops in `target`, itself included, that pass all of the given filters.

    The filters are the op's name, its family, attributes that it must have, the type of its only
    result, and the types of its operands (one type stands for all). Consumes nothing, and returns
    the ops in post-order. Fails definitely unless `target` has exactly one op, and if an op that
    passes the other filters does not have one operand for each of several types.
    """

    name = "transform.structured.match"

    ops = opt_prop_def(ArrayAttr[StringAttr])
    interface = opt_prop_def(CaseOf(Interface))
    op_attrs = opt_prop_def(DictionaryAttr)
    filter_result_type = opt_prop_def(TypeAttribute)
    filter_operand_types = opt_prop_def(ArrayAttr[TypeAttribute])
    target = operand_def(OpHandle)
    result = result_def(OpHandle)

    assembly_format = (
        "(`ops` `{` $ops^ `}`)? (`interface` `{` custom<Case>($interface)^ `}`)? "
        "(`attributes` $op_attrs^)? (`filter_result_type` `=` $filter_result_type^)? "
        "(`filter_operand_types` `=` $filter_operand_types^)? "
        "`in` $target attr-dict `:` functional-type(operands, results)"
    )
    custom_directives = (Case,)

    def __init__(
        self,
        target: SSAValue,
        ops: Sequence[str] | None = None,
        *,
        interface: Interface | None = None,
        op_attrs: Mapping[str, Attribute] | None = None,
        filter_result_type: TypeAttribute | None = None,
        filter_operand_types: Sequence[TypeAttribute] | None = None,
        result_type: Attribute = ANY_OP,
    ):
        operand_types = None if filter_operand_types is None else ArrayAttr(filter_operand_types)
        super().__init__(
            operands=[target],
            result_types=[result_type],
            properties={
                "ops": None if ops is None else strings(ops),
                "interface": None if interface is None else IntegerAttr(interface.value, i32),
                "op_attrs": None if op_attrs is None else DictionaryAttr(op_attrs),
                "filter_result_type": filter_result_type,
                "filter_operand_types": operand_types,
            },
        )


@transform_op
class GetConsumersOfResultOp(TransformOp):
    """Finds the users of one result of an op.

    Consumes nothing, and returns an op for each use. Fails definitely if `target` has several ops,
    or if its op has no such result.
    """

    name = "transform.get_consumers_of_result"

    result_number = prop_def(IntegerAttr[I64])
    target = operand_def(OpHandle)
    consumers = result_def(OpHandle)

    assembly_format = (
        "$target `[` $result_number `]` attr-dict `:` functional-type(operands, results)"
    )

    def __init__(self, target: SSAValue, result_number: int, result_type: Attribute = ANY_OP):
        super().__init__(
            operands=[target],
            result_types=[result_type],
            properties={"result_number": IntegerAttr(int(result_number), i64)},
        )


@transform_op
class GetDefiningOp(TransformOp):
    """Finds the op that defines each value.

    Consumes nothing, and returns an op for each value. Fails silenceably on a block argument.
    """

    name = "transform.get_defining_op"

    target = operand_def(ValueHandle)
    result = result_def(OpHandle)

    traits = traits_def(Matcher())

    assembly_format = "$target attr-dict `:` functional-type(operands, results)"

    def __init__(self, target: SSAValue, result_type: Attribute = ANY_OP):
        super().__init__(operands=[target], result_types=[result_type])


@transform_op
class GetParentOp(TransformOp):
    """Finds, for each op, the `nth_parent` among the ops around it that pass the given filters.

    Consumes nothing, and returns a parent for each op, or each parent once with `deduplicate`.
    Fails silenceably if an op has no such parent; with `allow_empty_results` it stops there
    instead, and returns the parents found so far.
    """

    name = "transform.get_parent_op"

    isolated_from_above = opt_prop_def(UnitAttr)
    allow_empty_results = opt_prop_def(UnitAttr)
    op_name = opt_prop_def(StringAttr)
    deduplicate = opt_prop_def(UnitAttr)
    nth_parent = prop_def(IntegerAttr[I64], default_value=IntegerAttr(1, i64))
    target = operand_def(OpHandle)
    result = result_def(OpHandle)

    traits = traits_def(Matcher())

    assembly_format = "$target attr-dict `:` functional-type(operands, results)"

    def __init__(
        self,
        target: SSAValue,
        result_type: Attribute = ANY_OP,
        *,
        op_name: str | None = None,
        isolated_from_above: bool = False,
        nth_parent: int = 1,
        deduplicate: bool = False,
        allow_empty_results: bool = False,
    ):
        super().__init__(
            operands=[target],
            result_types=[result_type],
            properties={
                "isolated_from_above": flag(isolated_from_above),
                "allow_empty_results": flag(allow_empty_results),
                "op_name": string(op_name),
                "deduplicate": flag(deduplicate),
                "nth_parent": IntegerAttr(int(nth_parent), i64),
            },
        )

    def verify_(self) -> None:
        if self.nth_parent.value.data < 1:
            raise VerifyException("expects 'nth_parent' to be positive")


@transform_op
class GetProducerOfOperandOp(TransformOp):
    """Finds the op that defines one operand of each op.

    Consumes nothing, and returns a producer for each op. Fails silenceably if an op has no such
    operand, or if it is a block argument.
    """

    name = "transform.get_producer_of_operand"

    operand_number = prop_def(IntegerAttr[I64])
    target = operand_def(OpHandle)
    producer = result_def(OpHandle)

    traits = traits_def(Matcher())

    assembly_format = (
        "$target `[` $operand_number `]` attr-dict `:` functional-type(operands, results)"
    )

    def __init__(self, target: SSAValue, operand_number: int, result_type: Attribute = ANY_OP):
        super().__init__(
            operands=[target],
            result_types=[result_type],
            properties={"operand_number": IntegerAttr(int(operand_number), i64)},
        )


@irdl_custom_directive
class Positions(CustomDirective):
    """`all`, `0, -1` or `except(0, -1)`."""

    listed: AttributeVariable
    inverted: AttributeVariable
    everything: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        positions: Sequence[int] = ()
        if parser.parse_optional_keyword("all"):
            self.everything.set(state, UnitAttr())
        elif parser.parse_optional_keyword("except"):
            self.inverted.set(state, UnitAttr())
            positions = parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, parser.parse_integer
            )
        else:
            positions = parser.parse_comma_separated_list(
                parser.Delimiter.NONE, parser.parse_integer
            )
        self.listed.set(state, DenseArrayBase.from_list(i64, positions))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        assert isinstance(op, PickingOp)
        text = ", ".join(map(str, op.positions))
        printer.print_string("all" if op.is_all else f"except({text})" if op.is_inverted else text)


class PickingOp(TransformOp):
    """An op that picks by position; a negative one counts from the end."""

    LIST: ClassVar[str] = "raw_position_list"
    """The property that lists the positions."""

    is_inverted = opt_prop_def(UnitAttr)
    is_all = opt_prop_def(UnitAttr)

    def picking(
        self, positions: Sequence[int] | None, inverted: bool
    ) -> dict[str, Attribute | None]:
        """The properties that pick these positions or, without any, all."""
        return {
            self.LIST: DenseArrayBase.from_list(i64, positions or ()),
            "is_inverted": flag(inverted),
            "is_all": flag(positions is None),
        }

    @property
    def positions(self) -> Sequence[int]:
        return cast(DenseArrayBase[I64], self.properties[self.LIST]).get_values()

    def verify_(self) -> None:
        positions = self.positions
        if self.is_all and self.is_inverted:
            raise VerifyException("cannot request both 'all' and 'inverted' values in the list")
        if self.is_all and positions:
            raise VerifyException("cannot both request 'all' and specific values in the list")
        if not self.is_all and not positions:
            raise VerifyException(
                "must request specific values in the list if 'all' is not specified"
            )
        if len(set(positions)) != len(positions):
            raise VerifyException("expected the listed values to be unique")


class PositionsOp(PickingOp):
    raw_position_list = prop_def(DenseArrayBase.constr(i64))
    target = operand_def(OpHandle)
    result = result_def(ValueHandle)

    assembly_format = (
        "$target `[` custom<Positions>($raw_position_list, $is_inverted, $is_all) `]` "
        "attr-dict `:` functional-type(operands, results)"
    )
    custom_directives = (Positions,)

    def __init__(
        self, target: SSAValue, positions: Sequence[int] | None = None, *, inverted: bool = False
    ):
        """Without `positions`, picks all."""
        properties = self.picking(positions, inverted)
        super().__init__(operands=[target], result_types=[ANY_VALUE], properties=properties)


@transform_op
class GetOperandOp(PositionsOp):
    """Picks operands of each op: `[all]`, `[0, -1]` or `[except(0)]`.

    Consumes nothing, and returns the values. Fails silenceably on a position that is out of range
    or that names the same operand as another.
    """

    name = "transform.get_operand"

    traits = traits_def(Matcher())


@transform_op
class GetResultOp(PositionsOp):
    """Picks results of each op: `[all]`, `[0, -1]` or `[except(0)]`.

    Consumes nothing, and returns the values. Fails silenceably on a position that is out of range
    or that names the same result as another.
    """

    name = "transform.get_result"
