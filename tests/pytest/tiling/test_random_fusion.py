"""Fusion into loops that tiling would not build: gaps, overlaps, strides and odd ranges."""

import random

import numpy as np
import pytest

import xdsl_ext
from tests import oracle
from tests.helpers import seeds, signatures
from tests.pytest.tiling.schedules import attempt

T, V = "tensor<6x6xi32>", "tensor<6xi32>"
FUSE = "transform.structured.fuse_into_containing_op %ops into %around : (H, H) -> (H, H)"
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
    for _ in range(3):
        ops = [op for op in after.body.block.first_op.body.ops if op.name == "linalg.generic"]
        text = str(after)
        applied, _ = attempt(after, FUSE, ops=[op for op in ops if rng.random() < 0.7])
        assert applied or str(after) == text
    return before, after


def agrees(module, reference, compiled=False):
    (signature,) = signatures(reference)
    want = signature.observe(xdsl_ext.function(reference, "f"))
    if compiled:
        got = signature.observe(oracle.Library(str(module)).function(signature))
    else:
        got = signature.observe(xdsl_ext.function(module, "f"))
    return all(map(np.array_equal, want, got))


@pytest.mark.parametrize("seed", seeds(15))
def test_fusion_keeps_the_values(seed):
    before, after = fuse_randomly(seed)
    assert agrees(after, before), f"{before}\n{after}"


@pytest.mark.mlir
@pytest.mark.parametrize("seed", seeds(2))
def test_fusion_keeps_the_values_once_bufferized(seed):
    before, after = fuse_randomly(seed)
    # MLIR 22 itself miscompiles some loops that move a slice between two shared outputs.
    is_kept = agrees(after, before, compiled=True) or not agrees(before, before, compiled=True)
    assert is_kept, f"{before}\n{after}"


@pytest.mark.mlir
@pytest.mark.parametrize("order", ["%s %t", "%t %s"])
@pytest.mark.parametrize("inits", [("%a", "%b"), ("%a", "%a")])
def test_a_tile_is_not_computed_in_one_output_and_stored_in_another(inits, order):
    sources = {"%s": "%row", "%t": "%square"}
    inserts = "".join(
        f"tensor.parallel_insert_slice {sources[out]} into {out}[%i, 0] [1, 6] [1, 1] "
        f": tensor<1x6xi32> into {T}\n"
        for out in order.split()
    )
    before = xdsl_ext.parse(f"""
    func.func @f(%a: {T}, %b: {T}, %c: {T}) -> ({T}, {T}) {{
      %p = linalg.mul {{ops}} ins(%c, %c : {T}, {T}) outs(%a : {T}) -> {T}
      %r:2 = scf.forall (%i) in (6) shared_outs(%s = {inits[0]}, %t = {inits[1]}) -> ({T}, {T}) {{
        %row = tensor.extract_slice %c[%i, 0] [1, 6] [1, 1] : {T} to tensor<1x6xi32>
        %square = tensor.extract_slice %p[%i, 0] [1, 6] [1, 1] : {T} to tensor<1x6xi32>
        scf.forall.in_parallel {{ {inserts} }}
      }} {{around}}
      return %r#0, %r#1 : {T}, {T}
    }}""")
    after = before.clone()
    assert attempt(after, FUSE) == (True, [])
    assert agrees(after, before, compiled=True)
