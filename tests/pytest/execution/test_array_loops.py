"""Loops that run as array operations or with streams give exactly what they give op by op."""

import random
import re

import numpy as np
import pytest

from tests.helpers import seeds
from xdsl_ext import parse
from xdsl_ext.execution import ExecutionError, Function, Options
from xdsl_ext.execution.fast.loops import nests
from xdsl_ext.execution.fast.loops.streams import StreamStager

SIZE = 24
GRID = f"memref<{SIZE}x{SIZE}xf32>"
TYPES = {"%A": GRID, "%B": GRID, "%C": GRID, "%T": f"memref<3x{SIZE}xf32>"}


@pytest.fixture
def as_lanes(monkeypatch):
    """The names of the loop variables that have run as lanes."""
    names, batches = set(), nests._batches

    def watched(body, lanes):
        def run(frame):
            names.add(lanes.axes[-1].body.loop.variable.name_hint)
            body(frame)

        return batches(run, lanes)

    monkeypatch.setattr(nests, "_batches", watched)
    return names


def program(body):
    arguments = ", ".join(f"{name}: {type}" for name, type in TYPES.items())
    return f"func.func @f({arguments}) {{\n{body}\nreturn\n}}"


def assert_as_in_order(text, share=lambda *arrays: arrays):
    module, outcomes = parse(text), []
    for fast_paths in (False, True):
        rng = np.random.default_rng(0)
        f = Function(module, "f", Options(fast_paths=fast_paths))
        arrays = [rng.random(type.get_shape(), np.float32) for type in f.argument_types]
        results = f.results(*share(*arrays))
        outcomes.append([array.tobytes() for array in (*arrays, *results)])
    assert outcomes[0] == outcomes[1], text


def nest(*lines):
    """Expand `for i` and `if CONSTRAINT`, which run to `end`, and `X[..] = Y[..] + Z[..]`."""
    out = []
    for n, line in enumerate(lines):
        word, _, rest = line.partition(" ")
        if word == "for":
            variable, *bounds = rest.split(" ", 1)
            out.append(f"affine.for %{variable} = {bounds[0] if bounds else '2 to 12'} {{")
        elif word == "if":
            used = [v for v in "ijk" if v in rest]
            operands = ", ".join(f"%{v}" for v in used)
            out.append(f"affine.if affine_set<({', '.join(used)}) : ({rest})>({operands}) {{")
        elif word == "end":
            out.append("}")
        else:
            target, left, right = (f"%{each}" for each in re.findall(r"\w\[.*?\]", line))
            out += [
                f"%a{n} = affine.load {left} : {TYPES[left[:2]]}",
                f"%b{n} = affine.load {right} : {TYPES[right[:2]]}",
                f"%c{n} = arith.addf %a{n}, %b{n} : f32",
                f"affine.store %c{n}, {target} : {TYPES[target[:2]]}",
            ]
    depth = sum(line.endswith("{") - (line == "}") for line in out)
    return program("\n".join(out + ["}"] * depth))


