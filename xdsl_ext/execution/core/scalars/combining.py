"""The ways in which reductions and atomic updates combine two numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.ir import Attribute, Block, Operation

from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.dialects.arith import AtomicKind
from xdsl_ext.execution.core.scalars.encoding import storing, width_of
from xdsl_ext.execution.core.scalars.table import scalar_function

_ARITH_OPS = {op.name.removeprefix("arith."): op for op in arith.Arith.operations}
_ARITH_NAMES = {"maxs": "maxsi", "maxu": "maxui", "mins": "minsi", "minu": "minui"}


def combiner(name: str, type: Attribute) -> Callable[[Any, Any], Any]:
    """The function of a binary `arith` op or of an `AtomicKind`, by its name."""
    if name == "assign":
        return lambda _, new: new
    return function_of(_ARITH_OPS[_ARITH_NAMES.get(name, name)], type, 2)


def function_of(kind: type[Operation], number: Attribute, arity: int) -> Callable[..., Any]:
    """What a kind of scalar op computes on numbers of one type."""
    operands = Block(arg_types=[number] * arity).args
    function = scalar_function(kind.create(operands=operands, result_types=[number]))
    assert function is not None
    return function


def identity(kind: AtomicKind, type: Attribute) -> Any:
    """What a reduction starts from."""
    floats = {"addf": 0, "mulf": 1, "maximumf": -np.inf, "minimumf": np.inf}
    if kind.name.endswith("f"):
        return dtype_of(type).type(floats.get(kind.name, np.nan))
    half = 2 ** (width_of(type) - 1)
    integers = {"muli": 1, "andi": -1, "minu": -1, "maxs": -half, "mins": half - 1}
    return storing(type)(np.int64(integers.get(kind.name, 0)))
