"""What analyses and rewrites may ask of an op, whatever its dialect.

An interface is an `OpTrait`. An op of this package lists it among its traits. An op of xDSL gets a
*model* in its dialect's module, by `attach`, since a trait on its class would change what xDSL's
own passes do. `lookup` finds either. Memory effects and speculation are xDSL's interfaces, for
which `traits.py` has more implementations.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeAlias, TypeVar

from xdsl.dialects.builtin import MemRefType, UnrankedMemRefType
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import IRDLOperation
from xdsl.traits import IsolatedFromAbove, OpTrait
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.amend import lineage
from xdsl_ext.dialects import NAMES, load_extensions

_Interface = TypeVar("_Interface", bound=OpTrait)
_Check = TypeVar("_Check", bound=Callable[[Any], None])

_MODELS: dict[type[Operation], list[OpTrait]] = {}


def attach(op_types: type[Operation] | Iterable[type[Operation]], *models: OpTrait) -> None:
    """Give op classes, and those derived from them, these models of interfaces."""
    for op_type in [op_types] if isinstance(op_types, type) else op_types:
        _MODELS.setdefault(op_type, []).extend(models)
    _implementations.cache_clear()


def lookup(op: object, interface: type[_Interface]) -> _Interface | None:
    """How `op` implements an interface. None if it does not, or is no op, such as a block."""
    return next(iter(lookup_all(op, interface)), None)


def lookup_all(op: object, interface: type[_Interface]) -> Sequence[_Interface]:
    """The models of an interface that the op's class has, or else its traits of that kind."""
    return _implementations(type(op), interface)  # pyright: ignore[reportReturnType]


@cache
def _implementations(op_type: type, interface: type[OpTrait]) -> Sequence[OpTrait]:
    if not issubclass(op_type, Operation):
        return ()
    # A rewrite may build an op of a dialect that no file has made the parser load.
    if (dialect := op_type.name.partition(".")[0]) in NAMES:
        import_module(f"{__package__}.{dialect}")
    elif dialect != "builtin":
        load_extensions()
    for base in lineage(op_type):
        if models := [model for model in _MODELS.get(base, ()) if isinstance(model, interface)]:
            return models
    return op_type.get_traits_of_type(interface)


@dataclass(frozen=True)
class Invariant(OpTrait):
    """What MLIR's verifier requires of an op that xDSL defines and checks less strictly.

    Rewrites and engines rely on it. It is no part of the op's own verifier, so that `xdsl-opt`
    goes on accepting what it does without this package.
    """

    check: Callable[[Any], None]


def invariant(*op_types: type[Operation]) -> Callable[[_Check], _Check]:
    """Attach `check(op)`, which raises `VerifyException`, to these classes as their invariant."""

    def register(check: _Check) -> _Check:
        attach(op_types, Invariant(check))
        return check

    return register


def check_invariants(op: Operation) -> None:
    """Raise `VerifyException` if `op`, which has passed its own verifier, is invalid in MLIR."""
    for model in lookup_all(op, Invariant):
        model.check(op)


def values_of(op: Operation, field: str) -> Sequence[SSAValue]:
    """The operands or results of this name, whether the op has one, many or none."""
    values: SSAValue | Sequence[SSAValue] | None = getattr(op, field)
    return () if values is None else (values,) if isinstance(values, SSAValue) else values


def positions_of(op: Operation, field: str) -> range:
    """Where the operands of this name stand among all the operands."""
    assert isinstance(op, IRDLOperation)
    names = [name for name, _ in op.get_irdl_definition().operands]
    start = sum(len(values_of(op, name)) for name in names[: names.index(field)])
    return range(start, start + len(values_of(op, field)))


def is_buffer(value: SSAValue) -> bool:
    return isinstance(value.type, MemRefType | UnrankedMemRefType)


@dataclass(frozen=True)
class DestinationStyle(OpTrait):
    """Updates its *inits*: a memref in place, and a tensor by giving a result of the same shape."""

    field: str

    def positions(self, op: Operation) -> range:
        """Where the inits stand among the operands."""
        return positions_of(op, self.field)

    def inits(self, op: Operation) -> Sequence[SSAValue]:
        return [op.operands[position] for position in self.positions(op)]


def tied_init(value: SSAValue) -> SSAValue | None:
    """The init of which `value` is the update, if it is a result of a destination-style op."""
    if isinstance(value, OpResult) and (style := lookup(value.op, DestinationStyle)):
        return style.inits(value.op)[value.index]
    return None


class ViewLike(OpTrait):
    """Each memref among its results shares the memory of the operand at the same position."""


def view_source(value: SSAValue) -> SSAValue | None:
    """The buffer that `value` is directly a view of, if any."""
    if isinstance(value, OpResult) and lookup(value.op, ViewLike) and is_buffer(value):
        return value.op.operands[value.index]
    return None


