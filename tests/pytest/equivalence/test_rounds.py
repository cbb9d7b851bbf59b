"""The rounds reach faults that show only at certain magnitudes, values or sizes."""

import re

import numpy as np
import pytest

from tests.pytest.equivalence.versions import against, assert_differs, elementwise
from xdsl_ext import check, parse
from xdsl_ext.equivalence import judge
from xdsl_ext.equivalence.functions import select
from xdsl_ext.equivalence.inputs import Inputs

FLOATS, INTEGERS = "tensor<64xf32>", "tensor<64xi32>"
SPECIAL_CASE = "%p = arith.cmp{} %x, %c : T\n%r = arith.select %p, %y, %z : {}"


@pytest.mark.parametrize(
    ("type", "body", "c", "old", "new"),
    [
        (FLOATS, "%r = arith.minimumf %x, %c : T", 6.0, "6.0", "60.0"),
        (FLOATS, "%r = arith.maximumf %x, %c : T", -60000.0, "60000.0", "70000.0"),
        ("tensor<64xf16>", "%r = arith.minimumf %x, %c : T", 6000.0, "6000.0", "7000.0"),
        (FLOATS, "%r = arith.maximumf %x, %c : T", 0.0, "maximumf", "maxnumf"),
        (FLOATS, "%s = arith.mulf %x, %x : T\n%r = arith.addf %s, %c : T", "1.0e-12", "-12", "-11"),
        (FLOATS, SPECIAL_CASE.format("f oge,", "tensor<64xi1>, T"), 0.7, "oge", "ogt"),
        ("f64", SPECIAL_CASE.format("f oge,", "T"), 0.7, "oge", "ogt"),
        ("f32", "%r = arith.minimumf %x, %c : T", "1.0e30", "e30", "e31"),
        (INTEGERS, "%r = arith.minsi %x, %c : T", 100000, "100000", "100001"),
        (INTEGERS, "%s = arith.muli %x, %c : T\n%r = arith.divsi %s, %c : T", 2, "divsi %s,", "minsi %x, %x : " + INTEGERS + "//"),
        ("i64", SPECIAL_CASE.format("i sge,", "T"), 123456789, "sge", "sgt"),
        ("index", SPECIAL_CASE.format("i eq,", "T"), 37, "37", "38"),
        ("i8", "%r = arith.shrsi %x, %c : T", 1, "shrsi", "shrui"),
    ],
)  # fmt: skip
def test_a_fault_that_few_values_show(type, body, c, old, new):
    assert_differs(against(elementwise(type, body, c=c), old, new))


LAYER = """
  %e{n} = tensor.empty() : tensor<8x{m}xf32>
  %z{n} = linalg.broadcast ins(%b{n} : tensor<{m}xf32>) outs(%e{n} : tensor<8x{m}xf32>) dimensions = [0]
  %h{n} = linalg.matmul ins({x}, %w{n} : tensor<8x400xf32>, tensor<400x{m}xf32>) outs(%z{n} : tensor<8x{m}xf32>) -> tensor<8x{m}xf32>
"""
MLP = f"""
func.func @f(%x: tensor<8x400xf32>, %w0: tensor<400x400xf32>, %b0: tensor<400xf32>, %w1: tensor<400x10xf32>, %b1: tensor<10xf32>) -> tensor<8x10xf32> {{
  %zero = arith.constant dense<0.0> : tensor<8x400xf32>
  {LAYER.format(n=0, m=400, x="%x")}
  %a = arith.maximumf %h0, %zero : tensor<8x400xf32>
  {LAYER.format(n=1, m=10, x="%a")}
  %p = linalg.softmax dimension(1) ins(%h1 : tensor<8x10xf32>) outs(%e1 : tensor<8x10xf32>) -> tensor<8x10xf32>
  return %p : tensor<8x10xf32>
}}"""


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("%h0, %zero", "%h0, %h0"),
        ("%z1 = linalg.broadcast ins(%b1", "%n = arith.negf %b1 : tensor<10xf32>\n%z1 = linalg.broadcast ins(%n"),
    ],
)  # fmt: skip
def test_weights_are_scaled_so_that_the_first_round_sees_through_a_softmax(old, new, seed):
    assert_differs(against(MLP, old, new, seed=seed, round=1), "80 of 80 elements")


