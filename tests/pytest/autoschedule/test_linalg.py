"""The automatic scheduler on linalg. Tiny caches make small programs take every path."""

import re

import numpy as np
import pytest

import xdsl_ext
from tests import oracle
from tests.helpers import assert_keeps_values, seeds, signatures
from tests.networks import EXTENT, Network, random_network
from xdsl_ext.autoschedule import Machine, auto_schedule
from xdsl_ext.autoschedule.linalg import blocks

AVX2, AVX512 = Machine(32, 16, 32 << 10, 512 << 10, 2), Machine(64, 32, 48 << 10, 2 << 20, 2)
TINY = [
    Machine(16, 16, 256, 2048, 2),
    Machine(32, 16, 1024, 4096, 2),
    Machine(64, 32, 512, 8192, 4),
]


def program(build, **options):
    net = Network(**options)
    return net.text(build(net))


def scheduled(text, machine=AVX2, **options):
    auto_schedule(s := xdsl_ext.Schedule(xdsl_ext.parse(text), **options), machine)
    return s


def assert_same_values(text, s, engine="numpy"):
    (signature,) = signatures(before := xdsl_ext.parse(text), EXTENT)
    want = signature.observe(xdsl_ext.function(before, "entry"))
    got = signature.observe(xdsl_ext.function(s.payload, "entry", engine=engine))
    assert not oracle.difference(want, got), f"{text}\n{s.script()}"


def ops(s, name):
    return [op for op in s.payload.walk() if op.name == name]


def carried(s):
    """The shapes of the vectors that loops carry, less their axes of size 1."""
    types = (type for op in ops(s, "scf.for") for type in op.result_types)
    return {tuple(n for n in t.get_shape() if n > 1) for t in types if t.name == "vector"}


def dense_layer(net, rows=96, depth=256, width=256):
    return net.relu(net.bias(net.dense(net.argument(rows, depth), width)))


def attention(net, length=1024, width=32):
    return net.attention(*(net.argument(2, length, width) for _ in range(3)), net.softmax)


@pytest.mark.parametrize("seed", seeds(12))
def test_random_networks(seed, monkeypatch):
    monkeypatch.setattr(blocks, "SMALLEST_TASK", 256)
    rng = np.random.default_rng(seed)

    def choose(name, options):
        return options[rng.integers(len(options)) * (seed % 4 == 0)]

    s = scheduled(text := random_network(seed), TINY[seed % 3], choose=choose)
    assert "refused" not in s.script()
    assert_same_values(text, s, "native" if seed % 2 else "numpy")


@pytest.mark.parametrize("machine", [AVX2, AVX512])
def test_a_dense_layer_is_one_nest_with_a_register_tile_for_the_machine(machine):
    s = scheduled(program(lambda net: dense_layer(net, 1536, 512, 1024)), machine)
    (nest,) = ops(s, "scf.forall")
    left = [op for op in s.payload.walk() if op.name.startswith("linalg.")]
    assert [(op.name, nest.is_ancestor(op)) for op in left] == [("linalg.pack", True)]
    assert len(ops(s, "vector.transfer_write")) == 1
    rows, width = max(carried(s))
    assert machine.registers // 2 < rows * width * 4 // machine.vector_bytes < machine.registers


def test_attention_never_holds_all_the_scores():
    s = scheduled(program(attention))
    values = (result for op in s.payload.walk() for result in op.results)
    largest = max(np.prod(v.type.get_shape()) for v in values if v.type.name == "tensor")
    assert largest <= 1024 * 1024 // 8


@pytest.mark.parametrize("transposed", [False, True])
def test_constant_weights_are_packed_once(transposed):
    text = program(lambda net: net.dense(net.argument(24, 20), 35, transposed), constants=True)
    s = scheduled(text, TINY[0])
    assert "structured.pack" in s.script()
    assert not ops(s, "linalg.pack")
    assert_same_values(text, s)


