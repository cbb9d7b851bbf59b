"""`auto-schedule` on textbook loop nests, against the same loops through C compilers.

Run as `python -m benchmarks.nests [NAME ...]`. It uses those of gcc and clang-22 that it finds.
"""

import ctypes
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np

import xdsl_ext
from benchmarks.loop_language import NESTS, Nest
from benchmarks.timing import print_table, seconds

COMPILERS = {"gcc": ["gcc"], "clang": ["clang-22"], "Polly": ["clang-22", "-mllvm", "-polly"]}
PEERS = {name: command for name, command in COMPILERS.items() if shutil.which(command[0])}
FLAGS = ["-O3", "-march=native", "-ffp-contract=off", "-fno-math-errno", "-shared", "-fPIC"]
"""They keep the arithmetic of the IR: no sum is reordered, and no multiply-add fused."""
ROUNDS = 3

Function = Callable[..., object]


def from_c(nest: Nest, compiler: list[str]) -> Function:
    with tempfile.TemporaryDirectory() as folder:
        command = [*compiler, *FLAGS, "-x", "c", "-", "-o", library := f"{folder}/nest.so"]
        subprocess.run(command, input=nest.c(), text=True, check=True)
        entry = ctypes.CDLL(library).entry
    return lambda *arrays: entry(*(ctypes.c_void_p(array.ctypes.data) for array in arrays))


def row(name: str) -> list[str]:
    nest, ours = Nest(name), list[Function]()
    module = xdsl_ext.parse(nest.mlir())

    def compile_for(threads: int) -> None:
        ours.append(xdsl_ext.function(module, "entry", engine="native", threads=threads))

    wait = seconds(partial(xdsl_ext.run_passes, module, "auto-schedule"))
    wait += seconds(partial(compile_for, 1))
    compile_for(2)
    functions = [*(from_c(nest, compiler) for compiler in PEERS.values()), *ours]
    rng = np.random.default_rng(0)
    inputs = [rng.random(shape) + 0.25 for shape in nest.shapes.values()]
    outputs = set[int]()

    def run(function: Function) -> float:
        """The nests update their arguments, so each call gets new ones."""
        arrays = [array.copy() for array in inputs]
        time = seconds(partial(function, *arrays))
        outputs.add(hash(tuple(array.tobytes() for array in arrays)))
        return time

    times = [*map(min, zip(*([run(each) for each in functions] for _ in range(ROUNDS))))]
    if len(outputs) > 1:
        raise SystemExit(f"{name}: the bits differ")
    *theirs, one, two = times
    ratio = f"{one / min(theirs):.2f}x" if theirs else ""
    milliseconds = [f"{1000 * time:.1f}" for time in (*theirs, one, two)]
    return [f"`{name}`", str(nest.size), *milliseconds, ratio, f"{wait:.1f} s"]


if __name__ == "__main__":
    header = ["Nest", "N", *PEERS, "One core", "Two cores", "One core / best C", "To compile"]
    print_table(header, map(row, sys.argv[1:] or NESTS))
