"""The NumPy interpreter beside hand-written NumPy, MLIR at -O3 and xDSL's own interpreter.

Run it as `python -m benchmarks.execution`.
"""

import re
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import f32
from xdsl.interpreter import Interpreter
from xdsl.interpreters import register_implementations
from xdsl.interpreters.shaped_array import ShapedArray
from xdsl.interpreters.utils.ptr import TypedPtr
from xdsl.utils.exceptions import InterpretationError

import xdsl_ext
from benchmarks.timing import best_times, print_table, seconds
from benchmarks.workloads import numpy_reference
from tests import oracle
from tests.helpers import signatures

WORKLOADS = Path(__file__).parent / "workloads"
DEMO = Path(__file__).parents[1] / "docs" / "examples" / "dense_relu.mlir"

FUSION = dict.fromkeys(
    ["adam_step", "softmax", "layer_norm", "dense_relu", "conv2d"], "linalg-fuse-elementwise-ops"
) | {"unsharp_mask": "affine-loop-fusion"}

REDUCED = {"2048": "32", "2047": "31", "2046": "30", "512": "16", "58": "6", "56": "4"}
"""Sizes at which xDSL's interpreter answers in seconds."""


def ours(text: str, pipeline: str = "") -> Callable[..., object]:
    module = xdsl_ext.parse(text)
    if pipeline:
        xdsl_ext.run_passes(module, pipeline)
    return xdsl_ext.function(module, "entry")


def signature_of(text: str) -> oracle.Signature:
    return next(signatures(xdsl_ext.parse(text)))


def checked_times(text: str, contenders: list[Callable[..., object]]) -> list[float]:
    """Time functions that have been seen to agree with the first."""
    signature = signature_of(text)
    expected = signature.observe(contenders[0])
    for contender in contenders[1:]:
        if wrong := oracle.difference(expected, signature.observe(contender)):
            raise SystemExit(wrong)
    arguments = signature.arguments()
    return best_times([partial(contender, *arguments) for contender in contenders])


def mlir_time(text: str) -> str:
    """MLIR's code may overwrite its arguments and never frees, so it gets few runs of its own."""
    if not shutil.which("mlir-opt-22"):
        return "not installed"
    signature = signature_of(text)
    compiled = oracle.Library(text, optimise=True).function(signature)
    return f"{1e3 * min(seconds(partial(compiled, *signature.arguments())) for _ in range(3)):.1f}"


def against_xdsl(text: str) -> str:
    small = re.sub(r"(?<![\d.])\d+", lambda number: REDUCED.get(number[0], number[0]), text)
    interpreter, arrays = Interpreter(xdsl_ext.parse(small)), signature_of(small).arguments()
    register_implementations(interpreter, Context())
    shaped = tuple(
        ShapedArray(TypedPtr.new(a.ravel().tolist(), xtype=f32), [*a.shape]) for a in arrays
    )
    try:
        theirs = seconds(partial(interpreter.call_op, "entry", shaped))
    except (InterpretationError, NotImplementedError):
        return "cannot run it"
    (mine,) = best_times([partial(ours(small), *arrays)])
    return f"{1e3 * theirs:.0f} against {1e3 * mine:.2f}"


def workload_rows() -> Iterator[list[str]]:
    for name, fusion in FUSION.items():
        text = (WORKLOADS / f"{name}.mlir").read_text()
        contenders = [getattr(numpy_reference, name), ours(text), ours(text, fusion)]
        numpy, *others = checked_times(text, contenders)
        relative = [f"{1e3 * time:.1f} ({time / numpy:.2f}x)" for time in others]
        yield [f"`{name}`", f"{1e3 * numpy:.1f}", *relative, mlir_time(text), against_xdsl(text)]


def sweep(a: np.ndarray) -> None:
    for i in range(1, 200):
        for j in range(1, 200):
            a[i, j] = a[i - 1, j] - a[i, j - 1]


def running_sum(a: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i]
    return total


def prefix_sums(a: np.ndarray) -> np.ndarray:
    sums = a.copy()
    for i in range(1, len(a)):
        sums[i] = sums[i - 1] + sums[i]
    return sums


def baseline_row(
    title: str, text: str, baseline: Callable[..., object], pipeline: str
) -> list[str]:
    theirs, time = checked_times(text, [baseline, ours(text, pipeline)])
    return [title, f"{1e3 * theirs:.1f}", f"{1e3 * time:.1f} ({time / theirs:.2f}x)"]


def loop_rows() -> Iterator[list[str]]:
    demo = DEMO.read_text()
    yield baseline_row(
        "`dense_relu` tiled, against untiled", demo, ours(demo), "transform-interpreter"
    )
    for loop in sweep, running_sum, prefix_sums:
        text = (WORKLOADS / f"{loop.__name__}.mlir").read_text()
        yield baseline_row(f"`{loop.__name__}`, against the same loop in Python", text, loop, "")


if __name__ == "__main__":
    columns = ["NumPy", "As written", "Fused", "MLIR -O3", "xDSL against ours, reduced size"]
    print_table(["Milliseconds", *columns], workload_rows())
    print()
    print_table(["Milliseconds", "Baseline", "Ours"], loop_rows())
