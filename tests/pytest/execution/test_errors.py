"""What goes wrong in a program is reported at the op, with its line."""

import numpy as np
import pytest

from xdsl_ext import function, parse
from xdsl_ext.execution import ExecutionError, Function, Options, RaceError, UnsupportedError
from xdsl_ext.execution.core.rules import RULES

M, T = "memref<4xi32>", "tensor<4xi32>"
DECLARATIONS = f"""
func.func private @missing()
func.func private @free(%m: {M}) {{ memref.dealloc %m : {M} return }}
memref.global "private" constant @fixed : {M} = dense<0>
"""


def run(body, **options):
    """The body starts on line 2."""
    text = f"""func.func @f(%m: {M}, %t: {T}, %x: i32, %zero: index, %minus: index, %big: index) {{
    {body}\nreturn }} {DECLARATIONS}"""
    f = Function(parse(text, allow_unregistered=True), "f", Options(**options))
    return f(np.zeros(4, np.int32), np.zeros(4, np.int32), 0, 0, -1, 2**40)


def assert_fails(kind, body, message, **options):
    for fast_paths in (False, True):
        with pytest.raises(ExecutionError) as caught:
            run(body, fast_paths=fast_paths, **options)
        assert type(caught.value) is kind
        assert message in caught.value.diagnostic.message
    assert caught.value.diagnostic.location.line.data == 2 + body.count("\n")
    return caught.value.diagnostic


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"memref.load %m[%minus] : {M}", "'memref.load' op index [-1] is out of bounds for the shape 4"),
        (f"affine.store %x, %m[%zero + 4] : {M}", "'affine.store' op index [4] is out of bounds"),
        (f"tensor.extract %t[%minus] : {T}", "'tensor.extract' op index [-1]"),
        (f"tensor.insert %x into %t[%big] : {T}", "'tensor.insert' op index"),
        ("%a = memref.alloc() : memref<2x2xi32>\naffine.load %a[1, -1] : memref<2x2xi32>", "index [1, -1]"),
        (f"vector.load %m[%zero] : {M}, vector<5xi32>", "'vector.load' op index [4]"),
        (f"vector.transfer_read %m[%zero], %x {{in_bounds = [true]}} : {M}, vector<5xi32>", "index [4]"),
        (f"tensor.extract_slice %t[%minus] [2] [1] : {T} to tensor<2xi32>", "slice with offset -1, size 2"),
        (f"memref.subview %m[%zero] [5] [1] : {M} to memref<5xi32, strided<[1], offset: ?>>", "out of bounds"),
        (f"memref.reinterpret_cast %m to offset: [0], sizes: [5], strides: [1] : {M} to memref<5xi32>", "elements 0 to 4 of a buffer of 4"),
        (f"tensor.dim %t, %minus : {T}", "dimension -1 is out of bounds"),
        ("tensor.empty(%minus) : tensor<?xi32>", "negative size"),
        ("%e = tensor.empty(%zero) : tensor<?xi32>\ntensor.cast %e : tensor<?xi32> to tensor<4xi32>", "does not fit"),
        (f"%e = tensor.empty(%zero) : tensor<?xi32> %d = tensor.cast %t : {T} to tensor<?xi32>\narith.addi %e, %d : tensor<?xi32>", "shapes 0 and 4"),
        (f"%a = memref.alloc(%zero) : memref<?xi32>\nmemref.copy %a, %m : memref<?xi32> to {M}", "copies the shape 0 into the shape 4"),
        ("arith.divsi %x, %x : i32", "'arith.divsi' op di"),
        ("affine.apply affine_map<()[n] -> (1 mod n)>()[%zero]", "divides by zero"),
        ("scf.for %i = %zero to %big step %zero {}", "step 0"),
        ('%no = arith.constant false\ncf.assert %no, "oh"', "'cf.assert' op failed: oh"),
        (f"%g = memref.get_global @fixed : {M}\nmemref.store %x, %g[%zero] : {M}", "read-only"),
        ("%g = memref.get_global @fixed : memref<4xi32> %a = memref.alloc() : memref<8xi32>\naffine.for %i = 0 to 8 { affine.store %x, %g[0] : memref<4xi32> %y = affine.load %g[0] : memref<4xi32> affine.store %y, %a[%i] : memref<8xi32> }", "read-only"),
        ("%e = tensor.empty(%zero) : tensor<?x2xi32> %d = tensor.empty() : tensor<1x2xi32>\ntensor.concat dim(1) %e, %d : (tensor<?x2xi32>, tensor<1x2xi32>) -> tensor<1x4xi32>", "cannot join the shapes 0x2 and 1x2"),
        ("scf.parallel (%i) = (%zero) to (%big) step (%minus) {}", "step -1"),
        ("scf.forall (%i) = (%zero) to (%big) step (%zero) {}", "step 0"),
    ],
)  # fmt: skip
def test_a_wrong_program(body, message):
    assert_fails(ExecutionError, body, message)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('"some.op"() : () -> ()', "'some.op' op has no implementation"),
        ("arith.constant 1 : i128", "i128"),
        ("memref.alloc() : memref<2xvector<2xf32>>", "vector<2xf32>"),
        ("func.call @missing() : () -> ()", "external function for @missing"),
        ("memref.alloc(%big) : memref<?xi8>", "past the limit of 2147483648"),
        ("tensor.empty(%big) : tensor<?xi8>", "past the limit"),
        ("tensor.empty(%zero, %big, %big) : tensor<?x?x?xi8>", "past the limit"),
        (f"tensor.empty() : tensor<{'1x' * 65}i8>", "65 dimensions"),
        (f"vector.broadcast %x : i32 to vector<{2**62}xi32>", "past the limit"),
        (f"memref.reinterpret_cast %m to offset: [0], sizes: [%big, %big], strides: [0, 0] : {M} to memref<?x?xi32, strided<[0, 0]>>", "past the limit"),
        (f"memref.subview %m[0] [2] [%zero] : {M} to memref<2xi32, strided<[?]>>", "a stride of 0"),
        (f"tensor.pad %t low[0] high[%big] {{ ^bb0(%i: index): tensor.yield %x : i32 }} : {T} to tensor<?xi32>", "past the limit"),
        (f"affine.for %i = 0 to 1 {{ scf.execute_region {{ func.call @f(%m, %t, %x, %zero, %minus, %big) : ({M}, {T}, i32, index, index, index) -> () scf.yield }} }}", "limit of 1000 nested calls"),
    ],
)  # fmt: skip
def test_a_program_that_cannot_be_run(body, message):
    assert_fails(UnsupportedError, body, message)


