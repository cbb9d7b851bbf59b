"""The native engine takes over what the NumPy engine is slow at, and as little as can be is lost."""

import pytest

from tests.pytest.equivalence import test_behaviour as behaviour
from tests.pytest.equivalence.test_check import FORALL, SUM
from tests.pytest.equivalence.test_tolerance import products
from tests.pytest.equivalence.test_wrong_transform_op import TEXT
from tests.pytest.equivalence.versions import (
    against,
    assert_cannot_tell,
    assert_differs,
    elementwise,
)
from xdsl_ext import DiagnosticError, check, parse
from xdsl_ext.equivalence import judge, native

BOTH = "on the native engine against the NumPy engine"


@pytest.fixture
def limit(monkeypatch):
    """Sets how much work is too much for the NumPy engine."""
    return lambda work: monkeypatch.setattr(judge, "NUMPY_LIMIT", work)


def test_the_engine_is_chosen_by_the_work(limit):
    fast, slow = parse(products("blas")), parse(products("fma"))
    assert "rounds on the NumPy engine" in str(check(fast, against=slow))
    limit(1000)
    assert f"rounds {BOTH}" in str(check(fast, against=slow))
    assert "round on the NumPy engine" in str(check(fast, against=slow, engine="numpy", round=1))
    with pytest.raises(DiagnosticError, match="unknown engine 'gpu'"):
        check(fast, against=slow, engine="gpu")


def test_a_slow_original_still_allows_for_rounding(limit):
    limit(10)
    old, new = products("fma"), products("pairwise")
    report = check(parse(old), against=parse(new))
    assert "rounds on the native engine\n  result 0: agrees within the tolerance" in str(report)
    assert_differs(against(old, "to 48", "to 47"), "on the native engine,")


def test_the_step_is_found_natively(limit):
    limit(1)
    report = check(parse(TEXT), "transform-interpreter")
    assert_differs(report, "on the native engine,")
    assert report.step.op.name == "transform.faulty.swap_operands"


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (SUM, "outs(%init", "outs(%empty", "now depends on uninitialised memory"),
        (FORALL, "%out[%i]", "%out[0]", "parallel iterations now race"),
        (behaviour.CALLS, "@log(%y)", "@log(%x)", "argument 0 of the calls to @log"),
        (behaviour.PRINTS, "1.0000001", "1.0", "printed floats"),
        (behaviour.GLOBAL, "store %new", "store %x", "global @state was"),
        (behaviour.ELIDED, "%m, %b", "%m, %w", "result 0"),
    ],
)
def test_what_is_observed_natively(text, old, new, message, limit, capfd):
    limit(0)
    assert_differs(against(text, old, new), message)
    assert not capfd.readouterr().out


def test_a_slow_original_that_races_cannot_be_judged(limit):
    limit(0)
    assert_cannot_tell(check(parse(FORALL.replace("%out[%i]", "%out[0]")), "cse"), "write the same")


def test_the_engines_are_compared(monkeypatch):
    module = parse(behaviour.ELIDED)
    assert BOTH in str(check(module, "canonicalize", engine="native"))
    monkeypatch.setattr(native, "_give_values", lambda *_: None)
    assert_cannot_tell(check(module, "canonicalize", engine="native"), "the engines disagree")


def test_poison_may_differ_between_the_engines():
    text = elementwise("tensor<16xi32>", "%r = arith.shli %x, %y : T")
    assert check(parse(text), "cse", engine="native")
