"""Padding structured ops, and hoisting the pads."""

from contextlib import suppress
from math import inf, nan

import numpy as np
import pytest
from xdsl.interpreter import Interpreter

from tests.helpers import seeds
from tests.networks import Network
from tests.pytest.layout.programs import Generic, assert_keeps, count, numbers, shuffled, some
from xdsl_ext import NumPyFunctions, Refused, Schedule, parse

COPIES = ["none", "linalg.copy", "bufferization.materialize_in_destination"]


def pads_of(s, op):
    owners = (operand.owner for operand in op.ops[0].operands)
    return [owner for owner in owners if getattr(owner, "name", "") == "tensor.pad"]


def test_random_ops_keep_their_values():
    padded = 0
    for seed in (trials := seeds(50)):
        case = Generic(seed)

        def steps(s, rng=case.rng, case=case):
            op = s.match("linalg.generic")
            if rng.random() < 0.7:
                op, *_ = s.tile_using_for(op, [rng.choice([0, 2, 3, 4]) for _ in case.sizes])
            loops = some(rng, case.loops, 0.6)
            numbers = [0, 0, 0, 1, -1, *([inf, -inf, nan] if case.element == "f32" else [])]
            op, *_ = s.pad(
                op,
                loops,
                multiples=[rng.choice([1, 1, 2, 4]) for _ in loops],
                values=[rng.choice(numbers) for _ in range(rng.choice([0, 0, 1, 3]))],
                nofold=[rng.random() < 0.5 for _ in range(3)],
                copy_back=rng.choice(COPIES),
                dynamic=rng.random() < 0.3,
            )
            for pad in pads_of(s, op):
                order = shuffled(rng, len(pad.result.type.shape)) if rng.random() < 0.3 else []
                with suppress(Refused):
                    s.hoist_pad(s.handle_to(pad), rng.randint(1, 3), transpose=order)
            if rng.random() < 0.3:
                s.apply_patterns(s.match("func.func"), "canonicalization", "decompose_pad")

        with suppress(Refused):
            assert_keeps(
                case.text, steps, case.arguments, ["numpy", "native"][: 1 + (seed % 16 == 0)]
            )
            padded += 1
    assert padded > len(trials) / 4


def reduction(body, element="f32"):
    x, z = f"tensor<3x7x{element}>", f"tensor<3x{element}>"
    return f"""func.func @f(%x: {x}, %y: {z}, %z: {z}) -> {z} {{
      %s = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
          iterator_types = ["parallel", "reduction"]}} ins(%x, %y : {x}, {z}) outs(%z : {z}) {{
      ^bb0(%a: {element}, %b: {element}, %c: {element}):
        {body} : {element}
        linalg.yield %r : {element}
      }} -> {z}
      return %s : {z}
    }}"""


@pytest.mark.parametrize(
    ("body", "element", "good", "bad"),
    [
        ("%r = arith.addf %c, %a", "f32", 0, 1),
        ("%r = arith.mulf %c, %a", "f32", 1, 0),
        ("%r = arith.maximumf %c, %a", "f32", -inf, 0),
        ("%r = arith.maxnumf %c, %a", "f32", nan, -inf),
        ("%r = arith.maxnumf %c, %a fastmath<nnan>", "f32", -inf, nan),
        ("%r = arith.maximumf %c, %a fastmath<ninf>", "f32", -3.4028234663852886e38, -inf),
        ("%e = math.exp %a : f32\n%r = arith.addf %c, %e", "f32", -inf, 0),
        ("%p = arith.mulf %a, %b : f32\n%r = arith.addf %c, %p", "f32", None, 0),
        ("%p = arith.muli %a, %b : i32\n%r = arith.addi %c, %p", "i32", 0, 1),
        ("%r = arith.minsi %c, %a", "i32", 2**31 - 1, 0),
        ("%r = arith.divsi %c, %a", "i32", 1, 0),
        ("%p = arith.cmpi ugt, %a, %c : i32\n%r = arith.select %p, %a, %c", "i32", 0, 1),
        ("%p = arith.cmpi eq, %a, %c : i32\n%r = arith.select %p, %b, %c", "i32", None, 5),
        ("%r = arith.addi %c, %b", "i32", None, 0),
    ],
)
def test_only_a_neutral_value_pads_a_reduction(body, element, good, bad):
    def pad(*values):
        s = Schedule(parse(reduction(body, element)))
        return s.pad(s.match("linalg.generic"), [1], multiples=[4], values=values)

    with pytest.raises(Refused, match=r"not neutral|may fail") as refusal:
        pad(bad)
    assert ("would be safe to pad operand #0" in str(refusal.value)) == (good is not None)
    if good is not None:
        pad(good), pad()


