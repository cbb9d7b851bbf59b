"""`check` names the transform op that changed the result, among others that did not."""

from xdsl.irdl import operand_def, traits_def

from xdsl_ext import Verdict, check, parse
from xdsl_ext.dialects.transform.base import ChangesPayload, TransformOp, transform_op
from xdsl_ext.dialects.transform.types import OpHandle
from xdsl_ext.schedule import rule_per_target


@transform_op
class SwapOperandsOp(TransformOp):
    """Takes every binary op to be commutative."""

    name = "transform.faulty.swap_operands"
    target = operand_def(OpHandle)
    traits = traits_def(ChangesPayload())
    assembly_format = "$target attr-dict `:` type($target)"


@rule_per_target(SwapOperandsOp)
def swap_operands(op, target, state):
    target.operands = list(reversed(target.operands))


TEXT = """
func.func @f(%x: tensor<8xi32>, %y: tensor<8xi32>) -> tensor<8xi32> {
  %r = linalg.map ins(%x, %y : tensor<8xi32>, tensor<8xi32>) outs(%x : tensor<8xi32>) (%a: i32, %b: i32, %o: i32) {
    %p = arith.muli %a, %b : i32
    %d = arith.subi %p, %b : i32
    linalg.yield %d : i32
  }
  return %r : tensor<8xi32>
}
!h = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !h {transform.readonly}) {
    %mul = transform.structured.match ops{["arith.muli"]} in %root : (!h) -> !h
    transform.faulty.swap_operands %mul : !h
    %sub = transform.structured.match ops{["arith.subi"]} in %root : (!h) -> !h
    transform.foreach %sub : !h {
    ^bb0(%one: !h):
      transform.faulty.swap_operands %one : !h
    }
    %map = transform.structured.match ops{["linalg.map"]} in %root : (!h) -> !h
    %tile, %loop = transform.structured.tile_using_for %map tile_sizes [4] : (!h) -> (!h, !h)
    transform.yield
  }
}
"""


def test_the_op_is_named_with_its_line_and_its_diff():
    report = check(parse(TEXT, name="f.mlir"), "cse,transform-interpreter,canonicalize")
    assert report.verdict is Verdict.DIFFER
    assert report.step.pass_name == "transform-interpreter"
    assert (
        "f.mlir:18:7: note: the first step that changes it is 'transform.faulty.swap_operands'"
        in str(report)
    )
    changed = [line.split() for line in report.step.diff.splitlines()[2:] if line[0] in "+-"]
    assert [" ".join(words) for words in changed] == [
        "- %d = arith.subi %p, %b : i32",
        "+ %d = arith.subi %b, %p : i32",
    ]
