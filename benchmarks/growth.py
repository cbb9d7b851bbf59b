"""How the time of each pass grows with its input. Ten times the input may take 15 times as long.

Run as `python -m benchmarks.growth [WORD ...]`, for the rows that hold one of the words. Times are
the processor's, so that other work on the machine counts for little.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import xdsl_ext
from benchmarks import programs
from benchmarks.timing import print_table

ELEMENTWISE, AFFINE = "linalg-fuse-elementwise-ops", "affine-loop-fusion"
LOWERING = "transform-interpreter,canonicalize,one-shot-bufferize,convert-linalg-to-loops"


class Shape(NamedTuple):
    pipeline: str
    program: Callable[[int], str]
    size: int
    description: str
    is_checked: bool = False

    def seconds(self, size: int) -> float:
        module = xdsl_ext.parse(self.program(size))
        start = time.process_time()
        if not self.is_checked:
            xdsl_ext.run_passes(module, self.pipeline)
        elif not (report := xdsl_ext.check(module, self.pipeline)):
            raise SystemExit(str(report))
        return time.process_time() - start

    def names(self) -> list[str]:
        what = f"`check` of `{self.pipeline}`" if self.is_checked else f"`{self.pipeline}`"
        return [what, self.description.format(self.size)]


SHAPES = [
    Shape(f"{ELEMENTWISE}{{multi-use}}", programs.fan_out, 200, "One producer with {} users"),
    Shape(ELEMENTWISE, programs.dynamic_chain, 200, "A chain of {} ops of dynamic shape"),
    Shape("transform-interpreter", programs.siblings, 400, "{} loops, joined by `fuse_sibling`"),
    Shape(
        "transform-interpreter",
        partial(programs.siblings, on_tensors=True),
        400,
        "The same, each with a result",
    ),
    Shape(AFFINE, programs.deep_nests, 30, "Two nests of {} loops"),
    Shape(AFFINE, programs.affine, 500, "A chain of {} nests", is_checked=True),
    Shape("one-shot-bufferize", programs.dynamic_chain, 300, "A chain of {} ops of dynamic shape"),
    Shape("one-shot-bufferize", programs.fan_out, 300, "One producer with {} users"),
    Shape(LOWERING, programs.schedule, 100, "{} layers, each tiled and fused"),
    Shape("lower-affine,licm,cse,canonicalize", programs.affine, 200, "A chain of {} nests"),
    Shape("inline", programs.calls, 300, "{} functions that each call the next"),
    Shape("affine-loop-tile{tile-size=8}", programs.affine, 100, "A chain of {} nests"),
    Shape("affine-loop-unroll-jam", programs.affine, 100, "A chain of {} nests"),
    Shape("affine-parallelize", programs.affine, 100, "A chain of {} nests"),
    Shape("affine-scalrep", programs.affine, 200, "A chain of {} nests"),
    Shape(
        f"{AFFINE},affine-scalrep,affine-parallelize", programs.affine, 100, "A chain of {} nests"
    ),
    Shape(
        "affine-loop-tile,affine-parallelize,auto-schedule",
        programs.deep_nests,
        60,
        "Two nests of {} loops",
    ),
    Shape("auto-schedule", programs.affine, 50, "A chain of {} nests"),
    Shape("auto-schedule", programs.layers, 20, "{} layers"),
    Shape("auto-schedule", programs.elementwise, 200, "A chain of {} ops"),
    Shape("auto-schedule", programs.fan_out, 50, "One producer with {} users"),
]


def row(shape: Shape) -> list[str]:
    small = min(shape.seconds(shape.size // 10) for _ in range(3))
    large = shape.seconds(shape.size)
    return [*shape.names(), f"{large:.2f} s", f"{large / small:.1f}x"]


def main(words: list[str]) -> None:
    chosen = (s for s in SHAPES if any(word in " ".join(s.names()) for word in words or [""]))
    print_table(["Pass", "Input", "Time", "Against a tenth of the input"], map(row, chosen))


if __name__ == "__main__":
    main(sys.argv[1:])
