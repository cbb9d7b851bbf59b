"""Fusion keeps every bit of what random nests compute."""

import random
from contextlib import suppress
from itertools import accumulate, takewhile

import pytest
from xdsl.pattern_rewriter import PatternRewriter

import xdsl_ext
from tests import oracle
from tests.helpers import seeds, signatures
from tests.pytest.affine.random_nests import Program
from xdsl_ext.analysis.polyhedral import sets
from xdsl_ext.analysis.verification import verify
from xdsl_ext.compat.snapshot import restoring
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.scopes import Site, check_members, plan_scope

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


def scoped(module, rng):
    """Wrap a few runs of ops in scopes, wherever that gives valid IR."""
    for _ in range(4):
        first = rng.choice([op for op in module.walk() if op.parent_op() not in (None, module)])
        ops = list(takewhile(bool, accumulate(range(rng.randrange(3)), after, initial=first)))
        with suppress(Refusal, xdsl_ext.DiagnosticError), restoring(module):
            check_members(ops)
            plan_scope(ops, Site(ops[-1], after=True)).apply(PatternRewriter(first))
            verify(module)
    return module


def after(op, _):
    return op and op.next_op


@pytest.mark.parametrize("seed", seeds(12))
def test_fusion_in_and_beside_scopes(seed):
    module = scoped(xdsl_ext.parse(Program(seed).text()), random.Random(seed))
    want = outputs(module)
    fuse(module, seed)
    assert outputs(module) == want
    xdsl_ext.run_passes(module, "inline-scopes")
    assert outputs(module) == want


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
