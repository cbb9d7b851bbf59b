"""The loop rewrites: what each refuses and why, and what the passes make of a nest."""

import re

import pytest

import xdsl_ext
from benchmarks.loop_language import Nest
from tests.helpers import assert_keeps_values
from tests.pytest.affine.test_random_nests import loops, outputs
from xdsl_ext.analysis.polyhedral import sets
from xdsl_ext.rewrites.affine.drivers import nests_in
from xdsl_ext.schedule.eager import Refused, Schedule

SQUARE = "memref<8x8xi32>"


def function(body):
    """`A[...]` in the body stands for `%A[...]` with its type."""
    body = re.sub(r"\b([AB])(\[.*?\])", rf"%\1\2 : {SQUARE}", body)
    return f"func.func @entry(%A: {SQUARE}, %B: {SQUARE}, %x: i32) {{\n{body}\nreturn\n}}"


def nest(body, columns="0 to 7"):
    return function(f"affine.for %i = 1 to 8 {{ affine.for %j = {columns} {{\n{body}\n}} }}")


DIAGONAL = nest("%a = affine.load A[%i - 1, %j + 1]  affine.store %a, A[%i, %j]")
ALONG_ROWS = nest("%a = affine.load A[%i, %j]  affine.store %a, A[%i, %j + 1]")
CYCLE = nest(
    "%a = affine.load A[%i - 1, %j]  affine.store %a, B[%i, %j]\n"
    "%b = affine.load B[%i, %j]  affine.store %b, A[%i, %j]"
)
GATHER = nest("%a = memref.load A[%j, %i]  affine.store %a, B[%i, %j]")
APPLIED = nest(
    "%a = affine.load B[%i, %j]  %k = arith.index_cast %a : i32 to index\n"
    "%l = affine.apply affine_map<(d) -> (d + 1)>(%k)\n"
    "%b = arith.index_cast %l : index to i32  affine.store %b, A[%i, %j]"
)
BACKWARDS = r"iteration \(2, 0\) reads %A\[1, 1\] before iteration \(1, 1\) writes it"


def reorder(*times):
    return lambda s, i, j: s.affine_reorder(i, times)


@pytest.mark.parametrize(
    "text, step, reason",
    [
        (DIAGONAL, lambda s, i, j: s.affine_interchange(i, [1, 0]), BACKWARDS),
        (DIAGONAL, lambda s, i, j: s.affine_tile(i, [4, 1]), BACKWARDS),
        (DIAGONAL, lambda s, i, j: s.unroll_and_jam(i, 2), BACKWARDS),
        (DIAGONAL, lambda s, i, j: s.affine_parallelize(i), r"%A\[1, 1\] while iteration"),
        (DIAGONAL, lambda s, i, j: s.affine_tile(i, [2, 2, 2]), "expected 3 nested affine loops"),
        (DIAGONAL, lambda s, i, j: s.affine_skew(j, [1, 1]), "expected 2 'affine.for' around"),
        (DIAGONAL, lambda s, i, j: s.affine_pack(j), "depends on the loop around it"),
        (DIAGONAL, lambda s, i, j: s.affine_expand(i), "no scalar starts anew"),
        (DIAGONAL, lambda s, i, j: s.affine_distribute(s.root), "expected an 'affine.for'"),
        (DIAGONAL, reorder("(i, j) -> (-i)"), "would break a dependence"),
        (DIAGONAL, reorder("(i) -> (i)"), "expected a time for each statement"),
        (DIAGONAL, reorder("(i, j)[n] -> (i + n)"), "more symbols"),
        (ALONG_ROWS, reorder("(i, j) -> (i, j floordiv 4, vector j mod 4)"), r"\] while iteration"),
        (ALONG_ROWS, reorder("(i, j) -> (i, unroll j * 100)"), "256 at most"),
        (CYCLE, lambda s, i, j: s.affine_distribute(i), r"reads %A\[1, 0\] before iteration"),
        (CYCLE, reorder("(i, j) -> (i, parallel j)", "(i, j) -> (i, j)"), "mark it alike"),
        (GATHER, reorder("(i, j) -> (i, vector j)"), "'memref.load' cannot run in the lanes"),
        (
            nest("%unused = affine.load A[%i - 1, %j]  affine.store %x, A[%i, %j]"),
            lambda s, i, j: s.affine_parallelize(i),
            r"\] while iteration",
        ),
        (APPLIED, reorder("(i, j) -> (i, vector j)"), "'affine.apply' cannot run in the lanes"),
        (ALONG_ROWS, lambda s, i, j: s.affine_skew(j, [2**62 - 1]), "near the limits of an index"),
        (ALONG_ROWS, reorder(f"(i, j) -> (i, (i * {2**61} + j) mod 9)"), "near the limits"),
        (
            nest(
                "%a = affine.load B[0, %j]  %v = vector.broadcast %a : i32 to vector<i32>\n"
                "vector.print %v : vector<i32>"
            ),
            lambda s, i, j: s.affine_pack(j),
            "cannot hold a row of vector<i32>",
        ),
        (
            nest("%a = affine.load A[2, %j]  affine.store %a, A[%i, %j]"),
            lambda s, i, j: s.affine_pack(j),
            "the outer loop may write what the inner reads of %A",
        ),
        (
            nest("affine.store %x, A[0, 0]", "9223372036854775800 to 9223372036854775806"),
            lambda s, i, j: s.affine_tile(i, [4, 4]),
            "near the limits of an index",
        ),
    ],
)
def test_refusals_give_the_reason_and_change_nothing(text, step, reason):
    schedule = Schedule(module := xdsl_ext.parse(text))
    before = str(module)
    with pytest.raises(Refused, match=reason):
        step(schedule, *map(schedule.handle_to, loops(module)))
    assert str(module) == before


