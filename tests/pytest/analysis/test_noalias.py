"""Each rewrite that relies on distinct arguments, against each way in which they can overlap."""

import numpy as np
import pytest

import xdsl_ext
from tests.helpers import assert_keeps_values
from tests.pytest.tiling.schedules import attempt, schedule, spelled_out
from xdsl_ext import DiagnosticError
from xdsl_ext.analysis.aliasing import is_noalias

M = "memref<4x4xi32>"
STRIDED = "memref<4x4xi32, strided<[?, ?]>>"
CONSTANTS = " ".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 3, 4))
MAPS = "[affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>]"

# Each body reads %a and writes %b, in an order that shows if they are one buffer.
TRANSPOSE = f"""
linalg.generic {{indexing_maps = {MAPS}, iterator_types = ["parallel", "parallel"], op}}
    ins(%a : {M}) outs(%b : {M}) {{
^bb0(%x: i32, %old: i32):
  %new = arith.addi %x, %old : i32
  linalg.yield %new : i32
}}"""
NESTS = f"""
%t = memref.alloc() : {M}
affine.for %i = 0 to 4 {{
  %v = affine.load %a[0, %i] : {M}
  affine.store %v, %t[0, %i] : {M}
}} {{first}}
affine.for %i = 0 to 4 {{
  %v = affine.load %t[0, 3 - %i] : {M}
  affine.store %v, %b[0, %i] : {M}
}}"""
SIBLINGS = f"""{CONSTANTS}
%seven = arith.constant 7 : i32
scf.for %i = %c0 to %c4 step %c1 {{
  memref.store %seven, %b[%c0, %i] : {M}
}} {{first}}
scf.for %i = %c0 to %c4 step %c1 {{
  %v = memref.load %a[%c0, %c3] : {M}
  memref.store %v, %b[%c0, %i] : {M}
}} {{second}}"""
LOAD_STORE = f"""{CONSTANTS}
%seven = arith.constant 7 : i32
%v = memref.load %a[%c0, %c0] {{first}} : {M}
memref.store %seven, %b[%c0, %c0] {{second}} : {M}
memref.store %v, %b[%c0, %c1] : {M}"""
MAP = "{indexing_maps = [affine_map<() -> ()>, affine_map<() -> ()>], iterator_types = []}"
GENERICS = f"""{CONSTANTS}
%seven = arith.constant 7 : i32
%e = arith.constant dense<1> : tensor<i32>
%p = linalg.generic {MAP} ins(%e : tensor<i32>) outs(%e : tensor<i32>) {{
^bb0(%x: i32, %old: i32):
  %v = memref.load %a[%c0, %c0] : {M}
  linalg.yield %v : i32
}} -> tensor<i32>
memref.store %seven, %b[%c0, %c0] : {M}
%q = linalg.generic {MAP} ins(%p : tensor<i32>) outs(%e : tensor<i32>) {{
^bb0(%x: i32, %old: i32):
  %v = arith.addi %x, %x : i32
  linalg.yield %v : i32
}} -> tensor<i32>
%r = tensor.extract %q[] : tensor<i32>
memref.store %r, %b[%c0, %c1] : {M}"""

TILE = "transform.structured.tile_using_for %op tile_sizes [0, 1] : (H) -> (H, H)"
FUSE = 'transform.apply_registered_pass "affine-loop-fusion" to {} : (H) -> H'
REWRITES = {
    "tile": (TRANSPOSE, TILE),
    "split": (TRANSPOSE, "transform.structured.split %op after 1 {dimension = 1} : H"),
    "interchange": (
        TRANSPOSE,
        "transform.structured.interchange %op iterator_interchange = [1, 0] : (H) -> H",
    ),
    "siblings": (SIBLINGS, "transform.loop.fuse_sibling %first into %second : (H, H) -> H"),
    "scope": (
        LOAD_STORE,
        "transform.as_scope %first after %second : (H, H) -> () { ^bb0(%scope: H): }",
    ),
    "affine": (NESTS, "affine-loop-fusion"),
    "affine on the function": (NESTS, FUSE.format("%g")),
    "elementwise": (GENERICS, "linalg-fuse-elementwise-ops"),
}


def program(rewrite, callers="", prefix=""):
    body, steps = REWRITES[rewrite]
    text = f"func.func {prefix} @g(%a: {M}, %b: {M}, %c: {M}) attributes {{g}} {{ {body} return }}"
    if "transform." not in steps:
        return text + callers, steps
    script = spelled_out(steps)
    return text + callers + schedule(script), "transform-interpreter"


def transformed(text, pipeline):
    module = xdsl_ext.parse(text)
    xdsl_ext.run_passes(module, pipeline)
    return module


def marks(module):
    functions = (op for op in module.ops if op.name == "func.func")
    return {
        f"{f.sym_name.data}.{x.index}"
        for f in functions
        for x in f.body.blocks[0].args
        if is_noalias(x)
    }


def square():
    return np.arange(16, dtype=np.int32).reshape(4, 4)


@pytest.mark.parametrize("rewrite", REWRITES)
def test_only_the_written_argument_is_marked_and_then_checked(rewrite):
    module = transformed(*program(rewrite))
    assert marks(module) == {"g.1"}
    x = square()
    xdsl_ext.function(module, "g")(x, square(), x)
    with pytest.raises(DiagnosticError, match="overlapping"):
        xdsl_ext.function(module, "g")(x, x, square())


