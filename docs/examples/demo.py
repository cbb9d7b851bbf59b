"""A model from PyTorch as machine code, without and with a schedule, beside the same in NumPy."""

import timeit
from pathlib import Path

import numpy as np

import xdsl_ext

exported = Path(__file__).parents[2] / "benchmarks/workloads/models/mlp.torch.mlir"
unscheduled = xdsl_ext.function(xdsl_ext.parse(exported.read_text()), "entry", engine="native")
scheduled = xdsl_ext.jit(exported, "entry", cache=False)


def with_numpy(x, w1, b1, w2, b2, w3, b3):
    x = np.maximum(x @ w1.T + b1, 0)
    x = np.maximum(x @ w2.T + b2, 0)
    x = x @ w3.T + b3
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


rng = np.random.default_rng(0)
shapes = [(200, 784), (1000, 784), 1000, (500, 1000), 500, (10, 500), 10]
arguments = [rng.standard_normal(shape, np.float32) / 16 for shape in shapes]
for name, version, runs in [
    ("unscheduled", unscheduled, 3),
    ("scheduled", scheduled, 100),
    ("NumPy", with_numpy, 100),
]:
    best = min(timeit.repeat(lambda f=version: f(*arguments), number=1, repeat=runs))
    print(f"{name:12}{1e3 * best:8.2f} ms")
for version in (unscheduled, scheduled):
    np.testing.assert_allclose(version(*arguments), with_numpy(*arguments), atol=1e-5)
print("All three give the same values, up to rounding.")
