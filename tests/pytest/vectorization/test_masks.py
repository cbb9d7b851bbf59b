"""Lanes that are masked off never trap, are never stored, and never enter a reduction."""

import random

import numpy as np
import pytest

import xdsl_ext
from tests import oracle
from tests.helpers import seeds
from tests.pytest.native.engines import assert_same_bits, both, outcome
from tests.pytest.vectorization.schedules import (
    GROUPS,
    HOIST_SUBSETS,
    HOIST_TRANSFERS,
    count,
    patterns,
    scheduled,
    vectorize,
)
from tests.pytest.vectorization.test_random_generics import Generic
from xdsl_ext.diagnostics import DiagnosticError

DTYPES = {"i32": np.int32, "f32": np.float32, "f16": np.float16}
MATCH = 'transform.structured.match ops{["linalg.generic"]} in %root : (H) -> H'


def numbers(rng, shape, element):
    """None is 0, and sums of products of them are exact in any order."""
    return rng.choice([-2, -1, 1, 2, 3], shape).astype(DTYPES[element])


def assert_keeps(payload, after, arguments, engines=("numpy", "native"), exact=True):
    want = outcome(xdsl_ext.function(xdsl_ext.parse(payload), "f"), *arguments)
    assert isinstance(want, list), f"{want}\n{payload}"
    for engine in engines:
        got = outcome(xdsl_ext.function(after, "f", engine=engine), *arguments)
        assert isinstance(got, list), f"{engine}: {got}\n{payload}\n{after}"
        for pair in zip(want, got, strict=True):
            if exact:
                assert_same_bits(*pair, f"{engine}\n{payload}\n{after}")
            else:
                np.testing.assert_allclose(*pair, 1e-4, err_msg=f"{engine}\n{payload}\n{after}")


@pytest.mark.parametrize("seed", seeds(24))
def test_a_random_generic_keeps_its_values_under_any_sizes(seed):
    rng = random.Random(seed)
    generic = Generic(rng, (1, 2, 3, 3, 5, 6), dynamic=rng.randrange(1, 16) | 16 * (seed % 2))
    is_dynamic = [bool(generic.dynamic >> loop & 1) for loop in generic.loops]
    tiles = [
        rng.choice([0, 0, 2, 4]) if loop not in generic.reduced[1:] else 0 for loop in generic.loops
    ]
    if not generic.tiling() or seed % 3 == 0:
        tiles = [0] * len(tiles)
    sizes = [
        rng.choice([tile, tile, 4]) if tile else rng.choice([1, 2, 4] * free + [n, n + 1, 8])
        for n, tile, free in zip(generic.extents, tiles, is_dynamic)
    ]
    handles = ", ".join(["H"] * (1 + sum(map(bool, tiles))))
    tiling = f"transform.structured.tile_using_for %all tile_sizes {tiles} : (H) -> ({handles})"
    steps = [
        f"%all = {MATCH}",
        tiling if any(tiles) else "",
        vectorize(f"vector_sizes {sizes} {{vectorize_nd_extract}}" if sizes else ""),
        patterns(*rng.sample(GROUPS, rng.randint(0, 3))),
        HOIST_SUBSETS,
        patterns(*rng.sample(GROUPS, rng.randint(0, 3))),
        HOIST_TRANSFERS,
    ]
    payload = str(generic)
    try:
        after = scheduled(payload, "\n".join(steps))
    except DiagnosticError as error:
        assert "would be reordered" in str(error)
        return
    assert not count(after, "linalg.generic")
    data, operands = np.random.default_rng(seed), generic.inputs + generic.outputs
    empty = [f"d{loop}" for loop in generic.loops if is_dynamic[loop] and rng.random() < 0.15]
    shapes = [(6, 12), *([0 if s in empty else n for s, n in each] for each in operands)]
    arguments = [numbers(data, shape, generic.element) for shape in shapes]
    engines = ("numpy", "native")[: 1 + (np.prod(sizes) <= 128)]
    assert_keeps(payload, after, arguments, engines, exact=generic.element != "f32")


