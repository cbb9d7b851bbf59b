"""Folders, patterns and hoisting keep the values of random programs of vector ops."""

import random
from math import prod
from typing import NamedTuple

import numpy as np
import pytest

from tests.helpers import seeds
from tests.pytest.vectorization.schedules import (
    GROUPS,
    HOIST_SUBSETS,
    HOIST_TRANSFERS,
    assert_same_values,
    patterns,
    scheduled,
)

SHAPE = (4, 3, 4)


class Value(NamedTuple):
    name: str
    shape: tuple
    kind: str = "vector"

    @property
    def type(self):
        sizes = "".join(f"{size}x" for size in self.shape)
        return "i32" if self.kind == "scalar" else f"{self.kind}<{sizes}i32>"


class Program:
    """Each method adds an op on earlier values, mostly the latest, so that ops meet in chains."""

    def __init__(self, rng):
        self.rng, self.lines, self.places = rng, [], []
        self.vectors = []
        self.indices = ["%c0", "%c0", "%c1"]

    def emit(self, text, shape, kind="vector"):
        value = Value(f"%v{len(self.lines)}", tuple(shape), kind)
        self.lines.append(f"{value.name} = {text.replace('RESULT', value.type)}")
        if kind == "vector":
            self.vectors.append(value)
        return value

    def pick(self):
        return self.rng.choice(self.vectors[-self.rng.choice([1, 1, 3, 9]) :])

    def of_shape(self, shape):
        rng, known = self.rng, [each for each in self.vectors if each.shape == tuple(shape)]
        if not shape:
            return self.extract(self.pick(), scalar=True)
        if known and rng.random() < 0.8:
            return rng.choice(known[-2:])
        if rng.random() < 0.4:
            return self.emit(f"vector.broadcast {self.of_shape(()).name} : i32 to RESULT", shape)
        data = rng.choice([7, np.arange(prod(shape)).reshape(shape).tolist()])
        return self.emit(f"arith.constant dense<{data}> : RESULT", shape)

    def position(self, shape):
        entries = [self.rng.randrange(size) for size in shape]
        return ", ".join(f"%c{i}" if i < 2 and self.rng.random() < 0.2 else str(i) for i in entries)

    def extract(self, v, scalar=False):
        depth = len(v.shape) if scalar else self.rng.randrange(len(v.shape))
        text = f"vector.extract {v.name}[{self.position(v.shape[:depth])}] : RESULT from {v.type}"
        return self.emit(text, v.shape[depth:], "scalar" if scalar else "vector")

    def insert(self, v):
        depth = self.rng.randint(0, len(v.shape))
        part, at = self.of_shape(v.shape[depth:]), self.position(v.shape[:depth])
        self.emit(f"vector.insert {part.name}, {v.name}[{at}] : {part.type} into RESULT", v.shape)

    def broadcast(self, v):
        sizes = [size if size > 1 else self.rng.randint(1, 2) for size in v.shape]
        leading = [self.rng.randint(1, 2)] if len(sizes) < 4 else []
        self.emit(f"vector.broadcast {v.name} : {v.type} to RESULT", leading + sizes)

    def transpose(self, v):
        order = self.rng.sample(range(len(v.shape)), len(v.shape))
        self.emit(
            f"vector.transpose {v.name}, {order} : {v.type} to RESULT", [v.shape[d] for d in order]
        )

    def shape_cast(self, v):
        cut = self.rng.randint(0, len(v.shape))
        head, tail = v.shape[:cut], v.shape[cut:]
        shape = self.rng.choice([(prod(head), *tail), (*head[::-1], *tail), (*head, prod(tail))])
        self.emit(f"vector.shape_cast {v.name} : {v.type} to RESULT", shape)

    def strided_slice(self, v):
        sizes = [self.rng.randint(1, size) for size in v.shape[: self.rng.randint(1, 3)]]
        offsets = [self.rng.randint(0, whole - size) for whole, size in zip(v.shape, sizes)]
        box = f"offsets = {offsets}, sizes = {sizes}, strides = {[1] * len(sizes)}"
        shape = (*sizes, *v.shape[len(sizes) :])
        self.emit(f"vector.extract_strided_slice {v.name} {{{box}}} : {v.type} to RESULT", shape)

    def arithmetic(self, v):
        name = self.rng.choice(["addi", "subi", "muli"])
        return self.emit(f"arith.{name} {v.name}, {self.of_shape(v.shape).name} : RESULT", v.shape)

    def reduce(self, v):
        v = self.arithmetic(v)
        dims = sorted(self.rng.sample(range(len(v.shape)), self.rng.randint(1, len(v.shape))))
        acc = self.of_shape([size for dim, size in enumerate(v.shape) if dim not in dims])
        kind = self.rng.choice(["add", "add", "xor"])
        text = f"vector.multi_reduction <{kind}>, {v.name}, {acc.name} {dims} : {v.type} to RESULT"
        if not (result := self.emit(text, acc.shape, acc.kind)).shape:
            self.emit(f"vector.broadcast {result.name} : i32 to RESULT", [2])

    def compute(self):
        steps = self.extract, self.insert, self.broadcast, self.transpose, self.shape_cast
        self.rng.choice([*steps, *steps, self.strided_slice, self.arithmetic, self.reduce])(
            self.pick()
        )

    def place(self, array):
        """The indices, the dimensions and the sizes of a transfer: often those of an earlier one."""
        rng, rank = self.rng, len(array.shape)
        if (known := [p for s, p in self.places if s == array.shape]) and rng.random() < 0.7:
            start, dims, sizes, flags = rng.choice(known)
            if rng.random() < 0.8:
                return start, dims, sizes, flags
            return start, dims[::-1], sizes[::-1], flags[::-1]
        dims = rng.sample(range(rank), rng.randint(1, rank))
        dims = rng.choice([dims, list(range(rank))[-len(dims) :]])
        start = [rng.choice(self.indices) if size > 2 else "%c0" for size in array.shape]
        room = [
            size - (0 if at == "%c0" else 1 if at == "%c1" else 2)
            for size, at in zip(array.shape, start)
        ]
        sizes = [rng.choice([1, 1, room[dim], room[dim], room[dim] + 1]) for dim in dims]
        flags = [size <= room[dim] and rng.random() < 0.9 for size, dim in zip(sizes, dims)]
        self.places.append((array.shape, (start, dims, sizes, flags)))
        return start, dims, sizes, flags

    def transfer(self, array, is_read):
        start, dims, sizes, flags = self.place(array)
        mask = ""
        if self.rng.random() < 0.08:
            mask = f", %m{len(self.lines)}"
            shape = "x".join(str(size) for _, size in sorted(zip(dims, sizes)))
            ends = ", ".join(self.rng.choice(["%c1", "%c2"]) for _ in dims)
            self.lines.append(f"{mask[2:]} = vector.create_mask {ends} : vector<{shape}xi1>")
        results = [f"d{dim}" for dim in dims]
        if is_read and self.rng.random() < 0.1:
            results, sizes, flags = [*results, "0"], [*sizes, 2], [*flags, True]
        map = f"({', '.join(f'd{dim}' for dim in range(len(start)))}) -> ({', '.join(results)})"
        attributes = f"{{in_bounds = {str(flags).lower()}, permutation_map = affine_map<{map}>}}"
        return f"{array.name}[{', '.join(start)}]", f"{mask} {attributes}", sizes

    def read(self, array):
        at, rest, sizes = self.transfer(array, True)
        padding = self.rng.choice(["%pad"] * 5 + ["%other"])
        self.emit(f"vector.transfer_read {at}, {padding}{rest} : {array.type}, RESULT", sizes)

    def write(self, array):
        at, rest, sizes = self.transfer(array, False)
        v = self.of_shape(sizes)
        v = self.arithmetic(v) if self.rng.random() < 0.6 else v
        text = f"vector.transfer_write {v.name}, {at}{rest} : {v.type}, {array.type}"
        if array.kind == "tensor":
            return self.emit(text, array.shape, "tensor")
        self.lines.append(text)
        return array

    def through_slice(self, array):
        rng = self.rng
        boxes = [
            rng.choice(
                [(0, n, 1), (0, 2, 2), (1, 2, 1), (2, 1, 1), (rng.choice(self.indices), 1, 1)]
            )
            for n in array.shape
        ]
        box = " ".join(f"[{', '.join(map(str, each))}]" for each in zip(*boxes))
        shape = [size for _, size, _ in boxes if size > 1 or rng.random() < 0.5] or [1]
        part = self.emit(
            f"tensor.extract_slice {array.name}{box} : {array.type} to RESULT", shape, "tensor"
        )
        self.read(part)
        if rng.random() < 0.5:
            rank = len(shape)
            self.places = [(s, p) for s, p in self.places if s != part.shape]
            self.places.append(
                (part.shape, (["%c0"] * rank, list(range(rank)), shape, [True] * rank))
            )
        part = self.write(part)
        text = f"tensor.insert_slice {part.name} into {array.name}{box} : {part.type} into RESULT"
        return self.emit(text, array.shape, "tensor")

    def loop(self, array, depth):
        rng, name = self.rng, f"%i{len(self.lines)}"
        bounds = f"scf.for {name} = %c0 to {rng.choice(['%c3', '%c3', '%n'])} step %c1"
        bounds = rng.choice([bounds] * 4 + [f"affine.for {name} = 0 to 3"])
        outer = list(self.vectors), list(self.indices), list(self.places)
        result = carried = array
        if array.kind == "tensor":
            carried = array._replace(name=f"{name}t")
            text = f"{bounds} iter_args({carried.name} = {array.name}) -> (RESULT) {{"
            result = self.emit(text, array.shape, "tensor")
        else:
            self.lines.append(bounds + " {")
        self.lines.append(f"{name}c = arith.addi %c1, %c1 : index")
        self.indices += [rng.choice([name, f"{name}c"])]
        last = self.steps(carried, rng.randint(2, 4), depth + 1)
        end = f"{bounds.split('.')[0]}.yield {last.name} : {last.type}"
        self.lines += [end if array.kind == "tensor" else "", "}"]
        self.vectors, self.indices, self.places = outer
        return result

    def steps(self, array, length, depth):
        rng, versions = self.rng, [array]
        for _ in range(length):
            match rng.choice(self.mix):
                case "c":
                    self.compute()
                case "r":
                    self.read(rng.choice(versions[-2:]))
                case "w":
                    versions.append(self.write(versions[-1]))
                case "s" if array.kind == "tensor":
                    versions.append(self.through_slice(versions[-1]))
                case "l" if depth < 2:
                    versions.append(self.loop(versions[-1], depth))
                case _:
                    self.read(versions[-1])
                    versions.append(self.write(versions[-1]))
        return versions[-1]

    def text(self, kind, mix, in_loop):
        self.mix, array = mix, Value("%a", SHAPE, kind)
        self.emit("vector.transfer_read %b[%c0, %c0], %pad : tensor<2x3xi32>, RESULT", (2, 3))
        last = self.loop(array, 0) if in_loop else self.steps(array, 10, 0)
        results = [last] if kind == "tensor" else []
        for v in self.vectors[-3:]:
            empty = self.emit("tensor.empty() : RESULT", v.shape, "tensor")
            at = ", ".join(["%c0"] * len(v.shape))
            text = f"vector.transfer_write {v.name}, {empty.name}[{at}] : {v.type}, RESULT"
            results.append(self.emit(text, v.shape, "tensor"))
        types = ", ".join(result.type for result in results)
        constants = [f"%c{n} = arith.constant {n} : index" for n in range(4)]
        constants += ["%pad = arith.constant -5 : i32", "%other = arith.constant 9 : i32"]
        head = f"func.func @f(%a: {array.type}, %b: tensor<2x3xi32>, %n: index) -> ({types}) {{"
        end = f"return {', '.join(result.name for result in results)} : {types}\n}}"
        return "\n".join([head, *constants, *self.lines, end])


@pytest.mark.parametrize("seed", seeds(20))
def test_patterns_keep_values(seed):
    rng = random.Random(seed)
    payload = Program(rng).text("tensor", rng.choice(["cccccr", "crrwws"]), in_loop=False)
    after = scheduled(payload, patterns("canonicalization", *rng.sample(GROUPS, rng.randint(0, 5))))
    assert_same_values(payload, after, scalars=[2])


@pytest.mark.parametrize("seed", seeds(20))
def test_hoisting_keeps_values(seed):
    rng = random.Random(seed)
    payload = Program(rng).text(rng.choice(["tensor", "memref"]), "uuucrwsl", in_loop=True)
    after = scheduled(payload, HOIST_SUBSETS + HOIST_TRANSFERS)
    for trips in (0, 3):
        assert_same_values(payload, after, scalars=[trips])
