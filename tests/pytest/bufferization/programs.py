"""Seeded random programs on tensors of `i32`, in which every element is defined.

The generator knows the shape that each tensor has at run time, and hides some sizes and indices
from the IR. Tensors are reused on purpose, so that most writes have a later reader.
"""

import random
import re
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from math import prod

import numpy as np

NUMBERS = 9
"""Each function has the indices below this as constants `%c`, and hidden in a load as `%n`."""


@dataclass(frozen=True)
class Kind:
    shape: tuple
    dynamic: tuple

    def __str__(self):
        sizes = "".join("?x" if hidden else f"{n}x" for n, hidden in zip(self.shape, self.dynamic))
        return f"tensor<{sizes}i32>"


def static(shape):
    return Kind(tuple(shape), (False,) * len(shape))


@dataclass(frozen=True)
class Tensor:
    name: str
    kind: Kind

    @property
    def shape(self):
        return self.kind.shape

    def __str__(self):
        return self.name


def names(values):
    return ", ".join(map(str, values))


def types(values):
    return names(value.kind for value in values)


def typed(values):
    return f"{names(values)} : {types(values)}" if values else ""


def declared(values):
    return names(f"{value}: {value.kind}" for value in values)


def bound(arguments, inits):
    return names(f"{argument} = {init}" for argument, init in zip(arguments, inits))


