"""Seeded programs of affine nests that stay in bounds and read no uninitialised memory."""

import random
from dataclasses import dataclass
from itertools import count

SIZE = 8
SYMBOLS = {"%n": 5, "%m": 7}
"""The values that they have in a run. The pass sees them come from an argument."""

HELPERS = {
    "@pure": """
func.func private @pure(%x: T) -> T {
  %y = ADD %x, %x : T
  return %y : T
}
""",
    "@bump_global": """
func.func private @bump_global() {
  %g = memref.get_global @g : ROW
  %x = affine.load %g[2] : ROW
  %y = func.call @pure(%x) : (T) -> T
  affine.store %y, %g[5] : ROW
  return
}
""",
    "@smooth": """
func.func private @smooth(%a: ROW, %b: ROW) {
  affine.for %i = 0 to 7 {
    %x = affine.load %a[%i + 1] : ROW
    affine.store %x, %a[%i] : ROW
  }
  affine.for %i = 0 to 7 {
    %x = affine.load %a[%i] : ROW
    %y = affine.load %b[%i + 1] : ROW
    %z = ADD %x, %y : T
    affine.store %z, %b[%i + 1] : ROW
  }
  return
}
""",
}


@dataclass(frozen=True)
class Buffer:
    name: str
    shape: tuple[int, ...]
    type: str
    is_plain: bool = True


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.element = self.random.choice(["i32", "f32"])
        self.suffix = self.element[0]
        self.lines, self.buffers, self.scalars, self.recent = [], [], ["%seed"], []
        self.numbers = count()
        self.wildness = self.random.choice([0.3, 1, 1, 2])

    def chance(self, p):
        return self.random.random() < p * self.wildness

    def define(self, text):
        name = f"%v{next(self.numbers)}"
        self.lines.append(f"{name} = {text}")
        return name

    def type(self, shape, layout=""):
        return f"memref<{''.join(f'{n}x' for n in shape)}{self.element}{layout}>"

    def buffer(self, name, shape):
        self.buffers.append(Buffer(name, shape, self.type(shape)))
        return self.buffers[-1]

    def pick(self):
        """Mostly a buffer in recent use, so that nests have reason to fuse."""
        use_recent = self.recent and self.random.random() < 0.6
        self.recent.append(self.random.choice(self.recent[-3:] if use_recent else self.buffers))
        return self.recent[-1]

    def subscript(self, extent, counters, preferred):
        if not counters or self.chance(0.04):
            return str(self.random.randrange(extent))
        i = self.random.choice(list(counters)) if self.chance(0.15) else preferred
        j = self.random.choice(list(counters))
        (low, high), (other_low, other_high) = counters[i], counters[j]
        shift = self.random.choice([-2, -1, 1, 2])
        forms = [(i, low, high)] * 3 + [(f"{i} + {shift}", low + shift, high + shift)] * 2
        if self.chance(0.2):
            forms = [
                (f"{extent - 1} - {i}", extent - 1 - high, extent - 1 - low),
                (f"{i} * 2", 2 * low, 2 * high),
                (f"{i} floordiv 2", low // 2, high // 2),
                (f"{i} mod 3", 0, 2),
                (f"{i} + {j}", low + other_low, high + other_high),
                (f"{i} * 4 + {j}", 4 * low + other_low, 4 * high + other_high),
                (f"{i} + symbol(%n) - 5", low, high),
            ]
        fitting = [text for text, least, most in forms if least >= 0 and most < extent]
        return self.random.choice(fitting or [f"{i} mod {extent}"])

    def place(self, buffer, counters):
        names = (list(counters)[-len(buffer.shape) :] or [None]) * 2
        if len(counters) > len(buffer.shape) and self.random.random() < 0.5:
            names = list(counters)[-len(buffer.shape) - 1 :]
        subscripts = (self.subscript(n, counters, i) for n, i in zip(buffer.shape, names))
        return f"{buffer.name}[{', '.join(subscripts)}] : {buffer.type}"

    def mix(self, a, b):
        """A function that tells its operands, and the order of its uses, apart."""
        scaled = self.define(f"arith.mul{self.suffix} {a}, %factor : {self.element}")
        return self.define(f"arith.add{self.suffix} {scaled}, {b} : {self.element}")

    def read(self, counters):
        buffer = self.pick()
        if counters and buffer.shape == (SIZE,) and self.chance(0.04):
            at = self.define(f"arith.subi %last, {self.random.choice(list(counters))} : index")
            return self.define(f"memref.load {buffer.name}[{at}] : {buffer.type}")
        if counters and self.element == "i32" and self.chance(0.05):
            counter = self.random.choice(list(counters))
            return self.define(f"arith.index_cast {counter} : index to i32")
        if self.chance(0.06):
            return self.random.choice(self.scalars)
        return self.define(f"affine.load {self.place(buffer, counters)}")

    def statement(self, counters):
        value = self.read(counters)
        for _ in range(self.random.randrange(3)):
            value = self.mix(value, self.read(counters))
        if self.chance(0.04):
            value = self.define(f"func.call @pure({value}) : ({self.element}) -> {self.element}")
        if self.chance(0.02):
            self.call()
        place = self.place(self.pick(), counters)
        if self.random.random() < 0.3:
            value = self.mix(self.define(f"affine.load {place}"), value)
        self.lines.append(f"affine.store {value}, {place}")
        return value

    def call(self):
        rows = [b for b in self.buffers if b.shape == (SIZE,) and b.is_plain]
        a, b = self.random.choices(rows, k=2)
        self.lines.append(
            self.random.choice(
                [
                    "func.call @bump_global() : () -> ()",
                    f"func.call @smooth({a.name}, {b.name}) : ({a.type}, {b.type}) -> ()",
                    f"memref.copy {a.name}, {b.name} : {a.type} to {b.type}",
                ]
            )
        )

    def header(self, counters):
        """The text of a loop's counter and bounds, and the range of the counter."""
        low, high = self.random.choice([(0, SIZE), (0, SIZE), (1, SIZE - 1), (2, SIZE - 2)])
        if self.chance(0.15):
            low, high = self.random.choice([(0, 2), (0, 4), (0, 1), (3, 3), (4, 8), (0, 7)])
        lower, upper = str(low), str(high)
        if self.chance(0.1):
            upper = self.random.choice(list(SYMBOLS))
            high = SYMBOLS[upper]
        elif counters and self.chance(0.15):
            outer = self.random.choice(list(counters))
            if self.random.random() < 0.5:
                lower = f"max affine_map<(i) -> (i, {low})>({outer})"
            else:
                upper = f"min affine_map<(i) -> (i + 1, {high})>({outer})"
        step = f" step {self.random.choice([2, 3])}" if self.chance(0.08) else ""
        name = f"%i{next(self.numbers)}"
        return f"{name} = {lower} to {upper}{step}", {**counters, name: (low, max(low, high - 1))}

    def guarded(self, counters, fill):
        i, j = self.random.choices(list(counters), k=2)
        test = self.random.choice(["i - 3 >= 0", "i - j >= 0", "i mod 2 == 0", "n - i - 2 >= 0"])
        self.lines.append(f"affine.if affine_set<(i, j)[n] : ({test})>({i}, {j})[%n] {{")
        self.scoped(fill)
        if self.random.random() < 0.3:
            self.lines.append("} else {")
            self.scoped(fill)
        self.lines.append("}")

    def scoped(self, fill):
        buffers, scalars = len(self.buffers), len(self.scalars)
        fill()
        del self.buffers[buffers:], self.scalars[scalars:]
        self.recent = [buffer for buffer in self.recent if buffer in self.buffers]

    def reduction(self, counters):
        header, inner = self.header(counters)
        carried = f"%c{next(self.numbers)}"
        init = self.random.choice(self.scalars)
        result = self.define(
            f"affine.for {header} iter_args({carried} = {init}) -> ({self.element}) {{"
        )
        value = self.mix(carried, self.read(inner))
        if self.random.random() < 0.4:
            self.lines.append(f"affine.store {value}, {self.place(self.pick(), inner)}")
        self.lines += [f"affine.yield {value} : {self.element}", "}"]
        self.scalars.append(result)
        if self.random.random() < 0.7:
            self.lines.append(f"affine.store {result}, {self.place(self.pick(), counters)}")

    def nest(self, counters, depth):
        if counters and self.chance(0.08):
            return self.guarded(counters, lambda: self.nest(counters, depth))
        if not depth:
            return self.statement(counters)
        if depth == 1 and self.chance(0.12):
            return self.reduction(counters)
        header, inner = self.header(counters)
        self.lines.append(f"affine.for {header} {{")
        for _ in range(1 + self.chance(0.15)):
            self.scoped(lambda: self.nest(inner, max(0, depth - 1 - self.chance(0.1))))
        self.lines.append("}")

    def temporary(self, counters):
        """A new buffer, and a nest that defines all of it."""
        shape = (SIZE,) * self.random.choice([1, 2])
        name = self.define(
            f"memref.{self.random.choice(['alloc', 'alloca'])}() : {self.type(shape)}"
        )
        own = {f"%i{next(self.numbers)}": (0, SIZE - 1) for _ in shape}
        self.lines += [f"affine.for {i} = 0 to {SIZE} {{" for i in own]
        value = self.mix(self.read(counters | own), self.read(counters | own))
        subscripts = self.random.sample(list(own), len(own)) if self.chance(0.3) else own
        self.lines.append(
            f"affine.store {value}, {name}[{', '.join(subscripts)}] : {self.type(shape)}"
        )
        self.lines += ["}"] * len(own)
        self.recent += [self.buffer(name, shape)] * 2

    def view(self):
        source = self.random.choice([b for b in self.buffers if b.is_plain and b.shape])
        at, of = self.random.randrange(3), source.name
        if source.shape == (SIZE,):
            forms = [
                (f"subview {of}[{at}] [6] [1]", (6,), f"[1], offset: {at}"),
                (f"subview {of}[1] [4] [2]", (4,), "[2], offset: 1"),
                (f"expand_shape {of} [[0, 1]] output_shape [2, 4]", (2, 4), ""),
                (f"reinterpret_cast {of} to offset: [0], sizes: [4, 4], strides: [1, 1]", (4, 4), "[1, 1]"),
            ]  # fmt: skip
        else:
            forms = [
                (f"subview {of}[{at}, 0] [1, 8] [1, 1]", (8,), f"[1], offset: {8 * at}"),
                (f"subview {of}[0, {at}] [8, 1] [1, 1]", (8,), f"[8], offset: {at}"),
                (f"transpose {of} (i, j) -> (j, i)", (8, 8), "[1, 8]"),
                (f"collapse_shape {of} [[0, 1]]", (64,), ""),
            ]
        op, shape, strides = self.random.choice(forms)
        type = self.type(shape, strides and f", strided<{strides}>")
        name = self.define(f"memref.{op} : {source.type} {'to' if strides else 'into'} {type}")
        self.buffers.append(Buffer(name, shape, type, is_plain=False))
        self.recent += [source, self.buffers[-1]]

    def sequence(self, counters):
        depth = self.random.choice([1, 1, 2, 2, 2, 3]) - len(counters)
        for _ in range(self.random.randint(2, 4)):
            if self.chance(0.15):
                self.view()
            if self.chance(0.1):
                self.random.choice([self.call, lambda: self.statement(counters)])()
            if self.random.random() < 0.3:
                self.temporary(counters)
            self.nest(counters, max(1, depth - self.chance(0.15)))

    def text(self):
        element, row = self.element, self.type((SIZE,))
        shapes = [(SIZE,), (SIZE,), (SIZE, SIZE), (SIZE, SIZE), ()]
        arguments = [self.buffer(f"%{name}", shape) for name, shape in zip("ABCDS", shapes)]
        self.buffer("%G", (SIZE,))
        if self.chance(0.2):
            self.lines.append("affine.for %t = 0 to 3 {")
            self.scoped(lambda: self.sequence({"%t": (0, 2)}))
            self.lines.append("}")
        else:
            self.sequence({})
        factor, one = ("3", "1") if element == "i32" else ("-0.7", "1.0")
        body = "\n".join(self.lines)
        helpers = [
            text.replace("ROW", row).replace("ADD", f"arith.add{self.suffix}").replace("T", element)
            for name, text in HELPERS.items()
            if name in body or (name == "@pure" and "@bump_global" in body)
        ]
        return f"""
memref.global "private" @g : {row} = dense<{one}>
{"".join(helpers)}
func.func @entry({", ".join(f"{b.name}: {b.type}" for b in arguments)}, %out: {row}, %twelve: index, %seed: {element}) {{
%factor = arith.constant {factor} : {element}
%last = arith.constant {SIZE - 1} : index
%five = arith.constant 5 : index
%n = arith.subi %twelve, %last : index
%m = arith.subi %twelve, %five : index
%G = memref.get_global @g : {row}
{body}
memref.copy %G, %out : {row} to {row}
return
}}"""
