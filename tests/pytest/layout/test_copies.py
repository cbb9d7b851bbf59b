"""Promotion, img2col and destination-passing style."""

import random
import re
from contextlib import nullcontext, suppress

import numpy as np
import pytest

from tests.helpers import seeds
from tests.pytest.layout.programs import Generic, assert_keeps, count, numbers, run, some, tensor
from xdsl_ext import Refused, Schedule, parse


def on_memrefs(text):
    text = re.sub(r"return %s : .*", "return", re.sub(r" -> tensor<\w*[?\w]*>", "", text))
    return text.replace("tensor<", "memref<").replace("%s = ", "")


def test_promotion_keeps_the_values_of_random_ops():
    promoted = 0
    for seed in (trials := seeds(40)):
        case = Generic(seed)

        def steps(s, rng=case.rng, case=case):
            op, *_ = s.tile_using_for(
                s.match("linalg.generic"), [rng.choice([0, 2, 4]) for _ in case.sizes]
            )
            s.promote(
                op,
                some(rng, 3),
                full_tiles=rng.choice([False, True, [True, False]]),
                original_size=rng.random() < 0.2,
                alloca=rng.random() < 0.3,
            )

        with suppress(Refused):
            assert_keeps(on_memrefs(case.text), steps, case.arguments)
            promoted += 1
    assert promoted > len(trials) / 4


@pytest.mark.parametrize("operands", [[0], [1], [0, 1]])
@pytest.mark.parametrize(("offset", "is_safe"), [(1, False), (4, True)])
def test_promotion_needs_views_that_lie_apart(operands, offset, is_safe):
    a, b = "memref<4xf32, strided<[1]>>", f"memref<4xf32, strided<[1], offset: {offset}>>"
    text = f"""func.func @f(%m: memref<8xf32>) {{
      %a = memref.subview %m[0] [4] [1] : memref<8xf32> to {a}
      %b = memref.subview %m[{offset}] [4] [1] : memref<8xf32> to {b}
      linalg.negf ins(%a : {a}) outs(%b : {b})
      return
    }}"""
    with nullcontext() if is_safe else pytest.raises(Refused, match="may overlap operand #0"):
        assert_keeps(text, lambda s: s.promote(s.match("linalg.negf"), operands), [numbers([8])])


def test_a_thread_copies_back_no_element_of_another():
    view = "memref<7xf32, strided<[1], offset: ?>>"
    text = f"""func.func @f(%x: memref<4xf32>, %m: memref<8xf32>) {{
      scf.forall (%t) in (2) {{
        %v = memref.subview %m[%t] [7] [1] : memref<8xf32> to {view}
        linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (2 * i)>], iterator_types = ["parallel"]}}
            ins(%x : memref<4xf32>) outs(%v : {view}) {{
        ^bb0(%a: f32, %b: f32):
          linalg.yield %a : f32
        }}
      }}
      return
    }}"""
    s = Schedule(parse(text))
    with pytest.raises(Refused, match="only a part of operand #1"):
        s.promote(s.match("linalg.generic"))


@pytest.mark.parametrize(
    "name",
    [
        "conv_1d_ncw_fcw",
        "conv_2d_nhwc_hwcf",
        "conv_2d_nhwc_fhwc",
        "conv_2d_nchw_fchw",
        "conv_2d_ngchw_gfchw",
        "conv_3d_ndhwc_dhwcf",
        "depthwise_conv_2d_nhwc_hwc",
        "depthwise_conv_2d_nchw_chw",
        "depthwise_conv_2d_nhwc_hwcm",
    ],
)
def test_img2col_keeps_every_bit(name):
    *_, image, kernel = name.split("_")
    for seed in seeds(2):
        rng = random.Random(seed)
        size = {letter: rng.randint(1, 3) for letter in "ngcfmdhw"}
        places = [letter for letter in image if letter in "dhw"]
        out, strides, dilations = ({p: rng.randint(1, 3) for p in places} for _ in range(3))
        spans = {p: (out[p] - 1) * strides[p] + (size[p] - 1) * dilations[p] + 1 for p in places}
        result = image + "m" * ("m" in kernel) if "depthwise" in name else image.replace("c", "f")
        shapes = [
            [(size | over)[n] for n in axes]
            for axes, over in ((image, spans), (kernel, {}), (result, out))
        ]
        x, k, z = map(tensor, shapes)
        steps, gaps = (
            f"dense<{[*each.values()]}> : tensor<{len(places)}xi64>"
            for each in (strides, dilations)
        )
        text = f"""func.func @f(%x: {x}, %k: {k}, %z: {z}) -> {z} {{
          %r = linalg.{name} {{strides = {steps}, dilations = {gaps}}} ins(%x, %k : {x}, {k}) outs(%z : {z}) -> {z}
          return %r : {z}
        }}"""
        arguments = [numbers(shape, seed=n, hostile=seed % 2) for n, shape in enumerate(shapes)]
        module = assert_keeps(
            text, lambda s: s.convert_conv2d_to_img2col(s.match(f"linalg.{name}")), arguments
        )
        assert not count(module, f"linalg.{name}")