@pytest.mark.parametrize(
    "time", ["(i, j) -> (k)", "(i, j) -> (vector i, unroll j)", "i, j", "", "(i, j) -> (i * j)"]
)
def test_a_malformed_time_is_an_error(time):
    schedule = Schedule(module := xdsl_ext.parse(DIAGONAL))
    with pytest.raises((xdsl_ext.DiagnosticError, ValueError), match="in the time"):
        schedule.affine_reorder(schedule.handle_to(loops(module)[0]), [time])


def test_nests_with_a_store_between_them_are_not_reordered_together():
    row = "affine.for %i = 0 to 8 { affine.store %x, A[%i, 0] }\n"
    schedule = Schedule(xdsl_ext.parse(function(f"{row} affine.store %x, B[0, 0]\n{row}")))
    with pytest.raises(Refused, match="must follow one another"):
        schedule.affine_reorder(schedule.match("affine.for"), ["(i) -> (i)"] * 2)


@pytest.mark.parametrize(
    "step", [lambda s, i: s.affine_tile(i, [4]), lambda s, i: s.affine_distribute(i)]
)
def test_a_load_that_sinks_into_a_loop_needs_distinct_arguments(step):
    body = "affine.for %i = 0 to 8 { %a = affine.load B[%i, 0]\n"
    body += "affine.for %j = 0 to 8 { %b = arith.addi %a, %x : i32  affine.store %b, A[%i, %j] } }"
    schedule = Schedule(module := xdsl_ext.parse(function(body)))
    step(schedule, schedule.handle_to(loops(module)[0]))
    assert "llvm.noalias" in str(module)


@pytest.mark.parametrize("maps", [[f"d * {2**62} floordiv 4"], [f"d * {2**62}", "d floordiv 4"]])
def test_an_index_that_wraps_is_computed_as_written(maps):
    body = "%v0 = affine.apply affine_map<(d) -> (d)>(%j)\n"
    for n, result in enumerate([*maps, f"d floordiv {2**58}"]):
        body += f"%v{n + 1} = affine.apply affine_map<(d) -> ({result})>(%v{n})\n"
    body += f"%a = arith.index_cast %v{len(maps) + 1} : index to i32  affine.store %a, A[%i, %j]"
    after = assert_keeps_values(nest(body), "affine-loop-tile{tile-size=2}", exact=True)
    assert len(loops(after)) == 4


@pytest.mark.parametrize("name", ["affine-scalrep", "affine-loop-tile{tile-size=2}"])
def test_the_greatest_index_may_stand_for_no_bound(name):
    body = "%a = affine.load A[%i, 0]  %b = arith.addi %a, %x : i32  affine.store %b, A[%i, 0]"
    columns = f"-3 to min affine_map<(i) -> (i - 5, {2**63 - 1})>(%i)"
    assert_keeps_values(nest(body, columns), name, exact=True)


@pytest.mark.parametrize(
    "name, source",
    [
        ("inline", "%k = func.call @same(%j) : (index) -> index"),
        (
            "affine-scalrep",
            "%t = memref.alloca() : memref<index>  affine.store %j, %t[] : memref<index>\n"
            "%k = affine.load %t[] : memref<index>",
        ),
    ],
)
def test_a_counter_does_not_become_a_symbol(name, source):
    body = f"{source}\n%l = affine.apply affine_map<()[s] -> (s + 1)>()[%k]\n"
    body += "%a = arith.index_cast %l : index to i32  affine.store %a, A[%i, %j]"
    text = nest(body) + "func.func private @same(%k: index) -> index { return %k : index }"
    assert "affine.apply" not in str(assert_keeps_values(text, name, exact=True))


