"""The NumPy values of attributes."""

from collections import Counter
from math import prod
from typing import Any

import numpy as np
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    FloatAttr,
    IntegerAttr,
    StringAttr,
)
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from xdsl_ext.calling.arrays import Array, check_allocation, check_rank, read_only, splat
from xdsl_ext.calling.dtypes import dtype_of, wrapped
from xdsl_ext.calling.errors import Fault, Unsupported
from xdsl_ext.compat.resources import ELIDED, is_elided, resource_data
from xdsl_ext.compat.splats import stored_bytes

_STAND_IN = f"{ELIDED}stand_in_"


def literal(attribute: Attribute, stand_ins: bool = False) -> Any:
    """A scalar or a read-only array. With `stand_ins`, elided data gets seeded values."""
    if isa(attribute, IntegerAttr):
        return wrapped(np.uint64(attribute.value.data % 2**64), attribute.type)
    if isa(attribute, FloatAttr):
        dtype = dtype_of(attribute.type)
        return np.frombuffer(attribute.type.pack([attribute.value.data]), dtype)[0]
    if isa(attribute, DenseIntOrFPElementsAttr):
        return _array(stored_bytes(attribute), attribute.type, attribute.get_shape())
    if isinstance(attribute, DenseResourceAttr):
        return _resource(attribute, stand_ins)
    raise Unsupported(f"has a value that cannot be executed: #{attribute.name}")


def _array(data: bytes, type: Attribute, shape: tuple[int, ...]) -> Array:
    dtype = dtype_of(type)
    check_rank(len(shape))
    if dtype == np.bool_:
        elements = read_only(np.frombuffer(data, np.uint8) != 0)
    else:
        elements = np.frombuffer(data, dtype)
    if dtype.kind in "iu":
        elements = read_only(wrapped(elements, type))
    return splat(elements[0], shape) if elements.size == 1 else elements.reshape(shape)


def _resource(attribute: DenseResourceAttr, stand_ins: bool) -> Array:
    name, shape = attribute.resource_handle.data, attribute.type.get_shape()
    dtype = dtype_of(attribute.type)
    if (data := resource_data(attribute)) is not None:
        if len(data) != (size := prod(shape) * dtype.itemsize):
            raise Fault(f"uses the resource '{name}', which has {len(data)} bytes and not {size}")
        return _array(data, attribute.type, shape)
    if not is_elided(attribute):
        raise Unsupported(f"uses the resource '{name}', whose data the file does not hold")
    if not stand_ins:
        raise Unsupported(
            "has no values, as they were elided when the file was printed; "
            "to run on seeded ones, pass `--stand-ins` or `stand_ins=True`"
        )
    check_allocation(shape, dtype)
    rng = np.random.default_rng([*name.encode(), *shape])
    values = rng.integers(0, 2, shape) if dtype.kind in "biu" else rng.random(shape, np.float32) / 8
    return read_only(np.asarray(values).astype(dtype))


def number_elided(root: Operation) -> None:
    """Give each elided constant a name of its own, which decides the values that stand in for it.

    A constant keeps that name, and so its values, when a rewrite moves or copies it.
    """
    counts: Counter[Attribute] = Counter()
    for op in root.walk():
        for key, value in op.properties.items():
            if isinstance(value, DenseResourceAttr) and is_elided(value):
                counts[value.type] += 1
                if not value.resource_handle.data.startswith(_STAND_IN):
                    name = StringAttr(f"{_STAND_IN}{counts[value.type]}")
                    op.properties[key] = DenseResourceAttr(name, value.type)


def is_mutable_global(op: Operation) -> bool:
    if op.name == "memref.global":
        return op.get_attr_or_prop("constant") is None
    return op.name == "ml_program.global" and op.get_attr_or_prop("is_mutable") is not None
