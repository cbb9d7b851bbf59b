"""The options of the commands. Reading them imports neither xDSL nor NumPy, so help comes at once.

`opt` alone has the options of `xdsl-opt`, and so reads them by itself.
"""

import math
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from os.path import realpath, splitext
from typing import NamedTuple

from xdsl_ext.cli.inputs import read_input

_ENGINES = "numpy", "native"
_COMPILED = ".o", ".s", ".ll"


def _opt(argv: Sequence[str]) -> Namespace:
    return Namespace()


def _run(argv: Sequence[str]) -> Namespace:
    parser = _parser("run", "Run a function on NumPy arrays. Inputs not given are seeded.")
    _add_inputs(parser)
    parser.add_argument("-p", "--passes", metavar="PIPELINE", default="", help="run these first")
    parser.add_argument("-o", "--output-file", metavar="OUT.npz", help="save the outputs")
    add_schedule(parser)
    _add_engine(parser, default="numpy")
    return parser.parse_args(argv)


def _check(argv: Sequence[str]) -> Namespace:
    parser = _parser(
        "check",
        "Run every public function before and after. "
        "Exit 0 if the results agree, 1 if they differ, 2 if that cannot be told.",
    )
    _add_inputs(parser)
    other = parser.add_mutually_exclusive_group()
    other.add_argument("-p", "--passes", metavar="PIPELINE", help="compare with what this makes")
    other.add_argument("--against", metavar="OTHER", help="compare with this file")
    parser.add_argument(
        "--rtol", type=_amount, help="relative tolerance, in place of the rounding error"
    )
    parser.add_argument("--atol", type=_amount, help="absolute tolerance, for inputs near 1")
    parser.add_argument("--round", metavar="N", type=int, help="try only this round of inputs")
    parser.add_argument(
        "--engine", choices=_ENGINES, help="default: numpy, or native if that would be slow"
    )
    add_schedule(parser)
    args = parser.parse_args(argv)
    if (args.against is None) == (args.passes is None and args.schedule is None):
        parser.error("give either --against, or -p or --schedule")
    return args


def _bench(argv: Sequence[str]) -> Namespace:
    parser = _parser(
        "bench",
        "Time a function as written and after each schedule, and compare their values. "
        "Exit 1 if a variant fails or gives other values.",
    )
    _add_inputs(parser)
    parser.add_argument(
        "--schedule", metavar="FILE", nargs="+", action="extend", default=[], help="a variant each"
    )
    parser.add_argument(
        "-p", "--passes", metavar="PIPELINE", default="", help="run these too, in each variant"
    )
    _add_engine(parser, default="native")
    parser.add_argument(
        "--seconds", type=_amount, default=1.0, help="how long each variant runs (default: 1)"
    )
    parser.add_argument("--json", action="store_true", help="print a list of objects, in seconds")
    return parser.parse_args(argv)


def _compile(argv: Sequence[str]) -> Namespace:
    parser = _parser("compile", "Compile functions for MLIR's C interface.")
    parser.add_argument("-o", "--output-file", metavar="OUT.{o,s,ll}", required=True)
    parser.add_argument(
        "--header",
        metavar="OUT.h",
        nargs="?",
        const="",
        help="write a header too (default: beside the output)",
    )
    parser.add_argument("--entry", metavar="NAME", help="the function (default: all public ones)")
    parser.add_argument("--cpu", metavar="NAME", help="such as x86-64-v3 (default: this processor)")
    parser.add_argument("--threads", metavar="N", type=int, help="default: the cores at run time")
    parser.add_argument("-p", "--passes", metavar="PIPELINE", default="", help="run these first")
    add_schedule(parser)
    parser.add_argument("--stand-ins", action="store_true", help="seed elided constants")
    args = parser.parse_args(argv)
    stem, suffix = splitext(args.output_file)
    if suffix not in _COMPILED:
        parser.error(f"the output must end in one of {', '.join(_COMPILED)}")
    if args.header == "":
        args.header = f"{stem}.h"
    if args.header and realpath(args.header) == realpath(args.output_file):
        parser.error("the header and the output are the same file")
    return args


def _schedule(argv: Sequence[str]) -> Namespace:
    parser = _parser("schedule", "Print the automatic schedule, with a comment on each decision.")
    parser.add_argument("-o", "--output-file", metavar="OUT.mlir")
    _add_python_schedule(parser, "print the steps of this one instead")
    return parser.parse_args(argv)


