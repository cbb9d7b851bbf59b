"""Random functions of linalg ops on small tensors of integers, whose values are all defined."""

import random
from dataclasses import dataclass
from math import prod

EXTENT = 4
"""The size of each dynamic dimension of an argument."""

SIZES = (1, 2, 2, 3, 4, 4, 6)
MAX_ELEMENTS = 600


@dataclass(eq=False)
class Tensor:
    name: str
    shape: tuple
    dynamic: tuple
    uses: int = 0

    @property
    def type(self):
        sizes = ("?" if hidden else size for size, hidden in zip(self.shape, self.dynamic))
        return f"tensor<{''.join(f'{size}x' for size in sizes)}i32>"


def listed(items):
    return ", ".join(map(str, items))


def clause(keyword, tensors):
    names, types = listed(t.name for t in tensors), listed(t.type for t in tensors)
    return f"{keyword}({names} : {types})" if tensors else ""


class Graph:
    """`Graph(seed).text`. A `tame` one has only what MLIR's own fusion gets right."""

    def __init__(self, seed, tame=False):
        self.random = random.Random(seed)
        self.tame = tame
        self.has_dynamic = self.chance(0.3)
        self.has_effects = not tame and self.chance(0.2)
        self.count = 0
        self.arguments = []
        self.lines = [f"%c{n} = arith.constant {n} : index" for n in range(2)]
        self.lines += [f"%k{n} = arith.constant {n} : i32" for n in range(4)]
        self.pool = [self.argument([self.size() for _ in range(self.random.randint(0, 3))])]
        steps = [self.generic] * 6 + [self.constant, self.cast]
        steps += [self.expand, self.collapse] * self.random.choice([0, 1, 2])
        steps += [self.named] * self.random.choice([0, 0, 3])
        steps += [self.store] * self.has_effects
        for _ in range(self.random.randint(2, 10)):
            self.random.choice(steps)()
        last = self.pool[-1]
        out = [t for t in self.pool if t is last or self.chance(0.05 if t.uses else 0.8)]
        arguments = [f"{t.name}: {t.type}" for t in self.arguments] + ["%m: memref<i32>"]
        types = listed(t.type for t in out)
        self.lines.append(f"return {listed(t.name for t in out)} : {types}")
        body = "\n  ".join(self.lines)
        self.text = f"func.func @entry({listed(arguments)}) -> ({types}) {{\n  {body}\n}}\n"

    def chance(self, probability):
        return self.random.random() < probability

    def wild(self, probability):
        return not self.tame and self.chance(probability)

    def size(self):
        return self.random.choice(SIZES)

    def shuffled(self, items):
        items = list(items)
        return self.random.sample(items, len(items)) if self.chance(0.4) else items

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def emit(self, text):
        name = self.name()
        self.lines.append(f"{name} = {text}")
        return name

    def tensor(self, shape, dynamic=None):
        hidden = [self.has_dynamic and self.chance(0.4) for _ in shape]
        return Tensor(self.name(), tuple(shape), tuple(hidden if dynamic is None else dynamic))

    def define(self, results, text):
        self.lines.append(f"{listed(t.name for t in results)} = {text}")
        self.pool += results

    def argument(self, shape):
        dynamic = [size == EXTENT and self.has_dynamic and self.chance(0.6) for size in shape]
        self.arguments.append(self.tensor(shape, dynamic))
        return self.arguments[-1]

    def pick(self, fits=lambda tensor: True):
        """A recent tensor, most often one that has no use yet."""
        found = [t for t in self.pool if fits(t)]
        found = [t for t in found if not t.uses and self.chance(0.85)] or found
        if not found:
            return None
        tensor = found[-1] if self.chance(0.6) else self.random.choice(found)
        tensor.uses += 1
        return tensor

    def of_shape(self, shape):
        return self.pick(lambda t: t.shape == tuple(shape)) or self.argument(shape)

    def index(self, size):
        known = [(t, d) for t in self.pool for d in (0, 1) if t.shape[d : d + 1] == (size,)]
        if known and self.chance(0.7):
            tensor, dim = self.random.choice(known)
            return self.emit(f"tensor.dim {tensor.name}, %c{dim} : {tensor.type}")
        return self.emit(f"arith.constant {size} : index")

    def empty(self, shape, dynamic=None):
        tensor = self.tensor(shape, dynamic)
        sizes = listed(self.index(n) for n, hidden in zip(shape, tensor.dynamic) if hidden)
        self.lines.append(f"{tensor.name} = tensor.empty({sizes}) : {tensor.type}")
        return tensor

    def like(self, tensor):
        return self.tensor(tensor.shape, tensor.dynamic)

    def constant(self):
        shape = self.random.choice(self.pool).shape
        result = self.tensor(shape, [False] * len(shape))
        if self.chance(0.4):
            init = self.empty(shape)
            text = f"linalg.fill ins(%k{self.random.randrange(4)} : i32) {clause('outs', [init])}"
            self.define([self.like(init)], f"{text} -> {init.type}")
        else:
            count = self.random.choice([1, prod(shape)])
            data = "".join(f"{self.random.randrange(4):02x}000000" for _ in range(count))
            value = self.random.randrange(4) if count == 1 else f'"0x{data}"'
            self.define([result], f"arith.constant dense<{value}> : {result.type}")

    def cast(self):
        source = self.pick()
        result = self.tensor(source.shape)
        self.define([result], f"tensor.cast {source.name} : {source.type} to {result.type}")

    def expand(self):
        source = self.pick()
        shape, dynamic, groups = [], [], []
        for size, hidden in zip(source.shape, source.dynamic):
            factor = self.random.choice([n for n in range(1, size + 1) if size % n == 0])
            parts = (
                [factor, size // factor] if len(source.shape) < 5 and self.chance(0.5) else [size]
            )
            groups.append(list(range(len(shape), len(shape) + len(parts))))
            shape += parts
            dynamic += self.shuffled([hidden, hidden and self.chance(0.2)][: len(parts)])
        result = self.tensor(shape or [1], dynamic or [False])
        sizes = listed(self.index(n) if h else n for n, h in zip(result.shape, result.dynamic))
        text = f"tensor.expand_shape {source.name} {groups} output_shape [{sizes}]"
        self.define([result], f"{text} : {source.type} into {result.type}")

    def collapse(self):
        source = self.pick()
        groups = []
        for dim in range(len(source.shape)):
            if not groups or self.chance(0.5):
                groups.append([])
            groups[-1].append(dim)
        shape = [prod(source.shape[dim] for dim in group) for group in groups]
        result = self.tensor(shape, [any(source.dynamic[d] for d in group) for group in groups])
        text = f"tensor.collapse_shape {source.name} {groups}"
        self.define([result], f"{text} : {source.type} into {result.type}")

    def store(self):
        self.lines.append(f"memref.store %k{self.random.randrange(4)}, %m[] : memref<i32>")

    def named(self):
        source = self.pick()
        shape, dynamic, ins = source.shape, source.dynamic, [source]
        kind = self.random.choice(
            ["add", "mul", "copy", "transpose", "broadcast", "reduce", "matmul"]
        )
        if kind == "transpose" and shape:
            order = self.random.sample(range(len(shape)), len(shape))
            init = self.empty([shape[d] for d in order], [dynamic[d] for d in order])
            suffix = f"permutation = {order}"
        elif kind == "broadcast" and len(shape) < 4:
            init, suffix = self.empty((2, *shape), (False, *dynamic)), "dimensions = [0]"
        elif kind == "reduce" and shape and not any(dynamic):
            init = self.tensor(shape[:-1], dynamic[:-1])
            self.arguments.append(init)
            kind, suffix = "reduce { arith.addi }", f"dimensions = [{len(shape) - 1}]"
        elif kind == "matmul" and len(shape) == 2:
            ins.append(self.of_shape((shape[1], columns := self.random.choice(shape))))
            init = self.argument((shape[0], columns))
            suffix = f"-> {init.type}"
        else:
            kind = kind if kind in ("mul", "copy") else "add"
            ins += [] if kind == "copy" else [self.of_shape(shape)]
            init = self.empty(shape)
            suffix = f"-> {init.type}"
        text = f"linalg.{kind} {clause('ins', ins)} {clause('outs', [init])} {suffix}"
        self.define([self.like(init)], text)

    def subscript(self, size, extents, is_first):
        """An index into a dimension of this size. It may add a loop to `extents`."""
        if self.chance(0.06) or (size == 1 and self.chance(0.3)):
            return self.random.randrange(size)
        new = f"d{len(extents)}"
        if self.wild(0.1) and prod(extents) * size * 2 < MAX_ELEMENTS:
            forms = [(f"{size - 1} - {new}", size), (f"{new} floordiv 2", size * 2)]
            forms += [(f"{new} * 2", (size + 1) // 2), (f"{new} mod {size}", size + 1)]
            forms += [(f"{size - 1} - {new}", (size + 1) // 2)]
            forms += [(f"{new} + d{d}", size - n + 1) for d, n in enumerate(extents) if n <= size]
            index, extent = self.random.choice(forms)
            extents.append(extent)
            return index
        same = [f"d{loop}" for loop, extent in enumerate(extents) if extent == size]
        if same and (self.wild(0.1) if is_first else self.chance(0.95)):
            return self.random.choice(same)
        if prod(extents) * size > MAX_ELEMENTS and not is_first:
            return 0
        extents.append(size)
        return new

    def output(self, extents, loops):
        """An output that the loops index, its subscripts, and whether the body may read it."""
        loops = self.shuffled(loops)
        indices, shape = [f"d{loop}" for loop in loops], [extents[loop] for loop in loops]
        is_whole = True
        if self.wild(0.1) and prod(shape) < 100:
            index, size = self.random.choice([(0, 1), (1, 2), *zip(indices[:1], shape)])
            indices, shape, is_whole = [*indices, index], [*shape, size], size == 1
        if is_whole and len(loops) == len(extents) and self.chance(0.75):
            return self.empty(shape), indices, False
        reads = len(loops) < len(extents) or self.wild(0.5)
        return self.of_shape(shape) if self.chance(0.3) else self.argument(shape), indices, reads

    def generic(self):
        extents, ins, maps = [], [], []
        for position in range(self.random.choice([1, 1, 2, 2, 3])):
            ins.append(
                self.pick(lambda t: not extents or set(t.shape) <= {*extents, 1}) or self.pick()
            )
            same = [m for t, m in zip(ins, maps) if t.shape == ins[-1].shape and self.chance(0.7)]
            indices = same[:1] or [
                [self.subscript(n, extents, not position) for n in ins[-1].shape]
            ]
            maps += indices
        if self.chance(0.15) and prod(extents) < 100:
            extents.append(self.size())
        loops = range(len(extents))
        parallel = [loop for loop in loops if self.chance(0.6)] if self.chance(0.2) else loops
        outputs = [self.output(extents, parallel) for _ in range(self.random.choice([1] * 5 + [2]))]
        for loop in loops:
            if not any(f"d{loop}" in indices for indices in [*maps, *(o[1] for o in outputs)]):
                ins.append(self.argument([extents[loop]]))
                maps.append([f"d{loop}"])
        outs = [tensor for tensor, _, _ in outputs]
        order = self.shuffled(loops)
        dims = listed(f"d{loop}" for loop in order)
        maps += [indices for _, indices, _ in outputs]
        attribute = listed(f"affine_map<({dims}) -> ({listed(indices)})>" for indices in maps)
        kinds = listed('"parallel"' if loop in parallel else '"reduction"' for loop in order)
        results = [self.like(tensor) for tensor in outs]
        types = listed(t.type for t in outs)
        head = f"linalg.generic {{indexing_maps = [{attribute}], iterator_types = [{kinds}]}}"
        body = self.body(len(ins), [reads for _, _, reads in outputs], len(extents))
        text = f"{head} {clause('ins', ins)} {clause('outs', outs)} {{\n{body}\n  }} -> ({types})"
        if self.chance(0.05):
            names, inits = listed(self.name() for _ in outs), listed(t.name for t in outs)
            taken = f"{names} = {text}\n  scf.yield {names} : {types}"
            true = self.emit("arith.cmpi ult, %c0, %c1 : index")
            text = f"scf.if {true} -> ({types}) {{\n  {taken}\n  }} else {{ scf.yield {inits} : {types} }}"
        self.define(results, text)

    def body(self, num_inputs, reads, num_loops):
        outer, self.lines = self.lines, []
        arguments = [self.name() for _ in range(num_inputs + len(reads))]
        terms = [name for name in arguments[:num_inputs] if self.chance(0.92)]
        if num_loops and self.chance(0.3):
            index = self.emit(f"linalg.index {self.random.randrange(num_loops)} : index")
            terms.append(self.emit(f"arith.index_cast {index} : index to i32"))
        if self.has_effects and self.chance(0.4):
            terms.append(self.emit("memref.load %m[] : memref<i32>"))
        elif self.has_effects and self.chance(0.4):
            self.emit("memref.atomic_rmw addi %k1, %m[] : (i32, memref<i32>) -> i32")
        if not terms or self.chance(0.5):
            terms.append(f"%k{self.random.randrange(4)}")
        yielded = []
        for element, is_read in zip(arguments[num_inputs:], reads):
            value, *rest = terms
            for term in rest:
                kind = self.random.choice(["addi", "subi", "muli", "xori"])
                value = self.emit(f"arith.{kind} {value}, {term} : i32")
            yielded.append(self.emit(f"arith.addi {value}, {element} : i32") if is_read else value)
        self.lines.append(f"linalg.yield {listed(yielded)} : {listed(['i32'] * len(yielded))}")
        inner, self.lines = self.lines, outer
        return "\n    ".join([f"  ^bb0({listed(f'{a}: i32' for a in arguments)}):", *inner])