def test_only_weights_are_scaled_and_only_if_asked():
    function = select(parse(MLP), "f")["f"].op
    largest = [
        [float(abs(a).max()) for a in Inputs().arguments(function, balanced=b)] for b in (0, 1)
    ]
    assert [n < 0.11 for n in largest[0]] == [False] * 5
    assert [n < 0.11 for n in largest[1]] == [False, True, False, True, False]


TILED = """
func.func @f(%m: memref<?x?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %x = arith.constant 9 : i32
  %n = memref.dim %m, %c1 : memref<?x?xi32>
  %rows = memref.dim %m, %c0 : memref<?x?xi32>
  affine.for %i = 0 to %rows {
    affine.for %j = 0 to %n { affine.store %x, %m[%i, %j] : memref<?x?xi32> }
  }
  return
}"""


@pytest.mark.parametrize(
    ("bound", "sizes"),
    [
        ("min affine_map<()[n] -> (n, 200)>()[%n]", "x201"),
        ("affine_map<()[n] -> (n - (n + 1) mod 64 floordiv 63 * (n floordiv 62))>()[%n]", "x6"),
        ("affine_map<()[n] -> (n + 1 - (n + 4999) floordiv 5000)>()[%n]", "x0)"),
        ("min affine_map<()[n] -> (n, n * 2 - 2)>()[%n]", "x1)"),
    ],
)
def test_dynamic_sizes_are_zero_one_and_around_each_tile(bound, sizes):
    assert_differs(against(TILED, "0 to %n", f"0 to {bound}"), sizes)
    assert against(TILED, "0 to %n", f"0 to {bound}", sizes=[20])


def test_a_huge_bound_is_given_up():
    text = """func.func @f(%n: index, %x: i32) -> i32 {
      %r = affine.for %i = 0 to %n iter_args(%s = %x) -> i32 {
        %t = arith.muli %s, %x : i32
        affine.yield %t : i32
      }
      return %r : i32
    }"""
    assert against(text, "%s, %x", "%x, %s")
    idle = "affine.parallel (%a, %b) = (0, 0) to (%n, 0) {}\n%r ="
    assert against(text.replace("%r =", idle), "%s, %x", "%x, %s")


def test_a_slow_program_gets_fewer_rounds_and_always_the_same(monkeypatch):
    def rounds():
        return int(re.search(r"in (\d+) round", str(check(parse(MLP), against=parse(MLP))))[1])

    plenty = rounds()
    monkeypatch.setattr(judge, "BUDGET", 30_000)
    assert 3 < rounds() == rounds() < plenty
    monkeypatch.setattr(judge, "BUDGET", 0)
    assert rounds() == 3
    assert "slow to run, so rounds 4 to" in str(check(parse(MLP), against=parse(MLP)))


def test_integers_that_index_are_kept_in_bounds_while_floats_vary():
    text = """func.func @f(%at: memref<2xindex>, %x: memref<2xf32>, %y: memref<2xf32>) {
      %c = arith.constant 6.0 : f32
      affine.parallel (%i) = (0) to (2) {
        %j = affine.load %at[%i] : memref<2xindex>
        %v = affine.load %x[%i] : memref<2xf32>
        %r = arith.minimumf %v, %c : f32
        memref.store %r, %y[%j] : memref<2xf32>
      }
      return
    }"""
    assert_differs(against(text, "6.0", "60.0"))
    assert against(text, "%v, %c", "%c, %v")


def test_given_inputs_are_left_alone():
    given = np.ones((3, 3), np.int32)
    assert against(TILED, "%c1 : memref", "%c1  : memref", inputs=[given])
    assert given.min() == given.max() == 1


def test_an_affine_divisor_is_positive():
    text = """func.func @f(%n: index) -> index {
      %c = arith.constant 100 : index
      %r = affine.apply affine_map<()[a, b] -> (a floordiv b)>()[%c, %n]
      return %r : index
    }"""
    assert against(text, "%r = affine.apply", "%r = arith.divui %c, %n : index //")


def test_a_version_that_does_not_end_is_given_up(monkeypatch):
    monkeypatch.setattr(judge, "BUDGET", 20_000)
    text = """func.func @f(%n: i64) -> i64 {
      %one = arith.constant 1 : i64
      %r = scf.while (%i = %one) : (i64) -> i64 {
        %more = arith.cmpi slt, %i, %n : i64
        scf.condition(%more) %i : i64
      } do {
      ^bb0(%j: i64):
        %k = arith.addi %j, %one : i64
        scf.yield %k : i64
      }
      return %r : i64
    }"""
    assert "does not seem to end in round" in str(against(text, "slt", "ne"))
