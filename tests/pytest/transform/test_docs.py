"""The pages on schedules say what is true."""

import re
import runpy
from pathlib import Path

import pytest

from tests.helpers import assert_keeps_values
from xdsl_ext.dialects import transform
from xdsl_ext.dialects.transform.base import TransformOp
from xdsl_ext.schedule import entry, registry

DOCS = Path(__file__).parents[3] / "docs"
OPS = [op for op in transform.DIALECT.operations if op.__module__.startswith("xdsl_ext.")]


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)[1]


def test_the_reference_is_current():
    for name, page in runpy.run_path(str(DOCS / "generate.py"))["pages"]().items():
        assert (DOCS / name).read_text() == page, "run `python docs/generate.py`"


def test_each_op_says_what_it_consumes_returns_and_how_it_fails():
    words = ("consume", "return", "fail")
    assert [op.name for op in OPS if not all(word in op.__doc__.lower() for word in words)] == []


def test_each_op_has_a_rule_and_a_constructor():
    assert entry.rules
    runnable = [op for op in OPS if issubclass(op, TransformOp)]
    assert [op.name for op in runnable if op not in registry.RULES] == []
    assert [op.name for op in OPS if op.__init__ is TransformOp.__init__] == []


def test_the_example_of_a_schedule():
    module = assert_keeps_values(block("schedules.md", "mlir"), "transform-interpreter")
    assert "arith.constant 36" in str(module)


def test_an_op_has_one_rule():
    with pytest.raises(ValueError, match="already has a rule"):
        registry.rule(next(iter(registry.RULES)))(lambda op, state: None)
