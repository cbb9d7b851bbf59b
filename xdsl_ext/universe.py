"""The entry point through which xDSL's tools find the plugin. It loads nothing until asked."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from xdsl.universe import Universe

from xdsl_ext.compat.patches import override_stock
from xdsl_ext.dialects import NAMES

_PASSES = (
    "affine-loop-fusion",
    "affine-loop-tile",
    "affine-loop-unroll-jam",
    "affine-parallelize",
    "affine-scalrep",
    "affine-super-vectorize",
    "apply-lowerings",
    "auto-schedule",
    "convert-linalg-to-affine-loops",
    "inline",
    "inline-scopes",
    "linalg-fuse-elementwise-ops",
    "one-shot-bufferize",
    "transform-interpreter",
)


def _lazy(module: str, name: str) -> Callable[[], Any]:
    return lambda: getattr(import_module(f"xdsl_ext.{module}"), name)


UNIVERSE = override_stock(
    Universe(
        all_dialects={name: _lazy(f"dialects.{name}", "DIALECT") for name in NAMES},
        all_passes={
            name: _lazy(f"passes.{name.replace('-', '_')}", name.title().replace("-", ""))
            for name in _PASSES
        },
        all_frontends={"mlir": _lazy("compat.frontend", "Frontend")},
        all_targets={"mlir": _lazy("compat.frontend", "Target")},
    )
)
