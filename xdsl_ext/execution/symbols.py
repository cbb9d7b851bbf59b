"""Finding functions and globals."""

from typing import TypeVar

from xdsl.dialects.builtin import SymbolRefAttr, UnitAttr
from xdsl.ir import Operation
from xdsl.traits import SymbolTable

from xdsl_ext.calling.arrays import Array, read_only
from xdsl_ext.calling.constants import is_mutable_global
from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.calling.errors import Fault
from xdsl_ext.calling.layouts import with_layout
from xdsl_ext.execution.machine import Machine
from xdsl_ext.execution.shapes import shape_of

_Op = TypeVar("_Op", bound=Operation)


def lookup(user: Operation, name: SymbolRefAttr, kind: type[_Op]) -> _Op:
    if not isinstance(found := SymbolTable.lookup_symbol(user, name), kind):
        raise Fault(f"refers to {name}, which is not defined")
    return found


def contents(machine: Machine, op: Operation) -> Array:
    """The array of a global, which is made at its first use."""
    if op not in machine.globals:
        type = op.properties["type"]
        initial = op.properties.get("initial_value") or op.properties.get("value")
        if initial is None or isinstance(initial, UnitAttr):
            array = machine.uninitialised(shape_of(type), dtype_of(type))
        else:
            array = machine.constant(initial).copy()
        array = with_layout(array, type)
        machine.globals[op] = array if is_mutable_global(op) else read_only(array)
    return machine.globals[op]
