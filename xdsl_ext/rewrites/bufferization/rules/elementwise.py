"""The ops on numbers that are given tensors: `arith`, `math` and `tensor.bitcast`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any, cast

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IntegerType, MemRefType, Signedness, i8
from xdsl.ir import Operation, SSAValue
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.dialects import arith as arith_dialect
from xdsl_ext.dialects import linalg
from xdsl_ext.dialects import math as math_dialect
from xdsl_ext.dialects.mixed import Mixed, as_shape
from xdsl_ext.dialects.tensor import BitcastOp
from xdsl_ext.rewrites.bufferization.emitter import Emitter
from xdsl_ext.rewrites.bufferization.layouts import is_tensor
from xdsl_ext.rewrites.bufferization.liveness import Liveness, tensor_operands
from xdsl_ext.rewrites.bufferization.planner import Planner
from xdsl_ext.rewrites.bufferization.rule import Rule, rule
from xdsl_ext.rewrites.bufferization.rules.producers import Producer, require_ranked
from xdsl_ext.rewrites.refusal import Refusal

if TYPE_CHECKING:
    from xdsl_ext.rewrites.bufferization.program import Program


@rule(*{*arith_dialect.DIALECT.operations, *math_dialect.DIALECT.operations} - {arith.ConstantOp})
class Elementwise(Rule[Operation]):
    """It becomes the body of a `linalg.generic`."""

    def analyse(self, liveness: Liveness) -> None:
        for value in tensor_operands(self.op):
            liveness.read(self.op, value, in_step=len(self.op.results) == 1)

    def plan(self, planner: Planner) -> None:
        for value in (*tensor_operands(self.op), *self.op.results):
            require_ranked(self.op, value)
        first = planner.views[tensor_operands(self.op)[0]]
        for result in self.op.results:
            target = planner.liveness.target(result)
            planner.bind(result, planner.place(result, target, first, is_named=False))

    def scalar_op(self, operands: Sequence[SSAValue]) -> Operation:
        types = [get_element_type_or_self(type) for type in self.op.result_types]
        properties, attributes = dict(self.op.properties), dict(self.op.attributes)
        return self.op.create(
            operands=operands, result_types=types, properties=properties, attributes=attributes
        )

    def rewrite(self, emitter: Emitter) -> None:
        op, inputs = self.op, tensor_operands(self.op)
        buffers = ([*map(emitter.buffer, values)] for values in (inputs, op.results))
        with emitter.elementwise(*buffers) as arguments:
            elements = iter(arguments)
            scalar = self.scalar_op([next(elements) if is_tensor(v) else v for v in op.operands])
            emitter.insert(linalg.YieldOp(*emitter.insert(scalar).results))
        emitter.replace(op)


class _Bitcast(Elementwise):
    def scalar_op(self, operands: Sequence[SSAValue]) -> Operation:
        return arith.BitcastOp(operands[0], get_element_type_or_self(self.op.result_types[0]))


class _BitcastThroughBytes(Producer[BitcastOp]):
    """`arith.bitcast` takes no integer that has a sign."""

    def sizes(self, emitter: Emitter) -> Sequence[Mixed]:
        return emitter.sizes(emitter.buffer(self.op.source))

    def plan(self, planner: Planner) -> None:
        require_ranked(self.op, self.op.source)
        self.width = cast(IntegerType, get_element_type_or_self(self.result.type)).bitwidth
        if self.width not in (8, 16, 32, 64):
            raise Refusal(self.op, f"cannot bufferize this bitcast of {self.width} bits")
        super().plan(planner)

    def compute(self, emitter: Emitter, result: SSAValue) -> None:
        sizes = self.sizes(emitter)
        count = reduce(emitter.multiply, sizes, self.width // 8)
        data = emitter.allocate(MemRefType(i8, as_shape([count])), [count])
        shape, dynamic = as_shape(sizes), [size for size in sizes if isinstance(size, SSAValue)]
        before, after = (
            memref.ViewOp(data, emitter.index(0), dynamic, MemRefType(element, shape))
            for element in map(get_element_type_or_self, (self.op.source.type, result.type))
        )
        emitter.copy_tensor(self.op.source, emitter.value(before))
        emitter.copy(emitter.value(after), result)


@rule(BitcastOp)
def bitcast(op: BitcastOp, program: Program) -> Rule[Any]:
    elements = map(get_element_type_or_self, (op.source.type, op.dest.type))
    signs = (each.signedness.data for each in elements if isinstance(each, IntegerType))
    is_signless = all(sign is Signedness.SIGNLESS for sign in signs)
    return (_Bitcast if is_signless else _BitcastThroughBytes)(op, program)
