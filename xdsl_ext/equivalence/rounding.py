"""
Measuring how far rounding can move each output of a program, by Monte Carlo arithmetic.

A copy of the program gets a small random relative error wherever it rounds. The errors are several
times larger than real ones, and those of a sum grow with its length as they do in the worst order
of its terms. So another order, a fused multiply-add or another `exp` moves an output less than
these errors do, while an output that involves no rounding does not move at all.
"""

from collections.abc import Sequence
from math import prod, sqrt
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import AnyFloat, IndexType, ShapedType
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsTerminator
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.calling.dtypes import MEMREFS, dtype_of, finfo, is_number
from xdsl_ext.dialects.interfaces import DestinationStyle, lookup
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.linalg.softmax import SoftmaxOp
from xdsl_ext.dialects.vector.products import ContractionOp, MultiReductionOp, OuterProductOp
from xdsl_ext.equivalence.comparison import is_float
from xdsl_ext.execution.core.rules import RULES
from xdsl_ext.execution.core.scalars.table import CustomOp

_SPREAD = 4
"""The largest error of one op on `f32` or `f64`, in units of epsilon. Narrower floats get 1."""
_BIAS = 1 / 16
"""The share of a sum's additions that may all round the same way, as they do on equal terms."""

_ASSUMED_TERMS = 1024
"""The length that a sum is taken to have if it is not known."""

_EXACT = "absf ceil clampf copysign floor round roundeven trunc"
_EXACT_MATH = {f"math.{name}" for name in _EXACT.split()}

_Terms: TypeAlias = int | SSAValue
"""The length of a sum."""


class _Noise:
    """The error at one place. It is a hash of the value, so threads and batches do not matter."""

    def __init__(self, dtype: np.dtype[Any]):
        self._dtype, self._bits = dtype, np.dtype(f"i{dtype.itemsize}")
        self._is_narrow, self._epsilon = dtype.itemsize < 4, float(finfo(dtype).eps)
        self._float = np.float32 if self._is_narrow else dtype.type
        self._factor = self._offset = self._bits.type(1)
        self._direction = 0.0

    def reseed(self, factor: np.int64, offset: np.int64, direction: float) -> None:
        self._factor, self._offset = (n.astype(self._bits) for n in (factor | 1, offset))
        self._direction = direction

    def __call__(self, x: Any, terms: Any = 1) -> Any:
        if self._is_narrow:  # its sums keep their order
            spread, shared = 1.0, 0.0
        else:
            count = max(1, int(terms))
            spread = _SPREAD * sqrt(count)
            shared = self._direction * (spread - _SPREAD + count * _BIAS)
        error = self._float(x.view(self._bits) * self._factor + self._offset)
        error *= spread * self._epsilon / 2.0 ** (8 * self._bits.itemsize - 1)
        error += shared * self._epsilon
        error += 1
        return (error * self._float(x)).astype(self._dtype) if self._is_narrow else error * x


def perturbed(argument: Any, rng: np.random.Generator) -> Any:
    """A float input with the errors of a long sum, for a program that cannot be instrumented."""
    array = np.asarray(argument)
    if not is_float(array) or array.itemsize < 2:
        return argument
    noise = _Noise(array.dtype)
    factor, offset = rng.integers(-(2**63), 2**63, 2)
    noise.reseed(factor, offset, rng.uniform(-1, 1))
    with np.errstate(all="ignore"):
        result = noise(array, _ASSUMED_TERMS)
    return np.asarray(result) if isinstance(argument, np.ndarray) else result


