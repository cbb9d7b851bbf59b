"""The arguments that `run`, `check` and `bench` share, and the values that they name."""

import argparse
import json
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from xdsl_ext import engines
from xdsl_ext.diagnostics import DiagnosticError, error
from xdsl_ext.driver.reading import parse, read_text
from xdsl_ext.equivalence.functions import Entry, select


def new_parser(command: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"xdsl-ext {command}", description=description)
    parser.add_argument("file", help="an MLIR file, or - for the standard input")
    parser.add_argument("--entry", metavar="NAME", help="the function to run")
    parser.add_argument(
        "--input",
        metavar="VALUE",
        type=_input,
        nargs="+",
        action="extend",
        default=[],
        help="the next argument: a .npy file, a number, a list such as [[1,2],[3,4]], "
        "a shape such as 4x8xf32 for seeded values, or _ for the default",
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
    parser.add_argument("--allow-unregistered-dialect", action="store_true")
    return parser


def add_engine(parser: argparse.ArgumentParser, default: engines.Engine) -> None:
    parser.add_argument(
        "--engine", choices=engines.ENGINES, default=default, help=f"default: {default}"
    )
    parser.add_argument(
        "--threads", metavar="N", type=_natural, help="for the native engine (default: all cores)"
    )
    parser.add_argument("--stand-ins", action="store_true", help="seed elided constants")


def loader(
    args: argparse.Namespace, poll: Callable[[], None] | None = None
) -> Callable[[ModuleOp, str], engines.Executable]:
    """What makes a function of a module ready to run, as `add_engine`'s arguments ask."""
    return lambda module, name: engines.load(
        module, name, args.engine, args.threads, {}, args.stand_ins, poll
    )


def choose_entry(module: ModuleOp, name: str | None) -> Entry:
    """The function named, or the only public one, or the one called `main` or `entry`."""
    entries = select(module, name)
    for candidate in entries if len(entries) == 1 else ("main", "entry"):
        if candidate in entries:
            return entries[candidate]
    known = ", ".join(f"@{name}" for name in entries) or "none"
    raise DiagnosticError(error(module, f"choose a function with --entry; public ones: {known}"))


def load(path: str, args: argparse.Namespace) -> ModuleOp:
    name = "<stdin>" if path == "-" else path
    return parse(read_text(path), args.allow_unregistered_dialect, name=name)


def input_files(args: argparse.Namespace) -> list[str]:
    """The program, and the files that its inputs come from."""
    bases = (getattr(given, "base", None) for given in args.input)
    return [args.file, *(str(base.filename) for base in bases if isinstance(base, np.memmap))]


def _natural(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number")
    return int(text)


def _input(text: str) -> Any:
    if text == "_":
        return None
    if shape := re.fullmatch(r"(\d+(?:x\d+)*)x[a-z]+\d*|(\d+(?:x\d+)+)", text):
        return tuple(map(int, (shape[1] or shape[2]).split("x")))
    try:
        if text.lower().endswith(".npy"):
            return np.asarray(np.lib.format.open_memmap(text, mode="r"))
        literal = json.loads(text.replace("nan", "NaN").replace("inf", "Infinity"))
        if all(isinstance(item, int | float) for item in np.array(literal, object).ravel()):
            return literal
    except OSError as failure:
        raise argparse.ArgumentTypeError(f"cannot read '{text}': {failure.strerror}") from None
    except ValueError as failure:
        if text.lower().endswith(".npy"):
            raise argparse.ArgumentTypeError(f"cannot read '{text}': {failure}") from None
    raise argparse.ArgumentTypeError(f"'{text}' is not a .npy file, a number, a list or a shape")
