"""Run MLIR functions on NumPy arrays with LLVM 22, independently of xdsl_ext.

Needs Debian's `mlir-22-tools` and `llvm-22`, and a C compiler as the linker.
"""

from __future__ import annotations

import ctypes
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

DTYPES = {
    "f16": np.float16, "f32": np.float32, "f64": np.float64, "i1": np.bool_,
    "i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64, "index": np.int64,
}  # fmt: skip
INTEGER_ARGUMENT = 12

BUFFERIZE = [
    "--test-transform-dialect-erase-schedule",
    "--symbol-dce",
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map",
]
TO_LOOPS = [
    "--lower-vector-mask", "--lower-vector-multi-reduction", "--lower-vector-mask",
    "--convert-bufferization-to-memref", "--convert-linalg-to-loops", "--scf-forall-to-for",
]  # fmt: skip
CHECKS = ["--lower-affine", "--generate-runtime-verification"]
TO_LLVM = [
    "--convert-vector-to-scf", "--expand-strided-metadata", "--lower-affine", "--arith-expand",
    "--convert-scf-to-cf", "--llvm-request-c-wrappers", "--convert-math-to-llvm",
    "--convert-math-to-libm", "--convert-vector-to-llvm", "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]  # fmt: skip
POISON = """
#include <string.h>
int poison;
void *__real_malloc(size_t);
void *__wrap_malloc(size_t n) { return memset(__real_malloc(n), poison, n); }
"""


class Rejected(Exception):
    """An LLVM tool refused its input."""


def tool(*argv: str, text: str) -> str:
    done = subprocess.run(argv, input=text, capture_output=True, text=True, timeout=300)
    if done.returncode:
        lines = [line for line in done.stderr.splitlines() if "error" in line]
        raise Rejected((lines or [f"{argv[0]} exited with {done.returncode}"])[0])
    return done.stdout


def mlir_opt(text: str, *flags: str) -> str:
    return tool("mlir-opt-22", "--allow-unregistered-dialect", *flags, text=text)


def generic(text: str) -> str:
    """The one spelling that MLIR gives to this IR."""
    return mlir_opt(text, "--mlir-print-op-generic", "--mlir-print-local-scope")


@dataclass(frozen=True)
class Type:
    kind: str  # "scalar", "tensor" or "memref"
    shape: tuple[int, ...]
    dtype: type

    @staticmethod
    def parse(text: str, extent: int) -> Type | None:
        if text in DTYPES and text != "f16":
            return Type("scalar", (), DTYPES[text])
        shaped = re.fullmatch(r"(tensor|memref)<((?:(?:\d+|\?)x)*)(\w+)>", text)
        if not shaped or shaped[3] not in DTYPES:
            return None
        shape = tuple(extent if d == "?" else int(d) for d in shaped[2].split("x")[:-1])
        return Type(shaped[1], shape, DTYPES[shaped[3]])

    @property
    def ctype(self) -> type:
        if self.kind == "scalar":
            return np.ctypeslib.as_ctypes_type(self.dtype)
        extents = ctypes.c_int64 * len(self.shape)
        return _struct([ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, extents, extents])


def _struct(fields: Sequence[type]) -> type:
    named = [(f"f{i}", field) for i, field in enumerate(fields)]
    return type("Struct", (ctypes.Structure,), {"_fields_": named})


@dataclass(frozen=True)
class Signature:
    name: str
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    def arguments(self, seed: int = 0) -> list[np.ndarray]:
        """Seeded inputs: floats in [0.25, 1.25), integers in [1, 8)."""
        rng = np.random.default_rng(seed)
        made = []
        for t in self.inputs:
            if np.issubdtype(t.dtype, np.floating):
                data = rng.random(t.shape) + 0.25
            elif t.dtype is np.bool_:
                data = rng.random(t.shape) < 0.5
            else:
                data = INTEGER_ARGUMENT if t.kind == "scalar" else rng.integers(1, 8, t.shape)
            made.append(np.array(data, dtype=t.dtype))
        return made

    def observe(self, call: Callable[..., object], seed: int = 0) -> list[np.ndarray]:
        """Call a function; return its results, then its memref arguments afterwards."""
        arguments = self.arguments(seed)
        kinds = [t.kind for t in self.inputs]
        out = call(*(a[()] if k == "scalar" else a for a, k in zip(arguments, kinds)))
        results = [] if out is None else list(out) if isinstance(out, tuple) else [out]
        buffers = [a for a, k in zip(arguments, kinds) if k == "memref"]
        return [np.array(r) for r in results] + buffers


def signatures(text: str, extent: int = 12) -> list[Signature]:
    """The public top-level functions whose types can be passed, each `?` set to `extent`."""
    found = []
    header = r'^  "func.func"\(\) <\{.*?function_type = \((.*?)\) -> \(?(.*?)\)?, (?:res_attrs = .*, )?sym_name = "(\w+)"\}>'
    for inputs, results, name in re.findall(header, generic(text), re.M):
        sides = [
            tuple(Type.parse(t, extent) for t in side.split(", ") if t)
            for side in (inputs, results)
        ]
        if None not in sides[0] + sides[1]:
            found.append(Signature(name, *sides))
    return found


class Library:
    """A module compiled by MLIR and LLVM.

    With `checked`, an out-of-bounds access aborts and new buffers hold the `poison` byte.
    """

    def __init__(self, text: str, *, checked: bool = False, optimise: bool = False) -> None:
        passes = BUFFERIZE + (CHECKS[1:] + TO_LOOPS + CHECKS if checked else TO_LOOPS) + TO_LLVM
        if checked:
            text = generic(text).replace('"memref.alloca"', '"memref.alloc"')
        ir = tool("mlir-translate-22", "--mlir-to-llvmir", text=mlir_opt(text, *passes))
        level = "-O3" if optimise else "-O0"
        if optimise:
            triple = subprocess.check_output(["cc", "-dumpmachine"], text=True).strip()
            ir = tool("opt-22", level, f"-mtriple={triple}", "-mcpu=native", "-S", text=ir)
        with tempfile.TemporaryDirectory() as folder:
            obj, library = str(Path(folder, "m.o")), str(Path(folder, "m.so"))
            tool(
                "llc-22",
                level,
                "-mcpu=native",
                "-relocation-model=pic",
                "-filetype=obj",
                "-o",
                obj,
                text=ir,
            )
            runtime = "/usr/lib/llvm-22/lib/libmlir_c_runner_utils.so.22.1"
            link = [
                "cc",
                "-shared",
                obj,
                runtime,
                "-Wl,-rpath,/usr/lib/llvm-22/lib",
                "-lm",
                "-o",
                library,
            ]
            wrap = ["-fPIC", "-Wl,--wrap=malloc", "-xc", "-"] if checked else []
            tool(*link, *wrap, text=POISON)
            self._dll = ctypes.CDLL(library)

    def poison(self, byte: int) -> None:
        ctypes.c_int.in_dll(self._dll, "poison").value = byte

    def function(self, signature: Signature) -> Callable[..., tuple[np.ndarray, ...]]:
        """Tensor arguments may be overwritten, and returned buffers are never freed."""
        entry = self._dll[f"_mlir_ciface_{signature.name}"]
        results = signature.results
        in_register = len(results) == 1 and results[0].kind == "scalar"
        entry.restype = results[0].ctype if in_register else None

        def call(*arguments: np.ndarray) -> tuple[np.ndarray, ...]:
            passed = [_to_c(a, t) for a, t in zip(arguments, signature.inputs, strict=True)]
            if in_register:
                return (np.array(entry(*passed), results[0].dtype),)
            out = _struct([t.ctype for t in results])()
            entry(*([ctypes.byref(out)] if results else []), *passed)
            return tuple(_from_c(getattr(out, f"f{i}"), t) for i, t in enumerate(results))

        return call


def _to_c(array: np.ndarray, t: Type) -> object:
    if t.kind == "scalar":
        return t.ctype(array.item())
    strides = tuple(s // array.itemsize for s in array.strides)
    return ctypes.pointer(t.ctype(array.ctypes.data, array.ctypes.data, 0, array.shape, strides))


def _from_c(value: ctypes.Structure, t: Type) -> np.ndarray:
    if t.kind == "scalar":
        return np.array(value, t.dtype)
    shape, strides, size = tuple(value.f3), tuple(value.f4), np.dtype(t.dtype).itemsize
    if 0 in shape:
        return np.empty(shape, t.dtype)
    span = 1 + sum((n - 1) * s for n, s in zip(shape, strides))
    memory = (ctypes.c_char * (span * size)).from_address(value.f1 + value.f2 * size)
    return np.ndarray(shape, t.dtype, memory, 0, tuple(s * size for s in strides))


def difference(expected: Sequence[np.ndarray], actual: Sequence[np.ndarray]) -> str | None:
    """Describe the first mismatch. Floats get room for a reordered reduction."""
    if len(expected) != len(actual):
        return f"{len(actual)} outputs, expected {len(expected)}"
    for n, (want, got) in enumerate(zip(expected, actual)):
        if (want.shape, want.dtype) != (got.shape, got.dtype):
            return f"output {n} is {got.dtype}{got.shape}, expected {want.dtype}{want.shape}"
        if np.issubdtype(want.dtype, np.floating):
            tolerance = {2: 2e-2, 4: 2e-4, 8: 1e-9}[want.itemsize]
            same = np.isclose(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)
        else:
            same = got == want
        if not same.all():
            at = tuple(int(i) for i in np.argwhere(~np.atleast_1d(same))[0])[: want.ndim]
            return f"output {n}{list(at)} is {got[at]}, expected {want[at]}"
    return None
