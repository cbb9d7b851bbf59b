"""The patterns of the `affine` dialect, beside those in `loops.py`."""

from collections.abc import Sequence
from math import gcd

from xdsl.dialects import affine
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineConstraintKind, AffineMap
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import Index, at_most, evaluate, may_wrap, range_of, read
from xdsl_ext.analysis.indices.algebra import Atom, Node, combine
from xdsl_ext.analysis.indices.reading import results_of
from xdsl_ext.dialects.affine import DelinearizeIndexOp, LinearizeIndexOp, MaxOp, PrefetchOp
from xdsl_ext.dialects.folding import integer_of, wrap
from xdsl_ext.dialects.mixed import split
from xdsl_ext.rewrites.canonicalization.editing import made_static, update, with_groups
from xdsl_ext.rewrites.canonicalization.loops import take_branch
from xdsl_ext.rewrites.canonicalization.patterns import canonical
from xdsl_ext.rewrites.canonicalization.shaped import bypass_casts
from xdsl_ext.rewrites.indices import IndexBuilder, needs_own_op

MAX_TERMS = 48
"""A map with more parts is not composed, since each composition can double its size."""

_DIVISIONS = "floordiv", "mod"

Access = affine.LoadOp | affine.StoreOp | affine.VectorLoadOp | affine.VectorStoreOp | PrefetchOp
_ACCESSES = Access.__args__

canonical(*_ACCESSES)(bypass_casts("memref"))


def _is_small(map: AffineMap) -> bool:
    return all(sum(1 for _ in result.dfs()) <= MAX_TERMS for result in map.results)


def _apply(map: AffineMap, operands: Sequence[Index]) -> list[Index]:
    dims, symbols = operands[: map.num_dims], operands[map.num_dims :]
    return [_wrapped(evaluate(result, dims, symbols, _wrapped)) for result in map.results]


def _wrapped(index: Index) -> Index:
    """The value that a run gives for an expression."""
    index = index.low_bits()
    return combine("wrap", index) if may_wrap(_known(index)) else index


def _leaf(value: SSAValue) -> Index:
    number = integer_of(value)
    return Index.of(value) if number is None else Index(number)


def _definition(value: SSAValue) -> Index:
    op = value.owner
    if isinstance(op, affine.ApplyOp) and _is_small(op.map.data):
        return _apply(op.map.data, [*map(_leaf, op.operands)])[0]
    return _leaf(value)


def _known(index: Index) -> Index:
    """The expression with all that the IR says of its values, for proofs."""
    return index.substitute({value: read(value) for value in index.values()})


def _multiple_of(atom: Atom) -> int:
    """A number that divides an induction variable, and 1 for anything else."""
    range = range_of(atom) if isinstance(atom, SSAValue) else None
    if range is None:
        return 1
    return gcd(
        *(n for bound in (range.lower, range.step) for n in (bound.constant, *bound.terms.values()))
    )


def _simplified(index: Index) -> Index:
    """The expression without the divisions that the ranges of its values decide."""
    total = Index(index.constant)
    for atom, factor in index.terms.items():
        term = Index.of(atom)
        if isinstance(atom, Node):
            operands = [*map(_simplified, atom.operands)]
            decided = _decided(atom.kind, *operands) if atom.kind in _DIVISIONS else None
            term = decided or combine(atom.kind, *operands)
        total += term * factor
    return total


