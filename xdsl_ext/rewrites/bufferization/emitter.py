"""Carrying out the plan of one function."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, cast

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import DenseArrayBase, MemRefType, i32
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from xdsl_ext.dialects.mixed import Slice
from xdsl_ext.rewrites.bufferization import layouts
from xdsl_ext.rewrites.bufferization.assignment import Assignment
from xdsl_ext.rewrites.bufferization.buffers import (
    Advance,
    Allocate,
    Buffer,
    Cast,
    Copy,
    Steps,
    Subview,
    View,
)
from xdsl_ext.rewrites.bufferization.builder import MemRefBuilder
from xdsl_ext.rewrites.bufferization.layouts import is_tensor
from xdsl_ext.rewrites.bufferization.options import Options

_SEGMENTS = "operandSegmentSizes"


class Emitter(MemRefBuilder):
    """Builds the ops on memrefs beside those on tensors, and erases the latter at the end.

    So every value that the plan names stays valid while the rules run.
    """

    def __init__(self, plan: Assignment, options: Options):
        super().__init__(plan.liveness.rule.op, options)
        self._liveness, self._roots, self._undefined = plan.liveness, plan.roots, plan.undefined
        self._rule = plan.liveness.rule
        self.function = cast(func.FuncOp, self._rule.op)
        self.memrefs: dict[View, SSAValue] = {}
        self._allocations: dict[Buffer, SSAValue] = {}
        self._replacements: list[tuple[SSAValue, SSAValue]] = []
        self._old_ops: list[Operation] = []
        self._old_arguments: list[BlockArgument] = []

    def run(self) -> None:
        for region, blocks in self._liveness.blocks.items():
            for unreachable in set(region.blocks).difference(blocks):
                region.detach_block(unreachable).drop_all_references()
        self._rule.rewrite(self)
        for old, new in reversed(self._replacements):
            new.name_hint = new.name_hint or old.name_hint
            self.ownership.add_alias(new, old)
            self.ownership.add_alias(old, new)
        final: dict[SSAValue, SSAValue] = {}
        for old, new in self._replacements:  # A new value may be an earlier old one.
            final[old] = final.get(new, new)
            old.replace_all_uses_with(final[old])
        for op in reversed(self._old_ops):
            Rewriter.erase_op(op)
        for argument in self._old_arguments:
            argument.block.erase_arg(argument)
        for op in reversed(self.optional):
            if op.results[0].first_use is None:
                self.ownership.disown(op.results[0])
                Rewriter.erase_op(op)
        self.ownership.insert_deallocations()

    def region(self, region: Region) -> None:
        """Have the rules of a region rewrite. That of its op has defined its arguments."""
        outer = self._rule
        for number, block in enumerate(self._liveness.blocks.get(region, ())):
            for argument in filter(is_tensor, block.args) if number else ():
                self.argument(argument)
            for rule in self._liveness.rules[block]:
                self._rule = rule
                with self.at(InsertPoint.before(rule.op), rule.op):
                    rule.prepare(self)
                    self.steps(rule.steps)
                    rule.rewrite(self)
        self._rule = outer

    def steps(self, steps: Steps) -> None:
        for step, origin in steps:
            with self.at(self.point, origin):
                match step:
                    case Allocate():
                        self._allocate(step)
                    case Subview(view, source, part, is_in_bounds):
                        assert isinstance(view.type, MemRefType)
                        self.memrefs[view] = self.subview(
                            self.memrefs[source], part, view.type.get_shape(), optional=is_in_bounds
                        )
                    case Cast(view, source):
                        type = layouts.cast_type(self.memrefs[source].type, view.type)
                        self.memrefs[view] = self.cast(self.memrefs[source], type)
                    case Copy(source, dest, has_contents):
                        self._copy(source, self.memrefs[dest], has_contents)
                    case Advance(op, before):
                        op.detach()
                        Rewriter.insert_op(op, InsertPoint.before(before))

    def _allocate(self, step: Allocate) -> None:
        view, like, type = step.view, step.sizes, step.view.type
        if not isinstance(type, MemRefType):
            assert isinstance(like, View)
            buffers = self.allocate_unranked(self.memrefs[like])
            self._allocations[view.buffer], self.memrefs[view] = buffers
            return
        sizes = self.sizes(self.memrefs[like]) if isinstance(like, View) else like(self)
        anchor = None if view.buffer.is_handed_over else step.hoist_before
        with self.at(InsertPoint.before(anchor) if anchor else self.point):
            whole = MemRefType(
                type.element_type, step.bounds or type.shape, memory_space=type.memory_space
            )
            buffer = self._allocations[view.buffer] = self.allocate(whole, sizes)
        if step.bounds is not None:
            shape = type.get_shape()
            sizes = [self.index(size) if n < 0 else n for size, n in zip(sizes, shape)]
            corner = Slice([0] * len(shape), sizes, [1] * len(shape))
            buffer = self.subview(buffer, corner, optional=bool(view.buffer.placeholder_for))
        self.memrefs[view] = buffer

    def _copy(self, source: View, dest: SSAValue, has_contents: bool) -> None:
        buffer, splat = self.memrefs[source], source.buffer.splat
        if (has_contents and splat is None) or not isinstance(source.type, MemRefType):
            self.copy(buffer, dest)
            return
        self.require_sizes(buffer, self.sizes(dest), "copies between shapes that disagree")
        if splat is not None:
            self.fill(self.value(arith.ConstantOp(cast(Any, splat)), "splat"), dest)

    def copy_tensor(self, value: SSAValue, dest: SSAValue) -> None:
        """Copy an operand of the current op."""
        self._copy(self._rule.views[value], dest, value not in self._undefined)

    def buffer(self, value: SSAValue) -> SSAValue:
        """The memref of a tensor that the current op takes or gives. Any other value is itself."""
        return self.memrefs[self._rule.views[value]] if is_tensor(value) else value

    def define(self, value: SSAValue, buffer: SSAValue) -> None:
        """Give the memref of a root of the plan."""
        view = self._roots[value]
        self.memrefs[view] = buffer
        if view.buffer.owner is not None:
            self._allocations[view.buffer] = buffer
            self.ownership.own(buffer)

    def argument(self, old: BlockArgument, type: Attribute | None = None) -> None:
        """Make a tensor argument a memref, which is dense unless it has this type."""
        new = old.block.insert_arg(type or layouts.dense_type(old.type), old.index, old.location)
        new.name_hint = old.name_hint
        self.drop_argument(old, new)

    def drop_argument(self, old: BlockArgument, buffer: SSAValue) -> None:
        """Let a memref that the block can see take the place of a tensor argument."""
        self._old_arguments.append(old)
        if old in self._roots:
            self.define(old, buffer)

    def give(self, view: View) -> SSAValue:
        """The memref of an allocation that the current block hands over, and so must not free."""
        self.ownership.give(self._allocations[view.buffer], self.point.block)
        return self.memrefs[view]

    def abandon(self, view: View) -> SSAValue:
        """The memref of an allocation that the program itself is to free."""
        self.ownership.disown(self._allocations[view.buffer])
        return self.memrefs[view]

    def replace(self, op: Operation, *results: SSAValue | None) -> None:
        """Have an op erased. Give a value for each result that is no tensor."""
        self._old_ops.append(op)
        for old, new in zip(op.results, results):
            if new is not None and not is_tensor(old):
                self._replacements.append((old, new))

    def rebuild(
        self,
        op: Operation,
        operands: Sequence[SSAValue | None],
        types: Mapping[SSAValue, Attribute] | None = None,
        successors: Sequence[Block] | None = None,
    ) -> dict[SSAValue, SSAValue]:
        """Replace an op by its like, without the operands that are None, and keep its regions.

        A tensor result is dropped unless `types` has a type for it. Returns the new results.
        """
        types = types or {}
        kept = [result for result in op.results if result in types or not is_tensor(result)]
        properties, attributes = dict(op.properties), dict(op.attributes)
        for table in (properties, attributes):
            if isinstance(segments := table.get(_SEGMENTS), DenseArrayBase):
                present = (operand is not None for operand in operands)
                sizes = [sum(islice(present, size)) for size in segments.get_values()]
                table[_SEGMENTS] = DenseArrayBase.from_list(i32, sizes)
        new = op.create(
            operands=[operand for operand in operands if operand is not None],
            result_types=[types.get(result, result.type) for result in kept],
            properties=properties,
            attributes=attributes,
            successors=op.successors if successors is None else successors,
            regions=[op.detach_region(region) for region in op.regions],
        )
        results = dict[SSAValue, SSAValue](zip(kept, self.insert(new).results))
        for old, result in results.items():
            result.name_hint = old.name_hint
        self.replace(op, *map(results.get, op.results))
        return results

    def rebuild_with_allocations(
        self,
        op: Operation,
        operands: Sequence[SSAValue | None],
        received: Iterable[SSAValue],
        others: Mapping[SSAValue, Attribute] | None = None,
    ) -> dict[SSAValue, SSAValue]:
        """`rebuild`, where the `received` results become allocations that are handed over."""
        types = {result: layouts.dense_type(result.type) for result in received}
        results = self.rebuild(op, operands, {**types, **(others or {})})
        for result in types:
            self.define(result, results[result])
        return results