def test_tiles_with_a_few_dependences_between_lanes_lose_no_iteration():
    """The stretches between them have disjunctive guards."""
    text = """
    func.func @entry(%x: memref<64xi32>, %A: memref<24x24xi32>) {
      affine.for %t = 1 to 20 { affine.for %i = 1 to 24 {
        affine.for %j = 1 to affine_map<(i) -> (i)>(%i) {
          %a = affine.load %x[%i] : memref<64xi32>
          %b = affine.load %A[%i, %t] : memref<24x24xi32>
          %c = affine.load %A[%i, %j] : memref<24x24xi32>
          %d = arith.addi %a, %b : i32
          %e = arith.addi %c, %d : i32
          affine.store %e, %x[%t + %j] : memref<64xi32>
          affine.store %e, %A[%i, %j] : memref<24x24xi32>
      } } }
      return
    }"""
    schedule = Schedule(module := xdsl_ext.parse(text))
    want, times = outputs(module), ["(t, i, j) -> (t, i, j floordiv 4, vector j mod 4)"]
    schedule.affine_reorder(schedule.handle_to(loops(module)[0]), times)
    assert "vector<4xi32>" in str(module) and outputs(module) == want


@pytest.mark.parametrize("columns", ["0 to 7", "affine_map<(i) -> (i)>(%i) to 7", "2 to 8 step 3"])
def test_packing_keeps_values(columns):
    body = "%a = affine.load A[%j, 3]  %b = arith.addi %a, %x : i32  affine.store %b, B[%i, %j]"
    schedule = Schedule(module := xdsl_ext.parse(nest(body, columns)))
    want = outputs(module)
    schedule.affine_pack(schedule.handle_to(loops(module)[1]))
    assert "affine.load %packed" in str(module) and outputs(module) == want


SWAPPING = function("""affine.for %i = 0 to 8 {
  %r:2 = affine.for %j = 0 to affine_map<(i) -> (i)>(%i) iter_args(%p = %x, %q = %x) -> (i32, i32) {
    %a = affine.load A[%i, %j]
    %sum = arith.addi %a, %q : i32
    affine.yield %sum, %p : i32, i32
  }
  affine.store %r#1, B[%i, 0]
  affine.for %j = 1 to 8 { affine.store %r#0, B[%i, %j] }
}""")


@pytest.mark.parametrize(
    "text",
    [SWAPPING, Nest("symm", 5).mlir(), Nest("ludcmp", 5, True).mlir(), Nest("deriche", 5).mlir()],
    ids=["carried", "symm", "symbolic", "deriche"],
)
def test_expansion_keeps_values(text):
    schedule = Schedule(module := xdsl_ext.parse(text))
    want = outputs(module)
    schedule.affine_expand(schedule.handle_to(list(nests_in(module))[-1]))
    assert "memref.alloc(" in str(module) and "iter_args" not in str(module)
    assert outputs(module) == want


def test_isl_may_give_up(monkeypatch):
    for operations in (1, 3, 10):
        monkeypatch.setattr(sets, "OPERATIONS", operations)
        module = xdsl_ext.parse(Nest("lu", 7).mlir())
        want = outputs(module)
        xdsl_ext.run_passes(module, "affine-loop-tile{tile-size=2}")
        assert outputs(module) == want


def test_jamming_sees_that_triangles_lie_apart():
    body = "affine.if affine_set<(i, j) : (i - j - 1 >= 0)>(%i, %j) {\n"
    body += "%a = affine.load A[%j, %i]  affine.store %a, A[%i, %j] }"
    after = assert_keeps_values(
        nest(body), "affine-loop-unroll-jam{unroll-jam-factor=7}", exact=True
    )
    assert len(loops(after)) == 1


@pytest.mark.parametrize("name", ["lu", "cholesky", "two_matmuls", "trmm"])
@pytest.mark.parametrize("symbolic", [False, True])
def test_all_three_loops_of_an_imperfect_nest_are_tiled(name, symbolic, capsys):
    text = Nest(name, 7, symbolic).mlir()
    after = assert_keeps_values(text, "affine-loop-tile{tile-size=3 remarks}", exact=True)
    assert "remark" not in capsys.readouterr().err and str(after).count("step 3") >= 3


