"""Unroll-and-jam, coalescing, conversions between loops, and sizes that leave no partial tile."""

import numpy as np
import pytest

import xdsl_ext
from tests.helpers import assert_keeps_values
from tests.pytest.tiling.schedules import schedule, spelled_out
from xdsl_ext import DiagnosticError, Schedule
from xdsl_ext.analysis.indices import Index
from xdsl_ext.rewrites.tiling.multisize import diminishing_sizes, two_sizes

MATMUL = """
func.func @f(%a: tensor<?x?xi32>, %c: tensor<?x?xi32>) -> tensor<?x?xi32> {
  %y = linalg.matmul {it} ins(%a, %a : tensor<?x?xi32>, tensor<?x?xi32>)
      outs(%c : tensor<?x?xi32>) -> tensor<?x?xi32>
  return %y : tensor<?x?xi32>
}"""


def transformed(payload, steps):
    text = payload + schedule(spelled_out(steps))
    module = assert_keeps_values(text, "transform-interpreter", exact=True)
    return [op.name for op in module.ops.first.walk()]


def stencil(read):
    return f"""
    func.func @f(%m: memref<12x12xi32>) {{
      affine.for %i = 3 to 10 {{
        affine.for %j = 1 to 11 {{
          %v = affine.load %m[{read}] : memref<12x12xi32>
          %w = arith.addi %v, %v : i32
          affine.store %w, %m[%i, %j] : memref<12x12xi32>
        }}
      }} {{it}}
      return
    }}"""


JAM = "transform.loop.unroll_and_jam %it {factor = 3} : H"


@pytest.mark.parametrize("read", ["%i, %j + 1", "%i - 1, %j", "%i - 1, %j - 1", "%i - 3, %j + 1"])
def test_dependences_that_jamming_keeps(read):
    names = transformed(stencil(read), JAM)
    assert (names.count("affine.for"), names.count("affine.store")) == (3, 4)


@pytest.mark.parametrize("read", ["%i - 1, %j + 1", "%i + 2, %j - 1", "%j, %i", "%i - 1, 5"])
def test_dependences_that_it_would_reverse(read):
    with pytest.raises(DiagnosticError, match="would break a dependence"):
        transformed(stencil(read), JAM)


def test_jamming_the_loops_of_tiles():
    tile = "%op, %l:3 = transform.structured.tile_using_for %it tile_sizes [5, 2, 4] : (H) -> (H, H, H, H)\n"
    names = transformed(MATMUL, tile + JAM.replace("%it", "%l#1"))
    assert (names.count("scf.for"), names.count("linalg.matmul")) == (5, 4)
    tile = tile.replace("4] :", "4] interchange = [2, 0, 1] :")
    with pytest.raises(DiagnosticError, match="computes later on"):
        transformed(MATMUL, tile + JAM.replace("%it", "%l#0"))


