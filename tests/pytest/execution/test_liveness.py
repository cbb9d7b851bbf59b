"""Tensors are values, however the interpreter reuses their memory."""

import random
import tracemalloc

import numpy as np
import pytest

from tests.helpers import seeds
from xdsl_ext import function, parse
from xdsl_ext.execution import Function, Options
from xdsl_ext.execution.core.liveness import Liveness


def program(body, results, size=4):
    """`%x` is the argument, and `%t` a tensor that the function owns. T and HALF are types."""
    text = f"""
    func.func private @set(%t: T, %i: index, %v: i64) -> T {{
      %r = tensor.insert %v into %t[%i] : T
      return %r : T
    }}
    func.func private @same(%t: T) -> T {{ return %t : T }}
    func.func @f(%x: T) -> ({", ".join("T" for _ in results.split(","))}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %v = arith.constant 9 : i64
      %true = arith.constant true
      %t = arith.maxsi %x, %x : T
      {body}
      return {results} : {", ".join("T" for _ in results.split(","))}
    }}"""
    return parse(text.replace("HALF", "tensor<2xi64>").replace("T", f"tensor<{size}xi64>"))


OLD, NEW = [1, 2, 3, 4], [9, 2, 3, 4]
SET = "%n = tensor.insert %v into {}[%c0] : T".format

HAZARDS = {
    "an argument": (SET("%x"), "%n, %x", [NEW, OLD]),
    "a dead argument": (SET("%x"), "%n, %t", [NEW, OLD]),
    "a constant": (f"%k = arith.constant dense<[1, 2, 3, 4]> : T\n{SET('%k')}", "%n, %x", [NEW, OLD]),
    "a later use": (SET("%t"), "%n, %t", [NEW, OLD]),
    "a result twice": ("", "%t, %t", [OLD, OLD]),
    "a live view": (f"%w = tensor.cast %t : T to T\n{SET('%t')}", "%n, %w", [NEW, OLD]),
    "the source of a view": (f"%w = tensor.cast %t : T to T\n{SET('%w')}", "%n, %t", [NEW, OLD]),
    "a live slice": (
        f"%s = tensor.extract_slice %t[0] [2] [1] : T to HALF\n{SET('%t')}\n"
        "%r = tensor.insert_slice %s into %n[2] [2] [1] : HALF into T",
        "%r, %x", [[9, 2, 1, 2], OLD],
    ),
    "a whole slice inserted": (
        f"%w = tensor.insert_slice %t into %x[0] [4] [1] : T into T\n{SET('%w')}", "%n, %t", [NEW, OLD],
    ),
    "a while loop": (
        "%r = scf.while (%a = %t, %go = %true) : (T, i1) -> T { scf.condition(%go) %a : T } do {\n"
        f"^bb0(%b: T): %stop = arith.constant false {SET('%b')} scf.yield %n, %stop : T, i1 }}",
        "%r, %t", [NEW, OLD],
    ),
    "a callee": ("%n = func.call @set(%t, %c0, %v) : (T, index, i64) -> T", "%n, %t", [NEW, OLD]),
    "what a callee passes back": (f"%w = func.call @same(%t) : (T) -> T\n{SET('%t')}", "%n, %w", [NEW, OLD]),
    "a branch": (
        f"%r = scf.if %true -> T {{ {SET('%t')} scf.yield %n : T }} else {{ scf.yield %t : T }}",
        "%r, %t", [NEW, OLD],
    ),
    "a scope": (
        "%r = scf.scope %t, %v, %c0 : (T, i64, index) -> T { ^bb0(%a: T, %b: i64, %i: index):\n"
        "%n = tensor.insert %b into %a[%i] : T scf.yield %n : T }",
        "%r, %t", [NEW, OLD],
    ),
    "the next iteration": (
        "%r = scf.for %i = %c0 to %c2 step %c1 iter_args(%a = %x) -> T {\n"
        "%n = tensor.insert %v into %t[%i] : T scf.yield %n : T }",
        "%r, %x", [[1, 9, 3, 4], OLD],
    ),
    "an initial value that the loop reads": (
        "%r = scf.for %i = %c0 to %c2 step %c1 iter_args(%a = %t) -> T {\n"
        "%j = arith.addi %i, %c1 : index %e = tensor.extract %t[%i] : T\n"
        "%n = tensor.insert %e into %a[%j] : T scf.yield %n : T }",
        "%r, %x", [[1, 1, 2, 4], OLD],
    ),
    "a loop without iterations": (
        "%r = scf.for %i = %c0 to %c0 step %c1 iter_args(%a = %x) -> T { scf.yield %a : T }",
        "%r, %x", [OLD, OLD],
    ),
    "another block": (
        "cf.br ^a(%c0 : index)\n^a(%i: index):\n%n = tensor.insert %v into %t[%i] : T\n"
        "%first = arith.cmpi eq, %i, %c0 : index cf.cond_br %first, ^a(%c1 : index), ^b\n^b:",
        "%n, %x", [[1, 9, 3, 4], OLD],
    ),
    "a second parallel insert": (
        "%r = scf.forall (%i) in (1) shared_outs(%o = %t) -> T {\n"
        "%a = tensor.extract_slice %o[0] [2] [1] : T to HALF\n"
        "%b = tensor.extract_slice %o[2] [2] [1] : T to HALF\n scf.forall.in_parallel {\n"
        "tensor.parallel_insert_slice %a into %o[2] [2] [1] : HALF into T\n"
        "tensor.parallel_insert_slice %b into %o[0] [2] [1] : HALF into T } }",
        "%r, %x", [[3, 4, 1, 2], OLD],
    ),
    "a buffer": (
        "%m = bufferization.to_buffer %t : T to memref<4xi64>\n"
        "%old = bufferization.to_tensor %m : memref<4xi64> to T\n"
        "memref.store %v, %m[%c0] : memref<4xi64>",
        "%old, %t", [OLD, OLD],
    ),
    "a splat": ("%s = tensor.splat %v : T\n%z = arith.subi %v, %v : i64\n"
                "%n = tensor.insert %z into %s[%c0] : T", "%n, %x", [[0, 9, 9, 9], OLD]),
}  # fmt: skip


