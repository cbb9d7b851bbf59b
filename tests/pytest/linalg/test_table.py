"""Each named op's maps, iterators and body are those that MLIR gives it."""

from io import StringIO
from itertools import cycle, product

import pytest
from xdsl.printer import Printer

import xdsl_ext
from tests import oracle
from xdsl_ext.diagnostics import DiagnosticError
from xdsl_ext.dialects.linalg import ElementwiseKind, TypeFn
from xdsl_ext.dialects.linalg.formula import Formula
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.linalg.scalars import FUNCTIONS
from xdsl_ext.dialects.linalg.table import MATMULS, ROWS, WINDOWED

pytestmark = pytest.mark.mlir

ELEMENTS = [
    "i1",
    "i8",
    "i64",
    "index",
    "f16",
    "bf16",
    "f64",
    "complex<f32>",
    "complex<f64>",
    "vector<2xf32>",
]
INPUT_AND_OUTPUT = [
    ("f32", "f32"),
    ("i32", "i32"),
    ("i1", "i1"),
    ("i8", "i32"),
    ("f16", "f64"),
    ("i8", "f32"),
    ("complex<f32>", "complex<f32>"),
]


def memref(rank, element):
    return f"memref<{'?x' * rank}{element}>"


def function(op, types):
    *inputs, output = names = [f"%v{i}" for i in range(len(types))]
    arguments = ", ".join(f"{name}: {type}" for name, type in zip(names, types))
    operands = f"ins({', '.join(inputs)} : {', '.join(types[:-1])}) outs({output} : {types[-1]})"
    return f"func.func @f({arguments}) {{\n  linalg.{op} {operands}\n  return\n}}"


def operand_types(name, input, output):
    *inputs, result = Formula.parse(ROWS[name]).indices
    types = [memref(2 if i == ("...",) else len(i), input) if i else input for i in inputs]
    if name == "select":
        types[0] = memref(2, "i1")
    if name == "fill_rng_2d":
        types = ["f64", "f64", "i32"]
    return [*types, memref(2 if result == ("...",) else len(result), output)]


def attribute_choices(name):
    yield ""
    if name in WINDOWED:
        rank = Formula.parse(ROWS[name]).num_windows
        strides, dilations = (
            f"dense<{v[:rank]}> : tensor<{rank}xi64>" for v in ([2, 1, 3], [4, 5, 1])
        )
        yield f"{{strides = {strides}, dilations = {dilations}}}"
    if name in MATMULS:
        yield "{cast = #linalg.type_fn<cast_unsigned>}"


def structured_ops(module):
    return list(filter(None, map(Structured.of, module.walk())))


def listing(body):
    """The body's text with its values numbered afresh."""
    for value in (*body.args, *(result for op in body.ops for result in op.results)):
        value.name_hint = None
    stream = StringIO()
    Printer(stream).print_block(body)
    return stream.getvalue()


def assert_agrees(texts):
    """Compare the functions that we accept with MLIR's view of them; return their ops' names."""
    accepted = {}
    for text in texts:
        try:
            (accepted[text],) = structured_ops(xdsl_ext.parse(text))
        except DiagnosticError as error:
            assert str(error).startswith("<input>:2:")
    module = "\n".join(text.replace("@f", f"@f{i}") for i, text in enumerate(accepted))
    # Generalisation also folds, so the bodies come from the generic form.
    generalised, spelled_out = (
        structured_ops(xdsl_ext.parse(oracle.mlir_opt(module, flag)))
        for flag in ("--linalg-generalize-named-ops", "--mlir-print-op-generic")
    )
    for (text, ours), nest, named in zip(accepted.items(), generalised, spelled_out, strict=True):
        assert nest.op.name == "linalg.generic"
        assert (ours.maps, ours.iterators) == (nest.maps, nest.iterators), text
        assert listing(ours.body) == listing(named.body), text
    return [ours.op.name for ours in accepted.values()]


def test_every_row():
    names = assert_agrees(
        function(f"{name} {attributes}", operand_types(name, *elements))
        for name in ROWS
        for attributes, elements in zip(cycle(attribute_choices(name)), INPUT_AND_OUTPUT)
    )
    assert set(names) == {f"linalg.{name}" for name in ROWS}
    assert len(names) == 430  # the rest pair an op with types that it does not take


@pytest.mark.parametrize("cast", TypeFn)
def test_casts(cast):
    op = f"copy {{cast = #linalg.type_fn<{cast}>}}"
    texts = (function(op, [memref(1, a), memref(1, b)]) for a, b in product(ELEMENTS, repeat=2))
    assert len(assert_agrees(texts)) == 55


def test_elementwise_kinds():
    def text(kind, element):
        types = [memref(2, element)] * (FUNCTIONS[kind].arity + 1)
        if kind == "select":
            types[0] = memref(2, "i1")
        return function(f"elementwise kind=#linalg.elementwise_kind<{kind}>", types)

    cases = product(ElementwiseKind, ["i1", "i8", "f16", "complex<f32>"])
    assert len(assert_agrees(text(*case) for case in cases)) == 41
