"""Vectors past a limit become tensors with the same values, on both engines."""

import random

import numpy as np
import pytest
from xdsl.dialects.builtin import VectorType
from xdsl.pattern_rewriter import PatternRewriter

import xdsl_ext
from tests.helpers import seeds
from tests.pytest.vectorization.schedules import assert_same_values, children, scheduled
from tests.pytest.vectorization.test_random_generics import case
from tests.pytest.vectorization.test_random_vectors import Program
from tests.pytest.vectorization.test_structured import named
from xdsl_ext.analysis.verification import verify
from xdsl_ext.rewrites.vectorization.large import lower_large_vectors


def lowered(module, max_lanes):
    lower_large_vectors(module, PatternRewriter(module.body.block.first_op), max_lanes)
    verify(module)
    types = (type for op in module.walk() for type in op.result_types)
    assert all(t.element_count() <= max_lanes for t in types if isinstance(t, VectorType))
    return module


@pytest.mark.parametrize("seed", seeds(8))
def test_vectorized_generics(seed):
    payload, steps, _ = case(seed)
    module = scheduled(payload, steps)
    assert_same_values(str(module), lowered(module, 1 + seed % 5))


@pytest.mark.parametrize("seed", seeds(8))
def test_vector_programs(seed):
    rng = random.Random(seed)
    kind, mix = rng.choice(["tensor", "memref"]), rng.choice(["cccccr", "ccrwsul"])
    payload = Program(rng).text(kind, mix, in_loop=False)
    assert_same_values(payload, lowered(xdsl_ext.parse(payload), 1 + seed % 5), scalars=[2])


OTHERS = """
func.func private @twice(%v: vector<4xf32>) -> vector<4xf32> {
  %r = arith.addf %v, %v : vector<4xf32>
  return %r : vector<4xf32>
}
func.func @f(%v: vector<4xf32>, %m: memref<3x3xf32>, %n: index) -> (vector<4xf32>, f32, vector<2x4xf32>) {
  %c1 = arith.constant 1 : index
  %x = vector.extract %v[%c1] : f32 from vector<4xf32>
  %w = func.call @twice(%v) : (vector<4xf32>) -> vector<4xf32>
  %mask = vector.create_mask %n : vector<4xi1>
  %at = arith.constant dense<[4, -2, 0, 99]> : vector<4xi32>
  %g = vector.gather %m[%c1, %c1] [%at], %mask, %w : memref<3x3xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  %s = vector.shuffle %g, %v [7, 0, 1, 3] : vector<4xf32>, vector<4xf32>
  %sum = vector.reduction <add>, %s : vector<4xf32> into f32
  %pair = vector.from_elements %x, %sum : vector<2xf32>
  %rows = vector.broadcast %g : vector<4xf32> to vector<2x4xf32>
  %some = vector.insert_strided_slice %pair, %rows {offsets = [1, 2], strides = [1]} : vector<2xf32> into vector<2x4xf32>
  %o = vector.outerproduct %pair, %s, %some : vector<2xf32>, vector<4xf32>
  return %s, %sum, %o : vector<4xf32>, f32, vector<2x4xf32>
}"""


@pytest.mark.parametrize("engine", ["numpy", "native"])
def test_signatures_and_the_rarer_ops(engine):
    arguments = np.float32([1, 2, 3, 4]), np.arange(9, dtype=np.float32).reshape(3, 3), 3
    want = xdsl_ext.function(xdsl_ext.parse(OTHERS), "f")(*arguments)
    got = xdsl_ext.function(lowered(xdsl_ext.parse(OTHERS), 1), "f", engine=engine)(*arguments)
    assert want[0].tolist() == [4, 8, 2, 8]
    assert [each.tolist() for each in want] == [each.tolist() for each in got]


@pytest.mark.parametrize("kind", ["tensor", "memref"])
def test_the_native_engine_runs_an_op_that_was_vectorized_whole(kind):
    module = scheduled(named("matmul", "70x50", "50x60", "70x60", kind=kind), children())
    a, b = np.arange(3500, dtype=np.int32).reshape(70, 50), np.eye(50, 60, 3, dtype=np.int32)
    c = np.ones((70, 60), np.int32)
    result = xdsl_ext.function(module, "f", engine="native")(a, b, c)
    assert ((c if result is None else result) == a @ b + 1).all()


def test_the_native_engine_names_an_op_that_has_no_form_on_tensors():
    text = """func.func @f(%v: vector<9000xi32>) -> vector<18000xi16> {
      %r = vector.bitcast %v : vector<9000xi32> to vector<18000xi16>
      return %r : vector<18000xi16>
    }"""
    with pytest.raises(xdsl_ext.DiagnosticError, match=r":2:.*'vector.bitcast' op .* lanes"):
        xdsl_ext.function(xdsl_ext.parse(text), "f", engine="native")
