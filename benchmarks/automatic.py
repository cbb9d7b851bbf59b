"""The automatic scheduler beside NumPy and XLA, on kernels and on exported models.

Run it as `python -m benchmarks.automatic [CORES]`, on an idle machine. The default is one core.
"""

import os
import sys

# Before NumPy and XLA load, since they size their thread pools then.
CORES = int(sys.argv[1]) if __name__ == "__main__" and sys.argv[1:] else 1
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-CORES:])

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import jax
import numpy as np

import xdsl_ext
from benchmarks.timing import best_times, print_table
from benchmarks.workloads import jax_reference, numpy_reference
from benchmarks.workloads.models import reference
from tests import oracle

WORKLOADS = Path(__file__).parent / "workloads"
KERNELS = [
    *("adam_step", "softmax", "layer_norm", "dense_relu", "conv2d"),
    *("matmul", "matmul_ragged", "attention"),
]


class Workload(NamedTuple):
    path: Path
    arguments: list[np.ndarray]
    with_numpy: Callable[..., np.ndarray]
    with_jax: Callable[..., jax.Array]


def kernels() -> Iterator[Workload]:
    rng = np.random.default_rng(0)
    for name in KERNELS:
        (signature,) = oracle.signatures((path := WORKLOADS / f"{name}.mlir").read_text())
        arguments = signature.arguments()
        if name == "attention":  # Weights that are all but equal would hide a wrong softmax.
            arguments = [rng.standard_normal(each.shape, np.float32) for each in arguments]
        peers = getattr(numpy_reference, name), getattr(jax_reference, name)
        yield Workload(path, arguments, *peers)


def models() -> Iterator[Workload]:
    for name in reference.MODELS:
        peers = [partial(getattr(reference, name), library) for library in (np, jax.numpy)]
        for path in sorted(WORKLOADS.glob(f"models/{name}.*.mlir")):
            yield Workload(path, reference.inputs(name), *peers)


def in_stretches(calls: list[Callable[[], object]]) -> list[float]:
    """The best time of each. They pause between turns, since idle threads spin for a while."""

    def stretch(call: Callable[[], object]) -> float:
        time.sleep(0.15)
        return best_times([call], rounds=5)[0]

    return [min(times) for times in zip(*([*map(stretch, calls)] for _ in range(3)))]


def rows(workloads: Iterable[Workload]) -> Iterator[list[str]]:
    ratios = []
    for path, arguments, with_numpy, with_jax in workloads:
        start = time.perf_counter()
        xdsl_ext.run_passes(module := xdsl_ext.parse(path.read_text()), "auto-schedule")
        ours = xdsl_ext.function(module, "entry", engine="native")
        result, wait = ours(*arguments), time.perf_counter() - start
        if wrong := oracle.difference([with_numpy(*arguments)], [result]):
            raise SystemExit(f"{path.name}: {wrong}")
        xla = partial(jax.jit(with_jax), *map(jax.device_put, arguments))
        calls = partial(ours, *arguments), partial(with_numpy, *arguments)
        times = in_stretches([*calls, lambda xla=xla: xla().block_until_ready()])
        ratios.append(times[0] / min(times[1:]))
        shown = (f"{1e3 * each:.2f}" for each in times)
        yield [f"`{path.stem}`", *shown, f"{ratios[-1]:.2f}x", f"{wait:.1f} s"]
    yield ["Geometric mean", "", "", "", f"{geometric_mean(ratios):.2f}x", ""]


if __name__ == "__main__":
    for workloads in (kernels, models):
        header = ["Milliseconds", "Ours", "NumPy", "XLA", "Over the faster", "First result"]
        print_table(header, rows(workloads()))
        print()
