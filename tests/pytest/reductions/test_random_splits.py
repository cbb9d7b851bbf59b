"""However a reduction of integers is split, its values stay, or the step is refused."""

import random
import re

import pytest

import xdsl_ext
from tests import oracle
from tests.helpers import seeds
from tests.pytest.tiling.programs import Program
from xdsl_ext.analysis.verification import verify
from xdsl_ext.dialects.linalg.model import Structured

COMBINERS = ["addi", "subi", "muli", "andi", "ori", "xori", "maxsi", "minsi", "maxui", "minui"]


class Reductions(Program):
    """Most bodies accumulate, from either side."""

    def __init__(self, rng):
        self.rng, self.kind, self.dynamic = rng, "tensor", rng.choice([0, 0, 0.5, 1])
        self.arguments, self.results, self.lines = [], [], []
        while not re.search("reduction|matmul|conv_2d", "".join(self.lines)):
            rng.choice([self.generic] * 5 + [self.matmul, self.convolution])()

    def body(self, inputs, outputs, loops):
        *lines, end = super().body(inputs, outputs, loops).split("\n")
        if self.rng.random() < 0.2:
            return "\n".join([*lines, end])
        lines = lines[:1] + [line for line in lines[1:] if "%o" not in line][: inputs - 1]
        term = lines[-1].split()[0] if inputs > 1 else "%x0"
        lines.append(f"%i = linalg.index {self.rng.randrange(loops)} : index")
        lines += ["%j = arith.index_cast %i : index to i32", f"%term = arith.subi %j, {term} : i32"]
        for n in range(outputs):
            operands = ", ".join(self.rng.sample([f"%o{n}", "%term"], 2))
            lines.append(f"%r{n} = arith.{self.rng.choice(COMBINERS)} {operands} : i32")
        yielded = ", ".join(f"%r{n}" for n in range(outputs))
        return "\n".join([*lines, f"linalg.yield {yielded} : {', '.join(['i32'] * outputs)}"])


def split_randomly(schedule, model, rng):
    op, reduced = schedule.handle_to(model.op), model.reduction_loops
    sizes = [rng.choice([0, 1, 2, 3, 4, 9]) * (n in reduced) for n in range(model.num_loops)]
    chosen = rng.sample(reduced, rng.choice([0, 0, rng.randint(1, len(reduced))]))
    options = {"reduction_dims": chosen, "outputs": len(model.outputs)}
    match rng.choice(["for", "for", "num_threads", "tile_sizes", "split", "split"]):
        case "for":
            schedule.tile_reduction_using_for(op, sizes, **options)
        case "split":
            extent = model.static_extents[reduced[0]] or 2
            factor = rng.choice([n for n in range(2, 9) if extent % n == 0] or [2])
            flags = rng.sample(["inner_parallel", "use_scaling_algorithm", "use_alloc"], 1)
            axis = rng.randint(0, len(model.maps[-1].results))
            schedule.split_reduction(op, factor, axis, **dict.fromkeys(flags, True))
        case amounts:
            schedule.tile_reduction_using_forall(op, **{amounts: sizes}, **options)


def transform_randomly(seed):
    """The program and its schedule, before the first step and after each that is not refused."""
    rng = random.Random(seed)
    program = Reductions(rng)
    schedule = xdsl_ext.Schedule(xdsl_ext.parse(program.text))
    yield program, schedule
    for _ in range(3):
        models = filter(None, map(Structured.of, schedule.payload.walk()))
        with schedule.attempt() as attempt:
            split_randomly(schedule, rng.choice([m for m in models if m.reduction_loops]), rng)
        if attempt:
            verify(schedule.payload)
            yield program, schedule


@pytest.mark.parametrize("seed", seeds(25))
def test_each_step_keeps_the_values(seed):
    expected = None
    for program, schedule in transform_randomly(seed):
        values = program.run(xdsl_ext.function(schedule.payload, "f"))
        expected = expected or values
        assert values == expected, f"{program.text}\n{schedule.script()}\n{schedule.payload}"


@pytest.mark.mlir
def test_mlir_accepts_the_results_and_the_scripts():
    schedules = [list(transform_randomly(seed))[-1][1] for seed in seeds(8)]
    texts = [text for each in schedules for text in (str(each.payload), each.script())]
    printed = oracle.mlir_opt("\n// -----\n".join(texts), "--split-input-file")
    assert printed.count("func.func @f(") == len(schedules)