class Generator:
    """With `reference`, a parallel loop reads its init where the program reads the shared output."""

    def __init__(self, seed, reference=False):
        self.rng, self.reference = random.Random(seed), reference
        self.serial, self.depth = count(), 0
        self.lines, self.callees, self.functions = [], [], []
        self.hides = self.rng.choice([0, 0, 0.15, 0.5])
        self.extents = self.rng.choice([[4], [2, 4], [1, 2, 3, 4], [2, 6], [1, 4, 8]])
        self.ranks = self.rng.choice([[1], [2], [1, 2], [0, 1, 2, 3]])
        inputs = [self.kind() for _ in range(self.rng.randint(1, 3))]
        self.function("entry", "", inputs, self.rng.randint(3, 9))
        rng = np.random.default_rng(seed)
        self.arguments = [np.array(rng.integers(-99, 99, k.shape), np.int32) for k in inputs]
        if len(inputs) > 1 and inputs[0].shape == inputs[1].shape and self.chance(0.3):
            self.arguments[1] = self.arguments[0]
        numbers = f'memref.global "private" constant @numbers : memref<{NUMBERS}xindex> = dense<{[*range(NUMBERS)]}>'
        self.text = "\n".join([numbers, *self.functions])

    # Values

    def chance(self, probability):
        return self.rng.random() < probability

    def name(self):
        return f"%v{next(self.serial)}"

    def emit(self, text):
        self.lines.append(text)

    def let(self, text):
        self.emit(f"{(name := self.name())} = {text}")
        return name

    def make(self, kind, text, keep=True):
        tensor = Tensor(self.let(text), kind)
        self.tensors += [tensor] * keep
        return tensor

    def fresh(self, kinds):
        return [Tensor(self.name(), kind) for kind in kinds]

    def kind(self, shape=None):
        if shape is None:
            shape = [self.rng.choice(self.extents) for _ in range(self.rng.choice(self.ranks))]
        return Kind(tuple(shape), tuple(self.chance(self.hides) for _ in shape))

    def pick(self, values):
        return values[-min(len(values), 1 + int(self.rng.expovariate(0.4)))]

    def tensor(self):
        return self.pick(self.tensors) if self.chance(0.7) else self.rng.choice(self.tensors)

    def number(self, value):
        """An index: a constant, the size of a tensor, or one that only a run tells."""
        sizes = [(t, t.shape.index(value)) for t in self.tensors if value in t.shape]
        if sizes and self.chance(self.hides):
            tensor, axis = self.pick(sizes)
            return self.let(f"tensor.dim {tensor}, %c{axis} : {tensor.kind}")
        return f"%n{value}" if self.chance(self.hides) else f"%c{value}"

    def index(self, limit):
        """An index below `limit`."""
        variables = [name for name, end in self.variables if end <= limit]
        if variables and self.chance(0.6):
            return self.rng.choice(variables)
        return self.number(self.rng.randrange(limit))

    def scalar(self):
        return self.pick(self.scalars)

    def condition(self):
        return self.let(f"arith.cmpi slt, {self.index(4)}, %n{self.rng.randrange(4)} : index")

    def empty(self, kind):
        if kind not in self.empties or self.chance(0.4):
            sizes = names(self.number(n) for n, hidden in zip(kind.shape, kind.dynamic) if hidden)
            op = "tensor.empty" if self.chance(0.85) else "bufferization.alloc_tensor"
            self.empties[kind] = self.make(kind, f"{op}({sizes}) : {kind}", keep=False)
        return self.empties[kind]

    def cast(self, tensor, kind):
        if tensor.kind == kind:
            return tensor
        return self.make(kind, f"tensor.cast {tensor} : {tensor.kind} to {kind}")

    def shaped(self, shape):
        """A tensor of this shape: an old one, a slice of one, or a new one."""
        shape = tuple(shape)
        same = [t for t in self.tensors if t.shape == shape]
        larger = [t for t in self.tensors if len(t.shape) == len(shape) and all(map(int.__ge__, t.shape, shape))]  # fmt: skip
        if same and self.chance(0.85):
            return self.pick(same)
        if larger and shape and self.chance(0.8):
            whole = self.pick(larger)
            return self.extract(whole, *self.box(whole, shape))
        return self.new(self.kind(shape))

    def of_kind(self, kind):
        return self.cast(self.shaped(kind.shape), kind)

    def dest(self, shape):
        """A destination that will be overwritten whole."""
        return self.empty(self.kind(shape)) if self.chance(0.4) else self.shaped(shape)

    # Ops without regions of their own

    def new(self, kind=None):
        kind = kind or self.kind()
        sizes = names(self.number(n) for n, hidden in zip(kind.shape, kind.dynamic) if hidden)
        match self.rng.randrange(5):
            case 0:
                data = [self.rng.randrange(99) for _ in range(prod(kind.shape))]
                literal, fixed = np.reshape(data, kind.shape).tolist(), static(kind.shape)
                return self.cast(
                    self.make(fixed, f"arith.constant dense<{literal}> : {fixed}"), kind
                )
            case 1:
                sizes = f"[{sizes}]" if sizes else ""
                return self.make(kind, f"tensor.splat {self.scalar()}{sizes} : {kind}")
            case 2 if kind.shape:
                indices = [self.name() for _ in kind.shape]
                element, head = self.name(), names(f"{i}: index" for i in indices)
                body = f"{element} = arith.index_cast {indices[-1]} : index to i32 tensor.yield {element} : i32"
                return self.make(
                    kind, f"tensor.generate {sizes} {{ ^bb0({head}): {body} }} : {kind}"
                )
            case _:
                return self.fill(self.empty(kind))

    def fill(self, dest=None):
        dest = dest or self.tensor()
        text = f"linalg.fill ins({self.scalar()} : i32) outs({typed([dest])}) -> {dest.kind}"
        return self.make(dest.kind, text)

    def box(self, whole, shape=None):
        """The text of a slice of `whole`, and the kind of the slice."""
        kind = self.kind(
            shape or [self.rng.choice([n, self.rng.randint(1, n)]) for n in whole.shape]
        )
        offsets, sizes, strides = [], [], []
        for extent, size, hidden in zip(whole.shape, kind.shape, kind.dynamic):
            stride = 2 if 2 * size - 1 <= extent and self.chance(0.2) else 1
            room = extent - (size - 1) * stride
            offsets.append(self.index(room) if self.chance(0.6) else self.rng.randrange(room))
            sizes.append(self.number(size) if hidden else size)
            strides.append(stride if self.chance(0.9) else self.number(stride))
        if shape is None and self.chance(0.4):
            kept = [n for n, size in enumerate(sizes) if size != 1]
            kind = Kind(*(tuple(each[n] for n in kept) for each in (kind.shape, kind.dynamic)))
        return f"[{names(offsets)}] [{names(sizes)}] [{names(strides)}]", kind

    def extract(self, whole, box, kind, keep=True):
        return self.make(kind, f"tensor.extract_slice {whole}{box} : {whole.kind} to {kind}", keep)

    def insert(self, part, whole, box, keep=True):
        text = f"tensor.insert_slice {part} into {whole}{box} : {part.kind} into {whole.kind}"
        return self.make(whole.kind, text, keep)

    def slices(self):
        if not (whole := self.tensor()).shape:
            return
        boxes = [self.box(whole) for _ in range(self.rng.choice([1, 1, 2]))]
        parts = [self.extract(whole, *box) for box in boxes if self.chance(0.8)]
        if self.chance(0.25):
            return
        for part in parts:
            self.update(part)
        results = [self.of_kind(kind) for _, kind in boxes]
        for (box, _), part in zip(boxes, results):
            whole = self.insert(part, whole if self.chance(0.8) else self.of_kind(whole.kind), box)

    def concatenate(self):
        """Parts that are inserted side by side into a tensor without contents."""
        if not (first := self.tensor()).shape or first.shape[0] > 4:
            return
        rows, *rest = first.shape
        kind, part = static([2 * rows, *rest]), static(first.shape)
        halves = [self.cast(self.elementwise(self.dest(part.shape), False), part) for _ in range(2)]
        if self.chance(0.3):
            self.make(kind, f"tensor.concat dim(0) {names(halves)} : ({types(halves)}) -> {kind}")
            return
        whole = self.empty(kind)
        for n, half in enumerate(halves):
            box = f"{[n * rows] + [0] * len(rest)} {list(part.shape)} {[1] * len(part.shape)}"
            whole = self.insert(half, whole, box, keep=n == 1)

    def generic(self, inputs, outputs, maps, iterators, reads):
        loops = names(f"d{n}" for n in range(len(iterators)))
        maps = names(f"affine_map<({loops}) -> ({names(f'd{n}' for n in m)})>" for m in maps)
        elements, results = (
            [self.name() for _ in inputs + outputs],
            self.fresh(o.kind for o in outputs),
        )
        kinds = names(f'"{kind}"' for kind in iterators)
        self.emit(f"{names(results)} = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}")  # fmt: skip
        self.emit(f"ins({typed(inputs)}) outs({typed(outputs)}) {{ ^bb0({names(f'{e}: i32' for e in elements)}):")  # fmt: skip
        total = self.element() if self.chance(0.15) else self.scalar()
        for element in elements[: len(inputs)]:
            total = self.let(f"arith.addi {self.let(f'arith.muli {total}, %three : i32')}, {element} : i32")  # fmt: skip
        news = [self.let(f"arith.subi {e if reads else '%three'}, {total} : i32") for e in elements[len(inputs) :]]  # fmt: skip
        self.emit(
            f"linalg.yield {names(news)} : {names(['i32'] * len(news))} }} -> ({types(outputs)})"
        )
        self.tensors += results
        return results[0]

    def elementwise(self, dest=None, reads=True):
        if dest is None:
            reads = self.chance(0.4)
            dest = self.tensor() if reads else self.dest(self.tensor().shape)
        axes = list(range(len(dest.shape)))
        maps = [self.rng.sample(axes, len(axes)) if self.chance(0.2) else axes for _ in range(self.rng.randint(1, 2))]  # fmt: skip
        inputs = [self.shaped(dest.shape[n] for n in map) for map in maps]
        outputs = [dest, *([self.shaped(dest.shape)] if self.chance(0.15) else [])]
        return self.generic(inputs, outputs, maps + [axes] * len(outputs), ["parallel"] * len(axes), reads)  # fmt: skip

    def reduce(self):
        if axes := list(range(len((source := self.tensor()).shape))):
            iterators = ["parallel"] * len(axes[1:]) + ["reduction"]
            self.generic(
                [source], [self.shaped(source.shape[:-1])], [axes, axes[:-1]], iterators, True
            )

    def arithmetic(self):
        a = self.tensor()
        operands = f"{a}, {self.of_kind(a.kind)} : {a.kind}"
        op = "arith.subi" if self.chance(0.7) else f"arith.select {self.condition()},"
        self.make(a.kind, f"{op} {operands}")

    def position(self, tensor):
        return f"{tensor}[{names(map(self.index, tensor.shape))}]"

    def element(self):
        tensor = self.tensor()
        return self.let(f"tensor.extract {self.position(tensor)} : {tensor.kind}")

    def read(self):
        self.scalars.append(self.let(f"arith.addi {self.element()}, {self.scalars[-1]} : i32"))

    def store(self, dest=None):
        dest = dest or self.tensor()
        return self.make(dest.kind, f"tensor.insert {self.scalar()} into {self.position(dest)} : {dest.kind}")  # fmt: skip

    def transfer(self, dest=None):
        source, dest = self.tensor(), dest or self.tensor()
        if not source.shape or not dest.shape:
            return self.store(dest)
        lanes = self.rng.choice(self.extents)
        vector, bits = f"vector<{lanes}xi32>", f"vector<{lanes}xi1>"
        value = self.let(f"vector.transfer_read {self.position(source)}, %three : {source.kind}, {vector}")  # fmt: skip
        mask = self.let(f"vector.create_mask {self.index(NUMBERS)} : {bits}")
        write, signature = f"vector.transfer_write {value}, {self.position(dest)}", f": {vector}, {dest.kind}"  # fmt: skip
        texts = [f"{write} {signature}"] * 3 + [f"{write}, {mask} {signature}"]
        return self.make(dest.kind, self.rng.choice(texts))

    def update(self, dest):
        return self.rng.choice([self.elementwise, self.elementwise, self.fill, self.store, self.transfer])(dest)  # fmt: skip

    def reshape(self):
        source = self.tensor()
        if len(source.shape) < 2 or prod(source.shape) >= NUMBERS:
            return self.cast(source, self.kind(source.shape))
        groups, flat = [[*range(len(source.shape))]], Kind((prod(source.shape),), (any(source.kind.dynamic),))  # fmt: skip
        value = self.make(
            flat, f"tensor.collapse_shape {source} {groups} : {source.kind} into {flat}"
        )
        value = self.update(value) if self.chance(0.6) else value
        kind = Kind(*(each[:: self.rng.choice([1, 1, -1])] for each in (source.shape, source.kind.dynamic)))  # fmt: skip
        sizes = names(
            self.number(n) if hidden else n for n, hidden in zip(kind.shape, kind.dynamic)
        )
        return self.make(kind, f"tensor.expand_shape {value} {groups} output_shape [{sizes}] : {flat} into {kind}")  # fmt: skip

    def pad(self):
        if not (source := self.tensor()).shape or max(source.shape) > 6:
            return
        low, high = ([self.rng.randrange(2) for _ in source.shape] for _ in range(2))
        kind = Kind(tuple(map(sum, zip(low, source.shape, high))), source.kind.dynamic)
        head, result = names(f"{self.name()}: index" for _ in low), self.name()
        self.emit(f"{result} = tensor.pad {source} low{low} high{high} {{ ^bb0({head}):")
        element = self.element() if self.chance(0.3) else self.scalar()
        self.emit(f"tensor.yield {element} : i32 }} : {source.kind} to {kind}")
        self.tensors.append(Tensor(result, kind))

    # Regions

    def statements(self, number):
        simple = [self.new, self.fill, self.reduce, self.arithmetic, self.reshape, self.pad]
        simple += [self.concatenate, self.transfer, self.store, self.read, self.call]
        simple += [self.slices, self.elementwise] * 3
        nested = [self.choice, self.loop, self.tiled, self.forall] * 2
        nested += [self.while_loop, self.blocks, self.scope]
        for _ in range(number):
            self.rng.choice(nested if self.chance([0.4, 0.25, 0.15, 0][self.depth]) else simple)()

    @contextmanager
    def region(self, tensors=(), variables=()):
        """What is defined inside is out of sight afterwards."""
        saved = self.tensors, self.scalars, self.variables, self.empties
        self.tensors, self.scalars = [*self.tensors, *tensors], [*self.scalars]
        self.variables, self.empties = [*self.variables, *variables], {**self.empties}
        self.depth += 1
        yield
        self.depth -= 1
        self.tensors, self.scalars, self.variables, self.empties = saved

    def body(self, carried):
        """Some ops, and then a tensor of the kind of each carried one: often an update of it."""
        self.statements(self.rng.randint(0, 2))
        results = [self.update(t) if self.chance(0.5) else t if self.chance(0.2) else self.of_kind(t.kind) for t in carried]  # fmt: skip
        self.statements(self.rng.randint(0, 1))
        return [self.of_kind(t.kind) if self.chance(0.15) else t for t in results]

    def some(self):
        first = self.tensor()
        others = (self.of_kind(first.kind) if self.chance(0.5) else self.tensor() for _ in range(self.rng.randint(0, 2)))  # fmt: skip
        return [first, *others]

    def like(self, tensors):
        return self.fresh(tensor.kind for tensor in tensors)

    def choice(self):
        results = self.like(olds := self.some())
        head, arrow = f"{names(results)} =", f"-> ({types(results)})"
        openings, end = self.rng.choice(
            [
                *[([f"{head} scf.if {self.condition()} {arrow}", "else"], "scf")] * 4,
                ([f"{head} scf.index_switch {self.index(3)} -> {types(results)} case 0", "case 2", "default"], "scf"),
                ([f"{head} scf.execute_region {arrow}"], "scf"),
                ([f"{head} affine.if affine_set<(d0) : (d0 - 1 >= 0)>(%n{self.rng.randrange(2)}) {arrow}", "else"], "affine"),
            ]
        )  # fmt: skip
        for opening in openings:
            self.emit(opening + " {")
            with self.region():
                self.emit(f"{end}.yield {typed(self.body(olds))} }}")
        self.tensors += results

    def loop(self):
        inits, variable, trips = self.some(), self.name(), self.rng.randrange(4)
        arguments, results, total, sum = (
            self.like(inits),
            self.like(inits),
            self.name(),
            self.name(),
        )
        dialect, bounds = ("scf", f"%c0 to {self.number(trips)} step %c1") if self.chance(0.85) else ("affine", f"0 to {trips}")  # fmt: skip
        carried = f"iter_args({sum} = {self.scalars[-1]}, {bound(arguments, inits)}) -> (i32, {types(inits)})"
        self.emit(f"{total}, {names(results)} = {dialect}.for {variable} = {bounds} {carried} {{")
        with self.region(arguments, [(variable, max(trips, 1))]):
            self.scalars.append(sum)
            yielded = self.body(arguments)
            self.emit(
                f"{dialect}.yield {self.scalars[-1]}, {names(yielded)} : i32, {types(inits)} }}"
            )
        self.tensors += results
        self.scalars.append(total)

    def tiling(self):
        """A destination, whether it has contents, a tile size, and how many rows the tiles cover."""
        shape = self.tensor().shape or (4,)
        step = self.rng.choice([n for n in (1, 2, 3, 4) if shape[0] % n == 0])
        if self.chance(0.35):
            return self.empty(self.kind(shape)), False, step, shape[0]
        return self.shaped(shape), True, step, shape[0] - step * self.chance(0.25)

    def tile(self, whole, is_defined, offset, step):
        """Compute a tile of `whole`. Gives it, and its slice."""
        rest = whole.shape[1:]
        box = f"[{names([offset, *[0] * len(rest)])}] {[step, *rest]} {[1] * len(whole.shape)}"
        kind = static([step, *rest])
        for other in [t for t in self.tensors[-4:] if t.shape == whole.shape and self.chance(0.5)]:
            self.extract(other, box, kind)
        if is_defined and self.chance(0.6):
            part = self.extract(whole, box, kind)
        else:
            dest = (
                self.extract(whole, box, kind, False) if self.chance(0.6) else self.dest(kind.shape)
            )
            part = self.cast(
                self.elementwise(dest, False) if self.chance(0.7) else self.fill(dest), kind
            )
        return (self.body([part])[0] if self.chance(0.7) else part), box

    def tiled(self):
        init, is_defined, step, rows = self.tiling()
        variable, (argument, result) = self.name(), self.like([init, init])
        self.emit(f"{result} = scf.for {variable} = %c0 to {self.number(rows)} step %c{step} iter_args({argument} = {init}) -> ({init.kind}) {{")  # fmt: skip
        with self.region(
            [argument] * (is_defined and self.chance(0.3)), [(variable, max(rows, 1))]
        ):
            part, box = self.tile(argument, is_defined, variable, step)
            self.emit(f"scf.yield {typed([self.insert(part, argument, box)])} }}")
        self.tensors.append(result)

    def forall(self):
        init, is_defined, step, rows = self.tiling()
        inits = [init, *([self.shaped(init.shape)] if self.chance(0.3) else [])]
        variable, arguments, results = self.name(), self.like(inits), self.like(inits)
        self.emit(f"{names(results)} = scf.forall ({variable}) in ({rows // step}) shared_outs({bound(arguments, inits)}) -> ({types(inits)}) {{")  # fmt: skip
        whole = [(inits if self.reference else arguments)[0]] * (is_defined and self.chance(0.25))
        with self.region(whole, [(variable, max(rows // step, 1))]):
            offset = f"affine.apply affine_map<(d0) -> (d0 * {step})>({variable})"
            first = self.let(offset)
            tiles = [self.tile(argument, is_defined or n, first, step) for n, argument in enumerate(arguments)]  # fmt: skip
            again = self.let(offset)
            self.emit("scf.forall.in_parallel {")
            for (part, box), argument in zip(tiles[:: self.rng.choice([1, -1])], arguments):
                self.emit(f"tensor.parallel_insert_slice {part} into {argument}{box.replace(first + ',', again + ',')} : {part.kind} into {argument.kind}")  # fmt: skip
            self.emit("} }")
        self.tensors += results

    def while_loop(self):
        inits = self.some()
        before, first, second = self.like(inits), self.name(), self.name()
        head = len(self.lines)
        self.emit("")
        with self.region(before, [(first, 4)]):
            passed = self.body(before)[:: self.rng.choice([1, -1])]
            test = self.let(f"arith.cmpi slt, {first}, %n{self.rng.randrange(4)} : index")
            self.emit(f"scf.condition({test}) {first}, {names(passed)} : index, {types(passed)}")
        after, results = self.like(passed), self.like(passed)
        self.lines[head] = f"{self.name()}, {names(results)} = scf.while ({first} = %c0, {bound(before, inits)}) : (index, {types(inits)}) -> (index, {types(passed)}) {{"  # fmt: skip
        self.emit(f"}} do {{ ^bb0({second}: index, {declared(after)}):")
        with self.region(after, [(second, 3)]):
            self.body(after)
            yielded = [self.of_kind(init.kind) for init in inits]
            self.emit(f"scf.yield {self.let(f'arith.addi {second}, %c1 : index')}, {names(yielded)} : index, {types(inits)} }}")  # fmt: skip
        self.tensors += results

    def blocks(self):
        results = self.like(olds := self.some())
        self.emit(f"{names(results)} = scf.execute_region -> ({types(results)}) {{")
        with self.region():
            self.branches(olds, "scf.yield")
        self.emit("}")
        self.tensors += results

    def branches(self, olds, end):
        """Blocks that make a loop or a diamond, and then leave with tensors like `olds`."""
        left, right, join = (f"^b{next(self.serial)}" for _ in range(3))
        self.statements(1)
        if self.chance(0.5):
            variable, arguments = self.name(), self.like(olds)
            self.emit(f"cf.br {left}(%c0, {names(olds)} : index, {types(olds)})")
            self.emit(f"{left}({variable}: index, {declared(arguments)}):")
            self.tensors += arguments
            self.statements(self.rng.randint(0, 1))
            test = self.let(f"arith.cmpi slt, {variable}, %n{self.rng.randrange(4)} : index")
            self.emit(f"cf.cond_br {test}, {right}, {join}\n{right}:")
            with self.region((), [(variable, 3)]):
                self.depth -= 1
                values, step = self.body(arguments), self.let(f"arith.addi {variable}, %c1 : index")
                self.depth += 1
                self.emit(f"cf.br {left}({step}, {names(values)} : index, {types(olds)})")
            self.emit(f"{join}:")
        else:
            arguments, joined, others = self.like(olds), self.like(olds), [self.of_kind(t.kind) for t in olds]  # fmt: skip
            edges = f"{left}({typed(olds)})", f"{join}({typed(others)})"
            if self.chance(0.7):
                self.emit(f"cf.cond_br {self.condition()}, {names(edges)}")
            else:
                key = self.let(f"arith.index_cast {self.index(3)} : index to i32")
                self.emit(
                    f"cf.switch {key} : i32, [default: {edges[0]}, 0: {edges[1]}, 2: {edges[0]}]"
                )
            self.emit(f"{left}({declared(arguments)}):")
            with self.region(arguments):
                self.depth -= 1
                values = typed(self.body(arguments))
                self.depth += 1
                self.emit(f"cf.br {join}({values})" if self.chance(0.7) else f"{end} {values}")
            self.emit(f"{join}({declared(joined)}):")
            self.tensors += joined
        self.emit(f"{end} {typed(self.body(olds))}")

    @contextmanager
    def isolated(self, arguments):
        with self.region():
            self.tensors, self.scalars, self.variables, self.empties = (
                [*arguments],
                ["%three"],
                [],
                {},
            )
            yield

    def define_numbers(self, start):
        """Insert at this line the constants that the lines after it use."""
        used, lines = "\n".join(self.lines[start:]), ["%three = arith.constant 3 : i32"]
        lines.append(f"%all = memref.get_global @numbers : memref<{NUMBERS}xindex>")
        for n in range(NUMBERS):
            if re.search(rf"%[cn]{n}\b", used):
                lines.append(f"%c{n} = arith.constant {n} : index")
            if re.search(rf"%n{n}\b", used):
                lines.append(f"%n{n} = memref.load %all[%c{n}] : memref<{NUMBERS}xindex>")
        self.lines[start:start] = lines

    def scope(self):
        operands = self.some()
        arguments, results, start = self.like(operands), self.like(operands), len(self.lines)
        self.emit(f"{names(results)} = scf.scope {names(operands)} : ({types(operands)}) -> ({types(operands)}) {{")  # fmt: skip
        self.emit(f"^bb0({declared(arguments)}):")
        with self.isolated(arguments):
            self.emit(f"scf.yield {typed(self.body(arguments))} }}")
        self.define_numbers(start + 2)
        suffix = f"_{next(self.serial)}"
        self.lines[start:] = [re.sub(r"%([cn]\d|three|all)\b", rf"\g<0>{suffix}", line) for line in self.lines[start:]]  # fmt: skip
        self.tensors += results

    def call(self):
        if self.callees and self.chance(0.4):
            name, inputs, outputs = self.rng.choice(self.callees)
        elif self.depth < 3 and self.budget():
            name, inputs = f"f{next(self.serial)}", [tensor.kind for tensor in self.some()]
            outputs = self.function(name, "private" if self.chance(0.8) else "", inputs, 1)
        else:
            return
        operands, results = [self.of_kind(kind) for kind in inputs], self.fresh(outputs)
        self.emit(f"{names(results)} = func.call @{name}({names(operands)}) : ({types(operands)}) -> ({types(results)})")  # fmt: skip
        self.tensors += results

    def budget(self):
        return len(self.functions) < 3

    def function(self, name, visibility, inputs, size):
        outer, self.lines, arguments = self.lines, [], self.fresh(inputs)
        if name == "entry":
            self.tensors, self.scalars, self.variables, self.empties, self.depth = (
                [],
                [],
                [],
                {},
                -1,
            )
        with self.isolated(arguments):
            self.statements(size)
            results = self.body(arguments) if name != "entry" else [self.tensors[-1], *self.some()]
            if name == "entry":
                results.append(
                    self.make(static(()), f"tensor.splat {self.scalars[-1]} : tensor<i32>")
                )
            if self.chance(0.15):
                self.branches(results, "func.return")
            else:
                self.emit(f"func.return {typed(results)}")
        self.define_numbers(0)
        head = f"func.func {visibility} @{name}({declared(arguments)}) -> ({types(results)}) {{"
        self.functions.append("\n".join([head, *self.lines, "}"]))
        self.lines = outer
        self.callees.append((name, inputs, outputs := [result.kind for result in results]))
        return outputs
