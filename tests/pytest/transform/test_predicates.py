"""`transform.match.structured` and its predicates."""

import re

import pytest

import xdsl_ext
from tests.helpers import assert_keeps_values
from tests.pytest.tiling.schedules import schedule, spelled_out
from tests.pytest.transform.test_docs import block
from xdsl_ext import DiagnosticError, Refused, Schedule
from xdsl_ext.diagnostics import handled_by

PAYLOAD = """
func.func @f(%a: tensor<2x?xf16>, %b: tensor<?x3xf16>, %c: tensor<2x3xf32>, %x: f32,
             %image: tensor<1x9x2xf32>, %filter: tensor<2x2x4xf32>, %out: tensor<1x3x4xf32>)
    -> (tensor<2x3xf32>, tensor<1x3x4xf32>) {
  %fill = linalg.fill ins(%x : f32) outs(%c : tensor<2x3xf32>) -> tensor<2x3xf32>
  %matmul = linalg.matmul ins(%a, %b : tensor<2x?xf16>, tensor<?x3xf16>)
      outs(%fill : tensor<2x3xf32>) -> tensor<2x3xf32>
  %add = linalg.add ins(%matmul, %fill : tensor<2x3xf32>, tensor<2x3xf32>)
      outs(%c : tensor<2x3xf32>) -> tensor<2x3xf32>
  %conv = linalg.conv_1d_nwc_wcf {strides = dense<2> : vector<1xi64>, dilations = dense<3> : vector<1xi64>}
      ins(%image, %filter : tensor<1x9x2xf32>, tensor<2x2x4xf32>)
      outs(%out : tensor<1x3x4xf32>) -> tensor<1x3x4xf32>
  return %add, %conv : tensor<2x3xf32>, tensor<1x3x4xf32>
}"""
OPS = {"fill", "matmul", "add", "conv_1d_nwc_wcf"}
PRODUCTS = {"matmul", "conv_1d_nwc_wcf"}


@pytest.fixture(scope="module")
def s():
    return Schedule(xdsl_ext.parse(PAYLOAD))


def test_an_elementwise_op_may_broadcast_an_axis_of_size_1():
    payload = """
    func.func @f(%a: tensor<4x1xf32>, %b: tensor<4x5xf32>) {
      %y = linalg.elementwise kind = #linalg.elementwise_kind<exp>
          indexing_maps = [affine_map<(i, j) -> (i, 0)>, affine_map<(i, j) -> (i, j)>]
          ins(%a : tensor<4x1xf32>) outs(%b : tensor<4x5xf32>) -> tensor<4x5xf32>
      return
    }"""
    s = Schedule(xdsl_ext.parse(payload))
    with s.attempt() as matches:
        s.match_structured_body(s.match("linalg.elementwise"), elementwise=True)
    assert matches


def numbers(*handles):
    return [[param.value.data for param in handle.params] for handle in handles]


@pytest.mark.parametrize(
    ("name", "options", "matched"),
    [
        ("body", {"passthrough": True}, {"fill"}),
        ("body", {"elementwise": True}, {"fill", "add"}),
        ("body", {"reduction_position": 0}, PRODUCTS),
        ("body", {"reduction_position": 1}, set()),
        ("body", {"contraction": ["arith.mulf", "arith.addf"]}, PRODUCTS),
        ("body", {"contraction": ["arith.addf", "arith.mulf"]}, set()),
        ("dim", {"parallel": True}, {"fill", "add"}),
        ("dim", {"positions": [-1], "reduction": True}, PRODUCTS),
        ("dim", {"positions": [-1], "inverted": True, "parallel": True}, OPS - {"conv_1d_nwc_wcf"}),
        ("dim", {"positions": [0, -3]}, {"conv_1d_nwc_wcf"}),
        ("input", {"permutation": True}, {"add"}),
        ("input", {"projected_permutation": True}, OPS - {"conv_1d_nwc_wcf"}),
        ("init", {"positions": [0], "capture": "producer"}, {"matmul"}),
        ("result", {"position": -1, "single": True}, OPS - {"fill"}),
        ("result", {"position": 0, "any": True}, OPS),
        ("result", {"position": 1}, set()),
        ("classify_contraction_dims", {}, OPS - {"fill"}),
        ("classify_convolution_dims", {}, {"conv_1d_nwc_wcf"}),
    ],
)
def test_which_ops_match(s, name, options, matched):
    def matches(op):
        with s.attempt() as attempt:
            getattr(s, f"match_structured_{name}")(s.match(f"linalg.{op}"), **options)
        return attempt

    assert set(filter(matches, OPS)) == matched


