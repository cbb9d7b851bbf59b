"""Who calls each function of a module, and what a call may do to memory."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import chain

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, SymbolRefAttr
from xdsl.ir import Operation, SSAValue
from xdsl.utils.hints import isa
from xdsl.utils.symbol_table import SymbolTableCollection

from xdsl_ext.analysis.aliasing import Origin, base, escapes, origin
from xdsl_ext.analysis.effects import ALLOC, Effect, effects

READNONE = "llvm.readnone"
"""On a function without a body: its results depend on its operands alone, and it has no effects."""


class CallGraph:
    """It reads no more of the module around an op than the questions need, and that once."""

    def __init__(self, op: Operation) -> None:
        self._root = op.get_toplevel_object()
        self._symbols = SymbolTableCollection()
        self._summaries: dict[func.FuncOp, Sequence[Effect]] = {}

    def symbol(self, op: Operation) -> Operation | None:
        """The function or the global that `op` names."""
        return next(self._symbols_of(op), None)

    def _symbols_of(self, op: Operation) -> Iterator[Operation]:
        for name in (*op.properties.values(), *op.attributes.values()):
            if isinstance(name, SymbolRefAttr) and (
                symbol := self._symbols.lookup_nearest_symbol_from(op, name)
            ):
                yield symbol

    def symbols_in(self, op: Operation) -> Iterator[Operation]:
        """Those that an op names anywhere in its attributes, as in a list."""
        pending: list[object] = [*op.properties.values(), *op.attributes.values()]
        for each in pending:
            if isinstance(each, SymbolRefAttr):
                yield from filter(None, [self._symbols.lookup_nearest_symbol_from(op, each)])
            elif isinstance(each, DictionaryAttr):
                pending += each.data.values()
            elif isa(each, ArrayAttr):
                pending += each.data

    def is_recursive(self, function: func.FuncOp) -> bool:
        """Whether direct calls lead from a function back to it."""
        return function in self._recursive

    @cached_property
    def _recursive(self) -> set[func.FuncOp]:
        functions = (op for op in self._root.walk() if isinstance(op, func.FuncOp))
        callees = {op: set(filter(None, map(self.callee, op.walk()))) for op in functions}
        sorter = TopologicalSorter(callees)
        with suppress(CycleError):
            sorter.prepare()
        while ready := sorter.get_ready():
            sorter.done(*ready)
            for function in ready:
                del callees[function]
        # What is left lies on a cycle, or leads to one.
        found = set[func.FuncOp]()
        for function, direct in callees.items():
            reached = list(direct)
            for each in reached:
                reached += callees.get(each, set()).difference(reached)
            found.update({function}.intersection(reached))
        return found

    def users(self, symbol: Operation) -> Sequence[Operation]:
        """The ops that name a function or a global."""
        return self._users.get(symbol, ())

    @cached_property
    def _users(self) -> dict[Operation, list[Operation]]:
        users = defaultdict[Operation, list[Operation]](list)
        for op in self._root.walk():
            for symbol in self._symbols_of(op):
                users[symbol].append(op)
        return users

    def callee(self, op: Operation) -> func.FuncOp | None:
        """The function that `op` calls, if it has a body."""
        callee = self.symbol(op) if isinstance(op, func.CallOp) else None
        return callee if isinstance(callee, func.FuncOp) and not callee.is_declaration else None

    def effects(self, op: Operation) -> list[Effect]:
        """The effects in `op` whose order can matter.

        A call has those of its callee, and is taken to read and write each buffer it is handed.
        """
        found: list[Effect] = []
        for effect in self._direct_effects(op):
            if effect.target is None and (callee := self.callee(effect.op)):
                found += (inner._replace(op=effect.op) for inner in self.summary(callee))
            else:
                found.append(effect)
        return list(dict.fromkeys(found))

    def _direct_effects(self, op: Operation) -> Iterator[Effect]:
        for effect in effects(op):
            callee = self.symbol(effect.op) if isinstance(effect.op, func.CallOp) else None
            is_pure = callee and effect.target is None and READNONE in callee.attributes
            if effect.kind is not ALLOC and not is_pure:
                yield effect

    def summary(self, function: func.FuncOp) -> Sequence[Effect]:
        """The effects of a function, and of those it calls, on globals and the outside world."""
        if function not in self._summaries:
            found, functions = list[Effect](), [function]
            for each in functions:
                ops = (op for block in each.body.blocks for op in block.ops)
                for effect in chain.from_iterable(map(self._direct_effects, ops)):
                    if effect.target is None and (callee := self.callee(effect.op)):
                        functions += [callee] * (callee not in functions)
                    elif effect.target is None or origin(effect.target) is Origin.UNKNOWN:
                        found.append(effect._replace(target=None))
                    elif origin(effect.target) is Origin.GLOBAL:
                        found.append(effect._replace(target=base(effect.target)))
            self._summaries[function] = found
        return self._summaries[function]

    def leaves_module(self, buffer: SSAValue) -> bool:
        """Whether `buffer` escapes, other than into callees that keep it to themselves."""
        buffers = [base(buffer)]
        for each in buffers:
            for use in escapes(each):
                if (callee := self.callee(use.operation)) is None:
                    return True
                if (argument := callee.args[use.index]) not in buffers:
                    buffers.append(argument)
        return False
