"""Starting a schedule: finding its entry point, and what to run it on."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.diagnostics import emit, error
from xdsl_ext.dialects.transform.sequences import NamedSequenceOp
from xdsl_ext.schedule import rules as rules
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure
from xdsl_ext.schedule.state import State


def run_schedule(context: Context, module: ModuleOp, entry_point: str) -> None:
    sequences = (op for op in module.walk() if isinstance(op, NamedSequenceOp))
    entry = next((op for op in sequences if op.sym_name.data == entry_point), None)
    if entry is None:
        message = f"could not find a nested named sequence with name: {entry_point}"
        raise DefiniteFailure(error(module, message))
    state = State(context, module)
    try:
        state.run(entry.body, state.arguments)
    except SilenceableFailure as failure:
        *others, last = failure.diagnostics
        for diagnostic in others:
            emit(diagnostic)
        raise DefiniteFailure(last) from None
