"""Ops, dialects and patterns of other packages in rewrites, in `check` and on the native engine."""

import random

import numpy as np
import pytest
from xdsl.dialects import arith
from xdsl.ir import Dialect
from xdsl.pattern_rewriter import RewritePattern

import xdsl_ext
from tests.helpers import seeds
from tests.pytest.extending.dialect import TRAITS, Halve, define, destination_style, one_op, parse
from xdsl_ext import DiagnosticError, Verdict, check, extend, function, run_passes

BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries}"


def schedule(op, sizes, results=2):
    handles = ", ".join(["!transform.any_op"] * results)
    return f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !transform.any_op) {{
        %all = transform.structured.match interface{{TilingInterface}} attributes {{last}} in %root : (!transform.any_op) -> !transform.any_op
        %new:{results} = transform.structured.{op} %all tile_sizes {sizes} : (!transform.any_op) -> ({handles})
        transform.yield
      }}
    }}"""


def mixes(rng, kind):
    """A chain of ops on any three values, equal ones included."""
    type, values, lines = f"{kind}<{rng.choice('5?')}x5xi32>", ["%x", "%y", "%z"], []
    for n in range(count := rng.randint(1, 3) if kind == "tensor" else 1):
        operands = ", ".join([*rng.choices(values, k=2), rng.choice(values[-2:])])
        marks = "{last}" * (n == count - 1)
        op = f'"my.mix"({operands}) {marks} : ({type}, {type}, {type})'
        lines.append(f"%r{n} = {op} -> {type}" if kind == "tensor" else f"{op} -> ()")
        values.append(f"%r{n}")
    results = f"{type}, {type}" if kind == "tensor" else ""
    returned = f"{values[-1]}, {rng.choice(values)} : {results}" if results else ""
    body = "\n".join(lines)
    return f"func.func @f(%x: {type}, %y: {type}, %z: {type}) -> ({results}) {{\n{body}\nreturn {returned}\n}}"


def outputs(module):
    arguments = np.random.default_rng(0).integers(-9, 9, (3, 5, 5), np.int32)
    return [np.array(function(module, "f")(*arguments) or 0).tolist(), arguments.tolist()]


def test_random_chains_tile_fuse_and_bufferise():
    for seed in seeds(24):
        rng = random.Random(seed)
        op = rng.choice(["tile_using_for", "tile_using_forall", "fuse"])
        text = mixes(rng, "tensor") + schedule(op, [rng.randint(1, 4), 0])
        module = parse(text)
        expected = outputs(module)
        run_passes(module, "transform-interpreter")
        assert "scf.for" in str(module) and outputs(module) == expected, text
        run_passes(module, BUFFERIZE)
        assert "tensor<" not in str(module) and outputs(module) == expected, text


def test_memrefs_are_tiled_unless_a_tile_would_see_anothers_writes():
    for seed in seeds(12):
        text = mixes(random.Random(seed), "memref") + schedule("tile_using_for", [2, 0])
        module = parse(text)
        expected, op = outputs(module), module.ops.first.body.block.first_op
        if op.a is op.out:
            with pytest.raises(DiagnosticError, match="its output may overlap another operand"):
                run_passes(module, "transform-interpreter")
        else:
            run_passes(module, "transform-interpreter")
            assert "llvm.noalias" in str(module) or op.out is op.b is op.a
            assert outputs(module) == expected, text


def test_whole_loops_and_reductions_are_not_cut(capsys):
    module = parse(mixes(random.Random(0), "tensor") + schedule("tile_using_for", [2, 2, 2], 4))
    expected = outputs(module)
    run_passes(module, "transform-interpreter")
    assert outputs(module) == expected
    assert capsys.readouterr().err.count("can only be computed whole") == 2


@pytest.mark.parametrize(
    ("traits", "axes", "message"),
    [
        ((), [(0, 1)] * 3, "may have effects besides"),
        (TRAITS, [(0, 1)] * 2, "to operands of the ranks"),
        (TRAITS, [(0, 2)] * 3, "must number the loops from 0"),
        (TRAITS, [(1, 0), (0, 1), (0, 1)], "along axes of different sizes"),
    ],
)
def test_a_wrong_declaration_is_refused(traits, axes, message):
    op_type, type = destination_style("my.op", *traits), "tensor<4x6xi8>"
    extend.tiling_rule(op_type)(lambda op: extend.Loops(axes))
    text = f"""func.func @f(%x: {type}) -> {type} {{
      %y = "my.op"(%x, %x, %x) {{last}} : ({type}, {type}, {type}) -> {type}
      return %y : {type}
    }}"""
    with pytest.raises(DiagnosticError, match=message):
        module = parse(text + schedule("tile_using_for", [2]), op_type)
        run_passes(module, "transform-interpreter")


@pytest.mark.parametrize("traits", [(), TRAITS])
def test_a_producer_is_fused_only_if_its_effects_are_known(traits):
    op_type, type = destination_style("my.op", *traits), "tensor<4x4xi8>"
    extend.tiling_rule(op_type)(lambda op: extend.Loops([(0, 1)] * 3))
    text = f"""func.func @f(%x: {type}) -> {type} {{
      %y = "my.op"(%x, %x, %x) : ({type}, {type}, {type}) -> {type}
      %z = "my.mix"(%x, %y, %x) {{last}} : ({type}, {type}, {type}) -> {type}
      return %z : {type}
    }}"""
    run_passes(module := parse(text + schedule("fuse", [2]), op_type), "transform-interpreter")
    parents = [op.parent_op().name for op in module.walk() if isinstance(op, op_type)]
    assert parents == ["scf.for" if traits else "func.func"]


@pytest.mark.parametrize("kind", ["tensor", "memref"])
def test_check_finds_sizes_that_suit_the_op_and_no_false_race(kind):
    module = one_op("my.mix", [type := f"{kind}<?x?xf32>"] * 3, [type] * (kind == "tensor"))
    text = str(module).replace("%a2) :", "%a2) {last} :") + schedule("tile_using_forall", [2])
    report = check(parse(text), ["transform-interpreter", BUFFERIZE])
    assert report, report


def test_only_a_destination_style_op_with_tensor_results_is_bufferizable():
    op_type = define("my.op", extend.Bufferizable())
    extend.numpy_rule(op_type)(lambda op, x: x.max())
    assert check(one_op("my.op", ["tensor<4xf32>"], ["f32"], op_type), BUFFERIZE)
    with pytest.raises(DiagnosticError, match="one result for each of its inits"):
        run_passes(one_op("my.op", ["tensor<4xf32>"], ["tensor<4xf32>"], op_type), BUFFERIZE)


def test_a_scalar_op_compiles_inside_a_structured_op():
    module = parse("""func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = linalg.map ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) (%a: f32, %old: f32) {
        %b = "my.halve"(%a) : (f32) -> f32
        linalg.yield %b : f32
      }
      return %y : tensor<4xf32>
    }""")
    for engine in ("numpy", "native"):
        assert function(module, "f", engine=engine)([2, 4, 6, 8]).tolist() == [1, 2, 3, 4]
    assert check(module, "apply-lowerings")


def test_check_allows_a_lowering_its_rounding_and_no_more():
    op_type = define("my.op")
    extend.numpy_rule(op_type)(lambda op, x, y: np.float32(float(x) / float(y) * float(y)))
    module = one_op("my.op", ["f32", "f32"], ["f32"], op_type)
    for last, verdict in ((arith.MulfOp, Verdict.AGREE), (arith.AddfOp, Verdict.DIFFER)):

        @extend.lowering(op_type)
        def lower(op, rewriter, last=last):
            quotient = arith.DivfOp(*op.operands)
            rewriter.replace(op, [quotient, last(quotient, op.operands[1])])

        assert check(module, "apply-lowerings").verdict is verdict


def test_an_op_that_is_not_lowered_is_named():
    op_type = define("my.op")
    module = one_op("my.op", ["f32"], ["f32"], op_type)
    with pytest.raises(DiagnosticError, match=r"<input>:2:.*'my.op' op is not supported"):
        function(module, "f", engine="native")(1)

    @extend.lowering(op_type)
    def lower(op, rewriter):
        raise extend.Refusal(op, "needs a static shape")

    with pytest.raises(DiagnosticError, match=r"<input>:2:.*needs a static shape"):
        function(module, "f", engine="native")


class DropHalving(RewritePattern):
    def match_and_rewrite(self, op, rewriter):
        if isinstance(op, Halve):
            rewriter.replace(op, [], [op.x])


class Restless(RewritePattern):
    def match_and_rewrite(self, op, rewriter):
        if isinstance(op, Halve):
            rewriter.replace(op, op.clone())


def test_a_pattern_is_a_step_of_a_pipeline():
    module = one_op("my.halve", ["f32"], ["f32"])
    assert check(module, ["cse", DropHalving()]).step.pass_name == "DropHalving"
    with pytest.raises(DiagnosticError, match="still matches after 10,000 rewrites"):
        run_passes(module, Restless())
    with pytest.raises(TypeError, match="an instance of DropHalving"):
        run_passes(module, DropHalving)
    run_passes(module, DropHalving())
    assert function(module, "f")(3) == 3


def test_a_given_dialect_adds_to_ours_and_is_known_to_that_call_alone():
    text = '%c = arith.constant 1 : i8\n"arith.mine"(%c) : (i8) -> ()'
    assert xdsl_ext.parse(text, dialects=[Dialect("arith", [define("arith.mine")])])
    with pytest.raises(DiagnosticError, match=r"arith\.mine"):
        xdsl_ext.parse(text)
