"""Seeded programs and schedules of every generator in these tests, on both engines."""

import random

import numpy as np
import pytest

from tests import graphs
from tests.helpers import seeds, signatures
from tests.pytest.affine import random_nests
from tests.pytest.bufferization.programs import Generator
from tests.pytest.cleanup import programs as cleanup
from tests.pytest.native.engines import assert_agree, outcome
from tests.pytest.tiling.test_random_schedules import transform_randomly
from tests.pytest.vectorization import test_random_generics, test_random_vectors
from tests.pytest.vectorization.schedules import scheduled
from xdsl_ext import function, parse, run_passes


def seeded(module, extent=12, scalar=None):
    (signature,) = signatures(module, extent)
    arguments = [
        a if a.ndim or t.kind != "scalar" else scalar or a[()]
        for a, t in zip(signature.arguments(), signature.inputs)
    ]
    return module, signature.name, arguments


def tiled(seed):
    program, module, _ = list(transform_randomly(seed))[-1]
    rng = np.random.default_rng(seed)
    return module, "f", [rng.integers(1, 50, each.shape, np.int32) for each in program.arguments]


def affine_nests(seed):
    module = parse(random_nests.Program(seed).text())
    run_passes(module, "affine-loop-fusion" * (seed % 4 == 0))
    return seeded(module)


def elementwise(seed):
    module = parse(graphs.Graph(seed).text)
    run_passes(module, "linalg-fuse-elementwise-ops" * (seed % 2))
    return seeded(module, graphs.EXTENT)


def scalars_and_views(seed):
    program = cleanup.Program(seed, [cleanup.SCALAR, cleanup.SHAPED][seed % 2])
    return parse(program.text), "f", program.arguments(0)


def vectors(seed):
    rng = random.Random(seed)
    text = test_random_vectors.Program(rng).text(
        rng.choice(["tensor", "memref"]), "uuccrwsl", in_loop=True
    )
    return seeded(parse(text), scalar=3)


def vectorized(seed):
    payload, steps, _ = test_random_generics.case(seed)
    return seeded(scheduled(payload, steps))


def reused_tensors(seed):
    program = Generator(seed, reference=True)
    return parse(program.text), "entry", program.arguments


GENERATORS = [
    reused_tensors,
    tiled,
    affine_nests,
    elementwise,
    scalars_and_views,
    vectors,
    vectorized,
]


@pytest.mark.parametrize("seed", seeds(42))
def test_engines_agree(seed):
    own_seed, kind = divmod(seed, len(GENERATORS))
    module, name, arguments = GENERATORS[kind](own_seed)
    functions = [function(module, name), function(module, name, engine="native", threads=2)]
    try:
        assert_agree(functions, *arguments)
    except AssertionError:
        # A sum of floats may be reordered, and elementary functions may differ in the last bits.
        for want, got in zip(*(outcome(f, *arguments) for f in functions), strict=True):
            assert want.dtype.kind == "f" or np.array_equal(want, got), module
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6, err_msg=str(module))
