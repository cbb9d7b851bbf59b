"""`linalg.map` and `linalg.reduce`: an implied loop nest around a written body.

A body of one op may be given by that op's name, as in `linalg.map { arith.addf }`.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

from xdsl.dialects.builtin import DenseArrayBase, MemRefType, TensorType, i64
from xdsl.dialects.linalg import ops
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import (
    IRDLOperation,
    SameVariadicOperandSize,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.amend import graft
from xdsl_ext.dialects.linalg.operands import (
    element_type_of,
    result_types_for,
    shape_of,
)
from xdsl_ext.dialects.linalg.structured import LoopNest, StructuredOp, projection
from xdsl_ext.dialects.linalg.syntax import (
    Clauses,
    dimensions_attr,
    parse_dimensions,
    print_dimensions,
    print_operands,
    split_attributes,
)


@irdl_op_definition
class MapOp(StructuredOp):
    """Applies the body to corresponding elements of operands of one shape."""

    name = "linalg.map"

    inputs = var_operand_def(TensorType | MemRefType)
    init = operand_def(TensorType | MemRefType)
    result = var_result_def(TensorType)
    body = region_def("single_block")

    def __init__(self, inputs: Sequence[SSAValue], init: SSAValue, body: Region):
        super().__init__(
            operands=[inputs, init],
            result_types=[result_types_for([init])],
            regions=[body],
        )

    def get_outputs(self) -> Sequence[SSAValue]:
        return (self.init,)

    def loop_nest(self) -> LoopNest:
        identity = AffineMap.identity(len(shape_of(self.init)))
        return LoopNest.of([identity] * len(self.operands))

    def verify_(self) -> None:
        if len(self.operands) != len(self.body.block.args):
            raise VerifyException(
                "expects number of operands to match the arity of mapper, but got: "
                f"{len(self.operands)} and {len(self.body.block.args)}"
            )
        for input in self.inputs:
            if shape_of(input) != shape_of(self.init):
                raise VerifyException(
                    f"expected shape of input ('{input.type}') to match shape of "
                    f"output ('{self.init.type}')"
                )
        StructuredOp.verify_(self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        payload = _Payload.parse_optional(parser)
        clauses = Clauses.parse(parser)
        if len(clauses.outputs) != 1:
            parser.raise_error("expected 1 output", position)
        clauses.attributes.update(parser.parse_optional_attr_dict())
        body = payload.body(clauses, accumulates=False) if payload else _parse_body(parser)
        return clauses.create(cls, body)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.inputs, [self.init])
        _print_attributes_and_body(printer, self)


@graft(ops.ReduceOp)
@irdl_op_definition
class ReduceOp(StructuredOp):
    """Folds each input into its init along `dimensions`.

    It prints as xDSL prints it, and keeps the wording of its errors.
    """

    name = "linalg.reduce"

    inputs = var_operand_def(TensorType | MemRefType)
    inits = var_operand_def(TensorType | MemRefType)
    result = var_result_def(TensorType)
    body = region_def("single_block")
    dimensions = prop_def(DenseArrayBase.constr(i64))

    irdl_options = (SameVariadicOperandSize(),)

    def __init__(
        self,
        input: SSAValue | Sequence[SSAValue],
        init: SSAValue | Sequence[SSAValue],
        dimensions: Sequence[int] | Attribute,
        region: Region,
    ):
        inits = init if isinstance(init, Sequence) else [init]
        IRDLOperation.__init__(
            self,
            operands=[input, init],
            result_types=[result_types_for(inits)],
            properties={"dimensions": dimensions_attr(dimensions)},
            regions=[region],
        )

    def get_outputs(self) -> Sequence[SSAValue]:
        return self.inits

    def _kept_dims(self) -> list[int]:
        reduced, rank = self.dimensions.get_values(), len(shape_of(self.inputs[0]))
        return [dim for dim in range(rank) if dim not in reduced]

    def loop_nest(self) -> LoopNest:
        count, rank = len(self.inputs), len(shape_of(self.inputs[0]))
        whole, kept = AffineMap.identity(rank), projection(rank, self._kept_dims())
        return LoopNest.of([whole] * count + [kept] * count)

    def verify_(self) -> None:
        for role, values in (("inputs", self.inputs), ("outputs", self.inits)):
            if len(set(map(shape_of, values))) != 1:
                raise VerifyException(f"expects all {role} to have the same shapes")
        self._verify_dimensions(shape_of(self.inputs[0]), shape_of(self.inits[0]))
        accumulators = self.body.block.args[len(self.inputs) :]
        for input, init, accumulator in zip(self.inputs, self.inits, accumulators):
            if accumulator.type == element_type_of(input) != element_type_of(init):
                raise VerifyException(
                    "Reduction element types must be equal, but input is "
                    f"{accumulator.type} and init is {element_type_of(init)}, and the "
                    "body does not convert"
                )
        StructuredOp.verify_(self)

    def _verify_dimensions(self, source: Sequence[int], target: Sequence[int]) -> None:
        reduced = list(self.dimensions.get_values())
        if reduced != sorted(set(reduced)):
            raise VerifyException("attribute 'dimensions' should be in increasing order")
        if any(dim not in range(len(source)) for dim in reduced):
            raise VerifyException(
                f"dimensions for reduction should be in the range [0, {len(source) - 1}]."
            )
        if len(target) != len(source) - len(reduced):
            raise VerifyException(
                "Output rank must equal input rank minus number of dimensions being reduced over"
            )
        for dim, origin in enumerate(self._kept_dims()):
            if source[origin] != target[dim]:
                raise VerifyException(
                    f"Non-reduced input dimension {origin} must equal output dimension {dim}"
                )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        payload = _Payload.parse_optional(parser)
        clauses = Clauses.parse(parser)
        if not 0 < len(clauses.inputs) == len(clauses.outputs):
            parser.raise_error("expected one output for each input", position)
        clauses.attributes.update(parse_dimensions(parser, "dimensions"))
        body = payload.body(clauses, accumulates=True) if payload else _parse_body(parser)
        return clauses.create(cls, body)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.inputs, self.inits, colon=":")
        print_dimensions(printer, "dimensions", self.dimensions.get_values())
        _print_attributes_and_body(printer, self)


class _Payload(NamedTuple):
    """The `{ name {attributes} }` of a short form."""

    op_type: type[Operation]
    attributes: dict[str, Attribute]

    @staticmethod
    def parse_optional(parser: Parser) -> "_Payload | None":
        if not parser.parse_optional_punctuation("{"):
            return None
        position = parser.pos
        name = parser.parse_identifier()
        if (op_type := parser.ctx.get_optional_op(name)) is None:
            parser.raise_error(f"custom op '{name}' is unknown", position)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation("}")
        return _Payload(op_type, attributes)

    def body(self, clauses: Clauses, accumulates: bool) -> Region:
        """Apply the op to the inputs' elements, after the output's if it accumulates."""
        block = Block(arg_types=map(element_type_of, clauses.operands))
        *inputs, output = block.args
        properties, attributes = split_attributes(self.op_type, self.attributes)
        op = self.op_type.create(
            operands=[output, *inputs] if accumulates else inputs,
            result_types=[output.type],
            properties=properties,
            attributes=attributes,
        )
        block.add_ops([op, ops.YieldOp(*op.results)])
        return Region(block)


def _parse_body(parser: Parser) -> Region:
    return parser.parse_region(
        parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_argument)
    )


def _print_attributes_and_body(printer: Printer, op: MapOp | ReduceOp) -> None:
    printer.print_op_attributes(op.attributes)
    printer.print_string("\n")
    with printer.in_parens():
        printer.print_list(op.body.block.args, printer.print_block_argument)
    printer.print_string(" ")
    printer.print_region(op.body, print_entry_block_args=False)
