"""The steps of a schedule, on the terminal, on a page and in a notebook."""

import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

import xdsl_ext
from xdsl_ext.cli import main
from xdsl_ext.schedule.eager import apply_schedule
from xdsl_ext.schedule.state import observing
from xdsl_ext.viewing.loops import View
from xdsl_ext.viewing.steps import Record
from xdsl_ext.viewing.tiles import tiling_of

DOCS = Path(__file__).parents[3] / "docs"
WHOLE = (DOCS / "examples/dense_relu.mlir").read_text().replace("512", "20")
WHOLE = WHOLE.replace("[128, 128]", "[10, 10]").replace("0, 256]", "0, 8]")
LAYER = WHOLE.partition("\nmodule")[0]
PYTHON = """def schedule(s):
    # Rows <b>first</b>.
    tiled, *_ = s.tile_using_for(s.match("linalg.matmul"), [8, 10], interchange=[1, 0])
    print("noise")
    with s.attempt():
        s.tile_using_forall(tiled, [0, 0, 2])
    s.generalize(tiled)
"""


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in {"whole.mlir": WHOLE, "layer.mlir": LAYER, "mine.py": PYTHON}.items():
        Path(name).write_text(text)
    return lambda command: (main(command.split()), *capsys.readouterr())


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self._open = [], {}, None
        self.feed(html)
        self.sections = re.findall("<section.*?</section>", html, re.S)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self._open = tag

    def handle_data(self, data):
        self.texts.setdefault(self._open, []).append(data)

    def handle_endtag(self, tag):
        self._open = None


def test_ir_after_each_step_stays_off_the_standard_output(cli):
    Path("whole.mlir").write_text(
        WHOLE.replace("    transform.yield", "transform.print transform.yield")
    )
    _, plain, _ = cli("opt whole.mlir -p transform-interpreter,cse")
    status, out, err = cli("opt --print-ir-after-step whole.mlir -p transform-interpreter,cse")
    assert (status, out) == (0, plain) and xdsl_ext.parse(out)
    steps = err.partition("[[[ IR printer")[0].split("// ----- after ")[1:]
    assert steps[0].startswith("transform.structured.tile_using_forall at whole.mlir:38\n")
    assert len(steps) == 5 and all(xdsl_ext.parse(step.partition("\n")[2]) for step in steps)
    assert "// ----- after pass cse" in err


def test_a_diff_of_the_loop_view(cli):
    _, out, err = cli("opt layer.mlir --schedule mine.py --loops --diff")
    assert out.startswith("func @entry(") and "noise" not in out
    assert "after transform.structured.tile_using_for at mine.py:3\n" in err
    assert "\n+  for i in 0..20 step 10:\n" in err and "\n-  z += matmul(x, w)" in err


def test_a_page_of_a_python_schedule(cli):
    assert cli("explain layer.mlir --schedule mine.py -o steps.html")[0] == 0
    page = Page(Path("steps.html").read_text())
    titles = ["As written", "1. structured.tile_using_for", "Refused", "2. structured.generalize"]
    assert page.texts["h2"] == [*titles, "Result"]
    assert page.texts["p"][0] == "Rows <b>first</b>."
    assert PYTHON.splitlines()[2].strip() in page.texts["pre"]
    assert "mine.py:6" in page.sections[2] and "reduction" in page.sections[2]
    # Three rows of two tiles, which go down the columns.
    assert page.texts["text"] == [*"142536", "d1: 20", "d0: 20"]
    assert "cuts d0 into 3 tiles of 8 (the last of 4)" in page.sections[1]
    assert not {"script", "link", "img"} & {*page.tags}


def test_a_page_of_the_files_own_schedule_with_times(cli):
    assert cli("explain whole.mlir -o steps.html --time --engine numpy")[0] == 0
    page = Page(Path("steps.html").read_text())
    assert len(page.sections) == 7 and all('class="time"><b>' in each for each in page.sections)
    assert page.sections[1].count('<rect class="parallel"') == 4
    assert "Tile the last op." in page.sections[1] and "<ins>" in page.sections[1]


def test_the_automatic_schedule_is_shown_by_its_script(cli):
    assert cli("explain layer.mlir -o steps.html")[0] == 0
    assert "&lt;schedule&gt;:" in (html := Path("steps.html").read_text())
    assert ".py" not in html and "<svg" in html


