"""Finding the function to call, and checking and converting the arguments of a call."""

from collections.abc import Sequence, Set
from itertools import combinations
from typing import Any, Self, TypeAlias

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute
from xdsl.traits import SymbolTable

from xdsl_ext.calling.arrays import Array, read_only, restrided
from xdsl_ext.calling.dtypes import MEMREFS
from xdsl_ext.calling.errors import ExecutionError, Fault, Overlap, Unsupported, located
from xdsl_ext.calling.layouts import (
    has_layout,
    has_offset,
    is_same_view,
    overlap,
    overlaps_itself,
    strided_layout,
    with_layout,
)
from xdsl_ext.calling.uses import is_layout_seen, may_be_written
from xdsl_ext.calling.values import SHAPED, converter
from xdsl_ext.diagnostics import did_you_mean, error

NOALIAS = "llvm.noalias"

Copies: TypeAlias = list[tuple[Array, Array]]
"""Each of the caller's arrays with the copy that the program writes in its place."""


def entry_function(module: ModuleOp, name: str) -> FuncOp:
    if not isinstance(op := SymbolTable.lookup_symbol(module, name), FuncOp):
        known = (each.sym_name.data for each in module.ops if isinstance(each, FuncOp))
        message = f"the module has no function @{name}{did_you_mean(name, known)}"
        raise ExecutionError(error(module, message))
    return op


def returned(results: tuple[Any, ...]) -> Any:
    """What a Python call gives: None, a value or a tuple."""
    return None if not results else results[0] if len(results) == 1 else results


def write_back(copies: Copies) -> None:
    """To follow a call, even one that has failed."""
    for original, copy in copies:
        original[...] = copy


def _folds_over(type: Attribute) -> bool:
    """Whether the type itself puts two elements in one place, as every rewrite can see."""
    if not isinstance(type, MemRefType) or (layout := strided_layout(type)) is None:
        return False
    sizes = [2 if size == DYNAMIC_INDEX else size for size in type.get_shape()]
    known = [(size, step) for size, step in zip(sizes, layout.get_strides()) if step is not None]
    shape, strides = zip(*known) if known else ((), ())
    return overlaps_itself(restrided(np.empty(1, np.uint8), shape, strides))


def _written(function: FuncOp) -> list[int]:
    """The positions of the memrefs that a call may write."""
    types = enumerate(function.function_type.inputs)
    buffers = (n for n, type in types if isinstance(type, MEMREFS))
    return [n for n in buffers if function.is_declaration or may_be_written(function.args[n])]


class DistinctArguments:
    """What `llvm.noalias` promises: of memrefs that overlap a marked one, none is written."""

    def __init__(self, function: FuncOp, marked: Set[int], written: Set[int]):
        buffers = [arg for arg in function.args if isinstance(arg.type, MEMREFS)]
        pairs = combinations([arg.index for arg in buffers], 2)
        self.pairs = [pair for pair in pairs if marked & {*pair} and written & {*pair}]
        self.singles = [n for n in marked & written if not _folds_over(function.args[n].type)]

    @classmethod
    def of(cls, function: FuncOp, written: Sequence[int] | None = None) -> Self | None:
        marked = {n for n, marks in enumerate(function.arg_attrs or ()) if NOALIAS in marks.data}
        if not marked or function.is_declaration:
            return None
        return cls(function, marked, {*(_written(function) if written is None else written)})

    def check(self, values: Sequence[Any]) -> None:
        for n, m in self.pairs:
            if overlap(values[n], values[m]):
                raise Overlap(
                    f"has overlapping arrays as arguments {n} and {m}, "
                    f"but `{NOALIAS}` says that they are distinct; pass a copy"
                )
        for n in self.singles:
            if overlaps_itself(values[n]):
                raise Overlap(
                    f"has an array that overlaps itself as argument {n}, "
                    f"but `{NOALIAS}` says that its elements are distinct; pass a copy"
                )


