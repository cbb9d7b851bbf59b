"""A seeded sample of the mutation measurement, on small forms of the benchmark's programs."""

import random
import re
from itertools import islice
from pathlib import Path

import pytest

from benchmarks.mutation import mutants
from tests.helpers import seeds
from xdsl_ext import Verdict, check, parse

WORKLOADS = Path(__file__).parents[3] / "benchmarks" / "workloads"
SMALLER = {
    "adam_step": {"2048": "8"},
    "dense_relu": {"512": "12"},
    "layer_norm": {"2048": "12"},
    "softmax": {"2048": "12"},
    "unsharp_mask": {"2048": "12", "2047": "11", "2046": "10"},
}
EQUIVALENT = "|".join(
    [
        r"unsharp_mask:3: .* is -0.3",  # both passes of the blur use it, so the signs cancel
        r"unsharp_mask:(19|20|30|31): .* (lower .* -1|upper .* 1)$",  # more of a temporary
    ]
)


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("name", SMALLER)
def test_mutants_are_caught(name, seed):
    text = (WORKLOADS / f"{name}.mlir").read_text()
    module = parse(re.sub(r"\d+", lambda n: SMALLER[name].get(n[0], n[0]), text), name=name)
    sample = list(islice(mutants(module, random.Random(seed)), 8))
    assert len(sample) == 8
    survivors = [
        str(m) for m in sample if check(module, against=m.module).verdict != Verdict.DIFFER
    ]
    assert not [each for each in survivors if not re.search(EQUIVALENT, each)]
