"""The values of the fusions whose shape lit checks, the refusals, the options and the limits."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import xdsl_ext
from tests import oracle
from tests.helpers import assert_keeps_values
from xdsl_ext.diagnostics import handled_by

SHAPES = Path(__file__).parents[2] / "filecheck" / "affine" / "fusion.mlir"
ROW, SQUARE = "memref<8xi32>", "memref<8x8xi32>"


def copy(source, target, bounds="0 to 8", also=""):
    """A loop over %i that copies a row element, as in `copy("A[%i]", "B[7 - %i]")`."""
    return f"""
    affine.for %i = {bounds} {{
      %v = affine.load %{source} : {ROW}
      affine.store %v, %{target} : {ROW}
      {also}
    }}"""


def function(*body, header="@f"):
    return f"""
    func.func {header}(%A: {ROW}, %B: {ROW}, %C: {ROW}, %S: {SQUARE}, %n: index) {{
      {" ".join(body)}
      return
    }}"""


def fuse(text, options=""):
    """The loops that remain, and the remarks with their notes."""
    module, remarks = xdsl_ext.parse(text, allow_unregistered=True), []
    with handled_by(remarks.append):
        xdsl_ext.run_passes(module, f"affine-loop-fusion{{remarks {options}}}")
    messages = (each.message for remark in remarks for each in (remark, *remark.notes))
    return str(module).count("affine.for"), "\n".join(messages)


PRODUCER, CONSUMER = copy("A[%i]", "B[%i]"), copy("B[%i]", "C[%i]")
IN_PLACE = copy("B[0]", "B[%i]")
SIBLING = copy("A[%i]", "C[%i]")
GLOBAL = f"memref.global @g : {ROW} = dense<1>"
GET_GLOBAL = f"%G = memref.get_global @g : {ROW}"
TOUCH = "func.func private @touch()"
HUGE = f"{1 - 2**63} to {2**63 - 1}"
TABLE = f"memref<8x{ROW}>"
CALL = "func.call @touch() : () -> ()"


@pytest.mark.parametrize("options", ["", "maximal"])
def test_shapes_keep_values(options):
    assert_keeps_values(SHAPES.read_text(), f"affine-loop-fusion{{{options}}}", exact=True)


REFUSALS = {
    "iteration (0) reads %B[7] before iteration (7) of the first loop writes it": function(
        copy("B[%i - 1]", "B[%i]", "1 to 8"), copy("B[7]", "C[%i]")
    ),
    "iteration (0) writes %C[0] before iteration (1) of the first loop writes it": function(
        copy("A[%i]", "C[0]"), copy("B[%i]", "C[0]")
    ),
    "with %n = 2, iteration (0) reads %B[0] before iteration (1)": function(
        copy("A[%i]", "B[0]", "0 to %n"), copy("B[0]", "C[%i]", "0 to %n")
    ),
    "'memref.load' may touch any element of %B": function(
        IN_PLACE, copy("A[%i]", "C[%i]", also=f"memref.load %B[%i] : {ROW}")
    ),
    "'affine.load' may touch any element of %B": function(
        IN_PLACE, copy("B[%i floordiv symbol(%n)]", "C[%i]")
    ),
    "'demo.op' may touch %B between the loops": function(
        PRODUCER, f'"demo.op"(%B) : ({ROW}) -> ()', CONSUMER
    ),
    "'memref.dealloc' frees %A between the loops": function(
        PRODUCER, f"memref.dealloc %A : {ROW}", CONSUMER
    ),
    "'func.call' may touch global memory between the loops": GLOBAL
    + TOUCH
    + function(GET_GLOBAL, copy("G[%i]", "B[%i]"), CALL, CONSUMER),
    "'func.call' may touch global memory, and so may the other loop": TOUCH
    + function(copy("A[%i]", "B[%i]", also=CALL), copy("B[%i]", "C[%i]", also=CALL)),
    "%A and %U may share memory": function(
        f"%c = arith.constant true  %U = arith.select %c, %A, %C : {ROW}",
        PRODUCER,
        copy("B[%i]", "U[%i]"),
    ),
    "the loops share no buffer": function(PRODUCER, copy("C[%i]", "C[%i]")),
    "the loops touch no element in common": function(
        copy("A[%i]", "B[%i]", "0 to 4"), copy("B[%i]", "C[%i]", "4 to 8")
    ),
    "a nest has no iterations": function(copy("A[%i]", "B[%i]", "3 to 3"), CONSUMER),
    "would not fit in 64 bits": function(
        copy("A[%i]", "B[%i]", HUGE), copy("B[%i + 5]", "C[%i]", HUGE)
    ),
    "'affine.store' writes %table between the loops": function(
        f"%table = memref.alloc() : {TABLE}",
        copy("A[%i]", "B[%i]", also=f"affine.load %table[%i] : {TABLE}"),
        f"affine.store %C, %table[0] : {TABLE}",
        copy("B[%i]", "A[%i]", also=f"affine.load %table[%i] : {TABLE}"),
    ),
    "a bound or a guard is not affine": function(
        copy("A[%i]", "B[%i]", "0 to affine_map<()[n] -> (n * n)>()[%n]"), CONSUMER
    ),
}


@pytest.mark.parametrize("options", ["", "maximal"])
@pytest.mark.parametrize("reason", REFUSALS)
def test_refusal(reason, options):
    loops, remarks = fuse(REFUSALS[reason], options)
    assert loops == 2
    assert reason in remarks


@pytest.mark.parametrize("between", ['"demo.op"() : () -> ()', f'"demo.op"(%S) : ({SQUARE}) -> ()'])
def test_op_that_cannot_reach_the_buffers_does_not_block(between):
    assert fuse(function(PRODUCER, between, CONSUMER)) == (1, "")


@pytest.mark.parametrize(
    ("mode", "producer_loops", "sibling_loops"),
    [("greedy", 1, 1), ("producer", 1, 2), ("sibling", 2, 1)],
)
def test_mode(mode, producer_loops, sibling_loops):
    assert fuse(function(PRODUCER, CONSUMER), f"mode={mode}")[0] == producer_loops
    assert fuse(function(PRODUCER, SIBLING), f"mode={mode}")[0] == sibling_loops


# The load in its body keeps the consumer from being interchanged.
BROADCAST = function(
    PRODUCER, "affine.for %r = 0 to 8 {", CONSUMER, f"affine.load %A[%r] : {ROW}", "}"
)


@pytest.mark.parametrize(
    ("options", "loops"),
    [("", 3), ("compute-tolerance=0", 3), ("compute-tolerance=9.5", 2), ("maximal", 2)],
)
def test_compute_tolerance(options, loops):
    left, remarks = fuse(BROADCAST, options)
    assert left == loops
    assert ("more than compute-tolerance allows" in remarks) == (loops == 3)
    assert_keeps_values(BROADCAST, f"affine-loop-fusion{{{options}}}", exact=True)


@pytest.mark.parametrize(
    ("also", "loops"),
    [
        ("", 1),
        (f"memref.dealloc %X : {ROW}", 2),
        (f"%new = memref.alloc() : {ROW}  affine.store %new, %table[%i] : {TABLE}", 2),
        ("vector.print %v : i32", 2),
    ],
)
def test_only_stores_are_repeated(also, loops):
    text = function(
        f"%X = memref.alloc() : {ROW}  %table = memref.alloc() : {TABLE}",
        copy("A[%i]", "B[%i]", "0 to 1", also),
        copy("B[0]", "C[%i]"),
    )
    assert fuse(text, "maximal")[0] == loops


@pytest.mark.mlir
@pytest.mark.parametrize(
    "offset",
    [
        "arith.addi %n, %n : index",
        "arith.divui %n, %m : index",
        "arith.ceildivsi %n, %m : index",
        "arith.index_cast %x : i32 to index",
    ],
)
def test_offset_of_a_view_enters_a_bound_only_as_a_valid_symbol(offset):
    """The same op makes a symbol outside the loop over %t, but need not inside."""
    view = "memref<8xi32, strided<[1], offset: ?>>"
    text = f"""
    func.func @f(%A: memref<64xi32>, %B: {ROW}, %n: index, %m: index, %x: i32) {{
      %outside = {offset}
      affine.for %t = 0 to 2 {{
        %inside = {offset}
        %T = memref.alloc() : memref<64xi32>
        %V = memref.subview %T[%inside] [8] [1] : memref<64xi32> to {view}
        {copy("A[%i]", "T[%i]", "0 to 64").replace(ROW, "memref<64xi32>")}
        {copy("V[%i]", "B[%i]", "0 to %outside").replace(ROW, view, 1)}
      }}
      return
    }}"""
    module = xdsl_ext.parse(text)
    xdsl_ext.run_passes(module, "affine-loop-fusion{maximal}")
    assert "affine.for" in oracle.mlir_opt(str(module))


@pytest.mark.parametrize(
    "subscript",
    [
        "symbol(%two) * %p + %i",
        "%x * symbol(%two) + %i",
        "symbol(%two) * %x + %i",
        "(%i + 1) floordiv symbol(%two)",
        "%i mod symbol(%n)",
    ],
)
def test_shift_of_a_semi_affine_subscript(subscript):
    type = "memref<8x16xi32>"
    text = function(f"""
    %two = arith.constant 2 : index
    %T = memref.alloc() : {type}
    affine.parallel (%p) = (1) to (2) {{
      affine.for %i = 0 to 8 {{
        %x = affine.apply affine_map<(i) -> (i mod 3)>(%i)
        %a = affine.load %A[%i] : {ROW}
        affine.store %a, %T[%i, {subscript}] : {type}
        %b = affine.load %T[%i, {subscript}] : {type}
        affine.store %b, %B[%i] : {ROW}
      }}
      {copy("B[%i + 1]", "C[%i]", "0 to 7")}
    }}""")
    fused = str(assert_keeps_values(text, "affine-loop-fusion", exact=True))
    assert fused.count("affine.for") == 1


@pytest.mark.parametrize(
    ("bounds", "element", "loops"),
    [
        ("(0) to (8)", "%i, %j", 1),
        ("(max(0, %i - 2)) to (min(8, %i + 2))", "%j, %i", 1),
        ("(0) to (8) step (2)", "%j, %i", 2),
    ],
)
def test_nests_around_parallel_loops(bounds, element, loops):
    def nest(bounds, source, target):
        return f"""
        affine.for %i = 0 to 8 {{ affine.parallel (%j) = {bounds} {{
          %v = affine.load %{source} : {SQUARE}
          %w = arith.addi %v, %v : i32
          affine.store %w, %{target} : {SQUARE}
        }} }}"""

    first = nest("(0) to (8)", "S[%i, %j]", "S[%i, %j]")
    second = nest(bounds, f"S[{element}]", "T[%i, %j]")
    text = f"func.func @f(%S: {SQUARE}, %T: {SQUARE}) {{ {first} {second} return }}"
    fused = str(assert_keeps_values(text, "affine-loop-fusion", exact=True))
    assert fused.count("affine.for") == loops


def test_witness_in_a_loop_with_an_unknown_bound():
    inner = copy("B[%i]", "B[%i]", "affine_map<()[n] -> (n * n)>()[%n] to 8")
    nest = f"affine.for %r = 0 to 8 {{ {inner} }}"
    assert "before iteration (1) of the first loop" in fuse(function(nest, nest))[1]


def test_only_maximal_interchanges_against_the_rows():
    text = function(
        PRODUCER,
        f"""affine.for %r = 0 to 8 {{ affine.for %i = 0 to 8 {{
          %a = affine.load %S[%r, %i] : {SQUARE}
          %b = affine.load %B[%i] : {ROW}
          %c = arith.subi %a, %b : i32
          affine.store %c, %B[%i] : {ROW}
        }} }}""",
    )
    assert [fuse(text, options)[0] for options in ("", "maximal")] == [3, 2]
    assert_keeps_values(text, "affine-loop-fusion{maximal}", exact=True)


@pytest.mark.parametrize("options", ["mode=all", "compute-tolerance=-1", "maximal=2"])
def test_bad_option(options):
    with pytest.raises(xdsl_ext.DiagnosticError, match="bad options"):
        fuse(function(), options)


def test_arguments_may_alias_on_request():
    loops, remarks = fuse(function(PRODUCER, CONSUMER), "assume-distinct-arguments=false")
    assert loops == 2
    assert "may share memory" in remarks


@pytest.mark.parametrize("through_another", [False, True])
@pytest.mark.parametrize(("last", "loops"), [("%C", 1), ("%A", 2), ("%G", 1)])
def test_caller_in_the_module_decides_whether_arguments_alias(last, loops, through_another):
    def call(callee, last):
        types = f"{ROW}, {ROW}, {ROW}, {SQUARE}, index"
        return f"func.call @{callee}(%A, %B, {last}, %S, %n) : ({types}) -> ()"

    text = (
        GLOBAL
        + function(PRODUCER, copy("B[%i]", "C[7 - %i]"), header="private @inner")
        + function(call("inner", "%C"), header="private @middle")
        + function(GET_GLOBAL, call("middle" if through_another else "inner", last))
    )
    assert fuse(text)[0] == loops
    assert_keeps_values(text, "affine-loop-fusion", exact=True)


def test_buffer_that_overlaps_itself_is_one_cell():
    type = "memref<8xi32, strided<[0]>>"
    text = function(
        f"%Z = memref.reinterpret_cast %B to offset: [0], sizes: [8], strides: [0] : {ROW} to {type}",
        PRODUCER.replace(f"%B[%i] : {ROW}", f"%Z[%i] : {type}"),
        CONSUMER.replace(f"%B[%i] : {ROW}", f"%Z[%i] : {type}"),
    )
    assert fuse(text)[0] == 2


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (f"(%i * {2**62 + 1}) mod 7", f"(%i * {(2**62 + 1) % 7}) mod 7"),
        (f"(%i + {2**63 - 3}) mod 7", f"(%i + {(2**63 - 3) % 7}) mod 7"),
        ("(%i + symbol(%n)) mod 7", "(%i + symbol(%n) mod 7) mod 7"),
    ],
)
def test_subscripts_that_wrap(written, read):
    text = function(copy("A[%i]", f"B[{written}]", "0 to 7"), copy(f"B[{read}]", "C[%i]", "0 to 7"))
    assert_same_at(text, 2**63 - 3)


def test_a_shift_does_not_take_a_counter_past_the_limit():
    def loop(source, target):
        return (
            copy(source, target, "%n to %last").replace("%i", "%k").replace("AT", "%k - symbol(%n)")
        )

    last = f"%last = arith.constant {2**63 - 1} : index  %end = arith.maxsi %last, %n : index"
    for first, second in [("AT", "AT + 1"), ("AT + 1", "AT")]:
        text = function(last, loop("A[AT]", f"B[{first}]"), loop(f"B[{second}]", "C[AT]"))
        assert_same_at(text.replace("to %last", "to %end"), 2**63 - 7)


def assert_same_at(text, n):
    before, after, results = xdsl_ext.parse(text), xdsl_ext.parse(text), []
    xdsl_ext.run_passes(after, "affine-loop-fusion{maximal}")
    for module in (before, after):
        rows = [np.arange(8, dtype=np.int32) + 10 * k for k in range(3)]
        xdsl_ext.function(module, "f")(*rows, np.zeros((8, 8), np.int32), n)
        results.append(np.array(rows).tolist())
    assert results[0] == results[1]


def test_hard_nest_is_left_with_a_remark():
    type = "memref<9999xi32>"
    nest = f"""
    affine.for %i = 0 to 999 {{ affine.for %j = 0 to 999 {{ affine.for %k = 0 to 999 {{
      %v = affine.load %H[(%i * 71 + %j * 43 + %k * 29) mod 97 + (%j * 53 + %k * 7) floordiv 23] : {type}
      affine.store %v, %H[(%i * 31 + %j * 67 + %k * 59) mod 89 + (%i * 47 + %k * 7) floordiv 19] : {type}
    }} }} }}"""
    loops, remarks = fuse(f"func.func @f(%H: {type}) {{ {nest} {nest} return }}")
    assert loops == 6
    assert "too complex" in remarks


def test_long_chain_becomes_one_loop():
    buffers = [f"%T{k} = memref.alloc() : {ROW}" for k in range(50)]
    names = ["A", *(f"T{k}" for k in range(50)), "B"]
    text = function(*buffers, *(copy(f"{names[k]}[%i]", f"{names[k + 1]}[%i]") for k in range(51)))
    fused = str(assert_keeps_values(text, "affine-loop-fusion", exact=True))
    assert fused.count("affine.for") == 1
    assert fused.count("memref.alloc() : memref<1xi32>") == 50


def test_isl_is_loaded_only_when_the_pass_runs():
    program = "import sys, xdsl_ext.passes.affine_loop_fusion; sys.exit('islpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
