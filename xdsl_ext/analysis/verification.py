"""Verification whose every failure is a located error."""

from collections.abc import Iterator

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation
from xdsl.traits import NoTerminator, SymbolTable
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.analysis.dominance import check_dominance
from xdsl_ext.compat.assertions import what_was_expected, with_alternatives
from xdsl_ext.compat.caches import counting_blocks_once
from xdsl_ext.diagnostics import DiagnosticError, InvalidOp, error, name_of, op_error
from xdsl_ext.dialects.interfaces import check_invariants


@counting_blocks_once()
def verify(root: Operation) -> None:
    """Check dominance inside `root`, then run each op's verifier."""
    check_dominance(root)
    crashes: list[tuple[Operation, Exception]] = []
    for op in _in_order(root):
        try:
            _verify_blocks(op)
            _verify_symbols(op)
            op.verify(verify_nested_ops=False)
            check_invariants(op)
            _verify_marks(op)
        except DiagnosticError as failure:
            raise InvalidOp(failure.diagnostic) from None
        except VerifyException as failure:
            message = with_alternatives(failure).removeprefix(f"'{name_of(op)}' op ")
            raise InvalidOp(op_error(op, message.removeprefix(f"'{op.name}' "))) from None
        except (MemoryError, RecursionError):
            raise
        except Exception as crash:  # often the fault of a parent or a callee, whose turn will come
            crashes.append((op, crash))
    for op, crash in crashes:  # xDSL's verifiers assert much of what they should check
        message = (
            str(crash) if type(crash) is Exception else f"is invalid: {what_was_expected(crash)}"
        )
        raise InvalidOp(op_error(op, message)) from crash


def _in_order(op: Operation) -> Iterator[Operation]:
    """Innermost first, as xDSL's verifiers expect. A transform op goes first, as in MLIR."""
    goes_first = op.name.startswith("transform.")
    if goes_first:
        yield op
    for region in op.regions:
        for block in region.blocks:
            for child in block.ops:
                yield from _in_order(child)
    if not goes_first:
        yield op


def _verify_blocks(op: Operation) -> None:
    for region in op.regions:
        if any(block.is_empty for block in region.blocks) and not op.has_trait(NoTerminator):
            raise VerifyException("has an empty block: expect at least a terminator")


def _verify_symbols(op: Operation) -> None:
    """xDSL reports a name that is defined twice at the symbol table, far from either."""
    if not op.regions or not op.has_trait(SymbolTable, value_if_unregistered=False):
        return
    first: dict[str, Operation] = {}
    for child in (child for block in op.regions[0].blocks for child in block.ops):
        name = child.get_attr_or_prop("sym_name")
        if isinstance(name, StringAttr) and first.setdefault(name.data, child) is not child:
            problem = error(child, f"redefinition of symbol named '{name.data}'")
            raise InvalidOp(problem.note(first[name.data], "see existing symbol definition here"))


def _verify_marks(op: Operation) -> None:
    for name in op.attributes:
        if name.startswith("transform."):
            # Most files have no schedule, and should not wait for the dialect to load.
            from xdsl_ext.dialects.transform.marks import verify_mark

            verify_mark(op, name)
