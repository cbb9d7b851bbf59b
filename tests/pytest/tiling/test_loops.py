"""The loop ops, on every small range and on loops that meet in memory."""

import re
from itertools import product

import pytest

import xdsl_ext
from tests import oracle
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


@BOTH_WAYS
@pytest.mark.parametrize(("width", "fuses"), [(2, True), (3, False)])
@pytest.mark.parametrize(
    ("write", "read"),
    [
        ("vector.store %v, %a[%i] : M, V", "vector.load %a[%i] : M, V"),
        ("vector.transfer_write %v, %a[%i] : V, M", "vector.transfer_read %a[%i], %c0 : M, V"),
    ],
)
def test_siblings_may_share_vectors_that_do_not_overlap(write, read, width, fuses, steps):
    program = f"""
    func.func @f(%a: M, %v: V) {{
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %c6 = arith.constant 6 : index
      scf.for %i = %c0 to %c6 step %c2 {{ {write} }} {{first}}
      scf.for %i = %c0 to %c6 step %c2 {{ %x = {read} }} {{second}}
      return
    }}"""
    program = program.replace("M", "memref<8xindex>").replace("V", f"vector<{width}xindex>")
    assert attempt(xdsl_ext.parse(program), steps) == (fuses, [])


@BOTH_WAYS
def test_siblings_are_dependent_if_a_caller_passes_one_buffer_twice(steps):
    types = ", ".join(["memref<8xindex>"] * 3)
    caller = f"func.func @g(%m: memref<8xindex>) {{ call @f(%m, %m, %m) : ({types}) -> () return }}"
    assert attempt(xdsl_ext.parse(siblings("%c[%next]") + caller), steps) == (False, [])


def nest(outer="scf.for %i = %c1 to %n step %c1", step="%c1"):
    return f"""
    func.func @f(%m: memref<12xindex>, %n: index) {{
      %c1 = arith.constant 1 : index
      {outer} {{
        scf.for %j = %c1 to %n step {step} {{
          %old = memref.load %m[%j] : memref<12xindex>
          %new = arith.addi %old, %i : index
          memref.store %new, %m[%j] : memref<12xindex>
        }} {{loop, both}}
      }} {{both}}
      return
    }}"""


@pytest.mark.parametrize("factor", [1000, 1_000_000_000])
def test_unrolling_has_a_limit_for_the_whole_nest(factor):
    steps = f"transform.loop.unroll %both {{factor = {factor}}} : H"
    assert attempt(xdsl_ext.parse(nest()), steps) == (False, [])


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("bounds", [(-126, -128, 1), (100, 127, 10), (-128, 110, 60), (-9, 9, 4)])
def test_new_bounds_do_not_overflow(bounds, step):
    assert_same_iterations(hashing_loop(SCF, "i8"), step, [bounds])
    assert_same_iterations(with_constants(bounds, "i8"), step, [bounds], may_refuse=True)


LEAST, GREATEST, E18 = -(2**63), 2**63 - 1, 10**18
WIDE = [
    (-6 * E18, 6 * E18, E18 + 7),
    (0, 8 * E18, 3 * E18),
    (LEAST, GREATEST, GREATEST),
    (LEAST, LEAST + 7, 3),
    (GREATEST - 7, GREATEST, 3),
    (GREATEST - 1, GREATEST, 5),
    (0, LEAST, 3),
    (GREATEST, LEAST + 1, 2),
]


def with_constants(bounds, type, header=SCF):
    """The loop with constant bounds."""
    names = "lower", "upper", "step"
    constants = "".join(f"%{n}_ = arith.constant {x} : {type}\n" for n, x in zip(names, bounds))
    loop = hashing_loop(re.sub(r"%(lower|upper|step)", r"%\1_", header), type)
    return loop.replace("%seven =", constants + "%seven =")


