"""Index notation, from which a named op gets its loop nest and its scalar body.

    C[m, n] += A[m, k] * B[k, n]

- The inputs are the names with brackets on the right, in ASCII order. `x[]` is a
  scalar, and `A[...]` has the output's rank or is broadcast from rank 0.
- `+=`, or a function's name before `=`, accumulates. Inputs are first converted to
  the output's element type. Elsewhere `cast(x)` does that, and `i32(x)` and `f64(x)`
  convert to those types. A loop's name alone is its index.
- `ow + kw` is a sliding window. Strides and dilations scale the two loops of each
  window in turn.
- `over W[kw]` adds an input that only gives extents.
- The loops are the output's indices, then the last indexed input's, unless `| i j k`
  lists them.
"""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import repeat

from xdsl.builder import ImplicitBuilder
from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, f64, i32, i64
from xdsl.dialects.linalg.ops import IndexOp, YieldOp
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap

from xdsl_ext.dialects.linalg.scalars import call, convert
from xdsl_ext.dialects.linalg.structured import LoopNest

_ROW = re.compile(r"(.*?) (\S*)= (.*?)(?: over (.*?))?(?: \| (.*))?")
_ACCESS = re.compile(r"(\w+)\[(.*?)\]")
_OPERATORS: dict[type, str] = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul"}
_ANY_RANK = ("...",)


@dataclass(frozen=True, eq=False)
class Formula:
    inputs: tuple[str, ...]
    indices: tuple[tuple[str, ...], ...]
    """For each input, then the output."""
    loops: tuple[str, ...]
    accumulator: str
    """The function that folds `value` into the output, or empty."""
    value: ast.expr

    @staticmethod
    @cache
    def parse(row: str) -> "Formula":
        parts = _ROW.fullmatch(row)
        assert parts, row
        output, accumulator, value, window, loops = parts.groups("")
        accesses = dict(sorted(_ACCESS.findall(value + window)))
        indices = [
            tuple(filter(None, text.replace(" ", "").split(",")))
            for _, text in (*accesses.items(), *_ACCESS.findall(output))
        ]
        implied = (index for operand in reversed(indices) for index in operand)
        return Formula(
            tuple(accesses),
            tuple(indices),
            tuple(loops.split() or dict.fromkeys(filter(str.isidentifier, implied))),
            "add" if accumulator == "+" else accumulator,
            ast.parse(_ACCESS.sub(r"\1", value), mode="eval").body,
        )

    @property
    def num_windows(self) -> int:
        return sum("+" in index for index in self.indices[0])

    @lru_cache(maxsize=1024)  # noqa: B019 (`parse` keeps every formula alive anyway)
    def loop_nest(
        self,
        ranks: tuple[int, ...] = (),
        strides: tuple[int, ...] = (),
        dilations: tuple[int, ...] = (),
    ) -> LoopNest:
        """The nest for operands of these ranks, which only `...` depends on."""
        if self.indices[-1] == _ANY_RANK:
            whole, scalar = AffineMap.identity(ranks[-1]), AffineMap(ranks[-1], 0, ())
            pairs = zip(self.indices, ranks)
            return LoopNest.of([whole if i and rank else scalar for i, rank in pairs])

        dims = {name: AffineDimExpr(loop) for loop, name in enumerate(self.loops)}
        scales = zip(strides or repeat(1), dilations or repeat(1))

        def expression(index: str) -> AffineExpr:
            if index in dims:
                return dims[index]
            (start, offset), (stride, dilation) = index.split("+"), next(scales)
            return dims[start] * stride + dims[offset] * dilation

        return LoopNest.of(
            [AffineMap(len(dims), 0, tuple(map(expression, i))) for i in self.indices]
        )

    def body(
        self, types: Sequence[Attribute], unsigned: bool = False, add_output_last: bool = False
    ) -> Region:
        """The scalar body for operands with these element types."""
        block = Block(arg_types=types)
        *inputs, output = block.args
        arguments = dict(zip(self.inputs, inputs))
        unsigned |= self.accumulator.endswith("_unsigned")
        casts: dict[str, Attribute] = {"cast": output.type, "i32": i32, "f64": f64}

        def emit(node: ast.expr) -> SSAValue:
            match node:
                case ast.Name(name) if name in self.loops:
                    return IndexOp(self.loops.index(name)).result
                case ast.Name(name) if self.accumulator:
                    return convert(arguments[name], output.type, unsigned)
                case ast.Name(name):
                    return arguments[name]
                case ast.Constant(int(number)):
                    return arith.ConstantOp(IntegerAttr(number, i64)).result
                case ast.Constant(float(number)):
                    return arith.ConstantOp(FloatAttr(number, f64)).result
                case ast.BinOp(left, operator, right):
                    return call(_OPERATORS[type(operator)], [emit(left), emit(right)])
                case ast.Call(ast.Name(name), [operand]) if name in casts:
                    return convert(emit(operand), casts[name], unsigned)
                case ast.Call(ast.Name(name), operands):
                    return call(name, [emit(operand) for operand in operands])
                case _:
                    raise AssertionError(f"not index notation: {ast.unparse(node)}")

        with ImplicitBuilder(block):
            value = emit(self.value)
            pair = (
                [value, output]
                if add_output_last and self.accumulator == "add"
                else [output, value]
            )
            YieldOp(call(self.accumulator, pair) if self.accumulator else value)
        return Region(block)
