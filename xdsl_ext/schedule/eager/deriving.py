"""A method of `Schedule` from the class of a transform op: its parameters, its doc, its name."""

import inspect
import struct
from collections.abc import Callable
from difflib import get_close_matches
from functools import cache
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar, cast

from xdsl.dialects.transform import OperationType
from xdsl.ir import Operation
from xdsl.irdl import IRDLOperation, OptionalDef, VariadicDef
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects import transform
from xdsl_ext.dialects.transform.cleanup import PatternsOp
from xdsl_ext.dialects.transform.predicates import MatchStructuredOp, Predicate
from xdsl_ext.driver.context import new_context
from xdsl_ext.driver.reading import parse_unverified
from xdsl_ext.schedule.eager.core import Core
from xdsl_ext.schedule.eager.finding import as_handles, typed
from xdsl_ext.schedule.eager.handle import Handle

_P = ParamSpec("_P")
_R = TypeVar("_R")
Method: TypeAlias = Callable[Concatenate[Core, _P], _R]

_PATTERNS = "transform.apply_patterns."


def none(op: Callable[_P, Operation], on: str = "") -> Method[_P, None]:
    """For an op without results. `on` names the kind of op to which its target must be cast."""
    return derive(op, on)


def one(op: Callable[_P, Operation], on: str = "") -> Method[_P, Handle]:
    """For an op with one result."""
    return derive(op, on)


def several(op: Callable[_P, Operation], on: str = "") -> Method[_P, tuple[Handle, ...]]:
    """For an op with more results, or a varying number: one flat tuple, as in the IR."""
    return derive(op, on)


def derive(constructor: Callable[..., Operation], on: str = "") -> Any:
    kind = cast(type[IRDLOperation], constructor)
    results = [result for _, result in kind.get_irdl_definition().results]
    is_tuple = len(results) > 1 or any(
        isinstance(result, VariadicDef) and not isinstance(result, OptionalDef)
        for result in results
    )
    signature = inspect.signature(kind.__init__)

    def method(self: Core, *arguments: Any, **keywords: Any) -> Any:
        with self.state.history.transaction():
            arguments = tuple(as_handles(self, each) for each in arguments)
            keywords = {name: as_handles(self, each) for name, each in keywords.items()}
            if on:
                _, target, *_ = signature.parameters
                if target in keywords:
                    arguments = keywords.pop(target), *arguments
                arguments = typed(self, arguments[0], OperationType(on)), *arguments[1:]
            try:
                op = kind(*arguments, **keywords)
            except (ValueError, VerifyException) as failure:
                raise ValueError(f"{method.__name__}: {failure}") from None
            except (TypeError, AttributeError, AssertionError, struct.error) as failure:
                given = ", ".join([*map(repr, arguments), *(f"{name}=..." for name in keywords)])
                wanted = ", ".join(list(signature.parameters)[1:])
                raise TypeError(f"{method.__name__}({wanted}) cannot take ({given})") from failure
            handles = self.apply(MatchStructuredOp.around(op) if isinstance(op, Predicate) else op)
        return handles if is_tuple else handles[0] if handles else None

    method.__name__ = method.__qualname__ = method_name(kind.name)
    method.__doc__ = f"`{kind.name}`. {inspect.getdoc(kind)}"
    returns = tuple[Handle, ...] if is_tuple else Handle if results else None
    vars(method).update(op=kind, __signature__=signature.replace(return_annotation=returns))
    return method


def method_name(op_name: str) -> str:
    """The last part of the op's name; `match.param.cmpi` and its kin keep all their parts."""
    name = op_name.removeprefix("transform.")
    return (
        name.replace(".", "_")
        if name.startswith(("affine.", "match.", "param."))
        else name.split(".")[-1]
    )


def ops_by_name() -> dict[str, type[Operation]]:
    """The transform ops of this package and of its plugins."""
    return {op.name: op for op in transform.DIALECT.operations}


def pattern_op(pattern: str | PatternsOp) -> PatternsOp:
    return _parsed(pattern).clone() if isinstance(pattern, str) else pattern.clone()


@cache
def _parsed(text: str) -> PatternsOp:
    """The end of the op's name, if no other ends so, and then its options as in the IR."""
    name, _, options = text.strip().partition(" ")
    known = [full for full in ops_by_name() if full.startswith(_PATTERNS)]
    found = [full for full in known if f".{full}".endswith(f".{name}")]
    if len(found) != 1:
        short = {full.rpartition(".")[2]: full for full in known}
        near = found or [short[each] for each in get_close_matches(name.split(".")[-1], short)]
        hints = " or ".join(f"'{full.removeprefix(_PATTERNS)}'" for full in near)
        problem = "ambiguous" if found else "unknown"
        raise ValueError(f"{problem} patterns '{name}'" + f"; did you mean {hints}?" * bool(near))
    module = parse_unverified(new_context(), f"{found[0]} {options}", "<patterns>")
    return cast(PatternsOp, module.body.block.first_op)
