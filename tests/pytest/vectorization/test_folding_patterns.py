"""Folding away sizes of 1, views and slices keeps the values."""

import random

import numpy as np
import pytest

import xdsl_ext
from tests.helpers import seeds
from tests.pytest.vectorization.schedules import assert_same_values, count, patterns, scheduled
from tests.pytest.vectorization.test_random_generics import Generic
from xdsl_ext.dialects.linalg.model import Structured, shape_of


@pytest.mark.parametrize("seed", seeds(16))
def test_a_random_generic_loses_its_sizes_of_one(seed):
    rng = random.Random(seed)
    generic = Generic(rng, (1, 1, 2, 4))
    match = '%all = transform.structured.match ops{["linalg.generic"]} in %root : (H) -> H\n'
    payload = str(generic)
    way = ("reshapes", "slices")[seed % 2]
    groups = f"linalg.fold_unit_extent_dims_via_{way}", "memref.fold_memref_alias_ops"
    after = scheduled(payload, match + generic.tiling() + patterns(*groups))
    for model in filter(None, map(Structured.of, after.walk())):
        assert 1 not in model.static_extents
        assert not any(1 in shape_of(operand) for operand in model.operands)
    assert_same_values(payload, after, exact=generic.element != "f32")


@pytest.mark.parametrize("way", ["reshapes", "slices"])
def test_a_pad_keeps_only_the_sizes_of_one_that_it_pads(way):
    payload = """
    func.func @f(%x: tensor<1x?x1xf32>, %p: f32) -> tensor<1x?x2xf32> {
      %y = tensor.pad %x low[0, 1, 1] high[0, 2, 0] {
      ^bb0(%i: index, %j: index, %k: index):
        tensor.yield %p : f32
      } : tensor<1x?x1xf32> to tensor<1x?x2xf32>
      return %y : tensor<1x?x2xf32>
    }"""
    after = scheduled(payload, patterns(f"linalg.fold_unit_extent_dims_via_{way}"))
    assert "tensor<?x1xf32> to tensor<?x2xf32>" in str(after)
    assert_same_values(payload, after)


ROWS, COLUMN = (
    "memref<3x4xf32, strided<[16, 1], offset: 10>>",
    "memref<4xf32, strided<[8], offset: 3>>",
)
VIEWS = f"""
func.func @f(%m: memref<8x8xf32>) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c21 = arith.constant 21 : index
  %p = arith.constant 0.5 : f32
  %rows = memref.subview %m[1, 2] [3, 4] [2, 1] : memref<8x8xf32> to {ROWS}
  %column = memref.subview %m[0, 3] [4, 1] [1, 1] : memref<8x8xf32> to {COLUMN}
  %flat = memref.collapse_shape %m [[0, 1]] : memref<8x8xf32> into memref<64xf32>
  %cube = memref.expand_shape %m [[0], [1, 2]] output_shape [8, 2, 4] : memref<8x8xf32> into memref<8x2x4xf32>
  %x = memref.load %flat[%c21] : memref<64xf32>
  memref.store %x, %cube[%c2, %c1, %c2] : memref<8x2x4xf32>
  memref.store %x, %rows[%c2, %c1] : {ROWS}
  %v = vector.transfer_read %column[%c1], %p {{in_bounds = [true]}} : {COLUMN}, vector<3xf32>
  vector.store %v, %rows[%c1, %c1] : {ROWS}, vector<3xf32>
  LAST
  return
}}"""


@pytest.mark.parametrize(
    ("last", "views"),
    [
        ("", 0),
        (f"vector.transfer_write %v, %rows[%c0, %c2] : vector<3xf32>, {ROWS}", 1),
        (
            "vector.transfer_write %v, %rows[%c0, %c0] {in_bounds = [true], "
            f"permutation_map = affine_map<(i, j) -> (i)>}} : vector<3xf32>, {ROWS}",
            1,
        ),
    ],
)
def test_only_a_clipped_or_strided_vector_needs_its_view(last, views):
    payload = VIEWS.replace("LAST", last)
    after = scheduled(payload, patterns("memref.fold_memref_alias_ops"))
    assert (
        sum(count(after, f"memref.{n}") for n in ("subview", "collapse_shape", "expand_shape"))
        == views
    )
    assert_same_values(payload, after)


@pytest.mark.parametrize(("size", "inserts"), [(4, 1), (3, 2)])
def test_an_insert_skips_only_a_tensor_that_is_filled(size, inserts):
    payload = f"""
    func.func @f(%x: tensor<{size}xf32>, %y: tensor<1x4xf32>, %z: tensor<3x9xf32>) -> tensor<3x9xf32> {{
      %a = tensor.insert_slice %x into %y[0, 0] [1, {size}] [1, 1] : tensor<{size}xf32> into tensor<1x4xf32>
      %b = tensor.insert_slice %a into %z[1, 1] [1, 4] [1, 2] : tensor<1x4xf32> into tensor<3x9xf32>
      return %b : tensor<3x9xf32>
    }}"""
    after = scheduled(payload, patterns("tensor.fold_tensor_subset_ops"))
    assert count(after, "tensor.insert_slice") == inserts
    assert_same_values(payload, after)


def test_a_vector_operand_keeps_its_shape():
    payload = """
    func.func @f(%y: tensor<1x3xf32>) -> tensor<1x3xf32> {
      %v = arith.constant dense<[[1.0, 2.0]]> : vector<1x2xf32>
      %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> ()>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
          ins(%v : vector<1x2xf32>) outs(%y : tensor<1x3xf32>) {
      ^bb0(%a: vector<1x2xf32>, %b: f32):
        %e = vector.extract %a[0, 1] : f32 from vector<1x2xf32>
        linalg.yield %e : f32
      } -> tensor<1x3xf32>
      return %r : tensor<1x3xf32>
    }"""
    after = scheduled(payload, patterns("linalg.fold_unit_extent_dims_via_slices"))
    assert "-> tensor<3xf32>" in str(after)
    assert_same_values(payload, after)


def test_a_prefetch_from_an_empty_view_still_cannot_fail():
    payload = """
    func.func @f(%m: memref<2x?xf32>, %i: index) {
      %flat = memref.collapse_shape %m [[0, 1]] : memref<2x?xf32> into memref<?xf32>
      memref.prefetch %flat[%i], read, locality<3>, data : memref<?xf32>
      return
    }"""
    after = scheduled(payload, patterns("memref.fold_memref_alias_ops"))
    assert xdsl_ext.function(after, "f")(np.zeros((2, 0), np.float32), 1) is None