def assert_same_iterations(program, step, cases, may_refuse=False):
    before, after = xdsl_ext.parse(program), xdsl_ext.parse(program)
    assert attempt(after, STEPS[step])[0] or may_refuse
    want, got = (xdsl_ext.function(xdsl_ext.parse(str(m)), "f") for m in (before, after))
    for bounds in cases:
        assert got(*bounds) == want(*bounds), bounds


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("type", ["index", "i64"])
def test_ranges_as_wide_as_an_index(type, step):
    assert_same_iterations(hashing_loop(SCF, type), step, WIDE)
    for bounds in WIDE:
        fixed_step = with_constants(bounds, type).replace("%lower_ to %upper_", "%lower to %upper")
        assert_same_iterations(fixed_step, step, [bounds])
        assert_same_iterations(with_constants(bounds, type), step, [bounds], may_refuse=True)


def test_affine_ranges_as_wide_as_an_index():
    for bounds in WIDE:
        loop = hashing_loop(f"affine.for %i = %lower to %upper step {bounds[2]}", "index")
        assert_same_iterations(loop, "unroll", [bounds], may_refuse=3 * bounds[2] > GREATEST)


@pytest.mark.parametrize(
    ("type", "bounds"),
    [
        ("i8", (100, -56, 10)),
        ("i8", (-56, 100, 10)),
        ("i8", (0, -1, -100)),
        ("index", (GREATEST - 9, LEAST + 9, 2)),
    ],
)
def test_unsigned_loops_are_unrolled(type, bounds):
    header = SCF.replace("for", "for unsigned")
    for program in (hashing_loop(header, type), with_constants(bounds, type, header)):
        assert_same_iterations(program, "unroll", [bounds])


@BOTH_WAYS
@pytest.mark.parametrize(("column", "fuses"), [(4, True), (6, False)])
@pytest.mark.parametrize(
    "write",
    [
        "vector.store %v, %a[%i, %at] : M, V",
        """%row = memref.subview %a[%i, 0] [1, 8] [1, 1] : M to R
        vector.store %v, %row[%at] : R, V""",
    ],
)
def test_a_vector_that_runs_past_its_row_meets_the_next(write, column, fuses, steps):
    program = f"""
    func.func @f(%a: M, %v: V) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %at = arith.constant {column} : index
      scf.for %i = %c0 to %c3 step %c1 {{ {write} }} {{first}}
      scf.for %i = %c0 to %c3 step %c1 {{ memref.store %i, %a[%i, %c0] : M }} {{second}}
      return
    }}"""
    program = program.replace("R", "memref<8xindex, strided<[1], offset: ?>>")
    program = program.replace("M", "memref<4x8xindex>").replace("V", "vector<4xindex>")
    assert attempt(xdsl_ext.parse(program), steps) == (fuses, [])


@pytest.mark.mlir
@pytest.mark.parametrize("step", STEPS)
def test_a_step_may_move_with_an_affine_loop(step):
    text = nest("affine.for %i = 1 to 5", "%i") + schedule(spelled_out(STEPS[step]))
    assert oracle.mlir_opt(str(assert_keeps_values(text, "transform-interpreter")))


@pytest.mark.parametrize("program", [hashing_loop(SCF, "index"), nest(step="%n")])
def test_a_peeled_loop_has_nothing_more_to_peel(program):
    module = xdsl_ext.parse(program)
    assert attempt(module, STEPS["peel"]) == (True, [])
    _, remainder = (op for op in module.walk() if "loop" in op.attributes)
    del remainder.attributes["loop"]
    assert attempt(module, STEPS["peel"]) == (False, [])


def test_outlining_a_nest_returns_calls_that_are_in_the_payload():
    steps = """%functions, %calls = transform.loop.outline %both {func_name = "g"} : (H) -> (H, H)
    transform.annotate %calls "seen" : H"""
    after = assert_keeps_values(nest() + schedule(spelled_out(steps)), "transform-interpreter")
    assert ["seen" in op.attributes for op in after.walk() if op.name == "func.call"] == [True] * 2
