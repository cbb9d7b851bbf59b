"""Constants and the globals of `ml_program`, which become `memref.global`s."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from xdsl.dialects import arith, memref, ml_program
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    IntegerAttr,
    StringAttr,
    SymbolRefAttr,
    TensorType,
    UnitAttr,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint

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
    constant, value = None if op.is_mutable else UnitAttr(), op.value or UnitAttr()
    new = _global(
        op.sym_name, type, value, options, constant=constant, sym_visibility=op.sym_visibility
    )
    new.location = op.location
    return new


def _get(emitter: Emitter, name: SymbolRefAttr, type: Attribute) -> SSAValue:
    return emitter.value(memref.GetGlobalOp(name, type), optional=True)


@rule(arith.ConstantOp)
class Constant(Rule[arith.ConstantOp]):
    """Equal constants share one global, which keeps their attribute as it is."""

    def plan(self, planner: Planner) -> None:
        if not isinstance(self.op.value, _ELEMENTS) or not self.program.table_around(self.op):
            raise Refusal(self.op, "cannot bufferize a constant but of dense elements in a module")
        planner.root(self.op.result, Buffer(is_constant=True))

    def rewrite(self, emitter: Emitter) -> None:
        op, program = self.op, self.program
        if op.result.first_use is not None:
            function, table = emitter.function, program.table_around(emitter.function)
            assert table is not None
            if (table, op.value) not in program.constants:
                # The function's name keeps apart the globals of functions that are done one by one.
                name = StringAttr(
                    program.unused_name(table, f"__constant_{function.sym_name.data}")
                )
                marks = {"constant": UnitAttr(), "sym_visibility": StringAttr("private")}
                with emitter.at(InsertPoint.before(function)):
                    emitter.insert(
                        _global(name, op.result.type, op.value, emitter.options, **marks)
                    )
                program.constants[table, op.value] = SymbolRefAttr(name)
            buffer = _get(emitter, program.constants[table, op.value], dense_type(op.result.type))
            buffer.name_hint = op.result.name_hint
            emitter.define(op.result, buffer)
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
        emitter.copy(emitter.buffer(self.op.operands[0]), _get(emitter, self.name, self.type))
        emitter.replace(self.op)


@rule(ml_program.GlobalLoadConstantOp, GlobalLoadOp, GlobalStoreOp)
def access(op: Operation, program: Program) -> Rule[Any]:
    """A global outside what is bufferised stays a tensor."""
    (name,) = (each for each in op.properties.values() if isinstance(each, SymbolRefAttr))
    found = program.lookup(op, name)
    if found is None or found not in program.globals:
        return Opaque(op, program)
    return (_Load if op.results else _Store)(op, program, name, program.globals[found])
