"""Threads, memory, interrupts and calls back into Python."""

import gc
import os
import signal
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from tests.pytest.native.engines import assert_agree, both, native
from xdsl_ext import DiagnosticError

ROWS = """
!m = memref<?x?x64xf32>
!row = memref<64xf32, strided<[1], offset: ?>>
func.func @f(%x: !m, %limit: index) -> !m {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %p = memref.dim %x, %c0 : !m
  %q = memref.dim %x, %c1 : !m
  %y = memref.alloc(%p, %q) : !m
  scf.forall (%i, %j) in (%p, %q) {
    %fine = arith.cmpi slt, %i, %limit : index
    cf.assert %fine, "past the limit"
    %from = memref.subview %x[%i, %j, 0] [1, 1, 64] [1, 1, 1] : !m to !row
    %to = memref.subview %y[%i, %j, 0] [1, 1, 64] [1, 1, 1] : !m to !row
    %big = memref.alloc() : memref<65536xf32>
    %t = memref.subview %big[%j] [64] [1] : memref<65536xf32> to !row
    linalg.square ins(%from : !row) outs(%t : !row)
    linalg.add ins(%from, %t : !row, !row) outs(%to : !row)
    memref.dealloc %big : memref<65536xf32>
  }
  return %y : !m
}"""
X = np.random.default_rng(0).random((37, 11, 64), np.float32)


@pytest.fixture(scope="module")
def rows():
    return native(ROWS, threads=3)


def test_any_number_of_threads_gives_the_same_bits(rows):
    for f in (rows, native(ROWS, threads=1)):
        for x in (X, X[:1], X[:, :0], X[::-2, ::3]):
            np.testing.assert_array_equal(f(x, 99), x + x * x)


def test_a_failure_on_any_thread_is_reported(rows):
    for limit in (0, 20, 36):
        with pytest.raises(DiagnosticError, match="past the limit"):
            rows(X, limit)


def test_the_failure_is_that_of_the_first_iteration():
    f = native("""func.func @f(%m: memref<4xindex>, %n: index) {
      %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index
      scf.forall (%i) in (4) {
        %is_first = arith.cmpi eq, %i, %c0 : index
        cf.assert %is_first, "a later iteration"
        scf.for %j = %c0 to %n step %c1 { memref.store %j, %m[%i] : memref<4xindex> }
        memref.store %n, %m[%n] : memref<4xindex>
      } return }""", threads=4)  # fmt: skip
    with pytest.raises(DiagnosticError, match="out of bounds"):
        f(np.zeros(4, np.int64), 2**42)


def test_a_buffer_that_one_iteration_frees_is_not_taken_from_another():
    f = native("""func.func @f(%n: index) {
      %c0 = arith.constant 0 : index  %x = arith.constant 1 : i8
      %m = memref.alloc(%n) : memref<?xi8>  %small = memref.alloc() : memref<1000000xi8>
      scf.forall (%i) in (2) {
        %is_first = arith.cmpi eq, %i, %c0 : index
        scf.if %is_first { linalg.fill ins(%x : i8) outs(%m : memref<?xi8>) }
        else { linalg.fill ins(%x : i8) outs(%small : memref<1000000xi8>) memref.dealloc %m : memref<?xi8> }
      } return }""", threads=2)  # fmt: skip
    with suppress(DiagnosticError):
        f(2**29 + 1)  # Too large to be kept for reuse.


def test_an_empty_axis_ends_a_parallel_loop_at_once():
    text = 'func.func @f(%n: index, %m: index, %no: i1) { scf.forall (%i, %j) in (%n, %m) { cf.assert %no, "ran" } return }'
    for threads in (1, 2):
        assert native(text, threads=threads)(2**62, 0, False) is None


def test_a_small_stack_does_not_overflow():
    recur = native("""func.func @f(%m: memref<256xi32>, %deeper: i1) {
      %v = affine.vector_load %m[0] : memref<256xi32>, vector<256xi32>
      scf.if %deeper { func.call @f(%m, %deeper) : (memref<256xi32>, i1) -> () }
      affine.vector_store %v, %m[0] : memref<256xi32>, vector<256xi32>  return }""")  # fmt: skip
    reenter = native("""func.func private @again(index)
    func.func @f(%n: index) {
      %m = memref.alloca() : memref<4000xindex>  memref.store %n, %m[%n] : memref<4000xindex>
      %x = affine.load %m[7] : memref<4000xindex>  func.call @again(%x) : (index) -> ()  return }""",
      externals={"again": lambda n: reenter(n)})  # fmt: skip
    usual = threading.stack_size(1 << 18)
    with ThreadPoolExecutor(1) as pool:
        calls = pool.submit(recur, np.zeros(256, np.int32), True), pool.submit(reenter, 1)
    threading.stack_size(usual)
    for call, message in zip(calls, ("nested too deeply", "needs more stack")):
        with pytest.raises(DiagnosticError, match=message):
            call.result()


def test_calls_from_several_threads(rows):
    with ThreadPoolExecutor(4) as pool:
        for n, y in enumerate(pool.map(lambda n: rows(X + n, 99), range(64))):
            np.testing.assert_array_equal(y, (X + n) + (X + n) * (X + n))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_calls_after_fork(rows):
    expected = rows(X, 99)
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(not np.array_equal(rows(X, 99), expected))
    assert os.waitpid(child, 0)[1] == 0


