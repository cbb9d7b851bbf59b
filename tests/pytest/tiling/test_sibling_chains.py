"""Either of two sibling loops may be the larger, and either may come first."""

import random

import pytest

from tests.helpers import assert_keeps_values, seeds
from tests.pytest.transform.schedules import schedule

LOOPS = {
    "scf.for": "%i = %c0 to %end_N step %c1 iter_args(%o = %a) -> !t {{ {} %n = tensor.insert_slice {} scf.yield %n : !t }}",
    "scf.forall": "(%i) in (%end_N) shared_outs(%o = %a) -> !t {{ {} scf.forall.in_parallel {{ tensor.parallel_insert_slice {} }} }}",
}  # fmt: skip


@pytest.mark.parametrize("kind", LOOPS)
@pytest.mark.parametrize("seed", seeds(4))
def test_any_order_of_fusions_keeps_the_values(kind, seed):
    rng, count = random.Random(seed), 5
    lines = [f"%c{n} = arith.constant {n} : index" for n in range(2)]
    lines += [f"%end_{n} = arith.constant 4 : index" for n in range(count)]
    for n in range(count):
        tile = f"%t = arith.constant dense<{n}> : tensor<1xi32>"
        loop = LOOPS[kind].format(tile, "%t into %o[%i] [1] [1] : tensor<1xi32> into !t")
        lines += [f"%r{n} = {kind} {loop.replace('_N', f'_{n}')} {{loop{n}}}"]
    types = ", ".join(["!t"] * count)
    payload = f"""!t = tensor<6xi32>
      func.func @f(%a: !t) -> ({types}) {{
        {" ".join(lines)}
        return {", ".join(f"%r{n}" for n in range(count))} : {types}
      }}"""
    steps, handles = [f"%h{n} = TAGGED loop{n}" for n in range(count)], list(range(count))
    for n in range(count, 2 * count - 1):
        target, source = rng.sample(handles, 2)
        steps += [
            f"%h{n} = transform.loop.fuse_sibling %h{target} into %h{source} : (!op, !op) -> !op"
        ]
        handles = [each for each in (*handles, n) if each not in (target, source)]
    fused = assert_keeps_values(schedule("\n".join(steps), payload), "transform-interpreter")
    assert sum(op.name == kind for op in fused.walk()) == 1