@pytest.mark.parametrize(
    ("lanes", "lines"),
    [
        ("ij", ["for i", "for j", "A[%i, %j] = B[%j, %i] + A[%i, %j]"]),
        ("ij", ["for i", "for k", "for j", "A[%i, %j] = A[%i, %j] + B[%k, %j]"]),
        ("i", ["for i", "for k", "A[%i, 0] = A[%i, 0] + B[%i, %k]"]),
        ("j", ["for i", "for j", "A[%i, %j] = A[%i - 1, %j] + B[%i, %j]"]),
        ("", ["for i", "for j", "A[%i, %j] = A[%i - 1, %j] + A[%i, %j - 1]"]),
        ("j", ["for i", "for j 0 to affine_map<(i) -> (i)>(%i)", "A[%i, %j] = B[0, 0] + B[%i, %j]"]),
        ("i", ["for i", "A[0, %i] = A[0, %i + 1] + A[1, %i - 1]"]),
        ("i", ["for i 2 to 20 step 2", "A[0, %i] = A[0, %i - 1] + B[0, 20 - %i]"]),
        ("ij", ["for i", "for j", "A[%i, %i + %j] = B[%i, %i] + B[%j mod 3, %i + %j]"]),
        ("ij", ["for i", "for j", "A[%i, %j] = B[%i, %j] + B[0, 0]", "C[%i, %j] = A[%i - 1, %j] + A[%i, %j]"]),
        ("i", ["for i 0 to 20", "if i - 8 >= 0", "A[0, %i] = B[0, %i - 8] + B[1, %i]"]),
        ("ij", ["for i", "for j", "T[0, 0] = A[%i, %j] + B[%i, %j]", "A[%i, %j] = T[0, 0] + B[0, 0]"]),
        ("ij", ["for i", "for j", "T[0, %j] = A[%i, %j] + B[%i, %j]", "end", "for j", "A[%i, %j] = T[0, %j - 1] + T[0, %j]"]),
        ("ij", ["for i", "for j", "for k 0 to 3", "T[%k, 0] = B[%i + %k, %j] + B[0, 0]", "end", "A[%i, %j] = T[0, 0] + T[2, 0]"]),
        ("ij", ["for i", "for j", "T[%i mod 3, %j] = B[%i, %j] + B[0, 0]", "A[%i, %j] = T[(%i - 2) mod 3, %j] + T[%i mod 3, %j]"]),
        ("j", ["for i", "for j", "A[%i, %j] = T[0, %j] + B[%i, %j]", "T[0, %j] = A[%i, %j] + B[0, 0]"]),
    ],
)  # fmt: skip
def test_which_loops_run_as_lanes(as_lanes, lanes, lines):
    assert_as_in_order(nest(*lines))
    assert as_lanes == set(lanes)


@pytest.mark.parametrize(
    "share",
    [
        lambda a, b, c, t: (a, a, c, t),
        lambda a, b, c, t: (a, a.T, c, t),
        lambda a, b, c, t: (np.lib.stride_tricks.as_strided(a, strides=(4, 4)), b, c, t),
    ],
)
def test_memrefs_that_share_memory_run_in_order(as_lanes, share):
    assert_as_in_order(nest("for i", "for j", "A[%i, %j] = B[%i, %j - 1] + A[%i, %j]"), share)
    assert not as_lanes


@pytest.mark.parametrize(
    "subscript", ["%i - 3", "%i + 13", "%i + %j * 2", "%i * 5 floordiv 2", "-1"]
)
@pytest.mark.parametrize(
    "line", ["A[%i, {}] = B[0, 0] + B[0, 0]", "A[%i, %j] = B[%j, {}] + B[0, 0]"]
)
def test_lanes_check_their_bounds(line, subscript):
    f = Function(parse(nest("for i", "for j", line.format(subscript))), "f", Options())
    with pytest.raises(ExecutionError, match=r"op index \[.*\] is out of bounds .* 24x24"):
        f(*(np.zeros(type.get_shape(), np.float32) for type in f.argument_types))


def test_scf_loops_that_fill_a_tensor(as_lanes):
    assert_as_in_order("""
    func.func @f(%x: tensor<9x8xf32>) -> tensor<9x8xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      %zero = arith.constant 0.0 : f32
      %r = scf.for %i = %c0 to %c8 step %c1 iter_args(%a = %x) -> tensor<9x8xf32> {
        %below = arith.addi %i, %c1 : index
        %row = scf.for %j = %c0 to %c8 step %c1 iter_args(%b = %a) -> tensor<9x8xf32> {
          %sum = scf.for %k = %c0 to %c8 step %c1 iter_args(%s = %zero) -> f32 {
            %u = tensor.extract %x[%i, %k] : tensor<9x8xf32>
            %v = tensor.extract %x[%k, %j] : tensor<9x8xf32>
            %p = arith.mulf %u, %v : f32
            %t = arith.addf %s, %p : f32
            scf.yield %t : f32
          }
          %next = tensor.insert %sum into %b[%below, %j] : tensor<9x8xf32>
          scf.yield %next : tensor<9x8xf32>
        }
        scf.yield %row : tensor<9x8xf32>
      }
      return %r : tensor<9x8xf32>
    }""")
    assert as_lanes == {"i", "j"}


