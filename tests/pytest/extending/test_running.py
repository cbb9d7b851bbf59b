"""Ops of other packages on the NumPy engine, and that engine in xDSL's interpreter."""

import numpy as np
import pytest
from xdsl.interpreter import Interpreter, OpCounter
from xdsl.interpreters.printf import PrintfFunctions

from tests.pytest.execution.test_programs import CASES, expectations, module_of
from tests.pytest.extending.dialect import Functions, define, destination_style, one_op, parse
from xdsl_ext import DiagnosticError, NumPyFunctions, Verdict, check, extend, function

T, M = "tensor<4xi8>", "memref<4xi8>"


def ints(*values):
    return np.array(values, np.int8)


def with_rule(rule, inputs, outputs, op_type=None):
    op_type = op_type or define("my.op")
    extend.numpy_rule(op_type)(rule)
    return function(one_op("my.op", inputs, outputs, op_type), "f")


def test_results_share_no_memory_with_operands():
    x = ints(1, 2, 3, 4)
    same, count = with_rule(lambda op, x: (x, len(x)), [T], [T, "index"])(x)
    assert (same.tolist(), count, count.dtype) == ([1, 2, 3, 4], 4, np.int64)
    assert not np.shares_memory(same, x)


def test_a_rule_may_write_a_memref_but_no_tensor():
    x = ints(1, 2, 3, 4)
    with_rule(lambda op, x: x.fill(7), [M], [])(x)
    with pytest.raises(DiagnosticError, match="read-only"):
        with_rule(lambda op, x: x.fill(0), [T], [])(x)
    assert x.tolist() == [7] * 4


@pytest.mark.parametrize("type", [T, M])
def test_one_rule_serves_tensors_and_memrefs(type):
    x, out = ints(1, 2, 3, 4), ints(0, 0, 0, 0)
    results = [T] * (type == T)
    f = with_rule(lambda op, a, b, out: a[::-1], [type] * 3, results, destination_style("my.op"))
    result = f(x, x, out)
    assert (result if results else out).tolist() == [4, 3, 2, 1]


def refuse(op, *operands):
    raise extend.Fault("dislikes its operands")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (refuse, "dislikes its operands"),
        (lambda *_: None, "expects 1 results from its implementation, got 0"),
        (lambda op, a, b, out: a / 2, "expects result 0 to be tensor<.xi8>, got an array of float"),
        (lambda op, a, b, out: a[1:], "gives the shape 1 for an init of the shape 2"),
    ],
)
def test_a_fault_is_located(rule, message):
    type = "tensor<?xi8>"
    f = with_rule(rule, [type] * 3, [type], destination_style("my.op"))
    with pytest.raises(DiagnosticError, match=f"<input>:2:.*'my.op' op {message}"):
        f(*[ints(1, 2)] * 3)


def test_values_of_outside_types_pass_between_rules():
    box, unbox = define("my.box"), define("my.unbox")
    extend.numpy_rule(box)(lambda op, x: {"held": x})
    extend.numpy_rule(unbox)(lambda op, box: box["held"])
    text = """func.func @f(%x: i8) -> i8 {
      %b = "my.box"(%x) : (i8) -> !test.type<"box">
      %y = "my.unbox"(%b) : (!test.type<"box">) -> i8
      return %y : i8
    }"""
    assert function(parse(text, box, unbox), "f")(5) == 5


def test_a_later_rule_replaces_an_earlier_one():
    op_type = define("my.op")
    assert [with_rule(lambda op, n=n: n, [], ["i8"], op_type)() for n in (1, 2)] == [1, 2]


def test_interpreter_functions_get_xdsls_values():
    x = ints(1, 2, 3, 127)
    assert function(one_op("my.bump", [T], [T]), "f")(x).tolist() == [2, 3, 4, -128]
    assert function(one_op("my.sum", [T], ["i8"]), "f")(x) == 133 - 256
    function(one_op("my.bump", ["memref<2xi8, strided<[2]>>"], []), "f")(x[::2])
    assert x.tolist() == [2, 2, 4, 127]
    with pytest.raises(DiagnosticError, match=r"'my.sum' op failed: .*nothing to add"):
        function(one_op("my.sum", ["tensor<0xi8>"], ["i8"]), "f")(ints())


TWICE = """func.func @f(%x: i8, %step: i8) -> i8 {
  %y = "my.twice"(%x) ({
  ^bb0(%a: i8):
    %b = arith.addi %a, %step : i8
    "my.yield"(%b) : (i8) -> ()
  }) : (i8) -> i8
  return %y : i8
}"""


def test_interpreter_functions_run_regions_of_our_ops():
    assert function(parse(TWICE), "f")(100, 20) == 140 - 256
    assert (
        check(parse(TWICE), against=parse(TWICE.replace("addi", "subi"))).verdict is Verdict.DIFFER
    )


def test_what_interpreter_functions_print_is_checked(capsys):
    extend.interpreter_functions(PrintfFunctions())
    text = 'func.func @f(%x: i8, %y: i8) {\nprintf.print_format "x = {}", %x : i8\nreturn\n}'
    function(parse(text), "f")(3, 4)
    assert capsys.readouterr().out == "x = 3"
    assert check(parse(text), against=parse(text))
    assert check(parse(text), against=parse(text.replace(", %x", ", %y"))).verdict is Verdict.DIFFER


def listened(module, listener):
    interpreter = Interpreter(module, listeners=(listener,))
    interpreter.register_implementations(NumPyFunctions())
    interpreter.register_implementations(Functions())
    return interpreter


def test_listeners_hear_of_each_op_once():
    listened(parse(TWICE), counter := OpCounter()).call_op("f", (1, 2))
    assert counter.ops == {"my.twice": 1, "arith.addi": 2, "my.yield": 2, "func.return": 1}


def test_listeners_see_inside_loops_and_may_keep_tensors():
    class Recorder(OpCounter):
        def did_interpret_op(self, op, results):
            seen.setdefault(op.name, []).extend(results)

    seen, recorder = {}, Recorder()
    module = parse("""func.func @f(%x: tensor<8xf32>, %v: f32) -> tensor<8xf32> {
      %y = affine.for %i = 0 to 8 iter_args(%t = %x) -> tensor<8xf32> {
        %h = "my.halve"(%v) : (f32) -> f32
        %u = tensor.insert %h into %t[%i] : tensor<8xf32>
        affine.yield %u : tensor<8xf32>
      }
      %z = linalg.add ins(%y, %y : tensor<8xf32>, tensor<8xf32>) outs(%y : tensor<8xf32>) -> tensor<8xf32>
      return %z : tensor<8xf32>
    }""")
    listened(module, recorder).call_op("f", (np.zeros(8, np.float32), 2.0))
    assert [tensor.sum() for tensor in seen["tensor.insert"]] == [*range(1, 9)]
    assert seen["arith.addf"] == [2] * 8
    assert recorder.ops["my.halve"] == recorder.ops["affine.yield"] == 8


@pytest.mark.parametrize(("path", "name"), CASES)
def test_listeners_change_no_result(path, name):
    results = listened(module_of(path), counter := OpCounter()).call_op(name)
    assert [result.tolist() for result in results] == expectations(path)[name]
    assert counter.ops["func.return"]
