"""An index wraps at 64 bits, however its loop is run."""

import random

import numpy as np
import pytest

from tests.helpers import seeds
from xdsl_ext import function, parse

M, N = "memref<101xi64>", 40


def wrap(number):
    return (number + 2**63) % 2**64 - 2**63


def large(rng):
    return rng.choice([wrap(rng.getrandbits(64)), 2**62, 2**63 - 9, 9 - 2**63, 2**32, 3])


SUBSCRIPTS = [
    "%k = affine.apply affine_map<(i)[n] -> ((i * FACTOR + n) mod 101)>(%i)[%n]",
    """%factor = arith.constant FACTOR : index
       %product = arith.muli %i, %factor : index
       %sum = arith.addi %product, %n : index
       %k = affine.apply affine_map<(i) -> (i mod 101)>(%sum)""",
]


@pytest.mark.parametrize("seed", seeds(12))
@pytest.mark.parametrize("subscript", SUBSCRIPTS, ids=["affine", "arith"])
@pytest.mark.parametrize("inner", [1, 20])
def test_a_hashed_subscript(seed, subscript, inner):
    rng = random.Random(seed)
    factor, n = large(rng), large(rng)
    f = function(
        parse(f"""func.func @f(%a: {M}, %b: memref<{N}x{inner}xi64>, %n: index) {{
          affine.for %i = 0 to {N} {{ affine.for %j = 0 to {inner} {{
            {subscript.replace("FACTOR", str(factor))}
            %x = memref.load %a[%k] : {M}
            affine.store %x, %b[%i, %j] : memref<{N}x{inner}xi64>
          }} }}
          return
        }}"""),
        "f",
    )
    f(np.arange(101), b := np.zeros((N, inner), np.int64), n)
    assert b[:, -1].tolist() == [wrap(i * factor + n) % 101 for i in range(N)]


@pytest.mark.parametrize("carried", ["%b[%i]", "%b[0]"], ids=["lanes", "streams"])
def test_a_uniform_subscript(carried):
    n = 2**62 + 12345
    f = function(
        parse(f"""func.func @f(%a: {M}, %b: {M}, %n: index) {{
          affine.for %i = 0 to {N} {{
            %x = affine.load %a[(symbol(%n) * 7) mod 101] : {M}
            %y = affine.load {carried} : {M}
            %z = arith.maxsi %x, %y : i64
            affine.store %z, {carried} : {M}
          }}
          return
        }}"""),
        "f",
    )
    f(np.arange(101), b := np.zeros(101, np.int64), n)
    assert b[0] == wrap(n * 7) % 101


@pytest.mark.parametrize(("factor", "step"), [(2**32, 2**32), (32, 2**59), (-(2**63), 2)])
def test_iterations_that_meet_by_wrapping(factor, step):
    f = function(
        parse(f"""func.func @f(%a: {M}) {{
          %one = arith.constant 1 : i64
          affine.for %i = 0 to {10 * step} step {step} {{
            %x = affine.load %a[%i * {factor}] : {M}
            %y = arith.addi %x, %one : i64
            affine.store %y, %a[%i * {factor}] : {M}
          }}
          return
        }}"""),
        "f",
    )
    f(a := np.zeros(101, np.int64))
    assert a[0] == 10


@pytest.mark.parametrize("factor", [1, -1, 3, 2**61])
@pytest.mark.parametrize("n", [2**63 - 20, 20 - 2**63, -20])
def test_a_guard(factor, n):
    f = function(
        parse(f"""func.func @f(%a: {M}, %n: index) {{
          %one = arith.constant 1 : i64
          affine.for %i = 0 to {N} {{
            affine.if affine_set<(i)[n] : (i * {factor} + n >= 0)>(%i)[%n] {{
              affine.store %one, %a[%i] : {M}
            }}
          }}
          return
        }}"""),
        "f",
    )
    f(a := np.zeros(101, np.int64), n)
    assert a[:N].tolist() == [wrap(i * factor + n) >= 0 for i in range(N)]


def test_a_sum_of_loop_variables():
    start = 2**63 - 3
    f = function(
        parse(f"""func.func @f(%a: {M}) {{
          %one = arith.constant 1 : i64
          affine.for %i = {start} to {start + 1} {{ affine.for %j = {start} to {start + 1} {{
            affine.store %one, %a[(%i + %j) mod 101] : {M}
          }} }}
          return
        }}"""),
        "f",
    )
    f(a := np.zeros(101, np.int64))
    assert np.flatnonzero(a).tolist() == [wrap(2 * start) % 101]


@pytest.mark.parametrize(
    ("lower", "upper", "step"),
    [(-6 * 10**18, 6 * 10**18, 10**18 + 7), (2**63 - 30, 2**63 - 1, 4), (-(2**63), 2**63 - 1, 2**62)],
)  # fmt: skip
def test_a_trip_count_is_exact(lower, upper, step):
    f = function(
        parse("""func.func @f(%lower: index, %upper: index, %step: index) -> index {
          %last = scf.for %i = %lower to %upper step %step iter_args(%_ = %step) -> index {
            scf.yield %i : index
          }
          return %last : index
        }"""),
        "f",
    )
    assert f(lower, upper, step) == range(lower, upper, step)[-1]


def test_constants_of_a_map():
    module = parse(f"""func.func @f() -> index {{
      %r = affine.apply affine_map<() -> (({2**40} * {3**20}) mod 1009)>()
      return %r : index
    }}""")
    assert function(module, "f")() == wrap(2**40 * 3**20) % 1009
