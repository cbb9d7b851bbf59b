"""Affine expressions keep their values and, to MLIR, their form."""

import random

import pytest
from xdsl.dialects import affine

import xdsl_ext
from tests import oracle
from tests.helpers import seeds


def expression(rng, depth, leaves=("%i", "%j", "symbol(%n)")):
    """A random semi-affine expression, and a function that computes it from its leaves."""
    if depth == 0 or rng.random() < 0.2:
        leaf = rng.choice([*leaves, rng.randint(-4, 9)])
        return str(leaf), lambda values: values.get(leaf, leaf)
    lhs, left = expression(rng, depth - 1, leaves)
    operator = rng.choice(["+", "+", "-", "-", "*", "floordiv", "ceildiv", "mod", "negate"])
    if operator == "negate":
        return f"-({lhs})", lambda values: -left(values)
    if operator in "+-":
        rhs, right = expression(rng, depth - 1, leaves)
    else:
        factor = rng.choice(["symbol(%n)", 1, 2, 3, -2 if operator == "*" else 4])
        rhs, right = factor, lambda values: values.get(factor, factor)
    apply = {
        "+": lambda a, b: a + b,
        "-": lambda a, b: a - b,
        "*": lambda a, b: a * b,
        "floordiv": lambda a, b: a // b,
        "ceildiv": lambda a, b: -(-a // b),
        "mod": lambda a, b: a % b,
    }[operator]
    return f"({lhs}) {operator} ({rhs})", lambda values: apply(left(values), right(values))


def program(subscripts):
    loads = "\n".join(f"affine.load %m[{text}] : memref<?xf32>" for text in subscripts)
    return (
        f"func.func @f(%m: memref<?xf32>, %i: index, %j: index, %n: index) {{\n{loads}\nreturn\n}}"
    )


def samples():
    return [expression(random.Random(seed), 4) for seed in seeds(200)]


def test_values_survive_printing():
    texts, functions = zip(*samples())
    module = xdsl_ext.parse(str(xdsl_ext.parse(program(texts))))
    loads = [op for op in module.walk() if isinstance(op, affine.LoadOp)]
    values = {"i": -7, "j": 11, "n": 5}
    for load, function in zip(loads, functions, strict=True):
        inputs, map = [values[value.name_hint] for value in load.indices], load.map.data
        expected = function({"%i": -7, "%j": 11, "symbol(%n)": 5})
        assert map.eval(inputs[: map.num_dims], inputs[map.num_dims :]) == (expected,)


@pytest.mark.mlir
def test_mlir_reads_the_same_maps():
    text = program(text for text, _ in samples())
    assert oracle.generic(str(xdsl_ext.parse(text))) == oracle.generic(text)
