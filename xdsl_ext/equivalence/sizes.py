"""
Choosing a function's dynamic sizes so that its ops accept them.

Sizes that ops tie together get one value, and the others get different ones: a transposed or
confused dimension does not show on square inputs. This is a best effort. The caller finds out by
running, and tries other values if the program fails.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import lcm, prod
from typing import TypeAlias

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    ShapedType,
)
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr
from xdsl.traits import SymbolTable

from xdsl_ext.dialects.extension import TILING_RULES, Loops
from xdsl_ext.dialects.interfaces import DestinationStyle, lookup
from xdsl_ext.dialects.linalg.model import Structured

Size: TypeAlias = int | SSAValue | tuple[SSAValue, int]
"""A known number, an integer value of the program, or a dynamic dimension of a shaped value."""

# Every shaped operand and result of these ops, and of arith and math ops, has the same shape.
_SAME_SHAPE = {
    "bufferization.clone",
    "bufferization.materialize_in_destination",
    "bufferization.to_buffer",
    "bufferization.to_tensor",
    "linalg.softmax",
    "memref.cast",
    "memref.copy",
    "tensor.cast",
}
# The operands of these ops begin with the dynamic sizes of their result.
_SIZED_BY_OPERANDS = {
    "bufferization.alloc_tensor",
    "memref.alloc",
    "memref.alloca",
    "tensor.empty",
    "tensor.generate",
}
_WINDOW_ROUNDS = 64


def sizes_of(value: SSAValue) -> list[Size]:
    """The dimensions of a shaped value, or an integer value itself."""
    if isinstance(value.type, ShapedType):
        shape = value.type.get_shape()
        return [(value, dim) if n == DYNAMIC_INDEX else n for dim, n in enumerate(shape)]
    return [value] if isinstance(value.type, IndexType | IntegerType) else []


class Constraints:
    """What the ops of a function, and of those that it calls, ask of its arguments' sizes."""

    def __init__(self, function: func.FuncOp, given: Mapping[SSAValue, Sequence[int]]) -> None:
        self._arguments = function.args
        self._leaders: dict[Size, Size] = {}
        self._windows: list[tuple[Size, AffineExpr, Sequence[Size]]] = []
        """A size must exceed the expression of the last index of these loops."""
        self._factors: list[tuple[Size, int]] = []
        """A size must be a multiple of the number."""
        for argument, sizes in given.items():
            self._tie(sizes_of(argument), sizes)
        self._reached = [function]
        for reached in self._reached:
            for op in reached.walk():
                self._add(op)

    def solve(self, extents: Iterator[int], scalars: Iterator[int]) -> list[list[int]]:
        """`sizes_of` each argument: free dimensions from `extents`, integers from `scalars`."""
        chosen: dict[Size, int] = {}

        def value_of(size: Size, source: Iterator[int] = extents) -> int:
            leader = self._leader(size)
            if not isinstance(leader, int) and leader not in chosen:
                chosen[leader] = next(source)
            return leader if isinstance(leader, int) else chosen[leader]

        def raise_to(size: Size, least: int) -> bool:
            grows = value_of(size) < least and self._leader(size) in chosen
            if grows:
                chosen[self._leader(size)] = least
            return grows

        for argument in self._arguments:
            if isinstance(argument.type, ShapedType):
                for size in sizes_of(argument):
                    value_of(size)
        multiples: dict[Size, int] = {}
        for size, factor in self._factors:
            multiples[self._leader(size)] = lcm(multiples.get(self._leader(size), 1), factor)
        for size, factor in multiples.items():
            raise_to(size, -(-value_of(size) // factor) * factor)
        for _ in range(_WINDOW_ROUNDS):
            needs = (
                raise_to(size, index.eval([value_of(loop) - 1 for loop in loops], []) + 1)
                for size, index, loops in self._windows
            )
            if not sum(needs):
                break
        return [[value_of(size, scalars) for size in sizes_of(a)] for a in self._arguments]

    def free_dimensions(self) -> int:
        """How many values `solve` takes from `extents`, at least for the arguments' own shapes."""
        sizes = (size for argument in _shaped(self._arguments) for size in sizes_of(argument))
        return len({leader for leader in map(self._leader, sizes) if not isinstance(leader, int)})

    def is_size(self, integer: SSAValue) -> bool:
        """Whether an integer argument is tied to a dimension, and so cannot be chosen by itself."""
        leader = self._leader(integer)
        dimensions = [size for size in self._leaders if isinstance(size, tuple)]
        return not isinstance(leader, SSAValue) or leader in map(self._leader, dimensions)

    def _leader(self, size: Size) -> Size:
        """The one size that stands for all that are tied to `size`: a number, if any is."""
        while size in self._leaders:
            above = self._leaders[size]
            self._leaders[size] = self._leaders.get(above, above)
            size = above
        return size

    def _tie(self, left: Iterable[Size], right: Iterable[Size]) -> None:
        for a, b in zip(map(self._leader, left), map(self._leader, right)):
            if isinstance(a, int):
                a, b = b, a
            if a != b and not isinstance(a, int):
                self._leaders[a] = b

    def _tie_values(self, left: Iterable[SSAValue], right: Iterable[SSAValue]) -> None:
        for a, b in zip(left, right):
            self._tie(sizes_of(a), sizes_of(b))

    def _add(self, op: Operation) -> None:
        if (structured := Structured.of(op)) is not None:
            self._add_structured(structured)
        elif isinstance(op, func.CallOp):
            self._add_call(op)
        elif isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
            self._tie(op.results, [op.value.value.data])
        elif isinstance(op, scf.ForOp):
            self._tie_values(_shaped(op.iter_args), _shaped(op.results))
            self._tie_values(_shaped(op.iter_args), _shaped(op.body.block.args))
        elif op.name in ("tensor.dim", "memref.dim"):
            if isinstance(dim := self._leader(op.operands[1]), int):
                self._tie(op.results, sizes_of(op.operands[0])[dim:])
        elif op.name == "arith.index_cast":
            self._tie_values(op.operands, op.results)
        elif op.name in ("tensor.expand_shape", "memref.expand_shape"):
            self._add_regrouping(op, op.operands[0], op.results[0])
        elif op.name in ("tensor.collapse_shape", "memref.collapse_shape"):
            self._add_regrouping(op, op.results[0], op.operands[0])
        elif op.name in _SIZED_BY_OPERANDS:
            dynamic = [size for size in sizes_of(op.results[0]) if not isinstance(size, int)]
            self._tie(dynamic, op.operands)
        elif op.name in _SAME_SHAPE or op.dialect_name() in ("arith", "math"):
            shaped = _shaped((*op.operands, *op.results))
            self._tie_values(shaped, shaped[1:])
        elif style := lookup(op, DestinationStyle):
            self._tie_values(style.inits(op), op.results)
            if rule := TILING_RULES.of(op):
                self._add_loops(op, rule(op))

    def _add_loops(self, op: Operation, loops: Loops) -> None:
        extents: dict[int, Size] = {}
        for operand, axes in zip(op.operands, loops.axes):
            for size, loop in zip(sizes_of(operand), axes):
                self._tie([size], [extents.setdefault(loop, size)])

    def _add_structured(self, structured: Structured) -> None:
        operands = [sizes_of(operand) for operand in structured.operands]
        loops = [operands[position][dim] for position, dim in structured.extent_sources]
        for sizes, indexing in zip(operands, structured.maps):
            for size, index in zip(sizes, indexing.results):
                if isinstance(index, AffineDimExpr):
                    self._tie([size], [loops[index.position]])
                else:
                    self._windows.append((size, index, loops))
        self._tie_values(structured.outputs, structured.op.results)

    def _add_call(self, call: func.CallOp) -> None:
        callee = SymbolTable.lookup_symbol(call, call.callee)
        if isinstance(callee, func.FuncOp) and not callee.is_declaration:
            self._tie_values(call.operands, callee.args)
            if (returns := callee.get_return_op()) is not None:
                self._tie_values(call.results, returns.operands)
            if callee not in self._reached:
                self._reached.append(callee)

    def _add_regrouping(self, op: Operation, flat: SSAValue, split: SSAValue) -> None:
        parts = sizes_of(split)
        if split is op.results[0]:
            self._tie((size for size in parts if not isinstance(size, int)), op.operands[1:])
        groups = op.properties["reassociation"]
        assert isinstance(groups, ArrayAttr)
        for whole, group in zip(sizes_of(flat), groups):
            factors = [parts[dim.value.data] for dim in group if parts[dim.value.data] != 1]
            if len(factors) == 1:
                self._tie([whole], factors)
            else:
                self._factors.append((whole, prod(n for n in factors if isinstance(n, int)) or 1))


def _shaped(values: Iterable[SSAValue]) -> list[SSAValue]:
    return [value for value in values if isinstance(value.type, ShapedType)]
