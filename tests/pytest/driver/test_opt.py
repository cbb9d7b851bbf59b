"""`xdsl-ext opt` on good and bad files."""

import os
import subprocess
import sys

import pytest

from xdsl_ext.cli import main
from xdsl_ext.driver import reading

GOOD = """// A comment: ± é 汉字
func.func @f(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i32
  return %b : i32
}
"""
BAD = GOOD.replace("return %b", "return %c")


@pytest.fixture
def opt(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(content, *flags, name="in.mlir"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return main(["opt", name, *flags]), *capsys.readouterr()

    return run


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace("  ", "\t"),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_how_a_file_is_saved_does_not_matter(opt, save):
    assert opt(save(GOOD)) == opt(GOOD)
    assert opt(save(BAD))[2].startswith("in.mlir:4:")
    expecting = (
        BAD.replace("i32\n}", "i32 // expected-error {{undeclared}}\n}") + "// -----\n" + GOOD
    )
    assert opt(save(expecting), "--verify-diagnostics", "--split-input-file")[0] == 0


@pytest.mark.parametrize("name", ["IN.MLIR", "in.txt", "in"])
def test_any_extension_is_mlir(opt, name):
    assert opt(GOOD, name=name) == opt(GOOD)


@pytest.mark.parametrize("text", ["", "\n", "// nothing\n", "#unused = 1 : i32\n"])
def test_an_empty_file_is_an_empty_module(opt, text):
    assert opt(text) == (0, "builtin.module {\n}\n\n", "")


def test_an_error_quotes_its_line(opt):
    assert opt(BAD) == (
        1,
        "",
        "in.mlir:4:10: error: use of undeclared SSA value name\n  return %c : i32\n         ^\n",
    )


def test_chunks_keep_their_line_numbers_and_fail_alone(opt):
    status, out, err = opt("// -----\n".join([GOOD, BAD, GOOD]), "--split-input-file")
    assert (status, out.count("func.func")) == (1, 2)
    assert err.startswith("in.mlir:10:10: error:")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BAD, "unexpected error: use of undeclared"),
        (GOOD + "// expected-remark @above {{hello}}", 'expected remark "hello" was not produced'),
        (BAD + "// expected-error @above {{undeclared}}", "unexpected error"),
        (BAD + "// expected-warning @-2 {{undeclared}}", "unexpected error"),
        (GOOD + "// expected-error-re {{ {{(}} }}", "invalid regex"),
    ],
)
def test_verify_diagnostics_reports_each_mismatch(opt, text, message):
    status, _, err = opt(text, "--verify-diagnostics")
    assert status == 1
    assert message in err


NESTED = "module {" * 100 + "}" * 100


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (GOOD[:-10], [], "error:"),
        (b"ML\xefR\x00\x01", [], "it is MLIR bytecode"),
        (GOOD.encode("utf-16"), [], "not UTF-8 text"),
        ('#a = "' + "no closing quote " * 20, [], "in.mlir:1:6: error:"),
        ("\0\0\0", [], "Unexpected character"),
        (NESTED, [], "nested deeper than the limit of 64"),
        ("#a = " + "[" * 5000, [], "nested too deeply"),
        (
            '"demo.op"() : () -> () loc(#a)\n#a = loc(#a)',
            ["--allow-unregistered-dialect"],
            "deeply",
        ),
        ("\n" * 1_000_001, [], "longer than the limit"),
        ("%a = arith.constant 300 : i1", [], "in.mlir:1:6: error:"),
        (GOOD, ["-p", "cs"], "unknown pass 'cs'; did you mean 'cse'?"),
        (GOOD, ["-p", "cse{fast=true}"], "bad options for pass 'cse'"),
        (GOOD, ["-p", "cse{"], "Error parsing pass pipeline"),
        (GOOD, ["-t", "mlir{"], "Error parsing"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_input_gets_one_message_and_spares_the_output(opt, tmp_path, content, flags, message):
    (tmp_path / "out.mlir").write_text("precious")
    status, out, err = opt(content, *flags, "-o", "out.mlir")
    assert (status, out, err.count("error: ")) == (1, "", 1)
    assert message in err
    assert "internal" not in err
    assert (tmp_path / "out.mlir").read_text() == "precious"


def test_nesting_up_to_the_limit_works(opt):
    depth = reading.MAX_NESTING - 1
    loops = "".join(f"affine.for %i{n} = 0 to 1 {{" for n in range(depth)) + "}" * depth
    assert opt(f"func.func @f() {{ {loops} return }}", "-p", "cse")[0] == 0


def test_size_limit(opt, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 16)
    assert "larger than the limit" in opt(GOOD)[2]


@pytest.mark.parametrize("path", ["missing.mlir", "."])
def test_unreadable_input(path, capsys):
    assert main(["opt", path]) == 1
    assert capsys.readouterr().err.startswith(f"error: cannot read '{path}': ")


def test_output_file(opt, tmp_path):
    (tmp_path / "real.mlir").write_text("old")
    (tmp_path / "link.mlir").symlink_to("real.mlir")
    assert opt(GOOD, "-o", "link.mlir") == (0, "", "")
    assert (tmp_path / "real.mlir").read_text() == opt(GOOD)[1]
    assert opt(GOOD, "-o", os.devnull) == (0, "", "")
    assert "cannot write 'no/such.mlir'" in opt(GOOD, "-o", "no/such.mlir")[2]


def test_closed_pipe():
    read, write = os.pipe()
    os.close(read)
    done = subprocess.run(
        ["xdsl-ext", "opt"], input=GOOD.encode(), stdout=write, stderr=subprocess.PIPE
    )
    os.close(write)
    assert (done.returncode, done.stderr) == (1, b"error: the output pipe was closed\n")


def test_the_entry_point_loads_nothing_heavy():
    script = "import sys, xdsl_ext.universe; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = ("numpy", "islpy", "xdsl_ext.dialects.", "xdsl_ext.passes", "xdsl.dialects.scf")
    assert [name for name in loaded if name.startswith(heavy)] == []


def test_the_implicit_module_stands_on_no_line(opt):
    status, _, err = opt(GOOD, "-p", "transform-interpreter")
    assert (status, err.count("\n")) == (1, 1)
    assert err.startswith("in.mlir:0:0: error:")
