"""Long literals are read piece by piece, to the same effect as short ones."""

import tracemalloc

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects.builtin import Builtin
from xdsl.parser import Parser

import xdsl_ext
from xdsl_ext.compat import elements
from xdsl_ext.driver.reading import read_text


def constant(text):
    return xdsl_ext.parse(f"arith.constant {text}").ops.first.value


@pytest.mark.parametrize("element", ["f16", "f32", "f64", "i8", "ui16", "i5", "index"])
def test_lists_are_read_as_xdsl_reads_them(element, monkeypatch):
    monkeypatch.setattr(elements, "PIECE", 50)
    numbers = np.random.default_rng(0).uniform(0 if element == "ui16" else -15, 30, (4, 1, 5, 20))
    text = f"dense<{numbers.astype(float if element[0] == 'f' else int).tolist()}>"
    text += f" : tensor<4x1x5x20x{element}>"
    (ctx := Context()).load_dialect(Builtin)
    assert constant(text) == Parser(ctx, text).parse_attribute()


@pytest.mark.parametrize(
    "literal",
    [[[1] * 600], [[1] * 299, [1] * 301], [[1] * 300] * 3, [[1.5] * 300] * 2, [[256] * 300] * 2],
    ids=range(5),
)
def test_a_long_list_must_suit_its_type(literal):
    with pytest.raises(xdsl_ext.DiagnosticError):
        constant(f"dense<{literal}> : tensor<2x300xi8>")


@pytest.mark.parametrize("form", ["hex", "resource", "list"])
def test_reading_takes_little_more_than_twice_the_file(form, tmp_path, monkeypatch):
    monkeypatch.setattr(elements, "PIECE", 1000)
    data = np.random.default_rng(0).random(25_000 if form == "list" else 250_000, np.float32)
    digits, type = data.tobytes().hex(), f"tensor<{data.size}xf32>"
    text = {
        "hex": f'dense<"0x{digits}"> : {type}',
        "resource": f'dense_resource<w> : {type}\n{{-# dialect_resources: {{builtin: {{w: "0x04000000{digits}"}}}} #-}}',
        "list": f"dense<[{', '.join(f'{x:e}' for x in data[:25_000])}]> : {type}",
    }[form]
    (path := tmp_path / "w.mlir").write_text(f"// weights\narith.constant {text}\n")
    constant("1")
    text = read_text(str(path))
    tracemalloc.start()
    try:
        xdsl_ext.parse(text)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * len(text)
