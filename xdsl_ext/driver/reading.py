"""From a file or a string to a module, or to one located error."""

import sys
from collections.abc import Sequence
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import UNKNOWN_LOC, ModuleOp, UnregisteredOp
from xdsl.ir import AttributeInvT, Operation, Region, SSAValue
from xdsl.parser import ForwardDeclaredValue, Parser, UnresolvedOperand
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.lexer import Position
from xdsl.utils.mlir_lexer import MLIRTokenKind

from xdsl_ext.analysis.verification import verify
from xdsl_ext.compat.exact import ExactParser
from xdsl_ext.compat.parser import LocatingParser
from xdsl_ext.diagnostics import DiagnosticError, error, op_error
from xdsl_ext.driver.context import new_context

MAX_BYTES = 256 * 2**20
MAX_LINES = 1_000_000
MAX_NESTING = 64
"""Of regions. xDSL walks IR recursively, within Python's default limit of 1,000 frames."""


class SyntaxFailure(DiagnosticError):
    """The text is not MLIR that can be read."""


def parse(text: str, allow_unregistered: bool = False, *, name: str = "<input>") -> ModuleOp:
    """
    Read MLIR into a verified module whose ops know their lines.

    Raises `DiagnosticError` if the text is not valid. `name` is the file name in messages.
    """
    module = parse_unverified(new_context(allow_unregistered), text, name)
    verify(module)
    return module


def read_text(path: str) -> str:
    """The text of a UTF-8 file, or of the standard input for `-`."""
    try:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) <= MAX_BYTES:
            return data.decode("utf-8-sig")
        reason = f"it is larger than the limit of {MAX_BYTES >> 20} MiB"
    except OSError as failure:
        reason = failure.strerror
    except UnicodeDecodeError as failure:
        line = failure.object.count(b"\n", 0, failure.start) + 1
        reason = f"line {line} is not UTF-8 text"
    raise DiagnosticError(error(UNKNOWN_LOC, f"cannot read '{path}': {reason}"))


def parse_unverified(ctx: Context, text: str, name: str, implicit_module: bool = True) -> ModuleOp:
    if text.count("\n") > MAX_LINES:
        message = f"cannot read '{name}': it is longer than the limit of {MAX_LINES:,} lines"
        raise DiagnosticError(error(UNKNOWN_LOC, message))
    return _Reader(ctx, text.removeprefix("\ufeff"), name).read(implicit_module)


class _Reader(ExactParser, LocatingParser):
    """Follows MLIR where xDSL's parser is stricter or vaguer, and never lets an exception out."""

    def __init__(self, ctx: Context, text: str, name: str) -> None:
        self._early_uses: dict[str, Position] = {}
        try:
            super().__init__(ctx, text, name)
        except ParseError as failure:  # the first token is lexed at once
            raise SyntaxFailure(error(self.locate(failure.span.start), failure.msg)) from None

    def read(self, implicit_module: bool) -> ModuleOp:
        try:
            return self._read_module() if implicit_module else self.parse_module(False)
        except DiagnosticError:
            raise
        except ParseError as failure:
            position, message = failure.span.start, failure.msg
        except RecursionError:
            position, message = self.pos, "attributes, types or expressions are nested too deeply"
        except Exception as failure:  # xDSL builds ops and attributes before it has checked them
            position = self.open_ops[-1] if self.open_ops else self.pos
            known = isinstance(failure, DiagnosticException | ValueError | NotImplementedError)
            message = str(failure) if known and str(failure) else f"malformed op ({failure!r})"
        raise SyntaxFailure(error(self.locate(position), message))

    def _read_module(self) -> ModuleOp:
        ops: list[Operation] = []
        while (kind := self._current_token.kind) is not MLIRTokenKind.EOF:
            if kind in (MLIRTokenKind.HASH_IDENT, MLIRTokenKind.EXCLAMATION_IDENT):
                self._parse_alias_def()
            elif kind is MLIRTokenKind.FILE_METADATA_BEGIN:
                self._parse_file_metadata_dictionary()
            else:
                ops.append(self.parse_operation())
        for name in self.forward_ssa_references:
            self.raise_error("use of undeclared SSA value name", self._early_uses.get(name))
        if len(ops) == 1 and isinstance(ops[0], ModuleOp):
            return ops[0]
        module = ModuleOp(ops)
        module.location = self.locate(0)
        return module

    def parse_operation(self) -> Operation:
        op = super().parse_operation()
        for value in op.operands:
            if isinstance(value, ForwardDeclaredValue) and not self._is_awaited(value):
                raise SyntaxFailure(op_error(op, "uses a value that is defined inside it"))
        return op

    def _is_awaited(self, value: SSAValue) -> bool:
        return any(value in group.values() for group in self.forward_ssa_references.values())

    def _get_op_by_name(self, name: str) -> type[Operation]:
        op_type = super()._get_op_by_name(name)
        start = self.open_ops[-1]
        if issubclass(op_type, UnregisteredOp) and self.lexer.input.content[start] != '"':
            self.raise_error(f"custom op '{name}' is unknown", start)
        return op_type

    def resolve_operand(
        self, operand: UnresolvedOperand, type: AttributeInvT
    ) -> SSAValue[AttributeInvT]:
        if operand.operand_name not in self.ssa_values:
            self._early_uses[operand.operand_name] = operand.span.start
        return super().resolve_operand(operand, type)

    def parse_optional_region(
        self, arguments: Sequence[Parser.Argument] | None = None
    ) -> Region | None:
        if len(self.open_ops) > MAX_NESTING:
            self.raise_error(f"regions are nested deeper than the limit of {MAX_NESTING}")
        return super().parse_optional_region(arguments)
