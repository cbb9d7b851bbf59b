"""What the calls within a module say about the memory that its functions reach."""

from collections import defaultdict
from itertools import combinations

from xdsl.dialects import func
from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Operation
from xdsl.utils.symbol_table import SymbolTableCollection

from xdsl_ext.analysis.aliasing import Origin, may_alias, origin
from xdsl_ext.analysis.effects import effects, is_buffer

# The property by which an op names a function.
_REFERENCES = {"func.call": "callee", "func.constant": "value"}
_OWN = (Origin.ALLOCATION, Origin.ARGUMENT)


class Calls:
    """Two facts on each function, which spread along the calls."""

    def __init__(self, module: Operation) -> None:
        self._callee: dict[Operation, Operation] = {}
        callers = defaultdict[Operation, list[Operation]](list)
        buffer_callees = defaultdict[Operation, list[Operation]](list)
        aliased: list[Operation] = []
        symbols = SymbolTableCollection()
        for op in module.walk():
            name = op.properties.get(_REFERENCES.get(op.name, ""))
            if isinstance(name, SymbolRefAttr) and (
                callee := symbols.lookup_nearest_symbol_from(op, name)
            ):
                if not isinstance(op, func.CallOp) or _passes_aliases(op):
                    aliased.append(callee)
                if isinstance(op, func.CallOp) and (caller := function_of(op)):
                    self._callee[op] = callee
                    callers[callee].append(caller)
                    if any(is_buffer(x) and origin(x) is Origin.ARGUMENT for x in op.operands):
                        buffer_callees[caller].append(callee)
        self._aliased = _closure(aliased, buffer_callees)
        self._worldly = _closure(list(filter(self._reaches_world, callers)), callers)

    def has_distinct_arguments(self, function: Operation | None) -> bool:
        """Whether no call in the module passes it buffers that overlap each other or a global."""
        return function not in self._aliased

    def is_contained(self, op: Operation) -> bool:
        """Whether `op` is a call that touches no memory but that of its operands."""
        return op in self._callee and self._callee[op] not in self._worldly

    def _reaches_world(self, function: Operation) -> bool:
        if not isinstance(function, func.FuncOp) or function.is_declaration:
            return True
        return any(
            effect.op not in self._callee
            if effect.target is None
            else origin(effect.target) not in _OWN
            for block in function.body.blocks
            for op in block.ops
            for effect in effects(op)
        )


def function_of(op: Operation) -> func.FuncOp | None:
    around = op.parent_op()
    while around is not None and not isinstance(around, func.FuncOp):
        around = around.parent_op()
    return around


def _passes_aliases(call: func.CallOp) -> bool:
    buffers = list(filter(is_buffer, call.operands))
    return any(origin(buffer) not in _OWN for buffer in buffers) or any(
        may_alias(a, b) for a, b in combinations(buffers, 2)
    )


def _closure(start: list[Operation], edges: dict[Operation, list[Operation]]) -> set[Operation]:
    reached = set(start)
    while start:
        new = set(edges.get(start.pop(), ())) - reached
        reached |= new
        start += new
    return reached
