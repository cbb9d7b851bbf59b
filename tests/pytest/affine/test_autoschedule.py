"""`auto-schedule` on textbook nests: what it decides, and that every bit stays."""

from pathlib import Path

import numpy as np
import pytest

import xdsl_ext
from benchmarks.loop_language import NESTS, Nest
from tests.helpers import seeds
from xdsl_ext.autoschedule import Machine, auto_schedule
from xdsl_ext.autoschedule.affine import planning, times
from xdsl_ext.schedule.eager import Schedule

ROOT = Path(__file__).parents[3]
AVX2 = Machine(vector_bytes=32, registers=16, l1_bytes=32 << 10, l2_bytes=512 << 10)
SMALL = Machine(vector_bytes=16, registers=16, l1_bytes=512, l2_bytes=2048)
"""For it, nests that the NumPy engine runs quickly are large."""


def scheduled(text, machine):
    auto_schedule(schedule := Schedule(xdsl_ext.parse(text)), machine)
    return schedule


def outputs(module, nest, symbolic=False, **options):
    rng = np.random.default_rng(0)
    arrays = [rng.random(shape) + 0.25 for shape in nest.shapes.values()]
    xdsl_ext.function(module, "entry", **options)(*arrays, *[nest.size] * symbolic)
    return [array.tobytes() for array in arrays]


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(planning, "_SMALL", 0)
    monkeypatch.setattr(times, "_WORTH_THREADS", 0)


@pytest.mark.parametrize(
    "name, decisions",
    [
        ("syr2k", ["k innermost, 4 copies along i, 8 lanes along j", "transform.affine.pack"]),
        ("mvt", ["2 nests take turns on blocks of 8 rows of %A"]),
        ("jacobi_2d", ["16 time steps", "parallel (t * 2 + i) floordiv"]),
        ("gauss_seidel", ["t * 2 + i + j innermost, 8 copies along t + i"]),
        ("deriche", ["%Y: j innermost, 8 lanes along i"]),
        ("symm", ["transform.affine.expand", "%s: k innermost"]),
    ],
)
def test_decisions(name, decisions):
    script = scheduled(Nest(name).mlir(), AVX2).script()
    assert all(decision in script for decision in decisions), script


def test_a_pipeline_is_fused():
    schedule = scheduled((ROOT / "benchmarks/workloads/unsharp_mask.mlir").read_text(), AVX2)
    assert "affine-loop-fusion" in schedule.script() and " mod 3" in str(schedule.payload)


def test_a_nest_with_no_better_order_stays_as_it_is():
    text = Nest("nussinov").mlir()
    assert str(scheduled(text, AVX2).payload) == str(xdsl_ext.parse(text))


SAMPLE = ["lu", "covariance", "gram_schmidt", "atax", "fdtd_2d", "seidel_9", "floyd_warshall"]


@pytest.mark.parametrize("name", NESTS if len(seeds(0)) else SAMPLE)
def test_the_bits_stay_and_the_script_replays(name, small):
    nest = Nest(name, 7 if name in ("heat_3d", "doitgen") else 17)
    schedule = scheduled(text := nest.mlir(), SMALL)
    assert outputs(schedule.payload, nest) == outputs(xdsl_ext.parse(text), nest)
    replayed = xdsl_ext.parse(text + schedule.script())
    xdsl_ext.run_passes(replayed, "transform-interpreter")
    assert str(replayed.ops.first) == str(schedule.payload.ops.first)


@pytest.mark.parametrize("name", ["trmm"])
def test_symbolic_sizes_on_threads(name, small):
    module = scheduled(text := Nest(name, symbolic=True).mlir(), SMALL).payload
    assert "affine.parallel" in str(module)
    native, plain = (
        xdsl_ext.function(each, "entry", engine="native", threads=2)
        for each in (module, xdsl_ext.parse(text))
    )
    for size in (0, 1, 5, 37, 64):
        got, want = ([np.random.default_rng(n).random((size, size)) for n in (0, 1)] for _ in "ab")
        native(*got, size), plain(*want, size)
        assert all(map(np.array_equal, got, want)), size


def test_what_cannot_be_modelled_gets_a_remark(capsys):
    text = """
    func.func @entry(%A: memref<64x64xf32>, %rows: memref<64xindex>) {
      affine.for %i = 0 to 64 {
        affine.for %j = 0 to 64 {
          %row = affine.load %rows[%j] : memref<64xindex>
          %a = memref.load %A[%row, %i] : memref<64x64xf32>
          affine.store %a, %A[%j, %i] : memref<64x64xf32>
        }
      }
      return
    }"""
    assert str(scheduled(text, AVX2).payload) == str(xdsl_ext.parse(text))
    assert "6:16: remark: left as written: this 'memref.load' may" in capsys.readouterr().err


def test_an_access_out_of_bounds_is_still_an_error(small):
    text = Nest("gauss_seidel", 40).mlir().replace("(40 - 1)", "(40)")
    function = xdsl_ext.function(scheduled(text, SMALL).payload, "entry", engine="native")
    with pytest.raises(xdsl_ext.DiagnosticError, match="out of bounds"):
        function(np.ones((40, 40)))
