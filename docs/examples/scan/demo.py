"""Run it with the package installed: it never imports `scan` itself."""

from pathlib import Path

import numpy as np

import xdsl_ext

module = xdsl_ext.parse(Path(__file__).with_name("log_cumsum_exp.mlir").read_text())
pipeline = "transform-interpreter,one-shot-bufferize{bufferize-function-boundaries},apply-lowerings"
assert xdsl_ext.check(module, pipeline)

xdsl_ext.run_passes(module, "transform-interpreter")
(cumsum,) = (op for op in module.walk() if op.name == "scan.cumsum")
assert cumsum.parent_op().name == "scf.for"

x = np.random.default_rng(0).random((30, 8), np.float32)
for engine in ("numpy", "native"):
    y = xdsl_ext.function(module, "log_cumsum_exp", engine=engine)(x)
    np.testing.assert_allclose(y, np.logaddexp.accumulate(x, axis=1), atol=1e-5)
