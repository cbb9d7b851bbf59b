"""Pads, inserted slices, packs and unpacks as vector ops, on any shapes and with any sizes."""

import random

import numpy as np
import pytest

from tests.helpers import seeds
from tests.pytest.vectorization.schedules import GROUPS, children, count, patterns, scheduled
from tests.pytest.vectorization.test_masks import assert_keeps, numbers
from xdsl_ext.diagnostics import DiagnosticError


def tensor(shape, hidden=()):
    sizes = ("?" if dim in hidden else size for dim, size in enumerate(shape))
    return f"tensor<{''.join(f'{size}x' for size in sizes)}f32>"


def function(source, dest, op):
    return f"""
    func.func @f(%s: {source}, %d: {dest}) -> {dest} {{
      %p = arith.constant 7.0 : f32
      %r = {op}
      return %r : {dest}
    }}"""


def vectorized(payload, name, sizes=(), then=""):
    return scheduled(
        payload,
        f"""%op = transform.structured.match ops{{["{name}"]}} in %root : (H) -> H
        transform.structured.vectorize %op {f"vector_sizes {sizes}" if sizes else ""} : H {then}""",
    )


def pad(rng, shape, hidden):
    low = [rng.choice([0, 0, 0, 1]) for _ in shape]
    high = [rng.choice([0, 1, 3]) for _ in shape]
    padded = [*map(sum, zip(low, shape, high))]
    source, dest = tensor(shape, hidden), tensor(padded, hidden)
    indices = ", ".join(f"%i{dim}: index" for dim in range(len(shape)))
    op = f"""tensor.pad %s low{low} high{high} {{
      ^bb0({indices}):
        %q = arith.negf %p : f32
        tensor.yield %q : f32
      }} : {source} to {dest}"""
    return function(source, dest, op), (shape, padded), padded, hidden


def insert_slice(rng, shape, hidden):
    sizes = [f"%n{dim}" if dim in hidden else size for dim, size in enumerate(shape)]
    box, unit = list(shape), rng.randint(0, len(shape))
    sizes.insert(unit, 1)
    box.insert(unit, 1)
    offsets = [rng.randint(0, 2) for _ in box]
    whole = [size + offset + rng.randint(0, 1) for size, offset in zip(box, offsets)]
    source, dest = tensor(shape, hidden), tensor(whole)
    lists = f"{offsets} {sizes} {[1] * len(box)}".replace("'", "")
    dims = "".join(
        f"%c{dim} = arith.constant {dim} : index\n%n{dim} = tensor.dim %s, %c{dim} : {source}\n"
        for dim in hidden
    )
    payload = function(
        source, dest, f"tensor.insert_slice %s into %d{lists} : {source} into {dest}"
    )
    return payload.replace("%r =", f"{dims}%r ="), (shape, whole), shape, hidden


def relayout(rng, shape, hidden, name):
    axes = range(len(shape))
    outer, inner = rng.sample(axes, len(axes)), rng.sample(axes, rng.randint(1, len(axes)))
    tiles = {axis: rng.choice([1, 2, 4]) for axis in inner}
    packed = [*(-(-shape[axis] // tiles.get(axis, 1)) for axis in outer), *tiles.values()]
    unknown = [outer.index(axis) for axis in hidden]
    types, shapes = [tensor(shape, hidden), tensor(packed, unknown)], [shape, packed]
    if name == "unpack":
        types, shapes = types[::-1], shapes[::-1]
    op = f"""linalg.{name} %s {"padding_value(%p : f32)" * (name == "pack")} outer_dims_perm = {outer}
        inner_dims_pos = {inner} inner_tiles = {[*tiles.values()]} into %d : {" -> ".join(types)}"""
    return function(*types, op), shapes, packed, unknown


OPS = {
    "tensor.pad": pad,
    "tensor.insert_slice": insert_slice,
    "linalg.pack": lambda *args: relayout(*args, "pack"),
    "linalg.unpack": lambda *args: relayout(*args, "unpack"),
}


@pytest.mark.parametrize("seed", seeds(24))
def test_a_random_copy_keeps_its_values(seed):
    rng, name = random.Random(seed), [*OPS][seed % 4]
    shape = [rng.choice([1, 2, 3, 5]) for _ in range(rng.randint(1, 3))]
    hidden = [dim for dim in range(len(shape)) if rng.random() < 0.3]
    payload, shapes, extents, unknown = OPS[name](rng, shape, hidden)
    sizes = [
        rng.choice([1, 2, 4] if dim in unknown else [size, size + 1])
        for dim, size in enumerate(extents)
    ]
    then = patterns(*rng.sample(GROUPS, 3))
    after = vectorized(payload, name, sizes if hidden or rng.random() < 0.5 else (), then)
    assert not count(after, name)
    arguments = [numbers(np.random.default_rng(seed), each, "f32") for each in shapes]
    assert_keeps(payload, after, arguments, ("numpy", "native")[: 1 + (seed % 3 == 0)])


def test_a_padding_that_depends_on_the_position_is_refused():
    op = """tensor.pad %s low[0] high[1] {
      ^bb0(%i: index):
        %q = tensor.extract %d[%i] : tensor<4xf32>
        tensor.yield %q : f32
      } : tensor<3xf32> to tensor<4xf32>"""
    with pytest.raises(DiagnosticError, match="depends on the position"):
        vectorized(function(tensor([3]), tensor([4]), op), "tensor.pad")


def test_a_slice_with_strides_is_refused():
    op = "tensor.insert_slice %s into %d[0] [2] [2] : tensor<2xf32> into tensor<4xf32>"
    with pytest.raises(DiagnosticError, match="has strides"):
        vectorized(function(tensor([2]), tensor([4]), op), "tensor.insert_slice")


def test_the_vector_of_a_ragged_unpack_goes_straight_to_its_reader():
    source, dest = tensor([6, 1, 16]), tensor([6, 13])
    op = f"""linalg.unpack %s inner_dims_pos = [1] inner_tiles = [16] into %d : {source} -> {dest}
      %r = linalg.exp ins(%u : {dest}) outs(%d : {dest}) -> {dest}"""
    after = scheduled(function(source, dest, op).replace("%r =", "%u =", 1), children())
    assert [count(after, f"vector.transfer_{kind}") for kind in ("read", "write")] == [1, 1]


def test_an_unpack_into_an_empty_tensor_needs_no_empty_vector():
    payload = """
    func.func @f(%x: tensor<1x4xf32>) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %e = tensor.empty(%c0) : tensor<?xf32>
      %r = linalg.unpack %x inner_dims_pos = [0] inner_tiles = [4] into %e : tensor<1x4xf32> -> tensor<?xf32>
      return %r : tensor<?xf32>
    }"""
    steps = """%u = transform.structured.match ops{["linalg.unpack"]} in %root : (H) -> H
    transform.structured.vectorize %u : H"""
    assert_keeps(payload, scheduled(payload, steps), [np.ones((1, 4), np.float32)], ["numpy"])
