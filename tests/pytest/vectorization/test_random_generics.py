"""Vectorising a random `linalg.generic`, after any tiling and before any patterns, keeps its values."""

import random

import pytest

from tests.helpers import seeds
from tests.pytest.vectorization.schedules import (
    GROUPS,
    HOIST_SUBSETS,
    HOIST_TRANSFERS,
    assert_same_values,
    count,
    patterns,
    scheduled,
)

COMBINERS = {
    "i32": ["addi", "addi", "addi", "muli", "xori", "maxsi", "minui", "andi"],
    "f32": ["addf", "addf", "maximumf", "minnumf"],
    "f16": ["addf", "addf", "mulf"],
}


class Generic:
    def __init__(self, rng, extents=(1, 2, 3, 4, 4, 6), dynamic=0):
        self.rng, self.element = rng, rng.choice(list(COMBINERS))
        self.dynamic = dynamic
        self.kind = rng.choice(["tensor", "tensor", "memref"])
        self.extents = [rng.choice(extents) for _ in range(rng.randint(0, 4))]
        self.loops = range(len(self.extents))
        kept = [loop for loop in self.loops if rng.random() < 0.6]
        self.reduced = [loop for loop in self.loops if loop not in kept]
        self.inputs = [self.subscripts() for _ in range(rng.randint(1, 2))]
        self.inputs.append(self.plain(self.shuffled([*self.reduced, *self.some(kept)])))
        self.outputs = [self.plain(self.shuffled(kept)) for _ in range(rng.choice([1, 1, 2]))]
        if kept and rng.random() < 0.15:
            loop = rng.choice(kept)
            self.outputs[0].append((f"d{loop} * 2 + 1", 2 * self.extents[loop]))

    def some(self, loops):
        return [loop for loop in loops if self.rng.random() < 0.6]

    def shuffled(self, loops):
        return self.rng.sample(loops, len(loops)) if self.rng.random() < 0.5 else sorted(loops)

    def plain(self, loops):
        return [(f"d{loop}", self.extents[loop]) for loop in loops]

    def subscripts(self):
        """Pairs of a subscript and the size that it needs."""
        rng, found = self.rng, self.plain(self.shuffled(self.some(self.loops)))
        if self.loops and rng.random() < 0.4:
            i, j = rng.choice(self.loops), rng.choice(self.loops)
            m, n = self.extents[i], self.extents[j]
            odd = [
                (f"d{i} + d{j}", m + n),
                (f"d{i} * 2 + d{j}", 2 * m + n),
                (f"{m} - d{i}", m + 1),
                (f"d{i} floordiv 2", m),
                (f"d{i} + 2", m + 3),
                (f"d{i}", m),
                ("1", 3),
            ]
            found = [
                each for each in found if rng.random() < 0.3 or each[0] not in (f"d{i}", f"d{j}")
            ]
            found.insert(rng.randint(0, len(found)), rng.choice(odd))
        return found

    def body(self):
        rng, t = self.rng, self.element
        suffix, values = t[0], [f"%x{n}" for n in range(len(self.inputs))]
        lines = []
        for n in range(rng.randint(0, 3)):
            a, b = rng.choice([*values, "%uniform"]), rng.choice(values)
            choices = [f"arith.{name}{suffix} {a}, {b} : {t}" for name in ("add", "sub", "mul")]
            if self.dynamic and t == "i32":
                choices += [
                    f"arith.{name} {a}, %x{len(self.inputs) - 1} : {t}"
                    for name in ("divsi", "remui")
                ]
            if self.loops:
                i, j = rng.choice(self.loops), rng.choice(self.loops)
                at = rng.choice(["i", "i + 1", "i + j", "(i * 3 - j) mod 5", "(i + j) ceildiv 2"])
                lines += [
                    f"%i{n} = linalg.index {i} : index",
                    f"%j{n} = linalg.index {j} : index",
                    f"%k{n} = affine.apply affine_map<(i, j) -> ({at})>(%i{n}, %j{n})",
                    f"%w{n} = arith.index_cast %k{n} : index to i16",
                ]
                choices += [
                    f"tensor.extract %table[%j{n}, %k{n}] : tensor<6x12x{t}>",
                    f"arith.{'extsi' if suffix == 'i' else 'sitofp'} %w{n} : i16 to {t}",
                ]
            lines.append(f"%v{n} = {rng.choice(choices)}")
            values.append(f"%v{n}")
        for n in range(len(self.outputs)):
            term = rng.choice(values)
            if rng.random() < 0.6:
                lines.append(f"%p{n} = arith.mul{suffix} {term}, {rng.choice(values)} : {t}")
                term = f"%p{n}"
            operands = ", ".join(rng.sample([term, f"%o{n}"], 2))
            lines.append(f"%r{n} = arith.{rng.choice(COMBINERS[t])} {operands} : {t}")
        results = range(len(self.outputs))
        yielded = ", ".join(f"%r{n}" for n in results), ", ".join(t for _ in results)
        return "\n".join([*lines, "linalg.yield {} : {}".format(*yielded)])

    def __str__(self):
        t, split = self.element, len(self.inputs)
        operands = self.inputs + self.outputs
        names = [f"%a{n}" for n in range(len(operands))]
        hidden = [f"d{loop}" for loop in self.loops if self.dynamic >> loop & 1]
        shapes = [["?" if any(d in s for d in hidden) else n for s, n in o] for o in operands]
        types = [f"{self.kind}<{''.join(f'{n}x' for n in shape)}{t}>" for shape in shapes]
        dims = ", ".join(f"d{loop}" for loop in self.loops)
        maps = [f"affine_map<({dims}) -> ({', '.join(s for s, _ in each)})>" for each in operands]
        iterators = ['"reduction"' if n in self.reduced else '"parallel"' for n in self.loops]
        elements = [
            *(f"%x{n}" for n in range(split)),
            *(f"%o{n}" for n in range(len(self.outputs))),
        ]
        results = types[split:] if self.kind == "tensor" else []
        listed = ", ".join(results)
        return f"""
        func.func @f(%table: tensor<6x12x{t}>, {", ".join(map(": ".join, zip(names, types)))}) -> ({listed}) {{
          %uniform = arith.constant {"3" if t == "i32" else "0.75"} : {t}
          {f"%y:{len(results)} =" if results else ""} linalg.generic
              {{indexing_maps = [{", ".join(maps)}], iterator_types = [{", ".join(iterators)}]}}
              ins({", ".join(names[:split])} : {", ".join(types[:split])})
              outs({", ".join(names[split:])} : {", ".join(types[split:])}) {{
          ^bb0({", ".join(f"{name}: {t}" for name in elements)}):
            {self.body()}
          }} {f"-> ({listed})" if results else ""}
          return {", ".join(f"%y#{n}" for n in range(len(results)))} {f": {listed}" if results else ""}
        }}"""

    def tiling(self):
        """Sizes that divide, in the loops where tiling keeps the shapes static and the order."""
        maps = [s for each in self.inputs + self.outputs for s, _ in each]
        if any("floordiv" in s or "-" in s for s in maps) or len(self.outputs[0]) + len(
            self.reduced
        ) > len(self.loops):
            return ""
        sizes = [
            self.rng.choice([0, 1, 1 + (extent % 2 == 0)]) if loop not in self.reduced[1:] else 0
            for loop, extent in enumerate(self.extents)
        ]
        handles = ", ".join(["H"] * (1 + sum(map(bool, sizes))))
        step = f"transform.structured.tile_using_for %all tile_sizes {sizes} : (H) -> ({handles})"
        return step if any(sizes) else ""


def case(seed):
    rng = random.Random(seed)
    generic = Generic(rng)
    match = 'transform.structured.match ops{["linalg.generic"]} in %root : (H) -> H'
    steps = [
        f"%all = {match}",
        generic.tiling() if rng.random() < 0.6 else "",
        f"%tiles = {match}",
        "transform.structured.vectorize %tiles {vectorize_nd_extract} : H",
        patterns(*rng.sample(GROUPS, rng.randint(0, 3))),
        HOIST_SUBSETS,
        patterns(*rng.sample(GROUPS, rng.randint(0, 4))),
        HOIST_TRANSFERS,
    ]
    return str(generic), "\n".join(steps), generic.element


@pytest.mark.parametrize("seed", seeds(30))
def test_values_are_kept(seed):
    payload, steps, element = case(seed)
    after = scheduled(payload, steps)
    assert not count(after, "linalg.generic")
    assert_same_values(payload, after, exact=element != "f32")
