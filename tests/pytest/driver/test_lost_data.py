"""What a file holds is printed again, and an output replaces only what it should."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests import oracle
from xdsl_ext import parse
from xdsl_ext.cli import main
from xdsl_ext.cli.output import write_file

PROGRAM = "func.func @f(%x: tensor<2xi8>) -> tensor<2xi8> { return %x : tensor<2xi8> }"

MARKED = """func.func @f(%a: memref<4xf32>, %b: memref<4xf32, 1>, %tag: memref<1xi32>, %n: index) {
  "affine.dma_start"(%a, %b, %tag, %n) {my.a, src_map = affine_map<() -> (0)>, dst_map = affine_map<() -> (0)>, tag_map = affine_map<() -> (0)>} : (memref<4xf32>, memref<4xf32, 1>, memref<1xi32>, index) -> ()
  "affine.dma_wait"(%tag, %n) {my.b, tag_map = affine_map<() -> (0)>} : (memref<1xi32>, index) -> ()
  affine.dma_wait %tag[0], %n : memref<1xi32>
  scf.parallel (%i) = (%n) to (%n) step (%n) { "scf.reduce"() {my.c} : () -> () }
  memref.alloca_scope { memref.alloca_scope.return {my.d} }
  scf.execute_region no_inline { scf.yield }
  return
}
{-# external_resources: {tool: {blob: "0x0400000001020304", "a flag": true}, other: {a: "b"}} #-}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("f.mlir").write_text(PROGRAM)
    return tmp_path


def test_attributes_and_external_resources_are_kept():
    Path("f.mlir").write_text(MARKED)
    assert main(["opt", "f.mlir", "-o", "f.mlir"]) == 0
    for text in Path("f.mlir").read_text(), str(parse(MARKED)):
        for part in "my.a", "my.b", "my.c", "my.d", "0x0400000001020304", "affine.dma_wait %":
            assert part in text
        assert str(parse(text)) == str(parse(MARKED))


@pytest.mark.mlir
def test_mlir_reads_them():
    assert oracle.generic(str(parse(MARKED))) == oracle.generic(MARKED)


@pytest.mark.parametrize("output", ["f.mlir", "./f.mlir", "link.npz", "hard.npz", "x.npy"])
def test_run_does_not_replace_its_inputs(output, capsys):
    np.save("x.npy", np.int8([1, 2]))
    os.symlink("f.mlir", "link.npz")
    os.link("f.mlir", "hard.npz")
    before = Path(output).read_bytes()
    assert main(["run", "f.mlir", "--input", "x.npy", "-o", output]) == 1
    assert "it is an input of this command" in capsys.readouterr().err
    assert Path(output).read_bytes() == before


@pytest.mark.parametrize("given", ["[300,1000]", "300", "[1,-129]", f"[1,{2**70}]"])
def test_run_refuses_an_input_that_the_type_cannot_hold(given, capsys):
    assert main(["run", "f.mlir", "--input", given]) == 1
    assert "out of range" in capsys.readouterr().err


def test_run_takes_stand_ins_only_if_asked(capsys):
    Path("f.mlir").write_text("""func.func @f() -> tensor<2xf32> {
      %w = arith.constant dense_resource<__elided__> : tensor<2xf32>
      return %w : tensor<2xf32>
    }""")
    assert main(["run", "f.mlir"]) == 1
    assert "--stand-ins" in capsys.readouterr().err
    assert main(["run", "f.mlir", "--stand-ins"]) == 0


@pytest.mark.parametrize("mode", [None, 0o600, 0o664])
def test_an_output_keeps_its_permissions(mode):
    if mode:
        Path("out").touch()
        Path("out").chmod(mode)
    write_file("out", b"new")
    assert Path("out").stat().st_mode & 0o777 == (mode or Path("f.mlir").stat().st_mode & 0o777)


def test_a_draft_is_private_and_does_not_outlast_a_signal(folder):
    script = """import os, signal
from xdsl_ext.cli import output
finish = output._give_permissions
def interrupted(draft, target):
    print(oct(draft.stat().st_mode), flush=True)
    signal.raise_signal(signal.SIGTERM)
    finish(draft, target)
output._give_permissions = interrupted
output.write_file("f.mlir", b"new")"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (-signal.SIGTERM, "0o100600")
    assert os.listdir(folder) == ["f.mlir"] and Path("f.mlir").read_text() == "new"
