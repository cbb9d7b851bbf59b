"""`--schedule`, `--engine` and `xdsl-ext bench`."""

import json

import pytest

from xdsl_ext.cli import main

PROGRAM = """func.func @f(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = linalg.add ins(%x, %x : tensor<8xf32>, tensor<8xf32>) outs(%x : tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}"""


def schedule(sizes):
    return f"""module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%root: !transform.any_op) {{
    %op = transform.structured.match ops{{["linalg.add"]}} in %root : (!transform.any_op) -> !transform.any_op
    %r:{len(sizes) + 1} = transform.structured.tile_using_for %op tile_sizes {sizes} : (!transform.any_op) -> ({", ".join(["!transform.any_op"] * (len(sizes) + 1))})
    transform.yield
  }}
}}"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.mlir").write_text(PROGRAM + schedule([2]))
    (tmp_path / 'by "4", {x}.mlir').write_bytes(
        b"\xef\xbb\xbf" + schedule([4]).replace("\n", "\r\n").encode()
    )
    (tmp_path / "refused.mlir").write_text(schedule([4, 4]))
    return tmp_path


@pytest.mark.parametrize("passes", [[], ["-p", "cse"], ["-p", "cse,transform-interpreter"]])
def test_a_schedule_takes_the_place_of_the_files_own(capsys, passes):
    assert main(["opt", "f.mlir", "--schedule", 'by "4", {x}.mlir', *passes]) == 0
    printed = capsys.readouterr().out
    assert printed.count("scf.for") == 1 and "tensor<4xf32>" in printed


@pytest.mark.parametrize("command", ["opt", "run"])
def test_the_output_cannot_replace_the_schedule(folder, command):
    assert main([command, "f.mlir", "--schedule", "refused.mlir", "-o", "refused.mlir"]) == 1
    assert (folder / "refused.mlir").read_text() == schedule([4, 4])


def test_run_and_check_take_a_schedule(capsys):
    assert main(["check", "f.mlir", "--schedule", 'by "4", {x}.mlir']) == 0
    assert main(["check", "f.mlir", "--schedule", "refused.mlir"]) == 2
    assert "refused.mlir:4:" in capsys.readouterr().out
    assert main(["run", "f.mlir"]) == 0
    expected = capsys.readouterr().out
    assert (
        main(
            [
                "run",
                "f.mlir",
                "--schedule",
                'by "4", {x}.mlir',
                "--engine",
                "native",
                "--threads",
                "2",
            ]
        )
        == 0
    )
    assert capsys.readouterr().out == expected


def test_bench_gives_a_row_for_each_variant(capsys):
    schedules = ['by "4", {x}.mlir', "refused.mlir"]
    assert main(["bench", "f.mlir", "--schedule", *schedules, "--json", "--seconds", "0"]) == 1
    rows = json.loads(capsys.readouterr().out)
    assert [(row["variant"], row["agrees"]) for row in rows] == [
        ("as written", True),
        *zip(schedules, [True, None]),
    ]
    assert rows[0]["speedup"] == 1 and 0 < rows[1]["best"] <= rows[1]["median"]
    assert "refused.mlir:4:" in rows[2]["problem"]


def test_bench_takes_the_files_own_schedule(capsys):
    assert main(["bench", "f.mlir", "--seconds", "0"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == [
        "variant",
        "as",
        "scheduled",
    ]


def test_no_threads_is_refused(capsys):
    assert main(["run", "f.mlir", "--engine", "native", "--threads", "0"]) == 1
    assert "number of threads" in capsys.readouterr().err