def test_weights_in_a_resource_are_packed_through_a_reshape():
    data = np.arange(700, dtype=np.float32).tobytes().hex()
    text = program(lambda net: net.dense(net.argument(24, 20), 35)).replace(
        ", %a1: tensor<20x35xf32>) -> (tensor<24x35xf32>) {",
        """) -> tensor<24x35xf32> {
        %w = arith.constant dense_resource<w> : tensor<700xf32>
        %a1 = tensor.expand_shape %w [[0, 1]] output_shape [20, 35] : tensor<700xf32> into tensor<20x35xf32>""",
    )
    text += f'{{-# dialect_resources: {{ builtin: {{ w: "0x04000000{data}" }} }} #-}}'
    s = scheduled(text, TINY[0])
    assert "fold_constant_packs" in s.script() and not ops(s, "linalg.pack")
    assert_same_values(text, s)


def test_a_named_op_and_its_generic_form_get_the_same_nest():
    def generic(net):
        x, w = net.argument(96, 256), net.argument(256, 256)
        return net.product("ik;kj->ij", x, w, net.fill([96, 256]))

    texts = program(generic), program(lambda net: net.dense(net.argument(96, 256), 256))
    first, second = ([op.name for op in scheduled(text).payload.walk()] for text in texts)
    assert sorted(first) == sorted(second)


def test_a_long_reduction_goes_by_blocks():
    s = scheduled(text := program(lambda net: dense_layer(net, 12, 150, 100)), TINY[0])
    assert "at a time" in " ".join(re.findall(r"// (.*)", s.script()))
    assert_same_values(text, s, "native")


def test_dynamic_shapes_of_every_size():
    s = scheduled(text := program(lambda net: net.softmax(dense_layer(net, None, None, None))))
    assert carried(s)
    want, got = (
        xdsl_ext.function(xdsl_ext.parse(text), "entry"),
        xdsl_ext.function(s.payload, "entry", engine="native"),
    )
    rng = np.random.default_rng(0)
    for n in (0, 1, 5, 16, 67, 200):
        arguments = [rng.standard_normal(shape, np.float32) for shape in [(n, n), (n, n), n]]
        np.testing.assert_allclose(got(*arguments), want(*arguments), atol=1e-4)


def test_a_sum_of_narrow_floats_keeps_its_order():
    text = program(lambda net: net.reduce(net.dense(net.argument(7, 70), 90)), element="f16")
    assert_keeps_values(text, "auto-schedule", exact=True)


def test_what_cannot_be_improved_is_left_correct():
    text = """
    func.func @entry(%m: memref<64x64xf32>, %t: tensor<64x64xf32>, %on: tensor<64x64xi1>) -> tensor<64x64xf32> {
      linalg.exp ins(%m : memref<64x64xf32>) outs(%m : memref<64x64xf32>)
      %e = linalg.exp ins(%t : tensor<64x64xf32>) outs(%t : tensor<64x64xf32>) -> tensor<64x64xf32>
      %r = linalg.select ins(%on, %t, %t : tensor<64x64xi1>, tensor<64x64xf32>, tensor<64x64xf32>) outs(%t : tensor<64x64xf32>) -> tensor<64x64xf32>
      %s = linalg.matmul ins(%e, %r : tensor<64x64xf32>, tensor<64x64xf32>) outs(%t : tensor<64x64xf32>) -> tensor<64x64xf32>
      return %s : tensor<64x64xf32>
    }"""
    s = scheduled(text)
    assert len(ops(s, "linalg.exp")) == 1 and carried(s)
    assert not re.search(r"transfer_read.*tensor<[^>]*i1>", str(s.payload))
    assert_same_values(text, s)


LAYERS = {
    "ragged": lambda net: dense_layer(net, 37, 50, 45),
    "attention": lambda net: attention(net, 64, 8),
    "convolution": lambda net: net.window("conv_2d_nhwc_hwcf", net.argument(2, 7, 7, 5), 3, 1, 8),
}


@pytest.mark.mlir
@pytest.mark.parametrize("layer", LAYERS)
def test_the_script_replays_here_and_in_mlir(layer):
    s = scheduled(text := program(LAYERS[layer]), TINY[0])
    xdsl_ext.run_passes(again := xdsl_ext.parse(text + s.script()), "transform-interpreter")
    assert str(again.ops.first) == str(s.payload.ops.first)
    assert "vector." in oracle.mlir_opt(text + s.script(), "--transform-interpreter")
