"""
How many wrong programs does `check` catch? `python -m benchmarks.mutation FILE ...`

A mutant is a program with one op, constant, map or bound changed. Each one that `check` does not
reject is listed, for a reader to decide whether it is equivalent to the original.
"""

import argparse
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, islice, zip_longest
from pathlib import Path

from xdsl.dialects import affine, arith, func, scf
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
    ModuleOp,
    ShapedType,
    i64,
)
from xdsl.ir import Attribute, Operation
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr, AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import DiagnosticException

import xdsl_ext
from xdsl_ext.analysis.verification import verify
from xdsl_ext.diagnostics import location_of
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.driver.context import new_context

# An op may become any other of its family.
FAMILIES = [
    "arith.addf arith.subf arith.mulf arith.divf",
    "arith.maximumf arith.minimumf arith.maxnumf",
    "arith.addi arith.subi arith.muli",
    "arith.maxsi arith.minsi arith.minui",
    "arith.andi arith.ori arith.xori",
    "arith.extsi arith.extui",
    "math.exp math.exp2",
    "math.sqrt math.rsqrt",
    "math.tanh math.erf",
]
ASYMMETRIC = ("arith.subf", "arith.divf", "arith.subi", "arith.select", "math.powf")
# Of `cmpi` and of `cmpf`: the strict and the weak form of an ordering, and the two directions.
PREDICATES = {
    "arith.cmpi": [(0, 1), (2, 3, 4, 5), (6, 7, 8, 9)],
    "arith.cmpf": [(1, 6), (2, 3, 4, 5), (9, 10, 11, 12)],
}


@dataclass(frozen=True)
class Mutation:
    kind: str
    text: str
    apply: Callable[[Operation], None]
    """Changes the copy of the op that it was made for."""


@dataclass(frozen=True)
class Mutant:
    place: str
    mutation: Mutation
    module: ModuleOp

    def __str__(self) -> str:
        return f"{self.place}: {self.mutation.text}"


def op_mutations(op: Operation) -> Iterator[Mutation]:
    mutation = partial(Mutation, "op")
    for family in (family.split() for family in FAMILIES):
        for name in (name for name in family if op.name in family and name != op.name):
            yield mutation(f"becomes {name}", partial(_rename, name))
    if op.name in ASYMMETRIC:
        yield mutation("swaps its last two operands", _swap_operands)
    for group in PREDICATES.get(op.name, ()):
        old = op.properties["predicate"].value.data
        for new in (new for new in group if old in group and new != old):
            change = partial(_set, "predicate", IntegerAttr(new, i64))
            yield mutation(f"has the predicate {new} for {old}", change)
    if op.has_trait(IsTerminator) or op.name == "memref.dealloc":
        return
    if not op.results and op.operands:
        yield mutation("is deleted", Rewriter.erase_op)
    elif len(op.results) == 1 and (op.dialect_name() in ("arith", "math") or Structured.of(op)):
        for n, operand in enumerate(op.operands):
            if operand.type == op.results[0].type:
                yield mutation(f"gives its operand {n}", partial(_forward, n))


def constant_mutations(op: Operation) -> Iterator[Mutation]:
    if not isinstance(op, arith.ConstantOp):
        return
    value = op.value
    if isinstance(value, DenseIntOrFPElementsAttr) and value.is_splat():
        old, make = value.get_values()[0], lambda n: value.from_list(value.type, [n])
    elif isinstance(value, FloatAttr | IntegerAttr):
        old, make = value.value.data, lambda n: type(value)(n, value.type)
    else:
        return
    if isinstance(old, int):
        numbers = [old + 1, old - 1] if str(value.type)[-3:].strip("x>") != "i1" else [int(not old)]
    elif old and math.isfinite(old):
        numbers = [old * 1.01, old * 10, -old]
    else:
        numbers = [1e-3, 1.0] if old == 0 else [0.0, -old]
    for new in numbers:
        yield Mutation("constant", f"is {new:g} for {old:g}", partial(_set, "value", make(new)))


def map_mutations(op: Operation) -> Iterator[Mutation]:
    def mutation(name: str, attribute: Attribute, text: str) -> Mutation:
        return Mutation("map", text, partial(_set, name, attribute))

    if isinstance(op, affine.LoadOp | affine.StoreOp):
        for new in _other_maps(op.map.data, [None] * len(op.map.data.results)):
            yield mutation("map", AffineMapAttr(new), f"has the map {new} for {op.map.data}")
    if (model := Structured.of(op)) and "indexing_maps" in op.properties:
        for n, (old, operand) in enumerate(zip(model.maps, model.operands)):
            shape = operand.type.get_shape() if isinstance(operand.type, ShapedType) else ()
            for new in _other_maps(old, [None if s == DYNAMIC_INDEX else s for s in shape]):
                maps = ArrayAttr(map(AffineMapAttr, [*model.maps[:n], new, *model.maps[n + 1 :]]))
                yield mutation("indexing_maps", maps, f"has the map {new} for operand {n}")
    for name in ("static_offsets", "permutation"):
        if isinstance(array := op.properties.get(name), DenseArrayBase):
            old = list(array.get_values())
            swapped = [_swapped(old, *pair) for pair in combinations(range(len(old)), 2)]
            moved = [[*old[:n], old[n] + 1, *old[n + 1 :]] for n in range(len(old))]
            for new in swapped if name == "permutation" else moved:
                attribute = DenseArrayBase.from_list(array.elt_type, new)
                yield mutation(name, attribute, f"has the {name} {new} for {old}")