def test_the_padding_of_a_parallel_loop_may_not_divide_by_zero():
    s = Schedule(parse(reduction("%r = arith.divsi %c, %b", "i32")))
    with pytest.raises(Refused, match="may fail in the padding of loop #0"):
        s.pad(s.match("linalg.generic"), [0], multiples=[4], values=[0, 0, 0])
    s.pad(s.match("linalg.generic"), [0], multiples=[4])


MATMUL = """func.func @f(%a: tensor<11x9xf32>, %b: tensor<9x7xf32>, %c: tensor<11x7xf32>) -> tensor<11x7xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<11x9xf32>, tensor<9x7xf32>) outs(%c : tensor<11x7xf32>) -> tensor<11x7xf32>
  return %r : tensor<11x7xf32>
}"""


@pytest.mark.parametrize("copy", COPIES)
def test_each_pad_of_a_product_leaves_the_reduction_loop(copy):
    def steps(s):
        op, *_ = s.tile_using_for(s.match("linalg.matmul"), [4, 4, 2])
        op, *_ = s.pad(op, [0, 1, 2], copy_back=copy)
        for pad, loops in zip(pads_of(s, op), (3, 3, 1), strict=True):
            s.hoist_pad(s.handle_to(pad), loops)
        (product,) = s.match("linalg.matmul").ops
        assert count(product.parent_op(), "tensor.pad") == 0

    arguments = [numbers(shape, hostile=True) for shape in ((11, 9), (9, 7), (11, 7))]
    assert "tensor<3x5x4x2xf32>" in str(assert_keeps(MATMUL, steps, arguments, ["numpy", "native"]))


LOOP = """func.func @f(%x: tensor<?xf32>, %m: memref<1xf32>, %n: index) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %e = arith.constant dense<1.0> : tensor<8xf32>
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %e) -> tensor<8xf32> {
    %loaded = memref.load %m[%c0] : memref<1xf32>
    %s = tensor.extract_slice %x[0] [5] [1] : tensor<?xf32> to tensor<5xf32>
    %p = tensor.pad %s low[1] high[2] {
    ^bb0(%j: index):
      tensor.yield %zero : f32
    } : tensor<5xf32> to tensor<8xf32>
    %next = arith.addf %sum, %p : tensor<8xf32>
    %first = tensor.extract %next[%c0] : tensor<8xf32>
    memref.store %first, %m[%c0] : memref<1xf32>
    scf.yield %next : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}"""


@pytest.mark.parametrize(("length", "trips"), [(0, 0), (0, -2), (6, 3)])
def test_a_hoisted_pad_runs_only_if_its_loop_does(length, trips):
    arguments = [numbers([length]), np.ones(1, np.float32), trips]
    assert_keeps(LOOP, lambda s: s.hoist_pad(s.match("tensor.pad"), 1), arguments)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("yield %zero", "yield %loaded", "depends on memory"),
        ("%x[0] [5] [1] : tensor<?xf32>", "%sum[0] [5] [1] : tensor<8xf32>", "that a loop updates"),
    ],
)
def test_hoisting_crosses_no_write(old, new, reason):
    s = Schedule(parse(LOOP.replace(old, new)))
    with pytest.raises(Refused, match=reason):
        s.hoist_pad(s.match("tensor.pad"), 1)


@pytest.mark.parametrize("step", ["pad", "pack"])
def test_an_argmax_and_a_copy_share_one_padding(step):
    types = "tensor<3xf32>, tensor<3xindex>, tensor<3x7xf32>"
    rows, all = "affine_map<(i, j) -> (i)>", "affine_map<(i, j) -> (i, j)>"
    text = f"""func.func @f(%x: tensor<3x7xf32>, %m: tensor<3xf32>, %p: tensor<3xindex>) -> ({types}) {{
      %r:3 = linalg.generic {{indexing_maps = [{all}, {rows}, {rows}, {all}], iterator_types = ["parallel", "reduction"]}}
          ins(%x : tensor<3x7xf32>) outs(%m, %p, %x : {types}) {{
      ^bb0(%a: f32, %best: f32, %at: index, %unused: f32):
        %j = linalg.index 1 : index
        %wins = arith.cmpf ogt, %a, %best : f32
        %value = arith.select %wins, %a, %best : f32
        %place = arith.select %wins, %j, %at : index
        linalg.yield %value, %place, %best : f32, index, f32
      }} -> ({types})
      return %r#0, %r#1, %r#2 : {types}
    }}"""

    def steps(s):
        op = s.match("linalg.generic")
        s.pack(op, [2, 4]) if step == "pack" else s.pad(op, [0, 1], multiples=[2, 4])

    negative = numbers((3, 7), hostile=True) - 20
    assert_keeps(text, steps, [negative, np.full(3, -inf, np.float32), np.zeros(3, np.int64)])