class Signature:
    """Turns Python's arguments into those of one function. Its errors are located at that function.

    Machine code gets aligned arrays with the strides of their types, and no read-only array that
    it may write. An engine that works on NumPy `views` follows any strides and fails at such a
    write, so it gets the layout of a type only where the program can see it.
    """

    def __init__(
        self, function: FuncOp, *, views: bool = False, written: Sequence[int] | None = None
    ):
        """`written` is for a function whose ops are gone."""
        self.function, self._views = function, views
        self._types = types = function.function_type.inputs.data
        try:
            self._converters = [converter(type, f"argument {n}") for n, type in enumerate(types)]
        except Fault as fault:
            raise located(function, fault) from None
        self._buffers = [n for n, type in enumerate(types) if isinstance(type, MEMREFS)]
        shaped = [n for n, type in enumerate(types) if isinstance(type, SHAPED)]
        self._tensors = [n for n in shaped if n not in self._buffers]
        body = () if function.is_declaration else function.args
        self.written = _written(function) if written is None else written
        """The positions of the memrefs that a call may write."""
        self._layouts = {
            n: strided_layout(types[n])
            for n in shaped
            if not views or (body and n in self._buffers and is_layout_seen(body[n]))
        }
        self._distinct = DistinctArguments.of(function, self.written)

    def bind(self, given: Sequence[Any]) -> tuple[list[Any], Copies]:
        """A NumPy scalar or array for each argument, and what to `write_back` after the call."""
        try:
            if len(given) != len(self._types):
                raise Fault(f"expects {len(self._types)} arguments, got {len(given)}")
            values = [convert(each) for convert, each in zip(self._converters, given)]
            moved = [n for n in self._layouts if not self._is_in_place(n, values[n])]
            for n in self.written:
                if values[n] is not given[n] or not values[n].flags.writeable:
                    self._check_writeable(n, given[n], values[n])
                for m in self._tensors:
                    if m not in moved and overlap(values[m], values[n]):
                        moved.append(m)
            if self._distinct:
                self._distinct.check(values)
            return values, self._move(moved, values) if moved else []
        except (Fault, MemoryError) as fault:
            raise located(self.function, fault) from None

    def _is_in_place(self, n: int, array: Array) -> bool:
        layout = self._layouts[n]
        return has_layout(array, layout) and (not self._views or has_offset(array, layout))

    def _check_writeable(self, n: int, given: Any, value: Array) -> None:
        if not isinstance(given, np.ndarray):
            raise Fault(f"may write argument {n}, so it expects an array")
        if not given.flags.writeable and not self._views:
            raise Fault(f"may write argument {n}, which is a read-only array")
        if value.size and not overlap(value, given):
            raise Fault(f"may write argument {n}, so it expects its elements to be sign-extended")

    def _move(self, moved: Sequence[int], values: list[Any]) -> Copies:
        """Replace these arguments by copies with the layouts of their types."""
        originals, copies = list(values), Copies()
        for n in moved:
            array = originals[n]
            twins = self._twins(n, moved, originals) if n in self._buffers else [n]
            if twins[0] < n:
                values[n] = values[twins[0]]
                continue
            copy = with_layout(array.copy(), self._types[n])
            values[n] = copy if array.flags.writeable else read_only(copy)
            if array.flags.writeable and any(m in self.written for m in twins):
                copies.append((array, copy))
        return copies

    def _twins(self, n: int, moved: Sequence[int], values: Sequence[Any]) -> list[int]:
        """The memrefs that share a copy with this one. A copy would hide any other overlap."""
        array, layout = values[n], self._layouts[n]
        twins = [
            m
            for m in self._buffers
            if m in moved and self._layouts[m] == layout and is_same_view(array, values[m])
        ]
        is_written = any(m in self.written for m in twins)
        cannot = f"cannot copy argument {n} into the layout of {self._types[n]}, as it overlaps"
        if is_written and overlaps_itself(array):
            raise Unsupported(f"{cannot} itself and may be written")
        for m in self._buffers:
            if m not in twins and (is_written or m in self.written) and overlap(array, values[m]):
                raise Unsupported(f"{cannot} argument {m} and one of them may be written")
        return twins
