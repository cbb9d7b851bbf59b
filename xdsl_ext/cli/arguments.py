"""What the options that the commands share stand for: a module, its function, an engine."""

import argparse
from collections.abc import Callable
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from xdsl_ext import engines
from xdsl_ext.diagnostics import DiagnosticError, error
from xdsl_ext.driver.reading import parse, read_text
from xdsl_ext.equivalence.functions import Entry, select


def loader(
    args: argparse.Namespace, poll: Callable[[], None] | None = None
) -> Callable[[ModuleOp, str], engines.Executable]:
    """What makes a function of a module ready to run, as `--engine` and its kin ask."""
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


def given_inputs(args: argparse.Namespace, module: ModuleOp) -> list[Any]:
    """In order, unless the arrays of a lone `.npz` file are named like a function's arguments."""
    values = [value for given in args.input for value in given.values]
    if len(args.input) == 1 and (names := args.input[0].names):
        for entry in select(module, args.entry).values():
            wanted = [argument.name_hint or "" for argument in entry.op.args]
            if sorted(wanted) == sorted(names):
                return [values[names.index(name)] for name in wanted]
    return values


def input_files(args: argparse.Namespace) -> list[str | None]:
    """The program, and the files that its inputs come from."""
    return [args.file, *(given.path for given in args.input)]
