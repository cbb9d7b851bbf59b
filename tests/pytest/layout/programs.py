"""Random programs for the tests of packing and padding, and a comparison on hostile numbers."""

import random

import numpy as np

import xdsl_ext
from xdsl_ext import Schedule, parse

DTYPES = {"f32": np.float32, "i32": np.int32, "i8": np.int8, "f64": np.float64, "f16": np.float16}


def tensor(shape, element="f32", dynamic=()):
    sizes = ("?" if axis in dynamic else str(size) for axis, size in enumerate(shape))
    return f"tensor<{'x'.join([*sizes, element])}>"


def some(rng, count, chance=0.3):
    return [n for n in range(count) if rng.random() < chance]


def shuffled(rng, count):
    return rng.sample(range(count), count)


def numbers(shape, element="f32", seed=0, hostile=False):
    """Small integers, whose sums are exact in any order; if `hostile`, some infinities and NaNs."""
    rng = np.random.default_rng(seed)
    array = np.asarray(rng.integers(-9, 10, shape)).astype(DTYPES[element])
    if hostile and element.startswith("f") and array.size:
        array.flat[rng.integers(0, array.size, 2)] = rng.choice([np.inf, -np.inf, np.nan], 2)
    return array


def run(module, arguments, engine="numpy"):
    """The results, and then the arguments as the call has left them."""
    copies = [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]
    results = xdsl_ext.function(module, "f", engine=engine)(*copies)
    results = () if results is None else results if isinstance(results, tuple) else (results,)
    return [*results, *copies]


def assert_keeps(text, steps, arguments, engines=("numpy",)):
    """Call `steps` on a `Schedule` of the program, and compare the values. Returns the module."""
    want, module = run(parse(text), arguments), parse(text)
    steps(Schedule(module))
    parse(printed := str(module))
    for engine in engines:
        for a, b in zip(want, run(module, arguments, engine), strict=True):
            np.testing.assert_array_equal(a, b, f"{engine}\n{text}\n{printed}", strict=True)
    return module


def count(module, name):
    return sum(op.name == name for op in module.walk())


