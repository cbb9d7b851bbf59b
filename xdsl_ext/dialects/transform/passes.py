"""The transform op that runs a pass."""

from collections.abc import Iterator, Mapping, Sequence

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, StringAttr, i64
from xdsl.ir import Attribute, ParametrizedAttribute, SSAValue
from xdsl.irdl import IRDLOperation, operand_def, prop_def, result_def, traits_def, var_operand_def
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    ParsingState,
    PrintingState,
    VariadicOperandVariable,
    irdl_custom_directive,
)
from xdsl.parser import AttrParser, Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xdsl_ext.dialects.transform.base import (
    ChangesPayload,
    Consumes,
    TransformOp,
    transform_attribute,
    transform_op,
)
from xdsl_ext.dialects.transform.types import OpHandle, Param


@transform_attribute
class ParamOperandAttr(ParametrizedAttribute):
    """Among the options of a pass, stands for the parameter with this index."""

    name = "transform.param_operand"

    index: IntegerAttr

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            parser.parse_keyword("index")
            parser.parse_punctuation("=")
            return [parser.parse_attribute()]

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<index = {self.index}>")


def leaves(option: Attribute) -> Iterator[Attribute]:
    """The values of an option: itself, or what its lists hold."""
    if isa(option, ArrayAttr):
        for element in option:
            yield from leaves(element)
    else:
        yield option


@irdl_custom_directive
class Options(CustomDirective):
    """`{"name" = value, ...}`, where a value is an attribute, a parameter or a list of values."""

    options: AttributeVariable
    params: VariadicOperandVariable

    def is_anchorable(self) -> bool:
        return True

    def is_present(self, op: IRDLOperation) -> bool:
        return self.options.is_present(op)

    def set_empty(self, state: ParsingState) -> None:
        self.params.set_empty(state)

    def parse(self, parser: Parser, state: ParsingState) -> None:
        params: list[UnresolvedOperand] = []

        def value() -> Attribute:
            items = parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, value)
            if items is not None:
                return ArrayAttr(items)
            if param := parser.parse_optional_unresolved_operand():
                params.append(param)
                return ParamOperandAttr(IntegerAttr(len(params) - 1, i64))
            start = parser.pos
            if (attribute := parser.parse_optional_attribute()) is None:
                parser.raise_error("expected a valid attribute or operand as value")
            if isinstance(attribute, ParamOperandAttr):
                parser.raise_error("the param_operand attribute is for the generic form", start)
            return attribute

        def option() -> tuple[str, Attribute]:
            key = parser.parse_identifier_or_str_literal(" as the name of an option")
            parser.parse_punctuation("=", " after key in key-value pair")
            return key, value()

        pairs = parser.parse_comma_separated_list(
            parser.Delimiter.BRACES, option, " in options dictionary"
        )
        if len(options := dict(pairs)) != len(pairs):
            parser.raise_error("duplicate keys found in options dictionary")
        self.options.set(state, DictionaryAttr(options))
        self.params.set(state, params)

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        assert isinstance(op, ApplyRegisteredPassOp)

        def value(attribute: Attribute) -> None:
            if isa(attribute, ArrayAttr):
                with printer.in_square_brackets():
                    printer.print_list(attribute, value)
            elif isinstance(attribute, ParamOperandAttr):
                printer.print_operand(op.dynamic_options[attribute.index.value.data])
            else:
                printer.print_attribute(attribute)

        def option(key: str) -> None:
            printer.print_string_literal(key)
            printer.print_string(" = ")
            value(op.options.data[key])

        state.print_whitespace(printer)
        with printer.in_braces():
            printer.print_list(op.options.data, option)


@transform_op
class ApplyRegisteredPassOp(TransformOp):
    """Runs a pass of xDSL or of a plugin, or a pipeline as for `xdsl-opt -p`, on each op.

    The op may be a module, a function or an `scf.scope`. A pass on anything but a module does not
    see the symbols around it. The value of an option may come from a parameter.

    Consumes `target`, and returns its ops anew. Fails silenceably, with the op as it was, if the op
    is not isolated from above, if the pass fails, or if it is `affine-loop-fusion` or
    `transform-interpreter` and the op's buffers may overlap. Fails definitely on an unknown pass or
    option, and if the pass leaves invalid IR.
    """

    name = "transform.apply_registered_pass"

    pass_name = prop_def(StringAttr)
    options = prop_def(DictionaryAttr, default_value=DictionaryAttr({}))
    target = operand_def(OpHandle)
    dynamic_options = var_operand_def(Param)
    result = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = (
        "$pass_name (`with` `options` `=` custom<Options>($options, $dynamic_options)^)? "
        "`to` $target attr-dict `:` functional-type(operands, results)"
    )
    custom_directives = (Options,)

    def __init__(
        self,
        target: SSAValue,
        pass_name: str,
        options: Mapping[str, Attribute | SSAValue] | None = None,
    ):
        params: list[SSAValue] = []
        static: dict[str, Attribute] = {}
        for key, value in (options or {}).items():
            if isinstance(value, SSAValue):
                params.append(value)
                value = ParamOperandAttr(IntegerAttr(len(params) - 1, i64))
            static[key] = value
        super().__init__(
            operands=[target, params],
            result_types=[target.type],
            properties={"pass_name": StringAttr(pass_name), "options": DictionaryAttr(static)},
        )

    def verify_(self) -> None:
        values = leaves(ArrayAttr(self.options.data.values()))
        used = [value.index.value.data for value in values if isinstance(value, ParamOperandAttr)]
        count = len(self.dynamic_options)
        for position, index in enumerate(used):
            if not 0 <= index < count:
                raise VerifyException(
                    f"dynamic option index {index} is out of bounds for the number of dynamic "
                    f"options: {count}"
                )
            if index in used[:position]:
                raise VerifyException(f"dynamic option index {index} is already used in options")
        if len(used) != count:
            raise VerifyException(
                "a param operand does not have a corresponding param_operand attr in the options "
                "dict"
            )
