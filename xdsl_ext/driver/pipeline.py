"""Pass pipelines, from their text to their effect on a module."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import UNKNOWN_LOC, ModuleOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern
from xdsl.utils.arg_spec import ArgSpec, parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError, DiagnosticException

from xdsl_ext.analysis.verification import verify
from xdsl_ext.compat.snapshot import restoring
from xdsl_ext.diagnostics import DiagnosticError, error
from xdsl_ext.driver.collector import collector_paused
from xdsl_ext.driver.context import installed, new_context
from xdsl_ext.rewrites.patterns import apply_pattern
from xdsl_ext.rewrites.refusal import Refusal

Pipeline: TypeAlias = "str | ModulePass | RewritePattern | Sequence[Pipeline]"
"""Passes as text, which is written as for `xdsl-opt -p`; a pass; a pattern; or a list of those."""


@dataclass(frozen=True)
class _PatternPass(ModulePass):
    pattern: RewritePattern

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", type(self.pattern).__name__)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        try:
            apply_pattern(op, self.pattern)
        except Refusal as refusal:
            raise DiagnosticError(refusal.diagnostic()) from None


def run_passes(module: ModuleOp, pipeline: Pipeline) -> None:
    """
    Run a pipeline on `module` in place.

    On failure it raises `DiagnosticError` and leaves the module as it was.
    """
    passes = parse_passes(pipeline)
    ctx = new_context(allow_unregistered=True)
    verify(module)
    with collector_paused(), restoring(module):
        for step in passes:
            apply_pass(step, ctx, module)


def apply_pass(step: ModulePass, ctx: Context, module: ModuleOp) -> None:
    """Apply one pass, ours or not, and verify what it leaves."""
    try:
        step.apply(ctx, module)
    except DiagnosticError:
        raise
    except Exception as failure:
        # xDSL's passes fail with exceptions of any class. From another pass, that is a bug.
        is_stock = any(base.__module__.startswith("xdsl.transforms") for base in type(step).__mro__)
        if not (is_stock or isinstance(failure, DiagnosticException | NotImplementedError)):
            raise
        reason = str(failure) or type(failure).__name__
        raise DiagnosticError(error(module, f"pass '{step.name}' failed: {reason}")) from failure
    try:
        verify(module)
    except DiagnosticError as failure:
        blame = f"the IR became invalid in pass '{step.name}'"
        raise DiagnosticError(failure.diagnostic.note(UNKNOWN_LOC, blame)) from None


def available_passes() -> dict[str, Callable[[], type[ModulePass]]]:
    """The installed passes, with those of xDSL that can change values replaced or guarded."""
    loaders = {
        "loop-invariant-code-motion": installed().all_passes["licm"],
        **installed().all_passes,
    }
    return {name: partial(_load, name, loader) for name, loader in loaders.items()}


def _load(name: str, loader: Callable[[], type[ModulePass]]) -> type[ModulePass]:
    if not (loaded := loader()).__module__.startswith("xdsl."):
        return loaded
    # Imported here, since a pipeline without xDSL's passes should not wait for these.
    from xdsl_ext.driver.cleanup import PASSES

    if name in PASSES:
        return PASSES[name]
    from xdsl_ext.driver.stock import guarded

    return guarded(loaded)


def parse_passes(pipeline: Pipeline) -> Sequence[ModulePass]:
    if isinstance(pipeline, ModulePass):
        return [pipeline]
    if isinstance(pipeline, RewritePattern):
        return [_PatternPass(pipeline)]
    if isinstance(pipeline, type):
        raise TypeError(f"a pipeline takes an instance of {pipeline.__name__}, not the class")
    if not isinstance(pipeline, str):
        return [step for part in pipeline for step in parse_passes(part)]
    available = available_passes()
    try:
        return [_make_pass(spec, available) for spec in parse_pipeline(pipeline)]
    except (ArgSpecParseError, ValueError) as failure:
        raise DiagnosticError(error(UNKNOWN_LOC, str(failure).rstrip())) from None


def _make_pass(
    spec: ArgSpec, available: Mapping[str, Callable[[], type[ModulePass]]]
) -> ModulePass:
    if spec.name not in available:
        similar = get_close_matches(spec.name, available, n=1)
        hint = f"; did you mean '{similar[0]}'?" if similar else ""
        raise ValueError(f"unknown pass '{spec.name}'{hint}")
    try:
        return available[spec.name]().from_spec(spec)
    except ValueError as failure:
        raise ValueError(f"bad options for pass '{spec.name}': {failure}") from None
