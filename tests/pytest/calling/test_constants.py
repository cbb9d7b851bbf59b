"""A constant keeps its bits from the text to the engine, and back to text."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from tests import oracle
from xdsl_ext import DiagnosticError, function, parse, run_passes


def returning(constant, rest=""):
    type = constant.rpartition(" : ")[2]
    return (
        f"func.func @f() -> {type} {{\n%c = arith.constant {constant}\nreturn %c : {type} }}{rest}"
    )


def value(constant):
    """What it runs as, which printing and reading do not change."""
    module = parse(returning(constant))
    first, second = (function(each, "f")() for each in (module, parse(str(module))))
    assert first.tobytes() == second.tobytes()
    return first


NANS = {
    "f16": [0x7FFF, 0x7C01, 0xFD55],
    "bf16": [0x7FFF, 0x7F81, 0xFFA5],
    "f32": [0x7FFFFFFF, 0x7F800001, 0xFFA12345],
    "f64": [2**63 - 1, 0x7FF0000000000001, 0xFFF4000012345678],
    "f8E5M2": [0x7D, 0xFF],
    "f8E3M4": [0x71, 0xFE],
    "f8E4M3FN": [0x7F, 0xFF],
    "f8E4M3FNUZ": [0x80],
    "f8E8M0FNU": [0xFF],
}


@pytest.mark.parametrize("type", NANS)
def test_a_nan_keeps_its_bits(type):
    for bits in NANS[type]:
        for form in "N : T", "dense<N> : tensor<3xT>", "dense<[N, 1.0]> : vector<2xT>":
            held = np.ravel(value(form.replace("N", hex(bits)).replace("T", type)))
            assert held.view(f"u{held.itemsize}")[0] == bits, form


@pytest.mark.parametrize(("type", "large"), [("f16", "1.0e9"), ("bf16", "1.0e39"), ("f32", "1.0e39")])  # fmt: skip
def test_a_literal_past_the_range_is_an_infinity(type, large):
    assert value(f"dense<[1.0, -{large}]> : tensor<2x{type}>").tolist() == [1, -np.inf]
    assert value(f"dense<{large}> : tensor<2x{type}>").tolist() == [np.inf] * 2


ODD = ["i1", "i2", "i4", "ui4", "si7", "i12", "i24", "ui24", "i33", "si56", "i63"]


def numbers(type):
    width = int(type.lstrip("sui"))
    least = 0 if type in ("i1", "ui4", "ui24") else -(2 ** (width - 1))
    return [least + n * 0x9E3779B97F4A7C15 % (2**width + 1) % 2**width for n in range(120)]


@pytest.mark.parametrize("type", ODD[1:])
def test_hex_data_has_whole_bytes_for_each_element(type):
    width, expected = int(type.lstrip("sui")), numbers(type)
    fields = [(n % 2**width).to_bytes(-(-width // 8), "little").hex() for n in expected]
    assert value(f'dense<"0x{"".join(fields)}"> : tensor<120x{type}>').tolist() == expected
    assert value(f'dense<"0x{fields[3]}"> : tensor<5x{type}>').tolist() == [expected[3]] * 5


def test_hex_data_as_xdsl_pads_it():
    assert value('dense<"0x01000000FEFFFFFF"> : tensor<2xi24>').tolist() == [1, -2]


@pytest.mark.mlir
def test_mlir_reads_the_same_constants():
    attributes = [f"dense<{numbers(type)}> : tensor<120x{type}>" for type in ODD]
    attributes += [f"dense<[{', '.join(map(hex, n))}]> : tensor<{len(n)}x{t}>" for t, n in NANS.items()]  # fmt: skip
    text = f"module attributes {{my.list = [{', '.join(attributes)}]}} {{}}"
    assert oracle.generic(str(parse(oracle.mlir_opt(text)))) == oracle.generic(text)


@pytest.mark.parametrize(
    "attribute",
    [
        "array<f32: 123456792.0, 0.5, 0x7F800001, -1.0e60>",
        "array<f64: 12345678912345678.0, 0xFFF0000000000000>",
        "array<f16: 0x7C00, 1.0>",
        "dense<(123456792.0, 0.5)> : tensor<2xcomplex<f32>>",
        "dense<[(1.0, 0x7F800000), (0xFF800000, 0x7FC00001)]> : tensor<2xcomplex<f32>>",
    ],
)
def test_floats_that_are_printed_as_bits_are_read(attribute):
    module = parse(f"module attributes {{my.a = {attribute}}} {{}}")
    assert "0x" in str(module)
    assert parse(str(module)).attributes == module.attributes


def weights(data, type="tensor<2xi16>"):
    resources = f'\n{{-# dialect_resources: {{builtin: {{kept: "0x02000000{data}"}}}} #-}}'
    return parse(returning(f"dense_resource<kept> : {type}", resources))


def test_weights_are_printed_with_their_module():
    assert function(parse(str(weights("01000200"))), "f")().tolist() == [1, 2]


def test_weights_are_pickled_with_their_module():
    module = weights("01000200")
    name = next(op for op in module.walk() if op.name == "arith.constant").value.resource_handle
    script = f"""import pickle, sys
