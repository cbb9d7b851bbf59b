"""Jamming and coalescing random loop nests keeps their values, or is refused."""

import random

import numpy as np
import pytest

import xdsl_ext
from tests import oracle
from tests.helpers import seeds
from xdsl_ext.analysis.verification import verify

SHAPE = "32x32xi32"


class Nest:
    """Loops that carry an integer, and update a memref or carry a tensor."""

    def __init__(self, rng):
        self.rng, self.lines = rng, []
        self.dialect = rng.choice(["scf", "scf", "affine"])
        self.on_tensors = self.dialect == "scf" and rng.random() < 0.35
        self.is_perfect = rng.random() < 0.2
        self.type = f"{'tensor' if self.on_tensors else 'memref'}<{SHAPE}>"
        self.usual = [rng.randrange(3), rng.randrange(3)]
        total, array = self.loop([], ["%x"], "%m")
        self.text = "\n".join(
            [
                f"func.func @f(%m: {self.type}, %x: i32, %n: index) -> (i32, {self.type}) {{",
                *(f"%c{n} = arith.constant {n} : index" for n in range(10)),
                *self.lines,
                f"return {total}, {array} : i32, {self.type}\n}}",
            ]
        )

    def define(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def loop(self, variables, scalars, array):
        rng, name = self.rng, f"%l{len(self.lines)}"
        lower, step = rng.choice([0, 0, 1, 2]), rng.choice([1, 1, 1, 2, 3])
        upper = rng.choice([0, 4, 5, 6, 6, 7, 7, "%n", "%n", *variables[-1:]])
        bounds = [lower, upper, step]
        if self.dialect == "scf":
            bounds = [f"%c{bound}" if isinstance(bound, int) else bound for bound in bounds]
            bounds[2] = "%n" if rng.random() < 0.1 else bounds[2]
        elif upper in variables:
            bounds[1] = f"affine_map<(i) -> (i)>({upper})"
        start = scalars[-1] if self.is_perfect or rng.random() < 0.3 else "%x"
        carried = f"{name}s = {start}" + f", {name}t = {array}" * self.on_tensors
        types = "i32" + f", {self.type}" * self.on_tensors
        self.lines.append(
            f"{name}:{1 + self.on_tensors} = {self.dialect}.for {name}i = {bounds[0]} to "
            f"{bounds[1]} step {bounds[2]} iter_args({carried}) -> ({types}) {{"
        )
        inside = [*variables, f"{name}i"]
        total, last = self.body(
            inside, [*scalars, f"{name}s"], f"{name}t" * self.on_tensors or array
        )
        self.lines.append(
            f"{self.dialect}.yield {total}{f', {last}' * self.on_tensors} : {types} }}"
        )
        return f"{name}#0", f"{name}#1" if self.on_tensors else array

    def body(self, variables, scalars, array):
        rng, own = self.rng, scalars[-1]
        nests = len(variables) < rng.choice([2, 2, 3])
        if self.is_perfect and nests:
            return self.loop(variables, scalars, array)
        if not self.is_perfect:
            scalars = [value for value in scalars if value == "%x" or rng.random() < 0.15]
        stages = [self.update] * (not nests or rng.random() < 0.3) + [self.loop] * nests
        for stage in stages + [rng.choice(stages)] * (rng.random() < 0.2):
            value, array = stage(variables, scalars, array)
            scalars = [*scalars, value]
        tripled = self.define(f"arith.muli {own}, %x : i32")
        return self.define(f"arith.addi {tripled}, {scalars[-1]} : i32"), array

    def place(self, variables):
        rng, indices = self.rng, []
        for usual in self.usual:
            variable = variables[usual % len(variables)]
            variable = rng.choice([variable] * 8 + variables)
            index = rng.choice(["i + 3"] * 6 + ["i + 2", "i + 4", "i + 6", "2 * i", "9 - i", "3"])
            indices.append(self.define(f"affine.apply affine_map<(i) -> ({index})>({variable})"))
        return f"[{', '.join(indices)}]"

    def update(self, variables, scalars, array):
        rng, source = self.rng, self.place(variables)
        target = (
            source if rng.random() < (0.8 if self.on_tensors else 0.3) else self.place(variables)
        )
        access, size = "affine" if self.dialect == "affine" else "memref", rng.choice([1, 1, 2])
        part, box = f"tensor<{size}x1xi32>", f"[{size}, 1] [1, 1]"
        if self.on_tensors:
            old = self.define(f"tensor.extract_slice {array}{source} {box} : {self.type} to {part}")
            value = self.define(f"tensor.extract {old}[%c0, %c0] : {part}")
        else:
            value = self.define(f"{access}.load {array}{source} : {self.type}")
        position = self.define(f"arith.index_cast {rng.choice(variables)} : index to i32")
        for name, other in ("muli", "%x"), ("addi", position), ("xori", rng.choice(scalars)):
            value = self.define(f"arith.{name} {value}, {other} : i32")
        if self.on_tensors:
            new = self.define(f"tensor.splat {value} : {part}")
            text = f"tensor.insert_slice {new} into {array}{target} {box} : {part} into {self.type}"
            return value, self.define(text)
        self.lines.append(f"{access}.store {value}, {array}{target} : {self.type}")
        return value, array


def results(module):
    function = xdsl_ext.function(module, "f")
    array = np.random.default_rng(0).integers(1, 99, (32, 32), np.int32)
    return [[np.asarray(x).tolist() for x in function(array.copy(), 3, n)] for n in (1, 5)]


def transform_randomly(seed):
    """The text of a nest, and its module after one or two steps that were not refused."""
    rng = random.Random(seed)
    while True:
        nest = Nest(rng)
        schedule, changed = xdsl_ext.Schedule(module := xdsl_ext.parse(nest.text)), False
        for _ in range(2):
            loops = [op for op in module.walk() if op.name.endswith(".for")]
            outer = [op.parent_op() for op in loops if op.parent_op() in loops]
            with schedule.attempt():
                loop = schedule.handle_to(rng.choice(outer or [module]))
                if nest.is_perfect and rng.random() < 0.5:
                    schedule.coalesce(loop)
                else:
                    schedule.unroll_and_jam(loop, rng.choice([2, 2, 3, 4]))
                changed = True
        if changed:
            verify(module)
            return nest.text, module


@pytest.mark.parametrize("seed", seeds(25))
def test_the_values_are_kept(seed):
    text, module = transform_randomly(seed)
    assert results(module) == results(xdsl_ext.parse(text)), f"{text}\n{module}"


@pytest.mark.mlir
def test_mlir_accepts_the_results():
    modules = [transform_randomly(seed)[1] for seed in seeds(6)]
    printed = oracle.mlir_opt("\n// -----\n".join(map(str, modules)), "--split-input-file")
    assert printed.count("func.func @f(") == len(modules)
