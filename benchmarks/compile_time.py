"""The time of each pass on a long program, beside that of `mlir-opt-22`.

Run as `python -m benchmarks.compile_time [PASS ...]`. Our time is that of `run_passes`, which
verifies the module before and after; MLIR's is that of the whole command.
"""

import argparse
import shutil
import subprocess
from collections.abc import Callable
from typing import NamedTuple

import xdsl_ext
from benchmarks import programs
from benchmarks.timing import print_table, seconds


class Workload(NamedTuple):
    program: Callable[[int], str]
    size: int
    unit: str
    op: str
    left: Callable[[int], int]
    """How many of `op` the pass must leave in a program of a given size."""


WORKLOADS = {
    "transform-interpreter": Workload(programs.schedule, 500, "layers", "scf.forall", lambda n: n),
    "linalg-fuse-elementwise-ops": Workload(
        programs.elementwise, 2000, "ops", "linalg.generic", lambda _: 1
    ),
    "affine-loop-fusion": Workload(programs.affine, 500, "nests", "affine.for", lambda _: 2),
}


def our_time(name: str, size: int) -> float:
    workload = WORKLOADS[name]
    module = xdsl_ext.parse(workload.program(size))
    spent = seconds(lambda: xdsl_ext.run_passes(module, name))
    left = sum(op.name == workload.op for op in module.walk())
    if left != workload.left(size):
        raise SystemExit(f"{name} left {left} {workload.op}, expected {workload.left(size)}")
    return spent


def mlir_time(name: str, size: int) -> float:
    command, text = ["mlir-opt-22", f"--{name}", "-o", "/dev/null"], WORKLOADS[name].program(size)
    return seconds(lambda: subprocess.run(command, input=text, text=True, check=True))


def row(name: str) -> list[str]:
    size, unit = WORKLOADS[name].size, WORKLOADS[name].unit
    our_time(name, 5)  # pays for the imports
    small, large = (min(our_time(name, n) for _ in range(3)) for n in (size // 10, size))
    ours = [f"`{name}`", f"{size} {unit}", f"{large:.2f} s", f"{large / small:.1f}x"]
    if shutil.which("mlir-opt-22") is None:
        return [*ours, "not installed", ""]
    mlir = mlir_time(name, size)
    return [*ours, f"{mlir:.2f} s", f"{large / mlir:.2f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("passes", nargs="*", metavar="PASS", help=", ".join(WORKLOADS))
    names = parser.parse_args().passes or list(WORKLOADS)
    if unknown := set(names) - set(WORKLOADS):
        parser.error(f"no workload for {', '.join(sorted(unknown))}")
    header = ["Pass", "Input", "Time", "Against a tenth of the input", "mlir-opt-22", "Ratio"]
    print_table(header, map(row, names))


if __name__ == "__main__":
    main()
