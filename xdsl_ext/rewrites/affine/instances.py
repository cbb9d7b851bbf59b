"""A copy of a statement at one iteration, or at several as the lanes of vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from xdsl.dialects import affine
from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, MemRefType, VectorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.traits import ConstantLike
from xdsl.utils.hints import isa

from xdsl_ext.analysis.indices import Index, evaluate
from xdsl_ext.analysis.layouts import strided_layout
from xdsl_ext.analysis.polyhedral.accesses import AffineAccess
from xdsl_ext.analysis.polyhedral.scop import Statement
from xdsl_ext.dialects.interfaces import Elementwise, lookup
from xdsl_ext.dialects.vector import FromElementsOp
from xdsl_ext.rewrites.affine.maps import applied_map, can_rewrite
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.vectors import VectorBuilder

_Mapped = AffineAccess | affine.ApplyOp


def without_vector_form(statement: Statement) -> Operation | None:
    """The first op that keeps a statement from running in the lanes of vectors."""
    opaque = {access.op for access in statement.accesses if access.subscripts is None}
    ops = (op for op in statement.ops if op in opaque or not _has_vector_form(op, statement))
    return next(ops, None)


def _folds(op: _Mapped, statement: Statement) -> bool:
    """Whether new counters can be substituted into its map."""
    return op in statement.affine_ops and can_rewrite(op)


def _has_vector_form(op: Operation, statement: Statement) -> bool:
    if isinstance(op, affine.LoadOp | affine.StoreOp):
        return _folds(op, statement) and is_lane((op.results or op.operands)[0].type)
    if isinstance(op, affine.ApplyOp):
        return _folds(op, statement)
    is_plain = op.has_trait(ConstantLike) or lookup(op, Elementwise) is not None
    return is_plain and all(map(is_number, (*op.operand_types, *op.result_types)))


def is_number(type: Attribute) -> bool:
    return isinstance(type, AnyFloat | IntegerType | IndexType)


def is_lane(type: Attribute) -> bool:
    """Whether such elements are laid out in a vector as they are in an array."""
    if isinstance(type, IntegerType | AnyFloat):
        return type.bitwidth in (8, 16, 32, 64)
    return isinstance(type, IndexType)


def build_instance(
    statement: Statement, lanes: Sequence[Sequence[Index]], builder: IndexBuilder
) -> None:
    """`lanes` has the values of the statement's counters in each lane."""
    counters = (loop.body.block.args[0] for loop in statement.loops)
    instance = _Instance(statement, builder, len(lanes), dict(zip(counters, zip(*lanes))))
    for op in statement.ops:
        instance.add(op)


@dataclass
class _Instance:
    statement: Statement
    outside: IndexBuilder
    width: int
    indices: dict[SSAValue, Sequence[Index]]
    """In each lane. They are folded into subscripts, and become values only for other users."""
    values: dict[SSAValue, SSAValue] = field(default_factory=dict[SSAValue, SSAValue])
    """A value that is the same in all lanes stays a scalar."""

    def add(self, op: Operation) -> None:
        builder = VectorBuilder(self.outside.rewriter, self.outside.point, op.location)
        if isinstance(op, affine.ApplyOp) and _folds(op, self.statement):
            self.indices[op.result] = [index for (index,) in self._results(op, op.operands)]
        elif isinstance(op, AffineAccess) and _folds(op, self.statement):
            self._access(op, builder)
        else:
            used = dict.fromkeys(value for inner in op.walk() for value in inner.operands)
            new = {value: self._value(value, builder) for value in used}
            if all(new[value].type == value.type for value in used):
                kept = {old: value for old, value in new.items() if value is not old}
                results = builder.insert(op.clone(kept)).results
            else:
                results = builder.like(op, [self._wide(new[x], builder) for x in op.operands])
            self._define(op, results)

    def _define(self, op: Operation, results: Sequence[SSAValue]) -> None:
        for old, new in zip(op.results, results):
            self.values[old], new.name_hint = new, old.name_hint

    def _results(self, op: _Mapped, operands: Sequence[SSAValue]) -> list[tuple[Index, ...]]:
        """Those of the op's map, in each lane."""
        map, lanes = op.map.data, list[tuple[Index, ...]]()
        for lane in range(self.width):
            inputs = [
                self.indices[x][lane] if x in self.indices else Index.of(self.values.get(x, x))
                for x in operands
            ]
            dims, symbols = inputs[: map.num_dims], inputs[map.num_dims :]
            lanes.append(tuple(evaluate(result, dims, symbols) for result in map.results))
        return lanes

    def _value(self, value: SSAValue, builder: VectorBuilder) -> SSAValue:
        if value in self.indices and value not in self.values:
            lanes = {index: _index_value(index, builder) for index in self.indices[value]}
            self.values[value] = _gathered([lanes[x] for x in self.indices[value]], builder)
        return self.values.get(value, value)

    def _wide(self, value: SSAValue, builder: VectorBuilder) -> SSAValue:
        return builder.broadcast(value, (self.width,))

    def _access(self, op: AffineAccess, builder: VectorBuilder) -> None:
        memref, places = self._value(op.memref, builder), self._results(op, op.indices)
        stored = [] if op.results else [self._value(op.operands[0], builder)]
        moved = (op.results or op.operands)[0].type

        def access(
            kind: type[Operation], data: Sequence[SSAValue], at: Sequence[Index], type: Attribute
        ) -> Sequence[SSAValue]:
            operands, map = applied_map(at, builder)
            new = kind.create(
                operands=[*data, memref, *operands],
                result_types=[type] * len(op.results),
                properties={"map": map},
                attributes=op.attributes,
            )
            return builder.insert(new).results

        if len(set(places)) == 1:
            self._define(op, access(type(op), stored, places[0], moved))
            return
        stored = [self._wide(value, builder) for value in stored]
        (*row, first), wide = places[0], VectorType(moved, [self.width])
        if places == [(*row, first + n) for n in range(self.width)] and _has_dense_rows(memref):
            kind = affine.VectorStoreOp if stored else affine.VectorLoadOp
            self._define(op, access(kind, stored, places[0], wide))
            return
        loaded = [
            value
            for lane, place in enumerate(places)
            for value in access(
                type(op), [builder.extract(x, [lane]) for x in stored], place, moved
            )
        ]
        self._define(op, [_gathered(loaded, builder)] if loaded else [])


def _has_dense_rows(memref: SSAValue) -> bool:
    assert isa(memref.type, MemRefType)
    return (layout := strided_layout(memref.type)) is not None and layout.get_strides()[-1] == 1


def _index_value(index: Index, builder: IndexBuilder) -> SSAValue:
    if index.static is not None or isinstance(index.atom, SSAValue):
        return builder.value(index)
    return builder.insert(affine.ApplyOp(*applied_map([index], builder))).result


def _gathered(lanes: Sequence[SSAValue], builder: VectorBuilder) -> SSAValue:
    if len(set(lanes)) == 1:
        return lanes[0]
    return builder.build(FromElementsOp(lanes, VectorType(lanes[0].type, [len(lanes)])))
