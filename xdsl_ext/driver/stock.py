"""Guards on those passes of xDSL that get some programs of our dialects wrong.

A pass that lowers has such an op rewritten beforehand, or refuses it. A pass that optimises leaves
the op alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from xdsl.context import Context
from xdsl.dialects import arith, memref, scf, varith
from xdsl.dialects.builtin import (
    AnyFloat,
    IndexType,
    IntegerAttr,
    IntegerType,
    ModuleOp,
    f32,
    f64,
)
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern
from xdsl.transforms import (
    linalg_transformations,
    loop_hoist_memref,
    scf_for_loop_flatten,
    scf_for_loop_range_folding,
    varith_transformations,
)
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.analysis.aliasing import conflict, may_alias
from xdsl_ext.analysis.effects import effects
from xdsl_ext.analysis.indices import as_linear
from xdsl_ext.diagnostics import DiagnosticError
from xdsl_ext.dialects import NAMES
from xdsl_ext.dialects.folding import integer_of, width_of, wrap
from xdsl_ext.dialects.linalg import NAMED_OPS
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.linalg.structured import projection
from xdsl_ext.dialects.ml_program import GlobalLoadOp, GlobalStoreOp
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.rewrites.cleanup.normalization import (
    constant_range,
    is_plain,
    is_unsigned,
    normalize,
    trip_count,
)
from xdsl_ext.rewrites.refusal import Refusal

MAX_UNROLLED = 100_000
"""The most ops into which `scf-for-loop-unroll` may turn one loop."""


def _for_branches(op: Operation, step: ModulePass) -> None:
    """The pass compares a counter as signed and after it may wrap, and switches on 32 bits."""
    if not isinstance(op, scf.ForOp | scf.IfOp | scf.IndexSwitchOp):
        return
    parent = op.parent_op()
    if parent is not None and _has_one_block(parent):
        reason = (
            f"cannot lower '{op.name}' to branches inside '{parent.name}', which takes one block"
        )
        raise Refusal(op, reason)
    _for_signed_loops(op, step)
    if isinstance(op, scf.IndexSwitchOp):
        cases = op.cases.get_values()
        below, above = min(cases, default=0) - 1, max(cases, default=0) + 1
        if (wrap(below, 32), wrap(above, 32)) != (below, above):
            raise Refusal(op, "cannot lower a switch whose cases do not fit in 32 bits")
        for clamp, bound in ((arith.MaxSIOp, below), (arith.MinSIOp, above)):
            constant = arith.ConstantOp(IntegerAttr(bound, IndexType()))
            PatternRewriter(op).insert([constant, clamped := clamp(op.arg, constant)])
            op.operands[0] = clamped.result


def _has_one_block(op: Operation) -> bool:
    """Whether the pass leaves `op`, whose regions cannot hold more blocks."""
    is_lowered = isinstance(op, scf.ForOp | scf.IfOp | scf.IndexSwitchOp | scf.ExecuteRegionOp)
    return not is_lowered and op.dialect_name() in NAMES and op.dialect_name() != "func"


def _for_signed_loops(op: Operation, step: ModulePass) -> None:
    if isinstance(op, scf.ForOp) and not is_plain(op):
        normalize(op, PatternRewriter(op))


def _for_unrolling(op: Operation, step: ModulePass) -> None:
    """The pass takes constant bounds as signed, and any step as valid."""
    if not isinstance(op, scf.ForOp):
        return
    if (increment := integer_of(op.step)) is not None and increment <= 0 and not is_unsigned(op):
        raise Refusal(op, "cannot unroll a loop whose step is not positive")
    if _unrolled_size(op) > MAX_UNROLLED:
        raise Refusal(op, f"cannot unroll a loop into more than {MAX_UNROLLED} ops")
    if is_unsigned(op):
        normalize(op, PatternRewriter(op))


def _unrolled_size(op: Operation) -> int:
    inside = sum(_unrolled_size(inner) for region in op.regions for inner in region.ops)
    trips = trip_count(op) if isinstance(op, scf.ForOp) else None
    return 1 + inside * (1 if trips is None else trips)


def _for_parallel_tiling(op: Operation, step: Any) -> None:
    """The pass drops reductions, and takes the size of a tile for its extent, whatever the step."""
    if not isinstance(op, scf.ParallelOp) or any(isinstance(x, type(op)) for x in op.body.walk()):
        return
    if op.results:
        raise Refusal(op, "cannot tile a parallel loop with reductions")
    for size, increment in zip(step.parallel_loop_tile_sizes, op.step):
        if size < 0:
            raise Refusal(op, "cannot tile by a negative size")
        if size > 1 and integer_of(increment) != 1:
            raise Refusal(op, "cannot tile a parallel loop whose step is not 1")


def _for_linalg_tiling(op: Operation, step: ModulePass) -> None:
    """The pass takes each index into an operand to start at 0 and to grow with the loops."""
    if "test_tile_sizes" in op.attributes and (model := Structured.of(op)):
        for linear in (as_linear(index) for map in model.maps for index in map.results):
            if linear is None or linear.constant or min(linear.factors.values(), default=0) < 0:
                raise Refusal(op, "cannot tile through an index that is not a sum of loops")


def _for_globals(op: Operation, step: ModulePass) -> None:
    if isinstance(op, GlobalLoadOp | GlobalStoreOp):
        raise Refusal(op, "cannot convert a load or a store of a mutable global")


def _for_varith(op: Operation, step: ModulePass) -> None:
    """The pass regroups a chain of sums or of products."""
    if not isinstance(op, arith.AddfOp | arith.MulfOp):
        return
    is_wide = get_element_type_or_self(op.result.type) in (f32, f64)
    is_chain = any(isinstance(operand.owner, type(op)) for operand in op.operands)
    if is_chain and not (is_wide or FastMathFlag.REASSOC in op.fastmath.data):
        raise Refusal(op, "cannot regroup arithmetic on narrow floats without 'reassoc'")


def _for_vector_matmul(op: Operation, step: ModulePass) -> None:
    """The pass ignores indexing maps, and reads all of its operands before it writes."""
    if not isinstance(op, NAMED_OPS["matmul"]) or op.results or not (model := Structured.of(op)):
        return
    if model.maps != tuple(projection(3, loops) for loops in ((0, 2), (2, 1), (0, 1))):
        raise Refusal(op, "cannot vectorize a matmul with other indexing maps")
    if any(may_alias(operand, model.outputs[0]) for operand in model.inputs):
        raise Refusal(op, "cannot vectorize a matmul whose output may overlap an input")


def _for_one_pattern(op: Operation, step: Any) -> None:
    """Some of xDSL's canonicalisation patterns for our dialects change values."""
    if op.name == step.operation_name and op.dialect_name() in NAMES and op.dialect_name() != "cf":
        raise Refusal(op, f"cannot apply xDSL's patterns to '{op.name}': use 'canonicalize'")


