"""The page on extending says what is true. `.ci/run` installs its package for real."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import xdsl_ext
from xdsl_ext import extend
from xdsl_ext.dialects.transform.base import OPS

DOCS = Path(__file__).parents[3] / "docs"
PACKAGE = DOCS / "examples" / "scan"
PAGE, _, TRANSFORM_OPS = (DOCS / "extending.md").read_text().partition("## Adding a transform op")


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def run_installed(directory, pyproject, command, *paths, **options):
    """Run a command as if a package with these entry points were installed."""
    groups = tomllib.loads(pyproject)["project"]["entry-points"]
    lines = [f"[{g}]\n{name} = {value}\n" for g in groups for name, value in groups[g].items()]
    (metadata := directory / "example-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: example\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("".join(lines))
    path = os.pathsep.join(map(str, [directory, *paths, DOCS.parent]))
    environment = os.environ | {"PYTHONPATH": path}
    return subprocess.check_output(command, env=environment, text=True, **options)


def test_the_page_quotes_the_package_and_names_all_that_is_public():
    files = [PACKAGE / "pyproject.toml", *PACKAGE.glob("*.mlir"), *PACKAGE.glob("**/*.py")]
    source = "".join(file.read_text() for file in files)
    quoted = blocks(PAGE.partition("## Reference")[0], "(?:python|toml|mlir)")
    assert quoted and [block for block in quoted if block not in source] == []
    assert [name for name in extend.__all__ if not re.search(rf"`@?{name}\b", PAGE)] == []


def test_the_package(tmp_path):
    command = [sys.executable, "-P", PACKAGE / "demo.py"]
    run_installed(tmp_path, (PACKAGE / "pyproject.toml").read_text(), command, PACKAGE)


def test_the_example_of_an_interpreter():
    pages = [blocks((DOCS / page).read_text(), "python") for page in ("python.md", "execution.md")]
    exec(pages[0][0] + next(block for block in pages[1] if "NumPyFunctions" in block), {})


def test_a_transform_op_from_another_package(tmp_path):
    (code,), (pyproject,), (text,) = (blocks(TRANSFORM_OPS, x) for x in ("python", "toml", "mlir"))
    (tmp_path / "shifts.py").write_text(code)
    command = [Path(sys.executable).with_name("xdsl-opt"), "-p", "transform-interpreter"]
    printed = run_installed(tmp_path, pyproject, command, input=text)
    payload = printed.partition("builtin.module attributes")[0] + "}"
    assert "arith.shrui" in payload and "arith.divui" not in payload
    assert xdsl_ext.function(xdsl_ext.parse(payload), "eighth")(100) == 12


def test_a_notebook_cell_may_run_twice():
    (cell,), (text,) = blocks(TRANSFORM_OPS, "python"), blocks(TRANSFORM_OPS, "mlir")
    notebook = {"__name__": "__main__"}
    rule = cell[cell.index("@rule_per_target") :]
    try:
        for code, op in [
            (cell, "shrui"),
            (cell.replace("ShRUI", "ShRSI"), "shrsi"),
            (rule, "shrui"),
        ]:
            exec(code, notebook)
            xdsl_ext.run_passes(module := xdsl_ext.parse(text), "transform-interpreter")
            assert f"arith.{op}" in str(module)
    finally:
        OPS.pop("transform.shifts.divide", None)
