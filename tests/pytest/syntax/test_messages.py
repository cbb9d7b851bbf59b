"""A file that cannot be read gets a message that names the cause."""

import pytest

import xdsl_ext
from xdsl_ext.cli import main


def refusal(text, allow_unregistered=False):
    with pytest.raises(xdsl_ext.DiagnosticError) as raised:
        xdsl_ext.parse(text, allow_unregistered)
    return raised.value.diagnostic


def affine_sum(terms):
    return f"affine_map<(i, j) -> ({' + '.join(['i', 'j * 2'] * (terms // 2))})>"


WIDE = "is not supported: an element of a dense constant"
MESSAGES = {
    "arith.adf": "did you mean 'arith.addf'?",
    '"linlag.matmul"()': "did you mean 'linalg.matmul'?",
    "transform.tile_using_for": "did you mean 'transform.structured.tile_using_for'?",
    "transform.structured.tile_using_fro": "did you mean 'transform.structured.tile_using_for'?",
    "addf": "did you mean 'arith.addf'?",
    "linalg.winograd_input_transform": "MLIR has this op, but it is not supported here",
    "spirv.IAdd": "MLIR has this dialect",
    "#a = #sparse_tensor.encoding<>": "MLIR has this dialect",
    "#a = #arith.fastmat<none>": "did you mean 'arith.fastmath'?",
    "!a = !transform.anyop": "did you mean 'transform.any_op'?",
    "#a = dense<1.0> : tensor<2xf80>": f"f80 {WIDE}",
    "#a = dense<[1, 2]> : tensor<2xi128>": f"i128 {WIDE}",
    "#a = array<f128: 1.0>": f"f128 {WIDE}",
    "#a = 0x7FFF : f80": f"f80 {WIDE}",
    "cf.switch %y : f32, [default: ^a]": "f32; expected IndexType or IntegerType",
    "cf.switch %y : tensor<f32>, [default: ^a, 1: ^a]": "expected the flag type to be IntegerType or IndexType",
    '"arith.constant"() <{value = sparse<[[0]], [1]> : tensor<2xi64>}> : () -> i64': "'arith.constant' op",
    "!a = !transform.param": "expected",
    "#a = " + affine_sum(2000): "more than the limit of 300 terms",
}


@pytest.mark.parametrize("text", MESSAGES, ids=lambda text: text[:30])
def test_message(text):
    assert MESSAGES[text].lower() in refusal(text).message.lower()
    assert "Error" not in refusal(text).message


def test_a_name_like_no_other_gets_no_hint():
    assert refusal("zebra.quokka", True).message == "custom op 'zebra.quokka' is unknown"


def test_the_longest_affine_sum_prints():
    assert (
        str(xdsl_ext.parse(f"module attributes {{a.b = {affine_sum(300)}}} {{}}")).count("+") == 299
    )


NESTED = """\
func.func @f(%c: i1, %n: index) {
  scf.for %i = %n to %n step %n {
    scf.if %c {
      %a = arith.andi %c, %c : i1  // }
    } else {
      cf.assert %c, "}"
    }
  }
  return
}
func.func @g(%c: i1) {
  return
}
""".splitlines()


@pytest.mark.parametrize(("closing", "opening"), [(5, 3), (7, 5), (8, 2), (10, 1), (13, 11)])
def test_a_missing_brace_points_at_the_one_that_was_opened(closing, opening):
    lines = [line.replace("}", "") if n == closing else line for n, line in enumerate(NESTED, 1)]
    found = refusal("\n".join(lines))
    (pointer,) = found.notes or [found]
    assert "'}'" in pointer.message
    assert (pointer.location.line.data, pointer.location.column.data) == (
        opening,
        len(NESTED[opening - 1]),
    )


def test_bytecode(tmp_path, capsys):
    (path := tmp_path / "f.mlirbc").write_bytes(b"ML\xefR\rMLIR22\x00")
    assert main(["opt", str(path)]) == 1
    assert "f.mlirbc': it is MLIR bytecode; `mlir-opt" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ("canonicalise", "did you mean 'canonicalize'"),
        ("sparsification", "MLIR has this pass"),
        ("builtin.module(cse)", "a flat list"),
        ("--cse", "did you mean 'cse'"),
    ],
)
def test_unknown_pass(pipeline, message):
    with pytest.raises(xdsl_ext.DiagnosticError, match=message):
        xdsl_ext.run_passes(xdsl_ext.parse(""), pipeline)


@pytest.mark.parametrize("engine", ["numpy", "native"])
def test_a_rank_that_numpy_lacks(engine):
    vector = f"vector<{'1x' * 65}f32>"
    module = xdsl_ext.parse(f"""func.func @f(%x: f32) {{
      %v = vector.broadcast %x : f32 to {vector}
      vector.print %v : {vector}
      return
    }}""")
    with pytest.raises(xdsl_ext.DiagnosticError, match=r":\d+: error: .*65 dimensions"):
        xdsl_ext.function(module, "f", engine=engine)(1.0)
