"""The loop ops, on every small range and on loops that meet in memory."""

from itertools import product

import pytest

import xdsl_ext
from tests.helpers import assert_keeps_values
from tests.pytest.tiling.schedules import attempt, schedule, spelled_out

FOR = '!transform.op<"scf.for">'
PEEL = f"""%typed = transform.cast %loop : H to {FOR}
transform.loop.peel %typed {{{{peel_front = {{}}}}}} : ({FOR}) -> (H, H)"""
STEPS = {
    "unroll": "transform.loop.unroll %loop {factor = 3} : H",
    "peel": PEEL.format("false"),
    "peel_front": PEEL.format("true"),
}


def hashing_loop(header, type):
    """The result depends on each value of the induction variable, and on their order."""
    return f"""
    func.func @f(%lower: {type}, %upper: {type}, %step: {type}) -> ({type}, {type}) {{
      %seven = arith.constant 7 : {type}
      %r:2 = {header} iter_args(%a = %seven, %b = %seven) -> ({type}, {type}) {"" if type == "index" else f": {type}"} {{
        %scaled = arith.muli %b, %seven : {type}
        %sum = arith.addi %scaled, %i : {type}
        {header[: header.index(".")]}.yield %sum, %a : {type}, {type}
      }} {{loop}}
      return %r#0, %r#1 : {type}, {type}
    }}"""


SCF = "scf.for %i = %lower to %upper step %step"
CASES = [(hashing_loop(SCF, type), step) for type in ("index", "i32") for step in STEPS]
CASES.append((hashing_loop("affine.for %i = %lower to %upper step 2", "index"), "unroll"))


@pytest.mark.parametrize(("program", "step"), CASES, ids=range(len(CASES)))
def test_any_range_keeps_its_iterations(program, step):
    before, after = xdsl_ext.parse(program), xdsl_ext.parse(program)
    assert attempt(after, STEPS[step]) == (True, [])
    want, got = (xdsl_ext.function(module, "f") for module in (before, after))
    for bounds in product([-3, 0, 2], range(-8, 12), [1, 2, 5]):
        assert got(*bounds) == want(*bounds), bounds


def siblings(read, between="", upper=7):
    """The first loop writes `%a[%i]`, and the second copies `read` to `%b[%i]`."""
    return f"""
    func.func @f(%a: memref<8xindex>, %b: memref<8xindex>, %c: memref<8xindex>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c7 = arith.constant 7 : index
      %upper = arith.constant {upper} : index
      scf.for %i = %c0 to %c7 step %c1 {{
        memref.store %i, %a[%i] : memref<8xindex>
      }} {{first}}
      {between}
      scf.for %i = %c0 to %upper step %c1 {{
        %next = arith.addi %i, %c1 : index
        %x = memref.load {read} : memref<8xindex>
        memref.store %x, %b[%i] : memref<8xindex>
      }} {{second}}
      return
    }}"""


BOTH_WAYS = pytest.mark.parametrize(
    "steps",
    [
        f"transform.loop.fuse_sibling {order} : (H, H) -> H"
        for order in ("%first into %second", "%second into %first")
    ],
)


@BOTH_WAYS
@pytest.mark.parametrize("read", ["%a[%i]", "%c[%next]"])
def test_independent_siblings_fuse(read, steps):
    text = siblings(read) + schedule(spelled_out(steps))
    after = assert_keeps_values(text, "transform-interpreter")
    assert sum(op.name == "scf.for" for op in after.walk()) == 1


@BOTH_WAYS
@pytest.mark.parametrize(
    "program",
    [
        siblings("%a[%next]"),
        siblings("%a[%c1]"),
        siblings("%c[%i]", upper=6),
        siblings("%c[%i]", "memref.copy %a, %c : memref<8xindex> to memref<8xindex>"),
    ],
    ids=["a later iteration", "one element", "another range", "an op in between"],
)
def test_dependent_siblings_are_refused(program, steps):
    module = xdsl_ext.parse(program)
    before = str(module)
    assert attempt(module, steps) == (False, [])
    assert str(module) == before


def test_unrolling_has_a_limit():
    module = xdsl_ext.parse(hashing_loop(SCF, "index"))
    assert attempt(module, "transform.loop.unroll %loop {factor = 1000000000} : H") == (False, [])
