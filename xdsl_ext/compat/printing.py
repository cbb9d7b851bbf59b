"""Gaps in xDSL's printer, closed on import. `xdsl-opt` does not need them, and keeps its ways."""

# pyright: reportPrivateUsage=false

import re
from collections.abc import Iterable
from io import StringIO
from typing import Any

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import AnyFloat
from xdsl.ir import Block, Operation
from xdsl.printer import Printer

_print_op = Printer.print_op
_print_block = Printer.print_block
_print_float = Printer.print_float
_build_resources = OpAsmDialectInterface.build_resources

_ESCAPED = re.compile(rb'[^ -~]|["\\]')


_IMPLICIT = ("affine.yield", "memref.alloca_scope.return", "scf.yield")


def _print_op_with_attributes(self: Printer, op: Operation) -> None:
    """An op whose custom form has no room for its attributes is printed in generic form."""
    if self.print_generic_format or not (op.attributes and _loses_attributes(op)):
        return _print_op(self, op)
    self.print_generic_format = True
    try:
        _print_op(self, op)
    finally:
        self.print_generic_format = False


def _loses_attributes(op: Any) -> bool:
    if op.name in ("affine.dma_start", "affine.dma_wait"):
        return len(op.attributes) > len(op.MAPS)
    if op.name == "scf.reduce":
        return not op.operands  # its attributes would be read as a region
    return op.name in ("pdl.operation", "pdl.pattern")


def _print_block_with_yield(
    self: Printer, block: Block, print_block_args: bool = True, print_block_terminator: bool = True
) -> None:
    """xDSL leaves out a yield without operands, even if it has attributes."""
    if (last := block.last_op) is not None and last.name in _IMPLICIT:
        print_block_terminator |= bool(last.attributes)
    _print_block(self, block, print_block_args, print_block_terminator)


def _print_any_float(self: Printer, value: float, type: AnyFloat) -> None:
    """xDSL raises on `f80` and `f128`. Like MLIR, it reads their literals as doubles."""
    if type.bitwidth <= 64:
        _print_float(self, value, type)
    else:
        self.print_string(f"{value:.16e}".replace("inf", "1.0e999"))


def _print_bytes_at_once(self: Printer, bytestring: bytes) -> None:
    """xDSL takes a second for each megabyte."""
    escaped = _ESCAPED.sub(lambda m: rb"\\" if m[0] == b"\\" else b"\\%02X" % ord(m[0]), bytestring)
    self.print_string(f'"{escaped.decode()}"')


def _spell(key: str) -> str:
    """xDSL does not quote the name of a resource that is not an identifier."""
    Printer(stream := StringIO()).print_identifier_or_string_literal(key)
    return stream.getvalue()


def _print_resource_handle(self: Printer, dialect: str, handle: str) -> None:
    self._dialect_resources.setdefault(dialect, set()).add(handle)
    self.print_string(_spell(handle))


def _build_spelled_resources(self: OpAsmDialectInterface, keys: Iterable[str]) -> dict[str, str]:
    return {_spell(key): blob for key, blob in _build_resources(self, keys).items()}


Printer.print_op = _print_op_with_attributes
Printer.print_block = _print_block_with_yield
Printer.print_float = _print_any_float
Printer.print_bytes_literal = _print_bytes_at_once
Printer.print_resource_handle = _print_resource_handle
OpAsmDialectInterface.build_resources = _build_spelled_resources
