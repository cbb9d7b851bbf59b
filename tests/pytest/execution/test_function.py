"""What passes between Python and a program."""

import io

import ml_dtypes
import numpy as np
import pytest
from xdsl.dialects import test
from xdsl.interpreter import Interpreter, InterpreterFunctions, impl, register_impls

from xdsl_ext import NumPyFunctions, function, parse
from xdsl_ext.execution import ExecutionError, Function, Options


def load(text, **options):
    return Function(parse(text), "f", Options(**options))


@pytest.mark.parametrize(
    ("type", "given", "expected"),
    [
        ("i1", True, np.True_),
        ("i8", 255, np.int8(-1)),
        ("index", np.int32(3), np.int64(3)),
        ("f32", 2, np.float32(2)),
        ("bf16", np.array(0.5), ml_dtypes.bfloat16(0.5)),
    ],
)
def test_scalars_are_converted(type, given, expected):
    result = load(f"func.func @f(%x: {type}) -> {type} {{ return %x : {type} }}")(given)
    assert (result, result.dtype) == (expected, expected.dtype)


@pytest.mark.parametrize(
    "view", [lambda a: a[:2, :3], lambda a: a[::-2, 1::2], lambda a: a.T[:2, :3]]
)
@pytest.mark.parametrize(
    "store",
    [
        "affine.store %x, %m[1, 1] : memref<2x3xf64>",
        "%flat = memref.collapse_shape %m [[0, 1]] : memref<2x3xf64> into memref<6xf64>\n"
        "affine.store %x, %flat[4] : memref<6xf64>",
    ],
)
def test_a_memref_with_any_strides_is_updated(view, store):
    got, want = np.zeros((4, 6)), np.zeros((4, 6))
    load(f"func.func @f(%m: memref<2x3xf64>, %x: f64) {{ {store} return }}")(view(got), 7)
    view(want)[1, 1] = 7
    np.testing.assert_array_equal(got, want)


def test_a_buffer_has_the_layout_of_its_type():
    type = "memref<2x2xf32, strided<[5, 2], offset: 3>>"
    assert load(f"""func.func @f() -> (index, index, index) {{
      %m = memref.alloc() : {type}
      %r:6 = memref.extract_strided_metadata %m : {type} -> memref<f32>, index, index, index, index, index
      return %r#1, %r#4, %r#5 : index, index, index
    }}""")() == (3, 5, 2)


def test_one_array_as_a_tensor_and_as_a_memref():
    f = load("""func.func @f(%t: tensor<f64>, %m: memref<f64>, %x: f64) -> tensor<f64> {
      memref.store %x, %m[] : memref<f64>
      return %t : tensor<f64>
    }""")
    array = np.array(1.0)
    assert (f(array, array, 2), array) == (1, 2)


def test_later_changes_to_the_module_do_not_count():
    module = parse("func.func @f(%a: i8, %b: i8) -> i8 { return %a : i8 }")
    f, block = function(module, "f"), module.ops.first.body.block
    block.last_op.operands = [block.args[1]]
    assert (f(1, 2), function(module, "f")(1, 2)) == (1, 2)


def test_globals_last_between_calls():
    f = load("""
    memref.global "private" @total : memref<i32> = dense<10>
    memref.global "private" constant @fixed : memref<i32> = dense<0>
    ml_program.global private mutable @last(dense<0> : tensor<i32>) : tensor<i32>
    func.func @f(%t: tensor<i32>) -> tensor<i32> {
      %x = tensor.extract %t[] : tensor<i32>
      %total = memref.get_global @total : memref<i32>
      memref.atomic_rmw addi %x, %total[] : (i32, memref<i32>) -> i32
      %last = ml_program.global_load @last : tensor<i32>
      ml_program.global_store @last = %t : tensor<i32>
      return %last : tensor<i32>
    }""")
    assert [f(np.int32(1)), f(np.int32(2))] == [0, 1]
    assert f.mutable_globals() == {"total": 13, "last": 2}