def _tune(argv: Sequence[str]) -> Namespace:
    parser = _parser(
        "tune",
        "Measure the alternatives to the automatic schedule, and write the fastest that keeps "
        "the values. Ctrl-C ends the search early.",
    )
    parser.add_argument("-o", "--output-file", metavar="OUT.mlir")
    _add_python_schedule(parser, "try the choices of this schedule instead")
    parser.add_argument(
        "--budget", metavar="S", type=_amount, default=60.0, help="in seconds (default: 60)"
    )
    parser.add_argument(
        "--time-limit",
        metavar="S",
        type=_amount,
        help="for each candidate (default: 5 times what the automatic one takes, and at least 10)",
    )
    parser.add_argument(
        "--storage", metavar="URL", help="a database to resume or share, such as sqlite:///tune.db"
    )
    _add_inputs(parser)
    _add_native(parser)
    return parser.parse_args(argv)


def _explain(argv: Sequence[str]) -> Namespace:
    parser = _parser(
        "explain",
        "Write a page that shows each step of a schedule: by default the file's own, "
        "or else the automatic one. Exit 1 if the schedule fails; the page then shows why.",
    )
    parser.add_argument("-o", "--output-file", metavar="OUT.html", required=True)
    add_schedule(parser)
    parser.add_argument("-p", "--passes", metavar="PIPELINE", default="", help="show these too")
    parser.add_argument("--time", action="store_true", help="run the function after each step")
    _add_inputs(parser)
    _add_engine(parser, default="native")
    return parser.parse_args(argv)


class Command(NamedTuple):
    """The module of the command's name has its `main`, which takes what `parse` returns."""

    job: str
    parse: Callable[[Sequence[str]], Namespace]
    failure: int = 1
    """The exit status after an error."""


COMMANDS = {
    "opt": Command("run passes on a file and print the result", _opt),
    "run": Command("run a function on NumPy arrays", _run),
    "check": Command(
        "tell whether a pipeline, or another file, keeps the program's values", _check, failure=2
    ),
    "bench": Command("time a function as written and after each schedule", _bench),
    "schedule": Command("print the automatic schedule", _schedule),
    "tune": Command("search for a faster schedule by measuring", _tune),
    "explain": Command("write a page that shows what each step of a schedule does", _explain),
    "compile": Command("write an object file and a header for a C program", _compile),
}


def _parser(command: str, description: str) -> ArgumentParser:
    parser = ArgumentParser(prog=f"xdsl-ext {command}", description=description)
    parser.add_argument("file", help="an MLIR file, or - for the standard input")
    parser.add_argument("--allow-unregistered-dialect", action="store_true")
    return parser


def _add_inputs(parser: ArgumentParser) -> None:
    # argparse takes `-1e-3` and `-inf` for options.
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf|nan)")  # pyright: ignore[reportPrivateUsage]
    parser.add_argument("--entry", metavar="NAME", help="the function to run")
    parser.add_argument(
        "--input",
        metavar="VALUE",
        type=read_input,
        nargs="+",
        action="extend",
        default=[],
        help="the next argument: a .npy file, a number, a list such as [[1,2],[3,4]], "
        "a shape such as 4x8xf32 for seeded values, or _ for the default; "
        "a .npz file gives one argument for each of its arrays",
    )
    parser.add_argument(
        "--sizes",
        metavar="N",
        type=_natural,
        nargs="+",
        default=[],
        help="values for the dynamic dimensions that are free, in order, repeated as needed",
    )
    parser.add_argument("--seed", metavar="N", type=_natural, default=0, help="default: 0")


def _add_engine(parser: ArgumentParser, default: str) -> None:
    parser.add_argument("--engine", choices=_ENGINES, default=default, help=f"default: {default}")
    _add_native(parser)


def _add_native(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--threads", metavar="N", type=_natural, help="for the native engine (default: all cores)"
    )
    parser.add_argument("--stand-ins", action="store_true", help="seed elided constants")


def add_schedule(parser: ArgumentParser) -> None:
    parser.add_argument("--schedule", metavar="FILE", help="apply this .mlir or .py schedule first")


def is_python(schedule: str) -> bool:
    return schedule.lower().endswith(".py")


def _add_python_schedule(parser: ArgumentParser, help: str) -> None:
    def python_file(path: str) -> str:
        if not is_python(path):
            raise ArgumentTypeError(f"'{path}' is not a .py file")
        return path

    parser.add_argument("--schedule", metavar="FILE.py", type=python_file, help=help)


def _natural(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"'{text}' is not a whole number")
    return int(text)


def _amount(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"'{text}' is not a finite number of at least 0")
