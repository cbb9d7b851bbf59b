"""Random programs keep their values, leave their arguments alone and free what they allocate."""

import pytest

import xdsl_ext
from tests import oracle
from tests.helpers import seeds
from tests.pytest.bufferization.checking import assert_bufferizes
from tests.pytest.bufferization.programs import Generator


def checked(seed, **options):
    program, reference = Generator(seed), Generator(seed, reference=True)
    return assert_bufferizes(program.text, *program.arguments, reference=reference.text, **options)


@pytest.mark.parametrize("seed", seeds(20))
def test_random_program(seed):
    checked(seed)


@pytest.mark.parametrize("seed", seeds(3))
def test_copying_before_each_write(seed):
    checked(seed, pipeline="one-shot-bufferize{bufferize-function-boundaries copy-before-write}")


@pytest.mark.mlir
@pytest.mark.parametrize("seed", seeds(3))
def test_mlir_accepts_the_layouts(seed):
    xdsl_ext.run_passes(module := checked(seed), "inline-scopes")
    assert "memref." in oracle.mlir_opt(str(module))
