"""The manual's schedule for attention, on shorter sequences."""

from pathlib import Path

import numpy as np

import xdsl_ext

ROOT = Path(__file__).parents[3]


def test_the_scores_are_never_held_whole():
    payload = (ROOT / "benchmarks/workloads/attention.mlir").read_text().replace("4x2048", "2x2048")
    schedule = (ROOT / "docs/examples/attention_by_rows.mlir").read_text()
    module = xdsl_ext.parse(payload.replace("2048", "128") + schedule)
    xdsl_ext.run_passes(module, "transform-interpreter")
    assert "128x128" not in str(module) and "linalg." not in str(module.ops.first)
    q, k, v = np.random.default_rng(0).standard_normal((3, 2, 128, 64), np.float32)
    weights = np.exp(q @ k.transpose(0, 2, 1) / 8)
    expected = weights / weights.sum(-1, keepdims=True) @ v
    result = xdsl_ext.function(module, "entry", engine="native")(q, k, v)
    np.testing.assert_allclose(result, expected, atol=1e-5)
