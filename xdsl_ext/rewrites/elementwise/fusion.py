"""Computing the producers of a group in the body of its consumer.

The consumer keeps its body, and each producer's is copied once, so a chain takes linear time.
"""

from functools import cached_property

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import Index, evaluate
from xdsl_ext.dialects.linalg import IndexOp
from xdsl_ext.rewrites.elementwise.access import Access, needed_for_bounds
from xdsl_ext.rewrites.elementwise.editor import GenericEditor
from xdsl_ext.rewrites.elementwise.group import FusedProducer, FusionGroup
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.noalias import mark_noalias


def fuse(group: FusionGroup, rewriter: PatternRewriter) -> None:
    """Replace the consumer and the members of the group by one generic op."""
    mark_noalias(group.memory.assumed, rewriter)
    editor = GenericEditor(group.consumer.op, rewriter)
    body = _Body(editor, group)
    for member in reversed(group.members.values()):
        body.compute(member)
    body.connect()
    successors = editor.commit()
    for op in group.members:
        if any(result in successors for result in op.results):
            rewriter.replace(op, (), [successors.get(result) for result in op.results])
        else:
            rewriter.erase(op)


class _Body:
    """The consumer's body, as the work of the producers is put in front of its own."""

    def __init__(self, editor: GenericEditor, group: FusionGroup) -> None:
        self._editor = editor
        self._group = group
        self._fused = [a for a in editor.inputs if editor.accesses[a].value.owner in group.members]
        self._inputs = {editor.accesses[argument]: argument for argument in editor.inputs}
        self._position = self._fused[0].index
        self._elements: dict[SSAValue, SSAValue] = {}
        """The scalar that stands for each result of a member."""
        self._shapes: dict[SSAValue, SSAValue] = {}
        """For each of them, a tensor of the same shape that outlives the fusion."""
        assert editor.body.first_op is not None
        point = InsertPoint.before(editor.body.first_op)
        self._builder = IndexBuilder(editor.rewriter, point, editor.op.location)

    def compute(self, member: FusedProducer) -> None:
        model, editor = member.model, self._editor
        values: dict[SSAValue, SSAValue] = {}
        for position, access in member.operands.items():
            if (result := member.kept.get(position)) is not None:
                element = editor.add_output(access, result)
            else:
                element = self._element(access)
            values[model.body.args[position]] = element
        for op in model.body.ops:
            if isinstance(op, IndexOp):
                index = evaluate(member.loops.results[op.dim.value.data], self._indices)
                values[op.result] = self._builder.value(index)
            elif op is not model.body.last_op:
                editor.rewriter.insert(op.clone(values), self._builder.point)
        for result, yielded, init in zip(model.op.results, model.yielded, model.outputs):
            self._elements[result] = values.get(yielded, yielded)
            self._shapes[result] = self._shapes.get(init, init)

    def connect(self) -> None:
        """Give the consumer the computed elements, and keep an operand for each loop's extent."""
        editor = self._editor
        editor.extend_yield(self._elements[old] for old in editor.results if old in self._elements)
        for argument in self._fused:
            editor.remove(argument, self._elements[editor.accesses[argument].value])
        spare = (Access(self._shapes[value], map) for value, map in self._group.reads)
        for access in needed_for_bounds(spare, editor.accesses.values()):
            editor.add_input(access, len(editor.inputs))

    def _element(self, access: Access) -> SSAValue:
        if access.value in self._elements:
            return self._elements[access.value]
        if access not in self._inputs:
            self._inputs[access] = self._editor.add_input(access, self._position)
            self._position += 1
        return self._inputs[access]

    @cached_property
    def _indices(self) -> list[Index]:
        loops = range(len(self._editor.iterators))
        return [Index.of(self._builder.insert(IndexOp(loop)).result) for loop in loops]
