"""Random programs that are full of things to simplify, and never fail on `arguments()`."""

import random
from contextlib import contextmanager
from math import prod
from typing import NamedTuple

import numpy as np

MAX_SIZE = 6
INTEGERS = {"i1": 1, "i8": 8, "i32": 32, "i64": 64, "index": 64}
FLOATS = ("f16", "bf16", "f32", "f64")
TOTAL = ["addi", "subi", "muli", "andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui"]
DIVISIONS = ["divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui"]
FLOAT_OPS = ["addf", "subf", "mulf", "divf", "remf", "maximumf", "minimumf"]
PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
FLOAT_PREDICATES = ["oeq", "ogt", "ole", "one", "ord", "ueq", "ult", "uge", "une", "uno"]


def listed(items):
    return ", ".join("?" if item is None else str(item) for item in items)


class Scalar(NamedTuple):
    name: str
    type: str
    most: int | None = None
    """For an index that is known to lie from 0 to this."""


class Shaped(NamedTuple):
    name: str
    shape: tuple
    declared: tuple
    layout: tuple | None = None
    """The strides and then the offset that the type of a memref gives. None for a tensor."""

    @property
    def dialect(self):
        return "tensor" if self.layout is None else "memref"

    @property
    def type(self):
        sizes = "".join("?x" if size is None else f"{size}x" for size in self.declared)
        if self.layout is None or self.layout == row_major(self.declared):
            return f"{self.dialect}<{sizes}i32>"
        *strides, offset = self.layout
        return f"memref<{sizes}i32, strided<[{listed(strides)}], offset: {listed([offset])}>>"


def times(a, b):
    return a * b if isinstance(a, int) and isinstance(b, int) else None


def row_major(declared):
    strides = [1]
    for size in reversed(declared[1:]):
        strides.insert(0, times(strides[0], size))
    return (*strides[: len(declared)], 0)


