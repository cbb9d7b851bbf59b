"""Printing, and the functions of MLIR's runner library that exported models call."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.interpreter import Interpreter, PythonValues

from xdsl_ext.calling.arrays import Array

External = Callable[[Interpreter, PythonValues], PythonValues]


def spell(value: Any) -> str:
    """A number or a vector as MLIR's compiled code prints it."""
    if value.ndim:
        return f"( {', '.join(map(spell, value))} )"
    return str(int(value)) if value.dtype.kind in "biu" else f"{float(value):g}"


def _printing(text: Callable[..., str]) -> External:
    def run(interpreter: Interpreter, arguments: PythonValues) -> PythonValues:
        interpreter.print(text(*arguments), end="")
        return ()

    return run


def _spell_memref(array: Array) -> str:
    data = np.array2string(array, separator=", ", formatter={"all": spell})
    return f"Memref rank = {array.ndim} sizes = {list(array.shape)} data =\n{data}\n"


_ELEMENTS = ("I8", "I16", "I32", "I64", "Ind", "F16", "BF16", "F32", "F64")

RUNNER_LIBRARY: dict[str, External] = {
    "rtclock": lambda *_: (time.time(),),
    "printNewline": _printing(lambda: "\n"),
    **{f"print{name}": _printing(spell) for name in ("I64", "F32", "F64")},
    **{f"printMemref{name}": _printing(_spell_memref) for name in _ELEMENTS},
}