class RandomNest:
    """Mostly regular accesses, so that many loops are independent or only just fail to be."""

    def __init__(self, seed):
        self.rng, self.count = random.Random(seed), 0
        self.style = self.rng.choice(["scalar", "row", "rolling", "any"])
        self.noise = self.rng.choice([0, 0.1, 0.4])

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def subscript(self, variables, usual):
        rng = self.rng
        v, w = rng.choice(variables), rng.choice(variables)
        if rng.random() < self.noise:
            odd = [f"{v} + 1", f"{usual} - 1", f"{usual} + 2", f"{v} + {w}", f"12 - {v}", "0", "3"]
            return rng.choice([*odd, v, f"{v} * 2", f"{v} mod 2", f"{v} floordiv 2"])
        return usual

    def element(self, variables, stores):
        rng = self.rng
        outer, inner = variables[0], variables[-1]
        array = rng.choice(["%A", "%B", "%T", "%T"] + ["%C"] * 2 * (not stores))
        column = self.subscript(variables, inner)
        if array != "%T":
            return f"{array}[{self.subscript(variables, outer)}, {column}] : {GRID}"
        lag = 0 if stores and rng.random() >= self.noise else rng.randrange(4)
        rows = {
            "scalar": "0, 0",
            "row": f"0, {column}",
            "rolling": f"({outer} - {lag}) mod 3, {column}",
        }
        other = rng.choice([*rows.values(), f"1, {inner} mod 2", f"{lag % 3}, 0"])
        return f"%T[{rows.get(self.style, other)}] : {TYPES['%T']}"

    def statement(self, variables, values):
        rng, pick = self.rng, self.rng.random()
        if not variables or (pick < 0.35 and len(variables) < 3):
            return self.loop(variables, values)
        if 0.35 <= pick < 0.43:
            test = rng.choice(
                [
                    "a - 4 >= 0",
                    "9 - a >= 0",
                    "a - b >= 0",
                    "a - 5 == 0",
                    "a * 2 - 7 >= 0",
                    "a mod 2 == 0",
                ]
            )
            operands = f"{rng.choice(variables)}, {rng.choice(variables)}"
            branches = " } else { ".join(
                self.block(variables, values) for _ in range(rng.randint(1, 2))
            )
            return f"affine.if affine_set<(a, b) : ({test})>({operands}) {{ {branches} }}"
        loaded, result = self.name(), self.name()
        values.append(loaded)
        return f"""
            {loaded} = affine.load {self.element(variables, False)}
            {result} = arith.{rng.choice(["addf", "subf"])} {loaded}, {rng.choice(values[:-1])} : f32
            affine.store {rng.choice([result, result, *values[-2:]])}, {self.element(variables, True)}"""

    def block(self, variables, values):
        values = list(values)
        return "\n".join(self.statement(variables, values) for _ in range(self.rng.randint(1, 3)))

    def loop(self, variables, values):
        rng, variable = self.rng, self.name()
        upper = (
            f"affine_map<(i) -> (i)>({variables[-1]})"
            if variables and rng.random() < 0.1
            else rng.choice([4, 11, 11])
        )
        head = f"affine.for {variable} = {rng.randint(1, 2)} to {upper} step {rng.choice([1, 1, 1, 2])}"
        if rng.random() < 0.15:
            result, carried, term, total = (self.name() for _ in range(4))
            text = f"""{result} = {head} iter_args({carried} = {values[-1]}) -> f32 {{
                {term} = affine.load {self.element([*variables, variable], False)}
                {self.block([*variables, variable], [*values, carried])}
                {total} = arith.addf {carried}, {term} : f32
                affine.yield {rng.choice([total, term])} : f32 }}"""
            values.append(result)
            return text
        if rng.random() < 0.1 and len(variables) < 2:
            second = self.name()
            body = self.block([*variables, variable, second], values)
            return f"affine.parallel ({variable}, {second}) = (1, 1) to (8, 8) {{\n{body}\n}}"
        return f"{head} {{\n{self.block([*variables, variable], values)}\n}}"

    def text(self):
        return program(f"%one = arith.constant 1.0 : f32\n{self.loop([], ['%one'])}")


