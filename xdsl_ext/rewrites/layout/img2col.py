"""A convolution as a matrix product with a tensor that holds a copy of each window."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby

from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, ArrayAttr
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.contractions import convolution_dims
from xdsl_ext.analysis.effects import is_pure
from xdsl_ext.analysis.indices import Index
from xdsl_ext.dialects.linalg import NAMED_OPS, GenericOp, YieldOp
from xdsl_ext.dialects.linalg.model import Structured, shape_of
from xdsl_ext.dialects.linalg.operands import element_type_of
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.layout.packing import on_tensors
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.reshapes import Axis, axes_of, collapse, empty, expand
from xdsl_ext.rewrites.tiling.generic import as_generic


class Role(Enum):
    """The loops of a convolution that become one loop of the product."""

    DEPTH = auto()
    BATCH = auto()
    IMAGE = auto()
    CHANNEL = auto()
    WINDOW = auto()


@dataclass(frozen=True)
class Img2Col:
    op: Operation
    roles: Mapping[int, Role]

    def apply(self, rewriter: PatternRewriter) -> tuple[Operation, Operation]:
        """Returns the op that copies the windows, and the one that gives the result."""
        model, builder = on_tensors(self.op), IndexBuilder.before(self.op, rewriter)
        filter_loops, output_loops = map(_loops, model.maps[1:])
        right, product = self._grouped(filter_loops), self._grouped(output_loops)
        order = [*self._roles(product), Role.WINDOW]
        # The windows take the place of the channels, so the same axis stays the innermost.
        place = Role.CHANNEL if Role.CHANNEL in order else Role.WINDOW
        roles = [Role.WINDOW if role is place else role for role in order]
        left = [
            n for role in dict.fromkeys(roles) for n in sorted(self.roles) if self.roles[n] is role
        ]
        image, indices = self._depth_first(builder, model)
        columns = _gather(builder, image, indices, left, self._empty(builder, model, image, left))
        operands = [
            columns.results[0],
            self._arranged(builder, model, model.inputs[1], filter_loops, right),
            init := self._arranged(builder, model, model.outputs[0], output_loops, product),
        ]
        matrices: list[SSAValue] = []
        maps: list[AffineMap] = []
        for operand, loops in zip(operands, (left, right, product), strict=True):
            matrices.append(collapse(builder, operand, self._widths(loops)))
            maps.append(_map(len(order), [order.index(role) for role in self._roles(loops)]))
        result = builder.insert(_contraction(model, matrices, maps)).results[0]
        result = expand(builder, result, axes_of(init), self._widths(product))
        if product != output_loops:
            result = _gather(
                builder, result, [*map(AffineDimExpr, product)], output_loops, model.outputs[0]
            ).results[0]
        rewriter.replace(self.op, (), [result])
        assert isinstance(result.owner, Operation)
        return columns, result.owner

    def _roles(self, loops: Sequence[int]) -> list[Role]:
        return list(dict.fromkeys(self.roles[loop] for loop in loops))

    def _widths(self, loops: Sequence[int]) -> list[int]:
        return [len(list(group)) for _, group in groupby(loops, self.roles.__getitem__)]

    def _grouped(self, loops: Sequence[int]) -> list[int]:
        """Those of each role side by side, and in the op's order, which keeps that of the sums."""
        roles = sorted(self._roles(loops), key=lambda role: role is not Role.DEPTH)
        return sorted(loops, key=lambda loop: (roles.index(self.roles[loop]), loop))

    def _empty(
        self, builder: IndexBuilder, model: Structured, like: SSAValue, loops: Sequence[int]
    ) -> SSAValue:
        return empty(builder, [Axis.of(Index(model.static_extents[n] or 0)) for n in loops], like)

    def _arranged(
        self,
        builder: IndexBuilder,
        model: Structured,
        value: SSAValue,
        loops: Sequence[int],
        wanted: Sequence[int],
    ) -> SSAValue:
        if loops == wanted:
            return value
        init = self._empty(builder, model, value, wanted)
        return _gather(builder, value, [*map(AffineDimExpr, loops)], wanted, init).results[0]

    def _depth_first(
        self, builder: IndexBuilder, model: Structured
    ) -> tuple[SSAValue, Sequence[AffineExpr]]:
        """The image and its indices, with the axes that no sum runs along in front."""
        image, indices = model.inputs[0], model.maps[0].results
        depth = [AffineDimExpr(loop) for loop, role in self.roles.items() if role is Role.DEPTH]
        axes = range(len(indices))
        if (order := sorted(axes, key=lambda axis: indices[axis] not in depth)) != list(axes):
            init = empty(builder, [axes_of(image)[axis] for axis in order], image)
            image = _gather(builder, image, [*map(AffineDimExpr, axes)], order, init).results[0]
        return image, [indices[axis] for axis in order]


