"""A wrong program fails at the op at which the NumPy engine fails, and the process lives on."""

import numpy as np
import pytest

from tests.pytest.native.engines import assert_agree, both, native
from xdsl_ext import DiagnosticError

M = "memref<?xi32>"
PRELUDE = f"""
func.func private @missing()
func.func private @outside({M})
func.func private @free(%m: {M}) {{ memref.dealloc %m : {M} return }}
func.func private @store(%m: memref<4xi32>, %x: i32) {{ affine.store %x, %m[0] : memref<4xi32> return }}
memref.global "private" constant @fixed : memref<4xi32> = dense<0>
"""
NUMBERS = [0, 1, 3, 4, 5, -1, 2**31, 2**62, -(2**63), 2**63 - 1]


def program(body):
    return f"""func.func @f(%m: {M}, %n: index) {{
    %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index  %c4 = arith.constant 4 : index
    %x = arith.index_cast %n : index to i32  %small = arith.remui %n, %c4 : index
    {body}\nreturn }} {PRELUDE}"""


STORE = f"\nmemref.store %x, %m[%at] : {M}"
VIEW = "memref<?xi32, strided<[?], offset: ?>>"
THROUGH_VIEW = f"\nmemref.store %x, %v[%c1] : {VIEW}"


@pytest.mark.parametrize(
    "body",
    [
        f"memref.store %x, %m[%n] : {M}",
        f"scf.for %at = %c0 to %n step %c1 {{{STORE} }}",
        f"scf.for %at = %n to %c4 step %c1 {{{STORE} }}",
        f"scf.for %at = %c0 to %c4 step %n {{{STORE} }}",
        f"scf.for %i = %c0 to %c4 step %c1 {{ %at = arith.muli %i, %n : index{STORE} }}",
        f"affine.for %i = 0 to 5 {{ %at = affine.apply affine_map<(i)[n] -> (i * {2**62} + n)>(%i)[%n]{STORE} }}",
        f"affine.for %i = 0 to 3 {{ %at = affine.apply affine_map<(i)[n] -> (n - i)>(%i)[%n]{STORE} }}",
        f"%end = arith.addi %n, %c1 : index %low = arith.minsi %end, %c4 : index %at = arith.subi %low, %c1 : index{STORE}",
        f"affine.for %at = 0 to 9 {{ %in = arith.cmpi slt, %at, %n : index scf.if %in {{{STORE} }} }}",
        f"%at = affine.apply affine_map<()[n] -> (7 mod n)>()[%small]{STORE}",
        f"%at = arith.divsi %c4, %n : index{STORE}",
        f"%v = memref.subview %m[%n] [%small] [%c1] : {M} to {VIEW}{THROUGH_VIEW}",
        f"%v = memref.subview %m[%c1] [%n] [%c1] : {M} to {VIEW}{THROUGH_VIEW}",
        f"%v = memref.subview %m[%c0] [%small] [%n] : {M} to {VIEW}{THROUGH_VIEW}",
        f"%v = memref.reinterpret_cast %m to offset: [%n], sizes: [%small], strides: [%c1] : {M} to {VIEW}{THROUGH_VIEW}",
        f"%v = memref.reinterpret_cast %m to offset: [%c0], sizes: [%c4], strides: [%n] : {M} to {VIEW}{THROUGH_VIEW}",
        f"%v = memref.expand_shape %m [[0, 1]] output_shape [%n, 4] : {M} into memref<?x4xi32>\naffine.store %x, %v[0, 3] : memref<?x4xi32>",
        f"%v = vector.load %m[%n] : {M}, vector<2xi32> vector.store %v, %m[%c0] : {M}, vector<2xi32>",
        f"%at = memref.dim %m, %n : {M}{STORE}",
        f"%a = memref.alloc(%small) : {M}\nmemref.copy %a, %m : {M} to {M}",
        f"%a = memref.alloca(%small) : {M}\nlinalg.copy ins(%m : {M}) outs(%a : {M})",
        f"%a = memref.alloc(%small) : {M}\n%b = memref.cast %a : {M} to memref<3xi32>\nmemref.copy %b, %b : memref<3xi32> to memref<3xi32>",
        '%no = arith.cmpi eq, %n, %c1 : index\ncf.assert %no, "{} %s"',
        f"%a = memref.alloc(%c4) : {M} memref.dealloc %a : {M} %b = memref.alloc(%c4) : {M}\nmemref.store %x, %a[%c0] : {M}",
        f"%a = memref.alloc(%c4) : {M} func.call @free(%a) : ({M}) -> ()\nmemref.dealloc %a : {M}",
        f"%a = memref.alloc(%c4) : {M} scf.for %i = %c0 to %small step %c1 {{\nmemref.store %x, %a[%c0] : {M}\nmemref.dealloc %a : {M} }}",
        f"memref.dealloc %m : {M}\nmemref.store %x, %m[%c0] : {M}",
        f"%a = memref.alloc(%c4) : {M} memref.dealloc %a : {M}\nfunc.call @outside(%a) : ({M}) -> ()",
        "func.call @missing() : () -> ()",
        f"%v = memref.subview %m[%c0] [%c4] [%n] : {M} to {VIEW}",
        f"scf.for %i = %c0 to %c4 step %c1 {{ %at = arith.addi %i, %n : index{STORE} }}",
        f"scf.forall (%i, %j) in (%small, 2) {{ %at = affine.apply affine_map<(i, j)[n] -> (i * 2 + j + n)>(%i, %j)[%n]{STORE} }}",
        "%g = memref.get_global @fixed : memref<4xi32> func.call @store(%g, %x) : (memref<4xi32>, i32) -> ()",
    ],
)
def test_fails_where_numpy_does(body):
    functions = both(program(body))
    outcomes = [assert_agree(functions, np.arange(4, dtype=np.int32), n) for n in NUMBERS]
    assert any(isinstance(outcome, tuple) for outcome in outcomes)


