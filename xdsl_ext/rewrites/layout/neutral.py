"""Padding values with which the iterations past the end of a loop do no harm.

Such an iteration may not fail, and may change only elements that are padding themselves. That is
shown by folding the body on the padding values, with everything else unknown: so `0 * x` is no 0
among floats, where `x` may be infinite.

Adding 0.0 turns a sum of -0.0 into 0.0, so a zero takes the sign with which the term is -0.0. If no
sign gives that, as in `x * x`, then no real term is -0.0 either, and nor is the sum.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice, product
from math import copysign, inf, isinf, isnan
from typing import Any

from xdsl.dialects import arith, math, ub
from xdsl.dialects.builtin import AnyFloat, FloatAttr
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr
from xdsl.utils.hints import isa

from xdsl_ext.analysis.effects import is_pure, is_speculatable
from xdsl_ext.dialects.folding import constant_like, constant_of, fold, number_of
from xdsl_ext.dialects.linalg import IndexOp
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.linalg.operands import element_type_of
from xdsl_ext.dialects.vector.kinds import Kind, identity_of, kind_of
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.refusal import Refusal

MAX_TRIALS = 256
"""How many combinations of padding values are tried."""


def padding_values(
    model: Structured, loops: Collection[int], given: Mapping[int, Attribute] = {}
) -> dict[int, Attribute]:
    """Constants that let these loops run on, by operand. Those not given are zero if that will do.

    An operand whose type has no constants gets none, and is then safe with any padding.
    """
    zeros = (constant_like(element_type_of(operand), [0]) for operand in model.operands)
    usual = {position: zero for position, zero in enumerate(zeros) if zero is not None}
    given = {position: value for position, value in given.items() if position in usual}
    padded = [
        position
        for position, map in enumerate(model.maps[: len(model.inputs)])
        if position in usual and model.reads(position) and map.used_dims().intersection(loops)
    ]

    def search(fixed: Mapping[int, Attribute]) -> dict[int, Attribute] | None:
        options = [[fixed[n]] if n in fixed else _candidates(model, n) for n in padded]
        for choice in islice(product(*options), MAX_TRIALS):
            values = {**usual, **fixed, **dict(zip(padded, choice))}
            if not any(_harm(model, loop, values) for loop in loops):
                return with_signs(values)
        return None

    def with_signs(values: dict[int, Attribute]) -> dict[int, Attribute]:
        options = [_either_sign(values[n]) for n in padded]
        trials = (values | dict(zip(padded, c)) for c in islice(product(*options), MAX_TRIALS))
        exact = (t for t in trials if not any(_harm(model, n, t, signed=True) for n in loops))
        return next(exact, values)

    if (values := search(given)) is not None:
        return values
    refusal = next(filter(None, (_harm(model, loop, {**usual, **given}) for loop in loops)))
    if given and (better := search({})):
        advice = " and ".join(f"operand #{n} with {better[n]}" for n in padded)
        raise refusal.note(model.op, f"it would be safe to pad {advice}")
    raise refusal.note(model.op, "no padding value is known to be safe")


def padding_element(builder: IndexBuilder, like: SSAValue, constant: Any) -> SSAValue:
    """One of the `padding_values`, or poison for an operand that has none."""
    op = ub.PoisonOp(element_type_of(like)) if constant is None else arith.ConstantOp(constant)
    return builder.insert(op, "pad").results[0]


def _candidates(model: Structured, operand: int) -> list[Attribute]:
    type = element_type_of(model.operands[operand])
    found = [constant_like(type, [0]), constant_like(type, [1]), *_extremes(type)]
    found += (identity_of(kind, type, _flags(op)) for op in model.body.ops if (kind := kind_of(op)))
    return [constant for constant in dict.fromkeys(found) if constant is not None]


def _either_sign(value: Attribute) -> list[Attribute]:
    if isa(value, FloatAttr) and value.value.data == 0:
        return [value, *filter(None, [constant_like(value.type, [-value.value.data])])]
    return [value]


def _extremes(type: Attribute) -> list[Attribute | None]:
    """The ends of each order on a type, and NaN. None for one that the type lacks."""
    on_floats = Kind.MAXIMUMF, Kind.MINIMUMF, Kind.MAXNUMF
    on_integers = Kind.MAXSI, Kind.MINSI, Kind.MAXUI, Kind.MINUI
    return [
        identity_of(k, type) for k in (on_floats if isinstance(type, AnyFloat) else on_integers)
    ]


def _flags(op: Operation) -> Collection[FastMathFlag]:
    return getattr(op.properties.get("fastmath"), "data", ())


def _harm(
    model: Structured, loop: int, values: Mapping[int, Attribute], signed: bool = False
) -> Refusal | None:
    """What may go wrong in an iteration past the end of a loop. If `signed`, -0.0 must stay."""
    in_padding = [AffineDimExpr(loop) in map.results for map in model.maps]
    known = {
        position: constant
        for position, input in enumerate(model.inputs)
        if (constant := values.get(position) if in_padding[position] else constant_of(input))
        is not None
        and (in_padding[position] or input.type == element_type_of(input))
    }
    iteration = _Iteration(model, known, signed)
    try:
        for op in list(model.body.ops)[:-1]:
            if not iteration.run(op):
                refusal = Refusal(model.op, f"its body may fail in the padding of loop #{loop}")
                return refusal.note(op, "this op may fail or have an effect")
        for position, value in enumerate(model.yielded, len(model.inputs)):
            old = model.body.args[position]
            if not in_padding[position] and iteration.value(value) is not iteration.value(old):
                output = position - len(model.inputs)
                reason = (
                    f"the padding of loop #{loop} is not neutral: it may change output #{output}"
                )
                return Refusal(model.op, reason)
        return None
    finally:
        iteration.block.drop_all_references()


class _Iteration:
    """A copy of a body, in which some elements are constants and each op is folded as it comes."""

    def __init__(self, model: Structured, known: Mapping[int, Attribute], signed: bool) -> None:
        self.block, self._signed = Block(arg_types=model.body.arg_types), signed
        self._values: dict[SSAValue, SSAValue] = {
            old: self._constant(known[old.index]) if old.index in known else new
            for old, new in zip(model.body.args, self.block.args)
        }

    def value(self, original: SSAValue) -> SSAValue:
        return self._values.get(original, original)

    def run(self, original: Operation) -> bool:
        """Whether the op is sure to give its results and do nothing else."""
        self.block.add_op(op := original.clone(self._values))
        if isinstance(op, IndexOp):
            return True
        if not _is_poisoned(op) and (folded := fold(op) or self._simplified(op)):
            for result, new in zip(original.results, folded, strict=True):
                self._values[result] = new if isinstance(new, SSAValue) else self._constant(new)
            return True
        return is_pure(op) and is_speculatable(op)

    def _constant(self, value: Any) -> SSAValue:
        self.block.add_op(op := arith.ConstantOp(value))
        return op.result

    def _simplified(self, op: Operation) -> Sequence[SSAValue | Attribute]:
        """The laws that the folders leave out."""
        numbers = [*map(number_of, op.operands)]
        if kind := kind_of(op):
            identity = identity_of(kind, op.result_types[0], _flags(op))
            for kept, other, number in zip(op.operands, op.operands[::-1], numbers[::-1]):
                is_zero = kind is Kind.ADD and self._adds_nothing(number)
                if is_zero or (number is not None and constant_of(other) == identity):
                    return [kept]
        match op, numbers:
            case arith.SubfOp(), [_, float(term)] if self._adds_nothing(-term):
                return op.operands[:1]
            case math.FmaOp(), [float(a), float(b), _] if 0.0 in (a, b) and self._adds_nothing(
                a * b
            ):
                return op.operands[2:]
            case math.ExpOp() | math.Exp2Op(), [float(power)] if power == -inf:
                return (
                    [zero] if (zero := constant_like(op.result_types[0], [0.0])) is not None else []
                )
            case arith.CmpfOp() | arith.CmpiOp(), _ if numbers.count(None) == 1:
                outcomes = list(dict.fromkeys(self._outcomes(op, numbers.index(None))))
                return [each for each in outcomes if each is not None and len(outcomes) == 1]
            case _:
                return ()

    def _adds_nothing(self, term: float | None) -> bool:
        if isinstance(term, float) and self._signed and copysign(1, term) > 0:
            return False
        return term == 0

    def _outcomes(
        self, comparison: Operation, unknown: int
    ) -> Iterator[SSAValue | Attribute | None]:
        """What a comparison with a constant gives at that constant, and at the extremes."""
        type, known = comparison.operand_types[0], comparison.operands[1 - unknown]
        for sample in [*_extremes(type), constant_of(known)]:
            if sample is None:
                yield None
                continue
            trial = comparison.clone({comparison.operands[unknown]: self._constant(sample)})
            self.block.add_op(trial)
            yield next(iter(fold(trial) or ()), None)


def _is_poisoned(op: Operation) -> bool:
    """Whether an operand is a NaN or an infinity that the op's flags rule out."""
    floats = [number for number in map(number_of, op.operands) if isinstance(number, float)]
    tests = {FastMathFlag.NO_NANS: isnan, FastMathFlag.NO_INFS: isinf}
    return any(flag in _flags(op) and any(map(test, floats)) for flag, test in tests.items())
