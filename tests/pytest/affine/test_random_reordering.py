"""Every loop rewrite keeps every bit of what random nests compute, or is refused."""

import random

import pytest

import xdsl_ext
from tests import oracle
from tests.helpers import seeds
from tests.pytest.affine.random_nests import Program
from tests.pytest.affine.test_random_nests import loops, outputs
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.autoschedule import Machine, auto_schedule
from xdsl_ext.autoschedule.affine import planning, times
from xdsl_ext.rewrites.affine.reordering import read_nests
from xdsl_ext.schedule.eager import Schedule

PASSES = [
    "affine-loop-tile{tile-size=3}",
    "affine-parallelize",
    "affine-scalrep",
    "affine-loop-unroll-jam{unroll-jam-factor=2}",
    "inline",
]
TINY = Machine(vector_bytes=8, registers=16, l1_bytes=32, l2_bytes=128)
"""For it, the random programs are large."""


@pytest.fixture(autouse=True)
def schedule_small_nests(monkeypatch):
    monkeypatch.setattr(planning, "_SMALL", 0)
    monkeypatch.setattr(times, "_WORTH_THREADS", 0)


def reorder(schedule, loop, rng):
    """Each statement gets a random loop, and then one in tiles that are unrolled or are vectors."""
    statements = read_nests(loop.ops, MemoryAnalysis(loop.ops[0])).statements
    outer, mark = rng.choice(["", "parallel "]), rng.choice(["unroll", "vector"])
    written = []
    for number, statement in enumerate(statements):
        counters = [f"d{depth}" for depth in range(len(statement.loops))]
        *others, last = rng.sample(counters, len(counters))
        results = [number, *(outer + each for each in others[:1]), *others[1:]]
        results += [f"{last} floordiv 2", f"{mark} {last} mod 2"]
        written.append(f"({', '.join(counters)}) -> ({', '.join(map(str, results))})")
    schedule.affine_scalrep(schedule.affine_reorder(loop, written)[1])


STEPS = {
    "tile": lambda s, loop, rng: s.affine_tile(loop, rng.choices([0, 2, 3], k=rng.randint(1, 2))),
    "interchange": lambda s, loop, rng: s.affine_interchange(
        loop, rng.choice([[1, 0], [1, 0], [2, 0, 1]])
    ),
    "skew": lambda s, loop, rng: s.affine_skew(loop, [rng.choice([-1, 1, 2])]),
    "distribute": lambda s, loop, rng: s.affine_distribute(loop),
    "parallelize": lambda s, loop, rng: s.affine_parallelize(loop),
    "scalrep": lambda s, loop, rng: s.affine_scalrep(loop),
    "expand": lambda s, loop, rng: s.affine_expand(loop),
    "pack": lambda s, loop, rng: s.affine_pack(loop),
    "jam": lambda s, loop, rng: s.unroll_and_jam(loop, rng.choice([2, 3])),
    "reorder": reorder,
}


def rewritten(seed):
    """Returns the module after a few random steps, and the names of those that applied."""
    rng, applied = random.Random(seed), set()
    schedule = Schedule(module := xdsl_ext.parse(Program(seed).text()))
    for name in rng.sample(list(STEPS), 4):
        for loop in rng.sample(found := loops(module), min(3, len(found))):
            with schedule.attempt() as attempt:
                STEPS[name](schedule, schedule.handle_to(loop), rng)
            if attempt:
                applied.add(name)
                break
    return module, applied


def test_steps_keep_values():
    applied = set()
    for seed in seeds(24):
        module, names = rewritten(seed)
        want = outputs(xdsl_ext.parse(Program(seed).text()))
        assert outputs(module) == want, f"seed {seed}, {names}:\n{module}"
        applied |= names
    assert applied >= STEPS.keys() - {"pack", "expand"}  # Those two apply to few nests.


@pytest.mark.parametrize("seed", seeds(10))
def test_passes_keep_values(seed):
    module = xdsl_ext.parse(Program(seed).text())
    want = outputs(module)
    xdsl_ext.run_passes(module, ",".join(PASSES[(seed + n) % len(PASSES)] for n in (0, 2)))
    assert outputs(module) == want


@pytest.mark.parametrize("seed", [*seeds(6), 33])
def test_the_automatic_schedule_keeps_values(seed):
    module, rng = xdsl_ext.parse(Program(seed).text()), random.Random(seed)
    want = outputs(module)
    auto_schedule(Schedule(module, choose=lambda _, options: rng.choice(options)), TINY)
    assert outputs(module) == want


@pytest.mark.mlir
def test_mlir_accepts_the_result():
    texts = [str(rewritten(seed)[0]) for seed in seeds(4)]
    assert "affine.for" in oracle.mlir_opt("\n// -----\n".join(texts), "--split-input-file")