@pytest.mark.parametrize(
    ("body", "n", "message"),
    [
        (
            f"memref.store %x, %m[%n] : {M}",
            9,
            r"4:5: error: 'memref.store' op index \[9\] is out of bounds for the shape 4",
        ),
        (
            f"%a = memref.alloca(%n) : {M} memref.store %x, %a[%c0] : {M}",
            2**44,
            "ran out of memory",
        ),
        (f"%a = memref.alloc(%n) : {M} memref.store %x, %a[%c0] : {M}", -1, "negative size"),
        (
            "%a = memref.alloc(%n, %n) : memref<?x?xi32> affine.store %x, %a[1, 1] : memref<?x?xi32>",
            2**32,
            "cannot allocate",
        ),
        (f"func.call @f(%m, %n) : ({M}, index) -> ()", 0, "limit of 1000 nested calls"),
        ("func.call @missing() : () -> ()", 0, "needs an external function for @missing"),
        (
            "%v = arith.constant 1.0 : f8E5M2 vector.print %v : f8E5M2",
            0,
            "type f8E5M2, which has no native form",
        ),
        ("%a = memref.alloc(%n, %n) : memref<0x?x?xi32>", 2**40, "cannot allocate"),
        (
            f"%v = memref.reinterpret_cast %m to offset: [%c0], sizes: [%n], strides: [%c0] : {M} to {VIEW}",
            2**62,
            "past the limit of .* elements",
        ),
        (
            f"%at = affine.min affine_map<()[n] -> (1 mod n, 3)>()[%n] %a = memref.cast %m : {M} to memref<4xi32> memref.store %x, %a[%at] : memref<4xi32>",
            -(2**44),
            "which is not positive",
        ),
        (f"%a = memref.alloc() : memref<4xi32, strided<[1], offset: {2**62}>>", 0, "offset"),
        (f"%a = memref.alloc() : memref<{'1x' * 65}i32>", 0, "65 dimensions"),
        ("%g = ub.poison : () -> () func.call_indirect %g() : () -> ()", 0, "cannot be executed"),
        ("%v = vector.vscale", 0, "'vector.vscale' op is not supported by the native engine"),
    ],
)
def test_messages(body, n, message):
    with pytest.raises(DiagnosticError, match=message):
        native(program(body))(np.zeros(4, np.int32), n)


def test_a_size_that_no_memory_could_hold_is_refused():
    f = native("""func.func @f(%m: memref<4xi8>, %empty: memref<?x?xi8>) -> i8 {
      %c1 = arith.constant 1 : index  %n = memref.dim %empty, %c1 : memref<?x?xi8>
      %wraps = affine.min affine_map<(n) -> (n * 3, 3)>(%n)
      %x = memref.load %m[%wraps] : memref<4xi8> return %x : i8 }""")  # fmt: skip
    with pytest.raises(DiagnosticError, match="past the limit"):
        f(np.zeros(4, np.int8), np.empty((0, 2**62), np.int8))


