"""What the text of a program says about the inputs that would test it well."""

from collections.abc import Iterator
from functools import cached_property
from math import prod
from typing import cast

import numpy as np
from xdsl.dialects import arith, func, memref, scf
from xdsl.dialects.builtin import (
    AffineMapAttr,
    AffineSetAttr,
    AnyFloat,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    ModuleOp,
    ShapedType,
    StringAttr,
    SymbolRefAttr,
    VectorType,
    i64,
)
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Operation, OpResult, SSAValue
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineConstantExpr, AffineExpr
from xdsl.traits import SymbolTable
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.calling.constants import is_mutable_global, literal
from xdsl_ext.calling.errors import Fault
from xdsl_ext.calling.signature import NOALIAS
from xdsl_ext.calling.uses import may_be_written
from xdsl_ext.compat.resources import is_elided
from xdsl_ext.dialects.affine.indexing import DelinearizeIndexOp
from xdsl_ext.dialects.interfaces import ShapeQuery, lookup
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.execution.core.loops import PARALLEL_LOOPS

_SAMPLED_ELEMENTS = 8
"""How many elements of a dense constant count among the program's numbers."""
_DYNAMIC_EXTENT = 12
"""About what a dynamic dimension is by default."""
_SATURATING = ("linalg.softmax", "math.erf", "math.erfc", "math.exp", "math.exp2", "math.tanh")
_JUMPING = {
    *(f"arith.{name}" for name in ("bitcast", "cmpf", "fptosi", "fptoui", "remf", "truncf")),
    *(f"math.{name}" for name in ("atan2", "ceil", "copysign", "floor", "round", "roundeven")),
    *("arith.scaling_truncf", "math.trunc", "tensor.bitcast", "vector.bitcast"),
}


class Survey:
    """Of the functions and globals of a module. A schedule beside them is no part of it."""

    def __init__(self, module: ModuleOp):
        self.ops = list(_payload(module))

    @cached_property
    def numbers(self) -> list[int | float]:
        """Its constants, bounds, steps and vector sizes, in order and each once."""
        found: dict[tuple[type, int | float], int | float] = {}
        for op in self.ops:
            for name, attribute in op.properties.items():
                for number in _numbers(attribute, is_value=name in ("value", "initial_value")):
                    found[type(number), number] = number
            for vector in (t for t in op.result_types if isinstance(t, VectorType)):
                found |= {(int, size): size for size in vector.get_shape()}
        return [number for number in found.values() if number == number]

    @cached_property
    def elided(self) -> list[DenseResourceAttr]:
        values = (value for op in self.ops for value in op.properties.values())
        resources = (value for value in values if isinstance(value, DenseResourceAttr))
        return list(dict.fromkeys(filter(is_elided, resources)))

    @cached_property
    def fan_in(self) -> dict[SSAValue | Attribute, int]:
        """For each argument or elided constant that serves as weights, the length of its sums."""
        found: dict[SSAValue | Attribute, int] = {}
        for model in filter(None, map(Structured.of, self.ops)):
            if len(model.inputs) > 1 and model.reduction_loops and model.reads(1):
                extents = (model.static_extents[loop] for loop in model.reduction_loops)
                length = prod(_DYNAMIC_EXTENT if n is None else n for n in extents)
                sources = (self._source(factor) for factor in reversed(model.inputs[:2]))
                if (source := next((s for s in sources if s is not None), None)) is not None:
                    found[source] = max(found.get(source, 1), length)
        return found

    def _source(self, value: SSAValue) -> SSAValue | Attribute | None:
        """The argument or elided constant of which `value` is a reshaped or converted form."""
        seen: set[SSAValue] = set()
        while value not in seen:
            seen.add(value)
            if not isinstance(value, OpResult):
                function = value.owner.parent_op()
                if not isinstance(function, func.FuncOp) or value not in function.args:
                    return None
                if (call := self._first_calls.get(function.sym_name.data)) is None:
                    return value
                value = call.operands[function.args.index(value)]
            elif not value.op.operands:
                return _elided_value(value.op)
            elif model := Structured.of(value.op):
                if len(model.inputs) != 1 or model.reduction_loops:
                    return None
                value = model.inputs[0]
            elif isinstance(value.op.operands[0].type, ShapedType):
                value = value.op.operands[0]
            else:
                return None
        return None

    @cached_property
    def _first_calls(self) -> dict[str, func.CallOp]:
        calls = (op for op in reversed(self.ops) if isinstance(op, func.CallOp))
        return {call.callee.string_value(): call for call in calls}

    @cached_property
    def has_parallel_loop(self) -> bool:
        return any(op.name in PARALLEL_LOOPS for op in self.ops)

    @cached_property
    def has_computed_indices(self) -> bool:
        """Whether an address or a loop's length may follow what the program loads or carries."""
        return any(
            (op.regions or any(isinstance(t, ShapedType) for t in op.operand_types))
            and IndexType() in op.result_types
            and not lookup(op, ShapeQuery)
            for op in self.ops
        ) or any(
            isinstance(op, scf.WhileOp)
            or (isinstance(op, arith.IndexCastOp) and isinstance(op.input, OpResult))
            for op in self.ops
        )

    @cached_property
    def can_saturate(self) -> bool:
        """Whether it has a smooth function that rounds to 0, 1 or -1 far from the origin."""
        return any(op.name in _SATURATING for op in self.ops)

    @cached_property
    def has_jumps(self) -> bool:
        """Whether the least change in a float can make a large one in an output."""
        return any(op.name in _JUMPING for op in self.ops)

    @cached_property
    def assumes_distinct_buffers(self) -> bool:
        return any(
            op.name == "memref.distinct_objects"
            or (isinstance(op, func.FuncOp) and any(NOALIAS in a.data for a in op.arg_attrs or ()))
            for op in self.ops
        )

    @cached_property
    def assumes_positive_divisors(self) -> bool:
        """Whether an affine op divides by a value, which it may take to be positive."""
        maps = (
            a for op in self.ops for a in op.properties.values() if isinstance(a, AffineMapAttr)
        )
        return any(isinstance(op, DelinearizeIndexOp) for op in self.ops) or any(
            isinstance(part, AffineBinaryOpExpr)
            and part.kind not in (AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul)
            and not isinstance(part.rhs, AffineConstantExpr)
            for map in maps
            for result in map.data.results
            for part in result.dfs()
        )

    @cached_property
    def assumes_finite_floats(self) -> bool:
        """Whether a NaN or an infinity may give poison, which a rewrite is free to change."""
        finite = {FastMathFlag.NO_NANS, FastMathFlag.NO_INFS}
        return any(
            isinstance(op, arith.FPToSIOp | arith.FPToUIOp)
            or any(
                isinstance(flags, arith.FastMathFlagsAttr) and finite & set(flags.data)
                for flags in op.properties.values()
            )
            for op in self.ops
        )

    @cached_property
    def assumes_no_overflow(self) -> bool:
        """Of integers, as `nsw` does, or of a long product of floats, whose order then matters."""
        flags = (value for op in self.ops for value in op.properties.values())
        return any(isinstance(f, arith.IntegerOverflowAttr) and f.data for f in flags) or any(
            isinstance(step := new.owner, arith.MulfOp) and old in step.operands
            for model in filter(None, map(Structured.of, self.ops))
            if model.reduction_loops
            for old, new in zip(model.body.args[len(model.inputs) :], model.yielded)
        )

    @cached_property
    def mutable_globals(self) -> dict[str, Operation]:
        return {_name(op): op for op in self.ops if is_mutable_global(op)}

    @cached_property
    def public_globals(self) -> set[str]:
        """The labels of the mutable ones that other modules can see."""
        return {
            f"global @{name}"
            for name, op in self.mutable_globals.items()
            if op.properties.get("sym_visibility") in (None, StringAttr("public"))
        }

    @cached_property
    def written_globals(self) -> dict[str, Attribute]:
        """The types of those that a function may write, so that no call knows what they hold."""
        names = {
            symbol.string_value()
            for op in self.ops
            if op.name == "ml_program.global_store"
            or (isinstance(op, memref.GetGlobalOp) and may_be_written(op.memref))
            for symbol in op.properties.values()
            if isinstance(symbol, SymbolRefAttr)
        }
        return {n: op.properties["type"] for n, op in self.mutable_globals.items() if n in names}


