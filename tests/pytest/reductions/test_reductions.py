"""What is split and what is refused, floats, and the ops that are decomposed."""

from collections import Counter

import numpy as np
import pytest

import xdsl_ext
from tests.helpers import assert_keeps_values
from tests.pytest.tiling.schedules import schedule, spelled_out
from xdsl_ext import Refused, Schedule

SPLITS = {
    "for": lambda s, op: s.tile_reduction_using_for(op, [0, 5]),
    "forall": lambda s, op: s.tile_reduction_using_forall(op, num_threads=[0, 7]),
    "split": lambda s, op: s.split_reduction(op, 4),
    "inner": lambda s, op: s.split_reduction(op, 4, 1, inner_parallel=True),
    "scaling": lambda s, op: s.split_reduction(op, 4, use_scaling_algorithm=True),
}


def rows(body, type="f32", columns=12, output="i", size=4):
    return f"""
    func.func @f(%x: tensor<4x{columns}xT>, %init: tensor<{size}xT>) -> tensor<{size}xT> {{
      %y = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ({output})>],
                           iterator_types = ["parallel", "reduction"]}}
          ins(%x : tensor<4x{columns}xT>) outs(%init : tensor<{size}xT>) {{
      ^bb0(%a: T, %old: T):
        {body} : T
        linalg.yield %new : T
      }} -> tensor<{size}xT>
      return %y : tensor<{size}xT>
    }}""".replace("T", type)


def split(text, how):
    s = Schedule(xdsl_ext.parse(text))
    return s, SPLITS[how](s, s.match("linalg.generic"))


@pytest.mark.parametrize("how", ["for", "forall", "split"])
@pytest.mark.parametrize(
    "combiner", ["addf", "subf", "mulf", "maximumf", "minimumf", "maxnumf", "minnumf"]
)
def test_the_identity_leaves_zeros_infinities_and_nans_alone(combiner, how):
    text = rows(f"%new = arith.{combiner} %old, %a")
    init = np.array([-0.0, np.nan, -np.inf, 2], np.float32)
    x = np.repeat(init[:, None], 12, axis=1)
    modules = xdsl_ext.parse(text), split(text, how)[0].payload
    before, after = (xdsl_ext.function(module, "f")(x, init) for module in modules)
    assert repr(before) == repr(after)


@pytest.mark.parametrize("how", SPLITS)
@pytest.mark.parametrize("output", ["2 * i", "7 - i", "i floordiv 2", "3"])
def test_what_no_iteration_writes_stays(output, how):
    text = rows("%new = arith.addf %old, %a", output=output, size=8)
    x = np.arange(48, dtype=np.float32).reshape(4, 12)
    init = np.array([1, -0.0, 0, 2, np.inf, np.nan, -0.0, -0.0], np.float32)
    modules = xdsl_ext.parse(text), split(text, how)[0].payload
    before, after = (xdsl_ext.function(module, "f")(x, init) for module in modules)
    assert before.tobytes() == after.tobytes()


@pytest.mark.parametrize("how", SPLITS)
def test_check_allows_for_the_new_order_of_a_sum(how):
    text = rows("%new = arith.addf %a, %old", columns=200)
    report = xdsl_ext.check(xdsl_ext.parse(text), against=split(text, how)[0].payload)
    assert report, str(report)


@pytest.mark.parametrize(
    ("how", "partials", "loops"),
    [
        ("for", "4x5", "parallel parallel"),
        ("forall", "4x7", "parallel reduction"),
        ("split", "4x4", "parallel parallel reduction"),
        ("inner", "4x4", "parallel reduction parallel"),
        ("scaling", "3x4", "parallel parallel reduction"),
    ],
)
def test_the_shape_of_the_partial_results(how, partials, loops):
    s, handles = split(rows("%new = arith.addi %a, %old overflow<nsw>", "i32"), how)
    fill, op, merge = (h.op for h in (handles[:3] if how.startswith("for") else handles[1:]))
    assert str(fill.result_types[0]) == f"tensor<{partials}xi32>"
    assert [kind.data for kind in op.iterator_types] == loops.split()
    assert merge.operands[-1].name_hint == "init"
    assert "nsw" not in str(s.payload)


@pytest.mark.parametrize("how", ["for", "forall", "split"])
@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (rows("%new = arith.subf %a, %old"), "cannot be merged"),
        (rows("%new = arith.divf %old, %a"), "cannot be merged"),
        (rows("%new = arith.addf %old, %old"), "cannot be merged"),
        (rows("%t = arith.mulf %old, %a : T %new = arith.addf %t, %a"), "cannot be merged"),
        (rows("%new = arith.addf %old, %a", "f16"), "accumulate in f32"),
        (rows("vector.print %a : T %new = arith.addf %old, %a"), "has effects"),
    ],
    ids=["from the term", "quotient", "doubling", "Horner", "f16", "effects"],
)
def test_refusals(text, reason, how):
    with pytest.raises(Refused, match=reason):
        split(text, how)


def decomposed(payload, op):
    steps = spelled_out(f"transform.structured.{op} %it : (H) -> H")
    module = assert_keeps_values(payload + schedule(steps), "transform-interpreter")
    return Counter(op.name for op in module.walk())


@pytest.mark.parametrize(("shape", "axis"), [("3x5", 1), ("?x2x?", 0), ("7", 0)])
def test_a_softmax_becomes_four_generics(shape, axis):
    payload = f"""
    func.func @f(%x: T) -> T {{
      %y = linalg.softmax {{it}} dimension({axis}) ins(%x : T) outs(%x : T) -> T
      return %y : T
    }}""".replace("T", f"tensor<{shape}xf32>")
    assert decomposed(payload, "decompose_interface")["linalg.generic"] == 4
    text = payload + schedule(
        spelled_out("transform.structured.decompose_interface %it : (H) -> H")
    )
    assert xdsl_ext.check(xdsl_ext.parse(text), "transform-interpreter")


@pytest.mark.parametrize(
    ("name", "shapes", "result"),
    [
        ("conv_2d_nhwc_hwcf", "2x1x14x3 1x2x3x4 2x1x4x4", "conv_1d_nwc_wcf"),
        ("conv_2d_nchw_fchw", "2x3x11x1 4x3x2x1 2x4x4x1", "conv_1d_ncw_fcw"),
        ("depthwise_conv_2d_nhwc_hwc", "2x1x14x3 1x2x3 2x1x4x3", "depthwise_conv_1d_nwc_wc"),
        ("pooling_nhwc_max", "2x3x14x3 1x2 2x1x4x3", "pooling_nwc_max"),
    ],
)
def test_a_window_of_size_1_is_dropped(name, shapes, result):
    image, filter, output = (f"tensor<{shape}xf32>" for shape in shapes.split())
    payload = f"""
    func.func @f(%x: {image}, %w: {filter}, %o: {output}) -> {output} {{
      %y = linalg.{name} {{it, strides = dense<[2, 3]> : vector<2xi64>, dilations = dense<[4, 2]> : vector<2xi64>}}
          ins(%x, %w : {image}, {filter}) outs(%o : {output}) -> {output}
      return %y : {output}
    }}"""
    assert decomposed(payload, "decompose")[f"linalg.{result}"] == 1
