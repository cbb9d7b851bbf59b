"""Index expressions as the operands and maps of affine ops."""

from collections.abc import Sequence

from xdsl.dialects import affine
from xdsl.dialects.builtin import AffineMapAttr
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from xdsl_ext.analysis.affine_values import is_symbol
from xdsl_ext.analysis.indices import Index, evaluate
from xdsl_ext.analysis.indices.algebra import Node
from xdsl_ext.analysis.polyhedral.accesses import AffineAccess
from xdsl_ext.rewrites.indices import IndexBuilder


def applied_map(
    results: Sequence[Index], builder: IndexBuilder
) -> tuple[list[SSAValue], AffineMapAttr]:
    """Like `builder.map`, but whatever can be a symbol is one, as in IR written by hand."""
    operands, attribute = builder.map([with_remainders(result) for result in results])
    map = attribute.data
    dims = [value for value in operands[: map.num_dims] if not is_symbol(value)]
    if len(dims) == map.num_dims:
        return operands, attribute
    symbols = [value for value in operands if value not in dims]
    inputs = [
        AffineExpr.dimension(dims.index(x)) if x in dims else AffineExpr.symbol(symbols.index(x))
        for x in operands
    ]
    map = map.replace_dims_and_symbols(
        inputs[: map.num_dims], inputs[map.num_dims :], len(dims), len(symbols)
    )
    return [*dims, *symbols], AffineMapAttr(map)


def with_remainders(index: Index) -> Index:
    """isl has no remainder, so take `x - x floordiv 4 * 4` for one wherever that is shorter."""
    for atom, factor in index.terms.items():
        if isinstance(atom, Node) and atom.kind == "floordiv":
            dividend, divisor = atom.operands
            if (by := divisor.static) and factor % by == 0:
                shorter = (
                    index - Index.of(atom) * factor + (dividend - dividend % by) * (factor // by)
                )
                if len(shorter.terms) < len(index.terms):
                    return with_remainders(shorter)
    return index


def can_rewrite(access: AffineAccess | affine.ApplyOp) -> bool:
    """Not with a product or a quotient of unknowns: an `Index` forgets which one is the symbol."""
    return all(result.is_pure_affine() for result in access.map.data.results)


def subscripts(access: AffineAccess) -> list[Index]:
    return _results(access.map.data, access.indices)


def bounds(loop: affine.ForOp) -> tuple[list[Index], list[Index]]:
    """The lower and the upper ones."""
    return (
        _results(loop.lowerBoundMap.data, loop.lowerBoundOperands),
        _results(loop.upperBoundMap.data, loop.upperBoundOperands),
    )


def _results(map: AffineMap, operands: Sequence[SSAValue]) -> list[Index]:
    inputs = [Index.of(value) for value in operands]
    return [evaluate(x, inputs[: map.num_dims], inputs[map.num_dims :]) for x in map.results]


def set_subscripts(access: AffineAccess, indices: Sequence[Index], builder: IndexBuilder) -> None:
    kept = access.operands[: len(access.operands) - len(access.indices)]
    operands, access.map = applied_map(indices, builder)
    access.operands = [*kept, *operands]
    builder.rewriter.notify_op_modified(access)
