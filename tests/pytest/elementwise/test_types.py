"""Element types, encodings and constants that the random graphs do not have."""

from itertools import product

import pytest

import xdsl_ext
from tests.helpers import assert_keeps_values

PASS = "linalg-fuse-elementwise-ops"


def fused(text):
    module = xdsl_ext.parse(text)
    xdsl_ext.run_passes(module, PASS)
    return str(module)


def broadcast(element, value):
    return f"""
    func.func @entry(%e: tensor<2x3x{element}>) -> tensor<2x3x{element}> {{
      %c = arith.constant dense<{value}> : tensor<2x{element}>
      %r = linalg.generic {{
        indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
        iterator_types = ["parallel", "parallel"]
      }} ins(%c : tensor<2x{element}>) outs(%e : tensor<2x3x{element}>) {{
      ^bb0(%x: {element}, %o: {element}):
        linalg.yield %x : {element}
      }} -> tensor<2x3x{element}>
      return %r : tensor<2x3x{element}>
    }}"""


@pytest.mark.parametrize(
    ("element", "value", "is_inlined"),
    [
        ("i1", "true", True),
        ("i4", "-2", True),
        ("index", "3", True),
        ("bf16", "1.5", True),
        ("ui8", "200", False),
        ("si32", "-1", False),
        ("complex<f32>", "(1.0, 2.0)", False),
    ],
)
def test_splat_is_inlined_if_its_element_can_be_a_constant(element, value, is_inlined):
    assert ("dense<" not in fused(broadcast(element, value))) == is_inlined


@pytest.mark.parametrize("value", ["-0.0", "[0.0, -0.0]", "[0x7FC00001, 0x7FC00002]"])
def test_constant_keeps_its_bits(value):
    assert_keeps_values(broadcast("f32", value), PASS, exact=True)


def test_transposed_splat_is_never_spelled_out():
    source, result = "tensor<2000000x1000000xf32>", "tensor<1000000x2000000xf32>"
    assert f"dense<1.500000e+00> : {result}" in fused(f"""
    func.func @entry(%e: {result}) -> {result} {{
      %c = arith.constant dense<1.5> : {source}
      %r = linalg.transpose ins(%c : {source}) outs(%e : {result}) permutation = [1, 0]
      return %r : {result}
    }}""")


@pytest.mark.parametrize("encodings", list(product(["", ', "e"'], repeat=3)))
def test_reshape_moves_only_without_encodings(encodings):
    shapes = zip(("4", "4", "2x2"), encodings)
    source, flat, wide = (f"tensor<{shape}xi32{encoding}>" for shape, encoding in shapes)
    text = fused(f"""
    func.func @entry(%a: {source}, %e: {flat}) -> {wide} {{
      %p = linalg.generic {{
        indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
        iterator_types = ["parallel"]
      }} ins(%a : {source}) outs(%e : {flat}) {{
      ^bb0(%x: i32, %o: i32):
        %y = arith.muli %x, %x : i32
        linalg.yield %y : i32
      }} -> {flat}
      %r = tensor.expand_shape %p [[0, 1]] output_shape [2, 2] : {flat} into {wide}
      return %r : {wide}
    }}""")
    assert (text.index("expand_shape") > text.index("linalg.generic")) == any(encodings)
