"""From a file or a string to a module, or to one located error."""

import re
import struct
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import UNKNOWN_LOC, IntegerType, ModuleOp, UnregisteredOp
from xdsl.ir import AttributeInvT, Block, Dialect, Operation, Region, SSAValue, TypeAttribute
from xdsl.parser import ForwardDeclaredValue, Parser, UnresolvedOperand
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.mlir_lexer import MLIRTokenKind

from xdsl_ext.analysis.verification import verify
from xdsl_ext.compat.assertions import what_was_expected, with_alternatives
from xdsl_ext.compat.exact import ExactParser
from xdsl_ext.compat.resources import keep_external_resources
from xdsl_ext.diagnostics import Diagnostic, DiagnosticError, error, op_error
from xdsl_ext.driver import hints
from xdsl_ext.driver.braces import Braces
from xdsl_ext.driver.context import new_context

MAX_BYTES = 256 * 2**20
MAX_LINES = 1_000_000
MAX_NESTING = 64
"""Of regions. xDSL walks IR recursively, within Python's default limit of 1,000 frames."""
MAX_BLOCKS = 5000
"""In one region. Their sets of dominators take quadratic space."""
MAX_EXPANSION = 1_000_000
"""The characters that one alias may take from others. A few lines can double that many times."""
MAX_WIDTH = 2**24 - 1
"""Of integer types, as in MLIR."""
MAX_RANK = 1000
"""xDSL lexes the rest of a shape again after each dimension."""

_BYTECODE = b"ML\xefR"
_ALIAS = re.compile(r"[#!][\w$.-]+")


class SyntaxFailure(DiagnosticError):
    """The text is not MLIR that can be read."""


def parse(
    text: str,
    allow_unregistered: bool = False,
    *,
    name: str = "<input>",
    dialects: Iterable[Dialect] = (),
) -> ModuleOp:
    """
    Read MLIR into a verified module whose ops know their lines.

    Raises `DiagnosticError` if the text is not valid. `name` is the file name in messages.
    `dialects` are known besides the installed ones.
    """
    module = parse_unverified(new_context(allow_unregistered, dialects), text, name)
    verify(module)
    return module


def read_text(path: str) -> str:
    """The text of a UTF-8 file, or of the standard input for `-`."""
    try:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if data.startswith(_BYTECODE):
            reason = "it is MLIR bytecode; `mlir-opt FILE -o FILE.mlir` turns it into text"
        elif len(data) > MAX_BYTES:
            reason = f"it is larger than the limit of {MAX_BYTES >> 20} MiB"
        else:
            data = data.decode("utf-8-sig")  # which frees the bytes
            return data.replace("\r\n", "\n").replace("\r", "\n")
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