_PREPARE: dict[str, Callable[[Operation, Any], None]] = {
    "apply-individual-rewrite": _for_one_pattern,
    "convert-arith-to-varith": _for_varith,
    "convert-ml-program-to-memref": _for_globals,
    "convert-scf-to-cf": _for_branches,
    "convert-scf-to-riscv-scf": _for_signed_loops,
    "convert-scf-to-x86-scf": _for_signed_loops,
    "scf-for-loop-unroll": _for_unrolling,
    "scf-parallel-loop-tiling": _for_parallel_tiling,
    "test-linalg-tiling": _for_linalg_tiling,
    "test-vectorize-matmul": _for_vector_matmul,
}
"""What is called on each op before the pass runs."""


def _can_flatten(op: Operation, step: ModulePass) -> bool:
    """The pass counts in signed indices that never wrap, and erases the outer loop's arguments."""
    if not (isinstance(op, scf.ForOp) and isinstance(inner := op.body.block.first_op, scf.ForOp)):
        return False
    bounds = [integer_of(bound) for loop in (op, inner) for bound in loop.operands[:3]]
    return (
        all(loop.lb.type == IndexType() and not is_unsigned(loop) for loop in (op, inner))
        and all(bound is not None and abs(bound) < 2**31 for bound in bounds)
        and all(argument.has_one_use() for argument in op.body.block.args[1:])
    )


def _can_fold_range(op: Operation, step: ModulePass) -> bool:
    """The pass moves a chain of sums and products from the counter into bounds, which may wrap."""
    if not isinstance(op, scf.ForOp) or (values := constant_range(op)) is None:
        return False
    lower, upper, increment = values.start, values.stop, values.step
    counter: SSAValue = op.body.block.args[0]
    while isinstance(user := counter.get_user_of_unique_use(), arith.AddiOp | arith.MuliOp):
        other = user.rhs if user.lhs is counter else user.lhs
        if op.is_ancestor(other.owner):
            break
        if (number := integer_of(other)) is None:
            return False
        if isinstance(user, arith.AddiOp):
            lower, upper = lower + number, upper + number
        else:
            lower, upper, increment = lower * number, upper * number, increment * number
        if any(wrap(n, width_of(counter.type)) != n for n in (lower, upper, increment)):
            return False
        counter = user.result
    return not is_unsigned(op)


