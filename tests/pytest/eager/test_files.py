"""`xdsl-ext schedule`, and `--schedule FILE.py`."""

from pathlib import Path

import pytest

from xdsl_ext.cli import main

EXAMPLES = Path(__file__).parents[3] / "docs/examples"
LAYER = (EXAMPLES / "dense_relu.mlir").read_text().partition("\nmodule")[0].replace("512", "64")


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("layer.mlir").write_text(LAYER)
    Path("tiles.py").write_text((EXAMPLES / "tiles.py").read_text(), "utf-8-sig", newline="\r\n")
    return lambda command: (main(command.split()), *capsys.readouterr())


@pytest.mark.parametrize("how", ["-p auto-schedule", "--schedule tiles.py"])
def test_the_printed_schedule_does_the_same(cli, how):
    command = f"schedule layer.mlir {how.removeprefix('-p auto-schedule')}"
    assert cli(f"{command} -o script.mlir")[:2] == (0, "")
    assert "vectorize" in Path("script.mlir").read_text()
    assert cli("opt layer.mlir --schedule script.mlir") == cli(f"opt layer.mlir {how}")


def test_check_takes_a_python_schedule(cli):
    Path("mine.py").write_text("def schedule(s): s.tile_using_for(s.match('linalg.matmul'), [32])")
    assert cli("check layer.mlir --schedule mine.py")[0] == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def schedule(s):\n  s.tile(1)", "mine.py:2:3: error: AttributeError: 'Schedule' has no"),
        ("def schedule(s):\n  s.choose('x', [])", "mine.py:2:3: error: ValueError: the choice"),
        ("def schedule(s): s.payload.ops.first.detach()", "changed outside this schedule"),
        ("import no_such_module", "mine.py:1:1: error: ModuleNotFoundError"),
        ("\ndef schedule(s)", "mine.py:2:16: error: SyntaxError"),
        ("schedule = 1", "error: expected the file to define a function `schedule`"),
        (None, "error: cannot read 'mine.py'"),
    ],
)
def test_a_mistake_is_an_error_at_its_line(cli, text, message):
    if text:
        Path("mine.py").write_text(text)
    status, out, err = cli("schedule layer.mlir --schedule mine.py")
    assert (status, out) == (1, "") and message in err and "Traceback" not in err


def test_a_pass_option_never_runs_python(cli):
    Path("mine.py").write_text("open('ran', 'w')")
    assert cli("opt layer.mlir -p transform-interpreter{schedule=mine.py}")[0] == 1
    assert not Path("ran").exists()


def test_the_schedule_does_not_replace_its_inputs(cli):
    for output in ("layer.mlir", "tiles.py"):
        assert "it is an input" in cli(f"schedule layer.mlir --schedule tiles.py -o {output}")[2]
