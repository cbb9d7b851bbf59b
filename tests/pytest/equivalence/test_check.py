"""`check` says agree, differ or cannot tell, and never the first without evidence."""

from dataclasses import dataclass

import numpy as np
import pytest
from xdsl.dialects.builtin import FloatAttr, ModuleOp, f32
from xdsl.passes import ModulePass

from tests.pytest.equivalence.versions import against, assert_cannot_tell, elementwise
from xdsl_ext import DiagnosticError, Verdict, check, parse
from xdsl_ext.driver.context import installed

SCALE = """
func.func @f(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c = arith.constant 2.0 : f32
  %y = linalg.map ins(%x : tensor<?x?xf32>) outs(%x : tensor<?x?xf32>) (%a: f32, %o: f32) {
    %r = arith.mulf %a, %c : f32
    linalg.yield %r : f32
  }
  return %y : tensor<?x?xf32>
}
"""

STORE = """
memref.global "private" @count : memref<i32> = dense<0>
func.func @f(%m: memref<8xi32>, %k: i32) {
  %g = memref.get_global @count : memref<i32>
  %one = arith.constant 1 : i32
  affine.store %one, %g[] : memref<i32>
  affine.for %i = 0 to 8 {
    %a = affine.load %m[%i] : memref<8xi32>
    %b = arith.addi %a, %k : i32
    affine.store %b, %m[%i] : memref<8xi32>
  }
  vector.print %k : i32
  return
}
"""

SUM = """
func.func @f(%x: tensor<8xf32>) -> tensor<f32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<f32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<f32>) -> tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<8xf32>) outs(%init : tensor<f32>) dimensions = [0]
  return %sum : tensor<f32>
}
"""

FORALL = """
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = scf.forall (%i) in (4) shared_outs(%out = %x) -> tensor<4xf32> {
    %one = tensor.extract_slice %x[0] [1] [1] : tensor<4xf32> to tensor<1xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %one into %out[%i] [1] [1] : tensor<1xf32> into tensor<4xf32>
    }
  }
  return %y : tensor<4xf32>
}
"""


@pytest.mark.parametrize("text", [SCALE, STORE, SUM, FORALL])
def test_agreement_leaves_the_module_alone(text):
    module = parse(text)
    before = str(module)
    report = check(module, "canonicalize,cse")
    assert report
    assert (report.verdict, report.step, str(module)) == (Verdict.AGREE, None, before)


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (SCALE, "2.0", "2.01", "result 0 at [0, 0] was "),
        (SCALE, "arith.mulf %a, %c : f32", "arith.addf %a, %c : f32", "(143 of 143 elements)"),
        (
            SCALE,
            "%r = arith.mulf %a,",
            "%p = math.absf %a : f32\n%r = arith.mulf %p,",
            "wide values",
        ),
        (STORE, "0 to 8", "0 to 7", "argument 0 at [7] was "),
        (STORE, "0 to 8", "0 to 9", "it now fails:\n<input>:8:"),
        (STORE, "constant 1 ", "constant 2 ", "global @count was 1, is now 2"),
        (STORE, "print %k", "print %one", "printed integers at [0] was 7, is now 1"),
        (SUM, "outs(%init", "outs(%empty", "now depends on uninitialised memory"),
        (FORALL, "%out[%i]", "%out[0]", "parallel iterations now race"),
    ],
)
def test_differences(text, old, new, message):
    report = against(text, old, new)
    assert not report
    assert report.verdict is Verdict.DIFFER
    assert message in str(report)


def test_tolerance_can_be_set():
    assert against(SCALE, "2.0", "2.0000003")
    assert not against(SCALE, "2.0", "2.0000003", rtol=0)
    assert not against(SCALE, "2.0", "2.01", rtol=0.001)
    assert against(SCALE, "2.0", "2.01", rtol=0.01)
    assert against(SCALE, "2.0", "2.01", atol=0.1)


def test_tolerance_does_not_swallow_small_outputs():
    assert not against(SCALE.replace("2.0", "1.0e-9"), "1.0e-9", "2.0e-9")


def test_what_the_original_leaves_undefined_may_change():
    partial = """
    func.func @f(%x: f32) -> tensor<2xf32> {
      %zero = arith.constant 0 : index
      %t = tensor.empty() : tensor<2xf32>
      %r = tensor.insert %x into %t[%zero] : tensor<2xf32>
      return %r : tensor<2xf32>
    }"""
    report = against(partial, "tensor.empty()", "arith.constant dense<5.0>")
    assert "result 0: agrees with the same bits" in str(report)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "no public function"),
        ("func.func @f() { return }", "computes no output"),
        ("func.func @f(%m: memref<4xf32>) { return }", "computes no output"),
        (
            "func.func @f(%x: tensor<0xf32>) -> tensor<0xf32> { return %x : tensor<0xf32> }",
            "no output",
        ),
        (SUM.replace("outs(%init", "outs(%empty"), "computes no output"),
        (SCALE.replace("2.0", "0x7FC00000"), "computes no output"),
        (FORALL.replace("%out[%i]", "%out[0]"), "the original cannot be run"),
        (STORE.replace("0 to 8", "0 to 9"), "out of bounds"),
        (SCALE.replace("arith.mulf %a, %c : f32", '"demo.op"() : () -> f32'), "demo.op"),
        (
            "func.func private @g()\n"
            "func.func @f() -> (() -> ()) { %g = func.constant @g : () -> ()\nreturn %g : () -> () }",
            "not made of numbers",
        ),
        ("func.func @f(%x: tensor<*xf32>) { return }", "unranked"),
        ("func.func @f(%x: tensor<99999x99999xf32>) { return }", "past the limit"),
        (SCALE + "func.func @g() { return }", "@g: cannot tell"),
    ],
)
def test_no_agreement_without_evidence(text, reason):
    report = check(parse(text, True), "cse")
    assert not report
    assert report.verdict is Verdict.UNKNOWN
    assert reason in str(report)