class _Reader(ExactParser):
    """Follows MLIR where xDSL's parser is stricter or vaguer, and never lets an exception out."""

    def __init__(self, ctx: Context, text: str, name: str) -> None:
        self._early_uses: dict[SSAValue, UnresolvedOperand] = {}
        self._alias_sizes: dict[str, int] = {}
        self._last_number_type: tuple[int, TypeAttribute | None] = 0, None
        try:
            super().__init__(ctx, text, name)
        except ParseError as failure:  # the first token is lexed at once
            raise SyntaxFailure(error(self.locate(failure.span.start), failure.msg)) from None
        self._braces = Braces(self.source)

    def read(self, implicit_module: bool) -> ModuleOp:
        try:
            module = self._read_module() if implicit_module else self.parse_module(False)
            keep_external_resources(module, self.external_resources)
            return module
        except DiagnosticError:
            raise
        except ParseError as failure:
            raise SyntaxFailure(self._syntax_error(failure)) from None
        except RecursionError:
            position, message = self.pos, "attributes, types or expressions are nested too deeply"
        except (OverflowError, struct.error):
            position, message = self._innermost_op, "a number is out of range for its type"
        except MemoryError:
            raise
        except Exception as failure:  # xDSL builds ops and attributes before it has checked them
            raise SyntaxFailure(self._building_error(failure)) from failure
        raise SyntaxFailure(error(self.locate(position), message))

    def _syntax_error(self, failure: ParseError) -> Diagnostic:
        """A brace that is never closed shows only later, and often at the end of the file."""
        problem = error(self.locate(failure.span.start), failure.msg)
        if (opening := self._braces.unclosed(self.pos)) is None:
            return problem
        if self._current_token.kind is MLIRTokenKind.EOF:
            message = "expected '}' to close this region before the end of the file"
            return error(self.locate(opening), message)
        is_between_ops = self._innermost_op in (failure.span.start, self._braces.open[-1][0])
        if is_between_ops or self._braces.suspect:
            return problem.note(self.locate(opening), "this region may lack its '}'")
        return problem

    def _building_error(self, failure: Exception) -> Diagnostic:
        position, type = self._last_number_type
        if isinstance(failure, NotImplementedError) and getattr(type, "bitwidth", 0) > 64:
            reason = "an element of a dense constant, or a float in hex, may have at most 64 bits"
            return error(
                self.locate(position), f"this constant of {type} is not supported: {reason}"
            )
        known = isinstance(failure, DiagnosticException | ValueError | NotImplementedError)
        message = (
            with_alternatives(failure) if known and str(failure) else what_was_expected(failure)
        )
        return error(self.locate(self._innermost_op), message)

    @property
    def _innermost_op(self) -> int:
        return self.open_ops[-1] if self.open_ops else self.pos

    def _read_module(self) -> ModuleOp:
        ops: list[Operation] = []
        while (kind := self._current_token.kind) is not MLIRTokenKind.EOF:
            if kind in (MLIRTokenKind.HASH_IDENT, MLIRTokenKind.EXCLAMATION_IDENT):
                self._parse_alias_def()
            elif kind is MLIRTokenKind.FILE_METADATA_BEGIN:
                self._parse_file_metadata_dictionary()
            else:
                ops.append(self.parse_operation())
        for value in filter(self._is_awaited, self._early_uses):
            self.raise_error("use of undeclared SSA value name", self._early_uses[value].span)
        if len(ops) == 1 and isinstance(ops[0], ModuleOp):
            return ops[0]
        module = ModuleOp(ops)
        module.location = self.source.at(0, 0)  # as in MLIR: it stands on no line
        return module

    def parse_operation(self) -> Operation:
        op = super().parse_operation()
        for value in op.operands:
            if isinstance(value, ForwardDeclaredValue) and not self._is_awaited(value):
                raise SyntaxFailure(op_error(op, "uses a value that is defined inside it"))
        return op

    def _is_awaited(self, value: SSAValue) -> bool:
        name = self._early_uses[value].operand_name
        return value in self.forward_ssa_references.get(name, {}).values()

    def _get_op_by_name(self, name: str) -> type[Operation]:
        start = self.open_ops[-1]
        is_custom = self.source.text[start] != '"'
        found = self.ctx.get_optional_op(name, dialect_stack=self._parser_state.dialect_stack)
        if found is None or (is_custom and issubclass(found, UnregisteredOp)):
            what = (
                f"custom op '{name}' is unknown" if is_custom else f"op '{name}' is not registered"
            )
            self.raise_error(what + hints.for_op(name, self.ctx), start)
        if not name.isprintable() or '"' in name or "\\" in name:
            self.raise_error("the name of an op cannot hold escaped characters", start)
        return super()._get_op_by_name(name)

    def _parse_dialect_type_or_attribute_body(
        self, attr_name: str, is_type: bool, is_opaque: bool, starting_opaque_pos: int | None
    ) -> Any:
        if not (self.ctx.get_optional_type if is_type else self.ctx.get_optional_attr)(attr_name):
            hint = hints.for_attribute(attr_name, is_type, self.ctx)
            self.raise_error(f"'{attr_name}' is not registered{hint}")
        try:
            return super()._parse_dialect_type_or_attribute_body(
                attr_name, is_type, is_opaque, starting_opaque_pos
            )
        except ValueError as failure:
            if not str(failure).startswith("zip()"):  # how xDSL counts them
                raise
            amount = "more" if "shorter" in str(failure) else "fewer"
            self.raise_error(f"expected {amount} parameters in `<...>` for '{attr_name}'")

    def resolve_operand(
        self, operand: UnresolvedOperand, type: AttributeInvT
    ) -> SSAValue[AttributeInvT]:
        value = super().resolve_operand(operand, type)
        if operand.operand_name not in self.ssa_values:
            self._early_uses[value] = operand
        return value

    def _parse_block(self) -> Block:
        label = self._current_token.text
        if label[1:] in self.blocks and label[1:] not in self.forward_block_references:
            self.raise_error(f"redefinition of block '{label}'")
        if len(self.blocks) > MAX_BLOCKS:
            self.raise_error(f"the region has more than the limit of {MAX_BLOCKS:,} blocks")
        return super()._parse_block()

    def _parse_alias_def(self) -> None:
        name, start = self._current_token.text, self.pos
        super()._parse_alias_def()
        mentions = _ALIAS.findall(self.lexer.input.content, start, self.pos)
        if (taken := sum(self._alias_sizes.get(other, 0) for other in mentions)) > MAX_EXPANSION:
            message = f"'{name}' expands to more than the limit of {MAX_EXPANSION:,} characters"
            self.raise_error(message, start)
        self._alias_sizes[name] = taken + self.pos - start

    def _parse_optional_integer_or_float_type(self) -> TypeAttribute | None:
        start = self.pos
        type = super()._parse_optional_integer_or_float_type()
        if isinstance(type, IntegerType) and type.bitwidth > MAX_WIDTH:
            self.raise_error(f"integer bitwidth is limited to {MAX_WIDTH} bits", start)
        if type is not None:
            self._last_number_type = start, type
        return type

    def parse_shape_dimension(self, allow_dynamic: bool = True) -> int:
        start = self.pos
        if (size := super().parse_shape_dimension(allow_dynamic)) >= 2**63:
            self.raise_error("invalid dimension: it does not fit in 64 bits", start)
        if self._current_token.text.count("x") > MAX_RANK:
            self.raise_error(f"the shape has more than the limit of {MAX_RANK:,} dimensions", start)
        return size

    def parse_optional_region(
        self, arguments: Sequence[Parser.Argument] | None = None
    ) -> Region | None:
        if len(self.open_ops) > MAX_NESTING:
            self.raise_error(f"regions are nested deeper than the limit of {MAX_NESTING}")
        self._braces.open.append((self._innermost_op, self.pos))
        region = super().parse_optional_region(arguments)
        self._braces.close(self.pos)
        return region
