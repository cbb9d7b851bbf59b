"""`xdsl_ext.check`: run a program before and after, and say whether and where it changed."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from xdsl.dialects.builtin import UNKNOWN_LOC, ModuleOp
from xdsl.ir import Attribute

from xdsl_ext.analysis.verification import verify
from xdsl_ext.calling.arrays import Array, read_only
from xdsl_ext.calling.constants import number_elided
from xdsl_ext.calling.errors import Fault
from xdsl_ext.diagnostics import DiagnosticError, error
from xdsl_ext.driver.pipeline import Pipeline, apply_passes, parse_passes
from xdsl_ext.engines import ENGINES, Engine
from xdsl_ext.equivalence.comparison import Tolerance
from xdsl_ext.equivalence.distributions import BALANCED, INDICES, Request
from xdsl_ext.equivalence.functions import functions, select
from xdsl_ext.equivalence.inputs import Inputs
from xdsl_ext.equivalence.judge import Judge, Settings
from xdsl_ext.equivalence.report import Finding, Report, Verdict
from xdsl_ext.equivalence.steps import first_wrong_step
from xdsl_ext.equivalence.survey import Survey
from xdsl_ext.execution import Options


def check(
    module: ModuleOp,
    pipeline: "Pipeline | None" = None,
    *,
    against: ModuleOp | None = None,
    entry: str | None = None,
    seed: int = 0,
    inputs: Sequence[Any] = (),
    sizes: Sequence[int] = (),
    rtol: float | None = None,
    atol: float | None = None,
    externals: Mapping[str, Callable[..., Any]] | None = None,
    progress: Callable[[str], None] = lambda activity: None,
    round: int | None = None,
    engine: Engine | None = None,
) -> Report:
    """
    Compare `module` with what `pipeline` makes of a copy of it, or with the module `against`.

    Every public function is run, or else `entry`. `inputs` gives its first arguments: each an
    array, a number, a shape as a tuple, or None for a seeded value. `sizes` replaces the default
    values of the dynamic dimensions that are left. `progress` is told often what is running.
    `round` selects one round of inputs, as a report numbers them. Without an `engine`, the native
    one takes over if the NumPy engine would be slow.
    """
    if (pipeline is None) == (against is None):
        raise TypeError("check() takes either a pipeline or a module to compare against")
    if engine not in (None, *ENGINES):
        raise DiagnosticError(error(UNKNOWN_LOC, f"unknown engine {engine!r}"))
    passes = parse_passes(pipeline or "")
    verify(module)
    module = _with_numbered_constants(module)
    entries = select(module, entry)
    if inputs and len(entries) > 1:
        raise DiagnosticError(error(module, "inputs are for one function: name it as the entry"))
    if not entries:
        return _unknown("there is no public function to run")
    notes: list[str] = []
    if against is None:
        against = module.clone()
        try:
            apply_passes(against, passes)
        except DiagnosticError as failure:
            return _unknown(f"the pipeline fails:\n{failure}")
        if _is_same(module, against):
            notes.append("the pipeline changed nothing")
    else:
        verify(against)
        against = _with_numbered_constants(against)
    is_unchanged = bool(notes)

    constants, is_paired = _stand_ins(module, seed), True
    if constants:
        notes.append(f"seeded values stand in for {len(constants):,} elided constant(s)")
        is_paired = pipeline is not None or constants.keys() == set(Survey(against).elided)
    guarded = {name: _guarded(name, external) for name, external in (externals or {}).items()}
    settings = Settings(
        Inputs(inputs, sizes, seed),
        Tolerance(rtol, atol),
        Options(guarded, stand_ins=True, constants=constants),
        progress,
        engine,
        only_round=round,
        is_pipeline=pipeline is not None,
        is_unchanged=is_unchanged,
    )
    others, findings = functions(against), list[Finding]()
    for name, original in entries.items():
        judge = Judge(name, original, settings)
        finding = judge.judge(others.get(name))
        if finding.verdict is Verdict.DIFFER and not is_paired:
            reason = "the versions differ, but so do their elided constants, which cannot be paired"
            finding = Finding(Verdict.UNKNOWN, f"@{name}: cannot tell: {reason}")
        elif finding.verdict is Verdict.DIFFER and passes:
            finding = replace(finding, step=first_wrong_step(module, passes, judge.differs))
        findings.append(finding)
    return Report(findings, notes)


def _unknown(reason: str) -> Report:
    return Report([Finding(Verdict.UNKNOWN, f"cannot tell: {reason}")])


def _is_same(module: ModuleOp, other: ModuleOp) -> bool:
    """xDSL's own test leaves out the types of results."""
    return module.is_structurally_equivalent(other) and all(
        a.result_types == b.result_types for a, b in zip(module.walk(), other.walk())
    )


def _with_numbered_constants(module: ModuleOp) -> ModuleOp:
    """A copy in which the elided constants can be told apart, if it has any."""
    if Survey(module).elided:
        module = module.clone()
        number_elided(module)
    return module


def _stand_ins(root: ModuleOp, seed: int) -> dict[Attribute, Array]:
    """Values for the elided constants. The engine reports one that cannot be drawn."""
    rng, values = np.random.default_rng(seed), dict[Attribute, Array]()
    survey, distribution = Survey(root), BALANCED._replace(integers=INDICES[0])
    for constant in survey.elided:
        type, fan_in = constant.type, survey.fan_in.get(constant, 1)
        with suppress(Fault):
            drawn = distribution.draw(Request(type, type.get_shape(), rng, fan_in))
            values[constant] = read_only(drawn)
    return values


def _guarded(name: str, external: Callable[..., Any]) -> Callable[..., Any]:
    """An external function that raises on the inputs of a round makes the call fail."""

    def call(*arguments: Any) -> Any:
        try:
            return external(*arguments)
        except Exception as failure:
            raise Fault(f"calls @{name}, which raises {failure!r}") from failure

    return call
