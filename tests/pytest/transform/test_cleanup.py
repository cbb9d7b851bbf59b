"""CSE, DCE, LICM, patterns and passes keep the values, and fail where they must."""

import itertools

import pytest

from tests.helpers import assert_keeps_values
from tests.pytest.transform.schedules import PAYLOAD, expect, payload_of, schedule

CANONICALIZE = "transform.apply_patterns to %f { transform.apply_patterns.canonicalization }"
STEPS = [
    "transform.apply_cse to %f : !op",
    "transform.apply_dce to %f : !op",
    "%loops = FIND scf.for\ntransform.apply_licm to %loops : !op",
    f"{CANONICALIZE} {{apply_cse}} : !op",
    '%g = transform.apply_registered_pass "loop-invariant-code-motion" to %f : (!op) -> !op',
]


def rounded(name, type):
    return f"""{name} = linalg.map ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>) (%in: f32, %out: f32) {{
      %narrow = arith.truncf %in : f32 to {type}
      %wide = arith.extf %narrow : {type} to f32
      linalg.yield %wide : f32
    }}"""


PROGRAMS = {
    "regions that differ in their types": f"""
    func.func @f(%t: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {{
      {rounded("%a", "f16")}
      {rounded("%b", "bf16")}
      return %a, %b : tensor<4xf32>, tensor<4xf32>
    }}""",
    "reads around a write through a view": """
    func.func @f(%m: memref<4xf32>, %x: f32) -> (f32, f32) {
      %c0 = arith.constant 0 : index
      %view = memref.cast %m : memref<4xf32> to memref<?xf32>
      %a = memref.load %m[%c0] : memref<4xf32>
      linalg.fill ins(%x : f32) outs(%view : memref<?xf32>)
      %b = memref.load %m[%c0] : memref<4xf32>
      return %a, %b : f32, f32
    }""",
    "a read that a loop overwrites, and two allocations": """
    func.func @f(%x: f32) -> f32 {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %m = memref.alloca() : memref<f32>
      %k = memref.alloca() : memref<f32>
      memref.store %x, %m[] : memref<f32>
      %first = memref.load %m[] : memref<f32>
      scf.for %i = %c0 to %c3 step %c1 {
        %old = memref.load %m[] : memref<f32>
        %new = arith.addf %old, %first : f32
        memref.store %new, %m[] : memref<f32>
        memref.store %old, %k[] : memref<f32>
      }
      %r = memref.load %m[] : memref<f32>
      return %r : f32
    }""",
    "ops that would fail in a loop that does not run": """
    func.func @f(%t: tensor<4xindex>) -> index {
      %c0 = arith.constant 0 : index
      %c9 = arith.constant 9 : index
      %r = scf.for %i = %c9 to %c0 step %c9 iter_args(%acc = %c9) -> index {
        %e = tensor.extract %t[%c9] : tensor<4xindex>
        %d = arith.divui %e, %c0 : index
        %a = affine.apply affine_map<()[s, t] -> (s floordiv t)>()[%c9, %c0]
        %zero = arith.constant 0 : i32
        %minus = arith.constant -1 : i32
        %power = math.ipowi %zero, %minus : i32
        %p = arith.index_cast %power : i32 to index
        %sum = affine.apply affine_map<()[s, t, u] -> (s + t + u)>()[%d, %a, %p]
        scf.yield %sum : index
      }
      return %r : index
    }""",
    "indices of nested structured ops": """
    func.func @f(%t: tensor<4xindex>) -> tensor<4xindex> {
      %c2 = arith.constant 2 : index
      %r = linalg.map outs(%t : tensor<4xindex>) (%outer: index) {
        %i = linalg.index 0 : index
        %s = linalg.map outs(%t : tensor<4xindex>) (%inner: index) {
          %j = linalg.index 0 : index
          linalg.yield %j : index
        }
        %e = tensor.extract %s[%c2] : tensor<4xindex>
        %sum = arith.addi %e, %i : index
        linalg.yield %sum : index
      }
      return %r : tensor<4xindex>
    }""",
    "a cycle of empty blocks": """
    func.func @f(%x: i32) -> i32 {
      %never = arith.constant 123456 : i32
      %stuck = arith.cmpi eq, %x, %never : i32
      cf.cond_br %stuck, ^a, ^last
    ^a:
      cf.br ^b
    ^b:
      cf.br ^a
    ^exit:
      return %x : i32
    ^last:
      cf.cond_br %stuck, ^b, ^exit
    }""",
    "signed zeros, overflow and comparisons of tensors": """
    func.func @f(%t: tensor<4xi32>) -> (f32, f32, f32, tensor<4xi1>) {
      %one = arith.constant 1.0 : f32
      %plus = arith.constant 0.0 : f32
      %minus = arith.constant -0.0 : f32
      %huge = arith.constant 3.0e38 : f32
      %a = arith.divf %one, %plus : f32
      %b = arith.divf %one, %minus : f32
      %c = arith.mulf %huge, %huge : f32
      %same = arith.cmpi eq, %t, %t : tensor<4xi32>
      return %a, %b, %c, %same : f32, f32, f32, tensor<4xi1>
    }""",
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_values_are_kept(program):
    for step in STEPS:
        text = schedule(f"%f = FIND func.func\n{step}", PROGRAMS[program])
        assert_keeps_values(text, "transform-interpreter", exact=True)


MASKED = """
func.func @f(%x: f32) -> (f32, f32) {
  %v = vector.broadcast %x : f32 to vector<4xf32>
  %mask = vector.constant_mask [2] : vector<4xi1>
  %all = vector.reduction <add>, %v : vector<4xf32> into f32
  %some = vector.mask %mask {
    vector.reduction <add>, %v : vector<4xf32> into f32
  } : vector<4xi1> -> f32
  return %all, %some : f32, f32
}"""


def test_an_op_with_a_mask_is_not_the_op_without():
    module = expect(schedule("%f = FIND func.func\ntransform.apply_cse to %f : !op", MASKED))
    assert payload_of(module) == payload_of(expect(MASKED))


BINARY = "addi subi muli andi ori xori divsi divui ceildivsi ceildivui floordivsi remsi remui"
OPERATIONS = [
    *((f"arith.{name} {{}}, {{}} : i8", "i8") for name in BINARY.split()),
    *((f"arith.{m}{s} {{}}, {{}} : i8", "i8") for m in ("min", "max") for s in ("si", "ui")),
    *((f"arith.cmpi {p}, {{}}, {{}} : i8", "i1") for p in ("eq", "ne", "slt", "sge", "ule", "ugt")),
    *((f"arith.{name} {{}} : i8 to i32", "i32") for name in ("extsi", "extui")),
    ("arith.index_cast {} : i8 to index", "index"),
    ("arith.trunci {} : i8 to i1", "i1"),
]


def test_folded_integers_are_those_computed():
    numbers = (-127, -7, 2, 127)
    cases = list(itertools.product(OPERATIONS, range(4), range(4)))
    lines = [f"%c{n} = arith.constant {number} : i8" for n, number in enumerate(numbers)]
    lines += [f"%r{n} = {op.format(f'%c{a}', f'%c{b}')}" for n, ((op, _), a, b) in enumerate(cases)]
    types = ", ".join(type for (_, type), _, _ in cases)
    lines.append(f"return {', '.join(f'%r{n}' for n in range(len(cases)))} : {types}")
    payload = f"func.func @f() -> ({types}) {{\n" + "\n".join(lines) + "\n}"
    text = schedule(f"%f = FIND func.func\n{CANONICALIZE} : !op", payload)
    function = assert_keeps_values(text, "transform-interpreter", exact=True).body.block.first_op
    assert {op.name for op in function.body.ops} == {"arith.constant", "func.return"}


CONSTANTS = """
func.func @f() -> (i32, i32) { // CLAIM
  %a = arith.constant 1 : i32
  %b = arith.constant 1 : i32
  %dead = arith.muli %a, %b : i32
  %c = arith.addi %a, %b : i32
  return %c, %b : i32, i32
}"""


@pytest.mark.parametrize(
    "body",
    [
        """%ones = FIND arith.constant
        %dead = FIND arith.muli
        transform.apply_cse to %f : !op
        COUNT %ones // remark: 2 : i64
        %one = transform.merge_handles deduplicate %ones : !op
        COUNT %one // remark: 1 : i64
        COUNT %dead // remark: 0 : i64""",
        f"""%add = FIND arith.addi
        {CANONICALIZE} : !op
        transform.match.operation_name %add ["arith.constant"] : !op""",
        "transform.apply_cse to %root : !op // error: cannot apply transform to itself",
        "transform.apply_dce to %root : !op // error: cannot apply transform to itself",
        "transform.apply_patterns to %root {} : !op // error: cannot apply transform to itself",
        "transform.apply_licm to %f : !op // error: transform applied to the wrong op kind",
        """%g = transform.apply_registered_pass "canonicalize" with options = {"top-down" = false} to %f : (!op) -> !op
        %adds = FIND arith.addi in %g
        COUNT %adds // remark: 0 : i64
        COUNT %f // error: invalidated""",
        """%none = FIND none.such
        %g = transform.apply_registered_pass "nonesuch" to %none : (!op) -> !op // error: unknown pass or pass pipeline: nonesuch""",
        '%g = transform.apply_registered_pass "cse" with options = {"a" = 1} to %f : (!op) -> !op // error: failed to add pass | error: a',
    ],
)
def test_handles_and_failures(check, body):
    check(schedule("%f = FIND func.func\n" + body, CONSTANTS))


def test_patterns_that_do_not_converge(check):
    payload = CONSTANTS.replace("CLAIM", "error: greedy pattern application failed")
    check(schedule(f"%f = FIND func.func\n{CANONICALIZE} {{max_iterations = 1}} : !op", payload))


def test_a_pass_needs_an_isolated_op(check):
    payload = PAYLOAD.replace("%y : i32", "%y : i32 // error: not marked as 'IsolatedFromAbove'")
    body = """%add = FIND arith.addi
    %g = transform.apply_registered_pass "cse" to %add : (!op) -> !op // error: pass pipeline failed"""
    check(schedule(body, payload))


SCOPED = """
func.func private @g(%x: i32) -> i32 {
  %r = scf.scope %x : (i32) -> i32 {
  ^bb0(%y: i32):
    scf.yield %y : i32
  }
  return %r : i32
}
func.func @f(%x: i32) -> i32 attributes {chosen} {
  %r = scf.scope %x : (i32) -> i32 {
  ^bb0(%y: i32):
    %z = func.call @g(%y) : (i32) -> i32
    scf.yield %z : i32
  }
  return %r : i32
}"""


def test_a_plugin_pass_on_one_function():
    body = """%f = TAGGED chosen
    %g = transform.apply_registered_pass "inline-scopes" to %f : (!op) -> !op"""
    g, f, _ = assert_keeps_values(schedule(body, SCOPED), "transform-interpreter").ops
    assert "scf.scope" in str(g) and "scf.scope" not in str(f)


def test_a_pipeline_on_the_module_that_holds_the_schedule():
    body = """%m = transform.apply_registered_pass "inline-scopes,dce" to %root : (!op) -> !op
    %scopes = FIND scf.scope in %m
    COUNT %scopes // remark: 0 : i64"""
    expect(schedule(body, SCOPED))


def test_options_come_from_attributes_and_parameters():
    nested = f"""module attributes {{chosen}} {{ {PAYLOAD}
      module attributes {{transform.with_named_sequence}} {{
        transform.named_sequence @inner(%root: !op, %a: !op, %n: !i64) {{
          COUNT %a // remark: 2 : i64
          transform.debug.emit_param_as_remark %n : !i64 // remark: 4 : i64
          transform.yield
        }}
      }}
    }}"""
    body = """%m = TAGGED chosen
    %name = transform.param.constant "arith.muli" -> !param
    %r = transform.apply_registered_pass "transform-interpreter" with options = {
      "entry-point" = "inner", "debug-bind-trailing-args" = [%name, "#4"]} to %m : (!op, !param) -> !op"""
    expect(schedule(body, nested))


def test_a_pass_that_fails_leaves_its_target():
    body = """%f = FIND func.func
    transform.sequence %f : !op failures(suppress) {
    ^bb0(%same: !op):
      %g = transform.apply_registered_pass "canonicalize,transform-interpreter" to %same : (!op) -> !op
    }"""
    assert payload_of(expect(schedule(body, CONSTANTS))) == payload_of(expect(CONSTANTS))


def test_what_a_pass_declares_is_added_once():
    function = """func.func @{}(%x: f32) -> f32 {{
      printf.print_format "{{}}", %x : f32
      return %x : f32
    }}"""
    body = """%f = FIND func.func
    %g = transform.apply_registered_pass "printf-to-llvm" to %f : (!op) -> !op
    COUNT %g // remark: 2 : i64"""
    module = expect(schedule(body, function.format("a") + function.format("b")))
    assert payload_of(module).count("llvm.func @printf") == 1


def test_handles_of_a_caller_drop_what_a_pass_erases():
    callee = """transform.named_sequence @clean(%root: !op {transform.readonly}) {
      %f = FIND func.func
      %g = transform.apply_registered_pass "dce" to %f : (!op) -> !op
      transform.yield
    }"""
    body = """%dead = FIND arith.muli
    transform.include @clean failures(propagate) (%root) : (!op) -> ()
    COUNT %dead // remark: 0 : i64"""
    expect(schedule(body, CONSTANTS, callee))
