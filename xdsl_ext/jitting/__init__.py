"""`xdsl_ext.jit`: schedule, compile, and keep the code for the next time."""

import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

from llvmlite import binding as llvm
from platformdirs import user_cache_path
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from xdsl_ext.analysis.verification import verify
from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.constants import number_elided
from xdsl_ext.calling.signature import entry_function, returned
from xdsl_ext.dialects.extension import LOWERINGS
from xdsl_ext.driver.pickling import PortableModule
from xdsl_ext.driver.pipeline import Pass, apply_passes, available_passes, parse_passes
from xdsl_ext.driver.reading import parse, read_text
from xdsl_ext.engines import check_native, usable_cores
from xdsl_ext.jitting.disk_cache import Cache
from xdsl_ext.native.function import NativeFunction
from xdsl_ext.native.storage import StoredFunction, stored

_PACKAGE = Path(__file__).parents[1]
_KEYED = sys.stdlib_module_names | {"typing_extensions", "xdsl", "xdsl_ext"}


def jit(
    program: str | ModuleOp | os.PathLike[str],
    name: str,
    *,
    schedule: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    externals: Mapping[str, Callable[..., Any]] | None = None,
    stand_ins: bool = False,
    cache: bool | str | os.PathLike[str] = True,
) -> Callable[..., Any]:
    """The function `name` as fast machine code, to call as one from `xdsl_ext.function`.

    `program` is MLIR text, a `Path`, or a module, which stays as it is. It gets the automatic
    schedule, or else the one in the MLIR file `schedule`. The code is kept in the user's cache
    folder, or in the folder `cache`, or with False not at all.
    """
    check_native(threads)
    label, module = "<input>", None
    if isinstance(program, ModuleOp):
        verify(program)
        source, module = PortableModule.of(program), program.clone()
    elif isinstance(program, os.PathLike):
        source = read_text(label := os.fspath(program))
    elif not isinstance(source := program, str):  # pyright: ignore[reportUnnecessaryIsInstance]
        raise TypeError(f"expected MLIR text, a path or a module, got {type(program).__name__}")
    folder = user_cache_path("xdsl-ext") if cache is True else None
    if not isinstance(cache, bool):
        folder = Path(cache).absolute()
    path = None if schedule is None else os.path.abspath(schedule)
    script = None if path is None else (path, read_text(path))
    request = _Request(
        source, label, name, script, threads, dict(externals or {}), stand_ins, folder
    )
    return _Jitted(request, module)


@dataclass(frozen=True)
class _Request:
    """All that `jit` was given, in a form that stays as it is and can be pickled."""

    source: str | PortableModule
    label: str
    name: str
    schedule: tuple[str, str] | None
    """The file's name and its text."""
    threads: int | None
    externals: Mapping[str, Callable[..., Any]]
    stand_ins: bool
    folder: Path | None

    @property
    def thread_count(self) -> int:
        return int(self.threads or usable_cores())

    def key(self) -> str:
        text = self.source if isinstance(self.source, str) else self.source.text
        script = self.schedule and self.schedule[1]
        options = self.label, self.name, script, self.thread_count > 1, self.stand_ins
        digest = sha256(ascii((_environment(), options)).encode())
        digest.update(text.encode(errors="surrogatepass"))
        return digest.hexdigest()

    def module(self) -> ModuleOp:
        source = self.source
        return parse(source, name=self.label) if isinstance(source, str) else source.load()

    def compile(self, module: ModuleOp) -> NativeFunction:
        entry_function(module, self.name)  # A wrong name should not wait for the scheduler.
        number_elided(module)
        apply_passes(
            module, [_Script(*self.schedule)] if self.schedule else parse_passes("auto-schedule")
        )
        threads = self.thread_count
        return NativeFunction(module, self.name, threads, self.externals, self.stand_ins, None)


@dataclass(frozen=True)
class _Script(Pass):
    name = "transform-interpreter"

    path: str
    text: str

    def module(self) -> ModuleOp:
        return parse(self.text, True, name=self.path)

    def run(self, ctx: Context, module: ModuleOp) -> None:
        # A warm start should not wait for the transform dialect to load.
        from xdsl_ext.schedule.entry import run_schedule

        run_schedule(ctx, module, self.module())


class _Jitted:
    def __init__(self, request: _Request, module: ModuleOp | None = None) -> None:
        self._request, function = request, _load(request, module)
        self.argument_types = function.argument_types
        self.results, self.mutable_globals = function.results, function.mutable_globals

    def __call__(self, *arguments: Any) -> Any:
        return returned(self.results(*arguments))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Jitted, (self._request,), self.mutable_globals()

    def __setstate__(self, variables: Mapping[str, Array]) -> None:
        for name, variable in self.mutable_globals().items():
            variable[...] = variables[name]


def _load(request: _Request, module: ModuleOp | None) -> NativeFunction:
    cache, key = request.folder and Cache(request.folder), request.key()
    if cache and (data := cache.get(key)):
        return StoredFunction(data, request.thread_count, lambda: request.compile(request.module()))
    module = module or request.module()
    is_keyed = all(map(_is_keyed, module.walk()))
    function = request.compile(module)
    if is_keyed and request.schedule:
        is_keyed = all(map(_is_keyed, _Script(*request.schedule).module().walk()))
    if cache and is_keyed and (data := stored(function)):
        cache.put(key, data)
    return function


def _is_keyed(op: Operation) -> bool:
    """Whether the key covers what an op does. Other packages and files may change at any time."""
    passes: list[type[ModulePass]] = []
    if op.name == "transform.apply_registered_pass":
        pipeline, available = cast(StringAttr, op.properties["pass_name"]).data, available_passes()
        passes = [available[name]() for name in available.keys() & re.split(r"[\s,{}]", pipeline)]
    options = (option.name for each in passes for option in fields(each))
    modules = (base.__module__ for kind in (type(op), *passes) for base in kind.__mro__)
    return (
        LOWERINGS.of(op) is None
        and all(module.partition(".")[0] in _KEYED for module in modules)
        and not any(re.search("file|path", option) for option in options)
    )


@cache
def _environment() -> tuple[object, ...]:
    """The processor and the software. Our version says nothing of a checkout that is edited."""
    features = llvm.get_host_cpu_features().flatten()
    processor = llvm.get_process_triple(), llvm.get_host_cpu_name(), features, os.cpu_count()
    packages = [version(name) for name in ("islpy", "llvmlite", "ml_dtypes", "numpy", "xdsl")]
    sources = sha256(b"".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))))
    return *processor, sys.version, *packages, sources.hexdigest()
