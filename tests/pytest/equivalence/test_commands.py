"""`xdsl-ext run` and `xdsl-ext check`."""

import re
import sys

import numpy as np
import pytest

from xdsl_ext.cli import main, progress

AXPY = """
!t = tensor<?xf32>
func.func @axpy(%a: f32, %x: !t, %y: !t, %calls: memref<i32>) -> !t {
  %r = linalg.map ins(%x, %y : !t, !t) outs(%y : !t) (%p: f32, %q: f32, %o: f32) {
    %s = arith.mulf %a, %p : f32
    %t = arith.addf %s, %q : f32
    linalg.yield %t : f32
  }
  %one = arith.constant 1 : i32
  memref.store %one, %calls[] : memref<i32>
  return %r : !t
}
"""


@pytest.fixture
def cli(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "axpy.mlir").write_text(AXPY)
    (tmp_path / "wrong.mlir").write_text(AXPY.replace("addf", "subf"))
    (tmp_path / "two.mlir").write_text(AXPY + "func.func @other() { return }")
    (tmp_path / "cut.mlir").write_text(AXPY[:90])
    (tmp_path / "text.npy").write_text("not an array")
    np.save("x.npy", np.array([1, 2, 3], np.float32))
    np.save("doubles.npy", np.ones(3))
    np.save("objects.npy", np.array([{}]))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-4])

    def run(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_run_takes_files_and_literals_and_saves(cli):
    status, out, _ = cli("run axpy.mlir --input -2 x.npy --input [10,20,30] -o out.npz")
    assert (status, out) == (0, "result 0: 3 float32\n[ 8. 16. 24.]\nargument 3: 1 (int32)\n")
    saved = np.load("out.npz")
    assert {name: saved[name].tolist() for name in saved} == {
        "result_0": [8, 16, 24],
        "argument_3": 1,
    }


def test_run_summarises_large_results(cli):
    out = cli("run axpy.mlir --input 2 1.5 4 --sizes 100")[1]
    assert out.startswith("result 0: 100 float32, min 7.0, max 7.0, mean 7\n")
    assert cli("run axpy.mlir --input nan 100xf32")[1].startswith(
        "result 0: 100 float32, 100 NaN\n"
    )


def test_run_is_seeded(cli):
    assert cli("run axpy.mlir") == cli("run axpy.mlir -p cse --seed 0 --input _ --entry @axpy")
    assert cli("run axpy.mlir") != cli("run axpy.mlir --seed 1")


def test_check_exit_status(cli):
    assert cli("check axpy.mlir -p cse")[0] == 0
    assert cli("check axpy.mlir --against wrong.mlir")[0] == 1
    assert cli("check axpy.mlir --against wrong.mlir --input 2 x.npy 0")[0] == 0
    assert cli("check axpy.mlir --against wrong.mlir --atol 10")[0] == 0
    assert cli("check two.mlir -p cse")[0] == 2
    assert cli("check two.mlir -p cse --entry axpy")[0] == 0


def test_check_gives_the_command_that_repeats_a_difference(cli, tmp_path):
    (tmp_path / "late.mlir").write_text(
        AXPY.replace("%s = arith.mulf %a,", "%b = math.absf %a : f32\n%s = arith.mulf %b,")
    )
    status, out, _ = cli("check axpy.mlir --against late.mlir --seed 3")
    command = re.search(r"note: to repeat it: xdsl-ext (.* --round (\d+))\n", out)
    assert (status, int(command[2]) > 1) == (1, True)
    again = cli(command[1])
    assert (again[0], again[1].splitlines()[:-1]) == (1, out.splitlines()[:-1])
    assert cli("check axpy.mlir --against late.mlir --round 1")[0] == 0
    assert "there is no round 9999" in cli("check axpy.mlir -p cse --round 9999")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.mlir", "cannot read 'missing.mlir'"),
        ("cut.mlir", "cut.mlir:3:69: error: expected '}'"),
        ("x.npy", "not UTF-8"),
        ("axpy.mlir --entry nope", "no function @nope"),
        ("axpy.mlir --input 1 1 1 1 1", "takes 4 arguments, but 5 inputs"),
        ("axpy.mlir --input 1 doubles.npy", "expects argument 1 to be tensor<?xf32>"),
        ("axpy.mlir --input 1 2x2", "expects argument 1 to be tensor<?xf32>"),
        ("axpy.mlir --input [1,2]", "expects argument 0 to be f32"),
        ("axpy.mlir --input _ _ _ 1.5", "expects argument 3 to be i32, got 1.5"),
        ("axpy.mlir --input _ _ _ 5000000000", "out of range"),
        ("axpy.mlir --input 1 [1e39]", "out of range"),
        ("axpy.mlir --input 1 missing.npy", "cannot read 'missing.npy'"),
        ("axpy.mlir --input 1 text.npy", "cannot read 'text.npy'"),
        ("axpy.mlir --input 1 cut.npy", "cannot read 'cut.npy'"),
        ("axpy.mlir --input 1 objects.npy", "cannot read 'objects.npy'"),
        ("axpy.mlir --input 1 [[1],[1,2]]", "is not a .npy file, a number"),
        ("axpy.mlir --input __import__('os')", "is not a .npy file, a number"),
        ("axpy.mlir --sizes 99999999999", "past the limit"),
        ("axpy.mlir --seed -1", "not a whole number"),
        ("axpy.mlir --frobnicate", "unrecognized arguments"),
    ],
)
@pytest.mark.parametrize("command", ["run -o out.npz", "check"])
def test_bad_input(cli, tmp_path, command, arguments, message):
    (tmp_path / "out.npz").write_text("precious")
    status, out, err = cli(f"{command} -p cse {arguments}")
    assert status == 2 if command == "check" else status in (1, 2)
    assert message in out + err
    assert "internal error" not in err
    assert (tmp_path / "out.npz").read_text() == "precious"


