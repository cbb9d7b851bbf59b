"""Letting a loop carry a padded accumulator, which it would pad and unpad in each iteration."""

from dataclasses import dataclass

from xdsl.dialects import bufferization, scf, tensor
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.effects import is_pure, is_speculatable
from xdsl_ext.analysis.indices import extents, read
from xdsl_ext.analysis.slices import ZERO, Span, box_of
from xdsl_ext.dialects.interfaces import ShapeQuery, lookup
from xdsl_ext.dialects.linalg import NAMED_OPS, IndexOp
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.mixed import join
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.layout.hoisting import BackwardSlice, always_runs, enclosing_loops
from xdsl_ext.rewrites.refusal import Refusal

_COPIES = bufferization.MaterializeInDestinationOp, NAMED_OPS["copy"]


@dataclass(frozen=True)
class AccumulatorHoisting:
    pad: tensor.PadOp
    loop: scf.ForOp
    position: int
    """Among the values that the loop carries."""
    updated: SSAValue
    """The padded accumulator after an iteration."""
    before: BackwardSlice
    after: BackwardSlice

    def apply(self, rewriter: PatternRewriter) -> Operation:
        """Returns the new pad."""
        old, body, position = self.loop, self.loop.body.block, self.position
        argument, init, end = body.args[1 + position], old.iter_args[position], body.last_op
        assert end is not None
        builder = IndexBuilder.before(old, rewriter)
        copies: dict[SSAValue, SSAValue] = {argument: init}
        self.before.clone(body, builder, copies)
        padded, yielded = copies[self.pad.result], end.operands[position]
        inits = [*old.iter_args[:position], padded, *old.iter_args[position + 1 :]]
        region = rewriter.move_region_contents_to_new_regions(old.body)
        loop = builder.insert(scf.ForOp(old.lb, old.ub, old.step, inits, region))
        loop.attributes |= old.attributes
        copies[self.updated] = loop.results[position]
        self.after.clone(body, builder, copies)
        rewriter.replace_all_uses_with(argument, init)
        argument = rewriter.replace_value_with_new_type(argument, padded.type)
        rewriter.replace(self.pad, (), [argument])
        end.operands[position] = self.updated
        rewriter.notify_op_modified(end)
        results = [*loop.results[:position], copies[yielded], *loop.results[position + 1 :]]
        rewriter.replace(old, (), results)
        for slice in self.after, self.before:
            slice.loop = loop
            slice.erase_dead(rewriter)
        assert isinstance(padded.owner, Operation)
        return padded.owner


def _users(value: SSAValue) -> set[Operation]:
    """Those that may see the elements."""
    return {use.operation for use in value.uses if not lookup(use.operation, ShapeQuery)}


def _only_user(value: SSAValue) -> Operation | None:
    return next(iter(users)) if len(users := _users(value)) == 1 else None


def _keeps_padding_apart(model: Structured, padded: SSAValue) -> bool:
    """Whether what has piled up in the padding of the one output can affect nothing else."""
    is_plain = all(isinstance(index, AffineDimExpr) for index in model.maps[-1].results)
    scalars = (op for op in model.body.ops if op.next_op and not isinstance(op, IndexOp))
    is_total = all(is_pure(op) and is_speculatable(op) for op in scalars)
    return model.outputs == (padded,) and padded not in model.inputs and is_plain and is_total


def plan_accumulator_hoisting(pad: tensor.PadOp) -> AccumulatorHoisting | None:
    """None unless the pad is of a carried tensor, or a slice of one, that only one op updates."""
    if not (loops := enclosing_loops(pad)):
        return None
    loop, source, view = loops[0], pad.source, pad.source.owner
    carried = view.source if isinstance(view, tensor.ExtractSliceOp) else source
    body = loop.body.block
    if carried not in body.args[1:] or (update := _only_user(pad.result)) is None:
        return None
    model = Structured.of(update) if update.parent is body else None
    if model is None or not _keeps_padding_apart(model, pad.result):
        return None
    part = _only_user(updated := update.results[0])
    whole = tuple(Span(ZERO, size) for size in extents(source))
    is_at_end = all(read(amount) == ZERO for amount in join(pad.static_low, pad.low))
    if not (is_at_end and isinstance(part, tensor.ExtractSliceOp) and box_of(part) == whole):
        return None
    chain: list[Operation] = [part]
    if isinstance(copy := _only_user(part.result), _COPIES) and [*copy.operands] == [
        part.result,
        source,
    ]:
        chain.append(copy)
    if isinstance(view, tensor.ExtractSliceOp):
        insert = _only_user(chain[-1].results[0])
        if not isinstance(insert, tensor.InsertSliceOp) or box_of(insert) != box_of(view):
            return None
        if insert.dest is not carried:
            return None
        chain.append(insert)
    position, last = body.args.index(carried) - 1, chain[-1].results[0]
    use = last.get_unique_use()
    is_yielded = use is not None and (use.operation, use.index) == (body.last_op, position)
    if not is_yielded or not _users(carried) | _users(source) <= {view, pad, *chain}:
        return None
    before = BackwardSlice(loop, pad.results)
    after = BackwardSlice(
        loop, (x for op in chain for x in op.operands if x is not updated and x.owner not in chain)
    )
    after.ops.update(chain)
    if (before.arguments | after.arguments) != {carried} or update in after.ops:
        return None
    if not always_runs(loop):
        raise Refusal(
            loop, "failed to apply: the loop may not run, and then its slices may not exist"
        )
    after.ops -= before.ops
    return AccumulatorHoisting(pad, loop, position, updated, before, after)
