"""Changing the operands of a generic op without copying its body."""

from collections.abc import Iterable

from xdsl.dialects.builtin import ArrayAttr
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.dialects.linalg import GenericOp
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.linalg.operands import element_type_of
from xdsl_ext.dialects.linalg.structured import maps_attr
from xdsl_ext.rewrites.elementwise.access import Access, accesses
from xdsl_ext.rewrites.tiling.generic import generalize


class GenericEditor:
    """A structured op on tensors while it is edited. Arguments of the body stand for operands."""

    def __init__(self, op: Operation, rewriter: PatternRewriter) -> None:
        self.op = generalize(op, rewriter)
        self.rewriter = rewriter
        model = Structured.of(self.op)
        assert model is not None and model.body.last_op is not None
        self.body = model.body
        self.iterators = model.iterators
        self.accesses = dict(zip(self.body.args, accesses(model)))
        self.outputs = list(self.body.args[len(model.inputs) :])
        self.results: dict[SSAValue, BlockArgument] = dict(zip(self.op.results, self.outputs))
        """The output that takes the place of each value."""
        self._yield = model.body.last_op

    @property
    def inputs(self) -> tuple[BlockArgument, ...]:
        return self.body.args[: len(self.body.args) - len(self.outputs)]

    def add_input(self, access: Access, position: int) -> BlockArgument:
        element = element_type_of(access.value)
        argument = self.rewriter.insert_block_argument(self.body, position, element)
        argument.name_hint = "in"
        self.accesses[argument] = access
        return argument

    def add_output(self, access: Access, result: SSAValue) -> BlockArgument:
        """Add an output in the place of `result`. `extend_yield` must follow."""
        argument = self.add_input(access, len(self.body.args))
        argument.name_hint = "out"
        self.outputs.append(argument)
        self.results[result] = argument
        return argument

    def extend_yield(self, values: Iterable[SSAValue]) -> None:
        self._yield.operands = (*self._yield.operands, *values)

    def set_yield(self, output: BlockArgument, value: SSAValue) -> None:
        self._yield.operands[self.outputs.index(output)] = value

    def remove(self, argument: BlockArgument, replacement: SSAValue | None = None) -> None:
        """Remove an operand. Without a replacement, the body must not use its element."""
        if argument in self.outputs:
            at, yielded = self.outputs.index(argument), tuple(self._yield.operands)
            self._yield.operands = yielded[:at] + yielded[at + 1 :]
            del self.outputs[at]
        if replacement is not None:
            self.rewriter.replace_all_uses_with(argument, replacement)
        self.rewriter.erase_block_argument(argument)
        del self.accesses[argument]

    def build(self, point: InsertPoint) -> GenericOp:
        """Insert the new op. It takes the body of the old one, which the caller must replace."""
        outputs = [self.accesses[argument].value for argument in self.outputs]
        op = GenericOp(
            [self.accesses[argument].value for argument in self.inputs],
            outputs,
            self.rewriter.move_region_contents_to_new_regions(self.op.body),
            maps_attr([self.accesses[argument].map for argument in self.body.args]),
            ArrayAttr(map(IteratorTypeAttr, self.iterators)),
            [output.type for output in outputs],
            self.op.doc,
        )
        op.attributes |= self.op.attributes
        op.location = self.op.location
        return self.rewriter.insert(op, point)

    def commit(self) -> dict[SSAValue, OpResult]:
        """Replace the op. Returns the successor of each of `results` whose output is left."""
        new = dict(zip(self.outputs, self.build(InsertPoint.before(self.op)).results))
        successors = {old: new[output] for old, output in self.results.items() if output in new}
        self.rewriter.replace(self.op, (), [successors.get(old) for old in self.op.results])
        return successors
