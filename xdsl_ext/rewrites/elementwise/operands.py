"""Removing the operands and results that a generic op can do without."""

from collections.abc import Hashable

from xdsl.dialects import tensor
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.effects import is_pure
from xdsl_ext.dialects.linalg.model import Structured, shape_of
from xdsl_ext.rewrites.elementwise.access import (
    Access,
    accesses,
    needed_for_bounds,
    output_accesses,
    visit_count,
)
from xdsl_ext.rewrites.elementwise.editor import GenericEditor
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.reshapes import cast, contents_of, empty_like, is_dense


def erase_unnecessary_inputs(model: Structured, rewriter: PatternRewriter) -> None:
    """Merge equal inputs, and remove those that neither the body reads nor a loop needs."""
    operands = dict(zip(model.body.args, accesses(model)))
    firsts: dict[Hashable, BlockArgument] = {}
    removed: dict[BlockArgument, BlockArgument | None] = {}
    for argument in model.body.args[: len(model.inputs)]:
        value, map = operands[argument]
        if argument.first_use is None:
            removed[argument] = None
        elif (first := firsts.setdefault((contents_of(value), map), argument)) is not argument:
            removed[argument] = first
    if not removed:
        return
    unread = {operands[argument]: argument for argument in removed if not removed[argument]}
    kept = [access for argument, access in operands.items() if argument not in removed]
    for access in needed_for_bounds(unread, kept):
        del removed[unread[access]]
    if removed:
        editor = GenericEditor(model.op, rewriter)
        for argument in reversed(removed):
            editor.remove(argument, removed[argument])
        editor.commit()


def erase_unused_results(model: Structured, rewriter: PatternRewriter) -> None:
    """Turn the outputs of unused results into unread inputs, which may still bound a loop."""
    outputs = model.body.args[len(model.inputs) :]
    unused = {
        outputs[result.index]: updates
        for result in model.op.results
        if result.first_use is None and (updates := _updates(model, result.index)) is not None
    }
    if not unused:
        return
    editor = GenericEditor(model.op, rewriter)
    for output in unused:
        editor.set_yield(output, output)
    dead = {op for updates in unused.values() for op in updates}
    for op in [op for op in reversed(model.body.ops) if op in dead]:
        rewriter.erase(op)
    for output in unused:
        editor.add_input(editor.accesses[output], len(editor.inputs))
        editor.remove(output)
    editor.commit()


def _updates(model: Structured, output: int) -> list[Operation] | None:
    """The ops that depend on an output's old element; None if more than its new one needs them."""
    values: set[SSAValue] = {model.body.args[len(model.inputs) + output]}
    found: list[Operation] = []
    for op in model.body.ops if model.reads(len(model.inputs) + output) else ():
        if op is model.body.last_op:
            others = model.yielded[:output] + model.yielded[output + 1 :]
            return found if values.isdisjoint(others) else None
        if any(operand in values for inner in op.walk() for operand in inner.operands):
            if not is_pure(op):
                return None
            values.update(op.results)
            found.append(op)
    return found


def merge_equal_results(model: Structured, rewriter: PatternRewriter) -> None:
    """Make the users of a result that equals its output, or an earlier result, use that."""
    firsts: dict[Hashable, SSAValue] = {}
    for result, yielded, output in zip(model.op.results, model.yielded, output_accesses(model)):
        if yielded is model.body.args[len(model.inputs) + result.index]:
            rewriter.replace_all_uses_with(result, output.value)
        elif len(model.outputs) > 1 and result.first_use is not None:
            # Elements that no iteration writes come from the output.
            rest = result.type if visit_count(model, output) else output.value
            first = firsts.setdefault((yielded, output.map, rest), result)
            rewriter.replace_all_uses_with(result, first)


def forward_copies(model: Structured, rewriter: PatternRewriter) -> None:
    """If each result is a copy of an input, make its users use that input."""
    if not all(isinstance(value, BlockArgument) for value in model.yielded):
        return
    inputs: dict[SSAValue, Access] = dict(
        zip(model.body.args, accesses(model)[: len(model.inputs)])
    )
    sources: dict[SSAValue, SSAValue] = {}
    for result, yielded, output in zip(model.op.results, model.yielded, output_accesses(model)):
        source = inputs.get(yielded)
        if source is None or source.map != output.map:
            return
        if not all(is_dense(side.value) and visit_count(model, side) for side in (source, output)):
            return
        sources[result] = source.value
    builder = IndexBuilder.before(model.op, rewriter)
    for result, source in sources.items():
        if result.first_use is not None:
            rewriter.replace_all_uses_with(result, cast(builder, source, shape_of(result)))


def detach_unread_outputs(model: Structured, rewriter: PatternRewriter) -> None:
    """Write into `tensor.empty` where every element is overwritten and none is read."""
    for position, output in enumerate(output_accesses(model), len(model.inputs)):
        if model.reads(position) or isinstance(output.value.owner, tensor.EmptyOp):
            continue
        if is_dense(output.value) and visit_count(model, output):
            builder = IndexBuilder.before(model.op, rewriter)
            model.op.operands[position] = empty_like(builder, output.value)
            rewriter.notify_op_modified(model.op)
