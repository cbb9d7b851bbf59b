"""The native engine beside MLIR 22 with LLVM -O3, on the same programs and schedules.

Run it as `python -m benchmarks.native`, on an idle machine with two cores or more.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from threadpoolctl import threadpool_limits

import xdsl_ext
from benchmarks.timing import best_times, print_table
from benchmarks.workloads import numpy_reference
from tests import oracle

HERE = Path(__file__).parent
ELEMENTWISE, AFFINE = "linalg-fuse-elementwise-ops", "affine-loop-fusion"
PIPELINES = {
    "adam_step": ["", ELEMENTWISE],
    "softmax": ["", ELEMENTWISE],
    "layer_norm": ["", ELEMENTWISE],
    "dense_relu": [""],
    "conv2d": [""],
    "unsharp_mask": ["", AFFINE],
    "jacobi_2d": [""],
    "floyd_warshall": [""],
}
TINY = """func.func @entry(%a: tensor<8xf32>) -> tensor<8xf32> {
  %r = arith.addf %a, %a : tensor<8xf32>
  return %r : tensor<8xf32>
}"""

Function = Callable[..., object]


def transformed(text: str, pipeline: str) -> str:
    xdsl_ext.run_passes(module := xdsl_ext.parse(text), pipeline)
    return str(module)


def ours(text: str, threads: int = 1) -> Function:
    return xdsl_ext.function(xdsl_ext.parse(text), "entry", engine="native", threads=threads)


def against_mlir(our_text: str, their_text: str) -> tuple[float, float, float]:
    """Our time, MLIR's, and our wait for a first result over MLIR's."""
    (signature,) = oracle.signatures(their_text)
    builders = (
        lambda: ours(our_text),
        lambda: oracle.Library(their_text, optimise=True).function(signature),
    )
    functions, outputs, waits = [], [], []
    for build in builders:
        start = time.perf_counter()
        functions.append(build())
        outputs.append(signature.observe(functions[-1]))
        waits.append(time.perf_counter() - start)
    if wrong := oracle.difference(*outputs):
        raise SystemExit(wrong)
    mine, theirs = best_times([partial(f, *signature.arguments()) for f in functions], rounds=7)
    return mine, theirs, waits[0] / waits[1]


def gain(one: Callable[[], object], two: Callable[[], object]) -> str:
    slower, faster = best_times([one, two], rounds=60)
    return f"{slower / faster:.2f}x"


def scheduled_rows() -> Iterator[list[str]]:
    for schedule in sorted((HERE / "schedules").glob("*.mlir")):
        text = (HERE / "workloads" / schedule.name).read_text() + schedule.read_text()
        our_text = transformed(text, "transform-interpreter")
        mine, theirs, _ = against_mlir(our_text, oracle.mlir_opt(text, "--transform-interpreter"))
        arguments = oracle.signatures(text)[0].arguments()
        with threadpool_limits(1):
            (numpy,) = best_times([partial(getattr(numpy_reference, schedule.stem), *arguments)])
        times = [
            f"{1e3 * mine:.2f}",
            *(f"{1e3 * t:.2f} ({mine / t:.2f}x)" for t in (theirs, numpy)),
        ]
        threaded = gain(*(partial(ours(our_text, threads), *arguments) for threads in (1, 2)))
        yield [f"`{schedule.stem}`", *times, threaded]


def blas_gain() -> str:
    matrix, times = np.ones((768, 768), np.float32), []
    for threads in (1, 2):
        with threadpool_limits(threads):
            times += best_times([lambda: matrix @ matrix], rounds=60)
    return f"{times[0] / times[1]:.2f}x"


def unscheduled_rows() -> Iterator[list[str]]:
    ratios, waits = [], []
    for name, pipelines in PIPELINES.items():
        for pipeline in pipelines:
            text = transformed((HERE / "workloads" / f"{name}.mlir").read_text(), pipeline)
            mine, theirs, wait = against_mlir(text, text)
            ratios.append(mine / theirs)
            waits.append(wait)
            times = f"{1e3 * mine:.2f}", f"{1e3 * theirs:.2f} ({mine / theirs:.2f}x)"
            yield [f"`{name}`{', fused' * bool(pipeline)}", *times, f"{wait:.2f}x"]
    yield ["Geometric mean", "", *(f"{geometric_mean(each):.2f}x" for each in (ratios, waits))]


def main() -> None:
    tiny, x = ours(TINY), np.ones(8, np.float32)
    call, add = best_times(
        [lambda: [tiny(x) for _ in range(1000)], lambda: [np.add(x, x) for _ in range(1000)]]
    )
    print(f"A call to a tiny function: {1e3 * call:.1f} us, or {call / add:.0f} np.add\n")
    print_table(["Milliseconds", "Ours", "MLIR -O3", "Wait for a first result"], unscheduled_rows())
    print()
    columns = ["Milliseconds", "Ours", "MLIR -O3", "NumPy", "Gain from a second core"]
    print_table(columns, scheduled_rows())
    print(f"\nOpenBLAS gains {blas_gain()} from a second core")


if __name__ == "__main__":
    main()