from xdsl_ext import function, parse
parse('{{-# dialect_resources: {{builtin: {{{name.data}: "0x0200000009000900"}}}} #-}}')
print(function(pickle.load(sys.stdin.buffer), "f")().tolist())"""
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(module), capture_output=True)  # fmt: skip
    assert done.stdout.split() == [b"[1,", b"2]"], done.stderr


@pytest.mark.parametrize("data", ["", "0100", "010002", "010002000300"])
def test_a_resource_of_the_wrong_size_is_refused(data):
    with pytest.raises(DiagnosticError, match=f":2:.*has {len(data) // 2} bytes and not 4"):
        function(weights(data), "f")()


def test_narrow_integers_in_a_resource_are_extended():
    assert function(weights("0F07", "tensor<2xi4>"), "f")().tolist() == [-1, 7]


ELIDED = """memref.global "private" constant @g : memref<3xf32> = dense_resource<__elided__>
func.func @f() -> (tensor<3xf32>, tensor<3xf32>) {
  %a = arith.constant dense_resource<__elided__> : tensor<3xf32>
  %b = arith.constant dense_resource<__elided__> : tensor<3xf32>
  return %a, %b : tensor<3xf32>, tensor<3xf32>
}
func.func @global() -> memref<3xf32> {
  %g = memref.get_global @g : memref<3xf32>
  return %g : memref<3xf32>
}"""


@pytest.mark.parametrize(("name", "line"), [("f", 3), ("global", 8)])
def test_elided_constants_are_refused(name, line):
    with pytest.raises(DiagnosticError, match=f":{line}:.*elided.*stand_ins=True"):
        function(parse(ELIDED), name)()


def test_stand_ins_are_repeatable_and_differ_between_constants():
    module = parse(ELIDED)
    first, second = (function(module, "f", stand_ins=True)() for _ in range(2))
    assert np.array_equal(first, second) and len(np.unique(first)) == 6
    assert str(module) == str(parse(ELIDED))


@pytest.mark.parametrize("pipeline", ["cse", "canonicalize", "one-shot-bufferize,cse"])
def test_two_elided_constants_stay_two(pipeline):
    constant = "arith.constant dense_resource<__elided__> : tensor<2xf32>"
    types = "tensor<2xf32>, tensor<2xf32>"
    module = parse(
        f"func.func @f() -> ({types}) {{ %a = {constant} %b = {constant} return %a, %b : {types} }}"
    )
    run_passes(module, pipeline)
    assert str(module).count("__elided__") == 2


def test_a_complex_number_is_not_taken_for_its_part():
    module = parse("func.func @f(%a: complex<f32>) -> complex<f32> { return %a : complex<f32> }")
    with pytest.raises(DiagnosticError, match="cannot be executed"):
        function(module, "f")(1.0)
