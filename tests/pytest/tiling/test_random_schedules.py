"""Whatever a schedule does to a program, each step keeps its values or leaves it untouched."""

import random

import pytest

import xdsl_ext
from tests import oracle
from tests.helpers import seeds
from tests.pytest.tiling.programs import Program
from tests.pytest.tiling.schedules import attempt
from xdsl_ext.analysis.verification import verify
from xdsl_ext.rewrites.tiling.tileable import as_tileable


def handles(count):
    return f"(H) -> ({', '.join(['H'] * count)})"


def step_on_op(rng, op):
    tileable = as_tileable(op)
    rank = len(tileable.extents)
    sizes = [rng.choice([0, 1, 2, 2, 3, 4, 9]) for _ in range(rank)]
    loops, order = sum(map(bool, sizes)), rng.sample(range(rank), rank)
    safe = [0 if loop in tileable.dependent else size for loop, size in enumerate(sizes)] or [0]
    cleanup = rng.choice(["", "apply_cleanup"])
    steps = [
        f"tile_using_for %a tile_sizes {sizes} : {handles(loops + 1)}",
        f"tile_using_for %a tile_sizes {sizes} interchange = {order} : {handles(loops + 1)}",
        f"tile_using_forall %a tile_sizes {safe} : {handles(2)}",
        f"tile_using_forall %a num_threads {safe} : {handles(2)}",
        f"fuse %a tile_sizes {sizes} interchange {order} {{{cleanup}}} : {handles(loops + 1)}",
        f"fuse %a tile_sizes {safe} {{use_forall, apply_cleanup}} : {handles(2)}",
    ] * 2 + [
        f"split %a after {rng.randint(0, 5)} {{dimension = {rng.randrange(rank or 1)}}} : H",
        f"interchange %a iterator_interchange = {order} : {handles(1)}",
        f"scalarize %a : {handles(1)}",
        f"generalize %a : {handles(1)}",
    ]
    return "transform.structured." + rng.choice(steps), {"a": [op]}


def step_on_loop(rng, loop, loops):
    outside = [
        value.op
        for user in loop.walk()
        for value in user.operands
        if hasattr(value, "op") and not loop.is_ancestor(value.op)
    ]
    producers = [op for op in outside if as_tileable(op) or rng.random() < 0.2]
    if producers and rng.random() < 0.7:
        chosen = [rng.choice(producers)]
        chosen += [v.op for v in chosen[0].operands if hasattr(v, "op") and rng.random() < 0.3]
        step = "transform.structured.fuse_into_containing_op %b into %a : (H, H) -> (H, H)"
        return step, {"a": [loop], "b": chosen}
    typed = '!transform.op<"scf.for">'
    steps = [f'transform.loop.outline %a {{func_name = "g"}} : {handles(2)}']
    steps += ["transform.loop.promote_if_one_iteration %a : H"]
    siblings = [other for other in loops if other.parent is loop.parent and other is not loop]
    if siblings and rng.random() < 0.5:
        step = "transform.loop.fuse_sibling %a into %b : (H, H) -> H"
        return step, {"a": [loop], "b": [rng.choice(siblings)]}
    if loop.name == "scf.forall":
        steps += [f"transform.loop.forall_to_for %a : {handles(loop.rank)}"] * 2
    else:
        steps += [f"transform.loop.unroll %a {{factor = {factor}}} : H" for factor in (2, 3)]
        steps += [
            f"%c = transform.cast %a : H to {typed}\n"
            f"transform.loop.peel %c {{peel_front = {front}}} : ({typed}) -> (H, H)"
            for front in ("true", "false")
        ]
    return rng.choice(steps), {"a": [loop]}


def transform_randomly(seed):
    """The program, and its module after each step that was not refused."""
    rng = random.Random(seed)
    program = Program(rng)
    module = xdsl_ext.parse(program.text)
    yield program, module, ""
    for _ in range(rng.randint(2, 6)):
        ops = [op for op in module.walk() if as_tileable(op)]
        loops = [op for op in module.walk() if op.name in ("scf.for", "scf.forall")]
        if not ops or len(ops) > 30:
            return
        if loops and rng.random() < 0.6:
            step, tagged = step_on_loop(rng, rng.choice(loops), loops)
        else:
            step, tagged = step_on_op(rng, rng.choice([ops[-1], rng.choice(ops)]))
        before = str(module)
        applied, warnings = attempt(module, step, **tagged)
        assert not warnings
        if applied:
            verify(module)
            yield program, module, f"{before}\n{step}"
        else:
            assert str(module) == before, step


@pytest.mark.parametrize("seed", seeds(40))
def test_each_step_keeps_the_values(seed):
    expected = None
    for program, module, history in transform_randomly(seed):
        values = program.run(xdsl_ext.function(module, "f"))
        expected = expected or values
        assert values == expected, f"{history}\n{module}"


@pytest.mark.mlir
def test_mlir_accepts_the_results():
    modules = [list(transform_randomly(seed))[-1][1] for seed in seeds(10)]
    printed = oracle.mlir_opt("\n// -----\n".join(map(str, modules)), "--split-input-file")
    assert printed.count("func.func @f(") == len(modules)