def call(first, second="%x", before=""):
    return f"""
    memref.global "private" @state : {M} = dense<3>
    func.func private @same(%m: {M}) -> {M} {{ return %m : {M} }}
    func.func @f(%x: {M}, %y: {M}, %z: {M}) {{
      %yes = arith.constant true
      {CONSTANTS} {before}
      call @g({first}, {second}, %z) : ({M}, {M}, {M}) -> ()
      return
    }}"""


STATE = f"memref.get_global @state : {M}"
SIGNATURE = f"({M}, {M}, {M}) -> ()"
OVERLAPS = {
    "twice": call("%x"),
    "view": call("%p", before=f"%p = memref.cast %x : {M} to {M}"),
    "select": call("%p", before=f"%p = arith.select %yes, %x, %y : {M}"),
    "call": call("%p", before=f"%p = call @same(%x) : ({M}) -> {M}"),
    "loop": call(
        "%p",
        before=f"%p = scf.for %i = %c0 to %c1 step %c1 iter_args(%m = %y) -> {M} {{ scf.yield %x : {M} }}",
    ),
    "global": call("%p", "%q", f"%p = {STATE} %q = {STATE}").replace(
        "      return", f"memref.copy %p, %x : {M} to {M} return"
    ),
    "indirect": call(
        "%y",
        before=f"%h = func.constant @g : {SIGNATURE} func.call_indirect %h(%x, %x, %z) : {SIGNATURE}",
    ),
}


@pytest.mark.parametrize("callers", OVERLAPS)
@pytest.mark.parametrize("rewrite", REWRITES)
def test_a_caller_that_passes_one_buffer_twice_stops_the_rewrite(rewrite, callers):
    text, pipeline = program(rewrite, OVERLAPS[callers], "private")
    try:
        module = transformed(text, pipeline)
    except DiagnosticError as refusal:
        assert any(
            words in str(refusal)
            for words in ("overlap", "same memory", "independent", "pass pipeline failed")
        )
    else:
        assert not marks(module)
        assert_keeps_values(text, pipeline, exact=True)


@pytest.mark.parametrize("rewrite", REWRITES)
def test_the_mark_is_passed_on_to_the_callers_that_need_it(rewrite):
    text, pipeline = program(rewrite, call("%y"), "private")
    assert marks(assert_keeps_values(text, pipeline, exact=True)) == {"g.1", "f.0"}
    own = call("%y", "%p", f"%p = memref.alloc() : {M}")
    assert marks(transformed(*program(rewrite, own, "private"))) == {"g.1"}


@pytest.mark.parametrize(
    ("body", "steps"),
    [
        (TRANSPOSE, TILE.replace("[0, 1]", "[1]")),
        (
            TRANSPOSE.replace("%b", "%own").replace(
                "linalg.g", f"%own = memref.alloc() : {M} linalg.g"
            ),
            TILE,
        ),
        (NESTS.replace("%b", "%t"), FUSE.format("%g")),
    ],
)
def test_a_rewrite_that_relies_on_nothing_marks_nothing(body, steps):
    module = xdsl_ext.parse(f"func.func @g(%a: {M}, %b: {M}) attributes {{g}} {{ {body} return }}")
    assert attempt(module, steps) == (True, [])
    assert not marks(module)


def test_marks_are_taken_back_with_the_step():
    text = program("tile", call("%y"), "private")[0].partition("module attributes")[0]
    steps = f"""transform.alternatives %g : H {{
    ^bb0(%scope: H):
      %op = transform.structured.match attributes {{op}} in %scope : (H) -> H
      {TILE}
      transform.match.operation_name %scope ["no.op"] : H
    }}, {{
    ^bb0(%scope: H):
    }}"""
    module = xdsl_ext.parse(text)
    assert attempt(module, steps) == (True, [])
    assert str(module) == str(xdsl_ext.parse(text))


@pytest.mark.parametrize("rewrite", ["tile", "siblings"])
def test_strides_that_only_a_run_knows_are_checked(rewrite):
    text, pipeline = program(rewrite)
    module = transformed(text.replace("%a[%c0, %c3]", "%b[%c0, %i]").replace(M, STRIDED), pipeline)
    cell = np.lib.stride_tricks.as_strided(np.zeros(1, np.int32), (4, 4), (0, 0))
    with pytest.raises(DiagnosticError, match="overlaps itself"):
        xdsl_ext.function(module, "g")(square(), cell, square())


@pytest.mark.parametrize(
    ("other", "loops"),
    [
        ("", 1),
        (f"func.func @f() -> {M} {{ %m = {STATE} return %m : {M} }}", 2),
        (f"func.func @f() {{ %m = {STATE} call @g(%m) : ({M}) -> () return }}", 2),
    ],
)
def test_an_argument_may_be_a_global_that_gets_out(other, loops):
    text = f"""memref.global "private" @state : {M} = dense<3> {other}
    func.func @g(%b: {M}) {{ %a = {STATE} {NESTS} return }}"""
    module = transformed(text, "affine-loop-fusion")
    assert (str(module).count("affine.for"), marks(module)) == (loops, set())


def test_an_external_function_may_hold_an_argument():
    nests = NESTS.replace("{first}", "func.call @poke() : () -> ()")
    text = f"func.func private @poke() func.func @g(%a: {M}, %b: {M}) {{ {nests} return }}"
    results = []
    for module in (xdsl_ext.parse(text), transformed(text, "affine-loop-fusion")):
        a, b = square(), square()
        xdsl_ext.function(module, "g", externals={"poke": lambda a=a: a.fill(9)})(a, b)
        results.append(b.tolist())
    assert results[0] == results[1]
