"""An op as the scheduler sees it: loops, their sizes, and the elements that they touch."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

from xdsl.dialects.builtin import FileLineColLoc, TensorType
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.analysis.indices import Index, as_linear, at_most, extents
from xdsl_ext.analysis.reductions import accumulation
from xdsl_ext.autoschedule.machine import size_of
from xdsl_ext.diagnostics import location_of, name_of
from xdsl_ext.dialects.linalg.model import Structured, shape_of
from xdsl_ext.dialects.linalg.relayout import PackOp, RelayoutOp

ASSUMED_EXTENT = 1024
"""Of an axis whose size only the run tells."""

Sizes = Mapping[int, int]
"""The size of a tile along some loops. Along the others it is whole."""


@dataclass(frozen=True)
class Access:
    """How the loops of a stage index one operand."""

    value: SSAValue
    shape: Sequence[int]
    subscripts: Sequence[Mapping[int, int]]
    """For each axis, what an iteration of each loop adds to the index."""
    axes: Sequence[int | None]
    """For each axis, the loop that is its index, if one is."""

    @cached_property
    def loops(self) -> list[int]:
        """In the order of the axes."""
        return list(dict.fromkeys(loop for subscript in self.subscripts for loop in subscript))

    @cached_property
    def contiguous(self) -> set[int]:
        """The loops whose next iteration touches the next element."""
        *outer, last = [s for s, size in zip(self.subscripts, self.shape) if size > 1] or [{}]
        return {n for n, by in last.items() if by == 1 and not any(n in each for each in outer)}

    @property
    def element(self) -> Attribute:
        return get_element_type_or_self(self.value.type)


@dataclass(frozen=True)
class Stage:
    """A structured op, a pack or an unpack, on tensors."""

    op: Operation
    extents: Sequence[int]
    """Of each loop: the static one, or else a bound or a guess."""
    dynamic: frozenset[int]
    reductions: Sequence[int]
    """The reduction loops that repeat."""
    inputs: Sequence[Access]
    outputs: Sequence[Access]
    model: Structured | None = None
    granules: Sizes = field(default_factory=dict[int, int])
    """Along some loops, what the size of a tile must be a multiple of."""

    @staticmethod
    def of(op: Operation | Block) -> Stage | None:
        if isinstance(op, RelayoutOp):
            return _relayout(op)
        model = Structured.of(op)
        return _structured(model) if model and model.on_tensors and model.outputs else None

    @property
    def accesses(self) -> list[Access]:
        return [*self.inputs, *self.outputs]

    @cached_property
    def parallel(self) -> list[int]:
        """The parallel loops that repeat, in the order in which the first output has them."""
        loops = (loop for loop in self.outputs[0].axes if loop is not None)
        shared = (n for n in loops if all(n in output.axes for output in self.outputs))
        return [
            n for n in dict.fromkeys(shared) if self.extents[n] > 1 and n not in self.reductions
        ]

    def reduction_order(self, along: int) -> list[int]:
        """As the largest input along a loop has them, if the terms may come in any order."""
        followed = max((a for a in self.reads if along in a.loops), key=self.bytes, default=None)
        order = followed.loops if followed and self.is_reorderable else []
        return [n for n in dict.fromkeys([*order, *self.reductions]) if n in self.reductions]

    @cached_property
    def is_reorderable(self) -> bool:
        model = self.model
        found = [model and accumulation(model, output) for output in range(len(self.outputs))]
        return all(each and each.kind and each.is_reorderable for each in found)

    @cached_property
    def reads(self) -> list[Access]:
        """The inputs of which the body takes an element that depends on the iteration."""
        used = (a for n, a in enumerate(self.inputs) if not self.model or self.model.reads(n))
        return [access for access in used if access.loops]

    @property
    def batch(self) -> list[int]:
        """The parallel loops that every input follows."""
        return [n for n in self.parallel if all(n in access.loops for access in self.reads)]

    @property
    def operations(self) -> int:
        """In each iteration."""
        return len(self.model.body.ops) - 1 if self.model else 0

    @property
    def is_trivial(self) -> bool:
        """Whether it is a fill or a broadcast, which is cheaper to repeat than to store."""
        if not self.model or self.operations or self.reductions:
            return False
        return all(len(access.loops) < len(self.parallel) for access in self.reads)

    @property
    def is_product(self) -> bool:
        """Whether it is like a matrix product, in which each input is read many times."""
        loops = {*self.parallel, *self.reductions}
        has_factors = bool(self.reductions) and len(self.reads) > 1
        return has_factors and all(loops - set(access.loops) for access in self.reads)

    @property
    def has_bits(self) -> bool:
        """Whether an operand has elements of less than a byte.

        MLIR lays those out in one way for vectors and in another for scalars, so a schedule that
        vectorised them would give wrong values there.
        """
        return any(getattr(a.element, "bitwidth", 8) < 8 for a in self.accesses if a.shape)

    @property
    def size(self) -> int:
        """How many iterations it has, or elements it copies."""
        return max(self.points(), prod(self.outputs[0].shape))

    def points(self, sizes: Sizes | None = None) -> int:
        """The iterations in a tile."""
        return prod((sizes or {}).get(loop, extent) for loop, extent in enumerate(self.extents))

    def bytes(self, access: Access, sizes: Sizes | None = None) -> int:
        """How much of an operand a tile touches."""
        size = [min((sizes or {}).get(n, extent), extent) for n, extent in enumerate(self.extents)]
        total = size_of(access.element)
        for whole, subscript, loop in zip(access.shape, access.subscripts, access.axes):
            if loop is not None:
                whole = -(-whole * size[loop] // self.extents[loop])
            elif subscript:
                whole = min(whole, 1 + sum(abs(by) * (size[n] - 1) for n, by in subscript.items()))
            total *= whole
        return total

    def __str__(self) -> str:
        at = location_of(self.op)
        line = f" on line {at.line.data}" if isinstance(at, FileLineColLoc) else ""
        return f"the {name_of(self.op).removeprefix('linalg.')}{line}"


def stages_in(op: Operation) -> list[Stage]:
    return list(filter(None, map(Stage.of, op.walk())))


def _sizes(value: SSAValue) -> list[int]:
    if not isinstance(value.type, TensorType):
        return []
    return [max(_bound(size), 1) for size in extents(value)]


def _bound(size: Index) -> int:
    if (static := size.static) is not None:
        return static
    return bisect_left(range(ASSUMED_EXTENT), True, key=lambda bound: at_most(size, Index(bound)))


def _structured(model: Structured) -> Stage:
    shapes = [_sizes(operand) for operand in model.operands]
    sizes = [shapes[operand][axis] for operand, axis in model.extent_sources]

    def factors(index: AffineExpr) -> dict[int, int]:
        linear = as_linear(index)
        all = linear.factors if linear else dict.fromkeys(index.used_dims(), ASSUMED_EXTENT)
        return {loop: by for loop, by in all.items() if sizes[loop] > 1}

    accesses = [
        Access(
            operand,
            shape,
            [factors(index) for index in map.results],
            [index.position if isinstance(index, AffineDimExpr) else None for index in map.results],
        )
        for operand, shape, map in zip(model.operands, shapes, model.maps, strict=True)
    ]
    dynamic = frozenset(n for n, extent in enumerate(model.static_extents) if extent is None)
    reductions = [loop for loop in model.reduction_loops if sizes[loop] > 1]
    split = len(model.inputs)
    return Stage(model.op, sizes, dynamic, reductions, accesses[:split], accesses[split:], model)


def _relayout(op: RelayoutOp) -> Stage | None:
    """The loops are those that tiling has: the outer axes of a pack, the axes of an unpack."""
    layout = op.layout
    tiles = {axis: tile for axis, tile in layout.tile_of.items() if isinstance(tile, int)}
    if len(tiles) < len(layout.tiles):
        return None
    axes = layout.outer if isinstance(op, PackOp) else range(layout.rank)
    loop_of = {axis: loop for loop, axis in enumerate(axes)}
    sizes = _sizes(op.dest)[: layout.rank]

    def access(value: SSAValue) -> Access:
        loops: list[int | None] = [loop_of[axis] for axis in range(layout.rank)]
        if value is op.packed:
            loops = layout.packed(loop_of.get, lambda _: None)
        steps = [{n: 1} if n is not None and sizes[n] > 1 else {} for n in loops]
        return Access(value, _sizes(value), steps, loops)

    dynamic = frozenset(n for n, size in enumerate(shape_of(op.dest)[: layout.rank]) if size < 0)
    granules = {} if isinstance(op, PackOp) else tiles
    return Stage(op, sizes, dynamic, (), [access(op.source)], [access(op.dest)], None, granules)
