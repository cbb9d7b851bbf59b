"""Observing a function on the native engine, which has no hooks: they are written into its IR."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects import arith, bufferization, func, memref, tensor
from xdsl.dialects.builtin import (
    AnyFloat,
    BytesAttr,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    ModuleOp,
    TensorType,
)
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext import engines
from xdsl_ext.calling.dtypes import dtype_of, is_number, wrapped
from xdsl_ext.dialects.linalg import NAMED_OPS
from xdsl_ext.equivalence.observation import Case, Observation, Version
from xdsl_ext.equivalence.rounding import perturbed
from xdsl_ext.equivalence.survey import Survey
from xdsl_ext.execution import Options

_External = Callable[..., Any]


class NativeVersion(Version):
    """It runs on one thread, so that it repeats. No race is found here."""

    engine = "native"

    def _load(self, options: Options) -> engines.Executable:
        module = self.entry.module.clone()
        externals: dict[str, _External] = {}
        for op in Survey(module).ops:
            _give_values(op, options)
            if _is_uninitialised(op):
                _fill(op, options.fill)
            elif op.name == "vector.print":
                externals[_print_by_call(op, module, len(externals))] = partial(
                    self._traced, op, None
                )
            elif isinstance(op, func.FuncOp) and op.sym_name.data in options.externals:
                external = options.externals[op.sym_name.data]
                externals[op.sym_name.data] = partial(self._traced, op, external)
        name = self.entry.op.sym_name.data
        return engines.load(module, name, "native", 1, externals, options.stand_ins, options.poll)

    def _traced(self, op: Operation, external: _External | None, *values: Any) -> Any:
        self._trace(op, values)
        return external(*values) if external else None

    def rounds_floats(self) -> bool:
        types = (type for op in self.survey.ops for type in op.result_types)
        return any(isinstance(get_element_type_or_self(type), AnyFloat) for type in types)

    def run_perturbed(self, case: Case, fill: int, seed: int) -> Observation:
        rng = np.random.default_rng(seed)
        arguments: Sequence[Any] = [perturbed(argument, rng) for argument in case.arguments]
        return self.run(replace(case, arguments=arguments), fill)


def _give_values(op: Operation, options: Options) -> None:
    for name, value in op.properties.items():
        if isinstance(value, DenseResourceAttr) and value in options.constants:
            data = BytesAttr(options.constants[value].tobytes())
            op.properties[name] = DenseIntOrFPElementsAttr.new([value.type, data])


def _is_uninitialised(op: Operation) -> bool:
    is_new = isinstance(op, memref.AllocOp | memref.AllocaOp | tensor.EmptyOp) or (
        isinstance(op, bufferization.AllocTensorOp) and op.copy is None
    )
    return is_new and is_number(get_element_type_or_self(op.results[0].type))


def _fill(op: Operation, byte: int) -> None:
    """Put this byte in the memory that `op` gives."""
    (result,) = op.results
    element = get_element_type_or_self(result.type)
    dtype = dtype_of(element)
    pattern = bytes([byte]) * dtype.itemsize
    if isinstance(element, IntegerType | IndexType):
        value = IntegerAttr(
            int(wrapped(np.frombuffer(pattern, f"i{len(pattern)}"), element)[0]), element
        )
    else:
        assert isinstance(element, AnyFloat)
        value = FloatAttr(float(np.frombuffer(pattern, dtype)[0]), element)
    constant = arith.ConstantOp(value)
    results = [result.type] if isinstance(result.type, TensorType) else []
    fill = NAMED_OPS["fill"]([constant.result], [result], results)
    Rewriter.insert_op([constant, fill], InsertPoint.after(op))
    if results:
        result.replace_uses_with_if(fill.results[0], lambda use: use.operation is not fill)


def _print_by_call(op: Operation, module: ModuleOp, number: int) -> str:
    """Replace a print by a call of a new declaration, and give its name."""
    name = f"vector.print {number}"
    module.body.block.add_op(func.FuncOp.external(name, op.operand_types, []))
    Rewriter.replace_op(op, func.CallOp(name, op.operands, []))
    return name
