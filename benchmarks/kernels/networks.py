"""Layers of neural networks."""

import math

import numpy as np

from benchmarks.kernels.base import Array, Problem, Random, inputs_of


def softmax(x: Array) -> Array:
    raised = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return raised / np.sum(raised, axis=-1, keepdims=True)


def attention(queries: Array, keys: Array, values: Array) -> Array:
    """Scaled dot-product attention, with the heads on the first axis."""
    scores = queries @ keys.transpose(0, 2, 1) / math.sqrt(queries.shape[-1])
    return softmax(scores) @ values


@inputs_of(attention, "array", tiny=(2, 7, 4), full=(12, 512, 64), pure=True)
def _attention(random: Random, heads: int, tokens: int, width: int) -> Problem:
    queries, keys = (random.standard_normal((heads, tokens, width), np.float32) for _ in range(2))
    values = random.random((heads, tokens, width), np.float32)
    return Problem((queries, keys, values), 4 * values.nbytes, heads * tokens**2 * (4 * width + 6))


def layer_norm_gelu(x: Array, gain: Array, bias: Array) -> Array:
    mean = x.mean(axis=-1, keepdims=True)
    variance = x.var(axis=-1, keepdims=True)
    y = (x - mean) / np.sqrt(variance + 1e-5) * gain + bias
    return 0.5 * y * (1.0 + np.tanh(math.sqrt(2.0 / math.pi) * (y + 0.044715 * y**3)))


@inputs_of(layer_norm_gelu, "array", tiny=(5, 12), full=(3000, 768), pure=True)
def _layer_norm_gelu(random: Random, rows: int, width: int) -> Problem:
    x = random.standard_normal((rows, width))
    arguments = x, random.uniform(0.5, 1.5, width), random.uniform(-0.5, 0.5, width)
    return Problem(arguments, 2 * x.nbytes + 16 * width, 16 * x.size)


def convolution_layer(image: Array, filters: Array, bias: Array) -> Array:
    """A convolution without padding, then a rectifier. Channels come first."""
    outputs, inputs, size, _ = filters.shape
    height, width = image.shape[1] - size + 1, image.shape[2] - size + 1
    result = np.empty((outputs, height, width))
    for f in range(outputs):
        for y in range(height):
            for x in range(width):
                total = bias[f]
                for c in range(inputs):
                    for v in range(size):
                        for u in range(size):
                            total += filters[f, c, v, u] * image[c, y + v, x + u]
                result[f, y, x] = max(total, 0.0)
    return result


@inputs_of(convolution_layer, "loops", tiny=(2, 3, 7), full=(8, 16, 56))
def _convolution_layer(random: Random, inputs: int, outputs: int, side: int) -> Problem:
    image = random.random((inputs, side, side))
    filters = random.uniform(-0.8, 1.0, (outputs, inputs, 3, 3))
    pixels = (side - 2) ** 2
    return Problem(
        (image, filters, random.random(outputs)),
        image.nbytes + filters.nbytes + 8 * outputs * (pixels + 1),
        2 * filters.size * pixels,
    )
