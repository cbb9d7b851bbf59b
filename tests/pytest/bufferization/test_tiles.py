"""A tiled and fused nest is left without a copy, and with its temporaries outside its loops."""

import numpy as np
import pytest

import xdsl_ext
from tests.pytest.bufferization.checking import assert_bufferizes

LAYER = """
!op = !transform.any_op
!t = tensor<{size}x{size}xi32>
func.func @entry(%x: !t, %w: !t, %out: !t) -> !t {{
  %zero = arith.constant 0 : i32
  %z = linalg.fill ins(%zero : i32) outs(%out : !t) -> !t
  %p = linalg.matmul ins(%x, %w : !t, !t) outs(%z : !t) -> !t
  %y = linalg.transpose ins(%p : !t) outs(%out : !t) permutation = [1, 0]
  return %y : !t
}}
module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%root: !op) {{
    %all = transform.structured.match interface{{LinalgOp}} in %root : (!op) -> !op
    %z0, %p0, %y0 = transform.split_handle %all : (!op) -> (!op, !op, !op)
    {levels}
    %step, %depth = transform.structured.tile_using_for %p2 tile_sizes [0, 0, 4] : (!op) -> (!op, !op)
    transform.yield
  }}
}}"""

LEVEL = """
    %y{n}, %a{n} = transform.structured.tile_using_{loop} %y{m} tile_sizes {sizes} : (!op) -> (!op, !op)
    %p{n}, %b{n} = transform.structured.fuse_into_containing_op %p{m} into %a{n} : (!op, !op) -> (!op, !op)
    %z{n}, %c{n} = transform.structured.fuse_into_containing_op %z{m} into %b{n} : (!op, !op) -> (!op, !op)"""


@pytest.mark.parametrize("loops", [("for", "for"), ("forall", "for"), ("for", "forall")])
@pytest.mark.parametrize("size", [8, 7], ids=["even", "ragged"])
def test_no_copy_and_no_allocation_in_a_sequential_loop(size, loops):
    tiles = enumerate(zip(loops, ([4, 0], [0, 2])))
    levels = "".join(LEVEL.format(m=m, n=m + 1, loop=loop, sizes=s) for m, (loop, s) in tiles)
    module = xdsl_ext.parse(LAYER.format(size=size, levels=levels))
    xdsl_ext.run_passes(module, "transform-interpreter,canonicalize")
    arguments = np.random.default_rng(0).integers(-9, 9, (3, size, size), np.int32)
    ops = list(assert_bufferizes(str(module), *arguments).walk())
    assert not [op for op in ops if op.name == "memref.copy"]
    result, temporary = (op for op in ops if op.name == "memref.alloc")
    assert result.parent_op().name == "func.func"
    assert temporary.parent_op().name == ("scf.forall" if "forall" in loops else "func.func")
    assert temporary.memref.type.get_shape() == (2, 4)
