"""Running a function once and collecting all that can be seen of it."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.builtin import MemRefType, UnrankedMemRefType

from xdsl_ext.calling.arrays import Array
from xdsl_ext.equivalence.functions import Entry
from xdsl_ext.execution import Function, Options

Outputs: TypeAlias = dict[str, Array]
"""By label: `result 0`, `argument 1` or `global @name`."""


def observe(entry: Entry, arguments: Sequence[Any], options: Options) -> Outputs:
    """The results, then the memref arguments and mutable globals as the call leaves them."""
    function = Function(entry.module, entry.op.sym_name.data, options)
    buffers = {
        position: np.array(argument)
        for position, (argument, type) in enumerate(zip(arguments, function.argument_types))
        if isinstance(type, MemRefType | UnrankedMemRefType)
    }
    results = function.results(*(buffers.get(n, argument) for n, argument in enumerate(arguments)))
    return {
        **{f"result {n}": np.asarray(result) for n, result in enumerate(results)},
        **{f"argument {n}": buffer for n, buffer in buffers.items()},
        **{f"global @{name}": held for name, held in function.mutable_globals().items()},
    }
