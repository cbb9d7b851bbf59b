"""Programs made of the layers of neural networks, in the forms that exporters give them."""

import random
from math import prod
from typing import NamedTuple

EXTENT = 13
"""The size of each dynamic axis, which is written None."""

LETTERS = "abcdefghij"


class Tensor(NamedTuple):
    name: str
    shape: tuple
    element: str = "f32"

    @property
    def type(self):
        return f"tensor<{''.join(f'{size or chr(63)}x' for size in self.shape)}{self.element}>"

    @property
    def axes(self):
        return LETTERS[: len(self.shape)]


def listed(items):
    return ", ".join(map(str, items))


def clause(keyword, tensors):
    return f"{keyword}({listed(t.name for t in tensors)} : {listed(t.type for t in tensors)})"


class Network:
    """Each method adds a layer and gives its result. `text(results)` is the function `@entry`."""

    def __init__(self, element="f32", constants=False):
        self.element, self.constants = element, constants
        self.arguments, self.lines = [], ["%c0 = arith.constant 0 : index"]
        self.suffix = "i" if element[0] == "i" else "f"
        self.maximum = "arith.maxsi" if element[0] == "i" else "arith.maximumf"

    def text(self, *results):
        arguments = listed(f"{t.name}: {t.type}" for t in self.arguments)
        types = listed(t.type for t in results)
        body = "\n  ".join([*self.lines, f"return {listed(t.name for t in results)} : {types}"])
        return f"func.func @entry({arguments}) -> ({types}) {{\n  {body}\n}}\n"

    def emit(self, text, shape=None):
        name = f"%v{len(self.lines)}"
        result = Tensor(name, tuple(shape or ()), self.element)
        self.lines.append(f"{name} = {text.replace('$', result.type)}")
        return name if shape is None else result

    def argument(self, *shape):
        self.arguments.append(new := Tensor(f"%a{len(self.arguments)}", shape, self.element))
        if None in shape and not any(line.startswith("%n ") for line in self.lines):
            self.lines.append(f"%axis = arith.constant {shape.index(None)} : index")
            self.lines.append(f"%n = tensor.dim {new.name}, %axis : {new.type}")
        return new

    def weights(self, *shape):
        if not self.constants or None in shape:
            return self.argument(*shape)
        values = [self.number(n * 7 % 5 - 2) for n in range(prod(shape))]
        for size in reversed(shape):
            values = [f"[{listed(values[n : n + size])}]" for n in range(0, len(values), size)]
        return self.emit(f"arith.constant dense<{values[0]}> : $", shape)

    def number(self, value):
        return int(value) if self.suffix == "i" else float(value)

    def scalar(self, value):
        return self.emit(f"arith.constant {self.number(value)} : {self.element}")

    def empty(self, shape):
        return self.emit(f"tensor.empty({listed('%n' for size in shape if not size)}) : $", shape)

    def fill(self, shape, value=0):
        scalar, init = self.scalar(value), self.empty(shape)
        return self.emit(
            f"linalg.fill ins({scalar} : {self.element}) {clause('outs', [init])} -> $", shape
        )

    def generic(self, spec, inputs, init, *body):
        """`spec` is as for einsum. The body's ops see `%x0`, ... and `%old`, and the last is yielded."""
        operands = spec.replace("->", ";").split(";")
        loops = sorted(set(filter(str.isalpha, spec)))
        maps = [
            f"affine_map<({listed(loops)}) -> ({o if ',' in o else listed(o)})>" for o in operands
        ]
        kinds = ['"parallel"' if loop in operands[-1] else '"reduction"' for loop in loops]
        names = [*(f"%x{n}" for n in range(len(inputs))), "%old"]
        ops = "".join(f" %t{n} = {op} : {self.element}" for n, op in enumerate(body))
        return self.emit(
            f"linalg.generic {{indexing_maps = [{listed(maps)}], iterator_types = [{listed(kinds)}]}} "
            f"{clause('ins', inputs)} {clause('outs', [init])} "
            f"{{ ^bb0({listed(f'{name}: {self.element}' for name in names)}):{ops} "
            f"linalg.yield {f'%t{len(body) - 1}' if body else '%x0'} : {self.element} }} -> $",
            init.shape,
        )

    def product(self, spec, a, b, init):
        body = f"arith.mul{self.suffix} %x0, %x1", f"arith.add{self.suffix} %old, %t0"
        return self.generic(spec, [a, b], init, *body)

    def map(self, op, x, y=None, along=None):
        """`y` has the axes of `x` that `along` names, or all."""
        inputs, specs = (
            ([x], [x.axes]) if y is None else ([x, y], [x.axes, x.axes if along is None else along])
        )
        return self.generic(f"{';'.join(specs)}->{x.axes}", inputs, self.empty(x.shape), op)

    def add(self, x, y, along=None):
        return self.map(f"arith.add{self.suffix} %x0, %x1", x, y, along)

    def bias(self, x, axis=-1):
        return self.add(x, self.weights(x.shape[axis]), x.axes[axis])

    def relu(self, x):
        return self.map(f"{self.maximum} %x0, {self.scalar(0)}", x)

    def transpose(self, x, *order):
        init = self.empty([x.shape[axis] for axis in order])
        operands = f"{clause('ins', [x])} {clause('outs', [init])}"
        return self.emit(f"linalg.transpose {operands} permutation = {list(order)}", init.shape)

    def reduce(self, x, axis=-1, op=None, start=0):
        kept = x.axes.replace(x.axes[axis], "")
        init = self.fill([x.shape[LETTERS.index(letter)] for letter in kept], start)
        return self.generic(
            f"{x.axes}->{kept}", [x], init, f"{op or 'arith.add' + self.suffix} %x0, %old"
        )

    def centre(self, x, axis=-1, op=None):
        """The shape of a softmax and of a normalisation: a reduction, and its input once more."""
        kept = x.axes.replace(x.axes[axis], "")
        return self.map(f"arith.sub{self.suffix} %x0, %x1", x, self.reduce(x, axis, op), kept)

    def softmax(self, x, axis=-1):
        operands = f"{clause('ins', [x])} {clause('outs', [self.empty(x.shape)])}"
        return self.emit(
            f"linalg.softmax dimension({axis % len(x.shape)}) {operands} -> $", x.shape
        )

    def dense(self, x, width, transposed=False, init=None):
        *leading, depth = x.shape
        init = init or self.fill([*leading, width])
        if len(leading) != 1:
            w = self.weights(width, depth) if transposed else self.weights(depth, width)
            batch = x.axes[:-1]
            return self.product(f"{batch}z;{'yz' if transposed else 'zy'}->{batch}y", x, w, init)
        w = (
            self.transpose(self.weights(width, depth), 1, 0)
            if transposed
            else self.weights(depth, width)
        )
        return self.emit(
            f"linalg.matmul {clause('ins', [x, w])} {clause('outs', [init])} -> $", init.shape
        )

    def attention(self, q, k, v, normalize):
        batch = q.axes[:-2]
        scores = self.fill([*q.shape[:-1], k.shape[-2]])
        weights = normalize(self.product(f"{batch}xz;{batch}yz->{batch}xy", q, k, scores))
        init = self.fill([*q.shape[:-1], v.shape[-1]])
        return self.product(f"{batch}xz;{batch}zy->{batch}xy", weights, v, init)

    def pad(self, x, amounts):
        zero, shape = self.scalar(0), [size and size + 2 * n for size, n in zip(x.shape, amounts)]
        indices = listed(f"%i{axis}: index" for axis in x.axes)
        body = f"{{ ^bb0({indices}): tensor.yield {zero} : {self.element} }}"
        return self.emit(
            f"tensor.pad {x.name} low{amounts} high{amounts} {body} : {x.type} to $", shape
        )

    def window(self, name, x, size, stride=1, channels=None):
        """A convolution or a pooling, by the name of its op."""
        is_planar = "nchw" in name
        spatial = (2, 3) if is_planar else (1, 2)
        x = self.pad(x, [size // 2 * (axis in spatial) for axis in range(4)]) if size > 1 else x
        shape = [
            (n - size) // stride + 1 if axis in spatial else n for axis, n in enumerate(x.shape)
        ]
        depth = shape[axis := 1 if is_planar else 3]
        if "pooling" in name:
            w = self.empty([size, size])
        elif "depthwise" in name:
            w = self.weights(depth, size, size) if is_planar else self.weights(size, size, depth)
        else:
            shape[axis] = channels
            w = self.weights(
                *((channels, depth, size, size) if is_planar else (size, size, depth, channels))
            )
        attributes = (
            f"{{dilations = dense<1> : tensor<2xi64>, strides = dense<{stride}> : tensor<2xi64>}}"
        )
        operands = f"{clause('ins', [x, w])} {clause('outs', [self.fill(shape)])}"
        return self.emit(f"linalg.{name} {attributes} {operands} -> $", shape)


WINDOWS = [
    "conv_2d_nchw_fchw",
    "conv_2d_nhwc_hwcf",
    "depthwise_conv_2d_nchw_chw",
    "depthwise_conv_2d_nhwc_hwc",
    "pooling_nchw_max",
    "pooling_nhwc_sum",
]


def random_network(seed):
    """On integers, so that every order of a sum gives the same bits."""
    rng = random.Random(seed)
    net = Network(rng.choice(["i32", "i32", "i64", "i8"]), constants=rng.random() < 0.3)
    dynamic = [None] * 3 * (rng.random() < 0.3)

    def size():
        return rng.choice([1, 2, 5, 8, 12, 17, 24, 33, 40, *dynamic])

    def layer(x):
        axis, alike = rng.randrange(rank := len(x.shape)), [t for t in pool if t.shape == x.shape]
        width = rng.choice([1, 3, 8, 20]) if rank == 4 or not dynamic else size()
        layers = [
            lambda: net.relu(x),
            lambda: net.bias(x, axis),
            lambda: net.add(x, rng.choice(alike)),
            lambda: net.centre(x, axis, rng.choice([None, net.maximum])),
            lambda: net.transpose(x, *rng.sample(range(rank), rank)),
            lambda: net.dense(x, width if rank == 4 else size(), rng.random() < 0.5),
            lambda: net.dense(x, x.shape[-1], init=rng.choice(alike)),
            lambda: net.reduce(x, axis) if rank > 1 else net.relu(x),
        ]
        if rank in (2, 3):
            layers.append(lambda: net.attention(x, *rng.choices(alike, k=2), net.centre))
        if rank == 4:
            window = rng.choice(WINDOWS), x, rng.choice([1, 3]), rng.choice([1, 1, 2]), width
            layers += [lambda: net.window(*window)] * 8
        return rng.choice(layers)()

    shape = [size() for _ in range(rng.choice([2, 2, 3]))]
    if rng.random() < 0.25:
        shape = [rng.choice([1, 2]), *rng.choices([3, 8, 11], k=3)]
    dynamic *= None in shape
    pool = [net.argument(*shape)]
    for _ in range(rng.randint(1, 5)):
        pool.append(layer(pool[-1]))
    return net.text(*(t for t in pool[1:] if t is pool[-1] or rng.random() < 0.15))