def test_read_only_memory_stays_so():
    frozen = np.frombuffer(bytes(16), np.int32)
    assert not native(f"func.func @f(%m: {M}) -> {M} {{ return %m : {M} }}")(frozen).flags.writeable
    body = f"%g = memref.get_global @fixed : memref<4xi32> %v = memref.cast %g : memref<4xi32> to {M}\nfunc.call @outside(%v) : ({M}) -> ()"
    functions = both(program(body), externals={"outside": lambda m: m.fill(1)})
    assert isinstance(assert_agree(functions, frozen, 0), tuple)


def test_a_view_may_reach_from_one_argument_into_another():
    f = native("""!half = memref<2xi32, strided<[1], offset: ?>>
    func.func @f(%a: !half, %b: !half, %x: i32, %y: i32) -> i32 {
      %whole = memref.reinterpret_cast %a to offset: [0], sizes: [4], strides: [1] : !half to memref<4xi32>
      affine.store %x, %b[0] : !half  affine.store %y, %whole[2] : memref<4xi32>
      %z = affine.load %b[0] : !half  return %z : i32 }""")  # fmt: skip
    array = np.zeros(4, np.int32)
    assert f(array[:2], array[2:], 7, 9) == 9


def test_overlapping_arguments_need_not_have_the_strides_of_their_types():
    functions = both("""!m = memref<?x4xi32>
    func.func private @add(%a: !m, %b: !m) -> !m { linalg.add ins(%a, %b : !m, !m) outs(%a : !m) return %b : !m }
    func.func @f(%a: !m, %b: !m, %t: tensor<4x4xi32>) -> (!m, tensor<16xi32>) {
      %r = func.call @add(%a, %b) : (!m, !m) -> !m
      %flat = tensor.collapse_shape %t [[0, 1]] : tensor<4x4xi32> into tensor<16xi32>
      return %r, %flat : !m, tensor<16xi32> }""")  # fmt: skip
    for views in [
        lambda x: (x, x.T),
        lambda x: (x[::-1, ::-1], x),
        lambda x: (np.lib.stride_tricks.as_strided(x, (4, 4), (4, 4)), x.T.copy()),
    ]:
        arrays = [np.arange(16, dtype=np.int32).reshape(4, 4) for _ in functions]
        want, got = ([*f(*views(x), x.T), x] for f, x in zip(functions, arrays))
        np.testing.assert_equal(got, want)


@pytest.mark.parametrize(
    ("text", "argument"),
    [
        ("(%t: tensor<*xi8>) -> tensor<*xi8> { return %t : tensor<*xi8> }", np.eye(2, 3, 1, np.int8).T),
        ("(%m: memref<i1>) -> i1 { %x = memref.load %m[] : memref<i1> return %x : i1 }", np.array(2, np.uint8).view(bool)),
        ("(%x: i1) -> i1 { %y = math.ipowi %x, %x : i1 return %y : i1 }", True),
        ("(%x: i1) -> memref<2xi8> { %m = ub.poison : memref<2xi8> return %m : memref<2xi8> }", True),
        ("(%x: i1) { return } memref.global @unused : memref<4xi128> = uninitialized", True),
    ],
)  # fmt: skip
def test_rare_types(text, argument):
    want, got = (f(argument) for f in both(f"func.func @f{text}"))
    np.testing.assert_array_equal(got, want, strict=True)


def test_the_lowest_integer_divided_by_minus_one_wraps():
    f = native(
        "func.func @f(%a: i32, %b: i32) -> (i32, i32) { %q = arith.divsi %a, %b : i32 %r = arith.remsi %a, %b : i32 return %q, %r : i32, i32 }"
    )
    assert f(-(2**31), -1) == (-(2**31), 0)


def test_overlapping_arguments_are_not_taken_for_distinct():
    functions = both(f"""func.func @f(%a: {M}, %b: {M}) {{
      affine.for %i = 0 to 64 {{ %x = affine.load %a[%i] : {M} affine.store %x, %b[%i] : {M} }} return }}""")  # fmt: skip
    arrays = [np.arange(65, dtype=np.int32) for _ in functions]
    for f, array in zip(functions, arrays):
        f(array[:-1].copy(), array[1:].copy())
        f(array[:-1], array[1:])
    assert arrays[0].tolist() == arrays[1].tolist() == [0] * 65


