"""Constants and the globals of `ml_program`, which become `memref.global`s."""

from __future__ import annotations

from math import isnan
from typing import TYPE_CHECKING, Any

from xdsl.dialects import arith, memref, ml_program
from xdsl.dialects.builtin import (
    AnyFloat,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    StringAttr,
    SymbolRefAttr,
    TensorType,
    UnitAttr,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.utils.hints import isa

from xdsl_ext.dialects.ml_program import GlobalLoadOp, GlobalStoreOp
from xdsl_ext.rewrites.bufferization.buffers import Buffer
from xdsl_ext.rewrites.bufferization.emitter import Emitter
from xdsl_ext.rewrites.bufferization.layouts import TENSOR_TYPES, dense_type
from xdsl_ext.rewrites.bufferization.options import Options
from xdsl_ext.rewrites.bufferization.planner import Planner
from xdsl_ext.rewrites.bufferization.rule import Rule, rule
from xdsl_ext.rewrites.bufferization.rules.boundaries import Opaque
from xdsl_ext.rewrites.refusal import Refusal

if TYPE_CHECKING:
    from xdsl_ext.rewrites.bufferization.program import Program

_ELEMENTS = DenseIntOrFPElementsAttr, DenseResourceAttr


def _global(
    name: StringAttr,
    type: Attribute,
    value: Attribute,
    options: Options,
    **others: Attribute | None,
) -> memref.GlobalOp:
    alignment = IntegerAttr(options.alignment, i64) if options.alignment else None
    properties = {"sym_name": name, "type": dense_type(type), "initial_value": value}
    return memref.GlobalOp.build(properties={**properties, "alignment": alignment, **others})


def converted_global(op: Operation, options: Options) -> memref.GlobalOp | None:
    """What takes the place of an op at the top of a module, if that is a global tensor."""
    if not isinstance(op, ml_program.GlobalOp) or not isinstance(op.type, TENSOR_TYPES):
        return None
    if op.value is not None and not isinstance(op.value, _ELEMENTS):
        raise Refusal(op, "cannot bufferize a global whose value is not dense")
    type = op.type if op.value is None or op.is_mutable else op.value.type
    if not isinstance(type, TensorType) or not type.has_static_shape():
        raise Refusal(op, f"cannot bufferize a global of the dynamic shape '{type}'")
    constant, value = (
        None if op.is_mutable else UnitAttr(),
        UnitAttr() if op.value is None else op.value,
    )
    new = _global(
        op.sym_name, type, value, options, constant=constant, sym_visibility=op.sym_visibility
    )
    new.location = op.location
    return new


def _get(emitter: Emitter, name: SymbolRefAttr, type: Attribute) -> SSAValue:
    return emitter.value(memref.GetGlobalOp(name, type), optional=True)


def _splat_element(value: Attribute) -> Attribute | None:
    """The number that a constant repeats. A NaN is left out, lest its payload change."""
    if not isa(value, DenseIntOrFPElementsAttr) or not len(value) or not value.is_splat():
        return None
    if not isinstance(value.get_element_type(), IntegerType | IndexType | AnyFloat):
        return None
    element = next(value.iter_attrs())
    return None if isnan(element.value.data) else element


@rule(arith.ConstantOp)
class Constant(Rule[arith.ConstantOp]):
    """It becomes a global that keeps its attribute as it is. A copy of a splat becomes a fill."""

    def plan(self, planner: Planner) -> None:
        op, self.table = self.op, self.program.table_around(self.op)
        if not isinstance(op.value, _ELEMENTS) or self.table is None:
            raise Refusal(op, "cannot bufferize a constant but of dense elements in a module")
        planner.root(op.result, Buffer(is_constant=True, splat=_splat_element(op.value)))

    def rewrite(self, emitter: Emitter) -> None:
        op, function, constants = self.op, emitter.function, self.program.constants
        assert self.table is not None
        # Equal constants share a global, but resources whose data was elided only look equal.
        key = self.table, op if isinstance(op.value, DenseResourceAttr) else op.value
        if key not in constants:
            # The function's name keeps apart the globals of functions that are done one by one.
            name = self.program.unused_name(self.table, f"__constant_{function.sym_name.data}")
            marks = {"constant": UnitAttr(), "sym_visibility": StringAttr("private")}
            new = _global(StringAttr(name), op.result.type, op.value, emitter.options, **marks)
            with emitter.at(InsertPoint.before(function)):
                constants[key] = emitter.insert(new), []
        symbol, users = constants[key]
        users.append(get := memref.GetGlobalOp(SymbolRefAttr(symbol.sym_name), symbol.type))
        emitter.define(op.result, emitter.value(get, op.result.name_hint, optional=True))
        emitter.replace(op)


class _Access(Rule[Operation]):
    def __init__(self, op: Operation, program: Program, name: SymbolRefAttr, new: memref.GlobalOp):
        super().__init__(op, program)
        self.name, self.type, self.is_mutable = name, new.type, new.constant is None


class _Load(_Access):
    """What is loaded from a mutable global is copied, since a store may follow."""

    def plan(self, planner: Planner) -> None:
        (result,) = self.op.results
        view = planner.root(result, Buffer(is_constant=not self.is_mutable), self.type)
        if self.is_mutable:
            planner.bind(result, planner.clone(result, view, planner.liveness.target(result)))
        else:
            planner.bind(result, planner.cast(view, result))

    def prepare(self, emitter: Emitter) -> None:
        emitter.define(self.op.results[0], _get(emitter, self.name, self.type))

    def rewrite(self, emitter: Emitter) -> None:
        emitter.replace(self.op)


class _Store(_Access):
    def rewrite(self, emitter: Emitter) -> None:
        emitter.copy_tensor(self.op.operands[0], _get(emitter, self.name, self.type))
        emitter.replace(self.op)


@rule(ml_program.GlobalLoadConstantOp, GlobalLoadOp, GlobalStoreOp)
def access(op: Operation, program: Program) -> Rule[Any]:
    """A global outside what is bufferised stays a tensor."""
    (name,) = (each for each in op.properties.values() if isinstance(each, SymbolRefAttr))
    found = program.lookup(op, name)
    if found is None or found not in program.globals:
        return Opaque(op, program)
    return (_Load if op.results else _Store)(op, program, name, program.globals[found])
