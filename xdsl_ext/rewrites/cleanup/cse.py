"""Common subexpression elimination.

xDSL's own does not tell listeners what it replaces, and takes two regions for equal when they
differ only in the types inside them.
"""

from collections import ChainMap
from collections.abc import Hashable, Iterable

from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.traits import Commutative, IsolatedFromAbove

from xdsl_ext.analysis.effects import ALLOC, READ, belongs_to_parent, effects, is_dead
from xdsl_ext.compat.resources import is_elided
from xdsl_ext.diagnostics import name_of

_Known = ChainMap[Hashable, Operation]


def merge_common_ops(root: Operation, rewriter: PatternRewriter) -> bool:
    """Replace each op inside `root` by an earlier one with the same results, and erase dead ones.

    Returns whether anything changed.
    """
    earlier, rewriter.has_done_action = rewriter.has_done_action, False
    _visit_regions(root, _Known(), rewriter)
    changed = rewriter.has_done_action
    rewriter.has_done_action |= earlier
    return changed


def _visit_regions(op: Operation, known: _Known, rewriter: PatternRewriter) -> None:
    for region in op.regions:
        visible = _Known() if op.has_trait(IsolatedFromAbove) else known.new_child()
        for block in region.blocks:
            is_entry = block is region.first_block
            _visit_block(block, visible if is_entry else visible.new_child(), rewriter)


def _visit_block(block: Block, known: _Known, rewriter: PatternRewriter) -> None:
    reads = _Known()
    for op in block.ops:
        if is_dead(op):
            rewriter.erase(op)
            continue
        _visit_regions(op, known, rewriter)
        kinds = {effect.kind for effect in effects(op)}
        if not kinds <= {READ, ALLOC}:
            reads.clear()
        elif op.results and ALLOC not in kinds and all(len(r.blocks) < 2 for r in op.regions):
            table = reads if kinds else known
            key = fingerprint(op), block if belongs_to_parent(op) else None
            if (earlier := table.get(key)) is None:
                table[key] = op
            else:
                rewriter.replace(op, (), earlier.results)


def fingerprint(root: Operation) -> Hashable:
    """A key that is equal for ops that do the same to the same operands."""
    local: dict[SSAValue, int] = {}

    def number(values: Iterable[SSAValue]) -> Hashable:
        return tuple((local.setdefault(value, len(local)), value.type) for value in values)

    def describe(op: Operation) -> Hashable:
        operands = [local.get(operand, operand) for operand in op.operands]
        commutes = len(operands) == 2 and op.has_trait(Commutative, value_if_unregistered=False)
        return (
            name_of(op),
            frozenset(operands) if commutes else tuple(operands),
            frozenset(op.properties.items()),
            op if any(map(is_elided, op.properties.values())) else None,  # Their data may differ.
            frozenset(op.attributes.items()),
            tuple(tuple(map(describe_block, region.blocks)) for region in op.regions),
            number(op.results),
        )

    def describe_block(block: Block) -> Hashable:
        successors = tuple(block.last_op.successors) if block.last_op else ()
        return number(block.args), tuple(map(describe, block.ops)), successors

    return describe(root)
