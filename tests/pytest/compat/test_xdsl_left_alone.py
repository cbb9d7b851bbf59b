"""Using this package leaves xDSL as it was, but for what `compat/` lists."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from xdsl.dialects.linalg import ops
from xdsl.xdsl_opt_main import xDSLOptMain

import xdsl_ext
from xdsl_ext.compat.amend import lineage
from xdsl_ext.dialects import NAMES
from xdsl_ext.dialects.linalg import NAMED_OPS
from xdsl_ext.dialects.linalg.structured import StructuredOp

CUSTOM = "affine.if affine_set<() : (0 == 0)>() {"
GENERIC = '"affine.if"() <{condition = affine_set<() : (0 == 0)>}> ({'


@pytest.fixture(scope="module")
def report():
    bystander = Path(__file__).with_name("bystander.py")
    return json.loads(subprocess.check_output([sys.executable, bystander, *NAMES]))


@pytest.fixture
def xdsl_opt(tmp_path, capsys):
    def run(text, *flags):
        (path := tmp_path / "in.mlir").write_text(text)
        xDSLOptMain(args=[str(path), *flags]).run()
        return capsys.readouterr().out

    return run


def test_a_program_on_xdsl_alone_behaves_as_without_us(report):
    assert report["after"] == report["before"]
    refused = [isinstance(outcome, str) for outcome in report["before"].values()]
    assert refused[:-2] == [False] * 12 + [True] * 7


def test_every_change_is_listed_with_its_gap(report):
    assert report["unlisted"] == report["not made"] == report["without a gap"] == []


def test_a_grafted_op_keeps_its_class_and_its_bases():
    assert NAMED_OPS["matmul"] is ops.MatmulOp
    assert issubclass(ops.MatmulOp, StructuredOp)
    assert StructuredOp in lineage(ops.MatmulOp) and StructuredOp not in ops.MatmulOp.__mro__


def test_xdsl_opt_keeps_the_form_of_an_op_that_xdsl_has_no_syntax_for(xdsl_opt):
    printed = xdsl_opt(f"{GENERIC} {CUSTOM} }} affine.yield }}, {{}}) : () -> ()")
    assert printed.index(GENERIC) < printed.index(CUSTOM)
    assert str(xdsl_ext.parse(printed).clone()).count(CUSTOM) == 2


def test_xdsl_opt_ends_on_our_errors_without_a_traceback(xdsl_opt):
    with pytest.raises(SystemExit, match=r"in\.mlir:1:1: error: could not find a nested named"):
        xdsl_opt("module {}", "-p", "transform-interpreter")
