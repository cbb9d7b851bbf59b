"""What to say after the name of an op, an attribute or a pass that is not known."""

import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from typing import Any

from xdsl.context import Context
from xdsl.ir import TypeAttribute

from xdsl_ext.diagnostics import did_you_mean
from xdsl_ext.dialects import NAMES


@cache
def _mlir() -> dict[str, Any]:
    return tomllib.loads(files("xdsl_ext.driver").joinpath("mlir_names.toml").read_text())


def _only_in_mlir(what: str) -> str:
    return f"; MLIR has this {what}, but it is not supported here"


def for_pass(name: str, available: Iterable[str]) -> str:
    is_mlirs = name in _mlir()["passes"].split()
    return _only_in_mlir("pass") if is_mlirs else did_you_mean(name, available)


def for_op(name: str, ctx: Context) -> str:
    dialect, _, rest = name.partition(".")
    if rest in _mlir()["ops"].get(dialect, "").split():
        return _only_in_mlir("op")
    for each in [dialect] if rest else NAMES:
        _load_nearest(each, ctx)
    known = [op.name for each in ctx.loaded_dialects for op in each.operations]
    return _among(name, known)


def for_attribute(name: str, is_type: bool, ctx: Context) -> str:
    _load_nearest(name.partition(".")[0], ctx)
    kinds = (kind for each in ctx.loaded_dialects for kind in each.attributes)
    return _among(name, [kind.name for kind in kinds if issubclass(kind, TypeAttribute) == is_type])


def _among(name: str, known: list[str]) -> str:
    """A name may lack a part, as `transform.tile_using_for` does, or have another's dialect."""
    dialect, last = name.partition(".")[0], name.rpartition(".")[2]
    if dialect in _mlir()["dialects"].split():
        return _only_in_mlir("dialect")
    alike = [each for each in known if each.endswith(f".{last}")]
    own = [each for each in alike if each.startswith(f"{dialect}.")]
    return (
        did_you_mean(name, own, cutoff=0)
        or did_you_mean(name, known, cutoff=0.85)
        or did_you_mean(name, alike, cutoff=0)
        or did_you_mean(name, known, cutoff=0.75)
    )


def _load_nearest(dialect: str, ctx: Context) -> None:
    """Dialects load on first use, and that of a misspelt name may not have had one."""
    for name in get_close_matches(dialect, ctx.registered_dialect_names, n=1):
        ctx.get_optional_op(f"{name}.")
