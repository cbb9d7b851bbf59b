"""
What a package needs so that its own ops run, tile, bufferise and compile.

A later registration for the same op replaces an earlier one. The modules named by entry points of
the group `xdsl_ext.extensions` are imported before any of this is looked up.
"""

from collections.abc import Callable
from typing import Any, Concatenate, TypeAlias, TypeVar

from xdsl.interpreter import InterpreterFunctions
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.calling.errors import Fault
from xdsl_ext.dialects import extension
from xdsl_ext.dialects.extension import Bufferizable, Loops
from xdsl_ext.dialects.interfaces import DestinationStyle, attach
from xdsl_ext.dialects.traits import Reads, Writes
from xdsl_ext.rewrites.refusal import Refusal

__all__ = [
    "Bufferizable",
    "DestinationStyle",
    "Fault",
    "Loops",
    "Reads",
    "Refusal",
    "Writes",
    "attach",
    "interpreter_functions",
    "lowering",
    "numpy_rule",
    "tiling_rule",
]

_Op = TypeVar("_Op", bound=Operation)
_T = TypeVar("_T")
_Decorator: TypeAlias = Callable[[_T], _T]
_Functions = TypeVar("_Functions", bound=InterpreterFunctions | type[InterpreterFunctions])


def numpy_rule(op_type: type[_Op]) -> _Decorator[Callable[Concatenate[_Op, ...], Any]]:
    """Register `function(op, *operands)` as what these ops compute, on NumPy arrays and scalars.

    It returns None, a result or a tuple of them, and raises `Fault` if the operands are wrong. A
    destination-style op returns the new value of each init, be that a tensor or a memref.
    """
    return extension.NUMPY_RULES.registrar(op_type)


def tiling_rule(op_type: type[_Op]) -> _Decorator[Callable[[_Op], Loops]]:
    """Register `function(op)` as giving the loops of a destination-style op, for tiling."""
    return extension.TILING_RULES.registrar(op_type)


def lowering(op_type: type[_Op]) -> _Decorator[Callable[[_Op, PatternRewriter], None]]:
    """Register `function(op, rewriter)` as replacing these ops by ones that the engines know.

    The native engine calls it before bufferisation, and again afterwards if it left the op alone.
    """
    return extension.LOWERINGS.registrar(op_type)


def interpreter_functions(functions: _Functions) -> _Functions:
    """Let xDSL's `InterpreterFunctions`, a class or an instance, run ops that have no rule."""
    extension.INTERPRETER_FUNCTIONS.append(
        functions() if isinstance(functions, type) else functions
    )
    return functions
