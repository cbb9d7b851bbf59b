"""The base of every structured op, and the checks that they all share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from functools import lru_cache
from typing import NamedTuple

from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, ArrayAttr
from xdsl.dialects.linalg.attrs import IteratorType, IteratorTypeAttr
from xdsl.dialects.linalg.ops import IndexOp, YieldOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.irdl import IRDLOperation
from xdsl.traits import (
    EffectInstance,
    HasParent,
    MemoryEffect,
    MemoryEffectKind,
    NoMemoryEffect,
    Pure,
)
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.diagnostics import InvalidOp, op_error
from xdsl_ext.dialects.folding import Folded, constant_like, folder
from xdsl_ext.dialects.interfaces import DestinationStyle, attach
from xdsl_ext.dialects.linalg.operands import (
    element_type_of,
    shape_of,
    verify_destinations,
)


class LoopNest(NamedTuple):
    maps: tuple[AffineMap, ...]
    iterators: tuple[IteratorType, ...]

    @staticmethod
    def of(maps: Sequence[AffineMap]) -> "LoopNest":
        """The nest that reduces along each loop that the last map leaves out."""
        output = maps[-1] if maps else AffineMap.empty()
        kept = output.used_dims()
        return LoopNest(
            tuple(maps),
            tuple(
                IteratorType.PARALLEL if loop in kept else IteratorType.REDUCTION
                for loop in range(output.num_dims)
            ),
        )


def projection(num_loops: int, loops: Sequence[int]) -> AffineMap:
    """The map that indexes an operand by these loops."""
    return AffineMap(num_loops, 0, tuple(map(AffineDimExpr, loops)))


def maps_attr(maps: Sequence[AffineMap]) -> ArrayAttr[AffineMapAttr]:
    return ArrayAttr(map(AffineMapAttr, maps))


class StructuredOp(IRDLOperation, ABC):
    """An op whose operands are inputs then outputs and whose region is a scalar body.

    A subclass's verifier first checks whatever `loop_nest` relies on. Many subclasses are
    grafted on xDSL's ops, and so name the base whose method they call, rather than use `super()`.
    """

    @abstractmethod
    def get_outputs(self) -> Sequence[SSAValue]: ...

    @abstractmethod
    def loop_nest(self) -> LoopNest: ...

    def get_indexing_maps(self) -> ArrayAttr[AffineMapAttr]:
        return maps_attr(self.loop_nest().maps)

    def get_iterator_types(self) -> ArrayAttr[IteratorTypeAttr]:
        return ArrayAttr(map(IteratorTypeAttr, self.loop_nest().iterators))

    def verify_(self) -> None:
        operands, outputs = tuple(self.operands), self.get_outputs()
        maps, iterators = self.loop_nest()
        body = self.regions[0].block
        verify_destinations(self, outputs)
        _verify_maps(maps, len(iterators), tuple(map(shape_of, operands)))
        _verify_arguments(body, operands)
        _verify_yield(body, outputs)
        _verify_indices(body, len(iterators))


class _Outputs(DestinationStyle):
    def positions(self, op: Operation) -> range:
        assert isinstance(op, StructuredOp)
        return range(len(op.operands) - len(op.get_outputs()), len(op.operands))


class _Effects(MemoryEffect):
    """It reads the operands whose elements its body uses, and writes its outputs."""

    @classmethod
    def get_effects(cls, op: Operation) -> AbstractSet[EffectInstance]:
        assert isinstance(op, StructuredOp)
        used = (x for x, element in zip(op.operands, op.regions[0].block.args) if element.uses)
        effects = [EffectInstance(MemoryEffectKind.READ, operand) for operand in used]
        effects += (EffectInstance(MemoryEffectKind.WRITE, output) for output in op.get_outputs())
        return dict.fromkeys(effects).keys()


@folder(IndexOp)
def fold_index(op: IndexOp) -> Folded:
    """The index of a loop of one iteration is 0."""
    parent = op.parent_op()
    if isinstance(parent, StructuredOp):
        loop = AffineDimExpr(op.dim.value.data)
        for operand, map in zip(parent.operands, parent.loop_nest().maps):
            if (loop, 1) in zip(map.results, shape_of(operand)):
                return constant_like(op.result.type, [0])
    return None


# Models, since many structured ops are classes of xDSL.
attach(StructuredOp, _Outputs("outputs"), _Effects())
attach(IndexOp, NoMemoryEffect(), HasParent(StructuredOp))
attach(YieldOp, Pure())


@lru_cache(maxsize=1024)
def _verify_maps(
    maps: tuple[AffineMap, ...], num_loops: int, shapes: tuple[tuple[int, ...], ...]
) -> None:
    if len(maps) != len(shapes):
        raise VerifyException(
            f"expected the number of indexing_map ({len(maps)}) to be equal to the "
            f"number of input/output operands ({len(shapes)})"
        )
    extents: dict[int, int] = {}
    for position, (map, shape) in enumerate(zip(maps, shapes)):
        if map.num_dims != num_loops:
            raise VerifyException(
                f"expected indexing_map #{position} to have {num_loops} dim(s) to "
                "match the number of loops"
            )
        if map.num_symbols:
            raise VerifyException(f"unexpected symbols in indexing_map #{position}")
        if len(map.results) != len(shape):
            raise VerifyException(
                f"expected operand #{position} of rank {len(shape)} to match the "
                f"result count of indexing_map #{position}, {len(map.results)}"
            )
        for index, size in zip(map.results, shape):
            if isinstance(index, AffineDimExpr):
                extents.setdefault(index.position, size)
    if len(extents) != num_loops:
        joined = AffineMap(num_loops, 0, tuple(i for m in maps for i in m.results))
        raise VerifyException(f"invalid indexing maps are non-invertible: ({joined})")
    if DYNAMIC_INDEX not in extents.values():
        last_iteration = [extents[loop] - 1 for loop in range(num_loops)]
        for position, (map, shape) in enumerate(zip(maps, shapes)):
            _verify_bounds(position, map, shape, last_iteration)


def _verify_bounds(
    position: int, map: AffineMap, shape: Sequence[int], last_iteration: Sequence[int]
) -> None:
    """Check the first and the last iteration's access, which is all that MLIR does."""
    try:
        ends = map.eval([0] * map.num_dims, []), map.eval(last_iteration, [])
    except ZeroDivisionError:
        raise VerifyException(f"division by zero in indexing_map #{position}") from None
    for dim, (index, size, *reached) in enumerate(zip(map.results, shape, *ends)):
        if size in (0, DYNAMIC_INDEX):
            continue
        if min(reached) < 0:
            raise VerifyException(f"unexpected result less than 0 at expression #{dim} in {map}")
        needed, exact = max(reached) + 1, isinstance(index, AffineDimExpr)
        if needed != size if exact else needed > size:
            raise VerifyException(
                f"inferred input/output operand #{position} has shape's dimension "
                f"#{dim} to be {'' if exact else 'greater than or equal to '}{needed}, "
                f"but found {size}"
            )