@pytest.mark.parametrize("sizes", ["[8]", "[2]"])
@pytest.mark.parametrize(
    ("update", "start", "value"),
    [
        ("%r = arith.addf %o, %x : f32", -0.0, -0.0),
        ("%p = arith.mulf %x, %y : f32\n%r = arith.addf %o, %p : f32", -0.0, -0.0),
        ("%r = arith.maxnumf %o, %x : f32", np.nan, np.nan),
        ("%r = arith.maximumf %o, %x : f32", -np.inf, -3.0),
        ("%e = math.exp %x : f32\n%r = arith.addf %o, %e : f32", 0.0, -np.inf),
    ],
)
def test_a_masked_lane_changes_no_bit_of_a_reduction(update, start, value, sizes):
    payload = f"""
    func.func @f(%a: tensor<?xf32>, %b: tensor<?xf32>, %c: tensor<f32>) -> tensor<f32> {{
      %s = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>,
          affine_map<(i) -> ()>], iterator_types = ["reduction"]}}
          ins(%a, %b : tensor<?xf32>, tensor<?xf32>) outs(%c : tensor<f32>) {{
      ^bb0(%x: f32, %y: f32, %o: f32):
        {update}
        linalg.yield %r : f32
      }} -> tensor<f32>
      return %s : tensor<f32>
    }}"""
    after = scheduled(payload, vectorize(f"vector_sizes {sizes}"))
    for n in (0, 3):
        arguments = np.full(n, value, "f4"), np.ones(n, "f4"), np.array(start, "f4")
        got = np.array(xdsl_ext.function(after, "f")(*arguments))
        assert_same_bits(np.array(value if n and "maximumf" in update else start, "f4"), got)


MATMUL = """
func.func @f(%a: {0}<?x?xf32>, %b: {0}<?x?xf32>, %c: {0}<?x?xf32>) -> {0}<?x?xf32> {{
  {1} linalg.matmul ins(%a, %b : {0}<?x?xf32>, {0}<?x?xf32>) outs(%c : {0}<?x?xf32>) {2}
  return {3} : {0}<?x?xf32>
}}"""
REGISTER_TILES = """
%m = transform.structured.match ops{["linalg.matmul"]} in %root : (H) -> H
%tile, %i, %j = transform.structured.tile_using_for %m tile_sizes [3, 8] : (H) -> (H, H, H)
%step, %k = transform.structured.tile_using_for %tile tile_sizes [0, 0, 1] : (H) -> (H, H)
transform.structured.vectorize %step vector_sizes [3, 8, 1] : H"""


@pytest.mark.parametrize("kind", ["tensor", "memref"])
def test_the_accumulator_of_a_ragged_tile_stays_in_registers(kind):
    parts = ("%y =", "-> tensor<?x?xf32>", "%y") if kind == "tensor" else ("", "", "%c")
    payload = MATMUL.format(kind, *parts)
    lowering = patterns("vector.lower_contraction", "canonicalization")
    after = scheduled(payload, REGISTER_TILES + lowering + HOIST_SUBSETS + HOIST_TRANSFERS)
    inner = [op for op in after.walk() if op.name == "scf.for"][-1]
    assert [str(type) for type in inner.result_types] == ["vector<3x8xf32>"]
    assert count(inner, "vector.outerproduct") == 1
    assert not any(count(inner, name) for name in ("vector.transfer_write", "arith.select"))
    assert not count(after, "scf.while")
    assert count(after, "scf.if") == (kind == "memref")
    rng = np.random.default_rng(0)
    assert_keeps(payload, after, [numbers(rng, s, "f32") for s in ((7, 5), (5, 19), (7, 19))])


