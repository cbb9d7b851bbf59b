"""The globals of `memref` and `ml_program`. They keep their contents from call to call."""

from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Operation

from xdsl_ext.calling.arrays import Array
from xdsl_ext.execution.arrays import overwrite
from xdsl_ext.execution.machine import Frame
from xdsl_ext.execution.staging import Stager, rule
from xdsl_ext.execution.steps import Staged
from xdsl_ext.execution.symbols import contents, lookup


def _contents(op: Operation, stager: Stager) -> Array:
    (name,) = (each for each in op.properties.values() if isinstance(each, SymbolRefAttr))
    return contents(stager.machine, lookup(op, name, Operation))


@rule("memref.get_global", "ml_program.global_load_const")
def get_global(op: Operation, stager: Stager) -> Staged:
    array = _contents(op, stager)
    return lambda _: array


@rule("ml_program.global_load")
def global_load(op: Operation, stager: Stager) -> Staged:
    array = _contents(op, stager)
    races = stager.machine.races

    def run(_: Frame) -> Array:
        if races:
            races.read(op, array)
        return array.copy()

    return run


@rule("ml_program.global_store")
def global_store(op: Operation, stager: Stager) -> Staged:
    array, races = _contents(op, stager), stager.machine.races

    def run(value: Array) -> None:
        if races:
            races.write(op, array)
        overwrite(array, value)

    return stager.apply(run, *op.operands)
