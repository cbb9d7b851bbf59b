"""The ops and the situations that the random programs lack."""

from pathlib import Path

import numpy as np
import pytest

import xdsl_ext
from tests import oracle
from tests.helpers import signatures
from tests.pytest.bufferization.checking import (
    assert_bufferizes,
    bufferized,
    run_watching_memory,
)
from xdsl_ext.rewrites.bufferization import Options, bufferize
from xdsl_ext.rewrites.refusal import Refusal

PROGRAMS = Path(__file__).with_name("ops.mlir").read_text().split("// -----\n\n")
each_program = pytest.mark.parametrize("text", PROGRAMS, ids=lambda text: text[3:40])


def arguments_of(module):
    return next(s for s in signatures(module, extent=5) if s.name == "entry").arguments()


@each_program
def test_with_function_boundaries(text):
    assert_bufferizes(text, *arguments_of(xdsl_ext.parse(text)))


@each_program
def test_without_function_boundaries(text):
    module = xdsl_ext.parse(text)
    arguments, before = arguments_of(module), xdsl_ext.function(module, "entry")
    xdsl_ext.run_passes(module, "one-shot-bufferize")
    np.testing.assert_equal(xdsl_ext.function(module, "entry")(*arguments), before(*arguments))


@pytest.mark.mlir
def test_mlir_accepts_the_result():
    text = "\n// -----\n".join(str(bufferized(text)) for text in PROGRAMS)
    assert oracle.mlir_opt(text, "--split-input-file").count("func.func @entry") == len(PROGRAMS)


def test_an_external_function_may_write_what_it_gets():
    module = bufferized("""
    func.func private @spoil(tensor<2xi32>)
    func.func @entry(%a: tensor<2xi32>) -> tensor<2xi32> {
      %b = arith.addi %a, %a : tensor<2xi32>
      func.call @spoil(%a) : (tensor<2xi32>) -> ()
      func.call @spoil(%b) : (tensor<2xi32>) -> ()
      return %b : tensor<2xi32>
    }""")
    given, seen = np.int32([1, 2]), []
    externals = {"spoil": lambda array: seen.append(array.tolist()) or array.fill(0)}
    (result,) = run_watching_memory(module, [given], externals)
    assert (given.tolist(), result.tolist(), seen) == ([1, 2], [2, 4], [[1, 2], [2, 4]])


def test_a_tensor_may_be_the_array_of_a_memref():
    module = bufferized("""
    func.func @entry(%a: tensor<2xi32>, %m: memref<2xi32>, %i: index, %k: i32) -> tensor<2xi32> {
      memref.store %k, %m[%i] : memref<2xi32>
      return %a : tensor<2xi32>
    }""")
    array = np.int32([1, 2])
    (result,) = run_watching_memory(module, [array, array, 0, 7])
    assert (result.tolist(), array.tolist()) == ([1, 2], [7, 2])


def test_a_long_chain_of_calls_without_function_boundaries():
    step = (
        "%t{0} = arith.addi %x, %r{1} : !t %r{0} = func.call @first(%r{1}, %t{0}) : (!t, !t) -> !t"
    )
    module = bufferized(
        f"""!t = tensor<2xi32>
        func.func @first(%a: !t, %b: !t) -> !t {{ return %b : !t }}
        func.func @entry(%x: !t, %r0: !t) -> !t {{
          {" ".join(step.format(n + 1, n) for n in range(12))}
          return %r12 : !t
        }}""",
        "one-shot-bufferize",
    )
    assert xdsl_ext.function(module, "entry")(*np.int32([[1, 2], [0, 5]])).tolist() == [12, 29]


