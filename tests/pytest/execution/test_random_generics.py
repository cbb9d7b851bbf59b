"""Random `linalg.generic` ops give on the fast paths what they give on the core alone."""

import random
from dataclasses import dataclass

import numpy as np
import pytest

import xdsl_ext
from tests.helpers import seeds
from xdsl_ext.execution import Function, Options
from xdsl_ext.execution.fast.structured import blocked, contraction

DTYPES = {"i8": np.int8, "i32": np.int32, "i64": np.int64, "f32": np.float32, "f64": np.float64}
INTEGER_OPS = ["addi", "muli", "subi", "xori", "maxsi", "minui", "andi"]
FLOAT_OPS = ["addf", "subf", "maximumf", "minnumf"]  # exact in any order, on small whole numbers


@dataclass
class Operand:
    indices: list
    shape: tuple
    name: str


def map_text(indices, rank):
    return f"affine_map<({', '.join(f'd{n}' for n in range(rank))}) -> ({', '.join(indices)})>"


class Generator:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.extents = [rng.choice([1, 2, 3, 4, 5, 7] * 6 + [0]) for _ in range(rng.choice([0, 1, 2, 2, 3, 3, 3, 4]))]  # fmt: skip
        self.type = rng.choice(list(DTYPES))
        self.kind = rng.choice(["tensor", "tensor", "memref"])
        self.is_float = self.type[0] == "f"
        self.inputs = [self.operand(f"%in{n}") for n in range(rng.randint(1, 3))]
        self.outputs = [self.operand(f"%out{n}") for n in range(rng.choice([1, 1, 1, 2]))]
        self.contracts = rng.random() < 0.3
        if self.contracts:
            self.make_contraction()
        self.lines = [f"%i{n} = linalg.index {n} : index" for n in range(len(self.extents))]
        alone = {index for o in self.inputs + self.outputs for index in o.indices}
        if missing := [n for n in range(len(self.extents)) if f"d{n}" not in alone]:
            shape = tuple(self.extents[n] for n in missing)
            self.inputs.append(Operand([f"d{n}" for n in missing], shape, "%rest"))

    def make_contraction(self):
        """Chance seldom gives what BLAS takes: loops that each index two or three operands."""
        rng = self.rng
        users = ["ab", *rng.choices(["ab", "ac", "ac", "bc", "bc", "abc"], k=rng.randint(1, 4))]
        rng.shuffle(users)
        self.extents = [rng.choice([1, 2, 3, 3, 4]) for _ in users]
        a, b, c = ([n for n, used in enumerate(users) if side in used] for side in "abc")
        self.inputs = [self.operand("%in0", a), self.operand("%in1", b)]
        self.outputs = [self.operand("%out0", c)]

    def operand(self, name, loops=None):
        rng, extents = self.rng, self.extents
        if loops is None:
            loops = [n for n in range(len(extents)) if rng.random() < 0.75]
        if rng.random() < 0.5:
            rng.shuffle(loops)
        indices, shape = [], []
        while loops:
            a = loops.pop(0)
            forms = [(f"d{a}", extents[a])]
            if rng.random() < 0.2 and all(extents):
                b = rng.randrange(len(extents))
                m, n = extents[a], extents[b]
                forms = rng.choice([
                    [(f"d{a} * 2 + 1", 2 * m + 1)],
                    [(f"{m} - d{a}", m + 1)],
                    [(f"d{a} + d{b}", m + n - 1)],
                    [(f"d{a} * {n} + d{b}", m * n)],
                    [(f"d{a} mod 2", 2)],
                    [(f"d{a} floordiv 2", (m + 1) // 2), (f"d{a} mod 2", 2)],
                    [(f"(d{a} + d{b}) ceildiv 2", m + n)],
                    [(f"d{a}", m), (f"d{a}", m)],
                    [(f"d{a}", m), ("1", 2)],
                ])  # fmt: skip
            indices += [index for index, _ in forms]
            shape += [size for _, size in forms]
        return Operand(indices, tuple(shape), name)

    def emit(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def binary(self, name, a, b):
        return self.emit(f"arith.{name} {a}, {b} : {self.type}")

    def expression(self, leaves, depth):
        rng, t = self.rng, self.type
        roll = rng.random()
        if depth == 0 or roll < 0.25:
            return rng.choice(leaves)
        if roll < 0.35 and self.extents:
            index = f"%i{rng.randrange(len(self.extents))}"
            if rng.random() < 0.5:
                return self.emit(f"tensor.extract %table[{index}] : tensor<8x{t}>")
            number = self.emit(f"arith.index_cast {index} : index to {'i32' if self.is_float else t}")  # fmt: skip
            return self.emit(f"arith.sitofp {number} : i32 to {t}") if self.is_float else number
        a, b = (self.expression(leaves, depth - 1) for _ in range(2))
        if roll < 0.5:
            less = self.emit(f"arith.{'cmpf olt' if self.is_float else 'cmpi slt'}, {a}, {b} : {t}")
            if rng.random() < 0.5:
                return self.emit(f"arith.select {less}, {b}, {rng.choice(leaves)} : {t}")
            result = self.emit(f"scf.if {less} -> {t} {{")
            for closing in ("} else {", "}"):
                self.lines += [f"scf.yield {self.expression([a, *leaves], depth - 1)} : {t}", closing]  # fmt: skip
            return result
        return self.binary(rng.choice(FLOAT_OPS if self.is_float else INTEGER_OPS), a, b)

    def new_element(self, old, leaves, everything):
        """A function of the inputs, a fold of one, a sum of products, or anything."""
        rng, suffix = self.rng, "f" if self.is_float else "i"
        match 2 if self.contracts else rng.randrange(4):
            case 0:
                return self.expression(leaves, 3)
            case 1:
                name = rng.choice(FLOAT_OPS if self.is_float else INTEGER_OPS)
                return self.binary(name, old, self.expression(leaves, 2))
            case 2:
                factors = [self.expression(part, rng.choice([0, 0, 1])) for part in (leaves[:1], leaves[1:2])]  # fmt: skip
                return self.binary(f"add{suffix}", self.binary(f"mul{suffix}", *factors), old)
            case _:
                # Bounded, or floats that are added up again and again would stop being exact.
                value = self.expression(everything, 2)
                return self.binary("remf", value, "%modulus") if self.is_float else value

    def text(self):
        t, rank, operands = self.type, len(self.extents), self.inputs + self.outputs
        dynamic = self.rng.random() < 0.3

        def type_of(o):
            return f"{self.kind}<{''.join(f'{chr(63) if dynamic else n}x' for n in o.shape)}{t}>"

        def listed(some):
            return f"{', '.join(o.name for o in some)} : {', '.join(map(type_of, some))}"

        elements = [f"{o.name}_" for o in operands]
        leaves = [*elements[: len(self.inputs)], "%modulus"]
        yields = [self.new_element(old, leaves, elements) for old in elements[len(self.inputs) :]]
        written = " ".join(index for o in self.outputs for index in o.indices)
        iterators = ['"parallel"' if f"d{n}" in written else '"reduction"' for n in range(rank)]
        results = ", ".join(map(type_of, self.outputs)) if self.kind == "tensor" else ""
        names = ", ".join(f"%r{n}" for n in range(len(self.outputs))) if results else ""
        # Copies, unlike arguments, may be overwritten.
        copied = [o for o in operands if results and self.rng.random() < 0.5]
        parameters = [f"{o.name}{'_given' * (o in copied)}: {type_of(o)}" for o in operands]
        copies = [f"{o.name} = arith.{'maximumf' if self.is_float else 'ori'} {o.name}_given, {o.name}_given : {type_of(o)}" for o in copied]  # fmt: skip
        return f"""
        func.func @f({", ".join(parameters)}, %table: tensor<8x{t}>, %modulus: {t}) -> ({results}) {{
          {chr(10).join(copies)}
          {names} {"=" if results else ""} linalg.generic {{
              indexing_maps = [{", ".join(map_text(o.indices, rank) for o in operands)}],
              iterator_types = [{", ".join(iterators)}]}}
              ins({listed(self.inputs)}) outs({listed(self.outputs)}) {{
          ^bb0({", ".join(f"{element}: {t}" for element in elements)}):
            {chr(10).join(self.lines)}
            linalg.yield {", ".join(yields)} : {", ".join([t] * len(yields))}
          }} {f"-> ({results})" if results else ""}
          return {f"{names} : {results}" if results else ""}
        }}"""

    def arguments(self, seed):
        """Arrays of any layout. Memrefs are sometimes the same, or overlapping parts of one."""
        rng, dtype = np.random.default_rng(seed), DTYPES[self.type]
        limit = 4 if self.is_float else np.iinfo(dtype).max
        shapes = [o.shape for o in self.inputs + self.outputs] + [(8,)]
        pools = rng.integers(-limit, limit, (len(shapes), 2 * max(map(np.prod, shapes)).astype(int) + 1)).astype(dtype)  # fmt: skip
        aliased = self.kind == "memref" and rng.random() < 0.4
        arrays = []
        for n, shape in enumerate(shapes):
            pool = pools[0 if aliased and n < len(shapes) - 1 else n][rng.integers(2) :]
            flat = pool[:: rng.choice([1, 1, 2])][: int(np.prod(shape))]
            arrays.append(flat.reshape(shape, order=rng.choice(["C", "C", "F"])))
        return [*arrays, dtype(5)]


@pytest.mark.parametrize("block", [None, 8, 40])
def test_random_generics(block, monkeypatch):
    if block:
        for name, value in [
            ("BLOCK", block),
            ("THREADED", 60),
            ("THREADS", 3),
            ("_SHORT", 3),
            ("_TILE", 2),
        ]:
            monkeypatch.setattr(blocked, name, value)
        monkeypatch.setattr(contraction, "PANEL", block)
    for seed in seeds(50):
        generator = Generator(f"{seed} {block}")
        text = generator.text()
        module = xdsl_ext.parse(text)
        outcomes = []
        for fast_paths in (False, True):
            arguments = generator.arguments(seed)
            results = Function(module, "f", Options(fast_paths=fast_paths)).results(*arguments)
            outcomes.append([*arguments, *results])
            if generator.kind == "tensor":
                np.testing.assert_equal(
                    arguments, generator.arguments(seed), f"seed {seed}: {text}"
                )
        for want, got in zip(*outcomes, strict=True):
            np.testing.assert_array_equal(got, want, f"seed {seed}: {text}", strict=True)
