"""`xdsl-ext explain`: write a page that shows what each step does."""

import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.calling.constants import number_elided
from xdsl_ext.cli.arguments import choose_entry, given_inputs, input_files, load, loader
from xdsl_ext.cli.output import refuse_overwriting_inputs, write_file
from xdsl_ext.cli.progress import progress
from xdsl_ext.cli.scheduling import own_schedule, with_schedule
from xdsl_ext.diagnostics import DiagnosticError
from xdsl_ext.driver.pipeline import apply_passes, parse_passes
from xdsl_ext.equivalence.functions import select
from xdsl_ext.equivalence.inputs import Inputs
from xdsl_ext.schedule.state import observing
from xdsl_ext.tuning.measurement import take_turns
from xdsl_ext.viewing.page import document
from xdsl_ext.viewing.steps import Record

_SECONDS = 0.1
"""For which each step is timed."""


def main(args: Namespace) -> int:
    refuse_overwriting_inputs(args.output_file, [*input_files(args), args.schedule])
    module = load(args.file, args)
    number_elided(module)
    passes = with_schedule(args.schedule, args.passes)
    passes = passes or parse_passes(own_schedule(module) or "auto-schedule")
    timer, failure = _timer(module, args) if args.time else None, None
    with progress() as show:

        def time(payload: ModuleOp) -> float | str | None:
            show("timing the steps" if timer else "drawing the steps")
            return timer and timer(payload)

        record = Record(module, time)
        try:
            for step in passes:
                with observing(record.changed, record.refused):
                    apply_passes(module, [step])
                record.passed(step.name)
        except DiagnosticError as raised:
            record.failed((failure := raised).diagnostic)
    title = " with ".join(Path(name).name for name in (args.file, args.schedule) if name)
    write_file(args.output_file, document(title, record.steps).encode(errors="replace"))
    if failure:
        print(failure, file=sys.stderr)
    return int(failure is not None)


def _timer(module: ModuleOp, args: Namespace) -> Callable[[ModuleOp], float | str]:
    entry = choose_entry(module, args.entry)
    key = next(key for key, each in select(module, args.entry).items() if each == entry)
    inputs = Inputs(given_inputs(args, module), args.sizes, args.seed)
    arguments = inputs.arguments(entry.op, balanced=True)

    def time(payload: ModuleOp) -> float | str:
        try:
            (now,) = select(payload, key).values()
            function = loader(args)(now.module, now.op.sym_name.data)
            return min(take_turns([function], arguments, _SECONDS)[0])
        except DiagnosticError as failure:
            return f"does not run: {failure.diagnostic.message}"

    return time
