"""The loop view says what the payload does, briefly."""

from pathlib import Path
from textwrap import dedent

import pytest

import xdsl_ext
from xdsl_ext.viewing.loops import loop_view

ROOT = Path(__file__).parents[3]


def view(text, pipeline=""):
    module = xdsl_ext.parse(text, True)
    xdsl_ext.run_passes(module, pipeline)
    return loop_view(module)


def body(arguments, ops, results=""):
    lines = view(f"func.func @f({arguments}) {results} {{ {ops} }}").splitlines()
    return dedent("\n".join(lines[1:])).splitlines()


def test_a_tiled_layer():
    text = (ROOT / "docs/examples/dense_relu.mlir").read_text()
    shown = view(text, "transform-interpreter")
    assert len(shown.splitlines()) == 9
    assert shown in (ROOT / "docs/viewing.md").read_text()


def test_vectors_that_a_loop_carries():
    lines = body(
        "%m: memref<8x16xf32>, %n: index",
        """%c0 = arith.constant 0 : index
        %c2 = arith.constant 2 : index
        %zero = arith.constant dense<0.0> : vector<16xf32>
        %sum = scf.for %i = %c0 to %n step %c2 iter_args(%acc = %zero) -> vector<16xf32> {
          %row = vector.load %m[%i, %c0] : memref<8x16xf32>, vector<16xf32>
          %next = arith.addf %acc, %row : vector<16xf32>
          scf.yield %next : vector<16xf32>
        }
        vector.store %sum, %m[%c0, %c0] : memref<8x16xf32>, vector<16xf32>
        return""",
    )
    assert lines == [
        "sum = 0.0  # vector 16",
        "for i in 0..n step 2:",
        "  sum = sum + m[i, :]  # vector 16",
        "m[0, :] = sum  # vector 16",
    ]


def test_a_load_does_not_pass_a_store():
    lines = body(
        "%m: memref<9xf32>",
        """affine.for %i = 0 to 8 {
          %a = affine.load %m[%i] : memref<9xf32>
          %b = affine.load %m[%i + 1] : memref<9xf32>
          affine.store %b, %m[%i] : memref<9xf32>
          %d = arith.subf %a, %b : f32
          %e = arith.subf %b, %d : f32
          affine.store %e, %m[%i + 1] : memref<9xf32>
        }
        return""",
    )
    assert lines[1:] == ["  a = m[i]", "  b = m[i + 1]", "  m[i] = b", "  m[i + 1] = b - (a - b)"]


def test_a_tensor_that_is_still_needed_keeps_its_name():
    lines = body(
        "%x: f32",
        """%e = tensor.empty() : tensor<4xf32>
        %a = linalg.fill ins(%x : f32) outs(%e : tensor<4xf32>) -> tensor<4xf32>
        %half = tensor.extract_slice %a[2] [2] [1] : tensor<4xf32> to tensor<2xf32>
        %b = linalg.exp ins(%a : tensor<4xf32>) outs(%a : tensor<4xf32>) -> tensor<4xf32>
        %c = linalg.abs ins(%b : tensor<4xf32>) outs(%b : tensor<4xf32>) -> tensor<4xf32>
        return %half, %c : tensor<2xf32>, tensor<4xf32>""",
        "-> (tensor<2xf32>, tensor<4xf32>)",
    )
    assert lines == [
        "a: 4xf32 = fill(x)  # 4",
        "b: 4xf32 = exp(a)  # 4",
        "b = abs(b)  # 4",
        "return a[2:+2], b",
    ]


def test_values_that_swap_are_assigned_at_once():
    lines = body(
        "%x: i32, %y: i32",
        """%r:2 = affine.for %i = 0 to 3 iter_args(%a = %x, %b = %y) -> (i32, i32) {
          %s = arith.addi %a, %b : i32
          affine.yield %b, %s : i32, i32
        }
        return %r#0 : i32""",
        "-> i32",
    )
    assert lines[3] in ("  a, b = b, a + b", "  r, r2 = r2, r + r2")


def test_an_affine_guard():
    lines = body(
        "%m: memref<9xf32>, %x: f32, %n: index",
        """affine.for %i = 0 to 9 {
          affine.if affine_set<(i)[n] : (i - n - 2 >= 0, 7 - i >= 0, i mod 2 == 0)>(%i)[%n] {
            affine.store %x, %m[%i] : memref<9xf32>
          }
        }
        return""",
    )
    assert lines[1] == "  if i >= n + 2 and 7 >= i and i % 2 == 0:"


def test_other_regions_and_blocks():
    lines = body(
        "%c: i1, %x: i32",
        """%r = scf.if %c -> i32 { scf.yield %x : i32 } else {
          %y = "my.op"(%x) ({ ^bb0(%in: i32): "my.end"(%in) : (i32) -> () }) : (i32) -> i32
          scf.yield %y : i32
        }
        cf.br ^next(%r : i32)
        ^next(%z: i32):
        return %z : i32""",
        "-> i32",
    )
    assert [line.strip() for line in lines] == [
        "r = if c:",
        "yield x",
        "else:",
        "y = my.op(x) with in:",
        "my.end(in)",
        "yield y",
        "br(r) to block 1",
        "block 1(z):",
        "return z",
    ]


@pytest.mark.parametrize("kind", ["affine", "buffer", "linalg"])
def test_any_payload_has_a_view_that_leaves_it_alone(kind):
    for path in (ROOT / "tests/traps").glob(f"{kind}-*"):
        text = str(module := xdsl_ext.parse(path.read_text(), True))
        assert 0 < len(loop_view(module).splitlines()) < len(text.splitlines())
        assert str(module) == text
