"""Random programs give the same bits before and after each pass."""

import numpy as np
import pytest

import xdsl_ext
from tests import oracle
from tests.helpers import seeds
from tests.pytest.cleanup.programs import SCALAR, SHAPED, Program

PIPELINES = [
    "cse,licm,control-flow-hoist,dce",
    "lower-affine,scf-for-loop-unroll,canonicalize",
    "lower-affine,convert-scf-to-cf,canonicalize",
    "scf-for-loop-flatten,scf-for-loop-range-folding,loop-hoist-memref",
]
BUFFERS = slice(-2, None)


def outputs(program, module):
    function, found = xdsl_ext.function(module, "f"), []
    for draw in range(2):
        arguments = program.arguments(draw)
        results = function(*arguments)
        results = results if isinstance(results, tuple) else () if results is None else (results,)
        found += [(x.shape, x.tobytes()) for x in map(np.asarray, (*results, *arguments[BUFFERS]))]
    return found


@pytest.mark.parametrize("statements", [SCALAR, SHAPED], ids=["scalar", "shaped"])
@pytest.mark.parametrize("seed", seeds(16))
def test_bits_are_kept(seed, statements):
    program = Program(seed, statements)
    module = xdsl_ext.parse(program.text)
    want, other = outputs(program, module), module.clone()

    xdsl_ext.run_passes(module, "canonicalize")
    assert outputs(program, module) == want, f"{program.text}\n{module}"
    once = str(module)
    xdsl_ext.run_passes(module, "canonicalize")
    assert str(module) == once

    xdsl_ext.run_passes(other, PIPELINES[seed % len(PIPELINES)])
    assert outputs(program, other) == want, f"{program.text}\n{other}"


@pytest.mark.mlir
def test_mlir_accepts_the_new_types():
    """Our verifier, unlike MLIR's, does not check the layout of a subview."""
    modules = [xdsl_ext.parse(Program(seed, SHAPED).text) for seed in seeds(8)]
    for module in modules:
        xdsl_ext.run_passes(module, "canonicalize")
    assert oracle.mlir_opt("\n// -----\n".join(map(str, modules)), "--split-input-file")