def test_tiling_stops_at_the_loop_that_a_dependence_forbids(capsys):
    after = assert_keeps_values(DIAGONAL, "affine-loop-tile{tile-sizes=4,2 remarks}", exact=True)
    assert [op.step.value.data for op in loops(after)] == [4, 1, 1]
    assert "not tiled in full: it would break a dependence" in capsys.readouterr().err


@pytest.mark.parametrize("options, count", [("", 2), ("max-nested=1", 1)])
def test_parallelize(options, count):
    after = assert_keeps_values(GATHER, f"affine-parallelize{{{options}}}", exact=True)
    assert str(after).count("affine.parallel") == count and "llvm.noalias" in str(after)


@pytest.mark.parametrize(
    "body, loads, stores",
    [
        ("affine.store %x, A[1, 1]  %a = affine.load A[1, 1]  affine.store %a, B[0, 0]", 0, 2),
        ("affine.store %x, A[1, 1]  affine.store %x, A[1, 2]  affine.store %x, A[1, 1]", 0, 2),
        (
            "%a = affine.load A[1, 1]  affine.store %x, A[symbol(%n) mod 8, 1]\n"
            "%b = affine.load A[1, 1]  affine.store %a, B[0, 0]  affine.store %b, B[0, 1]",
            2,
            3,
        ),
        (
            "affine.store %x, A[1, 1]\n"
            "affine.for %i = 0 to 8 { %a = affine.load A[%i, 1]  affine.store %a, B[%i, 0] }\n"
            "affine.store %x, A[1, 1]",
            1,
            3,
        ),
        ("%t = memref.alloc() : memref<i32>  affine.store %x, %t[] : memref<i32>", 0, 0),
    ],
)
def test_scalar_replacement_in_a_block(body, loads, stores):
    text = function(f"%n = arith.index_cast %x : i32 to index\n{body}")
    after = str(assert_keeps_values(text, "affine-scalrep", exact=True))
    assert (after.count("affine.load"), after.count("affine.store")) == (loads, stores)


def test_an_accumulator_is_not_touched_if_its_loop_never_runs():
    body = (
        "%a = affine.load A[%i + 8, 0]  %b = arith.addi %a, %x : i32  affine.store %b, A[%i + 8, 0]"
    )
    text = nest(body, "affine_map<(i) -> (i)>(%i) to 1")
    after = str(assert_keeps_values(text, "affine-scalrep", exact=True))
    assert "iter_args" in after and "affine.if" in after


CALLS = """
func.func @entry(%A: memref<8xi32>, %x: i32) -> i32 {
  affine.for %i = 0 to 8 {
    func.call @fill(%A, %i, %x) : (memref<8xi32>, index, i32) -> ()
  }
  %y = func.call @positive(%x) : (i32) -> i32
  %z = func.call @down(%y) : (i32) -> i32
  return %z : i32
}
func.func private @fill(%A: memref<8xi32>, %n: index, %x: i32) {
  %y = func.call @kept(%x) : (i32) -> i32
  affine.for %j = 0 to %n { affine.store %y, %A[%j] : memref<8xi32> }
  return
}
func.func private @kept(%x: i32) -> i32 attributes {no_inline} { return %x : i32 }
func.func private @positive(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %is = arith.cmpi sgt, %x, %zero : i32
  cf.cond_br %is, ^yes, ^no
^yes:
  return %x : i32
^no:
  return %zero : i32
}
func.func private @down(%x: i32) -> i32 {
  %one = arith.constant 1 : i32
  %is = arith.cmpi sgt, %x, %one : i32
  %r = scf.if %is -> i32 {
    %less = arith.subi %x, %one : i32
    %y = func.call @down(%less) : (i32) -> i32
    scf.yield %y : i32
  } else {
    scf.yield %x : i32
  }
  return %r : i32
}
"""


def test_inlining_leaves_only_what_it_must(capsys):
    after = assert_keeps_values(CALLS, "inline{remarks}", exact=True)
    assert [op.sym_name.data for op in after.ops] == ["entry", "kept", "down"]
    remarks = capsys.readouterr().err
    assert "@kept is marked 'no_inline'" in remarks and "@down may call itself" in remarks


def test_inlining_does_not_grow_without_bound(monkeypatch):
    monkeypatch.setattr("xdsl_ext.rewrites.inlining.MAX_OPS", 100)
    twice = (
        "func.func private @f{}() {{ call @f{n}() : () -> ()  call @f{n}() : () -> ()  return }}"
    )
    text = "\n".join(twice.format(n, n=n + 1) for n in range(30)).replace("private ", "", 1)
    module = xdsl_ext.parse(text + "func.func private @f30()")
    xdsl_ext.run_passes(module, "inline")
    assert sum(1 for _ in module.walk()) < 5000
