"""The NumPy values of attributes."""

from typing import Any

import numpy as np
from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import (
    Builtin,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    FloatAttr,
    IntegerAttr,
)
from xdsl.ir import Attribute
from xdsl.utils.hints import isa

from xdsl_ext.compat.splats import stored_bytes
from xdsl_ext.execution.arrays import Array, check_allocation, read_only, splat
from xdsl_ext.execution.dtypes import dtype_of
from xdsl_ext.execution.errors import Unsupported

_ALIGNMENT_BYTES = 4
"""A resource starts with its alignment."""


def literal(attribute: Attribute) -> Any:
    """A scalar or a read-only array."""
    if isa(attribute, IntegerAttr):
        return np.uint64(attribute.value.data % 2**64).astype(dtype_of(attribute.type))
    if isa(attribute, FloatAttr):
        return dtype_of(attribute.type).type(attribute.value.data)
    if isa(attribute, DenseIntOrFPElementsAttr):
        return _array(stored_bytes(attribute), attribute.type, attribute.get_shape())
    if isinstance(attribute, DenseResourceAttr):
        return _resource(attribute)
    raise Unsupported(f"has a value that cannot be executed: #{attribute.name}")


def _array(data: bytes, type: Attribute, shape: tuple[int, ...]) -> Array:
    dtype = dtype_of(type)
    if dtype == np.bool_:
        elements = read_only(np.frombuffer(data, np.uint8) != 0)
    else:
        elements = np.frombuffer(data, dtype)
    return splat(elements[0], shape) if elements.size == 1 else elements.reshape(shape)


def _resource(attribute: DenseResourceAttr) -> Array:
    name, shape = attribute.resource_handle.data, attribute.type.get_shape()
    resources = Builtin.get_interface(OpAsmDialectInterface)
    if resources and (blob := resources.lookup(name)):
        data = bytes.fromhex(blob.removeprefix("0x"))[_ALIGNMENT_BYTES:]
        return _array(data, attribute.type, shape)
    if not is_elided(attribute):
        raise Unsupported(f"uses the resource '{name}', whose data the file does not hold")
    dtype = dtype_of(attribute.type)
    check_allocation(shape, dtype)
    stand_in = np.random.default_rng(shape).random(shape, np.float32) / 8
    return read_only(np.asarray(stand_in).astype(dtype))


def is_elided(attribute: Attribute) -> bool:
    """Whether MLIR left the data out when it printed this. Seeded values take its place."""
    return isinstance(attribute, DenseResourceAttr) and attribute.resource_handle.data.startswith(
        "__elided__"
    )
