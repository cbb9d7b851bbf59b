"""Each family of ops, on the programs beside this file. MLIR confirms what they should give."""

import ast
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from xdsl.interpreter import Interpreter

from tests import oracle
from xdsl_ext import NumPyFunctions, function, parse
from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.execution import Function, Options

FILES = sorted((Path(__file__).parent / "programs").glob("*.mlir"))


def expectations(path):
    found = re.findall(r"^// (.*)\nfunc.func @(\w+)", path.read_text(), re.M)
    return {name: ast.literal_eval(f"[{values}]") for values, name in found}


CASES = [pytest.param(path, name, id=name) for path in FILES for name in expectations(path)]
module_of = cache(lambda path: parse(path.read_text()))


@pytest.mark.parametrize("engine", ["numpy", "native"])
@pytest.mark.parametrize(("path", "name"), CASES)
def test_engines(path, name, engine):
    results = function(module_of(path), name, engine=engine)()
    results = results if isinstance(results, tuple) else (results,)
    assert [result.tolist() for result in results] == expectations(path)[name]
    types = Interpreter(module_of(path)).get_op_for_symbol(name).function_type.outputs
    assert [result.dtype for result in results] == [dtype_of(type) for type in types]


@pytest.mark.parametrize(("path", "name"), CASES)
def test_the_core_alone(path, name):
    results = Function(module_of(path), name, Options(fast_paths=False)).results()
    assert [result.tolist() for result in results] == expectations(path)[name]


@pytest.mark.parametrize(("path", "name"), CASES)
def test_op_by_op_in_xdsls_interpreter(path, name):
    interpreter = Interpreter(module_of(path))
    interpreter.register_implementations(NumPyFunctions())
    results = interpreter.run_ssacfg_region(interpreter.get_op_for_symbol(name).body, ())
    assert [result.tolist() for result in results] == expectations(path)[name]


@pytest.mark.mlir
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_mlir_agrees(path):
    library = oracle.Library(path.read_text())
    got = {
        signature.name: [result.tolist() for result in library.function(signature)()]
        for signature in oracle.signatures(path.read_text())
    }
    assert got == expectations(path)


def test_vector_products():
    f = function(parse("""
    func.func @f(%a: vector<2x3xf32>, %b: vector<4x3xf32>, %c: vector<2x4xf32>, %u: vector<2xf32>, %v: vector<4xf32>)
        -> (vector<2x4xf32>, vector<2x4xf32>, vector<2xf32>, vector<2xf32>) {
      %p = vector.contract {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
          affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]}
          %a, %b, %c : vector<2x3xf32>, vector<4x3xf32> into vector<2x4xf32>
      %q = vector.outerproduct %u, %v, %c : vector<2xf32>, vector<4xf32>
      %r = vector.multi_reduction <maximumf>, %a, %u [1] : vector<2x3xf32> to vector<2xf32>
      %s = vector.fma %u, %u, %u : vector<2xf32>
      return %p, %q, %r, %s : vector<2x4xf32>, vector<2x4xf32>, vector<2xf32>, vector<2xf32>
    }"""), "f")  # fmt: skip
    rng = np.random.default_rng(0)
    a, b, c, u, v = (rng.integers(9, size=s).astype("f") for s in [(2, 3), (4, 3), (2, 4), 2, 4])
    expected = a @ b.T + c, np.outer(u, v) + c, np.maximum(a.max(1), u), u * u + u
    for got, want in zip(f(a, b, c, u, v), expected, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


def test_gather_and_scatter():
    f = function(parse("""
    func.func @f(%t: tensor<2x3xi64>, %from: tensor<2x1xindex>, %to: tensor<2x1xindex>) -> (tensor<2x2x1xi64>, tensor<2x3xi64>) {
      %g = tensor.gather %t[%from] gather_dims([1]) : (tensor<2x3xi64>, tensor<2x1xindex>) -> tensor<2x2x1xi64>
      %s = tensor.scatter %g into %t[%to] scatter_dims([1]) unique : (tensor<2x2x1xi64>, tensor<2x3xi64>, tensor<2x1xindex>) -> tensor<2x3xi64>
      return %g, %s : tensor<2x2x1xi64>, tensor<2x3xi64>
    }"""), "f")  # fmt: skip
    columns, moved = f(np.arange(6).reshape(2, 3), np.array([[2], [0]]), np.array([[0], [1]]))
    assert columns.tolist() == [[[2], [5]], [[0], [3]]]
    assert moved.tolist() == [[2, 0, 2], [5, 3, 5]]


@pytest.mark.parametrize("kind", ["tensor", "memref"])
def test_reshape(kind):
    types = f"{kind}<?xi64>", f"{kind}<2xindex>", f"{kind}<?x?xi64>"
    text = """func.func @f(%a: {0}, %shape: {1}) -> {2} {{
      %r = {kind}.reshape %a(%shape) : ({0}, {1}) -> {2}
      return %r : {2}
    }}"""
    f = function(parse(text.format(*types, kind=kind)), "f")
    assert f(np.arange(4), np.array([2, 2])).tolist() == [[0, 1], [2, 3]]
