"""From LLVM IR to code in this process, optimised for its processor."""

import ctypes
import os
import sys
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir
from llvmlite.binding.newpassmanagers import NewPassManager

from xdsl_ext.native.runtime import memory, python, threads
from xdsl_ext.native.runtime.state import ROUTINES


@cache
def target_machine(cpu: str | None = None) -> Any:
    """For this system, and for this very processor unless another is named."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    features = "" if cpu else llvm.get_host_cpu_features().flatten()
    name = cpu or llvm.get_host_cpu_name()
    return target.create_target_machine(name, features, opt=3, reloc="pic", codemodel="small")


@contextmanager
def optimised(module: Any, machine: Any, level: int = 3) -> Generator[Any]:
    """A context of its own takes the module's types and constants with it when it goes."""
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    with llvm.create_context() as context, llvm.parse_assembly(str(module), context) as parsed:
        parsed.verify()
        options = llvm.create_pipeline_tuning_options(level)
        options.loop_vectorization = options.slp_vectorization = True
        builder = llvm.create_pass_builder(machine, options)
        passes = builder.getModulePassManager()
        passes.run(parsed, builder)
        # llvmlite's `close` finds an empty `_dispose` first, and would leak 60 kB each time.
        NewPassManager._dispose(passes)  # pyright: ignore[reportPrivateUsage]
        passes.detach()
        yield parsed


def object_code(module: Any, level: int = 3) -> bytes:
    with optimised(module, target_machine(), level) as parsed:
        return target_machine().emit_object(parsed)


class Library:
    """Machine code, which is unloaded when this goes."""

    def __init__(self, code: bytes, exports: Iterable[str], imports: Mapping[str, int]) -> None:
        linker = llvm.JITLibraryBuilder().add_object_img(code)
        for name, address in imports.items():
            linker.import_symbol(name, address)
        for name in exports:
            linker.export_symbol(name)
        self._jit = llvm.create_lljit_compiler(
            target_machine(), use_jit_link=True, suppress_errors=True
        )
        self._tracker = linker.add_current_process().link(self._jit, "code")

    def __getitem__(self, name: str) -> int:
        return self._tracker[name]

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if is_finalizing():  # llvmlite's globals may be gone
            return
        # The tracker must go first, which the collector of cycles would not see to.
        for resource in (self.__dict__.get("_tracker"), self.__dict__.get("_jit")):
            if resource is not None:
                resource.close()

    def keep_for_ever(self) -> None:
        self._tracker.detach()
        self._jit.detach()


@cache
def runtime() -> dict[str, int]:
    """The address of each routine. The pool's threads stay in this code until the process ends."""
    module, routines = ir.Module(), [*ROUTINES, python.python_host]
    names = [routine.name for routine in routines]
    for routine in routines:
        routine.define(module)
    library = Library(object_code(module, level=1), names, {})
    library.keep_for_ever()
    for repair in (memory.recover_cache, threads.forget_workers):
        os.register_at_fork(after_in_child=ctypes.CFUNCTYPE(None)(library[repair.name]))
    return {name: library[name] for name in names} | _half_conversions()


def _half_conversions() -> dict[str, int]:
    """What LLVM calls where the processor cannot convert `f16`. GCC's library has it from 12 on."""
    try:
        libgcc = ctypes.CDLL("libgcc_s.so.1")
        names = "__extendhfsf2", "__truncsfhf2"
        return {name: ctypes.cast(libgcc[name], ctypes.c_void_p).value or 0 for name in names}
    except (OSError, AttributeError):
        return {}
