"""Effects and aliasing, asked of one function by the names of its values."""

import pytest

import xdsl_ext
from xdsl_ext.analysis.aliasing import conflict, may_alias
from xdsl_ext.analysis.effects import WRITE, effects, is_dead, is_pure

MODULE = xdsl_ext.parse(
    """
!m = memref<4xf32>
memref.global @g : !m = uninitialized
memref.global @h : !m = uninitialized
func.func private @external()
func.func private @keep(!m)
func.func @f(%arg: !m, %other: !m, %marked: !m {llvm.noalias}, %c: i1, %x: f32, %t: tensor<4xf32>) -> !m {
  %local = memref.alloc() : !m
  %kept = memref.alloc() : !m
  %choice = memref.alloc() : !m
  %view = memref.cast %local : !m to memref<?xf32>
  %g = memref.get_global @g : !m
  %again = memref.get_global @g : !m
  %h = memref.get_global @h : !m
  %picked = arith.select %c, %choice, %arg : !m
  func.call @keep(%kept) {id = "keep"} : (!m) -> ()
  func.call @external() {id = "call"} : () -> ()
  %zero = arith.constant 0 : index
  %rank = memref.rank %marked : !m
  %size = memref.dim {id = "dim"} %view, %zero : memref<?xf32>
  %value = memref.load %local[%zero] {id = "load"} : !m
  "memref.copy"(%local, %arg) {id = "copy"} : (!m, !m) -> ()
  linalg.fill {id = "fill"} ins(%x : f32) outs(%view : memref<?xf32>)
  %filled = linalg.fill {id = "tensor fill"} ins(%x : f32) outs(%t : tensor<4xf32>) -> tensor<4xf32>
  affine.for %i = 0 to 4 {
    affine.store %x, %g[%i] : !m
  } {id = "loop"}
  "demo.touch"(%view) {id = "unregistered"} : (memref<?xf32>) -> ()
  memref.dealloc %other {id = "dealloc"} : !m
  return %local : !m
}
""",
    allow_unregistered=True,
)
VALUES = {v.name_hint: v for op in MODULE.walk() for v in (*op.results, *op.operands)}
OPS = {op.attributes["id"].data: op for op in MODULE.walk() if "id" in op.attributes}


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("local", "view", True),
        ("local", "kept", False),
        ("local", "arg", False),
        ("arg", "other", True),
        ("arg", "marked", False),
        ("arg", "g", True),
        ("g", "again", True),
        ("g", "h", False),
        ("picked", "choice", True),
        ("picked", "arg", True),
        ("kept", None, True),
        ("g", None, True),
        ("other", None, True),
    ],
)
def test_may_alias(a, b, expected):
    a, b = VALUES[a], b and VALUES[b]
    assert may_alias(a, b) == may_alias(b, a) == expected


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("load", "copy", False),
        ("load", "fill", True),
        ("dim", "fill", False),
        ("loop", "call", True),
        ("loop", "fill", False),
        ("keep", "call", True),
        ("load", "unregistered", True),
        ("dealloc", "call", True),
        ("dealloc", "dealloc", True),
    ],
)
def test_conflict(a, b, expected):
    assert (conflict(effects(OPS[a]), effects(OPS[b])) is not None) == expected


def last_op(text):
    """The last of these ops, which may use two new buffers."""
    module = xdsl_ext.parse(f"""
    %zero = arith.constant 0 : index
    %buffer = memref.alloc() : memref<f32>
    %table = memref.alloc() : memref<1xmemref<f32>>
    {text}""")
    return module.body.block.last_op


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ("memref.rank %buffer : memref<f32>", False),
        ("memref.load %buffer[] : memref<f32>", False),
        ("affine.store %buffer, %table[0] : memref<1xmemref<f32>>", True),
        ("ptr_xdsl.to_ptr %buffer : memref<f32> -> !ptr_xdsl.ptr", True),
        ("memref.extract_aligned_pointer_as_index %buffer : memref<f32> -> index", True),
        ("builtin.unrealized_conversion_cast %buffer : memref<f32> to i64", True),
    ],
)
def test_op_that_hands_on_a_buffer_exposes_it(user, expected):
    assert may_alias(last_op(user).operands[0], None) == expected


@pytest.mark.parametrize("name", ["affine.store", "memref.store"])
def test_store_of_a_buffer_writes_its_destination(name):
    store = last_op(f"{name} %buffer, %table[%zero] : memref<1xmemref<f32>>")
    assert (WRITE, store.memref, store) in effects(store)


def test_pure_and_dead():
    assert {name for name, op in OPS.items() if is_pure(op)} == {"dim", "tensor fill"}
    assert {name for name, op in OPS.items() if is_dead(op)} == {"dim", "tensor fill", "load"}
