"""`xdsl-ext check`: exit 0 if the results agree, 1 if they differ, 2 if it cannot tell."""

import argparse
import math
from collections.abc import Sequence
from dataclasses import replace

from xdsl_ext.cli.arguments import load, new_parser
from xdsl_ext.cli.progress import status_line
from xdsl_ext.cli.scheduling import add_schedule, with_schedule
from xdsl_ext.engines import ENGINES
from xdsl_ext.equivalence.checker import check
from xdsl_ext.equivalence.report import Verdict

FAILURE = Verdict.UNKNOWN.value


def main(argv: Sequence[str]) -> int:
    parser = new_parser(
        "check",
        "Run every public function before and after. "
        "Exit 0 if the results agree, 1 if they differ, 2 if that cannot be told.",
    )
    other = parser.add_mutually_exclusive_group()
    other.add_argument("-p", "--passes", metavar="PIPELINE", help="compare with what this makes")
    other.add_argument("--against", metavar="OTHER", help="compare with this file")
    parser.add_argument(
        "--rtol", type=_tolerance, help="relative tolerance, in place of the rounding error"
    )
    parser.add_argument("--atol", type=_tolerance, help="absolute tolerance, for inputs near 1")
    parser.add_argument("--round", metavar="N", type=int, help="try only this round of inputs")
    parser.add_argument(
        "--engine", choices=ENGINES, help="default: numpy, or native if that would be slow"
    )
    add_schedule(parser)
    args = parser.parse_args(argv)
    if (args.against is None) == (args.passes is None and args.schedule is None):
        parser.error("give either --against, or -p or --schedule")
    with status_line() as show:
        report = check(
            load(args.file, args),
            None if args.against else with_schedule(args.schedule, args.passes),
            against=None if args.against is None else load(args.against, args),
            entry=args.entry,
            seed=args.seed,
            inputs=args.input,
            sizes=args.sizes,
            rtol=args.rtol,
            atol=args.atol,
            progress=show,
            round=args.round,
            engine=args.engine,
        )
    print(replace(report, command=["xdsl-ext", "check", *argv]))
    return report.verdict.value


def _tolerance(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a finite number of at least 0")
    return float(text)
