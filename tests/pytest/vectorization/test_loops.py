"""`affine-super-vectorize` takes only loops whose iterations are independent."""

import random

import numpy as np
import pytest

import xdsl_ext
from tests.helpers import assert_keeps_values, seeds
from tests.pytest.vectorization.schedules import count
from tests.pytest.vectorization.test_masks import assert_keeps, numbers
from tests.pytest.vectorization.test_random_generics import Generic

PASS = "affine-super-vectorize{virtual-vector-size=4}"


@pytest.mark.parametrize("seed", seeds(12))
def test_the_loops_of_a_random_generic_keep_their_values(seed):
    rng = random.Random(seed)
    generic = Generic(rng, (1, 3, 4, 6), dynamic=rng.randrange(16))
    generic.kind = "memref"
    after = xdsl_ext.parse(payload := str(generic))
    xdsl_ext.run_passes(after, f"convert-linalg-to-affine-loops,{PASS}")
    assert count(after, "affine.for") == len(generic.extents)
    shapes = [(6, 12), *([n for _, n in each] for each in generic.inputs + generic.outputs)]
    arguments = [numbers(np.random.default_rng(seed), shape, generic.element) for shape in shapes]
    assert_keeps(payload, after, arguments, ["numpy"], exact=generic.element != "f32")


def nest(read, written, type="memref<24x24xi32>"):
    return f"""
    func.func @f(%m: {type}) {{
      affine.for %i = 1 to 11 {{
        affine.for %j = 1 to 8 {{
          %x = affine.load %m[{read}] : {type}
          %k = arith.index_cast %j : index to i32
          %y = arith.addi %x, %k : i32
          affine.store %y, %m[{written}] : {type}
        }}
      }}
      return
    }}"""


@pytest.mark.parametrize(
    ("read", "written", "steps"),
    [
        ("%i, %j", "%i, %j", [1, 4]),
        ("%i - 1, %j", "%i, %j", [1, 4]),
        ("%i, %j - 1", "%i, %j", [4, 1]),
        ("%i - 1, %j - 1", "%i, %j", [1, 1]),
        ("%i, 0", "%i, 0", [4, 1]),
        ("%i + %j, 0", "%i + %j, 0", [1, 4]),
        ("%i + %j, %j - 1", "%i + %j, %j", [1, 1]),
    ],
)
def test_the_innermost_independent_loop_is_taken(read, written, steps):
    after = assert_keeps_values(nest(read, written), PASS, exact=True)
    assert [op.step.value.data for op in after.walk() if op.name == "affine.for"] == steps


@pytest.mark.parametrize(("strides", "loads"), [("[24, 1]", 0), ("[1, 1]", 1)])
def test_a_view_whose_elements_overlap_is_left(strides, loads):
    module = xdsl_ext.parse(nest("%i, %j", "%i, %j", f"memref<24x24xi32, strided<{strides}>>"))
    xdsl_ext.run_passes(module, PASS)
    assert count(module, "affine.load") == loads
