"""The manual's commands print what it shows. They run on whatever installation is on the PATH."""

import doctest
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


SESSIONS = "".join(blocks("tutorial.md", "console"))
COMMANDS = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", SESSIONS, re.M)


@pytest.mark.parametrize(("command", "shown"), COMMANDS, ids=[command for command, _ in COMMANDS])
def test_tutorial(command, shown, tmp_path):
    docs = shutil.copytree(ROOT / "docs", tmp_path / "docs")
    printed = subprocess.check_output(
        command, shell=True, cwd=docs, stderr=subprocess.STDOUT, text=True
    )
    assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


def test_the_stencil_page(tmp_path):
    examples = shutil.copytree(ROOT / "docs/examples", tmp_path / "examples")
    assert blocks("affine-loops.md", "python") == [(examples / "heat_tiles.py").read_text()]
    for session in blocks("affine-loops.md", "console"):
        command, shown = session.removeprefix("$ ").split("\n", 1)
        printed = subprocess.check_output(
            command, shell=True, cwd=examples, stderr=subprocess.STDOUT, text=True
        )
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


def test_python_example(tmp_path):
    subprocess.run(["python", "-c", blocks("python.md", "python")[0]], cwd=tmp_path, check=True)


def test_schedule_example():
    example = blocks("python-schedules.md", "python")[0]
    subprocess.run(["python", "-c", example], cwd=ROOT / "docs/examples", check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}
