"""Bufferising the functions of a module, each before those that call it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import count
from typing import Any

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import FunctionType, StringAttr, SymbolRefAttr
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter
from xdsl.traits import SymbolTable

from xdsl_ext.rewrites.bufferization.emitter import Emitter
from xdsl_ext.rewrites.bufferization.layouts import converted, has_tensors
from xdsl_ext.rewrites.bufferization.liveness import Liveness
from xdsl_ext.rewrites.bufferization.options import Options
from xdsl_ext.rewrites.bufferization.planner import Planner
from xdsl_ext.rewrites.bufferization.rule import Rule, registered
from xdsl_ext.rewrites.bufferization.rules.boundaries import fallback
from xdsl_ext.rewrites.bufferization.rules.functions import Signature
from xdsl_ext.rewrites.bufferization.rules.globals import converted_global
from xdsl_ext.rewrites.refusal import Refusal


class Program:
    """The plan for a module or a function. Making it changes nothing, and may raise a `Refusal`."""

    def __init__(self, root: Operation, options: Options):
        self.root, self.options = root, options
        if options.function_boundaries and not root.has_trait(SymbolTable):
            raise Refusal(root, "expected module target to bufferize function boundaries")
        self._tables: dict[Operation, dict[str, Operation]] = {}
        self._serial = count()
        self._symbols = list(_symbols_in(root))
        self.globals = {op: new for op in self._symbols if (new := converted_global(op, options))}
        """The `memref.global` that takes the place of each global tensor."""
        for op in () if options.allow_unknown_ops else self._symbols:
            if not isinstance(op, func.FuncOp) and any(map(has_tensors, op.walk())):
                raise Refusal(op, "op was not bufferized: it has tensors outside any 'func.func'")
        self.constants: dict[Hashable, tuple[memref.GlobalOp, list[Operation]]] = {}
        """The global made for each constant, and the ops that were made to get it."""
        self.signatures: dict[Operation, Signature] = {}
        self.internal: set[Operation] = set()
        """The private functions that are planned before each of their calls, all of them direct."""
        self._plans = [self._plan(function) for function in self._callees_first()]

    def apply(self) -> None:
        for plan in self._plans:
            Emitter(plan, self.options).run()
        for symbol, users in self.constants.values():
            if all(user.parent is None for user in users):
                Rewriter.erase_op(symbol)
        for old, new in self.globals.items():
            Rewriter.replace_op(old, new)
        if self.options.function_boundaries:
            self._convert_function_values()

    def _plan(self, function: func.FuncOp) -> Planner:
        liveness = Liveness(function, self._rule_for)
        planner = Planner(liveness, copy_before_write=self.options.copy_before_write)
        liveness.rule.plan(planner)
        return planner

    def _rule_for(self, op: Operation) -> Rule[Any]:
        return (registered(op) or fallback)(op, self)

    def _callees_first(self) -> list[func.FuncOp]:
        functions = [op for op in self._symbols if isinstance(op, func.FuncOp)]
        if not self.options.function_boundaries:
            return functions
        graph = TopologicalSorter[Operation]()
        called, escaped = set[Operation](), set[Operation | None]()
        for symbol in self._symbols:
            graph.add(symbol)
            for op in symbol.walk():
                if isinstance(op, func.CallOp) and (callee := self.lookup(op, op.callee)):
                    graph.add(symbol, callee)
                    called.add(callee)
                else:
                    names = *op.properties.values(), *op.attributes.values()
                    references = (name for name in names if isinstance(name, SymbolRefAttr))
                    escaped.update(self.lookup(op, name) for name in references)
        with suppress(CycleError):
            graph.prepare()
        order: dict[Operation, int] = {}
        while ready := graph.get_ready():
            order |= dict.fromkeys(ready, len(order))
            graph.done(*ready)
        called -= escaped
        private = (op for op in functions if op.sym_visibility == StringAttr("private"))
        self.internal.update(op for op in private if op in order and op in called)
        return sorted(functions, key=lambda function: order.get(function, len(order)))

    def _convert_function_values(self) -> None:
        for op in self.root.walk():
            blocks = (block for region in op.regions for block in region.blocks)
            for value in [*op.results, *(argument for block in blocks for argument in block.args)]:
                if isinstance(value.type, FunctionType) and converted(value.type) != value.type:
                    Rewriter.replace_value_with_new_type(value, converted(value.type))

    # Symbols. xDSL's look-up scans the module, which would make the pass quadratic.

    def lookup(self, user: Operation, name: SymbolRefAttr) -> Operation | None:
        found = self.table_around(user)
        for part in (name.root_reference, *name.nested_references):
            found = found and self._names(found).get(part.data)
        return found

    def table_around(self, op: Operation) -> Operation | None:
        table = op.parent_op()
        while table is not None and not table.has_trait(SymbolTable, value_if_unregistered=False):
            table = table.parent_op()
        return table

    def unused_name(self, table: Operation, prefix: str) -> str:
        names = (f"{prefix}_{number}" for number in self._serial)
        return next(name for name in names if name not in self._names(table))

    def _names(self, table: Operation) -> dict[str, Operation]:
        if table not in self._tables:
            named = ((op.get_attr_or_prop("sym_name"), op) for op in _children(table))
            self._tables[table] = {n.data: op for n, op in named if isinstance(n, StringAttr)}
        return self._tables[table]


def _children(op: Operation) -> Iterator[Operation]:
    return (child for region in op.regions for block in region.blocks for child in block.ops)


def _symbols_in(op: Operation) -> Iterator[Operation]:
    """The ops at the top level of a module and of those nested in it; a function is its own."""
    if not op.has_trait(SymbolTable, value_if_unregistered=False):
        yield op
        return
    for child in _children(op):
        yield from _symbols_in(child)
