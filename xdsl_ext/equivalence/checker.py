"""`xdsl_ext.check`: run a program before and after, and say whether and where it changed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xdsl_ext.analysis.verification import verify
from xdsl_ext.diagnostics import DiagnosticError, error
from xdsl_ext.driver.pipeline import parse_passes, run_passes
from xdsl_ext.equivalence.comparison import Tolerance
from xdsl_ext.equivalence.functions import Entry, functions, select
from xdsl_ext.equivalence.inputs import BINARY, POSITIVE, SIGNED, Inputs, Palette, describe
from xdsl_ext.equivalence.report import Finding, Report, Verdict
from xdsl_ext.equivalence.steps import first_wrong_step
from xdsl_ext.equivalence.trial import Baseline, Trial
from xdsl_ext.execution import ExecutionError, Options, RaceError, UnsupportedError

# Each trial draws from the first of its palettes on which the original runs, and has two bytes for
# uninitialised memory: as floats these are a huge number of either sign, then zero and NaN.
_TRIALS = [((POSITIVE, BINARY), (0x4B, 0xCA)), ((SIGNED,), (0x00, 0xFF))]


def check(
    module: ModuleOp,
    pipeline: str | None = None,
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
) -> Report:
    """
    Compare `module` with what `pipeline` makes of a copy of it, or with the module `against`.

    Every public function is run, or else `entry`. `inputs` gives its first arguments: each an
    array, a number, a shape as a tuple, or None for a seeded value. `sizes` replaces the default
    values of the dynamic dimensions that are left. `progress` is told often what is running.
    """
    if (pipeline is None) == (against is None):
        raise TypeError("check() takes either a pipeline or a module to compare against")
    passes = parse_passes(pipeline or "")
    verify(module)
    entries = select(module, entry)
    if inputs and len(entries) > 1:
        raise DiagnosticError(error(module, "inputs are for one function: name it as the entry"))
    if not entries:
        return Report([Finding(Verdict.UNKNOWN, "cannot tell: there is no public function to run")])
    if against is None:
        against = module.clone()
        try:
            run_passes(against, pipeline or "")
        except DiagnosticError as failure:
            return Report(
                [Finding(Verdict.UNKNOWN, f"cannot tell: the pipeline fails:\n{failure}")]
            )
    else:
        verify(against)
    checker = _Checker(
        module,
        passes,
        Inputs(inputs, sizes, seed),
        Tolerance(rtol, atol),
        externals or {},
        progress,
    )
    others = functions(against)
    return Report([checker.judge(name, entries[name], others.get(name)) for name in entries])


@dataclass
class _Checker:
    module: ModuleOp
    passes: Sequence[ModulePass]
    inputs: Inputs
    tolerance: Tolerance
    externals: Mapping[str, Callable[..., Any]]
    progress: Callable[[str], None]
    activity: str = ""

    def judge(self, name: str, original: Entry, other: Entry | None) -> Finding:
        def unknown(reason: str) -> Finding:
            return Finding(Verdict.UNKNOWN, f"@{name}: cannot tell: {reason}")

        if other is None:
            return unknown("the other version has no such function")
        compared, arguments = 0, ""
        self.activity = f"running @{name}"
        try:
            for palette, baseline in self._baselines(original):
                arguments = describe(baseline.trial.arguments)
                try:
                    difference = baseline.difference(other)
                except ExecutionError as failure:
                    return unknown(f"the other version cannot be run:\n{failure}")
                if difference:
                    used = f"{palette.name} values, seed {self.inputs.seed}, inputs ({arguments})"
                    text = f"@{name}: differs: {difference}\nnote: found with {used}"
                    return self._with_step(Finding(Verdict.DIFFER, text), name, baseline)
                compared += baseline.computed
        except ExecutionError as failure:
            return unknown(f"the original cannot be run:\n{failure}")
        if not compared:
            return unknown("it computes no output that is defined and not NaN")
        text = f"@{name}: agrees in {compared:,} compared values, on inputs ({arguments})"
        return Finding(Verdict.AGREE, text)

    def _baselines(self, original: Entry) -> Iterator[tuple[Palette, Baseline]]:
        """For each trial, inputs until the original computes something. Raises if none run."""
        options = Options(self.externals, poll=lambda: self.progress(self.activity))
        failures: list[ExecutionError] = []
        ran = False
        for palettes, fills in _TRIALS if original.op.args else _TRIALS[:1]:
            attempts = ((p, a) for p in palettes for a in self.inputs.attempts(original.op, p))
            for palette, arguments in attempts:
                try:
                    baseline = Baseline(original, Trial(arguments, fills, options), self.tolerance)
                except (RaceError, UnsupportedError):
                    if not (ran or failures):
                        raise
                    break
                except ExecutionError as failure:
                    failures.append(failure)
                else:
                    ran = True
                    yield palette, baseline
                    if baseline.computed:
                        break
        if not ran:
            raise failures[0]

    def _with_step(self, finding: Finding, name: str, baseline: Baseline) -> Finding:
        def is_wrong(module: ModuleOp) -> bool:
            try:
                entry = functions(module).get(name)
                return entry is not None and baseline.difference(entry) is not None
            except ExecutionError:
                return False  # a stage on the way may hold ops that cannot be run

        self.activity = f"looking for the step that changed @{name}"
        return replace(finding, step=first_wrong_step(self.module, self.passes, is_wrong))
