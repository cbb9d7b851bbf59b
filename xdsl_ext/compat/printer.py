"""Printers that lose nothing of the IR."""

# pyright: reportPrivateUsage=false

import re
from collections.abc import Iterable
from dataclasses import dataclass
from io import StringIO
from typing import Any

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import AnyFloat, Builtin, DenseIntOrFPElementsAttr, FileLineColLoc
from xdsl.ir import Block, Dialect, Operation, SSAValue
from xdsl.printer import Printer

from xdsl_ext.compat.amend import SYNTAX
from xdsl_ext.compat.elements import PIECE
from xdsl_ext.compat.literals import is_odd_integer
from xdsl_ext.compat.resources import external_resources
from xdsl_ext.compat.splats import is_compact
from xdsl_ext.diagnostics import Source

_print_dense = DenseIntOrFPElementsAttr.print_without_type

_MAX_LISTED = 100
"""A constant with more elements is printed in hex, as by xDSL and MLIR."""
_ESCAPED = re.compile(rb'[^ -~]|["\\]')
_IMPLICIT = ("affine.yield", "memref.alloca_scope.return", "scf.yield")


class LosslessPrinter(Printer):
    """Prints as xDSL does, except where that would not read back as the same IR."""

    _generic_for: Operation | None = None

    def needs_generic_form(self, op: Any) -> bool:
        """Whether the op's custom form has no room for its attributes."""
        if op.attributes and not getattr(op, "PRINT_ATTRS_IN_FRONT", True):
            return not isinstance(self, MLIRPrinter)  # a linalg op: xDSL and MLIR differ on where
        if op.name in ("affine.dma_start", "affine.dma_wait"):
            return len(op.attributes) > len(op.MAPS)
        if op.name == "scf.reduce":  # its attributes would be read as a region
            return bool(op.attributes) and not op.operands
        return bool(op.attributes) and op.name in ("pdl.operation", "pdl.pattern")

    def print_op(self, op: Operation) -> None:
        if not self.print_generic_format and self.needs_generic_form(op):
            self.print_generic_format, self._generic_for = True, op
        super().print_op(op)

    def print_op_with_default_format(self, op: Operation) -> None:
        if op is self._generic_for:  # the ops inside it keep their own forms
            self.print_generic_format, self._generic_for = False, None
        super().print_op_with_default_format(op)

    def print_block(
        self, block: Block, print_block_args: bool = True, print_block_terminator: bool = True
    ) -> None:
        """xDSL leaves out a yield without operands, even if it has attributes."""
        if (last := block.last_op) is not None and last.name in _IMPLICIT:
            print_block_terminator |= bool(last.attributes)
        super().print_block(block, print_block_args, print_block_terminator)

    def print_ssa_value(self, value: SSAValue) -> str:
        """xDSL can give two values one name: `%a_1` for the second `a` and the first `a_1`."""
        if value not in self._ssa_values and (hint := value.name_hint):
            counts = self.ssa_names
            while _is_taken(counts, hint):
                counts[hint] = counts.get(hint, 0) + 1
        return super().print_ssa_value(value)

    def print_float(self, value: float, type: AnyFloat) -> None:
        """xDSL raises on `f80` and `f128`. Like MLIR, it reads their literals as doubles."""
        if type.bitwidth <= 64:
            super().print_float(value, type)
        else:
            self.print_string(f"{value:.16e}".replace("inf", "1.0e999"))

    def print_bytes_literal(self, bytestring: bytes) -> None:
        """xDSL takes a second for each megabyte."""
        escaped = _ESCAPED.sub(
            lambda m: rb"\\" if m[0] == b"\\" else b"\\%02X" % ord(m[0]), bytestring
        )
        self.print_string(f'"{escaped.decode()}"')

    def print_resource_handle(self, dialect: str, handle: str) -> None:
        """xDSL does not quote the name of a resource that is not an identifier."""
        self._dialect_resources.setdefault(dialect, set()).add(handle)
        self.print_identifier_or_string_literal(handle)

    def print_metadata(self, dialects: Iterable[Dialect]) -> None:
        stores = {d.name: d.get_interface(OpAsmDialectInterface) for d in dialects}
        super().print_metadata(
            Dialect(name, [], [], [_QuotingStore(store)]) for name, store in stores.items() if store
        )


class MLIRPrinter(LosslessPrinter):
    """Also prints the syntax that only MLIR and `MLIRParser` read."""

    def print_op(self, op: Operation) -> None:
        syntax = SYNTAX.get(type(op))
        if (
            not (syntax and syntax.print)
            or self.print_generic_format
            or self.needs_generic_form(op)
        ):
            return super().print_op(op)
        self._print_results(op)
        self.print_string(op.name)
        syntax.print(op, self)
        if self.print_debuginfo:
            self.print_string(" ")
            self.print_attribute(op.location)


@dataclass
class _QuotingStore(OpAsmDialectInterface):
    store: OpAsmDialectInterface

    def build_resources(self, keys: Iterable[str]) -> dict[str, str]:
        return {_quoted(key): blob for key, blob in self.store.build_resources(keys).items()}


def _quoted(key: str) -> str:
    Printer(stream := StringIO()).print_identifier_or_string_literal(key)
    return stream.getvalue()


def _is_taken(counts: dict[str, int], hint: str) -> bool:
    """Whether the next name for `hint` has been made from another hint."""
    if count := counts.get(hint):
        return f"{hint}_{count}" in counts
    stem, _, suffix = hint.rpartition("_")
    return suffix.isdecimal() and int(suffix) < counts.get(stem, 0)


def spell(op: Operation) -> str:
    """`str(op)`. It has MLIR's syntax only if the op's file was read by a parser of that syntax."""
    top = op.get_toplevel_object()
    printer = (MLIRPrinter if any(map(_was_read_here, top.walk())) else LosslessPrinter)(
        stream := StringIO()
    )
    printer.print_op(op)
    if op is top and op.name == "builtin.module":
        printer.print_metadata([Builtin])
    return "\n".join(filter(None, (stream.getvalue(), external_resources(op))))


def _was_read_here(op: Operation) -> bool:
    return isinstance(op.location, FileLineColLoc) and isinstance(op.location.filename.data, Source)


def print_dense_elements(self: DenseIntOrFPElementsAttr, printer: Printer) -> None:
    """xDSL unpacks every element, and prints odd integers as bytes that MLIR does not read."""
    if not len(self) or not (is_compact(self) or isinstance(printer, LosslessPrinter)):
        _print_dense(self, printer)
    elif self.is_splat():
        with printer.delimited("dense<", ">"):
            self._print_one_elem(next(self.iter_values()), printer)
    elif is_odd_integer(self.get_element_type()) and self.shape_is_complete:
        with printer.delimited("dense<", ">"):
            self._print_dense_list(self.get_values(), self.get_shape(), printer)
    elif len(self) > _MAX_LISTED:
        with printer.delimited('dense<"0x', '">'):
            for at in range(0, len(data := self.data.data), PIECE):
                printer.print_string(data[at : at + PIECE].hex().upper())
    else:
        _print_dense(self, printer)
