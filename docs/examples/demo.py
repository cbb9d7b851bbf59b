"""A dense layer as machine code, without and with a schedule, beside the same in NumPy."""

import os
import timeit
from pathlib import Path

import numpy as np

import xdsl_ext

os.chdir(Path(__file__).parent)

module = xdsl_ext.parse(Path("dense_relu.mlir").read_text())
unscheduled = xdsl_ext.function(module, "entry", engine="native")
xdsl_ext.run_passes(module, 'transform-interpreter{schedule="register_tiles.mlir"}')
scheduled = xdsl_ext.function(module, "entry", engine="native")

rng = np.random.default_rng(0)
x, w, bias = (rng.standard_normal(shape, np.float32) for shape in [(512, 512), (512, 512), 512])
versions = {
    "unscheduled": lambda: unscheduled(x, w, bias),
    "scheduled": lambda: scheduled(x, w, bias),
    "NumPy": lambda: np.maximum(x @ w + bias, 0),
}
for name, version in versions.items():
    runs = 3 if name == "unscheduled" else 100
    print(f"{name:12}{1e3 * min(timeit.repeat(version, number=1, repeat=runs)):8.2f} ms")
for version in versions.values():
    np.testing.assert_allclose(version(), versions["NumPy"](), atol=1e-3)
print("All three give the same values, up to rounding.")