class Program:
    """`statements` names the methods that may be drawn."""

    def __init__(self, seed, statements):
        self.rng, self.statements = random.Random(seed), statements
        self.lines, self.count, self.depth = [], 0, 0
        self.parameters = [Scalar(f"%n{n}", "index", n) for n in range(MAX_SIZE + 1)]
        self.parameters += [Scalar(f"%{type}", type) for type in (*INTEGERS, "f32", "f64")]
        self.parameters += [
            Shaped("%t", (6, 4), (6, 4)),
            Shaped("%u", (4, 6), (None, None)),
            Shaped("%m", (6, 4), (6, 4), row_major((6, 4))),
            Shaped("%k", (4, 6), (None, 6), row_major((None, 6))),
        ]
        self.values = list(self.parameters)
        self.block(14)
        made = [v for v in self.values[len(self.parameters) :] if v.type[:6] != "memref"]
        results = [v for v in made if self.rng.random() < 0.5] + made[-1:]
        types = listed(v.type for v in results)
        self.text = "\n".join(
            [
                f"func.func @f({listed(f'{v.name}: {v.type}' for v in self.parameters)}) -> ({types}) {{",
                *self.lines,
                f"return {listed(v.name for v in results)} {': ' + types if results else ''}\n}}",
            ]
        )

    def arguments(self, seed):
        rng = random.Random(seed)

        def argument(value):
            if isinstance(value, Shaped):
                numbers = [rng.randint(-99, 99) for _ in range(prod(value.shape))]
                return np.array(numbers, np.int32).reshape(value.shape)
            if value.most is not None:
                return value.most
            if value.type in FLOATS:
                return rng.choice([0.0, -0.0, 1.5, -7.25, np.inf])
            return self.integer(value.type, rng) if value.type != "i1" else rng.random() < 0.5

        return [*map(argument, self.parameters)]

    def integer(self, type, rng=None):
        rng, half = rng or self.rng, 2 ** (INTEGERS[type] - 1)
        edges = [-half, half - 1, half - 2, half // 2, rng.randrange(-half, half)]
        return max(-half, min(half - 1, rng.choice([0, 1, -1, 2, 3, -5, 8] * 2 + edges)))

    def fresh(self):
        self.count += 1
        return f"%v{self.count}"

    def emit(self, text, value=None):
        """Add an op, and offer its result to later ones if `value` describes it."""
        self.lines.append(f"{(name := self.fresh())} = {text}")
        if value is None:
            return name
        self.values.append(value._replace(name=name))
        return self.values[-1]

    def block(self, length):
        for _ in range(self.rng.randint(length // 2, length)):
            getattr(self, self.rng.choice(self.statements))()

    @contextmanager
    def region(self, opening, *arguments):
        self.lines.append(opening)
        before = len(self.values)
        self.values += arguments
        self.depth += 1
        self.block(4 if self.depth < 3 else 0)
        yield
        self.depth -= 1
        del self.values[before:]
        self.lines.append("}")

    def recent(self, wanted):
        found = [value for value in self.values if wanted(value)]
        return found[-1 - min(int(self.rng.expovariate(0.6)), len(found) - 1)] if found else None

    # Scalars

    def constant(self, number, type="index"):
        return self.emit(f"arith.constant {number} : {type}")

    def scalar(self, type):
        if (value := self.recent(lambda v: v.type == type)) and self.rng.random() < 0.6:
            return value.name
        if type in FLOATS:
            numbers = ["0.0", "-0.0", "1.0", "-2.5", "0.1", "60000.0", "1.0e-7", "3.0"]
            return self.constant(self.rng.choice(numbers), type)
        return self.constant(self.integer(type), type)

    def integer_op(self):
        type, name = self.rng.choice([*INTEGERS][1:]), self.rng.choice(TOTAL * 3 + DIVISIONS)
        right = self.scalar(type) if name in TOTAL else self.constant(self.rng.randint(1, 9), type)
        if self.rng.random() < 0.1:
            name = self.rng.choice(["shli", "shrsi", "shrui"])
            right = self.constant(self.rng.randint(0, 7), type)
        self.emit(f"arith.{name} {self.scalar(type)}, {right} : {type}", Scalar("", type))

    def float_op(self):
        type, name = self.rng.choice(FLOATS), self.rng.choice(FLOAT_OPS)
        text = f"arith.{name} {self.scalar(type)}, {self.scalar(type)} : {type}"
        self.emit(text, Scalar("", type))

    def comparison(self):
        type = self.rng.choice([*INTEGERS, "f32"])
        kind = "cmpf" if type in FLOATS else "cmpi"
        predicate = self.rng.choice(FLOAT_PREDICATES if type in FLOATS else PREDICATES)
        text = f"arith.{kind} {predicate}, {self.scalar(type)}, {self.scalar(type)} : {type}"
        self.emit(text, Scalar("", "i1"))

    def select(self):
        type = self.rng.choice([*INTEGERS, "f32"])
        operands = listed(map(self.scalar, ["i1", type, type]))
        self.emit(f"arith.select {operands} : {type}", Scalar("", type))

    def conversion(self):
        narrow, wide = sorted(self.rng.sample([*INTEGERS][:-1], 2), key=INTEGERS.get)
        name, source, target = self.rng.choice(
            [
                ("extsi", narrow, wide),
                ("extui", narrow, wide),
                ("trunci", wide, narrow),
                ("index_cast", narrow, "index"),
                ("index_castui", narrow, "index"),
                ("index_cast", "index", wide),
                ("sitofp", wide, self.rng.choice(["f32", "f64"])),
                ("uitofp", narrow, "f32"),
                ("extf", self.rng.choice(FLOATS[:3]), "f64"),
                ("truncf", "f32", self.rng.choice(FLOATS[:2])),
            ]
        )
        self.emit(f"arith.{name} {self.scalar(source)} : {source} to {target}", Scalar("", target))

    def expression(self, depth=2):
        if not depth or self.rng.random() < 0.2:
            return self.rng.choice(["a", "b", "a", "b", str(self.rng.randint(-3, 9))])
        left, by = self.expression(depth - 1), self.rng.choice([1, 2, 3, 4, 8])
        kind = self.rng.choice(["+", "+", "-", "*", "*", "mod", "floordiv", "ceildiv"])
        return f"({left} {kind} {self.expression(depth - 1) if kind in '+-' else by})"

    def affine_op(self):
        kind = self.rng.choice(["apply", "apply", "min", "max"])
        results = listed(self.expression() for _ in range(1 if kind == "apply" else 2))
        operands = listed([self.scalar("index"), self.scalar("index")])
        text = f"affine.{kind} affine_map<(a, b) -> ({results})>({operands})"
        self.emit(text, Scalar("", "index"))

    def digits(self):
        name, basis = self.fresh(), listed(self.size(self.rng.randint(1, 5)) for _ in range(2))
        self.lines.append(
            f"{name}:2 = affine.delinearize_index {self.scalar('index')} into ({basis}) : index, index"
        )
        self.values += [Scalar(f"{name}#{n}", "index") for n in range(2)]
        digits = listed(self.rng.choice([f"{name}#{n}", self.scalar("index")]) for n in range(2))
        self.emit(f"affine.linearize_index [{digits}] by ({basis}) : index", Scalar("", "index"))

    # Sizes and offsets

    def index(self, number):
        """A value that holds a size, in one of the ways in which tiling leaves it."""
        has_size = self.recent(lambda v: isinstance(v, Shaped) and number in v.shape)
        way = self.rng.randrange(5)
        if way == 0 and has_size:
            axis = self.constant(has_size.shape.index(number))
            return self.emit(f"{has_size.dialect}.dim {has_size.name}, {axis} : {has_size.type}")
        if way == 1:
            larger = self.constant(number + self.rng.randint(0, 2))
            return self.emit(f"affine.min affine_map<(a) -> (a, {number})>({larger})")
        return f"%n{number}" if way == 2 and number <= MAX_SIZE else self.constant(number)

    def size(self, number):
        return number if self.rng.random() < 0.5 else self.index(number)

    def offset(self, most):
        counter = self.recent(lambda v: isinstance(v, Scalar) and 0 < (v.most or 0) <= most)
        if counter and self.rng.random() < 0.4:
            return counter.name
        return self.size(self.rng.choice([0, self.rng.randint(0, most)]))

    def indices(self, shaped):
        offsets = (self.offset(size - 1) for size in shaped.shape)
        return listed(self.constant(n) if isinstance(n, int) else n for n in offsets)

    # Tensors and memrefs

    def shaped(self, dialect=None):
        dialect = dialect or self.rng.choice(["tensor", "memref"])
        return self.recent(lambda v: isinstance(v, Shaped) and v.dialect == dialect)

    def blurred(self, shape):
        return tuple(self.rng.choice([size, None]) for size in shape)

    def cast(self, value=None, declared=None):
        value = value or self.shaped()
        declared = self.blurred(value.shape) if declared is None else declared
        layout = value.layout and tuple(self.rng.choice([n, n, None]) for n in value.layout)
        result = value._replace(declared=declared, layout=layout)
        if result.layout == row_major(declared) != value.layout:
            return value
        return self.emit(
            f"{value.dialect}.cast {value.name} : {value.type} to {result.type}", result
        )

    def filled(self, shape, dialect="tensor"):
        """A new value of this shape, or a recent one."""
        like = self.recent(
            lambda v: isinstance(v, Shaped) and (v.shape, v.dialect) == (shape, dialect)
        )
        if like and self.rng.random() < 0.7:
            return like
        declared = self.blurred(shape)
        sizes = listed(self.index(size) for size, known in zip(shape, declared) if known is None)
        value = Shaped("", shape, declared, None if dialect == "tensor" else row_major(declared))
        name = self.emit(
            f"{'memref.alloc' if value.layout else 'tensor.empty'}({sizes}) : {value.type}"
        )
        fill = f"linalg.fill ins({self.scalar('i32')} : i32) outs({name} : {value.type})"
        if value.layout is None:
            return self.emit(f"{fill} -> {value.type}", value)
        self.lines.append(fill)
        self.values.append(value._replace(name=name))
        return self.values[-1]

    def box(self, whole):
        """A slice as text, and the type of what it selects."""
        offsets, sizes, strides, shape, layout = [], [], [], [], []
        start = whole.layout and whole.layout[-1]
        for axis, extent in enumerate(whole.shape):
            count = self.rng.choice([extent, 1, self.rng.randint(1, extent)])
            stride = self.rng.choice([1, 1, 2]) if 2 * count <= extent else 1
            offsets.append(self.offset(extent - 1 - (count - 1) * stride))
            sizes.append(self.size(count))
            strides.append(stride if self.rng.random() < 0.8 else self.index(stride))
            if whole.layout and offsets[-1] != 0:
                step = times(offsets[-1], whole.layout[axis])
                start = None if None in (start, step) else start + step
            if sizes[-1] != 1 or self.rng.random() < 0.6:
                shape.append((count, times(sizes[-1], 1)))
                layout.append(whole.layout and times(strides[-1], whole.layout[axis]))
        part = Shaped("", *(tuple(side[n] for side in shape) for n in range(2)))
        text = " ".join(f"[{listed(entries)}]" for entries in (offsets, sizes, strides))
        return text, part._replace(layout=whole.layout and (*layout, start))

    def slice(self, whole=None, box=None):
        whole = whole or self.shaped()
        text, part = box or self.box(whole)
        name = "memref.subview" if whole.layout else "tensor.extract_slice"
        return self.emit(f"{name} {whole.name}{text} : {whole.type} to {part.type}", part)

    def inserted(self, whole, box):
        """`%part into %whole[...] : ...`, where the part is often an update of the same slice."""
        text, part = box
        source = self.slice(whole, box) if self.rng.random() < 0.5 else self.filled(part.shape)
        source = self.elementwise(source) if self.rng.random() < 0.5 else source
        source = source if source.type == part.type else self.cast(source, part.declared)
        return f"{source.name} into {whole.name}{text} : {part.type} into {whole.type}"

    def insert(self, whole=None):
        whole = whole or self.shaped("tensor")
        box = self.box(whole)
        for _ in range(self.rng.choice([1, 1, 2])):
            whole = self.emit(f"tensor.insert_slice {self.inserted(whole, box)}", whole)
        if self.rng.random() < 0.3:
            self.slice(whole, box)
        return whole

    def elementwise(self, output=None):
        output = output or self.shaped()
        input = self.filled(output.shape, output.dialect)
        input = input if output.layout is None else self.rng.choice([output, self.copied(input)])
        dims = listed(f"d{n}" for n in range(len(output.shape)))
        body = self.rng.choice(
            ["linalg.yield %in", "%sum = arith.addi %in, %out : i32 linalg.yield %sum"]
        )
        text = f"""linalg.generic {{indexing_maps = [{listed([f"affine_map<({dims}) -> ({dims})>"] * 2)}],
          iterator_types = [{listed(['"parallel"'] * len(output.shape))}]}}
          ins({input.name} : {input.type}) outs({output.name} : {output.type}) {{
          ^bb0(%in: i32, %out: i32): {body} : i32 }}"""
        if output.layout is None:
            return self.emit(f"{text} -> {output.type}", output)
        return self.lines.append(text)

    def copied(self, source):
        """A buffer that overlaps no other."""
        copy = Shaped("", source.shape, source.shape, row_major(source.shape))
        copy = self.emit(f"memref.alloca() : {copy.type}", copy)
        self.lines.append(f"memref.copy {source.name}, {copy.name} : {source.type} to {copy.type}")
        return copy

    def copy(self):
        target = self.shaped("memref")
        source = self.cast(target)
        source = self.rng.choice([source, self.copied(self.filled(target.shape, "memref"))])
        self.lines.append(
            f"memref.copy {source.name}, {target.name} : {source.type} to {target.type}"
        )

    def load(self):
        source = self.shaped()
        name = "memref.load" if source.layout else "tensor.extract"
        self.emit(
            f"{name} {source.name}[{self.indices(source)}] : {source.type}", Scalar("", "i32")
        )

    def store(self):
        target, number = self.shaped(), self.scalar("i32")
        element = f"{target.name}[{self.indices(target)}] : {target.type}"
        if target.layout is None:
            self.emit(f"tensor.insert {number} into {element}", target)
        else:
            old = self.emit(f"memref.load {element}")
            new = self.rng.choice([number, self.emit(f"arith.addi {old}, {number} : i32")])
            self.lines.append(f"memref.store {new}, {element}")

    def reshape(self):
        source = self.shaped("tensor")
        if len(source.shape) == 2:
            flat = Shaped("", (prod(source.shape),), (times(*source.declared),))
            text = f"tensor.collapse_shape {source.name} [[0, 1]] : {source.type} into {flat.type}"
            source = self.emit(text, flat)
        if len(source.shape) == 1 and self.rng.random() < 0.8:
            (count,) = source.shape
            rows = self.rng.choice([n for n in range(1, count + 1) if count % n == 0])
            shape = rows, count // rows
            sizes = [*map(self.size, shape)]
            result = Shaped("", shape, tuple(times(size, 1) for size in sizes))
            source = self.cast(source, (times(*sizes),))
            self.emit(
                f"tensor.expand_shape {source.name} [[0, 1]] output_shape [{listed(sizes)}]"
                f" : {source.type} into {result.type}",
                result,
            )

    def pad(self):
        source = self.shaped("tensor")
        amounts = [[self.rng.choice([0, 0, 1]) for _ in source.shape] for _ in range(2)]
        low, high = ([*map(self.size, side)] for side in amounts)
        parts = [*zip(low, source.declared, high)]
        declared = [sum(part) if all(isinstance(n, int) for n in part) else None for part in parts]
        result = Shaped("", tuple(map(sum, zip(*amounts, source.shape))), tuple(declared))
        if source.shape:
            self.emit(
                f"""tensor.pad {source.name} low[{listed(low)}] high[{listed(high)}] {{
                ^bb0({listed(f"%p{n}: index" for n in range(len(low)))}): tensor.yield %i32 : i32
                }} : {source.type} to {result.type}""",
                result,
            )

    # Control flow

    def carried(self):
        candidates = [self.recent(lambda v: v.type[:6] != "memref") for _ in range(3)]
        return [v if isinstance(v, Shaped) else v._replace(most=None) for v in candidates][
            : self.rng.randint(0, 3)
        ]

    def end(self, terminator, like):
        """Yield values of the same types and shapes: updated, unchanged, or from outside."""
        values = []
        for old in like:
            if isinstance(old, Scalar):
                values.append(self.rng.choice([old.name, *map(self.scalar, [old.type] * 2)]))
            else:
                new = self.rng.choice([self.insert, self.elementwise, lambda same: same])(old)
                values.append(new.name)
        types = listed(value.type for value in like)
        self.lines.append(f"{terminator} {listed(values)} {': ' + types if like else ''}")

    def results(self, like):
        """The start of an op with such results, and those results."""
        name = self.fresh()
        values = [value._replace(name=f"{name}#{n}") for n, value in enumerate(like)]
        return f"{name}:{len(like)} = " if like else "", values

    def loop(self):
        inits = self.carried()
        start, results = self.results(inits)
        arguments = [init._replace(name=self.fresh()) for init in inits]
        pairs = listed(f"{argument.name} = {init.name}" for argument, init in zip(arguments, inits))
        carried = f"iter_args({pairs}) -> ({listed(v.type for v in inits)})" if inits else ""
        lower, upper, step = (self.rng.randint(*ends) for ends in ((0, 2), (0, 5), (1, 3)))
        counter, kind = Scalar(self.fresh(), "index", upper - 1), self.rng.random()
        if kind < 0.25:
            header = f"affine.for {counter.name} = {lower} to {upper} step {step} {carried}"
        elif kind < 0.45:
            counter, sign = Scalar(counter.name, "i8"), self.rng.choice(["", "unsigned"])
            numbers = self.rng.choice([(100, 127, 10), (100, -106, 20), (-120, 110, 90), (1, 3, 1)])
            lower, upper, step = (self.constant(number, "i8") for number in numbers)
            if self.rng.random() < 0.5:
                upper = self.emit(f"arith.select %i1, {upper}, {lower} : i8")
            header = (
                f"scf.for {sign} {counter.name} = {lower} to {upper} step {step} {carried} : i8"
            )
        else:
            lower, upper, step = map(self.index, (lower, upper, step))
            header = f"scf.for {counter.name} = {lower} to {upper} step {step} {carried}"
        with self.region(f"{start}{header} {{", counter, *arguments):
            self.end(f"{header.partition('.')[0]}.yield", arguments)
        self.values += results

    def branch(self):
        like = self.carried()
        start, results = self.results(like)
        types = f"-> ({listed(value.type for value in like)})" if like else ""
        if self.rng.random() < 0.75:
            openings = [f"{start}scf.if {self.scalar('i1')} {types} {{", "else {"]
        else:
            types = types.replace("(", "").replace(")", "")
            number = self.rng.choice([self.scalar("index"), self.constant(2**32 + 1)])
            openings = [f"{start}scf.index_switch {number} {types} case 1 {{", "default {"]
        for opening in openings:
            with self.region(opening):
                self.end("scf.yield", like)
        self.values += results

    def forall(self):
        """Each iteration updates one element or one row. It writes no buffer."""
        init = self.recent(lambda v: isinstance(v, Shaped) and not v.layout and len(v.shape) == 2)
        start, results = self.results([init])
        output, row, column = init._replace(name=self.fresh()), self.fresh(), self.fresh()
        rows, columns = (self.rng.choice([1, size]) for size in init.shape)
        bounds = listed(map(self.size, (rows, columns)))
        self.lines.append(
            f"{start}scf.forall ({row}, {column}) in ({bounds})"
            f" shared_outs({output.name} = {init.name}) -> ({init.type}) {{"
        )
        before, width = len(self.values), init.shape[1] // columns
        size = self.size(width)
        part = Shaped("", (1, width), (1, times(size, 1)))
        insert = self.inserted(output, (f"[{row}, {column}] [1, {size}] [1, 1]", part))
        self.lines.append(f"scf.forall.in_parallel {{ tensor.parallel_insert_slice {insert} }} }}")
        self.values[before:] = results

    def parallel(self):
        start, results = self.results([Scalar("", "i32")])
        counters = [Scalar(self.fresh(), "index", 2) for _ in range(2)]
        names = listed(counter.name for counter in counters)
        uppers = [self.rng.randint(0, 3) for _ in counters]
        statements, self.statements = self.statements, ["integer_op", "affine_op", "load"]
        if self.rng.random() < 0.5:
            kind = self.rng.choice(["addi", "muli", "maxs", "mins", "maxu", "minu", "andi", "ori"])
            header = f'affine.parallel ({names}) = (0, 0) to ({listed(uppers)}) reduce ("{kind}")'
            end = "affine.yield {} : i32"
        else:
            zeros, uppers, steps = (listed(map(self.index, n)) for n in ([0, 0], uppers, [1, 2]))
            header = f"scf.parallel ({names}) = ({zeros}) to ({uppers}) step ({steps}) init (%i32)"
            end = """scf.reduce({} : i32) {{ ^bb0(%a: i32, %b: i32):
              %c = arith.addi %a, %b : i32 scf.reduce.return %c : i32 }}"""
        with self.region(f"{start}{header} -> i32 {{", *counters):
            term = self.emit(f"arith.index_cast {self.scalar('index')} : index to i32")
            self.lines.append(end.format(term))
        self.statements = statements
        self.values += results


CONTROL = ["loop", "loop", "branch"]
SCALAR = [
    *["integer_op", "affine_op"] * 4,
    *["float_op", "comparison", "select", "conversion"] * 2,
    *["digits", "parallel", "load", "store", *CONTROL],
]
SHAPED = [
    *["slice"] * 4,
    *["cast", "insert", "elementwise"] * 2,
    *["copy", "load", "store", "reshape", "pad", "forall", "integer_op", *CONTROL],
]