def test_random_nests(as_lanes, monkeypatch):
    monkeypatch.setattr(nests, "MIN_LANES", 2)
    monkeypatch.setattr(nests, "MIN_STREAM", 2)
    with_lanes = 0
    for seed in seeds(60):
        monkeypatch.setattr(nests, "MAX_LANES", [5, 100, 10_000][seed % 3])
        as_lanes.clear()
        assert_as_in_order(RandomNest(seed).text())
        with_lanes += bool(as_lanes)
    assert with_lanes > len(seeds(60)) // 3


@pytest.fixture
def streamed(monkeypatch):
    """The names of the ops that have run as streams."""
    names, open_ = set(), StreamStager.open

    def watched(self, frame, points):
        opened = open_(self, frame, points)
        names.update(op.name for op in self.streams if opened)
        return opened

    monkeypatch.setattr(StreamStager, "open", watched)
    return names


@pytest.mark.parametrize(
    "line",
    [
        "A[%i, %j] = A[%i - 1, %j] + A[%i, %j - 1]",
        "A[%j, %j] = A[%j - 1, %j - 1] + B[23 - %j, %i + 1]",
        "A[%i, 0] = A[%i, 0] + B[%j mod 3, %j]",
    ],
)
@pytest.mark.parametrize("share", [lambda *all: all, lambda a, b, c, t: (a, a.T, c, t)])
def test_a_dependent_loop_runs_with_streams(streamed, line, share):
    assert_as_in_order(nest("for i 2 to 5", "for j 1 to 24", line), share)
    assert streamed == {"affine.load", "affine.store"}


def carrying(body, yielded="%n, %b, %s"):
    """A loop over %i that carries the tensors %a and %b and the index %s; %p is `%i - 1`."""
    return f"""
    func.func @f(%x: T, %y: T) -> (T, T) {{
      %c1 = arith.constant 1 : index
      %end = arith.constant 20 : index
      %r:3 = scf.for %i = %c1 to %end step %c1 iter_args(%a = %x, %b = %y, %s = %c1) -> (T, T, index) {{
        %p = arith.subi %i, %c1 : index
        %u = tensor.extract %a[%p] : T
        %v = tensor.extract %b[%s] : T
        %w = arith.addf %u, %v : f32
        %n = tensor.insert %w into %a[%i] : T
        {body}
        scf.yield {yielded} : T, T, index
      }}
      return %r#0, %r#1 : T, T
    }}""".replace("T", "tensor<20xf32>")


@pytest.mark.parametrize(
    ("body", "yielded", "streams"),
    [
        ("", "%n, %b, %s", True),
        ("", "%n, %b, %i", True),
        ("%m = tensor.insert %u into %n[%s] : T", "%m, %b, %i", True),
        ("", "%b, %n, %s", False),
        ("", "%n, %a, %s", False),
        ("", "%n, %x, %s", False),
        ("%old = tensor.extract %a[%i] : T %m = tensor.insert %old into %b[%p] : T", "%n, %m, %s", False),
    ],
)  # fmt: skip
def test_a_stream_needs_a_tensor_that_stays_one_array(streamed, body, yielded, streams):
    assert_as_in_order(carrying(body, yielded))
    assert streamed == ({"tensor.extract", "tensor.insert"} if streams else set())


@pytest.mark.parametrize("subscript", ["%j - 2", "%j + 1", "24", "%j * 2"])
@pytest.mark.parametrize("line", ["A[0, {}] = A[0, 0] + A[0, 1]", "A[0, 0] = A[0, 0] + B[0, {}]"])
def test_streams_check_their_bounds(line, subscript):
    f = Function(parse(nest("for j 1 to 24", line.format(subscript))), "f", Options())
    with pytest.raises(ExecutionError, match=r"op index \[0, (-1|24)\] is out of bounds"):
        f(*(np.zeros(type.get_shape(), np.float32) for type in f.argument_types))
