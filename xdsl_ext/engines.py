"""A function of a module as a Python callable, on either engine."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any, Literal, Protocol, TypeAlias, get_args

from xdsl.dialects.builtin import UNKNOWN_LOC, ModuleOp
from xdsl.ir import Attribute

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.signature import returned
from xdsl_ext.diagnostics import DiagnosticError, error
from xdsl_ext.driver.pickling import PortableModule

Engine: TypeAlias = Literal["numpy", "native"]
ENGINES = get_args(Engine)
MAX_THREADS = 1024


class Executable(Protocol):
    """A function that an engine has made ready to run."""

    argument_types: tuple[Attribute, ...]

    def __call__(self, *arguments: Any) -> Any: ...
    def results(self, *arguments: Any) -> tuple[Any, ...]: ...
    def mutable_globals(self) -> dict[str, Array]: ...


def function(
    module: ModuleOp,
    name: str,
    *,
    engine: Engine = "numpy",
    threads: int | None = None,
    externals: Mapping[str, Callable[..., Any]] | None = None,
    stand_ins: bool = False,
) -> Callable[..., Any]:
    """The function `name` of `module`, to call on NumPy arrays and scalars.

    A call returns None, a value or a tuple. It never changes a tensor argument, and updates
    memref arguments in place. The `native` engine compiles it to machine code, whose parallel
    loops run on `threads` threads. `externals` has a Python function for each declaration that the
    program calls. With `stand_ins`, seeded values take the place of elided constants. The result
    can be pickled, if its externals can.
    """
    return _Function(module.clone(), name, engine, threads, dict(externals or {}), stand_ins)


class _Function:
    """An `Executable` that keeps its program, so that another process can load it again."""

    def __init__(self, module: ModuleOp, *options: Any) -> None:
        self._module, self._options = module, options
        executable = load(module, *options)
        self.argument_types = executable.argument_types
        self.results, self.mutable_globals = executable.results, executable.mutable_globals

    def __call__(self, *arguments: Any) -> Any:
        return returned(self.results(*arguments))

    @cached_property
    def _portable(self) -> PortableModule:
        return PortableModule.of(self._module)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._portable, self.mutable_globals(), *self._options)


def _unpickled(
    module: PortableModule,
    variables: dict[str, Array],
    name: str,
    engine: Engine,
    threads: int | None,
    externals: Mapping[str, Callable[..., Any]],
    stand_ins: bool,
) -> _Function:
    if not variables and not externals:
        return _stateless(module, name, engine, threads, stand_ins)
    function = _Function(module.load(), name, engine, threads, externals, stand_ins)
    for key, variable in function.mutable_globals().items():
        variable[...] = variables[key]
    return function


@lru_cache(maxsize=8)
def _stateless(
    module: PortableModule, name: str, engine: Engine, threads: int | None, stand_ins: bool
) -> _Function:
    """A pool sends the function along with each task, and its worker should compile it once."""
    return _Function(module.load(), name, engine, threads, {}, stand_ins)


def load(
    module: ModuleOp,
    name: str,
    engine: Engine,
    threads: int | None,
    externals: Mapping[str, Callable[..., Any]],
    stand_ins: bool,
    poll: Callable[[], None] | None = None,
) -> Executable:
    """Each engine is imported when it is first asked for."""
    if engine not in ENGINES:
        raise _refusal(f"unknown engine {engine!r}; there are 'numpy' and 'native'")
    if engine == "numpy":
        from xdsl_ext.execution import Function, Options

        return Function(module, name, Options(externals, stand_ins, poll=poll))
    check_native(threads)
    from xdsl_ext.native.function import NativeFunction

    return NativeFunction(module, name, int(threads or usable_cores()), externals, stand_ins, poll)


def check_native(threads: int | None) -> None:
    if threads is not None and threads not in range(1, MAX_THREADS + 1):
        raise _refusal(f"the number of threads must be from 1 to {MAX_THREADS}, not {threads!r}")
    if os.name != "posix":
        raise _refusal("the native engine needs POSIX threads, which this system lacks")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _refusal(message: str) -> DiagnosticError:
    return DiagnosticError(error(UNKNOWN_LOC, message))
