"""Corners of the ops of `memref`, `vector` and `llvm`, as MLIR 22 defines them."""

import numpy as np
import pytest

from tests import oracle
from xdsl_ext import function, parse
from xdsl_ext.dialects.llvm import EQUIVALENTS
from xdsl_ext.execution import ExecutionError, UnsupportedError


def load(parameters, body, results):
    """The body defines %r0, %r1 and so on."""
    names = ", ".join(f"%r{n}" for n in range(len(results)))
    types = ", ".join(results)
    text = f"func.func @f({parameters}) -> ({types}) {{\n{body}\nreturn {names} : {types} }}"
    return function(parse(text), "f")


@pytest.mark.parametrize(
    ("source", "target"),
    [(8, 4), (4, 8), (8, 1), (1, 16), (24, 8), (16, 24), (12, 4), (3, 2), (64, 32), (48, 64), (7, 7)],
)  # fmt: skip
def test_a_vector_is_cast_as_a_string_of_bits(source, target):
    total = np.lcm(source, target).item() * 2
    string = int.from_bytes(np.random.default_rng(source).bytes(total))

    def fields(width):
        return [string >> start & 2**width - 1 for start in range(0, total, width)]

    old, new = (f"vector<1x{total // width}xi{width}>" for width in (source, target))
    result = load(f"%v: {old}", f"%r0 = vector.bitcast %v : {old} to {new}", [new])(
        [fields(source)]
    )
    assert result.tolist() == load(f"%r0: {new}", "", [new])([fields(target)]).tolist()


@pytest.mark.parametrize(
    ("op", "old", "new", "given", "expected"),
    [
        ("vector.bitcast", "vector<1xi8>", "vector<2xf4E2M1FN>", [0xF2], [1, -6]),
        ("vector.bitcast", "vector<2xf4E2M1FN>", "vector<1xi8>", [1, -6], [-14]),
        ("tensor.bitcast", "tensor<2xi4>", "tensor<2xui4>", [-1, 7], [15, 7]),
        ("tensor.bitcast", "tensor<ui12>", "tensor<i12>", 4095, -1),
    ],
)
def test_a_bitcast_of_narrow_elements(op, old, new, given, expected):
    assert load(f"%v: {old}", f"%r0 = {op} %v : {old} to {new}", [new])(given).tolist() == expected


@pytest.mark.parametrize(("type", "bits"), [("f16", 6), ("f32", 12), ("f64", 27)])
@pytest.mark.parametrize("is_axpy", [False, True])
def test_an_outer_product_rounds_once(type, bits, is_axpy):
    row = f"vector<1x{type}>"
    rhs, out = (type, row) if is_axpy else (row, f"vector<1x1x{type}>")
    body = f"%r0 = vector.outerproduct %x, %y, %acc : {row}, {rhs}"
    x, acc = 1 + 2.0**-bits, -1 - 2.0 ** (1 - bits)
    f = load(f"%x: {row}, %y: {rhs}, %acc: {out}", body, [out])
    assert (f([x], x, [acc]) if is_axpy else f([x], [x], [[acc]])).item() == 2.0 ** (-2 * bits)


VIEW = """%eight = arith.constant 8 : index
%v = memref.view %bytes[%eight][] : memref<32xi8> to memref<4xi32>
"""


def test_a_view_is_a_base_buffer():
    body = """%base, %r0, %size, %stride = memref.extract_strided_metadata %v : memref<4xi32> -> memref<i32>, index, index, index
    %r1 = memref.load %base[] : memref<i32>
    %r2 = memref.reinterpret_cast %v to offset: [1], sizes: [2], strides: [4] : memref<4xi32> to memref<2xi32, strided<[4], offset: 1>>"""
    f = load("%bytes: memref<32xi8>", VIEW + body, ["index", "i32", "memref<2xi32, strided<[4], offset: 1>>"])  # fmt: skip
    offset, first, cast = f(np.arange(8, dtype=np.int32).view(np.int8))
    assert (offset, first, cast.tolist()) == (0, 2, [3, 7])


def test_a_view_ends_with_its_buffer():
    body = f"""%bytes = memref.alloc() : memref<32xi8>\n{VIEW}
    memref.dealloc %bytes : memref<32xi8>
    %r0 = affine.load %v[0] : memref<4xi32>"""
    with pytest.raises(ExecutionError, match="after its deallocation"):
        load("", body, ["i32"])()


@pytest.mark.parametrize("sizes", [(2, 2), (1, 1)])
def test_the_metadata_of_a_slice(sizes):
    whole, part = "memref<6x8xi32>", "memref<?x?xi32, strided<[?, ?], offset: ?>>"
    body = f"""%s = memref.subview %m[%i, 3] [%a, %b] [%i, %i] : {whole} to {part}
    %base, %r0, %r1, %r2, %r3, %r4 = memref.extract_strided_metadata %s : {part} -> memref<i32>, index, index, index, index, index"""
    f = load(f"%m: {whole}, %i: index, %a: index, %b: index", body, ["index"] * 5)
    assert f(np.zeros((7, 8), np.int32)[1:], 2, *sizes) == (19, *sizes, 16, 2)


def test_the_metadata_of_an_empty_buffer():
    body = """%m = memref.alloc() : memref<0x3xf32>
    %base, %r0, %r1, %r2, %r3, %r4 = memref.extract_strided_metadata %m : memref<0x3xf32> -> memref<f32>, index, index, index, index, index"""
    assert load("", body, ["index"] * 5)() == (0, 0, 3, 3, 1)


def test_a_layout_that_is_an_affine_map_cannot_be_seen():
    type = "memref<2x2xi32, affine_map<(i, j) -> (i + 2 * j)>>"
    body = f"%r0 = memref.reinterpret_cast %m to offset: [0], sizes: [4], strides: [1] : {type} to memref<4xi32>"
    with pytest.raises(UnsupportedError, match="a layout that is an affine map"):
        load(f"%m: {type}", body, ["memref<4xi32>"])(np.zeros((2, 2), np.int32))


BINARY = {"atan2", "copysign", "maximum", "maxnum", "minimum", "minnum", "pow", "smax", "smin", "umax", "umin"}  # fmt: skip


def intrinsic(name):
    """A function of one intrinsic, named after it."""
    short = name.removeprefix("llvm.intr.")
    type = "i32" if short in ("ctpop", "smax", "smin", "umax", "umin") else "f32"
    operands = ["%a", "%b", "%c"][: 3 if short == "fma" else 2 if short in BINARY else 1]
    return f"""func.func @{short}_(%a: {type}, %b: {type}, %c: {type}) -> {type} {{
      %r = {name}({", ".join(operands)}) : ({", ".join([type] * len(operands))}) -> {type}
      return %r : {type}
    }}"""


@pytest.mark.mlir
def test_the_intrinsics_of_llvm():
    text = "\n".join(intrinsic(name) for name in EQUIVALENTS if ".intr." in name)
    module = parse(text)
    assert oracle.generic(str(module)) == oracle.generic(text)
    library = oracle.Library(text)
    for signature in oracle.signatures(text):
        ours, theirs = function(module, signature.name), library.function(signature)
        dtype = signature.inputs[0].dtype
        values = np.array([-3, 7, 1, 2] if dtype == np.int32 else [-0.5, 2.5, np.nan, 0.75], dtype)
        for n in range(len(values)):
            operands = np.roll(values, n)[:3]
            want, got = theirs(*operands), [np.asarray(ours(*operands))]
            assert not oracle.difference(want, got), (signature.name, operands)
