"""Seeded vector ops and transfers, on both engines. Small integers keep every sum exact."""

import random

import numpy as np
import pytest

from tests.helpers import seeds
from tests.pytest.native.engines import assert_agree, both

DTYPES = {"f32": np.float32, "i16": np.int16, "f16": np.float16}


def spell(shape, element, kind="vector"):
    return f"{kind}<{''.join(f'{size}x' for size in shape)}{element}>"


def dims(positions):
    return ", ".join("0" if n is None else f"d{n}" for n in positions)


def random_op(rng, element):
    """The shapes of `%a`, `%b` and so on, where None is a number; the op; and its result's shape."""

    def of(shape):
        return element if shape is None else spell(shape, element)

    shape = [rng.choice([1, 2, 3, 4, 6, 8]) for _ in range(rng.randint(1, 3))]
    order, some = rng.sample(range(len(shape)), len(shape)), rng.randint(1, len(shape))
    kind = rng.choice(["add", "mul", "maxsi" if element == "i16" else "maximumf"])
    match rng.randrange(8):
        case 0:
            result = [shape[n] for n in order]
            return [shape], f"vector.transpose %a, {order} : {of(shape)} to {of(result)}", result
        case 1:
            return [shape], f"vector.shape_cast %a : {of(shape)} to {of(shape[::-1])}", shape[::-1]
        case 2:
            source = [rng.choice([1, size]) for size in shape[some:]]
            return [source], f"vector.broadcast %a : {of(source)} to {of(shape)}", shape
        case 3 | 4 as which:
            at = ", ".join(rng.choice(["%i", str(rng.randrange(size))]) for size in shape[:some])
            part = shape[some:] or None
            if which == 3:
                return [shape], f"vector.extract %a[{at}] : {of(part)} from {of(shape)}", part
            return [part, shape], f"vector.insert %a, %b[{at}] : {of(part)} into {of(shape)}", shape
        case 5:
            result = [size for n, size in enumerate(shape) if n not in order[:some]] or None
            op = f"vector.multi_reduction <{kind}>, %a, %b {sorted(order[:some])} : {of(shape)} to {of(result)}"
            return [shape, result], op, result
        case 6:
            left, right, result = shape[:1], [3], [shape[0], 3]
            op = f"vector.outerproduct %a, %b, %c {{kind = #vector.kind<{kind}>}} : {of(left)}, {of(right)}"
            return [left, right, result], op, result
    sizes, kept = [*shape, 3], order[: some - 1]
    reduced = [n for n in range(len(sizes)) if n not in kept]
    left, right = (rng.sample(own, len(own)) for own in (reduced + kept[:1], reduced + kept[1:]))
    maps = ", ".join(
        f"affine_map<({dims(range(len(sizes)))}) -> ({dims(own)})>" for own in (left, right, kept)
    )
    iterators = ", ".join('"parallel"' if n in kept else '"reduction"' for n in range(len(sizes)))
    shapes = [[sizes[n] for n in own] or None for own in (left, right, kept)]
    types = f"{of(shapes[0])}, {of(shapes[1])} into {of(shapes[2])}"
    return (
        shapes,
        f"vector.contract {{indexing_maps = [{maps}], iterator_types = [{iterators}]}} %a, %b, %c : {types}",
        shapes[2],
    )


@pytest.mark.parametrize("seed", seeds(40))
def test_ops(seed):
    rng = random.Random(seed)
    element = rng.choice(list(DTYPES))
    shapes, op, result = random_op(rng, element)
    *types, returned = (
        element if shape is None else spell(shape, element) for shape in (*shapes, result)
    )
    parameters = ", ".join(f"%{name}: {type}" for name, type in zip("abc", types))
    functions = both(
        f"func.func @f(%i: index, {parameters}) -> {returned} {{ %r = {op} return %r : {returned} }}"
    )
    values = [
        np.random.default_rng(seed).integers(1, 4, shape or ()).astype(DTYPES[element])
        for shape in shapes
    ]
    for position in (0, 1, 8):
        assert_agree(functions, position, *values)


@pytest.mark.parametrize("seed", seeds(24))
def test_transfers(seed):
    rng = random.Random(seed)
    rank, writes = rng.randint(1, 3), rng.random() < 0.5
    results = rng.sample(range(rank), rng.randint(1, rank))
    if not writes and rng.random() < 0.4:
        results.insert(rng.randint(0, len(results)), None)
    shape = [rng.choice([1, 2, 4]) for _ in results]
    box = [shape[results.index(dim)] for dim in range(rank) if dim in results]
    in_bounds = ", ".join(
        "true" if dim is None else rng.choice(["true", "false"]) for dim in results
    )
    attributes = f"{{in_bounds = [{in_bounds}], permutation_map = affine_map<({dims(range(rank))}) -> ({dims(results)})>}}"
    memref = rng.choice(
        [
            spell("?" * rank, "i32", "memref"),
            spell([5] * rank, f"i32, strided<[{', '.join('?' * rank)}]>", "memref"),
        ]
    )
    vector, mask, at = (
        spell(shape, "i32"),
        ", %mask" * (rng.random() < 0.5),
        ", ".join(f"%i{n}" for n in range(rank)),
    )
    op = (
        f"vector.transfer_write %v, %m[{at}]{mask} {attributes} : {vector}, {memref} return %v"
        if writes
        else f"%r = vector.transfer_read %m[{at}], %pad{mask} {attributes} : {memref}, {vector} return %r"
    )
    indices = ", ".join(f"%i{n}: index" for n in range(rank))
    functions = both(
        f"func.func @f(%m: {memref}, %v: {vector}, %mask: {spell(box, 'i1')}, %pad: i32, {indices}) -> {vector} {{ {op} : {vector} }}"
    )
    draw = np.random.default_rng(seed)
    for _ in range(30):
        array, data = (draw.integers(0, 99, size, np.int32) for size in ([5] * rank, shape))
        start = draw.choice([-1, 0, 0, 0, 1, 1, 1, 2, 4, 6], rank).tolist()
        assert_agree(functions, array, data, draw.random(box) < 0.5, -1, *start)


def test_a_gather_reaches_into_other_rows():
    functions = both("""!m = memref<?x?x?xi32, strided<[?, ?, ?], offset: ?>>
    func.func @f(%m: !m, %i: index, %at: vector<4xi32>, %on: vector<4xi1>) -> vector<4xi32> {
      %r = vector.gather %m[%i, %i, %i] [%at], %on, %at : !m, vector<4xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
      return %r : vector<4xi32> }""")  # fmt: skip
    rng, array = np.random.default_rng(0), np.arange(60, dtype=np.int32).reshape(3, 4, 5)
    outcomes = [
        assert_agree(functions, array, i, rng.integers(-30, 40, 4, np.int32), rng.random(4) < 0.6)
        for i in [-1, 0, 1, 2, 3] * 20
    ]
    assert {type(outcome) for outcome in outcomes} == {tuple, list}
