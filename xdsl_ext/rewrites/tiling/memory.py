"""What the ops in a region do to memory, and which buffers overlap, looking through calls."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import SymbolTable

from xdsl_ext.analysis.aliasing import Origin, base, may_alias, origin
from xdsl_ext.analysis.effects import Effect, effects
from xdsl_ext.analysis.indices import at_most
from xdsl_ext.rewrites.tiling.layouts import overlaps_itself
from xdsl_ext.rewrites.tiling.slices import box_of


def inner_effects(op: Operation) -> Iterator[Effect]:
    """The effects inside `op` and the functions it calls, but for those on their own buffers.

    A call is still taken to read and write each buffer that it is handed.
    """
    scopes = [op]
    for scope in scopes:
        for effect in (effect for effect in effects(scope) if effect.op is not scope):
            if effect.target is not None:
                if not _is_local(effect.target, scope):
                    yield effect
            elif (callee := _definition(effect.op)) is None:
                yield effect
            elif callee not in scopes:
                scopes.append(callee)


def is_opaque(op: Operation) -> bool:
    """Whether nothing says what `op` does: it is unregistered, or calls a mere declaration."""
    return isinstance(op, UnregisteredOp | func.CallOp) and _definition(op) is None


def _definition(call: Operation) -> func.FuncOp | None:
    callee = SymbolTable.lookup_symbol(call, call.callee) if isinstance(call, func.CallOp) else None
    return callee if isinstance(callee, func.FuncOp) and not callee.is_declaration else None


def _is_local(buffer: SSAValue, scope: Operation) -> bool:
    is_own = origin(buffer) in (Origin.ALLOCATION, Origin.ARGUMENT)
    return is_own and scope.is_ancestor(base(buffer).owner)


@dataclass(frozen=True)
class Surroundings:
    """What the module around an op says about the memory that the op can reach."""

    op: Operation

    @cached_property
    def _module(self) -> Operation:
        module = self.op
        while module.name != "builtin.module" and (parent := module.parent_op()):
            module = parent
        return module

    @cached_property
    def _calls(self) -> list[func.CallOp]:
        return [op for op in self._module.walk() if isinstance(op, func.CallOp)]

    @cached_property
    def has_variables(self) -> bool:
        """Whether there is state that an op could reach without being handed a buffer."""
        return any(
            symbol.name.endswith(".global") and "constant" not in symbol.properties
            for symbol in self._module.regions[0].ops
        )

    def may_overlap(self, a: SSAValue | None, b: SSAValue | None) -> bool:
        """Like `may_alias`, but two arguments overlap if a call passes them views of one buffer."""
        if a is None or b is None:
            return may_alias(a, b)
        pairs = [(a, b)]
        for x, y in pairs:
            if not _are_apart(x, y):
                # A caller's buffer of unknown origin is trusted, like an argument from outside.
                is_known = Origin.UNKNOWN not in (origin(x), origin(y))
                if base(x) is base(y) or (may_alias(x, y) and (is_known or (x, y) == (a, b))):
                    return True
                pairs += [pair for pair in self._in_callers(x, y) if pair not in pairs]
        return False

    def _in_callers(self, a: SSAValue, b: SSAValue) -> Iterator[tuple[SSAValue, SSAValue]]:
        """What two buffers stand for at each call, if either is an argument of a function."""
        for entry in {base(x).owner for x in (a, b) if origin(x) is Origin.ARGUMENT}:
            function = entry.parent_op()
            assert isinstance(entry, Block) and isinstance(function, func.FuncOp)
            for call in self._calls:
                if call.callee.root_reference == function.sym_name:
                    passed: dict[SSAValue, SSAValue] = dict(zip(entry.args, call.operands))
                    yield passed.get(base(a), a), passed.get(base(b), b)


def _are_apart(a: SSAValue, b: SSAValue) -> bool:
    """Whether two buffers lie in subviews of one buffer that share no element."""
    return any(
        x.source is y.source
        and not overlaps_itself(x.source)
        and any(
            at_most(1, p.stride)
            and at_most(1, q.stride)
            and at_most(p.offset + (p.size - 1) * p.stride + 1, q.offset)
            for spans in zip(box_of(x), box_of(y), strict=True)
            for p, q in (spans, reversed(spans))
        )
        for x in _subviews(a)
        for y in _subviews(b)
    )


def _subviews(buffer: SSAValue) -> list[memref.SubviewOp]:
    op = buffer.owner
    return [op, *_subviews(op.source)] if isinstance(op, memref.SubviewOp) else []
