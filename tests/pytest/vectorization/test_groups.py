"""Each group of patterns changes the op that it is for, and keeps the values."""

import re

import numpy as np
import pytest

from tests.pytest.vectorization.schedules import GROUPS, patterns, scheduled
from tests.pytest.vectorization.test_masks import assert_keeps, numbers

M, UNITS = "memref<5x6xi32>", "memref<1x6x1xi32>"
MAPS = "[affine_map<(b, i, k) -> (b, i, k)>, affine_map<(b, i, k) -> (k)>, affine_map<(b, i, k) -> (b, i)>]"
PAYLOAD = f"""
func.func @f(%m: {M}, %u: {UNITS}, %t: tensor<6xi32>, %v: vector<2x3xi32>, %n: index) -> TYPE {{
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %p = arith.constant 9 : i32
  %mask = vector.create_mask %n, %n : vector<2x3xi1>
  %row = vector.extract %v[1] : vector<3xi32> from vector<2x3xi32>
  %tall = vector.shape_cast %v : vector<2x3xi32> to vector<1x2x3xi32>
  BODY
  return %r : TYPE
}}"""
V = "vector<2x3xi32>"
SELECT = f"%w = arith.muli %v, %v : {V}\n%r = arith.select %mask, %v, %w : vector<2x3xi1>, {V}"
ON_UNITS = f"""%x = vector.transfer_read %u[%c0, %n, %c0], %p : {UNITS}, vector<1x6x1xi32>
  vector.transfer_write %x, %u[%c0, %c0, %c0] : vector<1x6x1xi32>, {UNITS}
  %r = vector.shape_cast %x : vector<1x6x1xi32> to {V}"""
CLIPPED = f"""vector.transfer_write %v, %m[%c4, %n], %mask : {V}, {M}
  %r = vector.transfer_read %m[%n, %c4], %p, %mask {{permutation_map = affine_map<(i, j) -> (j, i)>}} : {M}, vector<3x2xi32>"""
CASES = [
    ("lower_create_mask", SELECT, V, "create_mask .* vector<3xi1>"),
    ("lower_masks", SELECT.replace("%r", "%k = vector.constant_mask [1, 2] : vector<2x3xi1>\n%r").replace("%mask", "%k"), V, "dense<.*true, true, false"),
    ("lower_create_mask materialize_masks", SELECT, V, "arith.cmpi slt"),
    ("lower_gather", f"%r = vector.gather %t[%c4] [%v], %low, %v : tensor<6xi32>, {V}, vector<2x3xi1>, {V} into {V}".replace("%r", f"%one = arith.constant dense<2> : {V}\n%low = arith.cmpi slt, %v, %one : {V}\n%r"), V, "tensor.extract"),
    ("lower_shape_cast", f"%r = vector.shape_cast %v : {V} to vector<3x2xi32>", "vector<3x2xi32>", "insert_strided_slice"),
    ("lower_bitcast", f"%r = vector.bitcast %v : {V} to vector<2x6xi16>", "vector<2x6xi16>", "bitcast .* vector<6xi16>"),
    ("unroll_from_elements", "%r = vector.from_elements %n, %c0, %c4, %n : vector<2x2xindex>", "vector<2x2xindex>", "from_elements .* vector<2xindex>"),
    ("transfer_to_scf", CLIPPED, "vector<3x2xi32>", "transfer_write .* vector<3xi32>"),
    ("transfer_to_scf lower_transfer", CLIPPED, "vector<3x2xi32>", "maskedstore"),
    ("lower_transfer", f"vector.transfer_write %row, %m[%c0, %c0] {{in_bounds = [true]}} : vector<3xi32>, {M}\n%r = vector.transfer_read %m[%c0, %c0], %p {{in_bounds = [true]}} : {M}, vector<4xi32>", "vector<4xi32>", "vector.store(.|\n)*vector.load"),
    ("split_transfer_full_partial", CLIPPED, "vector<3x2xi32>", "scf.if"),
    ("rank_reducing_subview_patterns", ON_UNITS, V, "transfer_read .* vector<6xi32>"),
    ("drop_inner_most_unit_dims_from_xfer_ops", ON_UNITS, V, "transfer_read .* vector<1x6xi32>"),
    ("cast_away_vector_leading_one_dim", f'%a = vector.broadcast %p : i32 to vector<1x2xi32>\n%r = vector.contract {{indexing_maps = {MAPS}, iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<maxsi>}} %tall, %row, %a : vector<1x2x3xi32>, vector<3xi32> into vector<1x2xi32>', "vector<1x2xi32>", "into vector<2xi32>"),
    ("drop_unit_dims_with_shape_cast", "%s = arith.muli %tall, %tall : vector<1x2x3xi32>\n%r = vector.transpose %s, [2, 0, 1] : vector<1x2x3xi32> to vector<3x1x2xi32>", "vector<3x1x2xi32>", r"muli %v, %v(.|\n)*\[1, 0\]"),
    ("sink_ops", f"%b = vector.broadcast %row : vector<3xi32> to {V}\n%k = arith.constant dense<2> : {V}\n%r = arith.cmpi slt, %b, %k : {V}", "vector<2x3xi1>", "cmpi .* vector<3xi32>"),
    ("sink_ops", f"%s = arith.subi %v, %b : {V}\n%r = vector.extract %s[0, 1] : i32 from {V}".replace("%s =", f"%b = vector.broadcast %row : vector<3xi32> to {V}\n%s ="), "i32", "subi .* : i32"),
    ("sink_mem_ops", f"%l = vector.load %m[%c4, %c0] : {M}, vector<3xi32>\n%b = vector.broadcast %p : i32 to vector<1xi32>\n%c2 = arith.constant 2 : index\nvector.store %b, %m[%c4, %c2] : {M}, vector<1xi32>\n%r = vector.extract %l[2] : i32 from vector<3xi32>", "i32", "memref.load(.|\n)*memref.store"),
    ("elementwise_to_vector", "%b = vector.broadcast %row : vector<3xi32> to vector<3x3xi32>\n%c = vector.transpose %b, [1, 0] : vector<3x3xi32> to vector<3x3xi32>\n%r = arith.muli %b, %c : vector<3x3xi32>", "vector<3x3xi32>", "outerproduct"),
]  # fmt: skip


@pytest.mark.parametrize(("groups", "body", "type", "expected"), CASES, ids=[c[0] for c in CASES])
def test_a_group(groups, body, type, expected):
    payload = PAYLOAD.replace("BODY", body).replace("TYPE", type)
    after = scheduled(payload, patterns(*(f"vector.{name}" for name in groups.split())))
    assert re.search(expected, str(after)), after
    rng = np.random.default_rng(0)
    arrays = [numbers(rng, shape, "i32") for shape in ((5, 6), (1, 6, 1), 6, (2, 3))]
    for n in (0, 1, 2, 4):
        assert_keeps(payload, after, [*arrays, n], ["numpy"])


@pytest.mark.parametrize(("body", "type"), [case[1:3] for case in CASES[7::2]], ids=lambda _: "")
def test_all_groups_together_come_to_an_end(body, type):
    payload = PAYLOAD.replace("BODY", body).replace("TYPE", type)
    rng = np.random.default_rng(0)
    arrays = [numbers(rng, shape, "i32") for shape in ((5, 6), (1, 6, 1), 6, (2, 3))]
    assert_keeps(payload, scheduled(payload, patterns(*GROUPS)), [*arrays, 1], ["numpy"])