def test_scalable_sizes_give_scalable_vectors():
    payload = MATMUL.format("tensor", "%y =", "-> tensor<?x?xf32>", "%y")
    after = scheduled(payload, REGISTER_TILES.replace("3, 8", "3, [8]"))
    assert "vector<3x[8]xf32>" in str(after)
    assert not count(after, "scf.while")


CONTRACT = """vector.contract {{indexing_maps = [affine_map<(i, j, k) -> (i, k)>,
    affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (j, i)>],
    iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<{}>}}
    %x, %y, %z : vector<2x3xf32>, vector<3x4xf32> into vector<4x2xf32>"""
MASKED = [
    ("2x4x3", CONTRACT.format("add"), "vector<4x2xf32>"),
    ("2x4x3", CONTRACT.format("minimumf"), "vector<4x2xf32>"),
    ("3x4", "vector.multi_reduction <mul>, %y, %v [0] : vector<3x4xf32> to vector<4xf32>", "vector<4xf32>"),
    ("3x4", "vector.multi_reduction <maxnumf>, %y, %s [0, 1] : vector<3x4xf32> to f32", "f32"),
    ("4", "vector.reduction <minimumf>, %v : vector<4xf32> into f32", "f32"),
    ("4", "vector.reduction <add>, %v, %s : vector<4xf32> into f32", "f32"),
    ("4", "vector.outerproduct %v, %s, %v : vector<4xf32>, f32", "vector<4xf32>"),
    ("2x3", "vector.transfer_read %t[%c1, %c1], %s {in_bounds = [true, true]} : tensor<3x3xf32>, vector<2x3xf32>", "vector<2x3xf32>"),
    ("2x3", "vector.transfer_write %x, %t[%c1, %c1] {in_bounds = [true, true]} : vector<2x3xf32>, tensor<3x3xf32>", "tensor<3x3xf32>"),
]  # fmt: skip


@pytest.mark.parametrize("is_box", [True, False])
@pytest.mark.parametrize(("shape", "op", "result"), MASKED)
def test_an_op_under_a_mask(shape, op, result, is_box):
    type, sizes = f"vector<{shape}xi1>", [*map(int, shape.split("x"))]
    box = f"vector.create_mask {', '.join(['%n'] * len(sizes))}"
    payload = f"""
    func.func @f(%x: vector<2x3xf32>, %y: vector<3x4xf32>, %z: vector<4x2xf32>, %v: vector<4xf32>,
                 %t: tensor<3x3xf32>, %s: f32, %n: index, %any: {type}) -> {result} {{
      %c1 = arith.constant 1 : index
      %box = {box} : {type}
      %both = arith.andi %box, %any : {type}
      %r = vector.mask {"%box" if is_box else "%both"} {{ {op} }} : {type} -> {result}
      return %r : {result}
    }}"""
    groups = ("contraction", "masked_transfers", "multi_reduction", "outerproduct")
    after = scheduled(payload, patterns(*(f"vector.lower_{name}" for name in groups)))
    rng, (judge, native) = np.random.default_rng(0), both(payload)
    values = [numbers(rng, s, "f32") for s in ((2, 3), (3, 4), (4, 2), 4, (3, 3))]
    for n in (-1, 1, 2):
        arguments = [*values, np.float32(2), n, rng.random(sizes) < 0.7]
        assert not oracle.difference(outcome(judge, *arguments), outcome(native, *arguments))
        assert_keeps(payload, after, arguments, ["numpy"])


CORNER = """
func.func @f(%m: memref<5x6xf32>, %one: memref<f32>, %v: vector<2x3xf32>, %n: index) -> V {
  %p = arith.constant 9.0 : f32
  %k = vector.create_mask %n, %n : vector<2x3xi1>
  %r = BODY
  return %r : V
}"""


