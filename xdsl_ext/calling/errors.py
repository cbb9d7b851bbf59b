"""How a program fails while it runs."""

from xdsl.ir import Operation

from xdsl_ext.diagnostics import DiagnosticError, op_error


class Fault(Exception):
    """What the running op did wrong, to follow "'name' op". The op's block adds the location."""


class Unsupported(Fault):
    """The op may be right, but it needs what is not implemented or is past a limit."""


class Overlap(Fault):
    """Buffers overlap where the program says that they do not."""


class UseAfterFree(Fault):
    def __init__(self, dealloc: Operation):
        super().__init__("uses a buffer after its deallocation")
        self.dealloc = dealloc


FAILURES = (Fault, MemoryError, RecursionError)
"""What running an op may raise, to be `located`. Anything else is a bug of the engine's."""


class ExecutionError(DiagnosticError):
    """A program could not run to its end."""


class UnsupportedError(ExecutionError):
    """A program that may be right cannot be run here."""


class OverlapError(ExecutionError):
    """Buffers overlap where the program says that they do not."""


class RaceError(ExecutionError):
    """An iteration of a parallel loop wrote an element that another one accessed."""


def located(op: Operation, cause: Exception) -> ExecutionError:
    """The error to report for an exception that running `op` raised."""
    match cause:
        case UseAfterFree():
            return ExecutionError(op_error(op, str(cause)).note(cause.dealloc, "deallocated here"))
        case Overlap():
            return OverlapError(op_error(op, str(cause)))
        case Unsupported():
            return UnsupportedError(op_error(op, str(cause)))
        case MemoryError():
            return UnsupportedError(op_error(op, "ran out of memory"))
        case RecursionError():
            return UnsupportedError(op_error(op, "is nested too deeply"))
        case _:
            return ExecutionError(op_error(op, str(cause)))
