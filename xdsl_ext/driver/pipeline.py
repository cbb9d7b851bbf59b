"""Passes and pipelines, from their text to their effect on a module."""

import gc
from abc import abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import partial
from typing import Self, TypeAlias, final

from xdsl.context import Context
from xdsl.dialects.builtin import UNKNOWN_LOC, ModuleOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern
from xdsl.utils.arg_spec import ArgSpec, parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError, DiagnosticException

from xdsl_ext.analysis.dominance import check_dominance, depending_on_cycles
from xdsl_ext.analysis.verification import verify
from xdsl_ext.compat.snapshot import restoring
from xdsl_ext.diagnostics import DiagnosticError, error, op_error
from xdsl_ext.driver import hints
from xdsl_ext.driver.context import installed, new_context
from xdsl_ext.rewrites.patterns import apply_pattern
from xdsl_ext.rewrites.refusal import Refusal

Pipeline: TypeAlias = "str | ModulePass | RewritePattern | Sequence[Pipeline]"
"""Passes as text, which is written as for `xdsl-opt -p`; a pass; a pattern; or a list of those."""


# The ways in which MLIR lets a flag be set, where xDSL knows only `=true` and `=false`.
_FLAGS: dict[tuple[object, ...], bool] = {
    **dict.fromkeys([(), (1,), ("True",), ("TRUE",)], True),
    **dict.fromkeys([(0,), ("False",), ("FALSE",)], False),
}


@dataclass(frozen=True)
class Pass(ModulePass):
    """A pass that leaves every use dominated by its definition, or else the module as it was."""

    @abstractmethod
    def run(self, ctx: Context, module: ModuleOp) -> None: ...

    @classmethod
    def from_spec(cls, spec: ArgSpec) -> Self:
        options = dict(spec.normalize_parameter_names().parameters)
        for flag in (field.name for field in fields(cls) if field.type is bool):
            if flag in options and options[flag] in _FLAGS:
                options[flag] = (_FLAGS[options[flag]],)
        return super().from_spec(ArgSpec(spec.name, options))

    @final
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        """For drivers such as `xdsl-opt`, which neither undo nor check dominance."""
        with restoring(op):
            run_pass(self, ctx, op)
            check_dominance(op)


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
    verify(module)
    with collector_paused(), restoring(module):
        apply_passes(module, passes)


def apply_passes(module: ModuleOp, passes: Sequence[ModulePass]) -> None:
    """Run passes on a module that is already verified, and is thrown away if they fail."""
    ctx = new_context(allow_unregistered=True)
    with collector_paused():
        for step in passes:
            apply_pass(step, ctx, module)


def run_pass(step: ModulePass, ctx: Context, module: ModuleOp) -> None:
    """Run one pass, ours or not. Verifying and undoing are left to the caller."""
    if not isinstance(step, Pass):
        return step.apply(ctx, module)
    if blocked := depending_on_cycles(module):
        first = next(op for op in module.walk() if op in blocked)
        raise DiagnosticError(op_error(first, "depends on a cycle of values"))
    try:
        step.run(ctx, module)
    except Refusal as refusal:
        raise DiagnosticError(refusal.diagnostic()) from None


def apply_pass(step: ModulePass, ctx: Context, module: ModuleOp) -> None:
    """Run one pass and verify what it leaves. Undoing is left to the caller."""
    try:
        run_pass(step, ctx, module)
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


_NOT_IN_XDSL = (
    "loop-invariant-code-motion",
    "resolve-ranked-shaped-type-result-dims",
    "resolve-shaped-type-result-dims",
)
"""Cleanup passes that have no pass of xDSL to replace. Any of those leads `_load` to ours."""


def available_passes() -> dict[str, Callable[[], type[ModulePass]]]:
    """The installed passes, with those of xDSL that can change values replaced or guarded."""
    loaders = dict.fromkeys(_NOT_IN_XDSL, installed().all_passes["licm"]) | installed().all_passes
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
        problem = error(UNKNOWN_LOC, str(failure).rstrip())
        if isinstance(failure, ArgSpecParseError) and "(" in pipeline:
            advice = "a pipeline is a flat list, such as 'cse,canonicalize'"
            problem = problem.note(UNKNOWN_LOC, advice)
        raise DiagnosticError(problem) from None


def _make_pass(
    spec: ArgSpec, available: Mapping[str, Callable[[], type[ModulePass]]]
) -> ModulePass:
    if spec.name not in available:
        raise ValueError(f"unknown pass '{spec.name}'{hints.for_pass(spec.name, available)}")
    try:
        return available[spec.name]().from_spec(spec)
    except ValueError as failure:
        raise ValueError(f"bad options for pass '{spec.name}': {failure}") from None


@contextmanager
def collector_paused() -> Generator[None]:
    """Python's cycle collector walks the whole module again and again while a pass builds on it.

    Collecting afterwards saves a third of a pass's time on a large module.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