def _verify_arguments(body: Block, operands: Sequence[SSAValue]) -> None:
    if len(body.args) != len(operands):
        raise VerifyException(
            "expected as many non-induction variable region arguments as the number "
            f"of input/output operands, {len(operands)}, but got {len(body.args)}"
        )
    for position, (argument, operand) in enumerate(zip(body.args, operands)):
        if argument.type != (element := element_type_of(operand)):
            raise VerifyException(
                f"expected type of bb argument #{position} ({argument.type}) to match "
                f"element or self type of the corresponding operand ({element})"
            )


def _verify_yield(body: Block, outputs: Sequence[SSAValue]) -> None:
    terminator = body.last_op
    if not isinstance(terminator, YieldOp):
        raise VerifyException("expects regions to end with 'linalg.yield'")
    if len(terminator.operands) != len(outputs):
        message = (
            f"expected number of yield values ({len(terminator.operands)}) to match "
            "the number of inits / outs operands of the enclosing LinalgOp "
            f"({len(outputs)})"
        )
        raise InvalidOp(op_error(terminator, message))
    for number, (value, output) in enumerate(zip(terminator.operands, outputs), 1):
        if value.type != (element := element_type_of(output)):
            message = (
                f"type of yield operand {number} ('{value.type}') doesn't match the "
                f"element type of the enclosing linalg.generic op ('{element}')"
            )
            raise InvalidOp(op_error(terminator, message))


def _verify_indices(body: Block, num_loops: int) -> None:
    for op in body.ops:
        if isinstance(op, IndexOp) and op.dim.value.data >= num_loops:
            message = (
                f"expected dim ({op.dim.value.data}) to be lower than the number of "
                f"loops ({num_loops}) of the enclosing LinalgOp"
            )
            raise InvalidOp(op_error(op, message))
