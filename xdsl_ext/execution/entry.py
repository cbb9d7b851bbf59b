"""A function of a module as a Python callable."""

from typing import Any, cast

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.interpreter import Interpreter
from xdsl.ir import Attribute

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.constants import is_mutable_global, number_elided
from xdsl_ext.calling.signature import entry_function
from xdsl_ext.execution.interpreter import register
from xdsl_ext.execution.machine import Options
from xdsl_ext.execution.symbols import contents


class Function:
    """Runs the module as it was when this was made. Globals last from one call to the next.

    Without `clone` it runs the module itself, which must then stay as it is.
    """

    def __init__(self, module: ModuleOp, name: str, options: Options, *, clone: bool = True):
        if clone:
            module = module.clone()
            number_elided(module)
        self._interpreter = Interpreter(module, file=options.output)
        self._op = op = entry_function(self._interpreter.module, name)
        self._machine = register(self._interpreter, options)
        self.argument_types: tuple[Attribute, ...] = op.function_type.inputs.data
        self.result_types: tuple[Attribute, ...] = op.function_type.outputs.data

    def results(self, *arguments: Any) -> tuple[Any, ...]:
        """Call the function, for a tuple however many results it has."""
        return self._interpreter.call_op(self._op, arguments)

    def __call__(self, *arguments: Any) -> Any:
        results = self.results(*arguments)
        return None if not results else results[0] if len(results) == 1 else results

    @property
    def is_in_parallel_loop(self) -> bool:
        """Whether the running op is inside one. That is known only if races are detected."""
        return self._machine.races is not None and self._machine.races.is_watching

    def mutable_globals(self) -> dict[str, Array]:
        """What each holds now, by name."""
        return {
            cast(StringAttr, op.properties["sym_name"]).data: contents(self._machine, op)
            for op in self._interpreter.module.ops
            if is_mutable_global(op)
        }
