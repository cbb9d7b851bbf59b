"""Random index expressions: what is folded, proved and built agrees with Python's integers."""

import operator
import random
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from xdsl.pattern_rewriter import PatternRewriter

import xdsl_ext
from tests.helpers import seeds
from xdsl_ext.analysis.indices import Index, at_most, maximum, minimum, read
from xdsl_ext.rewrites.indices import IndexBuilder

PROGRAM = """
func.func @f(%a: memref<?xi8>, %out: memref<9x9xindex>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c9 = arith.constant 9 : index
  %n = memref.dim %a, %c0 : memref<?xi8>
  scf.for %i = %c2 to %c9 step %c2 {
    scf.forall (%j) in (%n) {
      %sum = arith.addi %i, %j : index
      memref.store %sum, %out[%i, %j] : memref<9x9xindex>
    }
  }
  return
}"""
POINTS = [(n, i, j) for n, i in product(range(6), range(2, 9, 2)) for j in range(n)]
BINARY = [(operator.add,) * 2, (operator.sub,) * 2, (minimum, min), (maximum, max)]
BY_CONSTANT = [(operator.mul,) * 2, (operator.floordiv,) * 2, (operator.mod,) * 2]
BY_CONSTANT.append((Index.ceildiv, lambda a, b: -(-a // b)))


def expression(rng, leaves, depth=3):
    """An index, and its value at each point."""
    if depth == 0:
        k, which = rng.randint(-3, 9), rng.randrange(4)
        if which == 3:
            return Index(k), [k] * len(POINTS)
        return leaves[which], [point[which] for point in POINTS]
    left, values = expression(rng, leaves, depth - 1)
    if rng.random() < 0.4:
        (symbolic, concrete), k = rng.choice(BY_CONSTANT), rng.randint(1, 4)
        return symbolic(left, k), [concrete(value, k) for value in values]
    right, others = expression(rng, leaves, rng.randrange(depth))
    symbolic, concrete = rng.choice(BINARY)
    return symbolic(left, right), list(map(concrete, values, others))


def parts():
    module = xdsl_ext.parse(PROGRAM)
    ops = {op.name: op for op in module.walk()}
    leaves = [read(value) for value in (ops["memref.dim"].result, *ops["arith.addi"].operands)]
    return module, ops["memref.store"], leaves


def test_what_is_proved_is_true():
    leaves, proved = parts()[2], 0
    for rng in map(random.Random, seeds(300)):
        (a, small), (b, large) = expression(rng, leaves), expression(rng, leaves)
        if at_most(a, b):
            assert all(map(operator.le, small, large)), (a, b)
            proved += 1
    assert proved


@pytest.mark.parametrize("seed", seeds(20))
def test_what_is_built_has_the_value(seed):
    module, store, leaves = parts()
    index, values = expression(random.Random(seed), leaves)
    store.operands[0] = IndexBuilder.before(store, PatternRewriter(store)).value(index)
    out, function = np.zeros((6, 9, 9), np.int64), xdsl_ext.function(module, "f")
    for n in range(6):
        function(np.zeros(n, np.int8), out[n])
    assert [out[point] for point in POINTS] == values


EDGES = [0, 1, -1, 7, 12345, 2**32, 2**62, -(2**62), 2**63 - 1, 2**63 - 3, 1 - 2**63]
ARITHMETIC = ["addi", "subi", "muli", "minsi", "maxsi"]
MAPS = [
    "x * {k} + y",
    "(x * {k}) floordiv {n}",
    "(x * {n}) mod {n}",
    "(x + y) ceildiv {n}",
    "x mod {n}",
]


def wrapping_function(rng):
    """Random index arithmetic on two arguments, with constants that make it wrap."""
    lines = [f"%v2 = arith.constant {rng.choice(EDGES)} : index"]
    for n in range(3, 7):
        x, y = f"%v{n - 1}", f"%v{rng.randrange(n)}"
        if rng.random() < 0.5:
            lines.append(f"%v{n} = arith.{rng.choice(ARITHMETIC)} {x}, {y} : index")
        else:
            expr = rng.choice(MAPS).format(k=rng.choice(EDGES), n=rng.choice([3, 4, 1009]))
            lines.append(f"%v{n} = affine.apply affine_map<(x, y) -> ({expr})>({x}, {y})")
    body = "\n".join(lines)
    return f"func.func @f(%v0: index, %v1: index) -> (index, index) {{ {body} return %v5, %v6 : index, index }}"


@pytest.mark.parametrize("seed", seeds(40))
def test_what_is_read_wraps_as_a_run_does(seed):
    rng = random.Random(seed)
    text = wrapping_function(rng)
    module = xdsl_ext.parse(text)
    end = module.body.block.first_op.body.block.last_op
    a, b = (read(value) for value in end.operands)
    builder = IndexBuilder.before(end, PatternRewriter(end))
    # Substituting nothing forgets which ops hold the parts, so they are built anew.
    end.operands = [builder.value(replace(index.substitute({}), known=())) for index in (a, b)]
    cleaned = xdsl_ext.parse(text)
    xdsl_ext.run_passes(cleaned, "canonicalize")
    want, *others = (xdsl_ext.function(m, "f") for m in (xdsl_ext.parse(text), module, cleaned))
    is_ordered = at_most(a, b)
    for arguments in rng.sample(list(product(EDGES, EDGES)), 20):
        x, y = want(*arguments)
        assert [got(*arguments) for got in others] == [(x, y)] * 2, (text, arguments)
        assert x <= y or not is_ordered
