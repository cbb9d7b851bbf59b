"""Random programs of structured ops on small integer arrays, with inputs to run them on."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Array:
    name: str
    shape: tuple[int, ...]
    type: str


class Program:
    """One function. Every op reads earlier results where their shapes allow."""

    def __init__(self, rng):
        self.rng = rng
        self.kind = rng.choice(["tensor"] * 3 + ["memref"])
        self.dynamic = rng.choice([0, 0, 0.5, 1])
        self.arguments, self.results, self.lines = [], [], []
        makers = [self.generic] * 6 + [self.matmul, self.convolution, self.transpose]
        if self.kind == "tensor":
            makers += [self.pad, self.slice, self.reshape]
        for _ in range(rng.randint(1, 4)):
            rng.choice(makers)()
        self.generic()

    @property
    def text(self):
        kept = [a for a in self.results[:-1] if hash(a.shape) % 3 == 0] + self.results[-1:]
        kept = kept if self.kind == "tensor" else []
        arguments = ", ".join(f"{a.name}: {a.type}" for a in self.arguments)
        header = f"func.func @f({arguments}) -> ({', '.join(a.type for a in kept)}) {{"
        return "\n".join([header, *self.lines, f"return {typed(kept) if kept else ''}", "}"])

    def run(self, function):
        """The results of the compiled function, then its arguments afterwards."""
        values = np.random.default_rng(0)
        inputs = [values.integers(1, 50, a.shape).astype(np.int32) for a in self.arguments]
        out = function(*inputs)
        results = [] if out is None else list(out) if isinstance(out, tuple) else [out]
        return [a.tolist() for a in results + (inputs if self.kind == "memref" else [])]

    def size(self):
        return self.rng.choice([1, 2, 3, 4, 4, 5, 6, 6, 7, 8])

    def type_of(self, shape, dynamic):
        sizes = ("?" if self.rng.random() < dynamic else size for size in shape)
        return f"{self.kind}<{''.join(f'{size}x' for size in sizes)}i32>"

    def argument(self, shape):
        name = f"%a{len(self.arguments)}"
        self.arguments.append(Array(name, tuple(shape), self.type_of(shape, self.dynamic)))
        return self.arguments[-1]

    def operand(self, shape, reuse=0.8):
        fitting = [a for a in self.arguments + self.results if a.shape == tuple(shape)]
        if fitting and self.rng.random() < reuse:
            return self.rng.choice(fitting[-2:])
        return self.argument(shape)

    def latest(self, rank=None):
        """The last result if it has this rank, so that ops form chains."""
        if self.results and rank in (None, len(self.results[-1].shape)):
            return self.results[-1]
        return self.argument([self.size() for _ in range(rank or self.rng.randint(1, 3))])

    def destination(self, shape):
        start = self.operand(shape, reuse=0.5)
        if self.rng.random() < 0.6:
            return start
        seven = self.define("arith.constant 7 : i32", (), "i32").name
        return self.structured(f"linalg.fill ins({seven} : i32) outs({typed([start])})", [start])[0]

    def define(self, text, shape, type):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return Array(f"%v{len(self.lines) - 1}", tuple(shape), type)

    def structured(self, text, outputs, arrow=True):
        if self.kind == "memref":
            self.lines.append(text)
            return outputs
        made = [Array(f"%v{len(self.lines)}_{n}x", o.shape, o.type) for n, o in enumerate(outputs)]
        types = f" -> ({', '.join(a.type for a in made)})" if arrow else ""
        self.lines.append(f"{', '.join(a.name for a in made)} = {text}{types}")
        return made

    def named(self, name, inputs, shape):
        output = self.destination(shape)
        text = f"linalg.{name} ins({typed(inputs)}) outs({typed([output])})"
        self.results += self.structured(text, [output])

    def matmul(self):
        left, columns = self.latest(2), self.size()
        right = self.operand([left.shape[1], columns])
        self.named("matmul", [left, right], [left.shape[0], columns])

    def convolution(self):
        image = self.latest(2)
        window = [self.rng.randint(1, size) for size in image.shape]
        shape = [size - width + 1 for size, width in zip(image.shape, window, strict=True)]
        self.named("conv_2d", [image, self.operand(window)], shape)

    def transpose(self):
        source = self.latest(2)
        target = self.argument(source.shape[::-1])
        sizes = source.type[7:].split("x")
        target = self.arguments[-1] = Array(
            target.name, target.shape, f"{self.kind}<{sizes[1]}x{sizes[0]}xi32>"
        )
        text = f"linalg.transpose ins({typed([source])}) outs({typed([target])})"
        self.results += self.structured(f"{text} permutation = [1, 0]", [target], arrow=False)

    def pad(self):
        source = self.latest()
        low, high = ([self.rng.randint(0, 3) for _ in source.shape] for _ in range(2))
        shape = [sum(sizes) for sizes in zip(low, source.shape, high, strict=True)]
        sizes = zip(source.type[7:].split("x"), shape, strict=False)
        type = f"tensor<{''.join('?x' if s == '?' else f'{n}x' for s, n in sizes)}i32>"
        indices = ", ".join(f"%i{axis}: index" for axis in range(len(shape)))
        body = f"^bb0({indices}): %p = arith.index_cast %i0 : index to i32 tensor.yield %p : i32"
        if shape:
            text = f"tensor.pad {source.name} low{low} high{high} {{ {body} }}"
            self.results.append(self.define(f"{text} : {source.type} to {type}", shape, type))

    def slice(self):
        source = self.latest()
        offsets = [self.rng.randrange(size) for size in source.shape]
        strides = [self.rng.randint(1, 2) for _ in source.shape]
        sizes = [len(range(*r)) for r in zip(offsets, source.shape, strides, strict=True)]
        shape = sizes if self.rng.random() < 0.5 else [size for size in sizes if size != 1]
        type = self.type_of(shape, 0)
        text = f"tensor.extract_slice {source.name}{offsets}{sizes}{strides}"
        self.results.append(self.define(f"{text} : {source.type} to {type}", shape, type))

    def reshape(self):
        source = self.latest()
        static = self.type_of(source.shape, 0)
        name = self.define(f"tensor.cast {source.name} : {source.type} to {static}", (), "").name
        match source.shape:
            case [size] if size % 2 == 0:
                shape = [size // 2, 2]
                text = f"tensor.expand_shape {name} [[0, 1]] output_shape {shape}"
            case [rows, columns]:
                shape, text = [rows * columns], f"tensor.collapse_shape {name} [[0, 1]]"
            case _:
                return
        type = self.type_of(shape, 0)
        self.results.append(self.define(f"{text} : {static} into {type}", shape, type))

    def index(self, loop, extents):
        """An index expression in `loop`, and the size of the axis that it needs."""
        n, other = extents[loop], self.rng.randrange(len(extents))
        unusual = [
            (f"d{loop} + 2", n + 2),
            (f"{n - 1} - d{loop}", n),
            (f"d{loop} * 2", 2 * n - 1),
            (f"d{loop} + d{other}", n + extents[other] - 1),
            (f"d{loop} * 3 - d{other} + {extents[other] - 1}", 3 * n + extents[other] - 3),
            (f"d{loop} mod 3", 3),
            (f"d{loop} floordiv 2", (n + 1) // 2),
            (f"d{other}", extents[other]),
        ]
        return self.rng.choice(unusual) if self.rng.random() < 0.2 else (f"d{loop}", n)

    def generic(self):
        rng, first = self.rng, self.latest()
        extents = [*first.shape, *(self.size() for _ in range(len(first.shape), rng.randint(1, 3)))]
        loops = range(len(extents))
        inputs, maps = [first], [[f"d{loop}" for loop in range(len(first.shape))]]
        if len(extents) > len(first.shape):
            inputs.append(self.operand(extents))
            maps.append([f"d{loop}" for loop in loops])
        kept = [loop for loop in loops if rng.random() < 0.75]
        outputs = []
        for is_input in [True] * rng.randint(0, 2) + [False] * rng.choice([1, 1, 1, 2]):
            pool = list(loops) if is_input or outputs else kept
            count = rng.randint(0, len(pool)) if is_input or outputs else len(pool)
            axes = [self.index(loop, extents) for loop in rng.sample(pool, count)]
            shape = [size for _, size in axes]
            maps.append([index for index, _ in axes])
            if is_input:
                inputs.append(self.operand(shape))
            else:
                outputs.append(self.destination(shape))
        written = [" ".join(map) for map in maps[len(inputs) :]]
        iterators = [
            '"parallel"' if all(f"d{loop}" in map for map in written) else '"reduction"'
            for loop in loops
        ]
        dims = ", ".join(f"d{loop}" for loop in loops)
        maps = ", ".join(f"affine_map<({dims}) -> ({', '.join(map)})>" for map in maps)
        text = (
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{', '.join(iterators)}]}}"
            f" ins({typed(inputs)}) outs({typed(outputs)}) {{\n"
            f"{self.body(len(inputs), len(outputs), len(extents))}\n}}"
        )
        self.results += self.structured(text, outputs)

    def body(self, inputs, outputs, loops):
        rng = self.rng
        elements = [f"%x{n}" for n in range(inputs)] + [f"%o{n}" for n in range(outputs)]
        lines = [f"^bb0({', '.join(f'{element}: i32' for element in elements)}):"]

        def emit(text):
            lines.append(f"%t{len(lines)} = {text}")
            return f"%t{len(lines) - 1}"

        def binary(name, a, b):
            return emit(f"arith.{name} {a}, {b} : i32")

        value, yielded = "%x0", []
        for n in range(1, inputs):
            value = binary(rng.choice(["addi", "muli", "xori"]), value, f"%x{n}")
        if rng.random() < 0.4:
            index = emit(f"linalg.index {rng.randrange(loops)} : index")
            value = binary("muli", value, emit(f"arith.index_cast {index} : index to i32"))
        for old in elements[inputs:]:
            match rng.choice(["add", "add", "add", "overwrite", "ordered", "scan"]):
                case "add":
                    yielded.append(binary(rng.choice(["addi", "subi", "maxsi"]), old, value))
                case "overwrite":
                    yielded.append(value)
                case "ordered":
                    yielded.append(binary("subi", value, binary("addi", old, old)))
                case _:
                    value = binary("addi", old, value)
                    yielded.append(value)
        return "\n".join(
            [*lines, f"linalg.yield {', '.join(yielded)} : {', '.join(['i32'] * outputs)}"]
        )


def typed(arrays):
    return f"{', '.join(a.name for a in arrays)} : {', '.join(a.type for a in arrays)}"
