"""The tolerance admits another order of a sum and other rounding, and little else."""

from functools import partial

import numpy as np
import pytest

from tests.helpers import seeds
from tests.pytest.equivalence.versions import (
    against,
    assert_cannot_tell,
    assert_differs,
    elementwise,
)
from xdsl_ext import check, function, parse
from xdsl_ext.equivalence.functions import select
from xdsl_ext.equivalence.inputs import Inputs
from xdsl_ext.equivalence.trial import Expectation

# Each way computes %s: the products of the rows of %a with %b, summed, for N columns of T.
WAYS = {
    "blas": "%s = linalg.matvec ins(%a, %b : !a, !b) outs(%z : !s) -> !s",
    "memref": """
      %m = bufferization.to_buffer %z : !s to memref<16xT>
      %p = bufferization.to_buffer %a : !a to memref<16xNxT>
      %q = bufferization.to_buffer %b : !b to memref<NxT>
      linalg.matvec ins(%p, %q : memref<16xNxT>, memref<NxT>) outs(%m : memref<16xT>)
      %s = bufferization.to_tensor %m : memref<16xT> to !s""",
    "pairwise": """
      %w = linalg.broadcast ins(%b : !b) outs(%a : !a) dimensions = [0]
      %p = arith.mulf %a, %w : !a
      %s = linalg.reduce { arith.addf } ins(%p : !a) outs(%z : !s) dimensions = [1]""",
    "contract": """
      %u = vector.transfer_read %a[%c0, %c0], %zero : !a, vector<16xNxT>
      %v = vector.transfer_read %b[%c0], %zero : !b, vector<NxT>
      %w = vector.broadcast %zero : T to vector<16xT>
      %t = vector.contract {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
        iterator_types = ["parallel", "reduction"]} %u, %v, %w : vector<16xNxT>, vector<NxT> into vector<16xT>
      %s = vector.transfer_write %t, %z[%c0] : vector<16xT>, !s""",
    "fma": """
      %s = affine.for %i = 0 to 16 iter_args(%o = %z) -> !s {
        %t = affine.for %k = 0 to N iter_args(%sum = %zero) -> T {
          %u = tensor.extract %a[%i, %k] : !a
          %v = tensor.extract %b[%k] : !b
          %w = math.fma %u, %v, %sum : T
          affine.yield %w : T
        }
        %n = tensor.insert %t into %o[%i] : !s
        affine.yield %n : !s
      }""",
}


def products(way, type="f32", length=48, then="%r = arith.negf %s : !s", result="!s"):
    text = f"""
    !a = tensor<16xNxT>
    !b = tensor<NxT>
    !s = tensor<16xT>
    func.func @f(%a: !a, %b: !b) -> {result} {{
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : T
      %z = arith.constant dense<0.0> : !s
      {WAYS[way]}
      {then}
      return %r : {result}
    }}"""
    return text.replace("T", type).replace("N", str(length))


@pytest.mark.parametrize("type", ["f32", "f64"])
@pytest.mark.parametrize(("old", "new"), list(zip(WAYS, [*list(WAYS)[2:], *WAYS])))
@pytest.mark.parametrize("seed", seeds(1))
def test_a_sum_may_be_reordered_and_fused(old, new, type, seed):
    report = check(parse(products(old, type)), against=parse(products(new, type)), seed=seed)
    assert report, str(report)
    assert "result 0: agrees within the tolerance" in str(report)


@pytest.mark.parametrize("inputs", [[], [0.1, 1.0]])
def test_a_long_sum_in_the_worst_order(inputs):
    old, new = (parse(products(way, length=20_000)) for way in ("pairwise", "contract"))
    assert "within the tolerance" in str(check(old, against=new, inputs=inputs, round=1))
    assert check(old, against=new, inputs=inputs, round=1)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("type", "factor"), [("f32", "1.0001"), ("f64", "1.000000000001")])
def test_a_sum_excuses_no_more_than_its_rounding(way, type, factor):
    then = "%k = arith.constant dense<1.0> : !s\n%r = arith.mulf %s, %k : !s"
    assert_differs(against(products(way, type, then=then), "dense<1.0>", f"dense<{factor}>"))


def test_one_term_missing_from_a_long_sum():
    new = products("fma", length=3000).replace("to 3000", "to 2999")
    assert_differs(check(parse(products("blas", length=3000)), against=parse(new)))


