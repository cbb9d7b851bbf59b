"""
Short schedules for tests. `// error: TEXT`, `// remark: TEXT` and `// note: TEXT` state what is
reported on a line; several are separated by `|`. Notes are compared only if some are stated.
"""

import re
import subprocess

import xdsl_ext
from xdsl_ext.diagnostics import DiagnosticError, handled_by

ALIASES = """\
!op = !transform.any_op
!value = !transform.any_value
!param = !transform.any_param
!i64 = !transform.param<i64>
"""

PAYLOAD = """
func.func @f(%x: i32, %y: i32) -> i32 {
  %sum = arith.addi %x, %y : i32
  %square = arith.muli %sum, %sum : i32
  %cube = arith.muli %square, %sum : i32
  return %cube : i32
}
"""

SHORTHANDS = {
    r"FIND ([\w.]+) in (%\w+)": r'transform.structured.match ops{["\1"]} in \2 : (!op) -> !op',
    r"FIND ([\w.]+)": r'transform.structured.match ops{["\1"]} in %root : (!op) -> !op',
    r"TAGGED (\w+)": r"transform.structured.match attributes {\1} in %root : (!op) -> !op",
    r"COUNT (%[\w#]+)(?: : (!\w+))?": lambda m: (
        f"%n{m.start()} = transform.num_associations {m[1]} : ({m[2] or '!op'}) -> !i64 "
        f"transform.debug.emit_param_as_remark %n{m.start()} : !i64"
    ),
    r"SHOW (%[\w#]+)(?: : (!\w+))?": lambda m: (
        f'transform.debug.emit_remark_at {m[1]}, "shown" : {m[2] or "!op"}'
    ),
    r"CONSUME (%[\w#]+)(?: : (!\w+))?": lambda m: (
        f"transform.test_consume_operand {m[1]} : {m[2] or '!op'}"
    ),
    r"FAIL (%\w+)": r"transform.match.operation_empty \1 : !op",
}


def expand(text):
    for shorthand, meaning in SHORTHANDS.items():
        text = re.sub(shorthand, meaning, text)
    return ALIASES + text


def schedule(body, payload=PAYLOAD, sequences="", arguments=""):
    """A module with a payload and an entry point whose first argument is `%root`."""
    return expand(f"""{payload}
module attributes {{transform.with_named_sequence}} {{
{sequences}
transform.named_sequence @__transform_main(%root: !op{arguments}) {{
{body}
transform.yield
}}
}}""")


def stated(text):
    for number, line in enumerate(text.split("\n"), 1):
        for claim in line.partition("// ")[2].split(" | "):
            if found := re.fullmatch(r"(error|remark|note): (.*)", claim):
                yield number, found[1], found[2]


def _reported(output):
    found = re.findall(r"^\S+?:(\d+):\d+: (error|remark|note): (.*)", output, re.M)
    return [(int(line), severity, message) for line, severity, message in found]


def _pipeline(text, options):
    return f"transform-interpreter{{{options}}}" if "@__transform_main" in text else ""


def expect(text, options=""):
    """Check what we report on `text`; return the module."""
    diagnostics, module = [], None
    try:
        with handled_by(diagnostics.append):
            module = xdsl_ext.parse(text, allow_unregistered=True)
            xdsl_ext.run_passes(module, _pipeline(text, options))
    except DiagnosticError as failure:
        diagnostics.append(failure.diagnostic)
    _compare(text, _reported("\n".join(map(str, diagnostics))))
    return module


def expect_of_mlir(text, options=""):
    argv = ["mlir-opt-22", "--allow-unregistered-dialect", "--mlir-print-op-on-diagnostic=false"]
    argv.append(f"--pass-pipeline=builtin.module({_pipeline(text, options)})")
    done = subprocess.run(argv, input=text, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    _compare(text, _reported(done.stderr))


def _compare(text, reported):
    claims = list(stated(text))
    with_notes = any(severity == "note" for _, severity, _ in claims)

    def agree(claim, report):
        return claim[:2] == report[:2] and claim[2] in report[2]

    missing = [c for c in claims if not any(agree(c, r) for r in reported)]
    compared = [r for r in reported if with_notes or r[1] != "note"]
    unexpected = [r for r in compared if not any(agree(c, r) for c in claims)]
    assert not missing and not unexpected, f"missing {missing}, unexpected {unexpected}"


def payload_of(module):
    return "\n".join(str(op) for op in module.ops if op.name != "builtin.module")