def test_what_is_captured(s):
    matmul, conv = s.match("linalg.matmul"), s.match("linalg.conv_1d_nwc_wcf")
    counts = s.match_structured_rank, s.match_structured_num_inputs, s.match_structured_num_inits
    assert numbers(*(count(matmul) for count in counts)) == [[3], [2], [1]]
    assert numbers(s.match_structured_dim(matmul, [-1, 0])) == [[-(2**63), 2]]
    assert numbers(*s.match_structured_classify_contraction_dims(matmul)) == [[], [0], [1], [2]]
    roles = s.match_structured_classify_convolution_dims(conv)
    assert numbers(*roles) == [[0], [1], [2], [3], [4], [], [2], [3]]
    left = s.match_structured_input(matmul, [0], capture="value")
    assert numbers(s.match_structured_elemental_bitwidth(left)) == [[16]]
    assert "(d2, d1)" in str(s.match_structured_input(matmul, [1], capture="map").params[0])
    assert s.match_structured_result(matmul, 0, single=True).op.name == "linalg.add"
    with pytest.raises(Refused, match="expected a Linalg op"):
        s.match_structured(s.root)
    xdsl_ext.run_passes(xdsl_ext.parse(PAYLOAD + s.script()), "transform-interpreter")


def test_the_example_in_the_manual():
    example = block("matchers.md", "mlir")
    module = assert_keeps_values(PAYLOAD + example, "transform-interpreter")
    assert str(module.ops.first).count("scf.forall (") == 1


def run(steps):
    messages = []
    text = schedule(spelled_out(steps).replace("N", "!transform.param<i64>"))
    with handled_by(lambda diagnostic: messages.append(diagnostic.message)):
        xdsl_ext.run_passes(xdsl_ext.parse(PAYLOAD + text), "transform-interpreter")
    return messages


def test_a_suppressed_failure_keeps_what_was_computed():
    steps = """
    %fill = transform.structured.match ops{["linalg.fill"]} in %root : (H) -> H
    %rank, %size = transform.match.structured failures(suppress) %fill : (H) -> (N, N) {
    ^bb0(%op: H):
      %r = transform.match.structured.rank %op : (H) -> N
      %s = transform.match.structured.dim %op[2] : (H) -> N
      transform.match.structured.yield %r, %s : N, N
    }
    transform.debug.emit_param_as_remark %rank, "rank" : N
    transform.debug.emit_param_as_remark %size, "size" : N"""
    assert [message.strip() for message in run(steps)] == ["rank 2 : i64", "size"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("transform.apply_cse to %op : H", "implement MatchOpInterface"),
        ("transform.match.structured.dim %root[0] : H", "apply to the surrounding"),
        ("transform.match.structured.dim %op[0, 0] : H", "to be unique"),
        ("transform.match.structured.dim %op[0] {parallel, reduction} : H", "both parallel and"),
        ("transform.match.structured.body %op {passthrough, elementwise} : H", "only one of"),
        ("transform.match.structured.init %op[0, 1] : (H) -> H", "cannot bind multiple"),
        ("transform.match.structured.init %op[0] : (H) -> N", "or an affine map"),
        ("transform.match.structured.result %op[0] : (H) -> H", "any/single keyword"),
        ("transform.match.structured.yield %op : H", "each result's kind"),
    ],
)
def test_invalid_bodies(line, message):
    with pytest.raises(DiagnosticError, match=message):
        run(f"transform.match.structured %root : H {{\n^bb0(%op: H):\n{line}\n}}")


@pytest.mark.parametrize(
    "name",
    [
        "loop.pipeline",
        "structured.winograd_conv2d",
        "structured.decompose_winograd_op",
        "apply_conversion_patterns",
        "gpu.map_forall_to_blocks",
        "structured.gpu.map_copy_to_threads",
    ],
)
def test_ops_that_are_out_of_scope(name):
    with pytest.raises(DiagnosticError, match=rf":\d+:\d+: .*{re.escape(name)}.*not supported"):
        run(f"transform.{name} %root : H")
