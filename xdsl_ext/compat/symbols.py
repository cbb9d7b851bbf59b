"""Gaps in xDSL's symbol tables, closed on import.

It searches the whole table for each call, so verifying a module takes quadratic time. And it
refuses the visibility of a module where MLIR prints it, among the properties.
"""

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Operation
from xdsl.irdl import IRDLOperation
from xdsl.traits import SymbolOpInterface, SymbolTable

from xdsl_ext.compat.amend import amend

_lookup_symbol = SymbolTable.lookup_symbol


def _name(op: Operation) -> str | None:
    trait = op.get_trait(SymbolOpInterface)
    name = trait and trait.get_sym_attr_name(op)
    return name.data if name else None


def _lookup_in_index(op: Operation, name: str | StringAttr | SymbolRefAttr) -> Operation | None:
    """The index is only a guess, which is checked, so rewrites need not keep it up to date."""
    reference = name if isinstance(name, SymbolRefAttr) else SymbolRefAttr(name)
    table: Operation | None = op
    while table is not None and not table.has_trait(SymbolTable):
        table = table.parent_op()
    if table is None or reference.nested_references:
        return _lookup_symbol(op, name)
    key, block = reference.root_reference.data, table.regions[0].block
    guess: Operation | None = vars(table).get("_symbols", {}).get(key)
    if guess is not None and guess.parent is block and _name(guess) == key:
        return guess
    index = vars(table)["_symbols"] = {_name(symbol): symbol for symbol in reversed(block.ops)}
    return index.get(key)


SymbolTable.lookup_symbol = staticmethod(_lookup_in_index)


@amend(ModuleOp)
class Module(IRDLOperation):
    def __post_init__(self) -> None:
        if "sym_visibility" in self.properties:
            self.attributes["sym_visibility"] = self.properties.pop("sym_visibility")
        IRDLOperation.__post_init__(self)