def _can_hoist_accesses(op: Operation, step: ModulePass) -> bool:
    """The pass sees no other access to an element, and drops the loop's own iter args."""
    if not isinstance(op, scf.ForOp) or op.results or is_unsigned(op) or not trip_count(op):
        return False
    for load in (inner for inner in op.body.ops if isinstance(inner, memref.LoadOp)):
        store = loop_hoist_memref.find_same_target_store(load)
        if store is None or any(loop_hoist_memref.is_loop_dependent(x, op) for x in load.indices):
            continue
        others = (effect for effect in effects(op) if effect.op not in (load, store))
        if any(op.is_ancestor(x.owner) for x in load.operands) or conflict(effects(store), others):
            return False
    return True


def _can_fuse_multiply_add(op: Operation, step: ModulePass) -> bool:
    """The pass builds an op on tensors of floats with one dimension."""
    if not (isinstance(op, NAMED_OPS["mul"]) and op.results):
        return False
    (result,) = op.results
    users = (use.operation for use in result.uses if isinstance(use.operation, NAMED_OPS["add"]))
    return (
        len(shape_of(result)) == 1
        and isinstance(get_element_type_or_self(result.type), AnyFloat)
        and all(set(each.operand_types) == {result.type} for each in (op, *users))
    )


def _can_fuse_operands(op: Operation, step: ModulePass) -> bool:
    """The pass regroups a sum, and multiplies by a scalar."""
    type = op.res.type if isinstance(op, varith.VarithAddOp) else None
    return isinstance(type, IntegerType | IndexType) or type in (f32, f64)


class _Restriction(NamedTuple):
    admits: Callable[[Operation, Any], bool]
    walker: Callable[[Any], PatternRewriteWalker]
    """What the pass runs, given its options."""


_RESTRICT = {
    "linalg-fuse-multiply-add": _Restriction(
        _can_fuse_multiply_add,
        lambda step: PatternRewriteWalker(
            linalg_transformations.FuseMultiplyAddPass(
                step.require_scalar_factor, step.require_erasable_mul
            ),
            apply_recursively=False,
        ),
    ),
    "loop-hoist-memref": _Restriction(
        _can_hoist_accesses,
        lambda _: PatternRewriteWalker(
            loop_hoist_memref.LoopHoistMemRef(), walk_regions_first=True
        ),
    ),
    "scf-for-loop-flatten": _Restriction(
        _can_flatten,
        lambda _: PatternRewriteWalker(scf_for_loop_flatten.FlattenNestedLoopsPattern()),
    ),
    "scf-for-loop-range-folding": _Restriction(
        _can_fold_range,
        lambda _: PatternRewriteWalker(
            scf_for_loop_range_folding.ScfForLoopRangeFolding(),
            walk_regions_first=True,
            apply_recursively=False,
        ),
    ),
    "varith-fuse-repeated-operands": _Restriction(
        _can_fuse_operands,
        lambda step: PatternRewriteWalker(
            varith_transformations.FuseRepeatedAddArgsPattern(step.min_reps),
            apply_recursively=False,
        ),
    ),
}
"""Passes whose pattern is shown an op only if, when its turn comes, it would get it right."""


@dataclass
class _Restricted(RewritePattern):
    pattern: RewritePattern
    admits: Callable[[Operation], bool]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if self.admits(op):
            self.pattern.match_and_rewrite(op, rewriter)


@cache
def guarded(stock: type[ModulePass]) -> type[ModulePass]:
    """A pass of xDSL, with its guard if it needs one."""
    prepare, restriction = _PREPARE.get(stock.name), _RESTRICT.get(stock.name)

    def apply(self: ModulePass, ctx: Context, module: ModuleOp) -> None:
        try:
            if prepare is not None:
                for op in list(module.walk()):
                    prepare(op, self)
        except Refusal as refusal:
            raise DiagnosticError(refusal.diagnostic(prefix=f"{stock.name}: ")) from None
        if restriction is None:
            stock.apply(self, ctx, module)
        else:
            walker, admits = restriction.walker(self), restriction.admits
            walker.pattern = _Restricted(walker.pattern, lambda op: admits(op, self))
            walker.rewrite_module(module)

    return type(stock.__name__, (stock,), {"apply": apply}) if prepare or restriction else stock
