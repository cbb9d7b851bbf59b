"""The checks on handles cost in proportion to the ops touched. Calls are counted, not timed."""

import sys

import pytest

import xdsl_ext
from tests.pytest.transform.schedules import schedule

STEPS = {
    "consume": "CONSUME %each",
    "erase": 'transform.test_emit_remark_and_erase_operand %each, "" : !op',
    "scope": "transform.as_scope %each : (!op) -> () { ^bb0(%s: !op): transform.apply_cse to %s : !op }",
    "include": "transform.include @nothing failures(propagate) (%each) : (!op) -> ()",
}
NOTHING = "transform.named_sequence @nothing(%h: !op {transform.consumed}) { transform.yield }"


def calls(step, size):
    ops = "\n".join(f"%{n} = arith.addi %x, %x : i32" for n in range(size))
    body = f"""%all = transform.structured.match in %root : (!op) -> !op
    %adds = FIND arith.addi
    transform.foreach %adds : !op {{ ^bb0(%each: !op): {step} }}"""
    module = xdsl_ext.parse(schedule(body, f"func.func @f(%x: i32) {{ {ops} return }}", NOTHING))
    count = 0

    def profile(*_):
        nonlocal count
        count += 1

    sys.setprofile(profile)
    try:
        xdsl_ext.run_passes(module, "transform-interpreter")
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize("name", STEPS)
def test_each_further_op_costs_the_same(name):
    _, small, medium, large = (calls(STEPS[name], size) for size in (1, 10, 50, 90))
    assert large - medium <= 1.02 * (medium - small)