@pytest.mark.parametrize("last", ["arith.fptosi %t : !s to", "arith.bitcast %u : !s to"])
def test_an_integer_may_differ_only_where_rounding_decides_it(last):
    then = f"""%k = arith.constant dense<10000.0> : !s
      %t = arith.mulf %s, %k : !s
      %u = math.floor %t : !s
      %r = {last} tensor<16xi32>"""
    old, new = (products(way, then=then, result="tensor<16xi32>") for way in ("blas", "fma"))
    assert check(parse(old), against=parse(new), round=1)
    wrong = new.replace("fptosi %t", "fptosi %v").replace("math.floor %t", "math.ceil %t")
    wrong = wrong.replace("%r =", "%v = math.ceil %t : !s\n%r =")
    assert_differs(check(parse(old), against=parse(wrong), round=1))


@pytest.mark.parametrize(
    ("type", "factor"),
    [("bf16", 1.0625), ("f16", 1.01), ("f32", 1.00001), ("f64", 1 + 1e-13), ("f8E4M3FN", 1.125)],
)
def test_without_a_sum_the_tolerance_is_a_few_units_in_the_last_place(type, factor):
    text = elementwise(f"tensor<64x{type}>", "%r = arith.mulf %x, %c : T", c=1.0)
    assert_differs(against(text, "<1.0>", f"<{factor}>"))


@pytest.mark.parametrize("type", ["bf16", "f16", "f32", "f64"])
def test_a_product_may_be_fused_with_a_sum(type):
    text = elementwise(
        f"tensor<256x{type}>", "%p = arith.mulf %x, %y : T\n%r = arith.addf %p, %z : T"
    )
    report = against(text, "arith.addf %p,", "math.fma %x, %y,")
    assert report, str(report)


def test_a_narrow_sum_may_not_be_widened():
    wide = products("blas", "bf16", 1024).replace(
        WAYS["blas"],
        """%y = arith.extf %z : !s to tensor<16xf32>
        %w = linalg.matvec ins(%a, %b : !a, !b) outs(%y : tensor<16xf32>) -> tensor<16xf32>
        %s = arith.truncf %w : tensor<16xf32> to !s""",
    )
    assert_differs(check(parse(products("blas", "bf16", 1024)), against=parse(wide), inputs=[1, 1]))


def test_large_elements_lend_no_tolerance_to_small_ones():
    body = """%s = arith.mulf %x, %y : T
      %p = arith.constant dense<[true, false, false, false]> : tensor<4xi1>
      %r = arith.select %p, %s, %mask : tensor<4xi1>, T"""
    text = elementwise("tensor<4xf32>", body, mask="-1.0e9")
    assert_differs(against(text, "mulf", "subf"))
    assert_differs(against(text, "mulf", "subf", rtol=1e-3))


def test_what_involves_no_rounding_is_exact():
    text = elementwise("tensor<64xf32>", "%n = arith.truncf %x : T to tensor<64xf16>\n%r = arith.extf %n : tensor<64xf16> to T")  # fmt: skip
    assert_differs(against(text, "truncf %x", "truncf %x toward_zero"))


def test_an_output_that_rounding_swamps_is_no_evidence():
    body = "%s = arith.addf %x, %c : T\n%t = arith.addf %y, %c : T\n%r = arith.subf %s, %t : T"
    text = elementwise("tensor<64xf32>", body, c="1.0e20")
    assert_cannot_tell(against(text, "subf %s, %t", "addf %x, %y"), "rounding moves it so far")


def test_outputs_of_any_engine_can_be_compared():
    module = parse(products("blas", length=300))
    entry = select(module, "f")["f"]
    arguments = Inputs().arguments(entry.op, balanced=True)
    expected = {"result 0": function(module, "f")(*arguments)}
    reordered = function(parse(products("contract", length=300)), "f")(*arguments)
    assert not np.array_equal(expected["result 0"], reordered)
    disagreement = partial(Expectation(entry, arguments).disagreement, expected=expected)
    assert disagreement({"result 0": reordered}) is None
    reordered[3] += 0.001
    assert "result 0 at [3] was" in disagreement({"result 0": reordered})
    assert disagreement({}) == "result 0 is gone"
