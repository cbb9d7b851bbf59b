"""`scf.forall`: a loop nest whose iterations may run in any order."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    IndexType,
    TensorType,
    i64,
)
from xdsl.ir import Attribute, Block, BlockArgument, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    lazy_traits_def,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    HasParent,
    IsTerminator,
    NoTerminator,
    Pure,
    RecursiveMemoryEffect,
    SingleBlockImplicitTerminator,
)
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.diagnostics import InvalidOp, op_error
from xdsl_ext.dialects.interfaces import Bounds, DestinationStyle, FixedBody, LoopLike
from xdsl_ext.dialects.mixed import Mixed, join, parse_list, print_list, split, verify_list
from xdsl_ext.dialects.syntax import (
    parse_body,
    parse_carried,
    parse_induction_variables,
    print_body,
    print_carried,
)
from xdsl_ext.dialects.tensor import ParallelInsertSliceOp


@irdl_op_definition
class InParallelOp(IRDLOperation):
    """Ends the body of a `forall` with the slices that the iteration adds to the shared outputs."""

    name = "scf.forall.in_parallel"

    region = region_def("single_block")

    # Pure, because the inserts only say what the loop's results are.
    traits = lazy_traits_def(
        lambda: (IsTerminator(), NoTerminator(), HasParent(ForallOp), Pure(), FixedBody())
    )

    def __init__(self, inserts: Sequence[ParallelInsertSliceOp] = ()):
        super().__init__(regions=[Region(Block(inserts))])

    @property
    def inserts(self) -> list[ParallelInsertSliceOp]:
        return [op for op in self.region.ops if isinstance(op, ParallelInsertSliceOp)]

    def verify_(self) -> None:
        if self.region.block.args:
            raise VerifyException("expected a region without arguments")
        loop = self.parent_op()
        for op in self.region.ops:
            if not isinstance(op, ParallelInsertSliceOp):
                raise VerifyException(f"expected only {ParallelInsertSliceOp.name} ops")
            if isinstance(loop, ForallOp) and op.dest not in loop.output_arguments:
                raise InvalidOp(op_error(op, "may only insert into an output block argument"))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        region = parser.parse_region(())
        return cls.create(regions=[region], attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        print_body(printer, self.region)
        printer.print_op_attributes(self.attributes)


class _ForallLoop(LoopLike):
    is_parallel = True
    has_iter_args = True

    def bounds(self, op: "ForallOp") -> Sequence[Bounds]:
        return list(map(Bounds, op.lower_bounds, op.upper_bounds, op.steps))


@irdl_op_definition
class ForallOp(IRDLOperation):
    """Runs its body at each point of a box. Its results are its outputs with every slice inserted.

    The body takes an index for each dimension, then an argument for each output.
    """

    name = "scf.forall"

    dynamicLowerBound = var_operand_def(IndexType)
    dynamicUpperBound = var_operand_def(IndexType)
    dynamicStep = var_operand_def(IndexType)
    outputs = var_operand_def(TensorType)
    staticLowerBound = prop_def(DenseArrayBase.constr(i64))
    staticUpperBound = prop_def(DenseArrayBase.constr(i64))
    staticStep = prop_def(DenseArrayBase.constr(i64))
    mapping = opt_prop_def(ArrayAttr)
    res = var_result_def()
    body = region_def("single_block")

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(
        SingleBlockImplicitTerminator(InParallelOp),
        RecursiveMemoryEffect(),
        DestinationStyle("outputs"),
        _ForallLoop(),
    )

    def __init__(
        self,
        lower_bounds: Sequence[Mixed],
        upper_bounds: Sequence[Mixed],
        steps: Sequence[Mixed],
        outputs: Sequence[SSAValue] = (),
        body: Region | None = None,
        mapping: Attribute | None = None,
    ):
        """Without a `body`, the loop gets a block with its arguments and an empty terminator."""
        types = [output.type for output in outputs]
        if body is None:
            indices = [IndexType()] * len(upper_bounds)
            body = Region(Block([InParallelOp()], arg_types=[*indices, *types]))
        lower, upper, step = split(lower_bounds), split(upper_bounds), split(steps)
        super().__init__(
            operands=[lower[1], upper[1], step[1], outputs],
            result_types=[types],
            properties={
                "staticLowerBound": lower[0],
                "staticUpperBound": upper[0],
                "staticStep": step[0],
                "mapping": mapping,
            },
            regions=[body],
        )

    @property
    def rank(self) -> int:
        return len(self.staticUpperBound)

    @property
    def lower_bounds(self) -> tuple[Mixed, ...]:
        return join(self.staticLowerBound, self.dynamicLowerBound)

    @property
    def upper_bounds(self) -> tuple[Mixed, ...]:
        return join(self.staticUpperBound, self.dynamicUpperBound)

    @property
    def steps(self) -> tuple[Mixed, ...]:
        return join(self.staticStep, self.dynamicStep)

    @property
    def is_normalized(self) -> bool:
        """Whether each dimension counts from 0 in steps of 1."""
        return set(self.lower_bounds) <= {0} and set(self.steps) <= {1}

    @property
    def induction_variables(self) -> tuple[BlockArgument, ...]:
        return self.body.block.args[: self.rank]

    @property
    def output_arguments(self) -> tuple[BlockArgument, ...]:
        """What stands for each output inside the body."""
        return self.body.block.args[self.rank :]

    @property
    def terminator(self) -> InParallelOp:
        terminator = self.body.block.last_op
        assert isinstance(terminator, InParallelOp)
        return terminator

    def verify_(self) -> None:
        verify_list("lower bound", self.rank, self.staticLowerBound, self.dynamicLowerBound)
        verify_list("upper bound", self.rank, self.staticUpperBound, self.dynamicUpperBound)
        verify_list("step", self.rank, self.staticStep, self.dynamicStep)
        if len(self.res) != len(self.outputs):
            raise VerifyException(
                f"produces {len(self.res)} results, but has only {len(self.outputs)} outputs"
            )
        if self.res.types != self.outputs.types:
            raise VerifyException("expects its results to have the types of its outputs")
        if self.body.block.arg_types != (IndexType(),) * self.rank + self.outputs.types:
            raise VerifyException(
                f"region expects {self.rank} index arguments, then one for each output"
            )
        # A mask selects among the processors; it does not stand for a dimension.
        if self.mapping and sum(entry.name != "gpu.mask" for entry in self.mapping) != self.rank:
            raise VerifyException("mapping attribute size must match op rank")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        indices = parse_induction_variables(parser)
        if parser.parse_optional_keyword("in"):
            upper = parse_list(parser)
            lower, steps = [0] * len(upper), [1] * len(upper)
        else:
            parser.parse_punctuation("=")
            lower = parse_list(parser)
            parser.parse_keyword("to")
            upper = parse_list(parser)
            parser.parse_keyword("step")
            steps = parse_list(parser)
        arguments, outputs = parse_carried(parser, "shared_outs")
        body = parse_body(parser, InParallelOp, [*indices, *arguments])
        attributes = parser.parse_optional_attr_dict()
        op = cls(lower, upper, steps, outputs, body, attributes.pop("mapping", None))
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        print_list(printer, " ", self.induction_variables)
        if self.is_normalized:
            print_list(printer, " in ", self.upper_bounds)
        else:
            print_list(printer, " = ", self.lower_bounds)
            print_list(printer, " to ", self.upper_bounds)
            print_list(printer, " step ", self.steps)
        print_carried(printer, "shared_outs", self.output_arguments, self.outputs)
        print_body(printer, self.body)
        mapping = {} if self.mapping is None else {"mapping": self.mapping}
        printer.print_op_attributes(mapping | self.attributes)