@pytest.mark.parametrize(("type", "sign"), [("index", ""), ("i8", ""), ("i8", "unsigned")])
def test_coalescing_ranges_that_are_empty_or_wide(type, sign):
    text = f"""
    func.func @f(%a: T, %b: T, %c: T, %d: T, %step: T) -> T {{
      %one = arith.constant 1 : T
      %r = scf.for {sign} %i = %a to %b step %one iter_args(%s = %one) -> T : T {{
        %t = scf.for {sign} %j = %c to %d step %step iter_args(%u = %s) -> T : T {{
          %v = arith.muli %u, %j : T
          %w = arith.addi %v, %i : T
          scf.yield %w : T
        }}
        scf.yield %t : T
      }}
      return %r : T
    }}""".replace("T", type)
    s = Schedule(xdsl_ext.parse(text))
    s.coalesce(s.match("scf.for")[-1])
    assert len(s.match("scf.for")) == 1
    before, after = (xdsl_ext.function(m, "f") for m in (xdsl_ext.parse(text), s.payload))
    top = 127 if type == "i8" else 2**63 - 1
    for bounds in (5, 2, 9, 3, 1), (3, 3, 0, 5, 0), (1, 4, 2, 9, 3), (0, 2, -top, top, top // 2):
        assert before(*bounds) == after(*bounds)


def test_a_coalesced_nest_may_grow_its_tensor():
    payload = """
    func.func @f(%a: T) -> T {
      %r = affine.for %i = 0 to 2 iter_args(%x = %a) -> T {
        %q = affine.for %j = 0 to 2 iter_args(%y = %x) -> T {
          %z = tensor.concat dim(0) %x, %y : (T, T) -> T
          affine.yield %z : T
        }
        affine.yield %q : T
      } {it}
      return %r : T
    }""".replace("T", "tensor<?xi32>")
    assert transformed(payload, "transform.loop.coalesce %it : (H) -> H").count("affine.for") == 1


def test_from_forall_to_parallel_to_for():
    steps = """
    %op, %forall = transform.structured.tile_using_forall %it tile_sizes [5, 4] : (H) -> (H, H)
    %parallel = transform.loop.forall_to_parallel %forall : (H) -> H
    """
    with pytest.raises(DiagnosticError, match="unsupported shared outputs"):
        transformed(MATMUL, steps)
    payload = """
    func.func @f(%a: memref<?x?xi32>, %c: memref<?x?xi32>) {
      linalg.matmul {it} ins(%a, %a : memref<?x?xi32>, memref<?x?xi32>) outs(%c : memref<?x?xi32>)
      return
    }"""
    assert transformed(payload, steps).count("scf.parallel") == 1
    steps += "transform.loop.parallel_for_to_nested_fors %parallel : (H) -> H"
    assert transformed(payload, steps).count("scf.for") == 2


def test_the_reductions_of_a_parallel_loop_are_carried():
    payload = """
    func.func @f(%x: index) -> index {
      %c1 = arith.constant 1 : index
      %c6 = arith.constant 6 : index
      %r = scf.parallel (%i, %j) = (%c1, %c1) to (%c6, %c6) step (%c1, %c1) init (%x) -> index {
        %p = arith.muli %i, %j : index
        scf.reduce(%p : index) {
        ^bb0(%a: index, %b: index):
          %s = arith.addi %a, %b : index
          scf.reduce.return %s : index
        }
      } {it}
      return %r : index
    }"""
    steps = "transform.loop.parallel_for_to_nested_fors %it : (H) -> H"
    assert transformed(payload, steps).count("scf.for") == 2


def test_whole_tiles_fill_the_extent():
    for extent, target, divisor in np.ndindex(20, 9, 3):
        sizes = two_sizes(Index(extent * (divisor + 1)), target + 1, divisor + 1)
        low, high, point = (size.constant for size in sizes)
        assert point % (low or 1) == (extent * (divisor + 1) - point) % high == 0
        chunks = diminishing_sizes(Index(extent), target + 1)
        assert sum(length.constant for _, length in chunks) == extent
        assert all(length.constant % size.constant == 0 for size, length in chunks)
    assert two_sizes(Index(34), 10) == (Index(8), Index(9), Index(16))


@pytest.mark.parametrize(("size", "as_params"), [("?", False), ("13", False), ("13", True)])
@pytest.mark.parametrize("continuous", [False, True])
def test_tiling_by_several_sizes(continuous, size, as_params):
    s = Schedule(xdsl_ext.parse(MATMUL.replace("?", size)))
    op = s.match("linalg.matmul")
    if continuous:
        sizes, chunks = s.continuous_tile_sizes(op, 1, 5, as_params=as_params)
        parts = s.split(op, 1, chunks, multiway=True)
    else:
        *sizes, point = s.multitile_sizes(op, 1, 5, as_params=as_params)
        parts = s.split(op, 1, point)
    for part, tile_size in zip(parts, sizes):
        s.tile_using_for(part, [0, tile_size])
    assert len(s.match("scf.for")) >= 2
    assert size == "?" or not s.match("affine.min").ops
    a = np.arange(169, dtype=np.int32).reshape(13, 13)
    assert (xdsl_ext.function(s.payload, "f")(a, a) == a @ a + a).all()