@pytest.mark.parametrize(
    ("body", "element", "values"),
    [
        # -0.0 + 0.0 is not the first operand, as its reciprocal shows.
        ("%s = arith.addf %a, %m : f32\n%r = arith.divf %one, %s", "f32", [-0.0]),
        ("%s = arith.subf %a, %n : f32\n%r = arith.divf %one, %s", "f32", [-0.0]),
        # A type without infinities has no sample that is less than the padding.
        ("%p = arith.cmpf ogt, %a, %c : f8E4M3FN\n%r = arith.select %p, %a, %c", "f8E4M3FN", [0]),
    ],
)
def test_the_corners_of_floats_do_not_pass_for_neutral(body, element, values):
    if element == "f32":
        numbers = {"m": 0.0, "n": -0.0, "one": 1.0}
        start = "".join(f"%{name} = arith.constant {n} : f32\n" for name, n in numbers.items())
        body = f"{start}{body.replace('%r', '%q')} : f32\n%r = arith.maximumf %c, %q"
    s = Schedule(parse(reduction(body, element)))
    with pytest.raises(Refused, match="not neutral"):
        s.pad(s.match("linalg.generic"), [1], multiples=[4], values=values)


def test_the_size_of_a_hoisted_pad_is_not_computed_where_it_may_fail():
    text = LOOP.replace(
        "%p = tensor.pad %s low[1] high[2]",
        "%h = affine.apply affine_map<()[n] -> (3 floordiv n)>()[%n]\n%q = tensor.pad %s low[0] high[%h]",
    )
    text = text.replace(
        "tensor<5xf32> to tensor<8xf32>",
        "tensor<5xf32> to tensor<?xf32>\n%p = tensor.cast %q : tensor<?xf32> to tensor<8xf32>",
    )
    s = Schedule(parse(text))
    with pytest.raises(Refused, match="may divide by zero"):
        s.hoist_pad(s.match("tensor.pad"), 1)


@pytest.mark.parametrize("step", ["pad", "pack"])
def test_a_type_without_constants_is_padded_with_poison(step):
    text = """func.func @f(%x: tensor<5xui8>, %y: tensor<5xui8>) -> tensor<5xui8> {
      %r = linalg.copy ins(%x : tensor<5xui8>) outs(%y : tensor<5xui8>) -> tensor<5xui8>
      return %r : tensor<5xui8>
    }"""

    def steps(s):
        op = s.match("linalg.copy")
        s.pack(op, [4]) if step == "pack" else s.pad(op, [0], multiples=[4], values=[1])

    assert_keeps(text, steps, [np.arange(5, dtype=np.uint8), np.zeros(5, np.uint8)])


@pytest.mark.parametrize(
    ("sizes", "multiples", "type"),
    [([8, 0, 12], False, "8x12"), ([0, 0, 4], True, "?x12"), ([2, 8], False, "?x9")],
)
def test_the_loops_are_padded_to_sizes_and_never_cut(sizes, multiples, type):
    def steps(s):
        op, _ = s.tile_using_for(s.match("linalg.matmul"), [4])
        op, _ = s.pad_tiling_interface(op, sizes, multiples=multiples)
        assert str(op.ops[0].operands[0].type) == f"tensor<{type}xf32>"

    arguments = [numbers(shape, hostile=True) for shape in ((11, 9), (9, 7), (11, 7))]
    assert_keeps(MATMUL, steps, arguments)


@pytest.mark.parametrize("values", [[], [0.0, 0.0, 0.0], [-0.0, -0.0, -0.0]])
@pytest.mark.parametrize(
    ("body", "x"),
    [
        (["arith.addf %old, %x0"], -0.0),
        (["arith.subf %old, %x0"], 0.0),
        (["arith.mulf %x0, %x1", "arith.addf %t0, %old"], -0.0),
        (["math.fma %x0, %x1, %old"], -0.0),
        (["arith.mulf %x0, %x0", "arith.addf %t0, %old"], -0.0),
    ],
)
def test_a_sum_keeps_the_sign_of_its_zero(body, x, values):
    net = Network()
    inputs = [net.argument(3, 7), net.argument(3, 7)]
    text = net.text(net.generic("ij;ij->i", inputs, net.argument(3), *body))
    s = Schedule(parse(text))
    s.pad(s.match("linalg.generic"), [1], multiples=[4], values=values)
    arguments = [np.full(*each, np.float32) for each in [((3, 7), x), ((3, 7), 1), (3, -0.0)]]
    want, got = (plain(module, *arguments) for module in (parse(text), s.payload))
    assert want.tobytes() == got.tobytes()


def plain(module, *arguments):
    """Without BLAS, whose zeros may have either sign."""
    interpreter = Interpreter(module)
    interpreter.register_implementations(NumPyFunctions(fast_paths=False))
    return interpreter.call_op("entry", arguments)[0]