class Elementwise(OpTrait):
    """On vectors of one shape, computes in each lane what it computes on scalars."""


class ShapeQuery(OpTrait):
    """Asks for the shape of its first operand, and neither reads its elements nor hands it on."""


class _Number(Protocol):
    def __add__(self, other: Self, /) -> Self: ...
    def __mul__(self, other: Self, /) -> Self: ...


Size = TypeVar("Size", bound=_Number)
_Size_co = TypeVar("_Size_co", bound=_Number, covariant=True)


class Sizes(Protocol[_Size_co]):
    """The numbers in which the caller of `ResultShape` computes."""

    def value(self, value: int | SSAValue, /) -> _Size_co: ...
    def dim(self, shaped: SSAValue, axis: int, /) -> _Size_co: ...


@dataclass(frozen=True)
class ResultShape(OpTrait):
    """Says how its operands decide the dynamic sizes of its one result.

    A destination-style op needs none: each result has the shape of its init.
    """

    size: Callable[[Any, int, Sizes[Any]], Any]
    """From the op, a dynamic axis and the `Sizes` to the size, or to None if only a run tells."""


class AffineBound(NamedTuple):
    """The greatest result of a map as a lower bound, and the least as an upper one."""

    map: AffineMap
    operands: Sequence[SSAValue]


Bound: TypeAlias = int | SSAValue | AffineBound


class Bounds(NamedTuple):
    lower: Bound
    upper: Bound
    step: int | SSAValue


class LoopLike(OpTrait):
    """Runs its regions any number of times. Its induction variables are their first arguments."""

    is_parallel: ClassVar[bool] = False
    """Whether the iterations may run at the same time."""

    has_iter_args: ClassVar[bool] = False
    """Whether each result has a last operand as its init and a last argument in the body."""

    def bounds(self, op: Any) -> Sequence[Bounds] | None:
        """Those of each induction variable. None unless it counts up between signed bounds."""
        return None


class Branch(NamedTuple):
    """An edge of control flow, which hands the operands of `op` at `positions` to `targets`."""

    op: Operation
    """The op that has the regions, or a terminator in them."""
    positions: range
    targets: Sequence[SSAValue]
    """Arguments of an entry block, or the results."""


class RegionBranch(OpTrait, ABC):
    """Hands values, unchanged, into its regions, between them and out to its results.

    xDSL's `RegionBranchOpTrait` cannot be a model: it needs a trait on each terminator's class.
    """

    @abstractmethod
    def branches(self, op: Any) -> Iterator[Branch]: ...


@dataclass(frozen=True)
class RunsOneRegion(RegionBranch):
    """Runs at most one of its regions, once, and gives what that yields."""

    inputs: str | None = None
    """The operands that become the arguments of the region."""

    def branches(self, op: Operation) -> Iterator[Branch]:
        for region in op.regions:
            if self.inputs is not None:
                yield Branch(op, positions_of(op, self.inputs), region.blocks[0].args)
            for block in region.blocks:
                if (end := block.last_op) is not None and not end.successors:
                    yield Branch(end, range(len(end.operands)), op.results)


class SequentialLoop(LoopLike, RegionBranch):
    """A loop of which each iteration yields the iter args of the next."""

    has_iter_args = True

    def branches(self, op: Operation) -> Iterator[Branch]:
        body, count = op.regions[0].block, len(op.results)
        assert body.last_op is not None
        for targets in (body.args[len(body.args) - count :], op.results):
            yield Branch(op, range(len(op.operands) - count, len(op.operands)), targets)
            yield Branch(body.last_op, range(count), targets)


def incoming(value: SSAValue) -> list[SSAValue]:
    """The values that region branches hand to `value`. Empty if it is defined in another way."""
    op = value.block.parent_op() if isinstance(value, BlockArgument) else value.owner
    interface = lookup(op, RegionBranch)
    return [
        branch.op.operands[position]
        for branch in (interface.branches(op) if interface else ())
        for position, target in zip(branch.positions, branch.targets)
        if target is value
    ]


class FixedBody(OpTrait):
    """Its region describes it, rather than holds ops that run in turn: none may enter or leave."""


class PartlyIsolated(IsolatedFromAbove, ABC):
    """The op's regions see only some of the values around it."""

    @abstractmethod
    def admits(self, value: SSAValue) -> bool: ...

    def verify(self, op: Operation) -> None:
        for user in (inner for region in op.regions for inner in region.walk()):
            if not all(op.is_ancestor(x.owner) or self.admits(x) for x in user.operands):
                raise VerifyException(f"'{user.name}' uses a value defined outside the region")
