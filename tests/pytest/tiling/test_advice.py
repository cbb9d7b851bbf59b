"""A producer that its container does not use is refused with the likely mistake."""

import pytest

import xdsl_ext
from tests.pytest.transform.schedules import schedule

PAYLOAD = """!t = tensor<8xf32>
func.func @f(%a: !t) -> (!t, !t) {
  %b = linalg.abs ins(%a : !t) outs(%a : !t) -> !t
  %c = linalg.exp ins(%b : !t) outs(%a : !t) -> !t
  %d = linalg.tanh ins(%c : !t) outs(%a : !t) -> !t
  %e = linalg.ceil ins(%a : !t) outs(%a : !t) -> !t
  return %d, %e : !t, !t
}"""


@pytest.mark.parametrize(
    ("handles", "advice"),
    [
        ("%loop into %exp", "the first handle holds the 'scf.forall' and the second this 'linalg.exp'; swap"),
        ("%exp into %tile", "the second handle holds this 'linalg.tanh', .* give the 'scf.forall' around it"),
        ("%abs into %loop", "first fuse the 'linalg.exp' that stands between them"),
        ("%abs into %exp", "tile it first"),
        ("%ceil into %loop", "nothing inside this 'scf.forall' uses the 'linalg.ceil', which feeds only 'func.return'"),
    ],
)  # fmt: skip
def test_advice(handles, advice):
    body = "".join(f"%{name} = FIND linalg.{name}\n" for name in ("abs", "exp", "tanh", "ceil"))
    body += f"""
      %tile, %loop = transform.structured.tile_using_forall %tanh tile_sizes [2] : (!op) -> (!op, !op)
      transform.structured.fuse_into_containing_op {handles} : (!op, !op) -> (!op, !op)"""
    with pytest.raises(xdsl_ext.DiagnosticError, match=f"(?s)next producer.*note: .*{advice}"):
        xdsl_ext.run_passes(xdsl_ext.parse(schedule(body, PAYLOAD)), "transform-interpreter")
