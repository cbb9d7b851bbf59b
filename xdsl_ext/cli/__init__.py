"""The `xdsl-ext` command. It reads its arguments before it imports xDSL or NumPy."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Generator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Any

from xdsl_ext.cli.options import COMMANDS

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Without `argv`, the process is the command's own."""
    with _starting() if argv is None else nullcontext():
        name, arguments = _choose_command(argv)
        args = COMMANDS[name].parse(arguments)
        args.argv = arguments
        command = import_module(f"{__name__}.{name}")
        from xdsl_ext.diagnostics import DiagnosticError
    try:
        status = command.main(args)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return _INTERRUPTED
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
        if isinstance(crash.__cause__ or crash.__context__, KeyboardInterrupt):
            return _INTERRUPTED  # in an import, where Python and NumPy wrap it
        if sys.flags.dev_mode:
            raise
        message = f"error: internal error: {crash!r}\nnote: PYTHONDEVMODE=1 shows the traceback"
    finally:
        if argv is None:
            gc.freeze()  # The exit need not take every class and op apart.
    print(message, file=sys.stderr)
    return COMMANDS[name].failure


@contextmanager
def _starting() -> Generator[None]:
    """Imports make no garbage to collect, and nothing to clean up after Ctrl-C."""
    interruptible = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if interruptible:
        signal.signal(signal.SIGINT, lambda *_: os._exit(_INTERRUPTED))
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        if interruptible:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _choose_command(argv: Sequence[str] | None) -> tuple[str, list[str]]:
    jobs = (f"  {name:10}{command.job}" for name, command in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="xdsl-ext",
        epilog="\n".join(["commands:", *jobs]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="see 'xdsl-ext COMMAND --help'")
    args = parser.parse_args(argv)
    return args.command, args.arguments


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"xdsl-ext {version('xdsl-ext')}")
        parser.exit()
