"""Packing the operands of structured ops, and folding the packs."""

import numpy as np
import pytest

from tests.helpers import seeds
from tests.pytest.layout.programs import (
    Generic,
    Relayout,
    assert_keeps,
    count,
    numbers,
    run,
    shuffled,
    tensor,
)
from xdsl_ext import Refused, parse
from xdsl_ext.dialects.linalg.model import Structured


def test_random_ops_keep_their_values():
    packed = 0
    for seed in (trials := seeds(50)):
        case = Generic(seed)

        def steps(s, rng=case.rng, loops=case.loops):
            op = s.pack(
                s.match("linalg.generic"), [rng.choice([0, 0, 1, 2, 4]) for _ in range(loops)]
            )
            for operand in range(3):
                if (pack := op.ops[0].operands[operand].owner) and getattr(pack, "layout", None):
                    outer, inner = (
                        shuffled(rng, len(n)) for n in (pack.layout.outer, pack.layout.inner)
                    )
                    op, *_ = s.pack_transpose(
                        s.handle_to(pack), op, outer_perm=outer, inner_perm=inner
                    )
            unpacks = s.match("linalg.unpack")
            if unpacks.ops and rng.random() < 0.5:
                s.fuse(unpacks, [rng.choice([0, 2, 3, 4]) for _ in unpacks.ops[0].dest.type.shape])
            if rng.random() < 0.5:
                s.apply_patterns(s.match("func.func"), "canonicalization", "decompose_pack_unpack")

        try:
            assert_keeps(
                case.text, steps, case.arguments, ["numpy", "native"][: 1 + (seed % 16 == 0)]
            )
            packed += 1
        except Refused:
            pass
    assert packed > len(trials) / 3


def matmul(m, n, k, dynamic=()):
    a, b, c = (tensor(shape, dynamic=dynamic) for shape in ((m, k), (k, n), (m, n)))
    text = f"""func.func @f(%a: {a}, %b: {b}, %c: {c}, %n: index) -> {c} {{
      %size = arith.addi %n, %n : index
      %r = linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %r : {c}
    }}"""
    return text, [numbers(shape, hostile=True) for shape in ((m, k), (k, n), (m, n))]


@pytest.mark.parametrize("half", [-1, 0, 2])
def test_a_tile_size_may_be_any_value(half):
    text, arguments = matmul(5, 6, 7)

    def steps(s):
        s.pack(s.match("linalg.matmul"), [2, size := s.match("arith.addi"), size])

    assert_keeps(text, steps, [*arguments, half])


@pytest.mark.parametrize("dynamic", [(), (0, 1)])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0)])
def test_greedy_packing_finds_the_product(order, dynamic):
    text, arguments = matmul(5, 6, 7, dynamic)

    def steps(s):
        op = s.pack_greedily(s.match("linalg.matmul"), [2, 0, 3], multiples=[0, 4, 0], order=order)
        tiles = Structured.of(op.ops[0]).static_extents[3:]
        assert [tiles[place] for place in order] == [2, None if dynamic else 8, 3]

    assert_keeps(text, steps, [*arguments, 0])


@pytest.mark.parametrize("kind", ["pack", "unpack"])
def test_transpositions_fold_into_packs(kind):
    folded = 0
    for seed in seeds(15):
        case = Relayout(seed, kind)
        shapes = case.arguments[0].shape, case.shape
        first, last = (shuffled(case.rng, len(shape)) for shape in shapes)
        x, y = (tensor(shape) for shape in shapes)
        before = [shapes[0][first.index(axis)] for axis in range(len(first))]
        a, b = tensor(before), tensor([shapes[1][axis] for axis in last])
        text = f"""func.func @f(%a: {a}, %x: {x}, %y: {y}, %b: {b}, %pad: f32) -> {b} {{
          %t = linalg.transpose ins(%a : {a}) outs(%x : {x}) permutation = {first}
          %p = linalg.{kind} %t {"padding_value(%pad : f32)" * (kind == "pack")} {case.layout} into %y : {x} -> {y}
          %r = linalg.transpose ins(%p : {y}) outs(%b : {b}) permutation = {last}
          return %r : {b}
        }}"""
        arguments = [
            numbers(each.get_shape())
            for each in parse(text).ops.first.function_type.inputs.data[:4]
        ]
        module = assert_keeps(text, fold("fold_into_pack_and_unpack"), [*arguments, 77])
        left = count(module, "linalg.transpose")
        assert left <= 1
        folded += not left
    assert folded


def fold(*patterns):
    return lambda s: s.apply_patterns(s.match("func.func"), *patterns)


@pytest.mark.parametrize("is_resource", [False, True])
def test_a_constant_is_packed_once(is_resource):
    for seed in seeds(6):
        case = Relayout(seed, "pack", element := ["f32", "i8", "f16"][seed % 3])
        data, x, y = (
            numbers(case.flat, element),
            tensor(case.flat, element),
            tensor(case.packed, element),
        )
        digits = data.tobytes().hex()
        value = "dense_resource<w>" if is_resource else f'dense<"0x{digits}">'
        text = f"""func.func @f() -> {y} {{
          %x = arith.constant {value} : {x}
          %pad = arith.constant {data.flat[0]} : {element}
          %e = tensor.empty() : {y}
          %r = linalg.pack %x padding_value(%pad : {element}) {case.layout} into %e : {x} -> {y}
          return %r : {y}
        }}
        {{-# dialect_resources: {{builtin: {{w: "0x04000000{digits}"}}}} #-}}"""
        module = assert_keeps(text, fold("fold_constant_packs"), [])
        assert not count(module, "linalg.pack")
        np.testing.assert_array_equal(run(parse(str(module)), []), run(parse(text), []))
