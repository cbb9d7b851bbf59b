"""Every change that this package makes to xDSL's core, each where a subclass would not do."""

# pyright: reportPrivateUsage=false

import copyreg
import re
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any, NamedTuple

from xdsl.dialects.builtin import (
    BFloat16Type,
    BytesAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    Float16Type,
    Float32Type,
    ModuleOp,
    ReducedPrecisionFloatType,
)
from xdsl.ir import Operation
from xdsl.ir.affine import AffineExpr
from xdsl.ir.core import RegionBlocks
from xdsl.parser.affine_parser import AffineParser
from xdsl.traits import SymbolTable
from xdsl.universe import XDSL_UNIVERSE, Universe
from xdsl.utils import arg_spec
from xdsl.xdsl_opt_main import xDSLOptMain

from xdsl_ext.compat import affine_expr, caches, floats, printer, resources, splats
from xdsl_ext.diagnostics import DiagnosticError


class Patch(NamedTuple):
    gap: str
    owner: object
    """A class, a module or a dictionary."""
    members: Mapping[Any, object]


_run = xDSLOptMain.run
_BARE_VALUE = re.compile(r"(?<=[=,])[A-Za-z_./][\w./-]*"), arg_spec.SpecTokenKind.IDENT


def _run_plainly(self: xDSLOptMain) -> None:
    try:
        _run(self)
    except DiagnosticError as failure:
        sys.exit(str(failure))


def _loop_view(self: ModuleOp) -> str:
    return import_module("xdsl_ext.viewing.page").payload(self)


PATCHES = (
    Patch(
        "A product, quotient or remainder by a symbol raises `NotImplementedError`.",
        AffineExpr,
        affine_expr.SEMI_AFFINE_OPERATORS,
    ),
    Patch(
        "xDSL's own parser relies on that to refuse what is not affine.",
        AffineParser,
        {"_create_binop_expr": affine_expr.create_pure_binop},
    ),
    *(
        Patch(
            "A NaN loses its payload, and a number past the range raises.",
            kind,
            floats.exact_packing(kind),
        )
        for kind in (Float16Type, BFloat16Type, Float32Type, ReducedPrecisionFloatType)
    ),
    Patch(
        "A splat stores every element, and the class cannot be derived from.",
        BytesAttr,
        {"data": splats.lazy_data(), "__eq__": splats.equal, "__hash__": splats.hashed},
    ),
    Patch(
        "Measuring or printing a splat unpacks all of it.",
        DenseIntOrFPElementsAttr,
        {
            "__len__": splats.length,
            "iter_values": splats.iter_values,
            "print_without_type": printer.print_dense_elements,
        },
    ),
    Patch(
        "`[0.0, -0.0]` counts as a splat, and so loses a sign.",
        DenseIntOrFPElementsAttr,
        {"is_splat": splats.is_splat},
    ),
    Patch(
        "`str` leaves out the data of resources, and cannot be given another printer.",
        Operation,
        {"__str__": printer.spell},
    ),
    Patch("A notebook shows a module as all its text.", ModuleOp, {"_repr_html_": _loop_view}),
    Patch(
        "`pickle` leaves out the data of resources.",
        copyreg.dispatch_table,
        {DenseResourceAttr: resources.pickled},
    ),
    Patch(
        "Speed: segment sizes are packed for each op built, and unpacked for each operand named.",
        DenseArrayBase,
        {"from_list": staticmethod(caches.shared_array), "get_values": caches.array_values},
    ),
    Patch(
        "Speed: each terminator that is verified counts all the blocks of its region.",
        RegionBlocks,
        {"__len__": caches.block_count},
    ),
    Patch(
        "Speed: each call that is verified searches the whole symbol table.",
        SymbolTable,
        {"lookup_symbol": staticmethod(caches.lookup_symbol)},
    ),
    Patch(
        "A pass option that holds an op name or a path needs quotes, unlike in MLIR.",
        arg_spec,
        {"_lexer_rules": [_BARE_VALUE, *arg_spec._lexer_rules]},
    ),
    Patch(
        "`xdsl-opt` shows an error of this package as a traceback, and takes no other driver.",
        xDSLOptMain,
        {"run": _run_plainly},
    ),
)


def apply() -> None:
    for _, owner, members in PATCHES:
        if isinstance(owner, dict):
            owner.update(members)
            continue
        for name, value in members.items():
            setattr(owner, name, value)


def override_stock(ours: Universe) -> Universe:
    """Move the entries that clash into xDSL's own universe, and return what is left.

    xDSL rejects a plugin that registers a name which it has, such as `scf`. But it loads every
    entry point before it reads any, so a plugin can replace the stock entries instead.
    """
    for kind in ("all_dialects", "all_passes", "all_frontends", "all_targets"):
        stock, table = getattr(XDSL_UNIVERSE, kind), getattr(ours, kind)
        for name in stock.keys() & table.keys():
            stock[name] = table.pop(name)
    return ours