WRITES = {
    "nothing": "",
    "every other row": "affine.for %i = 0 to 256 step 2 { affine.for %j = 0 to 256 { affine.store %x, %a[%i, %j] : !m } }",
    "a triangle": "affine.for %i = 0 to 256 { affine.for %j = 0 to affine_map<(i) -> (i)>(%i) { affine.store %x, %a[%i, %j] : !m } }",
    "the diagonal": "affine.for %i = 0 to 256 { affine.store %x, %a[%i, %i] : !m }",
    "all but a column": "affine.for %i = 0 to 256 { affine.for %j = 0 to 255 { affine.store %x, %a[%i, %j] : !m } }",
    "up to a bound": "affine.for %i = 0 to %n { affine.for %j = 0 to 256 { affine.store %x, %a[%i, %j] : !m } }",
    "in a loop that does not run": "affine.for %i = 3 to %n { linalg.fill ins(%x : i32) outs(%a : !m) }",
    "under a condition": "affine.if affine_set<()[n] : (n - 9 >= 0)>()[%n] { linalg.fill ins(%x : i32) outs(%a : !m) }",
    "after reading": "linalg.add ins(%a, %a : !m, !m) outs(%a : !m)",
    "after reading ahead": "affine.for %i = 0 to 256 { affine.for %j = 0 to 256 { affine.store %x, %a[%i, %j] : !m %y = affine.load %a[255, %j] : !m affine.store %y, %a[%i, %j] : !m } }",
    "tiles with gaps": """scf.forall (%i) in (4) { %at = affine.apply affine_map<(i) -> (i * 64)>(%i)
        %t = memref.subview %a[%at, 0] [63, 256] [1, 1] : !m to memref<63x256xi32, strided<[256, 1], offset: ?>>
        linalg.fill ins(%x : i32) outs(%t : memref<63x256xi32, strided<[256, 1], offset: ?>>) }""",
}


@pytest.mark.parametrize("writes", WRITES.values(), ids=WRITES)
def test_memory_never_shows_an_earlier_call(writes):
    text = "!m = memref<256x256xi32> func.func @f(%x: i32, %n: index) -> !m {{ %a = memref.alloc() : !m {} return %a : !m }}"
    dirty, functions = (
        native(text.format("linalg.fill ins(%x : i32) outs(%a : !m)")),
        both(text.format(writes)),
    )
    assert dirty(99, 0).all()
    assert_agree(functions, 1, 2)


def test_a_view_that_is_handed_on_shows_no_earlier_call_around_it():
    f = native("""!m = memref<65536xi32>  !part = memref<?xi32, strided<[1]>>
    func.func @f(%x: i32, %n: index) -> !part {
      %a = memref.alloc() : !m  %v = memref.subview %a[0] [%n] [1] : !m to !part
      linalg.fill ins(%x : i32) outs(%v : !part)  return %v : !part }""")  # fmt: skip
    assert f(99, 65536).all()
    assert f(1, 4).base.view(np.int32).sum() == 4


def test_a_callee_that_needs_distinct_arguments_checks_them():
    view = "memref<?x?xi32, strided<[?, ?], offset: ?>>"
    functions = both(f"""func.func @f(%a: {view}, %b: {view}) {{ func.call @g(%a, %b) : ({view}, {view}) -> () return }}
    func.func private @g(%a: {view}, %b: {view} {{llvm.noalias}}) {{ linalg.copy ins(%a : {view}) outs(%b : {view}) return }}""")  # fmt: skip
    x = np.arange(64, dtype=np.int32).reshape(8, 8)
    for f in functions:
        for a, b in [
            (x[:4], x[4:]),
            (x[:, :4], x[:, 4:]),
            (x[:, ::2], x[::-1, 1::2]),
            (x[:0], x[:0]),
        ]:
            f(a, b)
        folded = np.lib.stride_tricks.as_strided(x, (2, 2), (4, 4))
        for a, b in [(x, x.T), (x[:, :4], x[:, 3:7]), (x[:4, 7:], x[3:7, 7:]), (x[6:, 6:], folded)]:
            with pytest.raises(DiagnosticError, match="overlap"):
                f(a, b)