# Each body fails when `%a` has 4 elements and `%n` is 5.
FAILING = {
    "slice of an empty tensor": """
      %e = tensor.empty() : tensor<4xi32>
      %s = tensor.extract_slice %e[%n] [2] [1] : tensor<4xi32> to tensor<2xi32> // here
      %f = linalg.fill ins(%k : i32) outs(%s : tensor<2xi32>) -> tensor<2xi32>
      %r = tensor.cast %f : tensor<2xi32> to tensor<?xi32>""",
    "tile computed in its destination": """
      %t = tensor.splat %k : tensor<2xi32>
      %r = tensor.insert_slice %t into %a[%n] [2] [1] : tensor<2xi32> into tensor<?xi32> // here""",
    "empty tensor of another shape inserted": """
      %e = tensor.empty(%n) : tensor<?xi32>
      %r = tensor.insert_slice %e into %a[0] [%c1] [1] : tensor<?xi32> into tensor<?xi32> // here""",
    "tile of another shape": """
      %t = tensor.splat %k[%n] : tensor<?xi32>
      %r = tensor.insert_slice %t into %a[0] [%c1] [1] : tensor<?xi32> into tensor<?xi32> // here""",
    "destination of another shape": """
      %b = arith.addi %a, %a : tensor<?xi32>
      %e = tensor.empty(%n) : tensor<?xi32>
      %r = linalg.copy ins(%b : tensor<?xi32>) outs(%e : tensor<?xi32>) -> tensor<?xi32> // here""",
    "operands of two shapes": """
      %t = tensor.splat %k[%n] : tensor<?xi32>
      %r = arith.addi %t, %a : tensor<?xi32> // here""",
    "negative size": """
      %m = arith.subi %c1, %n : index
      %e = tensor.empty(%m) : tensor<?xi32> // here
      %r = linalg.fill ins(%k : i32) outs(%e : tensor<?xi32>) -> tensor<?xi32>""",
    "cast of an empty tensor": """
      %e = tensor.empty(%n) : tensor<?xi32>
      %s = tensor.cast %e : tensor<?xi32> to tensor<4xi32> // here
      %f = linalg.fill ins(%k : i32) outs(%s : tensor<4xi32>) -> tensor<4xi32>
      %r = tensor.cast %f : tensor<4xi32> to tensor<?xi32>""",
    "concatenation that is too short": """
      %s = tensor.concat dim(0) %a, %a : (tensor<?xi32>, tensor<?xi32>) -> tensor<9xi32> // here
      %r = tensor.cast %s : tensor<9xi32> to tensor<?xi32>""",
    "padding that is too short": """
      %s = tensor.pad %a low[%c1] high[0] { ^bb0(%i: index): tensor.yield %k : i32 } : tensor<?xi32> to tensor<9xi32> // here
      %r = tensor.cast %s : tensor<9xi32> to tensor<?xi32>""",
    "negative padding": """
      %m = arith.subi %c1, %n : index
      %r = tensor.pad %a low[%n] high[%m] { ^bb0(%i: index): tensor.yield %k : i32 } : tensor<?xi32> to tensor<?xi32> // here""",
    "element out of bounds": """
      %r = tensor.insert %k into %a[%n] : tensor<?xi32> // here""",
}


@pytest.mark.parametrize("name", FAILING)
def test_an_error_stays_at_its_op(name):
    text = f"""func.func @entry(%a: tensor<?xi32>, %n: index, %k: i32) -> tensor<?xi32> {{
      %c1 = arith.constant 1 : index {FAILING[name]}
      return %r : tensor<?xi32>
    }}"""
    line = 1 + text[: text.index("// here")].count("\n")
    for module in (xdsl_ext.parse(text), bufferized(text)):
        with pytest.raises(xdsl_ext.DiagnosticError, match=f"^<input>:{line}:"):
            xdsl_ext.function(module, "entry")(np.arange(4, dtype=np.int32), 5, 7)


def test_a_refusal_changes_nothing():
    module = xdsl_ext.parse(
        """func.func @fine(%a: tensor<2xi32>) -> tensor<2xi32> { return %a : tensor<2xi32> }
        func.func @entry(%a: tensor<2xi32>) { "some.op"(%a) : (tensor<2xi32>) -> () return }""",
        allow_unregistered=True,
    )
    before = str(module)
    with pytest.raises(Refusal, match=r"some\.op"):
        bufferize(module, Options(function_boundaries=True))
    assert str(module) == before


@pytest.mark.parametrize(
    "option", ["function-boundary-type-conversion=infer-layout-map", "buffer-alignment=3"]
)
def test_options_that_cannot_be_honoured(option):
    with pytest.raises(xdsl_ext.DiagnosticError, match=r"identity-layout-map|power of 2"):
        bufferized("", f"one-shot-bufferize{{{option}}}")