@pytest.mark.parametrize("schedule", ["whole.mlir", "mine.py"])
def test_a_step_that_fails_ends_the_page(cli, schedule):
    Path("whole.mlir").write_text(WHOLE.replace("using_for %", "using_forall %"))
    Path("mine.py").write_text(PYTHON.replace("with s.attempt()", "if True"))
    status, _, err = cli(f"explain layer.mlir --schedule {schedule} -o steps.html")
    page = Page(Path("steps.html").read_text())
    assert status == 1 and "reduction" in err
    assert page.texts["h2"].count("Refused") == 1 and "reduction" in page.sections[-2]


def test_text_from_the_ir_stays_text(cli):
    evil = "<script>alert(1)</script>"
    text = WHOLE.replace("@entry", f'@"{evil}"').replace("Tile the last", evil)
    text = text.replace("  return", f'"my.{evil}"() : () -> ()\n return')
    Path(name := "<script>.mlir").write_text(text)
    assert cli(f"explain {name} -o steps.html --allow-unregistered-dialect")[0] == 0
    s = xdsl_ext.Schedule(xdsl_ext.parse(text, True))
    s.comment(evil)
    s.tile_using_for(s.match("linalg.matmul"), [4])
    report = xdsl_ext.check(s.original, against=s.payload)
    for html in (
        Path("steps.html").read_text(),
        *(x._repr_html_() for x in (s, s.payload, report)),
    ):
        assert "script" not in Page(html).tags and "&lt;script&gt;" in html


def test_a_notebook_shows_the_last_steps_and_changes_nothing():
    s = xdsl_ext.Schedule(xdsl_ext.parse(LAYER))
    for number in range(27):
        s.annotate(s.root, f"mark{number}")
    s.tile_using_for(s.match("linalg.matmul"), [4])
    text, titles = str(s.payload), Page(s._repr_html_()).texts["h2"]
    assert (titles[0], titles[-2]) == ("After 3 steps", "28. structured.tile_using_for")
    assert str(s.payload) == text
    s.undo(28)
    assert Page(s._repr_html_()).texts["h2"] == ["As written"]


def tiles(step, text):
    record = Record(module := xdsl_ext.parse(text))
    with observing(record.changed):
        apply_schedule(module, step)
    axes = (axis for axis in record.steps[-1].tilings[0].axes if axis.loop)
    return [(axis.trips, [tile[1:3] for tile in axis.tiles]) for axis in axes]


@pytest.mark.parametrize(
    ("size", "expected"),
    [("?", (None, [(8 * n, 10) for n in range(6)])), ("20", (3, [(0, 10), (8, 10), (16, 6)]))],
)
def test_the_tiles_of_a_fused_producer_overlap(size, expected):
    def fuse(s):
        _, loop = s.tile_using_for(s.match("linalg.conv_1d"), [8])
        s.fuse_into_containing_op(s.match("linalg.exp"), loop)

    text = f"""!in = tensor<{size.replace("20", "22")}xf32>  !out = tensor<{size}xf32>
    func.func @f(%x: !in, %k: tensor<3xf32>, %y: !out) -> !out {{
      %e = linalg.exp ins(%x : !in) outs(%x : !in) -> !in
      %r = linalg.conv_1d ins(%e, %k : !in, tensor<3xf32>) outs(%y : !out) -> !out
      return %r : !out
    }}"""
    assert tiles(fuse, text) == [expected]


def test_the_tiles_of_a_loop_nest():
    module = xdsl_ext.parse("""func.func @f(%m: memref<20xf32>, %x: f32) {
      affine.for %t = 0 to 20 step 8 {
        affine.for %i = affine_map<(t) -> (t)>(%t) to min affine_map<(t) -> (t + 8, 20)>(%t) {
          affine.store %x, %m[%i] : memref<20xf32>
        }
      }
      return
    }""")
    inner = [op for op in module.walk() if op.name == "affine.for"][-1]
    (axis,) = tiling_of(inner, View(module).spelling, None).axes
    assert [tile[1:3] for tile in axis.tiles] == [(0, 8), (8, 8), (16, 4)]


def test_a_report_in_a_notebook():
    tutorial = DOCS / "tutorial"
    good, bad = (
        xdsl_ext.parse((tutorial / f"jacobi{x}.mlir").read_text()) for x in ("", "_miscompiled")
    )
    assert '<section class="differ">' in xdsl_ext.check(good, against=bad)._repr_html_()
    assert '<section class="agree">' in xdsl_ext.check(good, "cse")._repr_html_()
