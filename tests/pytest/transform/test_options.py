"""The options of `transform-interpreter`, and libraries of sequences."""

import pytest

import xdsl_ext
from tests.pytest.transform.schedules import PAYLOAD, expand, expect, schedule


def test_entry_point(check):
    other = """transform.named_sequence @other(%root: !op) {
      transform.test_transform_op "other" // remark: "other"
      transform.yield
    }"""
    check(schedule("FAIL %root", sequences=other), "entry-point=other")


def test_payload_root_tag(check):
    payload = 'func.func private @g() attributes {transform.target_tag = "here"} // remark: shown'
    check(schedule("SHOW %root", PAYLOAD + payload), "debug-payload-root-tag=here")


def test_trailing_arguments():
    body = """COUNT %ops // remark: 2 : i64
    COUNT %values : !value // remark: 1 : i64
    transform.debug.emit_param_as_remark %sizes : !i64 // remark: 4 : i64, -8 : i64"""
    text = schedule(body, arguments=", %ops: !op, %values: !value, %sizes: !i64")
    expect(text, 'debug-bind-trailing-args="arith.muli","^arith.addi","#4;-8"')


def run(text, options):
    module = xdsl_ext.parse(text)
    xdsl_ext.run_passes(module, f"transform-interpreter{{{options}}}")
    return str(module)


TAGGED = 'func.func private @{}() attributes {{transform.target_tag = "twice"}}\n'


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("entry-point=missing", "could not find a nested named sequence with name: missing"),
        ("debug-payload-root-tag=missing", 'the operation with transform.target_tag="missing"'),
        ("debug-payload-root-tag=twice", "repeated operation with the target tag 'twice'"),
        ("", "expects 1 extra value bindings, but 0 were provided"),
        ('debug-bind-trailing-args="#1"', "wrong kind of value provided"),
        ('debug-bind-trailing-args="#one"', "couldn't parse"),
        ('transform-library-paths="missing.mlir"', "cannot read 'missing.mlir'"),
    ],
)
def test_bad_options(options, message):
    text = schedule("", TAGGED.format("a") + TAGGED.format("b"), arguments=", %more: !op")
    with pytest.raises(xdsl_ext.DiagnosticError, match=message):
        run(text, options)


def library(path, sequences):
    path.write_text(expand(f"module attributes {{transform.with_named_sequence}} {{{sequences}}}"))
    return f'transform-library-paths="{path}"'


MARK = """transform.named_sequence @mark(%root: !op {transform.readonly}) {
  transform.annotate %root "marked" : !op
  transform.yield
}"""
DECLARED = "transform.named_sequence private @mark(!op {transform.readonly})"
INCLUDE = "transform.include @mark failures(propagate) (%root) : (!op) -> ()"


def test_a_schedule_in_another_file(tmp_path):
    printed = run(PAYLOAD, library(tmp_path / "a.mlir", MARK) + " entry-point=mark")
    assert "{marked}" in printed and "transform." not in printed


def test_a_library_defines_what_the_schedule_declares(tmp_path):
    text = schedule(INCLUDE, sequences=DECLARED)
    assert "{marked}" in run(text, library(tmp_path / "a.mlir", MARK))


def test_the_files_of_a_directory_call_each_other_and_the_schedule(tmp_path):
    outer = f"transform.named_sequence @outer(%root: !op {{transform.readonly}}) {{ {INCLUDE} transform.yield }}"
    library(tmp_path / "a.mlir", DECLARED + outer)
    options = f'transform-library-paths="{tmp_path}"'
    declared = DECLARED.replace("mark", "outer")
    text = schedule(INCLUDE.replace("mark", "outer"), sequences=declared + MARK)
    assert "{marked}" in run(text, options)
    library(tmp_path / "b.mlir", MARK)
    assert "{marked}" in run(PAYLOAD, options + " entry-point=outer")
    with pytest.raises(xdsl_ext.DiagnosticError, match="doubly defined symbol @mark"):
        run(text, options)


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        (MARK.replace("readonly", "consumed"), "mismatching consumption annotations"),
        (MARK.replace("})", "}, %more: !op)"), "a mismatching signature"),
    ],
)
def test_a_definition_must_agree_with_its_declaration(tmp_path, definition, message):
    text = schedule(INCLUDE, sequences=f"{DECLARED} // error: {message}")
    expect(text, library(tmp_path / "a.mlir", definition))
