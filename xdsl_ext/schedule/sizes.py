"""The sizes that handles give to tiling ops: integers from parameters, values from ops."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Operation, SSAValue

from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.mixed import Mixed
from xdsl_ext.dialects.transform.sizes import Sizes
from xdsl_ext.dialects.transform.types import Kind, kind_of
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure
from xdsl_ext.schedule.state import State


def is_param(handle: SSAValue) -> bool:
    return kind_of(handle.type) is Kind.PARAM


def all_sizes(
    op: Operation,
    handle: SSAValue,
    state: State,
    mismatch: str = "payload op must have exactly 1 index result",
    note: str = "size producer op",
) -> list[Mixed]:
    """A size for each entry of a handle."""
    sizes: list[Mixed] = []
    for entry in state.payload(handle):
        if isinstance(entry, IntegerAttr):
            sizes.append(entry.value.data)
        elif not isinstance(entry, Operation):
            message = "expected the parameter to be associated with an integer attribute"
            raise DefiniteFailure(error(op, message))
        elif entry.result_types == (IndexType(),):
            sizes.append(entry.results[0])
        else:
            raise SilenceableFailure(error(op, mismatch).note(entry, note))
    return sizes


def shared_sizes(op: Operation, sizes: Sizes, state: State) -> list[Mixed]:
    """The one list of sizes that holds for all targets."""
    if isinstance(sizes, SSAValue):
        return all_sizes(op, sizes, state)
    return [size if isinstance(size, int) else _only_size(op, size, state) for size in sizes]


def sizes_per_target(
    op: Operation, sizes: Sequence[Mixed], targets: int, state: State
) -> list[list[Mixed]]:
    """A list of sizes for each target, where a handle has an entry for each."""
    columns: list[Sequence[Mixed]] = []
    for size in sizes:
        if isinstance(size, int):
            columns.append([size] * targets)
            continue
        if (count := len(state.payload(size))) != targets:
            what = "parameter values" if is_param(size) else "dynamic size-producing operations"
            found = error(op, f"expected as many {what} ({count}) as target ops ({targets})")
            noun = "parameter" if is_param(size) else "handle"
            raise SilenceableFailure(found.note(size, f"for this {noun}"))
        mismatch = "expected sizes to be produced by ops with a single index-type result"
        columns.append(all_sizes(op, size, state, mismatch))
    return [[column[target] for column in columns] for target in range(targets)]


def _only_size(op: Operation, handle: SSAValue, state: State) -> Mixed:
    if (count := len(state.payload(handle))) == 1:
        return all_sizes(op, handle, state)[0]
    if is_param(handle):
        raise DefiniteFailure(error(op, "requires exactly one parameter associated"))
    found = error(op, "handle must be mapped to exactly one payload op")
    raise SilenceableFailure(found.note(handle, f"mapped to {count} payload ops"))
