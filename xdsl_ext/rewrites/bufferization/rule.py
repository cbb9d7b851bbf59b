"""How an op is bufferised: the base of all rules, and their registry."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from xdsl.ir import Operation, SSAValue
from xdsl.traits import OpTrait

from xdsl_ext.compat.amend import lineage
from xdsl_ext.dialects.interfaces import lookup
from xdsl_ext.rewrites.bufferization.buffers import Steps, View
from xdsl_ext.rewrites.bufferization.emitter import Emitter
from xdsl_ext.rewrites.bufferization.liveness import Liveness, tensor_operands
from xdsl_ext.rewrites.bufferization.planner import Planner

if TYPE_CHECKING:
    from xdsl_ext.rewrites.bufferization.program import Program

OpT = TypeVar("OpT", bound=Operation, covariant=True)


class Rule(Generic[OpT]):
    """One op on its way through the three stages, and what has been decided for it.

    As it stands, this is the rule of an op that reads its tensors and takes memrefs as well.
    The first two stages change no IR, and may raise a `Refusal`.
    """

    def __init__(self, op: OpT, program: Program):
        self.op, self.program = op, program
        self.steps: Steps = []
        """What comes just before the op."""
        self.views: dict[SSAValue, View] = {}
        """Where the op finds its tensors and leaves its results."""

    def analyse(self, liveness: Liveness) -> None:
        """Declare what the op reads and writes. The ops after it have done so."""
        for value in tensor_operands(self.op):
            liveness.read(self.op, value)

    def plan(self, planner: Planner) -> None:
        """Bind each tensor result to a view. The ops before it have done so."""

    def prepare(self, emitter: Emitter) -> None:
        """Define the memrefs that the steps start from."""

    def rewrite(self, emitter: Emitter) -> None:
        emitter.rebuild(self.op, [*map(emitter.buffer, self.op.operands)])


Factory = Callable[[Any, "Program"], Rule[Any]]
_Factory = TypeVar("_Factory", bound=Factory)

_BY_CLASS: dict[type[Operation], Factory] = {}
_BY_INTERFACE: dict[type[OpTrait], Factory] = {}


def rule(*kinds: type[Operation | OpTrait]) -> Callable[[_Factory], _Factory]:
    """Register a rule for ops of these classes, or else for those with these interfaces."""

    def register(factory: _Factory) -> _Factory:
        for kind in kinds:
            if issubclass(kind, Operation):
                _BY_CLASS[kind] = factory
            else:
                _BY_INTERFACE[kind] = factory
        return factory

    return register


def registered(op: Operation) -> Factory | None:
    by_class = (_BY_CLASS[base] for base in lineage(type(op)) if base in _BY_CLASS)
    by_interface = (factory for kind, factory in _BY_INTERFACE.items() if lookup(op, kind))
    return next(by_class, None) or next(by_interface, None)