@pytest.mark.parametrize("op, kind", [("global_load_const", ""), ("global_load", "mutable")])
def test_updating_a_loaded_tensor_leaves_its_global(op, kind):
    text = f"""ml_program.global private {kind} @g(dense<[1, 2]> : T) : T
    func.func @f(%v: i64, %i: index) -> T {{
      %t = ml_program.{op} @g : T
      %u = tensor.insert %v into %t[%i] : T
      return %u : T
    }}"""
    f = load(text.replace("T", "tensor<2xi64>"))
    assert [f(9, 0).tolist(), f(9, 1).tolist()] == [[9, 2], [1, 9]]


def test_uninitialised_memory_holds_the_chosen_byte():
    results = load("""
    memref.global "private" @g : memref<1xi16> = uninitialized
    func.func @f() -> (memref<1xi16>, memref<1xi16>, tensor<1xi16>) {
      %a = memref.get_global @g : memref<1xi16>
      %b = memref.alloc() : memref<1xi16>
      %c = tensor.empty() : tensor<1xi16>
      return %a, %b, %c : memref<1xi16>, memref<1xi16>, tensor<1xi16>
    }""", fill=0x41)()  # fmt: skip
    assert [result.tobytes() for result in results] == [b"AA"] * 3


CALLER = """
func.func private @g(tensor<2xf32>) -> (tensor<2xf32>, i32)
func.func @f(%t: tensor<2xf32>) -> (tensor<2xf32>, i32) {
  %r:2 = func.call @g(%t) : (tensor<2xf32>) -> (tensor<2xf32>, i32)
  return %r#0, %r#1 : tensor<2xf32>, i32
}"""


def test_an_external_function():
    x = np.float32([1, 2])
    tensor, number = function(parse(CALLER), "f", externals={"g": lambda t: (t[::-1], 5)})(x)
    assert (tensor.tolist(), number) == ([2, 1], 5)
    assert not np.shares_memory(tensor, x)


@pytest.mark.parametrize(
    ("external", "message"),
    [
        (lambda t: None, "expects 2 results from @g, got 0"),
        (lambda t: (t[:1], 5), "expects result 0 of @g to be tensor<2xf32>"),
    ],
)
def test_a_wrong_external_function(external, message):
    with pytest.raises(ExecutionError, match=f":4:.*'func.call' op .*{message}"):
        load(CALLER, externals={"g": external})(np.float32([1, 2]))


def test_printing():
    output = io.StringIO()
    load("""
    func.func private @printMemrefF32(tensor<*xf32>)
    func.func @f(%x: f32, %v: vector<2x1xi1>, %t: tensor<*xf32>) {
      vector.print %x : f32
      vector.print %v : vector<2x1xi1> punctuation <comma>
      vector.print str "text\\0A"
      func.call @printMemrefF32(%t) : (tensor<*xf32>) -> ()
      return
    }""", output=output)(0.1, np.array([[True], [False]]), np.float32([1, 2.5]))  # fmt: skip
    assert output.getvalue().splitlines() == [
        "0.1",
        "( ( 1 ), ( 0 ) ), text",
        "Memref rank = 1 sizes = [2] data =",
        "[1, 2.5]",
    ]


def test_polling_can_stop_an_endless_loop():
    calls = []

    def poll():
        calls.append(None)
        if len(calls) == 2:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        load("func.func @f() { cf.br ^a ^a: cf.br ^a }", poll=poll)()


@pytest.mark.parametrize("step", ["arith.addf %x, %sum", "arith.subf %x, %sum"])
def test_polling_can_stop_a_structured_op(step):
    calls = []

    def poll():
        calls.append(None)
        if len(calls) == 2:
            raise TimeoutError

    text = f"""func.func @f(%a: tensor<?xf32>, %out: tensor<f32>) -> tensor<f32> {{
      %r = linalg.generic {{iterator_types = ["reduction", "reduction"], indexing_maps = [
          affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> ()>]}}
          ins(%a, %a : tensor<?xf32>, tensor<?xf32>) outs(%out : tensor<f32>) {{
      ^bb0(%x: f32, %y: f32, %sum: f32):
        %new = {step} : f32
        linalg.yield %new : f32
      }} -> tensor<f32>
      return %r : tensor<f32>
    }}"""
    with pytest.raises(TimeoutError):
        load(text, poll=poll)(np.ones(10**6, np.float32), np.zeros((), np.float32))


