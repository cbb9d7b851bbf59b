"""The `xdsl-ext` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from xdsl_ext.diagnostics import DiagnosticError

# Each command is the module of its name, with a `main` and the exit status of a `FAILURE`.
_COMMANDS = {
    "opt": "run passes on a file and print the result",
    "run": "run a function on NumPy arrays",
    "check": "tell whether a pipeline, or another file, keeps the program's values",
    "bench": "time a function as written and after each schedule",
    "compile": "write an object file and a header for a C program",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="xdsl-ext",
        epilog="commands:\n" + "\n".join(f"  {name:9}{job}" for name, job in _COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"xdsl-ext {version('xdsl-ext')}")
    parser.add_argument("command", choices=_COMMANDS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="see 'xdsl-ext COMMAND --help'")
    args = parser.parse_args(argv)
    command = import_module(f"{__name__}.{args.command}")
    try:
        status = command.main(args.arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 130
    except DiagnosticError as failure:
        message = str(failure)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        message = "error: the output pipe was closed"
    except MemoryError:
        message = "error: out of memory"
    except RecursionError:
        message = "error: the input is nested too deeply"
    except OSError as failure:
        message = f"error: {failure}"
    except Exception as crash:
        if sys.flags.dev_mode:
            raise
        message = f"error: internal error: {crash!r}\nnote: PYTHONDEVMODE=1 shows the traceback"
    print(message, file=sys.stderr)
    return command.FAILURE