@pytest.mark.parametrize(
    ("old", "new"),
    [("@f", "@g"), ("arith.mulf %a, %c : f32", '"demo.op"() : () -> f32'), ("f32", "f64")],
)
def test_another_version_that_cannot_be_run_is_not_a_difference(old, new):
    assert against(SCALE, old, new).verdict is Verdict.UNKNOWN


def test_a_failing_pipeline_cannot_be_judged():
    assert "the pipeline fails" in str(check(parse(SCALE), "transform-interpreter"))


def test_sizes_grow_until_a_loop_runs():
    late = STORE.replace("%k: i32", "%k: i32, %n: index").replace("0 to 8", "10 to %n")
    late = late.replace("8x", "?x").replace("vector.print", "//").replace("affine.store %one", "//")
    assert not against(
        late.replace('memref.global "private"', "//").replace("%g =", "//"), "addi", "subi"
    )


def test_entry_inputs_and_externals():
    text = SCALE + "func.func private @h(f32) -> f32\n"
    text += "func.func @g(%x: f32) -> f32 { %y = call @h(%x) : (f32) -> f32\n return %y : f32 }"
    assert against(text, "2.0", "3.0", entry="g", externals={"h": lambda x: x + 1})
    assert against(text, "2.0", "3.0", entry="f", inputs=[np.zeros((2, 2), np.float32)])
    with pytest.raises(DiagnosticError, match="inputs are for one function"):
        against(text, "2.0", "3.0", inputs=[1.0])
    with pytest.raises(DiagnosticError, match="no function @k with a body; there is: @f, @g"):
        against(text, "2.0", "3.0", entry="k")


def test_functions_in_nested_modules():
    report = against(f"module {{ {SUM} }} module {{ {SCALE} }}", "2.0", "3.0")
    assert [finding.verdict for finding in report.findings] == [Verdict.AGREE, Verdict.DIFFER]


@dataclass(frozen=True)
class Triple(ModulePass):
    name = "triple"

    def apply(self, ctx, op):
        for constant in (o for o in op.walk() if o.name == "arith.constant"):
            constant.properties["value"] = FloatAttr(3.0, f32)


def test_the_wrong_pass_is_named_with_its_diff(monkeypatch):
    monkeypatch.setitem(installed().all_passes, "triple", lambda: Triple)
    report = check(parse(SCALE), "cse,triple,canonicalize")
    assert (report.step.pass_name, report.step.op) == ("triple", None)
    assert not report.notes
    assert "-    %c = arith.constant 2.000000e+00 : f32\n+    %c = arith.constant 3." in str(report)


def test_a_pipeline_that_changes_nothing_is_noted():
    note = "note: the pipeline changed nothing"
    assert note in str(check(parse(SCALE), "cse"))
    assert note not in str(check(parse(SUM), "linalg-generalize-named-ops"))


def test_each_output_has_a_verdict():
    text = """
    func.func @f(%x: tensor<4xf32>, %m: memref<2xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
      %e = tensor.empty() : tensor<4xf32>
      %a = arith.negf %x : tensor<4xf32>
      %b = arith.addf %x, %e : tensor<4xf32>
      return %a, %b : tensor<4xf32>, tensor<4xf32>
    }"""
    report = against(text, "addf", "subf")
    assert_cannot_tell(report, "result 1: cannot tell: the original leaves all of it undefined")
    assert "result 0: agrees with the same bits" in str(report)
    assert "argument 1: neither version writes it" in str(report)
    outputs = against(text.replace("%e :", "%x :"), "addf", "subf").findings[0].outputs
    assert [each.verdict for each in outputs.values()] == [0, Verdict.DIFFER, 0]


@pytest.mark.parametrize("last", ["math.tanh %s", "math.exp %s", "arith.minimumf %s, %six"])
def test_a_saturated_output_is_no_evidence(last):
    body = f"%q = arith.mulf %x, %x : T\n%s = arith.addf %q, %c : T\n%r = {last} : T"
    text = elementwise("tensor<8xf32>", body, c=1000.0, six=6.0)
    assert_cannot_tell(against(text, "1000.0", "2000.0"), "result 0: cannot tell: it is saturated")


@pytest.mark.parametrize("value", [0.0, "0xFF800000"])
def test_a_constant_output_is_evidence(value):
    assert check(parse(elementwise("tensor<8xf32>", "%e = math.exp %x : T", r=value)), "dce")


def test_a_check_clones_once_unless_it_must_measure_rounding(monkeypatch):
    clones, clone = [], ModuleOp.clone
    monkeypatch.setattr(ModuleOp, "clone", lambda op, *a: clones.append(op) or clone(op, *a))
    assert check(parse(SUM), "linalg-generalize-named-ops")
    assert len(clones) == 1