class Perturbation:
    """Changes these ops, which must be a copy, so that each run after `reseed` has other errors."""

    def __init__(self, ops: Sequence[Operation]):
        self._sources: list[_Noise] = []
        self._handled: set[Operation] = set()
        for op in ops:
            if op not in self._handled:
                self._instrument(op)

    def __bool__(self) -> bool:
        """Whether the program rounds at all."""
        return bool(self._sources)

    def reseed(self, seed: int) -> None:
        rng, count = np.random.default_rng(seed), len(self._sources)
        factors, offsets = rng.integers(-(2**63), 2**63, (2, count))
        for source, *draws in zip(
            self._sources, factors, offsets, rng.uniform(-1, 1, count).tolist()
        ):
            source.reseed(*draws)

    def _instrument(self, op: Operation) -> None:
        if model := Structured.of(op):
            self._instrument_sums(model)
        elif isinstance(op, SoftmaxOp):
            terms = _extent(op, [(0, op.dimension.value.data)])
            if op.results:
                self._operands(op, [0])
            self._output(op, 1, 0, terms)
        elif op.name not in RULES:
            self._instrument_outside(op)
        elif not op.results:
            return
        elif isinstance(op, arith.AddfOp | arith.SubfOp):
            # In another order, the rounding error follows the terms and not this sum of them.
            self._operands(op, [0, 1])
        elif op.name in ("math.fma", "vector.fma"):
            self._operands(op, [0, 2])
        elif isinstance(op, ContractionOp | MultiReductionOp | OuterProductOp | vector.ReductionOp):
            if op.kind.data.value in ("add", "mul"):
                self._instrument_vector_sum(op)
        elif op.name == "affine.parallel":
            end = op.regions[0].block.last_op
            assert end is not None
            self._operands(end, range(len(end.operands)), _ASSUMED_TERMS)
        elif isinstance(op, arith.MulfOp | arith.DivfOp) or (
            op.dialect_name() == "math" and op.name not in _EXACT_MATH
        ):
            for result in op.results:
                self._result(result)

    def _instrument_outside(self, op: Operation) -> None:
        """Another package's op may round in any way: on arrays, as much as a long sum does."""
        if op.has_trait(IsTerminator):
            return
        terms = _ASSUMED_TERMS if any(isinstance(t, ShapedType) for t in op.operand_types) else 1
        values = [n for n, type in enumerate(op.operand_types) if not isinstance(type, MEMREFS)]
        self._operands(op, values, terms)
        for result in op.results:
            if not isinstance(result.type, MEMREFS):
                self._result(result, terms)
        if not op.results and (style := lookup(op, DestinationStyle)):
            for init in style.positions(op):
                self._output(op, init, 0, _extent(op, [], terms))

    def _instrument_sums(self, model: Structured) -> None:
        """The errors go before and after each sum, which so remains a reduction for the engine."""
        op, first = model.op, len(model.inputs)
        for n, (old, new) in enumerate(zip(model.body.args[first:], model.yielded)):
            step = new.owner
            if not isinstance(step, arith.AddfOp | arith.SubfOp | arith.MulfOp):
                continue
            if not model.reduction_loops or old not in step.operands:
                continue
            terms = _extent(op, [model.extent_sources[loop] for loop in model.reduction_loops])
            position = 1 - list(step.operands).index(old)
            product = step.operands[position].owner
            self._handled.add(step)
            if isinstance(step, arith.MulfOp):
                self._operands(step, [position])
            elif isinstance(product, arith.MulfOp) and product.parent is model.body:
                self._handled.add(product)
                self._operands(product, [0], terms)
                self._operands(product, [1], terms)
            else:
                self._operands(step, [position], terms)
            self._output(op, first + n, n, terms)

    def _instrument_vector_sum(self, op: Operation) -> None:
        sizes = [_size(value) for value in op.operands]
        if isinstance(op, ContractionOp):
            terms = round(sqrt(sizes[0] * sizes[1] / sizes[2]))
        else:
            terms = sizes[0] // _size(op.results[0])
        for position in range(len(op.operands)):
            self._operands(op, [position], terms)
        self._result(op.results[0], terms)

    def _noise(self, value: SSAValue) -> _Noise | None:
        """None for all but the floats of 16 bits and more."""
        element = get_element_type_or_self(value.type)
        if not (isinstance(element, AnyFloat) and is_number(element)) or element.bitwidth < 16:
            return None
        self._sources.append(_Noise(dtype_of(element)))
        return self._sources[-1]

    def _operands(self, op: Operation, positions: Sequence[int], terms: _Terms = 1) -> None:
        """Equal operands get equal errors, so that `x - x` stays zero."""
        made: dict[SSAValue, SSAValue] = {}
        for position in positions:
            value = op.operands[position]
            if terms == 1 and isinstance(value.owner, CustomOp):
                continue
            if value not in made and (noise := self._noise(value)):
                made[value] = _call(noise, value, terms, InsertPoint.before(op)).result
            op.operands[position] = made.get(value, value)

    def _result(self, result: OpResult, terms: _Terms = 1) -> None:
        if noise := self._noise(result):
            call = _call(noise, result, terms, InsertPoint.after(result.op))
            result.replace_uses_with_if(call.result, lambda use: use.operation is not call)

    def _output(self, op: Operation, operand: int, result: int, terms: SSAValue) -> None:
        """A tensor is a result, and a memref changes in place."""
        output = op.operands[operand]
        if not isinstance(output.type, MEMREFS):
            self._result(op.results[result], terms)
        elif noise := self._noise(output):

            def update(buffer: Any, count: Any) -> Any:
                buffer[...] = noise(buffer, count)
                return count

            Rewriter.insert_op(CustomOp(update, [output, terms], terms.type), InsertPoint.after(op))


def _call(noise: _Noise, value: SSAValue, terms: _Terms, point: InsertPoint) -> CustomOp:
    if isinstance(terms, int):
        call = CustomOp(lambda x: noise(x, terms), [value], value.type)
    else:
        call = CustomOp(noise, [value, terms], value.type)
    Rewriter.insert_op(call, point)
    return call


def _extent(op: Operation, dimensions: Sequence[tuple[int, int]], factor: int = 1) -> SSAValue:
    """The product of these dimensions of the operands, each given as (operand, dimension)."""
    axes = [axis for _, axis in dimensions]
    count = CustomOp(
        lambda *arrays: np.int64(factor * prod(a.shape[axis] for a, axis in zip(arrays, axes))),
        [op.operands[position] for position, _ in dimensions],
        IndexType(),
    )
    Rewriter.insert_op(count, InsertPoint.before(op))
    return count.result


def _size(value: SSAValue) -> int:
    return value.type.element_count() if isinstance(value.type, ShapedType) else 1
