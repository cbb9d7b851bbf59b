"""Loops give the values of the ops that they stand for."""

import pytest

from tests.graphs import EXTENT, Graph
from tests.helpers import assert_keeps_values, seeds

TO_LOOPS = "one-shot-bufferize,convert-linalg-to-loops"


@pytest.mark.parametrize("seed", seeds(8))
def test_random_graph(seed):
    lowered = assert_keeps_values(Graph(seed).text, TO_LOOPS, extent=EXTENT)
    assert "linalg." not in str(lowered)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_softmax_in_place(axis):
    type = "memref<3x?x2xf32>"
    text = f"func.func @f(%x: {type}) {{ linalg.softmax dimension({axis}) ins(%x : {type}) outs(%x : {type}) return }}"
    assert "linalg." not in str(assert_keeps_values(text, TO_LOOPS))
