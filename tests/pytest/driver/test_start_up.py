"""What a command imports decides how soon it answers."""

import subprocess
import sys

import pytest

SCRIPT = """
import sys
from xdsl_ext.cli import main
try:
    main()
finally:
    print(*sys.modules, file=sys.stderr)
"""


def imported(*arguments, text=""):
    command = [sys.executable, "-c", SCRIPT, *arguments]
    return set(subprocess.run(command, input=text, capture_output=True, text=True).stderr.split())


@pytest.mark.parametrize("arguments", ["--help", "check --help", "run f.mlir --input 1 --bogus"])
def test_help_and_bad_arguments_need_no_dependency(arguments):
    modules = imported(*arguments.split())
    assert "argparse" in modules
    assert not modules & {"xdsl", "numpy"}


def test_a_run_imports_only_what_it_needs():
    modules = imported("run", "-", text="func.func @f(%x: f32) -> f32 { return %x : f32 }")
    assert "xdsl_ext.execution" in modules
    assert not modules & {"ml_dtypes", "islpy", "llvmlite", "xdsl.interpreters"}


def test_ctrl_c_during_an_import_is_quiet():
    script = """
import signal, sys
from xdsl_ext.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda e, a: e == "import" and a[0] == "xdsl.ir" and signal.raise_signal(2))
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "run", "-"], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")
