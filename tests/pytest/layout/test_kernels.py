"""The worked schedules of docs/kernels.md, on small payloads."""

from pathlib import Path

import numpy as np
import pytest

import xdsl_ext
from tests.pytest.layout.programs import count, numbers, run, tensor

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"


@pytest.mark.parametrize(
    ("schedule", "op", "shapes"),
    [
        ("packed_matmul", "matmul", [(12, 9), (9, 128), (12, 128)]),
        ("packed_matmul", "matmul", [(13, 7), (7, 83), (13, 83)]),
        ("packed_matmul", "matmul", [(5, 3), (3, 2), (5, 2)]),
        ("padded_matmul", "matmul", [(13, 7), (7, 83), (13, 83)]),
        ("convolution", "conv_2d_nhwc_hwcf", [(2, 4, 10, 3), (3, 3, 3, 32), (2, 2, 8, 32)]),
    ],
)
def test_the_schedule_keeps_the_values_and_makes_a_register_tile(schedule, op, shapes):
    a, b, c = map(tensor, shapes)
    text = f"""func.func @f(%a: {a}, %b: {b}) -> {c} {{
      %zero = arith.constant 0.0 : f32
      %e = tensor.empty() : {c}
      %z = linalg.fill ins(%zero : f32) outs(%e : {c}) -> {c}
      %r = linalg.{op} ins(%a, %b : {a}, {b}) outs(%z : {c}) -> {c}
      return %r : {c}
    }}"""
    module = xdsl_ext.parse(text + (EXAMPLES / f"{schedule}.mlir").read_text())
    xdsl_ext.run_passes(module, "transform-interpreter")
    assert count(module, "vector.outerproduct") == 1
    assert not count(module, f"linalg.{op}") + count(module, "linalg.generic")
    arguments = [numbers(shape, seed=n, hostile=True) for n, shape in enumerate(shapes[:2])]
    want = run(xdsl_ext.parse(text), arguments)[0]
    np.testing.assert_array_equal(run(module, arguments, "native")[0], want)
