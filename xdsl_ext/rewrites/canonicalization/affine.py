"""The patterns of the `affine` dialect, beside those in `loops.py`."""

from collections.abc import Sequence
from math import gcd

from xdsl.dialects import affine
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineConstraintKind, AffineMap
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import Index, at_most, evaluate
from xdsl_ext.analysis.indices.algebra import Atom, Node, combine
from xdsl_ext.analysis.indices.reading import Reader, results_of
from xdsl_ext.dialects.affine import DelinearizeIndexOp, LinearizeIndexOp, MaxOp, PrefetchOp
from xdsl_ext.dialects.folding import integer_of, wrap
from xdsl_ext.dialects.mixed import split
from xdsl_ext.rewrites.canonicalization.editing import made_static, update, with_groups
from xdsl_ext.rewrites.canonicalization.loops import take_branch
from xdsl_ext.rewrites.canonicalization.patterns import canonical
from xdsl_ext.rewrites.canonicalization.shaped import bypass_casts
from xdsl_ext.rewrites.indices import IndexBuilder, needs_own_op

MAX_SIZE = 16
"""No composition gives an expression of more atoms, since each can multiply their number."""

Access = affine.LoadOp | affine.StoreOp | affine.VectorLoadOp | affine.VectorStoreOp | PrefetchOp
_ACCESSES = Access.__args__

canonical(*_ACCESSES)(bypass_casts("memref"))


def _leaf(value: SSAValue) -> Index:
    number = integer_of(value)
    return Index.of(value) if number is None else Index(number)


