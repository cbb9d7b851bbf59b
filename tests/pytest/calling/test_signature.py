"""The arguments of a call: their values, their layouts, and when they may overlap."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from xdsl_ext import function, parse
from xdsl_ext.calling.errors import ExecutionError, OverlapError, UnsupportedError
from xdsl_ext.calling.layouts import overlaps_itself
from xdsl_ext.calling.signature import Signature, entry_function, write_back

M = "memref<2x2xi32>"
COPY = f"memref.copy %a, %b : {M} to {M}"
FLATTEN = f"%flat = memref.collapse_shape %b [[0, 1]] : {M} into memref<4xi32>\n"


def identity(type):
    return function(parse(f"func.func @f(%x: {type}) -> {type} {{ return %x : {type} }}"), "f")


def program(body, a="", b="", rest=""):
    return parse(f"func.func @f(%a: {M} {a}, %b: {M} {b}) {{\n{body}\nreturn }}\n{rest}")


def signature(module):
    return Signature(entry_function(module, "f"))


def grid():
    return np.arange(16, dtype=np.int32).reshape(4, 4)


def frozen(array):
    array.setflags(write=False)
    return array


@pytest.mark.parametrize(
    ("element", "given", "held"),
    [
        ("i1", 1, True),
        ("i4", 15, -1),
        ("i4", -8, -8),
        ("ui4", 15, 15),
        ("i8", 255, -1),
        ("i24", 2**23, -(2**23)),
        ("i64", 2**64 - 1, -1),
        ("ui64", 2**64 - 1, 2**64 - 1),
        ("f16", 65519, 65504),
        ("f16", -np.inf, -np.inf),
        ("f32", 1e-60, 0),
        ("f4E2M1FN", 5.9, 6),
    ],
)
def test_a_number_that_the_type_holds(element, given, held):
    assert identity(element)(given).item() == held
    assert identity(f"tensor<1x2x{element}>")([[given, 0]]).tolist() == [[held, 0]]


@pytest.mark.parametrize(
    ("element", "given"),
    [
        ("i1", 2),
        ("i4", 16),
        ("i8", 300),
        ("i8", -129),
        ("i8", 1.5),
        ("si8", 128),
        ("ui8", -1),
        ("index", 2**64),
        ("f16", 70000),
        ("f16", 65520.0),
        ("bf16", 1e39),
        ("f32", -1e39),
        pytest.param("f64", 10**400, id="f64"),
        ("f8E4M3FN", np.inf),
        ("f4E2M1FN", 100.0),
        ("f4E2M1FN", np.nan),
        ("f8E8M0FNU", -1.0),
    ],
)
def test_a_number_that_the_type_does_not_hold(element, given):
    for type, argument in (element, given), (f"tensor<2x{element}>", [1, given]):
        with pytest.raises(ExecutionError, match=r":1:1: .*expects argument 0"):
            identity(type)(argument)


def test_narrow_integers_in_a_wider_dtype():
    given = np.int8([15, 8, 7, -1])
    assert identity("tensor<4xi4>")(given).tolist() == [-1, -8, 7, -1]
    assert given.tolist() == [15, 8, 7, -1] and identity("i4")(given[0]) == -1
    with pytest.raises(ExecutionError, match="got 16, which is out of range"):
        identity("tensor<4xi4>")(given + 1)


def test_a_memref_that_is_written_cannot_be_a_list():
    f, target = function(program(COPY), "f"), np.zeros((2, 2), np.int32)
    f([[1, 2], [3, 4]], target)
    assert target.tolist() == [[1, 2], [3, 4]]
    with pytest.raises(ExecutionError, match="may write argument 1, so it expects an array"):
        f(target, [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    ("body", "written"),
    [
        (COPY, [1]),
        (f"%t = bufferization.to_tensor %a restrict writable : {M} to tensor<2x2xi32>", [0]),
        (f"%t = bufferization.to_tensor %a : {M} to tensor<2x2xi32> bufferization.materialize_in_destination %t in writable %b : (tensor<2x2xi32>, {M}) -> ()", [1]),
        (f"linalg.copy ins(%b : {M}) outs(%a : {M})", [0]),
        (FLATTEN + "%x = affine.load %flat[0] : memref<4xi32>", []),
        (FLATTEN + "%x = arith.constant 0 : i32 affine.store %x, %flat[0] : memref<4xi32>", [1]),
        (f"func.call @copy(%b, %a) : ({M}, {M}) -> ()", [0]),
        (f"func.call @outside(%a) : ({M}) -> ()", [0]),
        (f"%c = func.call @same(%a) : ({M}) -> {M} memref.copy %b, %c : {M} to {M}", [0]),
        (f"%c = scf.execute_region -> {M} {{ scf.yield %a : {M} }} memref.copy %b, %c : {M} to {M}", [0]),
        (f"%r = affine.for %i = 0 to 2 iter_args(%c = %a) -> {M} {{ memref.copy %b, %c : {M} to {M} affine.yield %c : {M} }}", [0]),
        (f"cf.br ^next(%a : {M}) ^next(%c: {M}): memref.copy %b, %c : {M} to {M}", [0]),
    ],
)  # fmt: skip
def test_which_memrefs_may_be_written(body, written):
    rest = f"""func.func @copy(%a: {M}, %b: {M}) {{ {COPY} return }}
    func.func @same(%a: {M}) -> {M} {{ return %a : {M} }}
    func.func private @outside({M})"""
    assert signature(program(body, rest=rest)).written == written


@pytest.mark.parametrize("marks", [("{llvm.noalias}", ""), ("", "{llvm.noalias}")])
def test_marked_arguments_must_not_overlap(marks):
    module, x = program(COPY, *marks), grid()
    for call in function(module, "f"), lambda *arrays: signature(module).bind(arrays):
        with pytest.raises(OverlapError, match=r":1:1: .*overlapping arrays as arguments 0 and 1"):
            call(x[:2, :2], x[1:3, 1:3])
    assert np.array_equal(x, grid())
    function(module, "f")(x[:2, ::2], x[:2, 1::2])
    assert x[:2].tolist() == [[0, 0, 2, 2], [4, 4, 6, 6]]


def test_overlap_is_allowed_unless_it_is_marked_and_written():
    x = grid()
    function(program(FLATTEN, "{llvm.noalias}", "{llvm.noalias}"), "f")(x[:2, :2], x[:2, :2])
    function(program(COPY), "f")(x[:2, :2], x[:2, :2])
    assert np.array_equal(x, grid())


def test_a_marked_argument_must_not_overlap_itself():
    f = function(program(COPY, "{llvm.noalias}", "{llvm.noalias}"), "f")
    repeated, plain = as_strided(np.int32([1, 2]), (2, 2), (0, 4)), np.zeros((2, 2), np.int32)
    f(repeated, plain)
    assert plain.tolist() == [[1, 2], [1, 2]]
    with pytest.raises(OverlapError, match="overlaps itself as argument 1"):
        f(plain, repeated)


@pytest.mark.parametrize(
    "use",
    [
        f"func.call @g(%a, %b) : ({M}, {M}) -> ()",
        f"%c, %d = memref.distinct_objects %a, %b : {M}, {M} memref.copy %c, %d : {M} to {M}",
    ],
)
def test_a_promise_inside_the_program_is_checked(use):
    callee = f"func.func @g(%a: {M} {{llvm.noalias}}, %b: {M}) {{ {COPY} return }}"
    f, x = function(program(use, rest=callee), "f"), grid()
    f(x[:2, :2], x[2:, :2])
    assert x[2:, :2].tolist() == [[0, 1], [4, 5]]
    with pytest.raises(OverlapError, match=":2:"):
        f(x[:2, :2], x[1:3, :2])


def test_self_overlap_is_exact():
    memory = np.zeros(64, np.int16)
    for strides in itertools.product(range(-2, 7), repeat=3):
        offsets = {np.dot(strides, index) for index in np.ndindex(2, 3, 2)}
        view = as_strided(memory[16:], (2, 3, 2), [2 * stride for stride in strides])
        assert overlaps_itself(view) == (len(offsets) < 12), strides


@pytest.mark.parametrize("array", [np.zeros((2, 2), np.int32), grid()[:2, :2]])
def test_a_write_to_a_read_only_array_fails(array):
    module = program(FLATTEN + "%x = arith.constant 7 : i32 linalg.fill ins(%x : i32) outs(%flat : memref<4xi32>)")  # fmt: skip
    with pytest.raises(ExecutionError, match=r":3:.*writes to a read-only buffer"):
        function(module, "f")(array.copy(), frozen(array))
    with pytest.raises(ExecutionError, match="argument 1, which is a read-only array"):
        signature(module).bind([array.copy(), array])


def test_a_shared_argument_still_gets_its_layout():
    f = function(
        parse(f"""func.func @f(%a: {M}, %b: {M}) -> i32 {{
          %c = memref.reinterpret_cast %b to offset: [0], sizes: [4], strides: [1] : {M} to memref<4xi32>
          %x = affine.load %c[1] : memref<4xi32>
          return %x : i32
        }}"""),
        "f",
    )
    x = np.int32([[0, 1], [2, 3]])
    assert (f(x, x), f(x, x.T)) == (1, 2)


def test_a_copy_never_hides_an_overlap():
    x = np.int32([[0, 1], [2, 3]])
    with pytest.raises(UnsupportedError, match=r"cannot copy argument 1 .* overlaps argument 0"):
        function(program(FLATTEN + COPY), "f")(x, x.T)
    (a, b), copies = signature(program(COPY)).bind([x.T, x.T])
    assert a is b and b.flags.c_contiguous
    b[0, 1] = 9
    write_back(copies)
    assert x.tolist() == [[0, 1], [9, 3]]


def test_machine_code_gets_the_layouts_of_the_types():
    strided = "memref<2x2xi32, strided<[?, 2], offset: ?>>"
    module = parse(f"""func.func @f(%t: tensor<2x2xi32>, %a: {strided}, %b: {M}) {{
      memref.copy %a, %b : {strided} to {M}
      return
    }}""")
    x, y = grid(), np.zeros((2, 2), np.int32)
    given = [y.copy(), x[::2, ::2], y]
    values, copies = signature(module).bind(given)
    assert all(value is array for value, array in zip(values, given)) and not copies
    unaligned = np.ndarray((2, 2), np.int32, bytearray(17), 1)
    for tensor in x[:2, :2], y, unaligned:
        (t, a, _), _ = signature(module).bind([tensor, x[:2, :2], y])
        assert t.flags.c_contiguous and t.flags.aligned and not np.shares_memory(t, y)
        assert a.strides[1] == 8 and np.array_equal(a, x[:2, :2]) and np.array_equal(t, tensor)