def corner(body):
    return CORNER.replace("BODY", body).replace("V", "vector<2x3xf32>")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("vector.mask %k { arith.addf %v, %v : V } : vector<2x3xi1> -> V", "a MaskableOpInterface"),
        (
            "vector.mask %k { vector.transfer_read %m[%n, %n], %p {permutation_map = affine_map<(i, j) -> (j, i)>} : memref<5x6xf32>, V } : vector<2x3xi1> -> V",
            "expects a 'vector<3x2xi1>' mask",
        ),
        (
            "vector.gather %one[] [%k], %k, %v : memref<f32>, vector<2x3xi1>, vector<2x3xi1>, V into V",
            "a dimension to gather along",
        ),
    ],
)
def test_a_mask_must_fit_its_op(body, message):
    with pytest.raises(DiagnosticError, match=message):
        xdsl_ext.parse(corner(body))


@pytest.mark.parametrize(
    ("body", "group"),
    [
        (
            "vector.mask %k { vector.multi_reduction <add>, %v, %v [] : V to V } : vector<2x3xi1> -> V",
            "lower_multi_reduction",
        ),
        (
            "vector.gather %m[%n, %n] [%k], %k, %v : memref<5x6xf32>, vector<2x3xi1>, vector<2x3xi1>, V into V",
            "lower_gather",
        ),
    ],
)
def test_a_value_may_serve_an_op_twice(body, group):
    rng, payload = np.random.default_rng(0), corner(body)
    arrays = [np.asarray(numbers(rng, shape, "f32")) for shape in ((5, 6), (), (2, 3))]
    assert_keeps(payload, scheduled(payload, patterns(f"vector.{group}")), [*arrays, 2])


ONE_ELEMENT = """func.func @f(%n: index, %on: i1, %x: tensor<4xf32>, %s: tensor<f32>)
    -> (tensor<4xf32>, tensor<f32>, tensor<f32>, tensor<LANESxf32>) {
  %i = arith.constant 1 : index
  %pad = arith.constant 7.0 : f32
  %v = arith.constant dense<5.0> : vector<f32>
  %m = MASK
  %a = vector.transfer_write %v, %x[%i], %m : vector<f32>, tensor<4xf32>
  %filled = linalg.fill ins(%pad : f32) outs(%s : tensor<f32>) -> tensor<f32>
  %b = vector.transfer_write %v, %filled[], %m : vector<f32>, tensor<f32>
  %r = vector.transfer_read %x[%i], %pad, %m : tensor<4xf32>, vector<f32>
  %c = vector.transfer_write %r, %s[] : vector<f32>, tensor<f32>
  %w = vector.transfer_read %a[%i], %pad, %m
    {in_bounds = [true], permutation_map = affine_map<(d) -> (0)>} : tensor<4xf32>, vector<LANESxf32>
  %zero = arith.constant 0 : index
  %empty = tensor.empty() : tensor<LANESxf32>
  %d = vector.transfer_write %w, %empty[%zero] : vector<LANESxf32>, tensor<LANESxf32>
  return %a, %b, %c, %d : tensor<4xf32>, tensor<f32>, tensor<f32>, tensor<LANESxf32>
}"""


@pytest.mark.parametrize(
    "mask, lanes, pipeline",
    [
        ("vector.create_mask %n : vector<1xi1>", 4, "canonicalize"),
        ("vector.create_mask %n : vector<1xi1>", 100_000, "one-shot-bufferize"),
        ("vector.broadcast %on : i1 to vector<i1>", 4, "canonicalize"),
    ],
)
def test_the_mask_of_one_element(mask, lanes, pipeline):
    text = ONE_ELEMENT.replace("MASK", mask).replace("LANES", str(lanes))
    xdsl_ext.run_passes(module := xdsl_ext.parse(text), pipeline)
    for engine in ("numpy", "native"):
        f = xdsl_ext.function(xdsl_ext.parse(str(module)), "f", engine=engine)
        for n, want in enumerate([(2, 7, 7, 7), (5, 5, 2, 5)]):
            a, b, c, d = f(n, bool(n), np.full(4, 2, np.float32), np.zeros((), np.float32))
            assert (a[1], b, c, *set(d)) == want, engine
