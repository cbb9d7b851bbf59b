"""What other packages have said of their ops. `xdsl_ext.extend` writes it; all layers read it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from xdsl.interpreter import InterpreterFunctions
from xdsl.ir import Operation
from xdsl.traits import OpTrait

from xdsl_ext.dialects import load_extensions

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Registry(dict[type[Operation], Callable[..., Any]]):
    """A function for each class of op. A later one replaces an earlier one."""

    def registrar(self, op_type: type[Operation]) -> Callable[[_Function], _Function]:
        if not (isinstance(op_type, type) and issubclass(op_type, Operation)):  # pyright: ignore[reportUnnecessaryIsInstance]
            raise TypeError(f"expected a class of op, got {op_type!r}")

        def register(function: _Function) -> _Function:
            self[op_type] = function
            return function

        return register

    def of(self, op: Operation) -> Callable[..., Any] | None:
        load_extensions()
        return self.get(type(op))


NUMPY_RULES, TILING_RULES, LOWERINGS = Registry(), Registry(), Registry()

INTERPRETER_FUNCTIONS: list[InterpreterFunctions] = []
"""They run the ops that have no rule. Of two that know an op, the later one does."""


class Loops(NamedTuple):
    """An op as loops, numbered from 0. A tile is the same op on slices of its operands."""

    axes: Sequence[Sequence[int]]
    """For each operand, the loop along each of its axes."""
    whole: Sequence[int] = ()
    """The loops that cannot be cut. Nor is any that does not run along one axis of every init."""


class Bufferizable(OpTrait):
    """The op takes memrefs in the place of tensors. It then updates its inits in place."""
