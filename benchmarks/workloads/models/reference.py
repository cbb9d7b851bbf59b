"""Whole models as a NumPy or JAX user would write them: `model(xp, *inputs(name))`.

`xp` is `numpy` or `jax.numpy`. Beside this file each model is given as two exporters write it,
`<name>.torch.mlir` and `<name>.jax.mlir`, and both take `inputs(name)` at `@entry`. Weights have
PyTorch's layouts: (out, in) for a dense layer and OIHW for a convolution.
"""

import functools
import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MODELS = ["transformer_block", "resnet_block", "mlp"]
HEADS = 6


def inputs(name: str) -> list[np.ndarray]:
    """Seeded f32 arguments, in the order of `@entry`, that keep activations near unit variance."""
    rng = np.random.default_rng(0)

    def normal(*shape, scale=1.0):
        return rng.standard_normal(shape, dtype=np.float32) * scale

    def layer(out, *fan_in):
        return [normal(out, *fan_in, scale=math.prod(fan_in) ** -0.5), normal(out, scale=0.1)]

    def norm(width):
        return [1 + normal(width, scale=0.1), normal(width, scale=0.1)]

    if name == "transformer_block":
        attention = [*norm(384), *layer(3 * 384, 384), *layer(384, 384)]
        return [normal(1, 256, 384), *attention, *norm(384), *layer(1536, 384), *layer(384, 1536)]
    if name == "resnet_block":
        return [normal(1, 64, 56, 56), *layer(64, 64, 3, 3), *layer(64, 64, 3, 3)]
    if name == "mlp":
        return [normal(200, 784), *layer(1000, 784), *layer(500, 1000), *layer(10, 500)]
    raise KeyError(name)


def _softmax(xp, x):
    e = xp.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def _layer_norm(xp, x, gain, shift):
    centred = x - x.mean(axis=-1, keepdims=True)
    variance = (centred * centred).mean(axis=-1, keepdims=True)
    return centred / xp.sqrt(variance + 1e-5) * gain + shift


def _gelu(xp, x):
    return 0.5 * x * (1 + xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * (x * x * x))))


def _conv3x3(xp, x, w, bias):
    """Stride 1, padding 1."""
    if xp is np:
        windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
        y = np.tensordot(w, windows, axes=((1, 2, 3), (1, 4, 5))).swapaxes(0, 1)
    else:
        from jax import lax

        y = lax.conv_general_dilated(x, w, (1, 1), [(1, 1), (1, 1)])
    return y + bias[:, None, None]


def _max_pool(xp, x):
    """3x3, stride 2, padding 1."""
    padding = [(0, 0), (0, 0), (1, 1), (1, 1)]
    if xp is np:
        (h, w), x = x.shape[2:], np.pad(x, padding, constant_values=-np.inf)
        taps = (x[:, :, i : i + h : 2, j : j + w : 2] for i in range(3) for j in range(3))
        return functools.reduce(np.maximum, taps)
    from jax import lax

    return lax.reduce_window(x, -np.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), padding)


def transformer_block(
    xp, x, g1, s1, w_qkv, b_qkv, w_out, b_out, g2, s2, w_up, b_up, w_down, b_down
):
    """GPT-2's block: causal attention and a GELU MLP, each with a layer norm and a residual."""
    batch, seq, width = x.shape
    qkv = xp.split(_layer_norm(xp, x, g1, s1) @ w_qkv.T + b_qkv, 3, axis=-1)
    q, k, v = (t.reshape(batch, seq, HEADS, -1).swapaxes(1, 2) for t in qkv)
    scores = q @ k.swapaxes(2, 3) / math.sqrt(width // HEADS)
    causal = xp.tril(xp.ones((seq, seq), dtype=bool))
    heads = _softmax(xp, xp.where(causal, scores, -math.inf)) @ v
    x = x + (heads.swapaxes(1, 2).reshape(batch, seq, width) @ w_out.T + b_out)
    return x + (_gelu(xp, _layer_norm(xp, x, g2, s2) @ w_up.T + b_up) @ w_down.T + b_down)


def resnet_block(xp, x, w1, b1, w2, b2):
    """ResNet's basic block, its batch norms folded into the weights and biases, then a max pool."""
    y = xp.maximum(_conv3x3(xp, x, w1, b1), 0)
    return _max_pool(xp, xp.maximum(_conv3x3(xp, y, w2, b2) + x, 0))


def mlp(xp, x, w1, b1, w2, b2, w3, b3):
    """A classifier whose sizes are mostly not multiples of a vector's width."""
    x = xp.maximum(x @ w1.T + b1, 0)
    x = xp.maximum(x @ w2.T + b2, 0)
    return _softmax(xp, x @ w3.T + b3)