def _other_maps(old: AffineMap, extents: Sequence[int | None]) -> Iterator[AffineMap]:
    """Subscripts are swapped, fixed, reversed or shifted, but none of a unit dimension."""
    results = list(old.results)
    positions = [n for n, extent in enumerate(extents) if extent != 1]
    changed = [_swapped(results, *pair) for pair in combinations(positions, 2)]
    for n in positions:
        index, extent = results[n], extents[n]
        others: list[AffineExpr] = [AffineConstantExpr(0)]
        if extent is None:
            others += [index + 1, index - 1]
        elif isinstance(index, AffineDimExpr):
            others.append(index * -1 + (extent - 1))
        changed += [[*results[:n], other, *results[n + 1 :]] for other in others]
    for new in changed:
        if new != results:
            yield AffineMap(old.num_dims, old.num_symbols, tuple(new))


def bound_mutations(op: Operation) -> Iterator[Mutation]:
    mutation = partial(Mutation, "bound")
    for side, position in (("lower", 0), ("upper", 1)):
        for shift in (1, -1):
            text = f"has its {side} bound moved by {shift}"
            if isinstance(op, affine.ForOp):
                old = op.properties[f"{side}BoundMap"].data
                new = AffineMap(
                    old.num_dims, old.num_symbols, tuple(r + shift for r in old.results)
                )
                yield mutation(text, partial(_set, f"{side}BoundMap", AffineMapAttr(new)))
            elif isinstance(op, scf.ForOp):
                yield mutation(text, partial(_shift_operand, position, shift))
    if isinstance(op, affine.ForOp):
        step = IntegerAttr(op.step.value.data + 1, op.step.type)
        yield mutation("has a step that is one larger", partial(_set, "step", step))


def _swapped(items: Sequence, a: int, b: int) -> list:
    return [items[b if n == a else a if n == b else n] for n in range(len(items))]


def _set(name: str, attribute: Attribute, op: Operation) -> None:
    op.properties[name] = attribute


def _swap_operands(op: Operation) -> None:
    op.operands = _swapped(op.operands, len(op.operands) - 2, len(op.operands) - 1)


def _forward(position: int, op: Operation) -> None:
    Rewriter.replace_op(op, [], [op.operands[position]])


def _rename(name: str, op: Operation) -> None:
    kind = new_context().get_op(name)
    known = dict(kind.get_irdl_definition().properties)
    properties = {key: value for key, value in op.properties.items() if key in known}
    new = kind.create(operands=op.operands, result_types=op.result_types, properties=properties)
    Rewriter.replace_op(op, new)


def _shift_operand(position: int, shift: int, op: Operation) -> None:
    value = op.operands[position]
    amount = arith.ConstantOp(IntegerAttr(shift, value.type))
    total = arith.AddiOp(value, amount)
    Rewriter.insert_op([amount, total], InsertPoint.before(op))
    op.operands[position] = total.result


def mutants(module: ModuleOp, rng: random.Random) -> Iterator[Mutant]:
    """All that verify, in a random order in which the four kinds take turns."""
    ops = list(module.walk())
    # The body of a named op is implied by its name, so it is no text that could be changed.
    written = [
        (n, op)
        for n, op in enumerate(ops)
        if _is_in_function(op) and not _is_implied(op) and (not op.results or _is_used(op))
    ]
    kinds = []
    for generate in (op_mutations, constant_mutations, map_mutations, bound_mutations):
        kinds.append([(n, mutation) for n, op in written for mutation in generate(op)])
        rng.shuffle(kinds[-1])
    for n, mutation in filter(None, (each for turn in zip_longest(*kinds) for each in turn)):
        copy = module.clone()
        mutation.apply(next(islice(copy.walk(), n, None)))
        try:
            verify(copy)
        except DiagnosticException:
            continue
        at = location_of(ops[n])
        yield Mutant(f"{at.filename.data}:{at.line.data}: '{ops[n].name}'", mutation, copy)


def _is_in_function(op: Operation) -> bool:
    parent = op.parent_op()
    return parent is not None and (isinstance(parent, func.FuncOp) or _is_in_function(parent))


def _is_implied(op: Operation) -> bool:
    parent = op.parent_op()
    return bool(Structured.of(parent)) and location_of(op) == location_of(parent)


def _is_used(op: Operation) -> bool:
    return any(result.first_use is not None for result in op.results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--each", type=int, default=12, help="mutants of each file (default: 12)")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    tried, caught, rounds = Counter(), Counter(), Counter()
    for path in args.files:
        module = xdsl_ext.parse(path.read_text(), name=path.name)
        rng = random.Random(f"{args.seed} {path.name}")
        for mutant in islice(mutants(module, rng), args.each):
            report = xdsl_ext.check(module, against=mutant.module, seed=args.seed)
            tried[mutant.mutation.kind] += 1
            if report.verdict is xdsl_ext.Verdict.DIFFER:
                caught[mutant.mutation.kind] += 1
                rounds[min(f.repeat["round"] for f in report.findings if f.repeat)] += 1
            else:
                print(f"{report.verdict.name}: {mutant}", flush=True)
    for kind, count in tried.items():
        print(f"{kind}: {caught[kind]} of {count} caught")
    print(f"in all: {caught.total()} of {tried.total()} caught")
    print("by round:", ", ".join(f"{n}: {count}" for n, count in sorted(rounds.items())))


if __name__ == "__main__":
    main()
