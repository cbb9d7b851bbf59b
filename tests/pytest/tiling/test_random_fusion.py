"""Fusion into loops that tiling would not build: gaps, overlaps, strides and odd ranges."""

import random

import numpy as np
import pytest

import xdsl_ext
from tests import oracle
from tests.helpers import seeds, signatures
from tests.pytest.tiling.schedules import attempt

T, V = "tensor<6x6xi32>", "tensor<6xi32>"
WHOLE = ["i, j", "i, j", "j, i"]
READS = [*WHOLE, "5 - i, j", "i, j floordiv 2", "(i + j) mod 6, 2"]


def producer(rng, name, matrices):
    """An op whose first result is a matrix. Each output may feed on any of the others."""
    outs = [(rng.choice(matrices), T, rng.choice(WHOLE))]
    for _ in range(rng.choice([0, 0, 1, 2])):
        outs.append(rng.choice([("%v", V, "i"), ("%v", V, "j"), (rng.choice(matrices), T, "i, j")]))
    values, types, maps = zip(*outs)
    olds = [f"%o{n}" for n in range(len(outs))]
    maps = ", ".join(f"affine_map<(i, j) -> ({map})>" for map in (rng.choice(READS), *maps))
    updates = (
        f"%n{n} = arith.subi {rng.choice([*olds, '%k'])}, %m : i32" for n in range(len(outs))
    )
    text = f"""
      {name}:{len(outs)} = linalg.generic
          {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel"]}}
          ins({rng.choice(matrices)} : {T}) outs({", ".join(values)} : {", ".join(types)}) {{
      ^bb0(%x: i32, {", ".join(f"{old}: i32" for old in olds)}):
        %at = linalg.index {rng.randrange(2)} : index
        %k = arith.index_cast %at : index to i32
        %m = arith.addi %x, %k : i32
        {" ".join(updates)}
        linalg.yield {", ".join(olds).replace("o", "n")} : {", ".join(["i32"] * len(outs))}
      }} -> ({", ".join(types)})"""
    return text, [f"{name}#{n}" for n, type in enumerate(types) if type == T]


def program(rng):
    matrices, text = ["%a", "%b"], ""
    for n in range(rng.randint(1, 3)):
        op, results = producer(rng, f"%p{n}", matrices)
        text, matrices = text + op, matrices + results
    made, forall = matrices[2:], rng.random() < 0.5
    rows, columns = rng.choice([1, 2, 3]), rng.choice([6, 6, 3])
    pitch = rng.choice([rows, rows, rows, rows + 1, rows if forall else rows - 1])
    trips = (6 - rows) // max(pitch, 1) + 1 - rng.choice([0, 0, 0, 1])
    lower, step = rng.choice([(0, 1), (0, 1), (-2, 1), (3, 2)])
    upper, backwards = lower + trips * step, rng.random() < 0.2
    start = f"((i - {lower}) floordiv {step}) * {pitch}"
    part = f"tensor<{rows}x{columns}xi32>" if rows > 1 else f"tensor<{columns}xi32>"
    own = f"[%row, 0] [{rows}, {columns}] [1, 1]"
    others = [own, own, f"[0, 0] [{rows}, {columns}] [2, {6 // columns}]"]
    others.append(f"[%row, {6 - columns}] [{rows}, {columns}] [1, 1]")
    body = f"""
        %row = affine.apply affine_map<(i) -> ({f"{6 - rows} - {start}" if backwards else start})>(%i)
        %x = tensor.extract_slice {rng.choice(made)}{rng.choice(others)} : {T} to {part}"""
    carried, inits = ["%s", "%t"], [rng.choice(matrices), rng.choice(made)]
    for name in carried:
        source = rng.choice([name, name, *carried, rng.choice(matrices)])
        box = own if forall or rng.random() < 0.8 else rng.choice(others)
        body += f"""
        {name}_old = tensor.extract_slice {source}{box} : {T} to {part}
        {name}_new = arith.subi {name}_old, %x : {part}"""
    inserts = [f"{name}_new into {name}{own} : {part} into {T}" for name in carried]
    tied = f"(%s = {inits[0]}, %t = {inits[1]}) -> ({T}, {T})"
    if forall:
        head = f"scf.forall (%i) = ({lower}) to ({upper}) step ({step}) shared_outs"
        end = "".join(f"tensor.parallel_insert_slice {insert}\n" for insert in inserts)
        end = f"scf.forall.in_parallel {{ {end} }}"
    else:
        head = "scf.for %i = %lower to %upper step %step iter_args"
        end = "".join(f"%y{n} = tensor.insert_slice {text}\n" for n, text in enumerate(inserts))
        end += f"scf.yield %y0, %y1 : {T}, {T}"
    return f"""
    func.func @f(%a: {T}, %b: {T}, %v: {V}) -> ({T}, {T}, {T}) {{
      %lower = arith.constant {lower} : index
      %upper = arith.constant {upper} : index
      %step = arith.constant {step} : index {text}
      %r:2 = {head}{tied} {{ {body}
        {end}
      }} {{around}}
      return %r#0, %r#1, {rng.choice(matrices)} : {T}, {T}, {T}
    }}"""


def fuse_randomly(seed):
    """The module before and after fusing some producers, in several steps."""
    rng = random.Random(seed)
    before = xdsl_ext.parse(program(rng))
    after = before.clone()
    step = "transform.structured.fuse_into_containing_op %ops into %around : (H, H) -> (H, H)"
    for _ in range(3):
        ops = [op for op in after.body.block.first_op.body.ops if op.name == "linalg.generic"]
        text = str(after)
        applied, _ = attempt(after, step, ops=[op for op in ops if rng.random() < 0.7])
        assert applied or str(after) == text
    return before, after


def assert_same(before, after, function):
    (signature,) = signatures(before)
    want = signature.observe(xdsl_ext.function(before, "f"))
    got = signature.observe(function(signature))
    assert all(map(np.array_equal, want, got)), f"{before}\n{after}"


@pytest.mark.parametrize("seed", seeds(25))
def test_fusion_keeps_the_values(seed):
    before, after = fuse_randomly(seed)
    assert_same(before, after, lambda _: xdsl_ext.function(after, "f"))


@pytest.mark.mlir
@pytest.mark.parametrize("seed", seeds(2))
def test_fusion_keeps_the_values_once_bufferized(seed):
    before, after = fuse_randomly(seed)
    assert_same(before, after, oracle.Library(str(after)).function)
