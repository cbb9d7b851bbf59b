"""What counts as a program's behaviour, beside its results."""

from dataclasses import dataclass

import numpy as np
import pytest
from xdsl.passes import ModulePass

from tests.pytest.equivalence.versions import against, assert_cannot_tell, assert_differs
from xdsl_ext import check, parse
from xdsl_ext.driver.context import installed

CALLS = """
func.func private @log(f32)
func.func private @dump(memref<2xf32>)
func.func private @next(f32) -> f32
func.func @f(%x: f32, %m: memref<2xf32>) -> f32 {
  %y = arith.negf %x : f32
  call @log(%x) : (f32) -> ()
  call @log(%y) : (f32) -> ()
  // MORE
  return %y : f32
}"""


@pytest.mark.parametrize("externals", [None, {"log": lambda x: None}])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("call @log(%y)", "//", "the original calls @log(float32), but the other version returns"),
        ("@log(%y)", "@log(%x)", "argument 0 of the calls to @log at [1] was"),
        ("// MORE", "call @dump(%m) : (memref<2xf32>) -> ()", "calls @dump(2xfloat32)"),
        ("call @log(%y) : (f32) -> ()", "scf.forall (%i) in (1) { func.call @log(%y) : (f32) -> () }", "parallel"),
    ],
)  # fmt: skip
def test_external_calls_are_compared(old, new, message, externals):
    assert_differs(against(CALLS, old, new, externals=externals), message)
    assert against(CALLS, "// MORE", "", externals=externals)


def test_a_buffer_is_compared_as_the_call_sees_it():
    store, call = (
        "affine.store %x, %m[0] : memref<2xf32>\n",
        "call @dump(%m) : (memref<2xf32>) -> ()\n",
    )
    assert_differs(against(CALLS.replace("// MORE", store + call), store + call, call + store))


def test_guessed_results_can_show_a_difference_but_no_agreement():
    text = CALLS.replace("// MORE", "%z = call @next(%x) : (f32) -> f32")
    assert_differs(against(text, "@next(%x)", "@next(%y)"))
    assert_cannot_tell(against(text, "%z", "%w"), "needs an external function for @next")
    assert against(text, "%z", "%w", externals={"next": lambda x: x})
    assert against(text, "%z", "%w", externals={"next": lambda x: 1 / int(x > 0)})