@pytest.mark.parametrize("hazard", HAZARDS)
def test_an_update_is_not_seen_through(hazard):
    body, results, expected = HAZARDS[hazard]
    f, x = function(program(body, results), "f"), np.array(OLD)
    for _ in range(2):
        first, second = f(x)
        assert [first.tolist(), second.tolist(), x.tolist()] == [*expected, OLD]
        first[...] = second[...] = 0
        assert x.tolist() == OLD and not np.shares_memory(first, second)


def random_block(rng, tensors, depth=0):
    """Ops that update, view and pass on `tensors`, to which their results are added."""
    lines = []
    for _ in range(rng.randint(1, 4 if depth else 8)):
        r = f"%r{rng.getrandbits(40)}"
        a, b = (rng.choice(tensors[-3:] if rng.random() < 0.8 else tensors) for _ in range(2))
        i, j = rng.randrange(3), rng.randrange(3)

        def region(*arguments, count=1):
            inner = [*tensors, *arguments]
            text = random_block(rng, inner, depth + 1)
            yielded = ", ".join(rng.choices(inner[-3:], k=count))
            return f"{{ {text}\nscf.yield {yielded} : {', '.join('T' * count)} }}"

        match rng.randrange(9 if depth < 2 else 6):
            case 0:
                lines += [
                    f"{r}e = tensor.extract {a}[%c{i}] : T",
                    f"{r}s = arith.addi {r}e, %v : i64",
                ]
                lines += [f"{r} = tensor.insert {r}s into {b}[%c{j}] : T"]
            case 1:
                lines += [f"{r}s = tensor.extract_slice {a}[{i}] [2] [1] : T to HALF"]
                lines += [f"{r}u = tensor.insert %v into {a}[%c{j}] : T"] * rng.randrange(2)
                lines += [f"{r} = tensor.insert_slice {r}s into {b}[{j}] [2] [1] : HALF into T"]
            case 2:
                whole = f"insert_slice {b} into {a}[0] [4] [1] : T into T"
                lines += [
                    f"{r} = tensor." + (f"extract_slice {a}[0] [4] [1] : T to T" if i else whole)
                ]
            case 3:
                lines += [
                    f"{r} = linalg.add ins({a}, {b} : T, T) outs({rng.choice(tensors)} : T) -> T"
                ]
            case 4:
                lines += [f"{r} = func.call @set({a}, %c{i}, %v) : (T, index, i64) -> T"]
            case 5:
                lines += [f"{r} = func.call @same({a}) : (T) -> T"]
            case 6:
                lines += [f"{r} = scf.if %true -> T {region()} else {region()}"]
            case 7:
                head = f"scf.for {r}i = %c0 to %c{i} step %c1 iter_args({r}a = {a})"
                lines += [f"{r} = {head} -> T {region(r + 'a')}"]
            case _:
                head = f"scf.for {r}i = %c0 to %c{i} step %c1 iter_args({r}a = {a}, {r}b = {b})"
                lines += [f"{r}, {r}o = {head} -> (T, T) {region(r + 'a', r + 'b', count=2)}"]
                tensors.append(r + "o")
        tensors.append(r)
    return "\n".join(lines)