def _payload(module: ModuleOp) -> Iterator[Operation]:
    for op in module.ops:
        if isinstance(op, ModuleOp):
            yield from _payload(op)
        elif op.dialect_name() != "transform":
            yield from op.walk()


def _name(symbol: Operation) -> str:
    return cast(StringAttr, symbol.properties["sym_name"]).data


def _numbers(attribute: Attribute, is_value: bool) -> Iterator[int | float]:
    """The numbers in an attribute, but for those that encode an enumeration."""
    match attribute:
        case IntegerAttr() if is_value or isinstance(attribute.type, IndexType):
            yield attribute.value.data
        case FloatAttr():
            yield attribute.value.data
        case DenseArrayBase() if attribute.elt_type == i64:
            yield from (
                n for n in np.frombuffer(attribute.data.data, np.int64).tolist() if n > -(2**62)
            )
        case DenseIntOrFPElementsAttr():
            try:
                elements = literal(attribute).flat[:_SAMPLED_ELEMENTS]
            except Fault:
                return
            is_float = isinstance(get_element_type_or_self(attribute.type), AnyFloat)
            yield from elements.astype(np.float64 if is_float else np.int64).tolist()
        case AffineMapAttr():
            for result in attribute.data.results:
                yield from _constants(result)
        case AffineSetAttr():
            for constraint in attribute.data.constraints:
                yield from (*_constants(constraint.lhs), *_constants(constraint.rhs))
        case _:
            pass


def _constants(expr: AffineExpr) -> Iterator[int]:
    return (abs(part.value) for part in expr.dfs() if isinstance(part, AffineConstantExpr))


def _elided_value(op: Operation) -> Attribute | None:
    """What a constant holds, or the global that `op` names, if that was elided."""
    for symbol in op.properties.values():
        if isinstance(symbol, SymbolRefAttr):
            op = SymbolTable.lookup_symbol(op, symbol) or op
    return next(filter(is_elided, op.properties.values()), None)
