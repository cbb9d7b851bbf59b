"""What `affine-loop-fusion` does to the speed of `unsharp_mask`, on NumPy and compiled by MLIR.

Run as `python -m benchmarks.affine_fusion`. The compiled rows need MLIR 22 and LLVM 22.
"""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import xdsl_ext
from benchmarks.timing import best_times, print_table
from tests import oracle
from tests.helpers import signatures

PASS = "affine-loop-fusion"
TEXT = (Path(__file__).parent / "workloads" / "unsharp_mask.mlir").read_text()


def compare(
    backend: str, signature: oracle.Signature, versions: dict[str, Callable[..., object]]
) -> Iterator[list[str]]:
    """A row for each version, once it is seen to compute exactly what the first does."""
    outputs = {b"".join(a.tobytes() for a in signature.observe(f)) for f in versions.values()}
    if len(outputs) > 1:
        raise SystemExit(f"the versions differ on {backend}")
    arguments = signature.arguments()
    times = best_times([partial(function, *arguments) for function in versions.values()])
    for name, time in zip(versions, times):
        yield [backend, name, f"{1000 * time:.1f} ms", f"{time / times[0]:.2f}x"]


def rows() -> Iterator[list[str]]:
    unfused, fused = xdsl_ext.parse(TEXT), xdsl_ext.parse(TEXT)
    xdsl_ext.run_passes(fused, PASS)
    (signature,) = signatures(unfused)
    modules = {"unfused": unfused, "fused": fused}
    interpreted = {name: xdsl_ext.function(module, "entry") for name, module in modules.items()}
    yield from compare("The NumPy engine", signature, interpreted)
    if shutil.which("mlir-opt-22"):
        texts = {name: str(module) for name, module in modules.items()}
        texts["fused by MLIR"] = oracle.mlir_opt(TEXT, f"--{PASS}")
        libraries = {name: oracle.Library(text, optimise=True) for name, text in texts.items()}
        compiled = {name: library.function(signature) for name, library in libraries.items()}
        yield from compare("LLVM -O3", signature, compiled)


if __name__ == "__main__":
    print_table(["Run by", "Version", "Time", "Against unfused"], rows())