def test_a_result_outlives_its_function_and_later_calls():
    f = native(ROWS)
    kept = f(X, 99)[3:]
    f(X * 0, 99)
    del f
    gc.collect()
    np.testing.assert_array_equal(kept, (X + X * X)[3:])


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="reads Linux's count of pages")
@pytest.mark.parametrize("limit", [99, 0])
def test_memory_stays_flat(rows, limit):
    def pages_after(calls):
        for _ in range(calls):
            with pytest.raises(DiagnosticError) if not limit else np.errstate():
                rows(X[:8, :4], limit)
        return int(Path("/proc/self/statm").read_text().split()[0])

    before = pages_after(200)
    assert pages_after(2000) - before < 1000


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="reads Linux's count of pages")
@pytest.mark.parametrize(
    "use",
    [
        "cf.br ^next ^next: memref.store %n, %m[%i] : !m",
        "func.call @free_unless(%m, %yes) : (!m, i1) -> ()",
    ],
)
def test_scratch_memory_does_not_pile_up_within_a_call(use):
    pages = []
    externals = {"look": lambda: pages.append(int(Path("/proc/self/statm").read_text().split()[0]))}
    f = native(f"""!m = memref<?xindex>  func.func private @look()
    func.func private @free_unless(%m: !m, %keep: i1) {{ scf.if %keep {{ }} else {{ memref.dealloc %m : !m }} return }}
    func.func private @g(%n: index, %i: index) {{ %yes = arith.constant true %m = memref.alloca(%n) : !m {use} return }}
    func.func @f(%n: index) {{ affine.for %i = 0 to 1000 {{
      func.call @g(%n, %i) : (index, index) -> ()  func.call @look() : () -> () }} return }}""", externals=externals)  # fmt: skip
    f(10_000)
    assert pages[-1] - pages[9] < 1000


def test_tensors_from_an_external_function_are_not_kept(monkeypatch):
    given, alive = [], []

    def call_external(*_):
        alive.append(sum(each() is not None for each in given))
        given.append(weakref.ref(result := np.zeros(4, np.int8)))
        return [result]

    monkeypatch.setattr("xdsl_ext.native.function.call_external", call_external)
    native("""func.func private @make() -> tensor<4xi8>
    func.func @f() { affine.for %i = 0 to 9 { %t = func.call @make() : () -> tensor<4xi8> } return }""", externals={"make": print})()  # fmt: skip
    assert len(alive) == 9 and max(alive) <= 1


@pytest.mark.parametrize(
    "endless",
    [
        "%size = arith.constant 100000000 : index %hidden = arith.minsi %n, %size : index %a = memref.alloc(%hidden) : memref<?xi8> %b = memref.alloc(%hidden) : memref<?xi8> affine.for %i = 0 to 7000 { memref.copy %a, %b : memref<?xi8> to memref<?xi8> memref.copy %b, %a : memref<?xi8> to memref<?xi8> } %x = affine.load %a[0] : memref<?xi8> vector.print %x : i8",
        "scf.while : () -> () { %yes = arith.constant true scf.condition(%yes) } do { scf.yield }",
        "scf.execute_region { cf.br ^again ^again: cf.br ^again }",
        "scf.for %i = %c0 to %n step %c1 { memref.store %i, %m[%c0] : memref<2xindex> }",
        "scf.forall (%j) in (2) { %end = arith.muli %j, %n : index scf.for %i = %c0 to %end step %c1 { memref.store %i, %m[%j] : memref<2xindex> } }",
    ],
)
def test_an_interrupt_stops_an_endless_run(endless):
    f = native(
        f"func.func @f(%m: memref<2xindex>, %n: index) {{ %c0 = arith.constant 0 : index %c1 = arith.constant 1 : index {endless} return }}",
        threads=2,
    )
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        f(np.zeros(2, np.int64), 2**62)
    signal.signal(signal.SIGINT, previous)


def test_external_functions():
    def scale(buffer, factor, lanes):
        buffer *= factor
        return buffer.sum(), lanes[::-1], np.arange(6, dtype=np.float32).reshape(2, 3).T

    types = "(memref<*xf32>, f32, vector<2x3xi1>) -> (f32, vector<2x3xi1>, memref<?x?xf32>)"
    text = f"""func.func private @scale{types}
    func.func @f(%m: memref<2x2xf32>, %x: f32, %v: vector<2x3xi1>) -> (f32, vector<2x3xi1>, memref<?x?xf32>) {{
      %u = memref.cast %m : memref<2x2xf32> to memref<*xf32>
      %r:3 = func.call @scale(%u, %x, %v) : {types}
      return %r#0, %r#1, %r#2 : f32, vector<2x3xi1>, memref<?x?xf32>
    }}"""
    arguments = np.eye(2, dtype=np.float32), 3.0, np.tri(2, 3, dtype=bool)
    assert assert_agree(both(text, externals={"scale": scale}), *arguments)[0] == 6
    with pytest.raises(ZeroDivisionError):
        native(text, externals={"scale": lambda *_: 1 // 0})(*arguments)


def test_globals_last_and_results_may_be_views():
    f = native("""memref.global "private" @count : memref<i64> = dense<5>
    func.func @f(%m: memref<4xi64>) -> (memref<i64>, memref<2xi64, strided<[2], offset: 1>>) {
      %g = memref.get_global @count : memref<i64>
      %one = arith.constant 1 : i64
      %old = memref.atomic_rmw addi %one, %g[] : (i64, memref<i64>) -> i64
      %odd = memref.subview %m[1] [2] [2] : memref<4xi64> to memref<2xi64, strided<[2], offset: 1>>
      return %g, %odd : memref<i64>, memref<2xi64, strided<[2], offset: 1>>
    }""")
    array = np.arange(4)
    f(array)
    count, odd = f(array)
    assert count == 7 and odd.tolist() == [1, 3] and np.shares_memory(odd, array)