PRINTS = """
func.func private @rtclock() -> f64
func.func private @printMemrefI64(memref<*xi64>)
func.func @f() {
  %c = arith.constant 100000000000000001 : i64
  %x = arith.constant 1.0000001 : f32
  %m = memref.alloc() : memref<2000xi64>
  linalg.fill ins(%c : i64) outs(%m : memref<2000xi64>)
  %u = memref.cast %m : memref<2000xi64> to memref<*xi64>
  vector.print str "step 1"
  vector.print %x : f32
  %t = call @rtclock() : () -> f64
  vector.print %t : f64
  call @printMemrefI64(%u) : (memref<*xi64>) -> ()
  return
}"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("100000000000000001", "100000000000000002"),
        ("1.0000001", "1.0"),
        ("step 1", "step 2"),
        ("%u =", "%z = arith.constant 0 : i64\naffine.store %z, %m[1000] : memref<2000xi64>\n%u ="),
    ],
)
def test_prints_are_compared_by_value(old, new):
    assert_differs(against(PRINTS, old, new))


def test_printing_the_time_is_no_difference(capsys):
    assert against(PRINTS, "%t", "%time")
    assert not capsys.readouterr().out


GLOBAL = """
memref.global "private" @state : memref<i32> = dense<0> // STATE
memref.global "private" @unused : memref<i32> = dense<0>
memref.global @exported : memref<i32> = dense<0>
func.func @f(%x: i32) -> i32 {
  %g = memref.get_global @state : memref<i32> // STATE
  %old = affine.load %g[] : memref<i32> // STATE
  %new = arith.addi %old, %x : i32 // STATE
  affine.store %new, %g[] : memref<i32> // STATE
  return %x : i32
}"""


def test_globals_are_compared():
    without = "\n".join(line for line in GLOBAL.splitlines() if "STATE" not in line)
    assert_differs(check(parse(GLOBAL), against=parse(without)), "global @state is gone")
    assert_differs(against(GLOBAL, "memref.global @exported", "//"), "global @exported is gone")
    assert_differs(against(GLOBAL, "store %new", "store %x"), "global @state was")
    assert against(GLOBAL, 'memref.global "private" @unused', "//")


REVERSE = """
func.func @f(%a: memref<8xi32>, %b: memref<8xi32>) {
  %t = memref.alloc() : memref<8xi32>
  memref.copy %a, %t : memref<8xi32> to memref<8xi32>
  affine.for %i = 0 to 8 {
    %v = affine.load %t[7 - %i] : memref<8xi32>
    affine.store %v, %b[%i] : memref<8xi32>
  }
  return
}"""
MEMORY = np.arange(16, dtype=np.int32)


@pytest.mark.parametrize("second", [MEMORY[:8], MEMORY[4:12], MEMORY[::2], MEMORY[7::-1][::-1]])
def test_inputs_that_overlap_go_on_overlapping(second):
    inputs = [MEMORY[:8], second]
    assert_differs(against(REVERSE, "load %t", "load %a", inputs=inputs))
    marked = REVERSE.replace("load %t", "load %a").replace("i32>, %b", "i32> {llvm.noalias}, %b")
    assert_cannot_tell(check(parse(REVERSE), against=parse(marked), inputs=inputs), "llvm.noalias")
    assert check(parse(REVERSE), against=parse(marked), inputs=[MEMORY[:8], MEMORY[8:]])
    assert MEMORY.tolist() == list(range(16))


@dataclass(frozen=True)
class SkipTheCopy(ModulePass):
    name = "skip-the-copy"
    mark: bool = False

    def apply(self, ctx, op):
        text = REVERSE.replace("load %t", "load %a")
        text = text.replace("i32>, %b", "i32> {llvm.noalias}, %b") if self.mark else text
        op.body.block.erase_op(op.body.block.first_op)
        parse(text).body.move_blocks(op.body)
        op.body.erase_block(0)


def test_a_pipeline_must_say_that_it_needs_distinct_arguments(monkeypatch):
    monkeypatch.setitem(installed().all_passes, SkipTheCopy.name, lambda: SkipTheCopy)
    assert_differs(check(parse(REVERSE), "skip-the-copy"), "one array as arguments 0 and 1")
    assert check(parse(REVERSE), "skip-the-copy{mark=true}")


TENSOR = """
func.func @f(%x: tensor<?xf32>, %y: tensor<?xf32> MARK) -> tensor<?xf32> {
  %r = linalg.add ins(%x, %y : tensor<?xf32>, tensor<?xf32>) outs(%y : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}"""
IN_PLACE = """
func.func @f(%x: memref<?xf32>, %y: memref<?xf32>) -> memref<?xf32> {
  linalg.add ins(%x, %y : memref<?xf32>, memref<?xf32>) outs(%y : memref<?xf32>)
  return %y : memref<?xf32>
}"""
COPYING = IN_PLACE.replace("%y: ", "%z: ").replace(
    "linalg.add", "%y = bufferization.clone %z : memref<?xf32> to memref<?xf32>\nlinalg.add"
)


def test_a_bufferised_function_writes_only_the_tensors_that_are_writable():
    def tensor(mark=""):
        return parse(TENSOR.replace("MARK", mark and f"{{bufferization.writable = {mark}}}"))

    assert check(tensor(), against=parse(COPYING))
    assert check(tensor("true"), against=parse(IN_PLACE))
    for mark in ("", "false"):
        assert_differs(check(tensor(mark), against=parse(IN_PLACE)), "argument 1 at [0] was")
    assert_differs(check(tensor(), against=parse(COPYING.replace("add", "sub"))), "result 0")
    failing = COPYING.replace("return", "memref.dealloc %y : memref<?xf32>\nreturn")
    assert_differs(check(tensor(), against=parse(failing)), "it now fails")
    x = np.arange(9, dtype=np.float32)
    assert check(tensor("true"), against=parse(IN_PLACE), inputs=[x[:-1], x[1:]])


ELIDED = """
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %unused = arith.constant dense_resource<__elided__> : tensor<4xf32>
  %w = arith.constant dense_resource<__elided__> : tensor<4xf32>
  %b = arith.constant dense_resource<__elided__> : tensor<4xf32>
  %m = arith.mulf %x, %w : tensor<4xf32>
  %r = arith.addf %m, %b : tensor<4xf32>
  return %r : tensor<4xf32>
}"""


def test_each_elided_constant_has_its_own_stand_in():
    assert_differs(against(ELIDED, "%m, %b", "%m, %w"))
    report = check(module := parse(ELIDED), "canonicalize,cse")
    assert report
    assert "seeded values stand in for 3 elided" in str(report)
    assert str(module) == str(parse(ELIDED))
    assert_cannot_tell(against(ELIDED, "%unused", "//"), "cannot be paired")
