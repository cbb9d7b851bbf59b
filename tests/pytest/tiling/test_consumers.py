"""Fusing the users of a loop's results into it."""

import random

import pytest

import xdsl_ext
from tests.helpers import assert_keeps_values, seeds
from tests.pytest.tiling.programs import Program
from tests.pytest.tiling.schedules import schedule, spelled_out
from xdsl_ext import DiagnosticError, Schedule
from xdsl_ext.analysis.verification import verify
from xdsl_ext.rewrites.tiling.tileable import as_tileable

CONSUMERS = {
    "elementwise": "linalg.add {user} ins(%y, %y : T, T) outs(%e : T) -> T",
    "in place": "linalg.matmul {user} ins(%a, %a : T, T) outs(%y : T) -> T",
    "contraction": "linalg.matmul {user} ins(%y, %a : T, T) outs(%a : T) -> T",
    "square": "linalg.matmul {user} ins(%y, %y : T, T) outs(%a : T) -> T",
    "softmax": "linalg.softmax {user} dimension(1) ins(%y : T) outs(%e : T) -> T",
    "twice": "linalg.add {user} ins(%y, %copy : T, T) outs(%e : T) -> T",
}


def fused(consumer, sizes, forall=False):
    payload = f"""
    func.func @f(%a: T) -> T {{
      %y = linalg.matmul {{first}} ins(%a, %a : T, T) outs(%a : T) -> T
      %c0 = arith.constant 0 : index
      %rows = tensor.dim %y, %c0 : T
      %e = tensor.empty(%rows, %rows) : T
      %copy = linalg.copy ins(%y : T) outs(%e : T) -> T
      %z = {CONSUMERS[consumer]}
      return %z : T
    }}""".replace("T", "tensor<?x?xf32>")
    count = 1 if forall else sum(map(bool, sizes))
    loops = ", ".join(f"%loop#{n}" for n in range(count))
    types = ", ".join("H" * (count + 1))
    steps = f"""
    %tile, %loop:{count} = transform.structured.tile_using_for{"all" * forall} %first tile_sizes {sizes} : (H) -> ({types})
    transform.test.fuse_consumer %user into ({loops}) : ({types}) -> ({types})"""
    module = assert_keeps_values(payload + schedule(spelled_out(steps)), "transform-interpreter")
    return next(op for op in module.walk() if "user" in op.attributes)


@pytest.mark.parametrize(
    ("consumer", "sizes", "forall", "depth"),
    [
        ("elementwise", [5, 4], True, 1),
        ("elementwise", [5, 4], False, 2),
        ("elementwise", [5, 4, 3], False, 2),
        ("in place", [5, 4], False, 2),
        ("contraction", [5, 4], False, 2),
        ("softmax", [5], True, 1),
    ],
)
def test_the_consumer_runs_where_a_tile_is_final(consumer, sizes, forall, depth):
    op = fused(consumer, sizes, forall)
    for _ in range(depth):
        assert (op := op.parent_op()).name.startswith("scf.for")
    assert op.parent_op().name == "func.func"


@pytest.mark.parametrize(
    ("consumer", "sizes", "forall", "reason"),
    [
        ("elementwise", [0, 0, 3], False, "do not each finish a slice"),
        ("contraction", [5, 4], True, "not thread safe at axis #2"),
        ("square", [5], False, "tiles that do not match"),
        ("softmax", [5, 4], False, "along axis #1"),
        ("twice", [5], False, "in another way too"),
    ],
)
def test_refusals(consumer, sizes, forall, reason):
    with pytest.raises(DiagnosticError, match=reason):
        fused(consumer, sizes, forall)


@pytest.mark.parametrize("loop", ["for", "forall"])
def test_consumers_are_found_from_an_insert(loop):
    payload = """
    func.func @f(%a: T) -> (T, T) {
      %y = linalg.add {first} ins(%a, %a : T, T) outs(%a : T) -> T
      %u = linalg.mul ins(%y, %a : T, T) outs(%a : T) -> T
      %v = linalg.sub ins(%a, %y : T, T) outs(%a : T) -> T
      return %u, %v : T, T
    }""".replace("T", "tensor<?xi32>")

    def inside(count):
        steps = f"""
        %tile, %loop = transform.structured.tile_using_{loop} %first tile_sizes [5] : (H) -> (H, H)
        %insert = transform.get_consumers_of_result %tile[0] : (H) -> H
        %old, %new = transform.test.fuse_consumer_using_slice %insert in (%loop) {count} : (H, H) -> (H, H)"""
        text = payload + schedule(spelled_out(steps))
        module = assert_keeps_values(text, "transform-interpreter")
        return [op.name for op in module.walk() if as_tileable(op) and "scf" in op.parent_op().name]

    assert inside("") == ["linalg.add", "linalg.mul"]
    assert inside("num_consumer_to_fuse = 2") == ["linalg.add", "linalg.mul", "linalg.sub"]
    with pytest.raises(DiagnosticError, match="could not fetch consumer"):
        inside("num_consumer_to_fuse = 3")


@pytest.mark.parametrize("seed", seeds(25))
def test_random_chains_keep_their_values(seed):
    rng = random.Random(seed)
    while (program := Program(rng)).kind != "tensor":
        pass
    s = Schedule(module := xdsl_ext.parse(program.text))
    expected = program.run(xdsl_ext.function(module, "f"))
    ops = [op for op in module.walk() if as_tileable(op)]
    rank = len(as_tileable(op := rng.choice(ops[:-1] or ops)).extents)
    sizes = [rng.choice([0, 1, 2, 3, 9]) for _ in range(rank)]
    with s.attempt():
        if rng.random() < 0.3:
            s.tile_using_forall(s.handle_to(op), tile_sizes=sizes or [0])
        else:
            s.tile_using_for(s.handle_to(op), sizes, interchange=rng.sample(range(rank), rank))
    for _ in range(4):
        loops = [op for op in module.walk() if op.name.startswith("scf.for")]
        pairs = [(use.operation, op) for op in loops for x in op.results for use in x.uses]
        if pairs := [pair for pair in pairs if as_tileable(pair[0])]:
            with s.attempt():
                s.fuse_consumer(*map(s.handle_to, rng.choice(pairs)))
    verify(module)
    assert program.run(xdsl_ext.function(module, "f")) == expected, f"{program.text}{s.script()}"