def _loops(map: AffineMap) -> list[int]:
    return [index.position for index in map.results if isinstance(index, AffineDimExpr)]


def _map(count: int, loops: Sequence[int]) -> AffineMap:
    return AffineMap(count, 0, tuple(map(AffineDimExpr, loops)))


def _gather(
    builder: IndexBuilder,
    source: SSAValue,
    indices: Sequence[AffineExpr],
    loops: Sequence[int],
    init: SSAValue,
) -> Operation:
    """Copy `source[indices]` to `init[loops]`."""
    dims = [AffineDimExpr(loops.index(n) if n in loops else 0) for n in range(max(loops) + 1)]
    results = tuple(index.replace_dims_and_symbols(dims, ()) for index in indices)
    maps = AffineMap(len(loops), 0, results), AffineMap.identity(len(loops))
    body = Block(arg_types=[element_type_of(source)] * 2)
    body.add_op(YieldOp(body.args[0]))
    iterators = [IteratorTypeAttr.parallel()] * len(loops)
    op = GenericOp(
        [source], [init], Region(body), [*map(AffineMapAttr, maps)], iterators, [init.type]
    )
    return builder.insert(op)


def _contraction(
    model: Structured, operands: Sequence[SSAValue], maps: Sequence[AffineMap]
) -> Operation:
    """An op with the body of the convolution, whose last loop is the reduction."""
    if [[*_loops(map)] for map in maps] == [[0, 1, 2], [0, 2], [0, 1]]:
        named = NAMED_OPS["batch_matvec"](operands[:2], operands[2:])
        if named.regions[0].block.is_structurally_equivalent(model.body):
            return named
        named.drop_all_references()
    op = as_generic(model, operands, maps)
    parallel = [IteratorTypeAttr.parallel()] * (maps[0].num_dims - 1)
    op.iterator_types = ArrayAttr([*parallel, IteratorTypeAttr.reduction()])
    return op


def plan_img2col(op: Operation) -> Img2Col:
    model = on_tensors(op)
    dims = convolution_dims(model)
    if (
        dims is None
        or not model.reads(1)
        or not all(map.is_projected_permutation() for map in model.maps[1:])
    ):
        raise Refusal(op, "failed to apply: expected a convolution")
    groups = {
        Role.DEPTH: dims.depth,
        Role.BATCH: () if dims.depth else dims.batch,
        Role.IMAGE: dims.output_image + (dims.batch if dims.depth else ()),
        Role.CHANNEL: dims.output_channel,
        Role.WINDOW: dims.filter_loop + dims.input_channel,
    }
    roles = {loop: role for role, loops in groups.items() for loop in loops}
    if len(roles) != model.num_loops or not dims.filter_loop:
        raise Refusal(op, "failed to apply: a loop has no role in the convolution")
    for position, absent in enumerate(({Role.CHANNEL}, {Role.BATCH, Role.IMAGE}, {Role.WINDOW})):
        for loop in model.maps[position].used_dims():
            if roles[loop] in absent:
                reason = f"operand #{position} varies along loop #{loop}, as in no convolution"
                raise Refusal(op, f"failed to apply: {reason}")
    if any(DYNAMIC_INDEX in shape_of(operand) for operand in model.operands):
        raise Refusal(op, "failed to apply: expected static shapes")
    if model.index_ops or not all(is_pure(inner) for inner in model.body.ops if inner.next_op):
        raise Refusal(op, "failed to apply: its body depends on the position or on memory")
    return Img2Col(op, roles)