class Relayout:
    """A random pack or unpack, as `%r`, in a function that returns it and twice it."""

    def __init__(self, seed, kind, element="f32", largest=9):
        rng = self.rng = random.Random(seed)
        rank = self.rank = rng.randint(1, 3)
        inner = self.inner = shuffled(rng, rank)[: rng.randint(0, rank)]
        outer = self.outer = shuffled(rng, rank)
        tiles = self.tiles = [rng.choice([1, 2, 3, 4, 8]) for _ in inner]
        tile_of, is_ragged = dict(zip(inner, tiles)), rng.random() < 0.7
        flat = [rng.randint(1, largest) for _ in range(rank)]
        if not is_ragged:
            flat = [-(-n // tile_of.get(a, 1)) * tile_of.get(a, 1) for a, n in enumerate(flat)]
        packed = [-(-flat[axis] // tile_of.get(axis, 1)) for axis in outer] + tiles
        unknown = some(rng, len(tiles), 0.15)
        types = [
            tensor(flat, element, some(rng, rank)),
            tensor(packed, element, some(rng, rank) + [rank + n for n in unknown]),
        ]
        shapes = [flat, packed]
        if kind == "unpack":
            types.reverse(), shapes.reverse()
        self.flat, self.packed, self.shape, self.type = flat, packed, shapes[1], types[1]
        self.layout = f"outer_dims_perm = {outer} inner_dims_pos = {inner} inner_tiles = {tiles}"
        listed = ", ".join(f"%t{n}" if n in unknown else str(t) for n, t in enumerate(tiles))
        padding = f"padding_value(%pad : {element})" if kind == "pack" and is_ragged else ""
        self.arguments = [numbers(shapes[0], element), numbers(shapes[1], element, 1), 77, *tiles]
        self.text = f"""
        func.func @f(%x: {types[0]}, %d: {types[1]}, %pad: {element}{"".join(f", %t{n}: index" for n in range(len(tiles)))}) -> {types[1]} {{
          %r = linalg.{kind} %x {padding} outer_dims_perm = {outer} inner_dims_pos = {inner} inner_tiles = [{listed}] into %d : {types[0]} -> {types[1]}
          %y = linalg.add ins(%r, %d : {types[1]}, {types[1]}) outs(%d : {types[1]}) -> {types[1]}
          return %y : {types[1]}
        }}"""


BODIES = {
    "f32": [
        "%p = arith.mulf %a, %b : f32\n%r = arith.addf %c, %p : f32",
        "%p = arith.mulf %a, %b : f32\n%r = arith.subf %c, %p : f32",
        "%r = math.fma %a, %b, %c : f32",
        "%p = arith.addf %a, %b : f32\n%r = arith.maximumf %c, %p : f32",
        "%p = arith.subf %a, %b : f32\n%r = arith.minnumf %p, %c : f32",
        "%r = arith.maxnumf %c, %a : f32",
        "%p = arith.cmpf ogt, %a, %c : f32\n%r = arith.select %p, %a, %c : f32",
        "%p = arith.cmpf uge, %a, %c : f32\n%r = arith.select %p, %b, %c : f32",
        "%r = arith.addf %a, %b : f32",
    ],
    "i32": [
        "%p = arith.muli %a, %b : i32\n%r = arith.addi %c, %p : i32",
        "%p = arith.addi %a, %b : i32\n%r = arith.muli %c, %p : i32",
        "%p = arith.ori %a, %b : i32\n%r = arith.andi %c, %p : i32",
        "%r = arith.minsi %c, %a : i32",
        "%p = arith.muli %c, %a : i32\n%r = arith.addi %p, %b : i32",
        "%one = arith.constant 1 : i32\n%o = arith.ori %b, %one : i32\n%p = arith.divsi %a, %o : i32\n%r = arith.addi %c, %p : i32",
        "%i = linalg.index 0 : index\n%w = arith.index_cast %i : index to i32\n%p = arith.muli %a, %w : i32\n%r = arith.addi %c, %p : i32",
        "%i = linalg.index 1 : index\n%w = arith.index_cast %i : index to i32\n%r = arith.xori %c, %w : i32",
        "%p = arith.cmpi slt, %a, %c : i32\n%r = arith.select %p, %a, %c : i32",
    ],
}


class Generic:
    """A random generic op with two inputs, the first of which may be read through a window."""

    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        loops = self.loops = rng.randint(2, 4)
        sizes = self.sizes = [rng.randint(1, 6) for _ in range(loops)]
        element = self.element = rng.choice(list(BODIES))
        second, output = (shuffled(rng, loops)[: rng.randint(low, loops)] for low in (1, 0))
        first = [
            (loop,)
            for loop in shuffled(rng, loops)
            if loop not in second + output or rng.random() < 0.7
        ]
        spare = [(loop,) for loop in sorted({*second, *output})]
        if len(spare) > 1 and rng.random() < 0.25:
            (i,), (j,) = window = rng.sample(spare, 2)
            first = [(i, j), *(axis for axis in first if axis not in window)]
        axes = [first, [(loop,) for loop in second], [(loop,) for loop in output]]
        chance = rng.choice([0, 0, 0.5, 1])
        if chance == 1 and all(len(axis) == 1 for axis in first) and rng.random() < 0.3:
            sizes[rng.randrange(loops)] = 0
        shapes = [[sum(sizes[n] - 1 for n in axis) + 1 for axis in each] for each in axes]
        a, b, c = (tensor(shape, element, some(rng, len(shape), chance)) for shape in shapes)
        dims = ", ".join(f"d{n}" for n in range(loops))
        results = (", ".join(" + ".join(f"d{n}" for n in axis) for axis in each) for each in axes)
        maps = ", ".join(f"affine_map<({dims}) -> ({each})>" for each in results)
        kinds = ", ".join('"parallel"' if n in output else '"reduction"' for n in range(loops))
        self.arguments = [
            numbers(shape, element, seed + n, seed % 2) for n, shape in enumerate(shapes)
        ]
        self.text = f"""
        func.func @f(%x: {a}, %y: {b}, %z: {c}) -> {c} {{
          %s = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} ins(%x, %y : {a}, {b}) outs(%z : {c}) {{
          ^bb0(%a: {element}, %b: {element}, %c: {element}):
            {rng.choice(BODIES[element])}
            linalg.yield %r : {element}
          }} -> {c}
          return %s : {c}
        }}"""
