"""`jit` gives the same function from its cache as from the program, and trusts only its own."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from xdsl.passes import ModulePass

import xdsl_ext
from xdsl_ext import DiagnosticError, jitting
from xdsl_ext.driver.context import installed
from xdsl_ext.jitting import disk_cache
from xdsl_ext.jitting.disk_cache import Cache

LOOKUP = """func.func @f(%i: index, %x: tensor<4xf32>) -> (f32, tensor<4xf32>) {
  %w = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %e = tensor.extract %w[%i] : tensor<4xf32> // <here>
  %y = linalg.mul ins(%x, %w : tensor<4xf32>, tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return %e, %y : f32, tensor<4xf32>
}"""
COPY = """func.func @f(%a: memref<4xi32> MARK, %b: memref<4xi32>) {
  affine.for %i = 0 to 4 {
    %x = affine.load %a[%i] : memref<4xi32>
    affine.store %x, %b[%i] : memref<4xi32>
  }
  return
}"""
TINY = "func.func @f(%x: i32) -> i32 { return %x : i32 }"
NO_STEPS = """module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) { transform.yield }
}"""
KEY = "0" * 64


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """Has an entry for each time that a program was scheduled and compiled."""
    calls, compile = [], jitting._Request.compile
    monkeypatch.setattr(jitting, "user_cache_path", lambda name: tmp_path / name)
    monkeypatch.setattr(jitting._Request, "compile", lambda *a: calls.append(a) or compile(*a))
    return calls


def failure(function, *arguments):
    with pytest.raises(DiagnosticError) as caught:
        function(*arguments)
    return type(caught.value), str(caught.value)


@pytest.mark.parametrize("form", ["text", "module", "path"])
def test_a_warm_start_gives_the_same_values_and_errors(compiled, form, tmp_path):
    (path := tmp_path / "f.mlir").write_text(LOOKUP)
    program = {"text": LOOKUP, "module": xdsl_ext.parse(LOOKUP), "path": path}[form]
    text, x = str(program), np.ones(4, np.float32)
    cold, warm = xdsl_ext.jit(program, "f"), xdsl_ext.jit(program, "f")
    for f in (cold, warm, pickle.loads(pickle.dumps(cold))):
        element, product = f(2, x)
        assert (element, product.tolist()) == (3, [1, 2, 3, 4])
        assert failure(f, 4, x) == failure(cold, 4, x) and "// <here>" in failure(f, 4, x)[1]
        assert failure(f, 0, x[1:]) == failure(cold, 0, x[1:])
    assert len(compiled) == 1 and str(program) == text
    (entry,) = (folder := tmp_path / "xdsl-ext").iterdir()
    assert (folder.stat().st_mode & 0o777, entry.stat().st_mode & 0o777) == (0o700, 0o600)


@pytest.mark.parametrize("before, after", [(" " * 1500, ""), ("", 'loc("model.py":30:4)')])
def test_a_warm_error_has_the_same_place(compiled, before, after):
    text = f"func.func @f(%a: i32) -> i32 {{{before}%r = arith.divsi %a, %a : i32 {after}\n"
    cold, warm = (xdsl_ext.jit(text + "return %r : i32 }", "f") for _ in range(2))
    assert failure(cold, 0) == failure(warm, 0) and len(compiled) == 1


class Foreign(ModulePass):
    name = "foreign"

    def apply(self, ctx, op):
        pass


@pytest.mark.parametrize("name, count", [("cse", 1), ("canonicalize,foreign", 2)])
def test_what_a_pass_of_another_package_made_is_not_kept(
    compiled, tmp_path, monkeypatch, name, count
):
    monkeypatch.setitem(installed().all_passes, "foreign", lambda: Foreign)
    step = f'%new = transform.apply_registered_pass "{name}" to %root '
    step += ": (!transform.any_op) -> !transform.any_op  transform.yield"
    (script := tmp_path / "schedule.mlir").write_text(NO_STEPS.replace("transform.yield", step))
    assert [xdsl_ext.jit(TINY, "f", schedule=script)(7) for _ in range(2)] == [7, 7]
    assert len(compiled) == count


def test_a_warm_function_takes_arrays_as_a_cold_one_does(compiled):
    plain, marked = (COPY.replace("MARK", mark) for mark in ("", "{llvm.noalias}"))
    for _ in range(2):
        f, g, memory = xdsl_ext.jit(plain, "f"), xdsl_ext.jit(marked, "f"), np.arange(8, dtype="i")
        constant = np.frombuffer(bytes(16), "i")
        f(constant, memory[4:])
        assert "read-only" in failure(f, memory[:4], constant)[1]
        assert "overlapping arrays" in failure(g, memory[:4], memory[1:5])[1]
        f(memory[1:5], memory[2:6])
        assert memory.tolist() == [0, 1, 1, 1, 1, 1, 0, 0]
    assert len(compiled) == 3  # The warm one had no code for arrays that overlap.


def test_what_the_code_depends_on_is_in_the_key(compiled, tmp_path, monkeypatch):
    (script := tmp_path / "schedule.mlir").write_text(NO_STEPS)
    two = TINY + TINY.replace("@f", "@g")
    for options in (
        {},
        {},
        {"threads": 2},
        {"threads": 3},
        {"stand_ins": True},
        {"schedule": script},
    ):
        assert xdsl_ext.jit(two, "f", **{"threads": 1, **options})(7) == 7
    assert len(compiled) == 4
    script.write_text(NO_STEPS + "// edited")
    xdsl_ext.jit(two, "f", threads=1, schedule=script)
    xdsl_ext.jit(two, "g", threads=1)
    xdsl_ext.jit(TINY, "f", threads=1)
    xdsl_ext.jit(TINY, "f", threads=1, cache=False)
    monkeypatch.setattr(jitting, "_environment", lambda: "another processor or version")
    xdsl_ext.jit(TINY, "f", threads=1)
    assert len(compiled) == 9


def test_a_function_with_state_or_externals_is_compiled_each_time(compiled):
    text = """memref.global @total : memref<i32> = dense<0>
      func.func private @add(i32, i32) -> i32
      func.func @f(%x: i32) -> i32 {
        %m = memref.get_global @total : memref<i32>
        %old = memref.load %m[] : memref<i32>
        %new = call @add(%old, %x) : (i32, i32) -> i32
        memref.store %new, %m[] : memref<i32>
        return %new : i32
      }"""
    f = xdsl_ext.jit(text, "f", externals={"add": np.add})
    assert (f(5), pickle.loads(pickle.dumps(f))(1), f(2)) == (5, 6, 7)
    assert len(compiled) == 2


def test_wrong_requests(compiled):
    with pytest.raises(DiagnosticError, match="no function @g"):
        xdsl_ext.jit(TINY, "g")
    with pytest.raises(TypeError, match="got bytes"):
        xdsl_ext.jit(TINY.encode(), "f")


def test_a_damaged_entry_is_replaced(compiled, tmp_path):
    xdsl_ext.jit(TINY, "f")
    (entry,) = (tmp_path / "xdsl-ext").iterdir()
    whole = entry.read_bytes()
    for damaged in (b"", whole[:-1], whole[:200] + bytes([whole[200] ^ 1]) + whole[201:]):
        entry.write_bytes(damaged)
        assert xdsl_ext.jit(TINY, "f")(3) == xdsl_ext.jit(TINY, "f")(3) == 3
    assert len(compiled) == 4


def test_what_another_user_could_have_written_is_not_read(tmp_path, monkeypatch, capsys):
    cache, entry = Cache(tmp_path), tmp_path / f"{KEY}.jit"
    cache.put(KEY, b"code")
    for path, shared, private in ((entry, 0o620, 0o600), (tmp_path, 0o707, 0o700)):
        assert cache.get(KEY) == b"code"
        path.chmod(shared)
        assert cache.get(KEY) is None
        path.chmod(private)
    entry.with_stem("1" * 64).write_bytes(entry.read_bytes())
    assert cache.get("1" * 64) is None
    someone_else = os.geteuid() + 1
    monkeypatch.setattr(os, "geteuid", lambda: someone_else)
    assert cache.get(KEY) is None
    cache.put("2" * 64, b"weights")
    assert "other users may write there" in capsys.readouterr().err
    assert len(list(tmp_path.iterdir())) == 2


def test_a_folder_that_cannot_be_made_is_only_a_warning(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert xdsl_ext.jit(TINY, "f", cache=tmp_path / "file/cache")(1) == 1
    assert capsys.readouterr().err.startswith("warning: cannot keep compiled code in")


def test_writers_at_once_never_show_a_part(tmp_path):
    def write_and_read(byte):
        (cache := Cache(tmp_path)).put(KEY, bytes([byte]) * 100_000)
        return cache.get(KEY)

    with ThreadPoolExecutor(4) as pool:
        assert all(data == data[:1] * 100_000 for data in pool.map(write_and_read, range(40)))
    assert [path.name for path in tmp_path.iterdir()] == [f"{KEY}.jit"]


def test_the_entries_unused_longest_go(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 3500)
    (tmp_path / "notes.txt").write_bytes(bytes(5000))
    cache, keys = Cache(tmp_path), [str(n) * 64 for n in range(5)]
    for age, key in enumerate(keys[:3]):
        cache.put(key, bytes(1000))
        os.utime(tmp_path / f"{key}.jit", (age, age))
    cache.get(keys[0])
    cache.put(keys[3], bytes(1000))
    cache.put(keys[4], bytes(2000))
    assert sorted(path.name[0] for path in tmp_path.iterdir()) == ["0", "2", "3", "n"]