def test_an_op_that_is_not_reached_needs_no_implementation():
    assert run('affine.for %i = 0 to 0 { "some.op"() : () -> () }') is None


@pytest.mark.parametrize(
    "free",
    [
        f"memref.dealloc %a : {M}",
        f"func.call @free(%a) : ({M}) -> ()",
        f"memref.realloc %a : {M} to memref<8xi32>",
        f"%yes = arith.constant true bufferization.dealloc (%a : {M}) if (%yes)",
    ],
)
@pytest.mark.parametrize(
    "use",
    [
        f"affine.load %a[0] : {M}",
        "affine.store %x, %view[0] : memref<?xi32>",
        f"affine.for %i = 0 to 40 {{ affine.store %x, %a[%i] : {M} }}",
        f"linalg.fill ins(%x : i32) outs(%a : {M})",
        f"memref.copy %a, %m : {M} to {M}",
        f"memref.dealloc %a : {M}",
    ],
)
def test_use_after_dealloc(free, use):
    start = f"%a = memref.alloc() : {M} %view = memref.cast %a : {M} to memref<?xi32>"
    error = assert_fails(ExecutionError, f"{start}\n{free}\n{use}", "after its deallocation")
    assert [note.message for note in error.notes] == ["deallocated here"]


def forall(body):
    return f"scf.forall (%i) in (2) {{ {body} }}"


def inserting(size):
    part = f"tensor<{size}xi32>"
    return (
        f"scf.forall (%i) in (2) shared_outs(%o = %t) -> {T} {{ %s = tensor.splat %x : {part} "
        f"scf.forall.in_parallel {{ tensor.parallel_insert_slice %s into %o[%i] [{size}] [1] : {part} into {T} }} }}"
    )


@pytest.mark.parametrize(
    "body",
    [
        inserting(2),
        forall(f"memref.store %x, %m[%zero] : {M}"),
        forall(f"linalg.fill ins(%x : i32) outs(%m : {M})"),
        forall(f"scf.forall (%j) in (4) {{ memref.store %x, %m[%j] : {M} }}"),
        forall(f"affine.for %j = 0 to 40 {{ affine.store %x, %m[0] : {M} }}"),
        "%a = memref.alloc() : memref<40xi32> " + forall("affine.for %j = 0 to 40 { affine.store %x, %a[%j] : memref<40xi32> }"),
    ],
)  # fmt: skip
def test_races(body):
    assert run(body) is None
    assert_fails(RaceError, body, "iterations [0] and [1] write the same", detect_races=True)


@pytest.mark.parametrize(
    "body",
    [
        inserting(1),
        forall(inserting(1).replace("%i", "%j")),
        forall(f"memref.store %x, %m[%i] : {M} memref.store %x, %m[%i] : {M}"),
        forall(f"%a = memref.alloc() : {M} memref.store %x, %a[%zero] : {M}"),
        forall(f"memref.atomic_rmw addi %x, %m[%zero] : (i32, {M}) -> i32"),
        f"affine.for %k = 0 to 2 {{ {forall(f'memref.store %x, %m[%i] : {M}')} }}",
    ],
)
def test_what_is_no_race(body):
    assert run(body, detect_races=True) is None


@pytest.mark.parametrize(
    ("type", "arguments", "message"),
    [
        (T, [], "expects 1 arguments, got 0"),
        (T, [np.zeros(4)], f"argument 0 to be {T}, got an array of float64 with the shape 4"),
        (T, [np.zeros(5, np.int32)], "with the shape 5"),
        (M, [np.zeros((4, 1), np.int32)], "with the shape 4x1"),
        (T, [[0, 0, 0]], "got a list with the shape 3"),
        ("i8", [256], "got 256"),
        ("i8", [1.5], "got 1.5"),
        ("f32", ["1"], "got a str"),
    ],
)
def test_wrong_arguments(type, arguments, message):
    f = function(parse(f"func.func @f(%x: {type}) {{ return }}"), "f")
    with pytest.raises(ExecutionError, match=f":1:1: error: 'func.func' op .*{message}"):
        f(*arguments)


def test_no_such_function():
    with pytest.raises(ExecutionError, match="no function @g"):
        function(parse("func.func @f() { return }"), "g")


@pytest.mark.parametrize("bug", [ValueError, OverflowError])
def test_a_bug_in_a_rule_is_not_blamed_on_the_program(bug, monkeypatch):
    def broken(*_):
        raise bug

    for stage in broken, lambda *_: broken:
        monkeypatch.setitem(RULES, "arith.muli", stage)
        with pytest.raises(bug):
            run("arith.muli %x, %x : i32")
