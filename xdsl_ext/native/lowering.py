"""The rewrites that take a copy of a program to what the emitter knows: loops on memrefs."""

from collections.abc import Iterator, Sequence

import numpy as np
from xdsl.dialects import func, memref
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    ModuleOp,
    NameLoc,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
)
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint
from xdsl.utils.symbol_table import SymbolTableCollection

from xdsl_ext.analysis.verification import verify
from xdsl_ext.calling.arrays import Array, check_allocation, read_only
from xdsl_ext.calling.constants import is_mutable_global, literal, number_elided
from xdsl_ext.calling.dtypes import TENSORS, dtype_of
from xdsl_ext.calling.errors import ExecutionError, Fault, UnsupportedError, located
from xdsl_ext.calling.layouts import with_layout
from xdsl_ext.calling.signature import entry_function
from xdsl_ext.diagnostics import location_of
from xdsl_ext.dialects.bufferization import WRITABLE
from xdsl_ext.rewrites.bufferization import Options, bufferize
from xdsl_ext.rewrites.layout.copies import transpositions_to_copies
from xdsl_ext.rewrites.linalg_to_loops import lower_linalg_to_loops
from xdsl_ext.rewrites.patterns import apply_lowerings
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.vectorization.large import lower_large_vectors
from xdsl_ext.rewrites.vectorization.masks import lower_masks

REGISTER_LANES = 2048
"""A vector of more lanes is kept in memory and computed by loops, not unrolled into registers."""


class Symbols:
    """The functions and globals that ops refer to."""

    def __init__(self) -> None:
        self._tables = SymbolTableCollection()
        self._referred: dict[Operation, list[Operation]] = {}

    def lookup(self, user: Operation, name: SymbolRefAttr) -> Operation:
        if (found := self._tables.lookup_nearest_symbol_from(user, name)) is None:
            raise Fault(f"refers to {name}, which is not defined")
        return found

    def reached_from(self, root: Operation) -> list[Operation]:
        """What an op refers to, what those refer to, and so on."""
        reached = dict.fromkeys(pending := list(self._referred_by(root)))
        while pending:
            new = [each for each in self._referred_by(pending.pop()) if each not in reached]
            reached.update(dict.fromkeys(new))
            pending += new
        return list(reached)

    def _referred_by(self, root: Operation) -> list[Operation]:
        if root not in self._referred:
            uses = ((op, name) for op in root.walk() for name in op.properties.values())
            names = ((op, name) for op, name in uses if isinstance(name, SymbolRefAttr))
            found = (self._tables.lookup_nearest_symbol_from(*pair) for pair in names)
            self._referred[root] = list(dict.fromkeys(filter(None, found)))
        return self._referred[root]


class Lowered:
    """Some functions and all that they reach. Errors name the ops of the program as written."""

    def __init__(self, module: ModuleOp, names: Sequence[str], stand_ins: bool) -> None:
        self.module, self.stand_ins = module.clone(), stand_ins
        number_elided(self.module)
        _keep_only(self.module, entries := [entry_function(self.module, name) for name in names])
        self._origins = {id(op.location): op for op in _with_own_locations(self.module)}
        self.declared = _signatures(self.module)
        """Each function with the types that it was written with."""
        rewriter = PatternRewriter(InsertPoint.at_end(self.module.body.block))
        try:
            self._lower_outside_ops()
            lower_masks(self.module, rewriter)
            lower_large_vectors(self.module, rewriter, REGISTER_LANES)
            if _has_tensors(self.module):
                _bufferize(self.module, entries)
                if self._lower_outside_ops():
                    lower_large_vectors(self.module, rewriter, REGISTER_LANES)
        except Refusal as refusal:
            raise UnsupportedError(refusal.diagnostic()) from None
        transpositions_to_copies(self.module, rewriter)
        lower_linalg_to_loops(self.module, rewriter)
        self.entries = [entry_function(self.module, name) for name in names]
        self.symbols = Symbols()
        self.used = dict.fromkeys(
            op for entry in self.entries for op in self.symbols.reached_from(entry)
        )
        """The functions and globals that ops refer to."""
        self.globals: dict[Operation, Array] = {}

    def _lower_outside_ops(self) -> bool:
        if changed := apply_lowerings(self.module):
            verify(self.module)
            self.declared = _signatures(self.module) | self.declared
        return changed

    @property
    def variables(self) -> dict[str, Array]:
        """The globals that are not constant, by name."""
        variables: dict[str, Array] = {}
        for op in self.module.ops:
            if isinstance(op, memref.GlobalOp) and not op.constant:
                try:
                    variables[op.sym_name.data] = self.contents(op)
                except Fault as fault:
                    raise self.error(op, fault) from None
        return variables

    def origin(self, op: Operation) -> Operation:
        return self._origins.get(id(op.location), op)

    def error(self, op: Operation, fault: Fault) -> ExecutionError:
        return located(self.origin(op), fault)

    def contents(self, definition: Operation) -> Array:
        """The memory of a global, which lasts between calls. A constant's is the module's own."""
        if not isinstance(definition, memref.GlobalOp):
            raise Fault("refers to what is not a 'memref.global'")
        if definition not in self.globals:
            type, initial = definition.type, definition.properties.get("initial_value")
            check_allocation(type.get_shape(), dtype_of(type))
            if initial is None or isinstance(initial, UnitAttr):
                array = np.zeros(type.get_shape(), dtype_of(type))
            else:
                array = np.require(literal(initial, self.stand_ins), requirements=["C", "A"])
                array = array if definition.constant else array.copy()
            array = with_layout(array, type)
            self.globals[definition] = read_only(array) if definition.constant else array
        return self.globals[definition]


def _signatures(module: ModuleOp) -> dict[str, func.FuncOp]:
    functions = (op for op in module.walk() if isinstance(op, func.FuncOp))
    return {op.sym_name.data: op.clone_without_regions() for op in functions}


def _keep_only(module: ModuleOp, entries: Sequence[func.FuncOp]) -> None:
    block, symbols = module.body.block, Symbols()
    reached = (op for entry in entries for op in (entry, *symbols.reached_from(entry)))
    needed = set(map(block.find_ancestor_op_in_block, reached))
    for op in reversed(block.ops):
        if op not in needed and not is_mutable_global(op):
            block.erase_op(op, safe_erase=False)


def _with_own_locations(module: ModuleOp) -> Iterator[Operation]:
    """Rewrites hand locations on, so one that no other op has tells where a new op came from."""
    for op in module.walk():
        op.location = NameLoc(StringAttr(op.name), location_of(op))
        yield op


def _bufferize(module: ModuleOp, entries: Sequence[func.FuncOp]) -> None:
    """Whatever an entry function says of itself, the caller's tensors are never written."""
    for entry in entries:
        entry.sym_visibility = None
        if entry.arg_attrs:
            kept = (
                {k: v for k, v in marks.data.items() if k != WRITABLE} for marks in entry.arg_attrs
            )
            entry.arg_attrs = ArrayAttr(map(DictionaryAttr, kept))
    bufferize(module, Options(function_boundaries=True))


def _has_tensors(module: ModuleOp) -> bool:
    for op in module.walk():
        types = [*op.result_types, *op.operand_types]
        if isinstance(op, func.FuncOp):
            types += [*op.function_type.inputs, *op.function_type.outputs]
        if any(isinstance(type, TENSORS) for type in types):
            return True
    return False