def test_random_programs_give_what_they_give_with_copies(monkeypatch):
    for seed in seeds(30):
        rng, tensors = random.Random(seed), ["%x", "%t"]
        body, outcomes = random_block(rng, tensors), []
        module = program(body, f"{tensors[-1]}, {tensors[len(tensors) // 2]}")
        for copies in (True, False):
            with monkeypatch.context() as patch:
                if copies:
                    patch.setattr(Liveness, "may_overwrite", lambda *_: False)
                f = Function(module, "f", Options(fast_paths=not copies))
                outcomes.append([result.tolist() for result in f(np.array(OLD))])
        assert outcomes[0] == outcomes[1], body


def peak_tensors(body, result):
    """The most memory that a run takes, in tensors."""
    f, x = function(program(body, result, 2**16), "f"), np.zeros(2**16, np.int64)
    f(x)
    tracemalloc.start()
    f(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round(peak / x.nbytes)


TILE = "%s = tensor.extract_slice %a[%i] [2] [1] : T to HALF\n%d = arith.addi %s, %s : HALF\n"


@pytest.mark.parametrize(
    "update",
    [
        TILE + "%n = tensor.insert_slice %d into %a[%i] [2] [1] : HALF into T",
        TILE + "%n = tensor.insert_slice %s into %a[5] [2] [1] : HALF into T",
        "%n = func.call @set(%a, %i, %v) : (T, index, i64) -> T",
        "%n = scf.if %true -> T { %u = tensor.insert %v into %a[%i] : T scf.yield %u : T } else { scf.yield %a : T }",
        "%n = scf.forall (%j) in (2) shared_outs(%o = %a) -> T { %s = tensor.splat %v : HALF\n"
        "scf.forall.in_parallel { tensor.parallel_insert_slice %s into %o[%j] [2] [2] : HALF into T } }",
    ],
)
def test_a_carried_tensor_is_not_copied(update):
    loop = (
        f"scf.for %i = %c0 to %c2 step %c1 iter_args(%a = %t) -> T {{ {update} scf.yield %n : T }}"
    )
    assert peak_tensors(f"%r = {loop}", "%r") == 1


def test_a_tensor_is_released_after_its_last_use():
    chain = "\n".join(f"%t{n + 1} = arith.addi %t{n or ''}, %x : T" for n in range(10))
    assert peak_tensors(chain, "%t10") == 2