def test_ops_without_a_destination_get_one():
    text = """func.func @f(%x: tensor<?x2xindex>, %n: index) -> (tensor<?x5xindex>, tensor<?x3xindex>, tensor<?x2xindex>, tensor<?xindex>, tensor<2x1xindex>) {
      %c = arith.constant 7 : index
      %a = tensor.pad %x low[%n, 1] high[1, 2] {
      ^bb0(%i: index, %j: index):
        %s = arith.subi %i, %j : index
        tensor.yield %s : index
      } : tensor<?x2xindex> to tensor<?x5xindex>
      %b = tensor.pad %x low[0, 0] high[%n, 1] {
      ^bb0(%i: index, %j: index):
        %s = arith.muli %n, %c : index
        tensor.yield %s : index
      } : tensor<?x2xindex> to tensor<?x3xindex>
      %copy = tensor.pad %x nofold low[0, 0] high[0, 0] {
      ^bb0(%i: index, %j: index):
        tensor.yield %c : index
      } : tensor<?x2xindex> to tensor<?x2xindex>
      %g = tensor.generate %n {
      ^bb0(%i: index):
        tensor.yield %i : index
      } : tensor<?xindex>
      %e = tensor.from_elements %n, %c : tensor<2x1xindex>
      return %a, %b, %copy, %g, %e : tensor<?x5xindex>, tensor<?x3xindex>, tensor<?x2xindex>, tensor<?xindex>, tensor<2x1xindex>
    }"""

    def steps(s):
        ops = s.rewrite_in_destination_passing_style(
            s.match("tensor.pad", "tensor.generate", "tensor.from_elements")
        )
        names = [op.name.partition(".")[2] for op in ops.ops]
        assert names == ["insert_slice", "insert_slice", "copy", "generic", "insert"]

    assert_keeps(text, steps, [np.arange(6).reshape(3, 2), 2])


@pytest.mark.parametrize("element", ["f32", "i8", "f16"])
@pytest.mark.parametrize("dynamic", [(), (0, 1, 2)])
def test_native_transpositions_cover_ragged_blocks_and_tiles(element, dynamic):
    for seed in seeds(1):
        rng = random.Random(f"{seed}{element}{dynamic}")
        order = rng.choice([[2, 1, 0], [0, 2, 1], [1, 0, 2], [2, 0, 1]])
        shape = [rng.choice([1, 3, 8, 13, 70]) for _ in order]
        x, y = (tensor(s, element, dynamic) for s in (shape, [shape[n] for n in order]))
        sizes = "".join(
            f"%c{n} = arith.constant {n} : index\n%d{n} = tensor.dim %x, %c{n} : {x}\n"
            for n in dynamic
        )
        text = f"""func.func @f(%x: {x}) -> {y} {{
          {sizes}%e = tensor.empty({", ".join(f"%d{n}" for n in order if dynamic)}) : {y}
          %y = linalg.transpose ins(%x : {x}) outs(%e : {y}) permutation = {order}
          return %y : {y}
        }}"""
        array = numbers(shape, element)
        np.testing.assert_array_equal(
            run(parse(text), [array], "native")[0], array.transpose(order)
        )


@pytest.mark.parametrize(
    ("maps", "shapes", "kind"),
    [
        (("i + k, j floordiv 2", "k, j", "i, j"), ([6, 2], [3, 4], [4, 4]), "parallel"),
        (("i + k, j", "i, k", "i, j"), ([6, 2], [4, 3], [4, 2]), "parallel"),
        (("i + k, j", "k, j", "i, k"), ([6, 2], [3, 2], [4, 3]), "reduction"),
    ],
)
def test_img2col_refuses_an_operand_that_varies_along_one_loop_too_many(maps, shapes, kind):
    x, k, z = map(tensor, shapes)
    maps = ", ".join(f"affine_map<(i, j, k) -> ({each})>" for each in maps)
    text = f"""func.func @f(%x: {x}, %k: {k}, %z: {z}) -> {z} {{
      %r = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel", "{kind}", "reduction"]}} ins(%x, %k : {x}, {k}) outs(%z : {z}) {{
      ^bb0(%a: f32, %b: f32, %c: f32):
        %s = math.fma %a, %b, %c : f32
        linalg.yield %s : f32
      }} -> {z}
      return %r : {z}
    }}"""
    s = Schedule(parse(text))
    with pytest.raises(Refused, match="as in no convolution"):
        s.convert_conv2d_to_img2col(s.match("linalg.generic"))


def test_a_promoted_tensor_is_copied_unless_it_is_overwritten():
    text = """func.func @f(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
      %a = linalg.negf ins(%x : tensor<?xf32>) outs(%y : tensor<?xf32>) -> tensor<?xf32>
      %r = scf.forall (%i) in (3) shared_outs(%o = %a) -> tensor<?xf32> {
        %s = tensor.extract_slice %o[%i] [1] [1] : tensor<?xf32> to tensor<1xf32>
        %t = arith.addf %s, %s : tensor<1xf32>
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %t into %o[%i] [1] [1] : tensor<1xf32> into tensor<?xf32>
        }
      }
      return %r : tensor<?xf32>
    }"""

    def steps(s):
        for name in "linalg.negf", "scf.forall", "tensor.extract_slice":
            s.promote_tensor(s.get_operand(s.match(name), None if "negf" in name else [0]))

    module = assert_keeps(text, steps, [numbers([4]), numbers([4], seed=1)], ["numpy", "native"])
    assert count(module, "bufferization.alloc_tensor") == 4
    assert count(module, "bufferization.materialize_in_destination") == 3
