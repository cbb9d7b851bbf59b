"""What the schedulers know of the processor."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from llvmlite import binding as llvm
from xdsl.dialects.builtin import FixedBitwidthType
from xdsl.ir import Attribute

_VECTORS = {"avx512f": (64, 32), "avx": (32, 16), "neon": (16, 32)}
"""By feature, from the best: the bytes in a vector register, and the number of registers."""


@dataclass(frozen=True)
class Machine:
    """The sizes are for one core. The defaults are what any processor of today has at least."""

    vector_bytes: int = 16
    registers: int = 16
    l1_bytes: int = 32 << 10
    l2_bytes: int = 256 << 10
    cores: int = 1

    def lanes(self, element: Attribute) -> int:
        """How many of these a register computes on. Narrow numbers are widened to 32 bits."""
        return max(self.vector_bytes // max(size_of(element), 4), 1)

    @staticmethod
    @cache
    def host() -> Machine:
        features = llvm.get_host_cpu_features()
        vectors = next((shape for name, shape in _VECTORS.items() if features.get(name)), ())
        return Machine(*vectors, **_data_caches(), cores=os.cpu_count() or 1)


def size_of(element: Attribute) -> int:
    """In bytes. An `index` has 8."""
    return element.size if isinstance(element, FixedBitwidthType) else 8


def _data_caches() -> dict[str, int]:
    """The sizes that Linux gives, by the name of their field."""
    sizes: dict[str, int] = {}
    for found in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size"):
        files = map(found.with_name, ("level", "type", "size"))
        level, kind, size = (file.read_text().strip() for file in files)
        if kind != "Instruction" and level in ("1", "2"):
            sizes[f"l{level}_bytes"] = int(size.removesuffix("K")) << 10
    return sizes
