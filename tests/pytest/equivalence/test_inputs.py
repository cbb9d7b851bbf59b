"""Default sizes satisfy the ops, and differ wherever the ops allow it."""

import pytest

from xdsl_ext import function, parse
from xdsl_ext.equivalence.functions import select
from xdsl_ext.equivalence.inputs import Inputs, describe
from xdsl_ext.equivalence.observation import outputs_of

MATMUL = """
!t = tensor<?x?xf32>
func.func @f(%a: !t, %b: !t, %c: !t) -> !t {
  %r = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  return %r : !t
}"""
THROUGH_A_CALL = (
    MATMUL.replace("func @f", "func private @g")
    + """
func.func @f(%a: !t, %b: tensor<?x5xf32>, %rows: index) -> !t {
  %one = arith.constant 1 : index
  %cast = tensor.cast %b : tensor<?x5xf32> to !t
  %columns = tensor.dim %cast, %one : !t
  %c = tensor.empty(%rows, %columns) : !t
  %r = call @g(%a, %cast, %c) : (!t, !t, !t) -> !t
  return %r : !t
}"""
)
TWO_WINDOWS = """
!m = memref<?xf32>
func.func @f(%x: !m, %k: memref<3xf32>, %y: !m, %z: !m) {
  linalg.conv_1d ins(%x, %k : !m, memref<3xf32>) outs(%y : !m)
  linalg.conv_1d ins(%y, %k : !m, memref<3xf32>) outs(%z : !m)
  return
}"""
REGROUPED = """
func.func @f(%x: tensor<?xf32>) -> tensor<?x4xf32> {
  %zero = arith.constant 0 : index
  %four = arith.constant 4 : index
  %n = tensor.dim %x, %zero : tensor<?xf32>
  %rows = arith.divui %n, %four : index
  %r = tensor.expand_shape %x [[0, 1]] output_shape [%rows, 4] : tensor<?xf32> into tensor<?x4xf32>
  return %r : tensor<?x4xf32>
}"""


@pytest.mark.parametrize(
    ("text", "inputs", "expected"),
    [
        (MATMUL, Inputs(), "11x13, 13x9, 11x9"),
        (MATMUL, Inputs(sizes=[2, 3]), "2x3, 3x2, 2x2"),
        (MATMUL, Inputs([None, (20, 30)]), "11x20, 20x30, 11x30"),
        (MATMUL, Inputs([[[1, 2, 3]]]), "1x3, 3x11, 1x11"),
        (THROUGH_A_CALL, Inputs(), "11x13, 13x5, 11"),
        (THROUGH_A_CALL, Inputs([None, None, 4]), "4x11, 11x5, 4"),
        (TWO_WINDOWS, Inputs(), "15, 3, 13, 9"),
        (REGROUPED, Inputs(), "12"),
    ],
)
def test_sizes(text, inputs, expected):
    entry = select(parse(text), "f")["f"]
    arguments = inputs.arguments(entry.op)
    assert describe(arguments) == expected
    assert outputs_of(function(entry.module, entry.op.sym_name.data), arguments)
