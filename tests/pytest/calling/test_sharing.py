"""One function in several processes, and in several threads."""

import operator
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, result_def

import xdsl_ext
from xdsl_ext import extend

on_both = pytest.mark.parametrize("engine", ["numpy", "native"])


def copy_of(function):
    return pickle.loads(pickle.dumps(function))


@on_both
def test_a_copy_has_the_weights_of_the_module_as_it_was(engine):
    module = xdsl_ext.parse(
        """func.func @f(%i: index) -> (i8, f32) attributes {note = #my.note<"x">} {
          %w = arith.constant dense_resource<shared> : tensor<2xi8>
          %e = arith.constant dense_resource<__elided__> : tensor<2xf32>
          %a = tensor.extract %w[%i] : tensor<2xi8>
          %b = tensor.extract %e[%i] : tensor<2xf32>
          return %a, %b : i8, f32
        }
        {-# dialect_resources: {builtin: {shared: "0x010000000507"}} #-}""",
        True,
        name="model.mlir",
    )
    f = xdsl_ext.function(module, "f", engine=engine, stand_ins=True)
    module.ops.first.detach()
    g = copy_of(copy_of(f))
    assert g(1) == f(1) and g(1)[0] == 7
    assert copy_of(f) is copy_of(f)
    with pytest.raises(xdsl_ext.DiagnosticError, match=r"^model\.mlir:4:16: error"):
        g(2)


@on_both
def test_a_copy_starts_from_the_globals_and_has_its_own(engine):
    module = xdsl_ext.parse("""memref.global @total : memref<i32> = dense<0>
      func.func private @add(i32, i32) -> i32
      func.func @f(%x: i32) -> i32 {
        %m = memref.get_global @total : memref<i32>
        %old = memref.load %m[] : memref<i32>
        %new = call @add(%old, %x) : (i32, i32) -> i32
        memref.store %new, %m[] : memref<i32>
        return %new : i32
      }""")
    f = xdsl_ext.function(module, "f", engine=engine, externals={"add": operator.add})
    f(5)
    g, h = copy_of(f), copy_of(f)
    assert (g(1), g(1), h(10), f(100)) == (6, 7, 15, 105)


def test_a_long_function_pickles():
    sums = "".join(f"%v{n + 1} = arith.addi %v{n}, %v0 : i32\n" for n in range(500))
    module = xdsl_ext.parse(f"func.func @f(%v0: i32) -> i32 {{ {sums} return %v500 : i32 }}")
    assert copy_of(xdsl_ext.function(module, "f"))(2) == 1002


@irdl_op_definition
class TwiceOp(IRDLOperation):
    name = "sharing.twice"
    x = operand_def()
    y = result_def()


def test_a_dialect_that_is_not_installed_goes_along():
    extend.numpy_rule(TwiceOp)(lambda op, x: x + x)
    module = xdsl_ext.parse(
        'func.func @f(%x: f32) -> f32 { %y = "sharing.twice"(%x) : (f32) -> f32  return %y : f32 }',
        dialects=[Dialect("sharing", [TwiceOp])],
    )
    assert copy_of(xdsl_ext.function(module, "f"))(1.5) == 3


def test_a_thread_goes_on_deep_in_calls_while_another_returns():
    """Each is 600 calls deep at once, and the first to start is the first to end."""
    module = xdsl_ext.parse("""func.func private @bottom(i32)
      func.func @down(%n: i32, %who: i32) -> i32 {
        %one = arith.constant 1 : i32
        %more = arith.cmpi sge, %n, %one : i32
        %r = scf.if %more -> i32 {
          %less = arith.subi %n, %one : i32
          %below = func.call @down(%less, %who) : (i32, i32) -> i32
          %sum = arith.addi %below, %one : i32
          scf.yield %sum : i32
        } else {
          func.call @bottom(%who) : (i32) -> ()
          scf.yield %n : i32
        }
        return %r : i32
      }""")
    arrived, go = ([threading.Event(), threading.Event()] for _ in range(2))

    def bottom(who):
        arrived[who].set()
        go[who].wait(60)

    f, limit = (
        xdsl_ext.function(module, "down", externals={"bottom": bottom}),
        sys.getrecursionlimit(),
    )
    with ThreadPoolExecutor(2) as pool:
        jobs = []
        for who in range(2):
            jobs.append(pool.submit(f, 600, np.int32(who)))
            arrived[who].wait(60)
        for who in range(2):
            go[who].set()
            assert jobs[who].result() == 600
    assert sys.getrecursionlimit() == limit