class _Composer:
    """Computes with a map's operands, and proves with all that the IR says of them.

    It must not outlive a change.
    """

    def __init__(self) -> None:
        self._reader = Reader()

    def known(self, index: Index) -> Index:
        return index.substitute({value: self._reader.read(value) for value in index.values()})

    def _at_most(self, small: Index, large: Index) -> bool:
        return self._reader.is_nonnegative(self.known(large - small))

    def _wrapped(self, index: Index) -> Index:
        """The value that a run gives for an expression."""
        index = index.low_bits()
        return index if self._reader.fits(self.known(index)) else combine("wrap", index)

    def apply(self, map: AffineMap, operands: Sequence[Index]) -> list[Index]:
        dims, symbols = operands[: map.num_dims], operands[map.num_dims :]
        return [self._wrapped(evaluate(x, dims, symbols, self._wrapped)) for x in map.results]

    def _definition(self, value: SSAValue) -> Index:
        if isinstance(op := value.owner, affine.ApplyOp):
            return self.apply(op.map.data, [*map(_leaf, op.operands)])[0]
        return _leaf(value)

    def compose(self, map: AffineMap, operands: Sequence[SSAValue]) -> tuple[list[Index], bool]:
        """The results of a map over the operands of its operands, and whether that is simpler."""
        written = self.apply(map, [Index.of(operand) for operand in operands])
        inner = [self._definition(operand) for operand in operands]
        exact = (evaluate(x, inner[: map.num_dims], inner[map.num_dims :]) for x in map.results)
        if any(result.size() > MAX_SIZE for result in exact):
            inner = [_leaf(operand) for operand in operands]
        results = [self._simplified(result) for result in self.apply(map, inner)]
        if not all(_fits_in_map(result) for result in results):
            return written, False
        used = {value for result in results for value in result.values()}
        return results, results != written or len(used) < len(operands)

    def _simplified(self, index: Index) -> Index:
        """The expression without the divisions that the ranges of its values decide."""
        total = Index(index.constant)
        for atom, factor in index.terms.items():
            term = Index.of(atom)
            if isinstance(atom, Node):
                operands = [*map(self._simplified, atom.operands)]
                divides = atom.kind in ("floordiv", "mod")
                decided = self._decided(atom.kind, *operands) if divides else None
                term = decided or combine(atom.kind, *operands)
            total += term * factor
        return total

    def _decided(self, kind: str, dividend: Index, divisor: Index) -> Index | None:
        if (by := divisor.static) is None or by <= 0:
            return None

        def divides(atom: Atom, factor: int) -> bool:
            return factor * (self._multiple_of(atom) if kind == "mod" else 1) % by == 0

        terms = {atom: factor for atom, factor in dividend.terms.items() if divides(atom, factor)}
        multiple = Index(dividend.constant // by * by, terms)
        rest = dividend - multiple
        if self._at_most(Index(0), rest) and self._at_most(rest, Index(by - 1)):
            return rest if kind == "mod" else multiple // by
        return None

    def _multiple_of(self, atom: Atom) -> int:
        """A number that divides an induction variable, and 1 for anything else."""
        range = self._reader.range_of(atom) if isinstance(atom, SSAValue) else None
        if range is None:
            return 1
        bounds = range.lower, range.step
        return gcd(*(n for bound in bounds for n in (bound.constant, *bound.terms.values())))

    def winners(self, candidates: Sequence[Index], *, greatest: bool) -> list[Index]:
        """The candidates, in order, without those that another is known to equal or beat."""

        def beats(a: Index, b: Index) -> bool:
            return self._at_most(b, a) if greatest else self._at_most(a, b)

        kept: list[Index] = []
        for candidate in sorted(candidates, key=lambda index: len(index.terms)):
            if not any(beats(other, candidate) for other in kept):
                kept = [*(other for other in kept if not beats(candidate, other)), candidate]
        return [candidate for candidate in dict.fromkeys(candidates) if candidate in kept]


def _fits_in_map(index: Index) -> bool:
    """Whether each constant fits in 64 bits, and each division is defined and can stay whole."""
    if any(abs(number) >= 2**63 for number in (index.constant, *index.terms.values())):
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
    composer = _Composer()
    _set_results(op, *composer.compose(op.map.data, op.operands), composer, rewriter)


@canonical(affine.MinOp, MaxOp)
def compose_extreme(op: affine.MinOp | MaxOp, rewriter: PatternRewriter) -> None:
    """Compose the map, take in the results of a like op, and drop those that never win."""
    composer = _Composer()
    results, is_simpler = composer.compose(op.map.data, op.operands)
    flat: list[Index] = []
    for result in results:
        inner = result.atom.owner if isinstance(result.atom, SSAValue) else None
        if isinstance(inner, type(op)) and len(results) + len(inner.map.data.results) <= MAX_SIZE:
            flat += composer.apply(
                inner.map.data, [Index.of(operand) for operand in inner.operands]
            )
        else:
            flat.append(result)
    kept = composer.winners(flat, greatest=isinstance(op, MaxOp))
    _set_results(op, kept, is_simpler or kept != results or len(kept) == 1, composer, rewriter)


def _set_results(
    op: Operation,
    results: Sequence[Index],
    is_simpler: bool,
    composer: _Composer,
    rewriter: PatternRewriter,
) -> None:
    if not all(map(_fits_in_map, results)):
        return
    builder, (first, *others) = IndexBuilder.before(op, rewriter), results
    if not others and (constant := composer.known(first).static) is not None:
        rewriter.replace(op, (), [builder.value(Index(wrap(constant)))])
    elif not others and (isinstance(first.atom, SSAValue) or not isinstance(op, affine.ApplyOp)):
        rewriter.replace(op, (), [builder.value(first)])
    elif is_simpler:
        operands, composed = builder.map(results)
        update(op, rewriter, operands, {"map": composed})


@canonical(*_ACCESSES)
def compose_subscripts(op: Access, rewriter: PatternRewriter) -> None:
    results, is_simpler = _Composer().compose(op.map.data, op.indices)
    if is_simpler:
        indices, composed = IndexBuilder.before(op, rewriter).map(results)
        update(op, rewriter, with_groups(op, indices=indices)[0], {"map": composed})


@canonical(affine.ForOp)
def compose_bounds(op: affine.ForOp, rewriter: PatternRewriter) -> None:
    for side in ("lower", "upper"):
        name, field = f"{side}BoundMap", f"{side}BoundOperands"
        composer = _Composer()
        results, is_simpler = composer.compose(getattr(op, name).data, getattr(op, field))
        kept = composer.winners(results, greatest=side == "lower")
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
