"""`xdsl-ext tune`: write the fastest schedule that a search finds."""

import sys
from argparse import Namespace
from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING

from xdsl.dialects.builtin import UNKNOWN_LOC

from xdsl_ext.calling.constants import number_elided
from xdsl_ext.cli.arguments import choose_entry, given_inputs, input_files, load
from xdsl_ext.cli.output import refuse_overwriting_inputs, refuse_unwritable, write_file
from xdsl_ext.cli.progress import progress
from xdsl_ext.diagnostics import DiagnosticError, error
from xdsl_ext.engines import check_native, usable_cores
from xdsl_ext.equivalence.inputs import Inputs
from xdsl_ext.tuning.candidates import Job
from xdsl_ext.tuning.worker import Failure

if TYPE_CHECKING:
    from xdsl_ext.tuning.tuner import Result, Tuner


def main(args: Namespace) -> int:
    if find_spec("optuna") is None:
        raise DiagnosticError(
            error(UNKNOWN_LOC, "tuning needs Optuna: pip install 'xdsl-ext[tune]'")
        )
    from xdsl_ext.tuning.tuner import Tuner

    output = None if args.output_file == "-" else args.output_file
    refuse_overwriting_inputs(output, [*input_files(args), args.schedule])
    if output:
        refuse_unwritable(output)
    job, interruption = _job(args), None
    with progress(args.budget) as show:
        tuner = Tuner(job, args.budget, args.time_limit, args.storage, args.seed, show)
        try:
            tuner.run()
        except KeyboardInterrupt as raised:
            interruption = raised
        except Failure as failure:
            tuner.failures.append(str(failure))
    if tuner.failures and tuner.closest is None:
        print(tuner.failures[0], file=sys.stderr)
        print("note: no candidate could be measured", file=sys.stderr)
    elif tuner.best is not None:
        verdict = _verdict(tuner.best, job)
        text = "".join(f"// {line}\n" for line in verdict) + tuner.best.script
        write_file(output, text.encode()) if output else sys.stdout.write(text)
        print(*_account(tuner), *verdict, sep="\n", file=sys.stderr)
        if not interruption:
            return 0
    if interruption:
        raise interruption
    return 1


def _job(args: Namespace) -> Job:
    check_native(args.threads)
    module = load(args.file, args)
    number_elided(module)
    entry = choose_entry(module, args.entry)
    inputs = Inputs(given_inputs(args, module), args.sizes, args.seed)
    arguments = inputs.arguments(entry.op, balanced=True)
    threads = args.threads or usable_cores()
    return Job.of(module, entry, arguments, threads, args.stand_ins, args.schedule)


def _account(tuner: "Tuner") -> list[str]:
    count, left = tuner.count, ", and none is left" * tuner.is_exhausted
    lines = [f"Tried {count} candidate{'s' * (count != 1)}{left}."]
    if tuner.failures:
        lines.append(f"{len(tuner.failures)} failed. The first: {tuner.failures[0]}")
    if tuner.job.schedule and tuner.closest and tuner.best and tuner.best.changed is None:
        ratio, changed = tuner.closest
        lines.append(f"The fastest takes {ratio:.2f} of the automatic schedule's time.")
        lines += _spelled(changed)
    return lines


def _verdict(best: "Result", job: Job) -> list[str]:
    if best.changed is None:
        return ["This is the automatic schedule: none was found to be faster."]
    threads = f"{job.threads} thread{'s' * (job.threads > 1)}"
    lines = [f"This takes {best.ratio:.2f} of the automatic schedule's time, on {threads}."]
    return lines + _spelled(best.changed)


def _spelled(choices: Mapping[str, str]) -> list[str]:
    return [" ".join(f"{name}: {option}".split()) for name, option in choices.items()]
