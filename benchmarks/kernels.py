"""The worked schedules of docs/kernels.md beside NumPy, on one core.

Run it as `python -m benchmarks.kernels`, on an idle machine.
"""

from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import xdsl_ext
from benchmarks.timing import best_times, print_table
from benchmarks.workloads import numpy_reference

WORKLOADS = Path(__file__).parent / "workloads"
SCHEDULES = Path(__file__).parents[1] / "docs" / "examples"
KERNELS = [
    ("matmul", "packed_matmul"),
    ("matmul_ragged", "packed_matmul"),
    ("matmul_ragged", "padded_matmul"),
    ("conv2d", "convolution"),
    ("attention", "attention_by_rows"),
]
"""A workload and its schedule."""
LAYOUTS = {
    "Panels of 16 columns": ("outer_dims_perm = [1, 0] inner_dims_pos = [1]", [16], [64, 1024]),
    "Panels of 6 rows": ("inner_dims_pos = [0]", [6], [171, 1024]),
    "Tiles of 32x32": ("inner_dims_pos = [0, 1]", [32, 32], [32, 32]),
}
"""Of a 1024x1024 matrix: the axes, the tiles, and the outer sizes."""


def measure(workload: str, schedule: str) -> list[str]:
    files = WORKLOADS / f"{workload}.mlir", SCHEDULES / f"{schedule}.mlir"
    module = xdsl_ext.parse("".join(file.read_text() for file in files))
    xdsl_ext.run_passes(module, "transform-interpreter")
    entry = next(op for op in module.ops if op.name == "func.func")
    rng = np.random.default_rng(0)
    arrays = [rng.random(type.get_shape(), np.float32) for type in entry.function_type.inputs]
    ours = partial(xdsl_ext.function(module, "entry", engine="native", threads=1), *arrays)
    theirs = partial(getattr(numpy_reference, workload), *arrays)
    np.testing.assert_allclose(ours(), theirs(), rtol=1e-4)
    our_time, their_time = best_times([ours, theirs], rounds=25)
    times = (f"{seconds * 1e3:.1f} ms" for seconds in (our_time, their_time))
    return [f"`{workload}`", f"`{schedule}`", *times, f"{our_time / their_time:.2f}"]


def over_copy(kind: str, axes: str, tiles: list[int], outer: list[int]) -> str:
    shapes = [(1024, 1024), (*outer, *tiles)][:: 1 if kind == "pack" else -1]
    source, dest = (f"tensor<{'x'.join(map(str, shape))}xf32>" for shape in shapes)
    padding = "padding_value(%zero : f32)" if kind == "pack" else ""
    module = xdsl_ext.parse(f"""func.func @entry(%x: {source}) -> {dest} {{
      %zero = arith.constant 0.0 : f32
      %e = tensor.empty() : {dest}
      %y = linalg.{kind} %x {padding} {axes} inner_tiles = {tiles} into %e : {source} -> {dest}
      return %y : {dest}
    }}""")
    x, y = (np.ones(shapes[0], np.float32) for _ in range(2))
    ours = partial(xdsl_ext.function(module, "entry", engine="native", threads=1), x)
    our_time, copy_time = best_times([ours, partial(np.copyto, y, x)], rounds=25)
    return f"{our_time / copy_time:.1f}"


if __name__ == "__main__":
    with threadpool_limits(1):
        header = "Workload", "Schedule", "Native", "NumPy", "Ratio"
        print_table(header, (measure(*kernel) for kernel in KERNELS))
    print()
    rows = ([n, over_copy("pack", *x), over_copy("unpack", *x)] for n, x in LAYOUTS.items())
    print_table(("Layout", "`pack`", "`unpack`"), rows)
