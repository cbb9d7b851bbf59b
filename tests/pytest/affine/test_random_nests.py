"""Fusion keeps every bit of what random nests compute."""

import pytest

import xdsl_ext
from tests import oracle
from tests.helpers import seeds, signatures
from tests.pytest.affine.random_nests import Program
from xdsl_ext.analysis.polyhedral import sets

OPTIONS = ["", "", "maximal", "compute-tolerance=2", "assume-distinct-arguments=false"]


def outputs(module):
    (signature,) = signatures(module)
    return [array.tobytes() for array in signature.observe(xdsl_ext.function(module, "entry"))]


def loops(module):
    return [op for op in module.walk() if op.name == "affine.for"]


def fuse(module, seed):
    """Returns whether any nests were fused."""
    before = loops(module)
    xdsl_ext.run_passes(module, f"affine-loop-fusion{{{OPTIONS[seed % len(OPTIONS)]}}}")
    return loops(module) != before


def keeps_values(seed):
    """Returns whether any nests were fused."""
    module = xdsl_ext.parse(Program(seed).text())
    want = outputs(module)
    is_fused = fuse(module, seed)
    assert not is_fused or outputs(module) == want, f"seed {seed}:\n{module}"
    return is_fused


def test_values_are_identical():
    fused = [keeps_values(seed) for seed in seeds(60)]
    print(f"{sum(fused)} of {len(fused)} programs were fused")
    assert sum(fused) > len(fused) / 2


def test_a_nest_with_no_loop_to_lend_stays_apart():
    module = xdsl_ext.parse(Program(2344).text())
    want = outputs(module)
    fuse(module, 2344)
    assert outputs(module) == want


def test_isl_may_give_up_at_any_step(monkeypatch):
    value, outcomes = sets.isl.Val("12", sets.CONTEXT), set()
    for limit in range(1, 30):
        monkeypatch.setattr(sets, "OPERATIONS", limit)
        try:
            with sets.bounded_work():
                outcomes.add(sets.integer(value))
        except sets.Unsupported:
            outcomes.add("gave up")
    assert outcomes == {12, "gave up"}


@pytest.mark.mlir
def test_mlir_accepts_the_result():
    modules = [xdsl_ext.parse(Program(seed).text()) for seed in range(100, 120)]
    fused = [str(module) for seed, module in enumerate(modules) if fuse(module, seed)]
    assert "affine.for" in oracle.mlir_opt("\n// -----\n".join(fused), "--split-input-file")
