"""A loop's init is left uncopied only if its tiles overwrite every element."""

import random

import numpy as np
import pytest

from tests.helpers import seeds
from tests.pytest.bufferization.checking import assert_bufferizes


def tiled_fill(loop, lower, upper, step, scale, shift, size, stride, limit, shape):
    """Fills a tile at `scale * i + shift` of the argument, and cuts it short at `limit`."""
    tile = f"%t into %o[%offset] [%size] [{stride}] : tensor<?xi32> into !t"
    head, end = {
        "for": ("scf.for %i = %lower to %upper step %step iter_args(%o = %a)", f"%n = tensor.insert_slice {tile} scf.yield %n : !t"),
        "affine": (f"affine.for %i = {lower} to {upper} step {step} iter_args(%o = %a)", f"%n = tensor.insert_slice {tile} affine.yield %n : !t"),
        "forall": ("scf.forall (%i) = (%lower) to (%upper) step (%step) shared_outs(%o = %a)", f"scf.forall.in_parallel {{ tensor.parallel_insert_slice {tile} }}"),
    }[loop]  # fmt: skip
    return f"""!t = tensor<{shape}xi32>
    func.func @entry(%a: !t, %k: i32) -> !t {{
      %lower = arith.constant {lower} : index
      %upper = arith.constant {upper} : index
      %step = arith.constant {step} : index
      %r = {head} -> !t {{
        %offset = affine.apply affine_map<(i) -> (i * {scale} + {shift})>(%i)
        %size = affine.min affine_map<(i) -> ({size}, {limit} - i)>(%offset)
        %t = tensor.splat %k[%size] : tensor<?xi32>
        {end}
      }}
      return %r : !t
    }}"""


def copies(extent, **numbers):
    module = assert_bufferizes(tiled_fill(**numbers), np.arange(extent, dtype=np.int32), -1)
    return sum(op.name == "memref.copy" for op in module.walk())


def exact(loop, extent, step, scale):
    upper, size = -(-extent // scale), step * scale
    numbers = {"lower": 0, "upper": upper, "step": step, "scale": scale, "shift": 0, "size": size}
    return {"loop": loop, **numbers, "stride": 1, "limit": extent, "shape": extent}


@pytest.mark.parametrize("loop", ["for", "affine", "forall"])
@pytest.mark.parametrize(("step", "scale"), [(3, 1), (1, 3)])
def test_ragged_tiles_that_cover_need_no_copy(loop, step, scale):
    assert copies(7, **exact(loop, 7, step, scale)) == 0


@pytest.mark.parametrize("seed", seeds(24))
def test_tiles_that_may_leave_a_gap(seed):
    rng = random.Random(seed)
    extent, step, scale = rng.randint(4, 9), rng.randint(1, 3), rng.randint(1, 2)
    numbers = exact(rng.choice(["for", "affine", "forall"]), extent, step, scale)
    flaws = [
        {"lower": 1},
        {"upper": numbers["upper"] - rng.choice([1, step, numbers["upper"]])},
        {"step": step + 1},
        {"shift": 1, "upper": numbers["upper"] - 1},
        {"size": numbers["size"] - 1},
        {"limit": extent - 1},
        {"shape": "?", "limit": extent - 1},
        {"stride": 2, "limit": extent // 2, "upper": 1, "size": extent},
    ]
    copies(extent, **numbers | flaws[seed % len(flaws)])


def test_tiles_that_the_data_moves_leave_a_gap():
    text = """!t = tensor<4xindex>
    func.func @entry(%a: !t, %back: tensor<5xindex>) -> !t {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c5 = arith.constant 5 : index
      %r = scf.for %i = %c0 to %c5 step %c1 iter_args(%o = %a) -> !t {
        %k = tensor.extract %back[%i] : tensor<5xindex>
        %at = affine.apply affine_map<(i, k) -> (i - k mod 2)>(%i, %k)
        %n = tensor.insert %i into %o[%at] : !t
        scf.yield %n : !t
      }
      return %r : !t
    }"""
    assert_bufferizes(text, np.arange(10, 14), np.array([0, 1, 0, 1, 1]))