def test_run_asks_which_function(cli):
    assert "--entry; public ones: @axpy, @other" in cli("run two.mlir")[2]


@pytest.mark.parametrize("on_terminal", [False, True])
def test_progress_shows_on_a_terminal_only(capsys, monkeypatch, on_terminal):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    with progress.progress() as show:
        show("running @f")
    assert ("running @f" in capsys.readouterr().err) == on_terminal


def test_an_archive_gives_arguments_in_order_or_by_name(cli, tmp_path):
    (tmp_path / "sub.mlir").write_text(
        "func.func @f(%x: i32, %y: i32) -> i32 { %z = arith.subi %x, %y : i32  return %z : i32 }"
    )
    np.savez("order.npz", b=np.int32(9), a=np.int32(1))
    np.savez_compressed("names.npz", y=np.int32(9), x=np.int32(1))
    np.savez("one.npz", np.int32(5))
    assert cli("run sub.mlir --input order.npz")[1].startswith("result 0: 8 ")
    assert cli("run sub.mlir --input names.npz")[1].startswith("result 0: -8 ")
    assert cli("run sub.mlir --input 7 one.npz")[1].startswith("result 0: 2 ")
    assert cli("check sub.mlir -p cse --input names.npz")[0] == 0
    assert "it is an input" in cli("run sub.mlir --input one.npz -o one.npz")[2]
    np.savez("objects.npz", np.array([None]))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "names.npz").read_bytes()[:-30])
    for name in ("objects.npz", "cut.npz", "missing.npz"):
        assert f"cannot read '{name}'" in cli(f"run sub.mlir --input {name}")[2]


@pytest.mark.parametrize("type", ["bf16", "tensor<3xbf16>", "tensor<3xf8E4M3FN>"])
def test_saved_outputs_are_inputs(cli, tmp_path, type):
    (tmp_path / "same.mlir").write_text(
        f"func.func @f(%x: {type}) -> {type} {{ return %x : {type} }}"
    )
    first = cli("run same.mlir --seed 5 -o out.npz")
    assert cli("run same.mlir --input out.npz") == first
    np.save("huge.npy", np.full(3 if "<" in type else (), 3.4e38, np.float32))
    assert "out of range" in cli("run same.mlir --input huge.npy")[2]


@pytest.mark.parametrize("number", ["-1e-3", "-.5", "-1E+2", "-inf", "-7"])
def test_a_negative_number_is_no_option(cli, tmp_path, number):
    (tmp_path / "same.mlir").write_text("func.func @f(%x: f64) -> f64 { return %x : f64 }")
    assert cli(f"run same.mlir --input {number} --seed 1")[1].startswith(
        f"result 0: {float(number)} "
    )
