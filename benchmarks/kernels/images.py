"""Image filters."""

import math

import numpy as np

from benchmarks.kernels.base import Array, Problem, Random, inputs_of


def sobel_edges(image: Array) -> Array:
    """The strength of the edges in a colour image."""
    grey = 0.299 * image[:, :, 0] + 0.587 * image[:, :, 1] + 0.114 * image[:, :, 2]
    across = grey[:, 2:] - grey[:, :-2]
    down = grey[2:, :] - grey[:-2, :]
    gx = across[:-2, :] + 2.0 * across[1:-1, :] + across[2:, :]
    gy = down[:, :-2] + 2.0 * down[:, 1:-1] + down[:, 2:]
    return np.minimum(np.sqrt(gx**2 + gy**2), 255.0)


@inputs_of(sobel_edges, "array", tiny=(9, 12), full=(1500, 2000), pure=True)
def _sobel_edges(random: Random, height: int, width: int) -> Problem:
    image = random.integers(256, size=(height, width, 3), dtype=np.uint8)
    return Problem((image,), 11 * height * width, 18 * height * width)


def bilateral_filter(image: Array, radius: int, spread: float, contrast: float) -> Array:
    """A blur that keeps edges, by giving less weight to pixels of another brightness."""
    height, width = image.shape
    result = np.empty_like(image)
    for y in range(height):
        for x in range(width):
            total = weights = 0.0
            for v in range(max(y - radius, 0), min(y + radius + 1, height)):
                for u in range(max(x - radius, 0), min(x + radius + 1, width)):
                    distance = ((v - y) ** 2 + (u - x) ** 2) / spread**2
                    change = ((image[v, u] - image[y, x]) / contrast) ** 2
                    weight = math.exp(-0.5 * (distance + change))
                    total += weight * image[v, u]
                    weights += weight
            result[y, x] = total / weights
    return result


@inputs_of(bilateral_filter, "loops", tiny=(7, 9, 2), full=(150, 200, 3))
def _bilateral_filter(random: Random, height: int, width: int, radius: int) -> Problem:
    image = random.random((height, width))
    flops = 10 * image.size * (2 * radius + 1) ** 2
    return Problem((image, radius, 2.0, 0.3), 2 * image.nbytes, flops)