@pytest.mark.parametrize("type", ["tensor<2xi64>", "vector<2xi64>"])
def test_an_external_function_shares_no_value_with_the_program(type):
    kept = []

    def keep(array):
        kept.append(array)
        kept[0] += 1
        return kept[0]

    text = """func.func private @keep(T) -> T
    func.func @f(%x: T) -> (T, T, T) {
      %t = arith.addi %x, %x : T
      %a = func.call @keep(%t) : (T) -> T
      %b = func.call @keep(%t) : (T) -> T
      return %t, %a, %b : T, T, T
    }"""
    results = load(text.replace("T", type), externals={"keep": keep})(np.array([1, 2]))
    assert np.array(results).tolist() == [[2, 4], [3, 5], [4, 6]]
    assert not any(np.shares_memory(a, b) for a in kept for b in results)


@pytest.mark.parametrize(
    "use",
    [
        "memref.dealloc %b : T\naffine.store %v, %a[0] : T",
        "%c = memref.reinterpret_cast %a to offset: [0], sizes: [4], strides: [1] : T to T\n"
        "affine.store %v, %c[0] : T",
    ],
)
@pytest.mark.parametrize("start", [4, 6])
def test_slices_of_one_array_are_buffers_of_their_own(use, start):
    text = f"func.func @f(%a: T, %b: T, %v: f64) {{\n{use}\nreturn\n}}"
    whole = np.zeros(10)
    load(text.replace("T", "memref<4xf64>"))(whole[2:6], whole[start : start + 4], 1.0)
    assert np.flatnonzero(whole).tolist() == [2]


@pytest.mark.parametrize("width", [4, 8, 37, 64])
def test_the_variable_of_an_unsigned_loop_wraps(width):
    text = """func.func @f(%a: T, %b: T, %c: T) -> T {
      %r = scf.for unsigned %i = %a to %b step %c iter_args(%least = %a) -> T : T {
        %less = arith.minsi %least, %i : T
        scf.yield %less : T
      }
      return %r : T
    }"""
    half = 2 ** (width - 1)
    assert load(text.replace("T", f"i{width}"))(half - 1, half + 2, 1) == -half


def test_each_call_checks_its_arguments():
    f = load("func.func @f(%x: tensor<2x?xf32>) { return }")
    for good in np.zeros((2, 3), np.float32), np.zeros((2, 4), np.float32):
        for bad in good.T, good.astype(np.float64):
            f(good)
            with pytest.raises(ExecutionError, match="expects argument 0"):
                f(bad)


@pytest.mark.parametrize(
    ("condition", "yielded", "expected"),
    [
        ("%a, %b, %n", "%q, %p, %next", (2, 1, 3)),
        ("%b, %a, %n", "%p, %q, %next", (1, 2, 3)),
        ("%a, %b, %n", "%next, %p, %next", (3, 2, 3)),
        ("%a, %a, %n", "%k, %q, %next", (2, 2, 3)),
    ],
)
def test_a_while_loop_passes_all_its_values_at_once(condition, yielded, expected):
    f = load(
        f"""func.func @f(%one: i32, %two: i32, %zero: i32, %end: i32) -> (TYPES) {{
      %r:3 = scf.while (%a = %one, %b = %two, %n = %zero) : (TYPES) -> (TYPES) {{
        %more = arith.cmpi slt, %n, %end : i32
        scf.condition(%more) {condition} : TYPES
      }} do {{
      ^bb0(%p: i32, %q: i32, %k: i32):
        %next = arith.addi %k, %one : i32
        scf.yield {yielded} : TYPES
      }}
      return %r#0, %r#1, %r#2 : TYPES
    }}""".replace("TYPES", "i32, i32, i32")
    )
    assert f(1, 2, 0, 3) == expected


def test_other_interpreter_functions_serve_ops_without_a_rule():
    @register_impls
    class Doubling(InterpreterFunctions):
        @impl(test.TestOp)
        def run(self, interpreter, op, args):
            return (args[0] * 2,)

    interpreter = Interpreter(parse("""func.func @f(%x: i32) -> i32 {
      %y = "test.op"(%x) : (i32) -> i32
      %z = arith.addi %x, %y : i32
      return %z : i32
    }"""))  # fmt: skip
    interpreter.register_implementations(NumPyFunctions())
    interpreter.register_implementations(Doubling())
    assert interpreter.call_op("f", (5,)) == (15,)
