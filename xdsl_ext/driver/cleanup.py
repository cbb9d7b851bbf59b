"""The passes that take the place of xDSL's of the same names, which can change values."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Self

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint
from xdsl.utils.arg_spec import ArgSpec

from xdsl_ext.diagnostics import DiagnosticError
from xdsl_ext.rewrites.canonicalization import canonicalize
from xdsl_ext.rewrites.canonicalization.shaped import resolve_dims
from xdsl_ext.rewrites.cleanup.cse import merge_common_ops
from xdsl_ext.rewrites.cleanup.dce import erase_dead_ops
from xdsl_ext.rewrites.cleanup.greedy import apply_greedily
from xdsl_ext.rewrites.cleanup.licm import hoist_from_branches, hoist_invariants
from xdsl_ext.rewrites.cleanup.lower_affine import lower_affine
from xdsl_ext.rewrites.linalg_to_loops import lower_linalg_to_loops
from xdsl_ext.rewrites.refusal import Refusal

Rewrite = Callable[[ModuleOp, PatternRewriter], object]

_CANONICALIZE_OPTIONS = (
    "max-iterations",
    "max-num-rewrites",
    "region-simplify",
    "test-convergence",
    "top-down",
)


def _as_pass(name: str, rewrite: Rewrite, ignored: Collection[str] = ()) -> type[ModulePass]:
    """`ignored` are options that tune how MLIR's pass works, and have no effect here."""

    @dataclass(frozen=True)
    class Cleanup(ModulePass):
        @classmethod
        def from_spec(cls, spec: ArgSpec) -> Self:
            given = {key: value for key, value in spec.parameters.items() if key not in ignored}
            return super().from_spec(ArgSpec(spec.name, given))

        def apply(self, ctx: Context, op: ModuleOp) -> None:
            try:
                rewrite(op, PatternRewriter(InsertPoint.at_end(op.body.block)))
            except Refusal as refusal:
                raise DiagnosticError(refusal.diagnostic()) from None

    Cleanup.name = name
    return Cleanup


PASSES = {
    each.name: each
    for each in (
        _as_pass("canonicalize", canonicalize, _CANONICALIZE_OPTIONS),
        _as_pass("constant-fold-interp", lambda root, rewriter: apply_greedily(root, (), rewriter)),
        _as_pass("control-flow-hoist", hoist_from_branches),
        _as_pass("convert-linalg-to-loops", lower_linalg_to_loops),
        _as_pass("cse", merge_common_ops),
        _as_pass("dce", erase_dead_ops),
        _as_pass("licm", hoist_invariants),
        _as_pass("loop-invariant-code-motion", hoist_invariants),
        _as_pass("lower-affine", lower_affine),
        _as_pass("resolve-ranked-shaped-type-result-dims", resolve_dims),
        _as_pass("resolve-shaped-type-result-dims", resolve_dims),
    )
}
