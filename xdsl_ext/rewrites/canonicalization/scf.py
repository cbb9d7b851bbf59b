"""The patterns of the `scf` dialect, beside those in `loops.py`."""

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, VectorType
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import Range, read
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.dialects.folding import integer_of
from xdsl_ext.dialects.mixed import split
from xdsl_ext.dialects.scf import ForallOp
from xdsl_ext.rewrites.canonicalization.editing import inline, made_static, update, with_groups
from xdsl_ext.rewrites.canonicalization.loops import erase_iter_args, take_branch
from xdsl_ext.rewrites.canonicalization.patterns import canonical
from xdsl_ext.rewrites.indices import IndexBuilder


@canonical(scf.IfOp)
def constant_condition(op: scf.IfOp, rewriter: PatternRewriter) -> None:
    if (condition := integer_of(op.cond)) is not None:
        take_branch(op, op.true_region if condition else op.false_region, rewriter)


@canonical(scf.IndexSwitchOp)
def constant_case(op: scf.IndexSwitchOp, rewriter: PatternRewriter) -> None:
    if (number := integer_of(op.arg)) is not None:
        regions = dict(zip(op.cases.get_values(), op.case_regions, strict=True))
        take_branch(op, regions.get(number, op.default_region), rewriter)


@canonical(scf.IfOp)
def choice_to_select(op: scf.IfOp, rewriter: PatternRewriter) -> None:
    """Choose between two numbers or vectors that exist before the op by an `arith.select`."""
    ends = [block.last_op for region in op.regions for block in region.blocks]
    for result, *values in zip(op.results, *(end.operands for end in ends if end)):
        is_number = isinstance(result.type, IntegerType | IndexType | AnyFloat | VectorType)
        if is_number and result.uses and not any(op.is_ancestor(value.owner) for value in values):
            select = rewriter.insert(arith.SelectOp(op.cond, *values), InsertPoint.before(op))
            rewriter.replace_all_uses_with(result, select.result)


@canonical(scf.ExecuteRegionOp)
def inline_region(op: scf.ExecuteRegionOp, rewriter: PatternRewriter) -> None:
    (entry, *others) = op.region.blocks
    if not others and isinstance(entry.last_op, scf.YieldOp) and "no_inline" not in op.properties:
        take_branch(op, op.region, rewriter)


@canonical(ForallOp)
def needless_outputs(op: ForallOp, rewriter: PatternRewriter) -> None:
    """Erase the shared outputs that are unused, or into which nothing is inserted."""
    written = {insert.dest for insert in op.terminator.inserts}
    for result, argument, output in zip(op.results, op.output_arguments, op.outputs):
        if argument not in written:
            rewriter.replace_all_uses_with(result, output)
    if unused := [result.index for result in op.results if result.first_use is None]:
        erase_iter_args(op, unused, rewriter)


@canonical(ForallOp)
def static_bounds(op: ForallOp, rewriter: PatternRewriter) -> None:
    """Move constants into the op, and drop each dimension of one iteration that has no mapping."""
    old = op.lower_bounds, op.upper_bounds, op.steps
    bounds = made_static(old[0]), made_static(old[1]), made_static(old[2], 1)
    ranges = Loop(op).ranges
    once = [] if op.mapping else [n for n, range in enumerate(ranges) if range.trips == 1]
    if bounds == old and not once:
        return
    builder = IndexBuilder.before(op, rewriter)
    for dim in reversed(once):
        variable = op.body.block.args[dim]
        rewriter.replace_all_uses_with(variable, builder.value(ranges[dim].lower))
        rewriter.erase_block_argument(variable)
    lower, upper, steps = (
        split([x for n, x in enumerate(side) if n not in once]) for side in bounds
    )
    operands, properties = with_groups(
        op, dynamicLowerBound=lower[1], dynamicUpperBound=upper[1], dynamicStep=steps[1]
    )
    properties.update(staticLowerBound=lower[0], staticUpperBound=upper[0], staticStep=steps[0])
    update(op, rewriter, operands, properties)


@canonical(scf.ParallelOp)
def trivial_dimensions(op: scf.ParallelOp, rewriter: PatternRewriter) -> None:
    """Remove a loop that never runs, and each dimension of one iteration."""
    bounds = list(zip(op.lowerBound, op.upperBound, op.step, strict=True))
    trips = [Range(*map(read, dimension)).trips for dimension in bounds]
    if 0 in trips:
        rewriter.replace(op, (), op.initVals)
        return
    if 1 not in trips:
        return
    body = op.body.block
    for variable, lower, count in zip(body.args, op.lowerBound, trips, strict=True):
        if count == 1:
            rewriter.replace_all_uses_with(variable, lower)
            rewriter.erase_block_argument(variable)
    if kept := [dimension for dimension, count in zip(bounds, trips) if count != 1]:
        lower, upper, step = zip(*kept)
        update(op, rewriter, *with_groups(op, lowerBound=lower, upperBound=upper, step=step))
        return
    reduce, point = body.last_op, InsertPoint.before(op)
    assert reduce is not None
    rewriter.inline_block(body, point)
    results = [
        inline(region.block, point, rewriter, [init, term])[0]
        for region, init, term in zip(reduce.regions, op.initVals, reduce.operands, strict=True)
    ]
    rewriter.erase(reduce)
    rewriter.replace(op, (), results)