def _decided(kind: str, dividend: Index, divisor: Index) -> Index | None:
    if (by := divisor.static) is None or by <= 0:
        return None

    def divides(atom: Atom, factor: int) -> bool:
        return factor * (_multiple_of(atom) if kind == "mod" else 1) % by == 0

    terms = {atom: factor for atom, factor in dividend.terms.items() if divides(atom, factor)}
    multiple = Index(dividend.constant // by * by, terms)
    rest = dividend - multiple
    if at_most(0, known := _known(rest)) and at_most(known, Index(by - 1)):
        return rest if kind == "mod" else multiple // by
    return None


def _composed(map: AffineMap, operands: Sequence[SSAValue]) -> tuple[list[Index], bool]:
    """The results of a map over the operands of its operands, and whether that is any simpler."""
    written = _apply(map, [Index.of(operand) for operand in operands])
    inner = [(_definition if _is_small(map) else _leaf)(operand) for operand in operands]
    results = [_simplified(result) for result in _apply(map, inner)]
    if not all(_fits_in_map(result) for result in results):
        return written, False
    used = {value for result in results for value in result.values()}
    return results, results != written or len(used) < len(operands)


def _fits_in_map(index: Index) -> bool:
    """Whether each constant fits in 64 bits, and each division is defined and can stay whole."""
    if any(wrap(number) != number for number in (index.constant, *index.terms.values())):
        return False
    for node in (atom for atom in index.terms if isinstance(atom, Node)):
        divisor = None if node.kind == "wrap" else node.operands[1].static
        if needs_own_op(node.operands[0]):
            return False
        if not all(map(_fits_in_map, node.operands)) or (divisor is not None and divisor <= 0):
            return False
    return True


@canonical(affine.ApplyOp)
def compose_apply(op: affine.ApplyOp, rewriter: PatternRewriter) -> None:
    (result,), is_simpler = _composed(op.map.data, op.operands)
    _set_results(op, [result], is_simpler, rewriter)


@canonical(affine.MinOp, MaxOp)
def compose_extreme(op: affine.MinOp | MaxOp, rewriter: PatternRewriter) -> None:
    """Compose the map, take in the results of a like op, and drop those that never win."""
    results, is_simpler = _composed(op.map.data, op.operands)
    flat: list[Index] = []
    for result in results:
        inner = result.atom.owner if isinstance(result.atom, SSAValue) else None
        if isinstance(inner, type(op)) and len(flat) + len(inner.map.data.results) <= MAX_TERMS:
            flat += _apply(inner.map.data, [Index.of(operand) for operand in inner.operands])
        else:
            flat.append(result)
    kept = _winners(flat, greatest=isinstance(op, MaxOp))
    _set_results(op, kept, is_simpler or kept != results or len(kept) == 1, rewriter)


def _winners(candidates: Sequence[Index], *, greatest: bool) -> list[Index]:
    """The candidates, in order, without those that another is known to equal or beat."""
    known = {candidate: _known(candidate) for candidate in candidates}

    def beats(a: Index, b: Index) -> bool:
        return at_most(known[b], known[a]) if greatest else at_most(known[a], known[b])

    kept: list[Index] = []
    for candidate in sorted(known, key=lambda index: len(index.terms)):
        if not any(beats(other, candidate) for other in kept):
            kept = [*(other for other in kept if not beats(candidate, other)), candidate]
    return [candidate for candidate in known if candidate in kept]


def _set_results(
    op: Operation, results: Sequence[Index], is_simpler: bool, rewriter: PatternRewriter
) -> None:
    if not all(map(_fits_in_map, results)):
        return
    builder, (first, *others) = IndexBuilder.before(op, rewriter), results
    if not others and (constant := _known(first).static) is not None:
        rewriter.replace(op, (), [builder.value(Index(wrap(constant)))])
    elif not others and (isinstance(first.atom, SSAValue) or not isinstance(op, affine.ApplyOp)):
        rewriter.replace(op, (), [builder.value(first)])
    elif is_simpler:
        operands, composed = builder.map(results)
        update(op, rewriter, operands, {"map": composed})


@canonical(*_ACCESSES)
def compose_subscripts(op: Access, rewriter: PatternRewriter) -> None:
    results, is_simpler = _composed(op.map.data, op.indices)
    if is_simpler:
        indices, composed = IndexBuilder.before(op, rewriter).map(results)
        update(op, rewriter, with_groups(op, indices=indices)[0], {"map": composed})


@canonical(affine.ForOp)
def compose_bounds(op: affine.ForOp, rewriter: PatternRewriter) -> None:
    for side in ("lower", "upper"):
        name, field = f"{side}BoundMap", f"{side}BoundOperands"
        results, is_simpler = _composed(getattr(op, name).data, getattr(op, field))
        kept = _winners(results, greatest=side == "lower")
        if (is_simpler or kept != results) and all(map(_fits_in_map, kept)):
            bound, composed = IndexBuilder.before(op, rewriter).map(kept)
            operands, properties = with_groups(op, **{field: bound})
            update(op, rewriter, operands, properties | {name: composed})


@canonical(affine.IfOp)
def decided_condition(op: affine.IfOp, rewriter: PatternRewriter) -> None:
    """Take the branch that the ranges of the operands decide."""
    condition = op.condition.data
    differences = tuple(constraint.lhs - constraint.rhs for constraint in condition.constraints)
    map = AffineMap(condition.num_dims, condition.num_symbols, differences)
    nonnegative: list[Index] = []
    for constraint, difference in zip(condition.constraints, results_of(map, op.args)):
        if constraint.kind != AffineConstraintKind.le:
            nonnegative.append(difference)
        if constraint.kind != AffineConstraintKind.ge:
            nonnegative.append(difference * -1)
    if all(at_most(0, index) for index in nonnegative):
        take_branch(op, op.then_region, rewriter)
    elif any(at_most(index, Index(-1)) for index in nonnegative):
        take_branch(op, op.else_region, rewriter)


@canonical(LinearizeIndexOp, DelinearizeIndexOp)
def static_basis(op: LinearizeIndexOp | DelinearizeIndexOp, rewriter: PatternRewriter) -> None:
    if (basis := made_static(op.basis, 1)) != op.basis:
        static, dynamic = split(basis)
        operands, properties = with_groups(op, dynamic_basis=dynamic)
        update(op, rewriter, operands, properties | {"static_basis": static})
