"""`linalg.transpose` and `linalg.broadcast`, which only move elements.

They print as xDSL prints them, and keep the wording of its errors.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.builder import ImplicitBuilder
from xdsl.dialects.builtin import DenseArrayBase, MemRefType, TensorType, i64
from xdsl.dialects.linalg import ops
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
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
)


class _LayoutOp(StructuredOp, ABC):
    """Copies `input` to `init` as a list of dimensions directs."""

    LIST_NAME: ClassVar[str]

    input = operand_def(TensorType | MemRefType)
    init = operand_def(TensorType | MemRefType)
    result = var_result_def(TensorType)
    body = region_def("single_block")

    def _initialize(
        self,
        input: SSAValue,
        init: SSAValue,
        listed: Sequence[int] | Attribute,
        result: Attribute | None,
    ) -> None:
        IRDLOperation.__init__(
            self,
            operands=[input, init],
            result_types=[result_types_for([init]) if result is None else [result]],
            properties={self.LIST_NAME: dimensions_attr(listed)},
            regions=[_copy_body(input, init)],
        )

    @abstractmethod
    def _listed(self) -> Sequence[int]: ...

    @abstractmethod
    def _input_loops(self) -> Sequence[int]:
        """The dimension of `init` that each dimension of `input` becomes."""

    def get_outputs(self) -> Sequence[SSAValue]:
        return (self.init,)

    def loop_nest(self) -> LoopNest:
        rank = len(shape_of(self.init))
        return LoopNest.of([projection(rank, self._input_loops()), AffineMap.identity(rank)])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        clauses = Clauses.parse(parser)
        if (len(clauses.inputs), len(clauses.outputs)) != (1, 1):
            parser.raise_error("expected 1 input and 1 output", position)
        clauses.attributes.update(parse_dimensions(parser, cls.LIST_NAME))
        return clauses.create(cls, _copy_body(*clauses.operands))

    def print(self, printer: Printer) -> None:
        print_operands(printer, [self.input], [self.init], colon=":")
        print_dimensions(printer, self.LIST_NAME, self._listed())
        printer.print_op_attributes(self.attributes)


def _copy_body(input: SSAValue, init: SSAValue) -> Region:
    block = Block(arg_types=[element_type_of(input), element_type_of(init)])
    with ImplicitBuilder(block):
        ops.YieldOp(block.args[0])
    return Region(block)


@graft(ops.TransposeOp)
@irdl_op_definition
class TransposeOp(_LayoutOp):
    """Dimension `i` of the result is dimension `permutation[i]` of the input."""

    name = "linalg.transpose"
    LIST_NAME: ClassVar[str] = "permutation"

    permutation = prop_def(DenseArrayBase.constr(i64))

    def __init__(
        self,
        input: SSAValue,
        init: SSAValue,
        permutation: Sequence[int] | Attribute,
        result: Attribute | None = None,
    ):
        self._initialize(input, init, permutation, result)

    def _listed(self) -> Sequence[int]:
        return self.permutation.get_values()

    def _input_loops(self) -> Sequence[int]:
        permutation = self._listed()
        return [permutation.index(dim) for dim in range(len(permutation))]

    def verify_(self) -> None:
        source, target = shape_of(self.input), shape_of(self.init)
        permutation, rank = self._listed(), len(source)
        if rank != len(target):
            raise VerifyException(f"Input rank ({rank}) does not match output rank ({len(target)})")
        if rank != len(permutation):
            raise VerifyException(
                f"Input rank ({rank}) does not match size of permutation ({len(permutation)})"
            )
        for dim, origin in enumerate(permutation):
            if origin in range(rank) and target[dim] != source[origin]:
                raise VerifyException(
                    f"dim(result, {dim}) = {target[dim]} doesn't match "
                    f"dim(input, permutation[{dim}]) = {source[origin]}"
                )
        if sorted(permutation) != list(range(rank)):
            raise VerifyException("permutation is not valid")
        StructuredOp.verify_(self)


@graft(ops.BroadcastOp)
@irdl_op_definition
class BroadcastOp(_LayoutOp):
    """Repeats the input along the `dimensions` of the result that it lacks."""

    name = "linalg.broadcast"
    LIST_NAME: ClassVar[str] = "dimensions"

    dimensions = prop_def(DenseArrayBase.constr(i64))

    def __init__(
        self,
        input: SSAValue,
        init: SSAValue,
        dimensions: Sequence[int] | Attribute,
        result: Attribute | None = None,
    ):
        self._initialize(input, init, dimensions, result)

    def _listed(self) -> Sequence[int]:
        return self.dimensions.get_values()

    def _input_loops(self) -> Sequence[int]:
        added = self._listed()
        return [dim for dim in range(len(shape_of(self.init))) if dim not in added]

    def verify_(self) -> None:
        source, target = shape_of(self.input), shape_of(self.init)
        added, rank = self._listed(), len(target)
        if len(source) + len(added) != rank:
            raise VerifyException(
                f"Input rank plus added dimensions ({len(source) + len(added)}) does "
                f"not match output rank ({rank})"
            )
        for position, dim in enumerate(added):
            if dim not in range(rank):
                raise VerifyException(
                    f"Dimension {position} is out of range.  "
                    f"Expected range: [0, {rank - 1}], got: {dim}"
                )
        if len(set(added)) != len(added):
            raise VerifyException("dimensions should not contain duplicates")
        for origin, dim in enumerate(self._input_loops()):
            if source[origin] != target[dim]:
                raise VerifyException(
                    f"input dimension {origin} should match output dimension {dim}. "
                    f"input: {source[origin]}, output: {target[dim]}"
                )
        StructuredOp.verify_(self)
