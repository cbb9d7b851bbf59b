"""`xdsl-ext check`: exit 0 if the results agree, 1 if they differ, 2 if it cannot tell."""

from argparse import Namespace
from dataclasses import replace

from xdsl_ext.cli.arguments import given_inputs, load
from xdsl_ext.cli.progress import progress
from xdsl_ext.cli.scheduling import with_schedule
from xdsl_ext.equivalence.checker import check


def main(args: Namespace) -> int:
    module = load(args.file, args)
    with progress() as show:
        report = check(
            module,
            None if args.against else with_schedule(args.schedule, args.passes),
            against=None if args.against is None else load(args.against, args),
            entry=args.entry,
            seed=args.seed,
            inputs=given_inputs(args, module),
            sizes=args.sizes,
            rtol=args.rtol,
            atol=args.atol,
            progress=show,
            round=args.round,
            engine=args.engine,
        )
    print(replace(report, command=["xdsl-ext", "check", *args.argv]))
    return report.verdict.value
