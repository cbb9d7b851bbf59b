"""The longest pass over a row fetches the next one, and no value or error changes."""

import numpy as np
import pytest

from tests.pytest.native.engines import assert_agree, both
from xdsl_ext.cli import main

PASSES = """
func.func @f(%x: memref<{rows}x256xf32>, %y: memref<{rows}x256xf32>, %n: index) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c256 = arith.constant 256 : index
  %first = arith.constant 0 : {counter}
  %step = arith.constant 16 : {counter}
  %stop = arith.constant 256 : {counter}
  %zero = arith.constant dense<0.0> : vector<16xf32>
  scf.for %i = %c0 to %n step %c1 {{
    %sum = scf.for %j = %c0 to %c256 step %c16 iter_args(%so_far = %zero) -> vector<16xf32> {{
      %v = vector.load %x[%i, %j] : memref<{rows}x256xf32>, vector<16xf32>
      %more = arith.addf %so_far, %v : vector<16xf32>
      scf.yield %more : vector<16xf32>
    }}
    %at = {row}
    scf.for %k = %first to %stop step %step : {counter} {{
      %j = {column}
      %square = arith.mulf %sum, %sum : vector<16xf32>
      %cube = arith.mulf %square, %sum : vector<16xf32>
      vector.store %cube, %y[%at, %j] : memref<{rows}x256xf32>, vector<16xf32>
    }}
  }}
  return
}}"""
USUAL = {
    "rows": 1024,
    "counter": "index",
    "row": "arith.addi %i, %c0 : index",
    "column": "arith.addi %k, %c0 : index",
}
CASES = {
    "both buffers": ({}, True),
    "any number of rows": ({"rows": "?"}, True),
    "a row that only the iteration knows": ({"row": "arith.xori %i, %c1 : index"}, True),
    "a divisor that may be zero": (
        {"row": "affine.apply affine_map<(i)[n] -> (i mod n)>(%i)[%n]"},
        True,
    ),
    "small buffers": ({"rows": 8}, False),
    "a narrow counter": ({"counter": "i32", "column": "arith.index_cast %k : i32 to index"}, False),
}


@pytest.mark.parametrize(("changes", "prefetches"), CASES.values(), ids=CASES)
def test_passes_over_rows(changes, prefetches, tmp_path):
    text = PASSES.format(**(settings := USUAL | changes))
    (source := tmp_path / "rows.mlir").write_text(text)
    assert main(["compile", str(source), "-o", str(output := tmp_path / "rows.ll")]) == 0
    assert ("llvm.prefetch" in output.read_text()) == prefetches

    rows = 4 if settings["rows"] == "?" else settings["rows"]
    x, y = np.random.default_rng(0).random((2, rows, 256), np.float32)
    functions = both(text)
    for count in (0, 4, 9):  # With 4 rows, it fetches past the end, and then fails there.
        assert_agree(functions, x, y, count)
