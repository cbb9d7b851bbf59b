"""Schedules that were written for xDSL's own interpreter."""

import pytest
from xdsl.builder import ImplicitBuilder
from xdsl.dialects import transform
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Block, Region

import xdsl_ext
from tests.pytest.transform.schedules import expect, schedule
from xdsl_ext.diagnostics import DiagnosticError

MATMUL = """
func.func @f(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %r = linalg.matmul ins(%a, %a : tensor<4x4xf32>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}"""


def built_from_stock_classes(name):
    """A module that tiles the ops of this name, and its entry point."""
    block = Block(arg_types=[transform.AnyOpType()])
    with ImplicitBuilder(block):
        root = transform.ApplyRegisteredPassOp("canonicalize", block.args[0]).result
        transform.TileOp(transform.MatchOp(root, ops=[name]).result, static_sizes=[2, 2])
        transform.YieldOp()
    entry = transform.NamedSequenceOp("__transform_main", (block.arg_types, []), Region(block))
    module = xdsl_ext.parse(MATMUL)
    module.attributes["transform.with_named_sequence"] = UnitAttr()
    module.body.block.add_op(entry)
    return module, entry


def test_stock_classes_run_and_stay_as_they_are():
    module, entry = built_from_stock_classes("linalg.matmul")
    before = [type(op) for op in entry.walk()], str(entry)
    assert xdsl_ext.check(module, "transform-interpreter")
    xdsl_ext.run_passes(module, "transform-interpreter")
    assert str(module).count("scf.for") == 2
    assert ([type(op) for op in entry.walk()], str(entry)) == before


def test_stock_classes_that_fail_leave_the_module():
    module, _ = built_from_stock_classes("func.return")
    before = str(module)
    with pytest.raises(DiagnosticError):
        xdsl_ext.run_passes(module, "transform-interpreter")
    assert str(module) == before


def test_printf_shows_handles_and_evaluates_nothing(capsys):
    body = """%none = FIND none.such
    printf.print_format "{} and {0.ops}", %none : !op"""
    expect(schedule(body))
    assert capsys.readouterr().out == "OperationHandle(ops=()) and {0.ops}"
