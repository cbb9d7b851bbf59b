import random
from pathlib import Path

import numpy as np
import pytest
from xdsl.pattern_rewriter import GreedyRewritePatternApplier, PatternRewriteWalker

import xdsl_ext
from tests import oracle
from tests.graphs import EXTENT, Graph
from tests.helpers import assert_keeps_values, seeds
from xdsl_ext.diagnostics import handled_by
from xdsl_ext.rewrites.elementwise.group import Options
from xdsl_ext.rewrites.elementwise.patterns import all_patterns

PASS = "linalg-fuse-elementwise-ops"
PIPELINES = [
    PASS + options
    for options in ("", "{fuse-named}", "{multi-use}", "{fuse-named multi-use remarks}")
]
EXAMPLES = Path(__file__).parents[2] / "filecheck" / "elementwise"


def generics(module):
    return str(module).count("linalg.generic")


@pytest.fixture(autouse=True)
def silence_remarks():
    with handled_by(lambda _: None):
        yield


@pytest.mark.parametrize("seed", seeds(160))
def test_random_graph_keeps_its_values(seed):
    pipeline = PIPELINES[seed % len(PIPELINES)]
    fused = assert_keeps_values(Graph(seed).text, pipeline, extent=EXTENT, exact=True)
    once = str(fused)
    xdsl_ext.run_passes(fused, pipeline)
    assert generics(fused) == generics(once), "a second run finds more to fuse"


@pytest.mark.parametrize("pipeline", PIPELINES[::3])
@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.mlir")), ids=lambda path: path.stem)
def test_example_keeps_its_values(path, pipeline):
    assert_keeps_values(path.read_text(), pipeline, extent=EXTENT, exact=True)


@pytest.mark.mlir
@pytest.mark.parametrize("seed", range(25))
def test_leaves_no_more_generics_than_mlir(seed):
    text = Graph(seed, tame=True).text
    module = xdsl_ext.parse(text)
    xdsl_ext.run_passes(module, PASS)
    assert generics(oracle.mlir_opt(str(module))) <= generics(oracle.mlir_opt(text, f"--{PASS}"))


def test_output_of_an_empty_reduction_shows_through():
    module = xdsl_ext.parse((EXAMPLES / "operands.mlir").read_text())
    xdsl_ext.run_passes(module, PASS)
    initial = np.arange(4, dtype=np.int32)
    result = xdsl_ext.function(module, "possibly_empty_reduction")(
        np.empty((4, 0), np.int32), initial
    )
    assert result.tolist() == initial.tolist()


@pytest.mark.parametrize("name", ["addf", "subf", "mulf", "divf", "maximumf", "minimumf"])
@pytest.mark.parametrize("constant", ["0.0", "-0.0", "1.0", "0x7F800000", "0xFF800000"])
def test_float_identities_are_exact(name, constant):
    text = f"""
    func.func @entry() -> (tensor<6xf32>, tensor<6xf32>) {{
      %x = arith.constant dense<[0.0, -0.0, 2.5, 0x7F800000, 0xFF800000, 0x7FC00000]> : tensor<6xf32>
      %k = arith.constant dense<{constant}> : tensor<6xf32>
      %right = arith.{name} %x, %k : tensor<6xf32>
      %left = arith.{name} %k, %x : tensor<6xf32>
      return %right, %left : tensor<6xf32>, tensor<6xf32>
    }}"""
    assert_keeps_values(text, PASS, exact=True)


@pytest.mark.parametrize(
    "operation", ["addf %k, %x", "addf %x, %k", "mulf %k, %x", "mulf %x, %k", "divf %x, %k"]
)
def test_neutral_operand_is_dropped_on_either_side(operation):
    neutral = "-0.0" if operation.startswith("addf") else "1.0"
    module = xdsl_ext.parse(f"""
    func.func @entry(%x: f32) -> f32 {{
      %k = arith.constant {neutral} : f32
      %y = arith.{operation} : f32
      return %y : f32
    }}""")
    xdsl_ext.run_passes(module, PASS)
    assert "arith." not in str(module)


def test_unused_results_may_share_an_op_under_xdsls_own_driver():
    text = """
    #row = affine_map<(i) -> (i)>
    !v = tensor<4xi32>
    func.func @entry(%a: !v) -> !v {
      %r:3 = linalg.generic {indexing_maps = [#row, #row, #row], iterator_types = ["parallel"]}
          outs(%a, %a, %a : !v, !v, !v) {
      ^bb0(%x: i32, %y: i32, %z: i32):
        %dead = arith.addi %y, %z : i32
        %square = arith.muli %x, %x : i32
        linalg.yield %square, %y, %z : i32, i32, i32
      } -> (!v, !v, !v)
      return %r#0 : !v
    }"""
    module = xdsl_ext.parse(text)
    patterns = GreedyRewritePatternApplier(all_patterns(Options()))
    PatternRewriteWalker(patterns).rewrite_module(module)
    assert "outs(%a : tensor<4xi32>)" in str(module)
    assert xdsl_ext.function(module, "entry")(np.arange(4, dtype=np.int32)).tolist() == [0, 1, 4, 9]


@pytest.mark.parametrize("seed", seeds(6))
def test_many_users_of_one_producer(seed):
    """Users read it straight or transposed, some read each other, and some cannot be passed."""
    rng, t = random.Random(seed), "tensor<?x?xi32>" if seed % 2 else "tensor<4x4xi32>"
    maps = ["affine_map<(i, j) -> (i, j)>", "affine_map<(i, j) -> (j, i)>"]
    lines, values = [], ["%x"]
    for n in range(25):
        shared = "%v0" if n else "%x"
        other = rng.choice(values) if seed > 1 and rng.random() < 0.2 else "%x"
        lines += [f"""%v{n} = linalg.generic {{indexing_maps = [{", ".join(rng.choices(maps, k=3))}],
            iterator_types = ["parallel", "parallel"]}} ins({shared}, {other} : {t}, {t}) outs(%x : {t}) {{
          ^bb0(%a: i32, %b: i32, %c: i32):
            %i = linalg.index {n % 2} : index
            %k = arith.index_cast %i : index to i32
            %m = arith.muli %a, %k : i32
            %s = arith.subi %m, %b : i32
            linalg.yield %s : i32
          }} -> {t}"""]  # fmt: skip
        values.append(f"%v{n}")
        if n == 12 and seed % 3 == 2:
            lines += [f"%v = arith.addi %v7, %v7 : {t}"]
            values.append("%v")
    types = ", ".join([t] * len(values))
    text = f"func.func @f(%x: {t}) -> ({types}) {{ {' '.join(lines)} return {', '.join(values)} : {types} }}"
    fused = assert_keeps_values(text, PASS + "{multi-use}", extent=4, exact=True)
    assert seed > 1 or generics(fused) == 1
