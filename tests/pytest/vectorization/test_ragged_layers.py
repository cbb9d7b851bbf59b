"""A fused layer in masked tiles keeps its values, through forwarding, hoisting and bufferisation."""

import random

import numpy as np
import pytest

from tests.helpers import seeds
from tests.pytest.vectorization.schedules import GROUPS, HOIST_SUBSETS, count, patterns, scheduled
from tests.pytest.vectorization.test_masks import assert_keeps, numbers


def layer(m, k, n):
    a, b, c = (f"tensor<{rows}x{columns}xi32>" for rows, columns in ((m, k), (k, n), (m, n)))
    sizes = ", ".join(name for name, size in (("%m", m), ("%n", n)) if size == "?")
    identity = "affine_map<(i, j) -> (i, j)>"
    return f"""
    func.func @f(%a: {a}, %b: {b}, %d: {c}) -> {c} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %five = arith.constant 5 : i32
      %m = tensor.dim %d, %c0 : {c}
      %n = tensor.dim %d, %c1 : {c}
      %e = tensor.empty({sizes}) : {c}
      %z = linalg.fill ins(%five : i32) outs(%e : {c}) -> {c}
      %p = linalg.matmul ins(%a, %b : {a}, {b}) outs(%z : {c}) -> {c}
      %y = linalg.generic {{indexing_maps = [{identity}, {identity}, {identity}],
          iterator_types = ["parallel", "parallel"]}} ins(%p, %d : {c}, {c}) outs(%e : {c}) {{
      ^bb0(%x: i32, %w: i32, %o: i32):
        %q = arith.divsi %x, %w : i32
        linalg.yield %q : i32
      }} -> {c}
      return %y : {c}
    }}"""


def match(name, op):
    return f'%{name} = transform.structured.match ops{{["{op}"]}} in %root : (H) -> H'


def schedule(rng):
    rows, columns, depth = rng.choice([1, 2, 3]), rng.choice([2, 4, 8]), rng.choice([1, 1, 4])
    tile = f"%g tile_sizes [{rows}, {columns}]"
    steps = [match("g", "linalg.generic"), match("p", "linalg.matmul"), match("z", "linalg.fill")]
    if rng.random() < 0.5:
        steps.append(f"%t, %l = transform.structured.tile_using_forall {tile} : (H) -> (H, H)")
    else:
        steps.append(f"%t, %i, %l = transform.structured.tile_using_for {tile} : (H) -> (H, H, H)")
    fuse = "transform.structured.fuse_into_containing_op"
    steps += [
        f"%pt, %l2 = {fuse} %p into %l : (H, H) -> (H, H)",
        f"%zt, %l3 = {fuse} %z into %l2 : (H, H) -> (H, H)",
        f"%s, %k = transform.structured.tile_using_for %pt tile_sizes [0, 0, {depth}] : (H) -> (H, H)",
    ]
    for handle, last in rng.sample([("%t", ""), ("%zt", ""), ("%s", f", {depth}")], 3):
        lanes = f"{rows + (rng.random() < 0.2)}, {columns}{last}"
        steps.append(f"transform.structured.vectorize {handle} vector_sizes [{lanes}] : H")
    usual = "canonicalization", "tensor.fold_tensor_subset_ops_into_vector_transfers"
    steps += [patterns(*rng.sample(usual, rng.randint(1, 2))), HOIST_SUBSETS]
    return "\n".join([*steps, patterns("canonicalization", *rng.sample(GROUPS, rng.randint(0, 3)))])


@pytest.mark.parametrize("seed", seeds(5))
def test_a_layer_of_any_shape(seed):
    rng = random.Random(seed)
    sizes = [rng.choice([1, 3, 5, 8, 9]) for _ in range(3)]
    hidden = [rng.random() < 0.5 for _ in sizes]
    payload = layer(*("?" if hide else size for size, hide in zip(sizes, hidden)))
    after = scheduled(payload, schedule(rng))
    assert not count(after, "linalg.matmul")
    m, k, n = (0 if hide and rng.random() < 0.15 else size for size, hide in zip(sizes, hidden))
    data = np.random.default_rng(seed)
    assert_keeps(payload, after, [numbers(data, s, "i32") for s in ((m, k), (k, n), (m, n))])


def test_peeling_a_loop_in_a_ragged_block_makes_its_tiles_static():
    steps = f"""{match("g", "linalg.generic")}
    %block, %f = transform.structured.tile_using_forall %g tile_sizes [0, 10] : (H) -> (H, H)
    %tile, %l = transform.structured.tile_using_for %block tile_sizes [0, 4] : (H) -> (H, !transform.op<"scf.for">)
    {patterns("canonicalization")}
    %main, %rest = transform.loop.peel %l : (!transform.op<"scf.for">) -> (H, H)
    %whole = transform.structured.match ops{{["linalg.generic"]}} in %main : (H) -> H
    transform.structured.vectorize %whole : H"""
    after = scheduled(payload := layer(2, 3, 27), steps)
    assert "vector<2x4xi32>" in str(after)
    assert not count(after, "vector.create_mask")
    data = np.random.default_rng(0)
    assert_keeps(payload, after, [numbers(data, s, "i32") for s in ((2, 3), (3, 27), (2, 27))])
