"""`xdsl-ext compile` gives code that a C program links and calls."""

import re
import shutil
import subprocess

import pytest

from xdsl_ext.cli import main

PROGRAM = """
func.func private @log(i8, memref<?xf32>) -> i1
func.func @scale(%x: tensor<?xf32>, %flag: i8) -> (tensor<?xf32>, i1, f64) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %w = arith.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %e = tensor.empty(%n) : tensor<?xf32>
  %y = scf.forall (%i) in (%n) shared_outs(%out = %e) -> tensor<?xf32> {
    %at = affine.apply affine_map<(i) -> (i mod 2)>(%i)
    %a = tensor.extract %x[%i] : tensor<?xf32>
    %b = tensor.extract %w[%at] : tensor<2xf32>
    %p = arith.mulf %a, %b : f32
    %t = tensor.from_elements %p : tensor<1xf32>
    scf.forall.in_parallel { tensor.parallel_insert_slice %t into %out[%i] [1] [1] : tensor<1xf32> into tensor<?xf32> }
  }
  %m = bufferization.to_buffer %y read_only : tensor<?xf32> to memref<?xf32>
  %ok = func.call @log(%flag, %m) : (i8, memref<?xf32>) -> i1
  %half = arith.constant 0.5 : f64
  return %y, %ok, %half : tensor<?xf32>, i1, f64
}
func.func @pick(%m: memref<4xi32> {llvm.noalias}, %out: memref<4xi32>, %i: index) -> i32 {
  %x = memref.load %m[%i] : memref<4xi32>
  %small = arith.cmpi ne, %x, %x : i32
  %v = vector.broadcast %x : i32 to vector<2xi32>
  vector.print %v : vector<2xi32>
  %c3 = arith.constant 3 : index
  %fine = arith.cmpi ne, %i, %c3 : index
  cf.assert %fine, "100%s \\22quoted\\22 */"
  memref.store %x, %out[%i] : memref<4xi32>
  return %x : i32
}"""
CALLER = r"""
#include <stdio.h>
#include <stdlib.h>
#include "kernel.h"

bool _mlir_ciface_log(int8_t flag, xdsl_ext_memref_1d_float32 *m) { return flag == -3 && m->sizes[0] == 100000; }

int main(void) {
  static float data[100000] = {1, 1};
  xdsl_ext_memref_1d_float32 x = {0, data, 0, {100000}, {1}};
  _mlir_ciface_scale_results r;
  _mlir_ciface_scale(&r, &x, -3);
  printf("%g %g %d %g %d\n", r.result0.aligned[0], r.result0.aligned[1], r.result1, r.result2, !xdsl_ext_last_error());
  free(r.result0.allocated);
  r.result0 = x;
  _mlir_ciface_scale(&r, &r.result0, -3); /* A result may replace an argument. */
  if (xdsl_ext_last_error() || r.result0.sizes[0] != 100000) return 1;
  free(r.result0.allocated);

  int32_t numbers[8] = {5, 6, 7, 8};
  xdsl_ext_memref_1d_int32 m = {0, numbers, 0, {4}, {1}}, out = {0, numbers, 4, {4}, {1}}, small = {0, numbers, 4, {3}, {1}};
  printf("%d\n", _mlir_ciface_pick(&m, &out, 1) + numbers[5]);
  printf("%d\n", _mlir_ciface_pick(&m, &out, 9));
  puts(xdsl_ext_last_error());
  _mlir_ciface_pick(&m, &out, 3), puts(xdsl_ext_last_error());
  _mlir_ciface_pick(&m, &m, 0), puts(xdsl_ext_last_error());
  _mlir_ciface_pick(&m, &small, 0), puts(xdsl_ext_last_error());
}"""
PRINTED = """2 3 1 0.5 1
( 6, 6 )
12
0
kernel.mlir:22:8: error: 'memref.load' op index [9] is out of bounds for the shape 4
( 8, 8 )
kernel.mlir:28:3: error: 'cf.assert' op failed: 100%s "quoted" */
kernel.mlir:21:1: error: 'func.func' op has overlapping arguments 0 and 1, but `llvm.noalias` says that they are distinct
kernel.mlir:21:1: error: 'func.func' op has the shape 3, which does not fit memref<4xi32>
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kernel.mlir").write_text(PROGRAM)
    (tmp_path / "other.mlir").write_text("func.func @other() { return }")
    (tmp_path / "main.c").write_text(CALLER)
    return tmp_path


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_c_program_links_two_objects_and_learns_of_failures():
    assert main(["compile", "kernel.mlir", "-o", "kernel.o", "--header"]) == 0
    assert main(["compile", "other.mlir", "-o", "other.o"]) == 0
    subprocess.run(
        ["cc", "-Wall", "-Werror", "main.c", "other.o", "kernel.o", "-pthread", "-lm"], check=True
    )
    assert subprocess.check_output("./a.out", text=True) == PRINTED


@pytest.mark.parametrize(
    ("name", "shown"),
    [("out.ll", "define void @_mlir_ciface_other()"), ("out.s", "_mlir_ciface_other:")],
)
def test_text_formats(folder, name, shown):
    assert main(["compile", "other.mlir", "-o", name]) == 0
    assert shown in (folder / name).read_text()


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ('func.func @"a b"() { return }', [], "no identifier in C"),
        ("func.func @f(%v: vector<4xf32>) { return }", [], "cannot pass the type vector<4xf32>"),
        ("func.func @f() { return }", ["--cpu", "abacus"], "no processor 'abacus'"),
    ],
)
def test_refusals_write_nothing(folder, capsys, text, flags, message):
    (folder / "bad.mlir").write_text(text)
    assert main(["compile", "bad.mlir", "-o", "bad.o", "--header", *flags]) == 1
    assert message in capsys.readouterr().err
    assert not list(folder.glob("bad.[oh]"))


def test_every_frame_is_aligned_for_spilled_vectors(folder):
    assert main(["compile", "kernel.mlir", "-o", "kernel.ll"]) == 0
    text = (folder / "kernel.ll").read_text()
    used = set(re.findall(r"^define .* (#\d+)", text, re.M))
    assert used
    assert used <= set(re.findall(r"^attributes (#\d+) = .*alignstack=64", text, re.M))
