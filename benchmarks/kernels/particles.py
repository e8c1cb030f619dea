"""Forces between all pairs of particles."""

import numpy as np

from benchmarks.kernels.base import Array, Problem, Random, inputs_of


def gravity(position: Array, mass: Array, softening: float) -> Array:
    """The acceleration of each body."""
    offset = position[None, :, :] - position[:, None, :]
    squared = np.sum(offset**2, axis=2) + softening**2
    pull = mass / (squared * np.sqrt(squared))
    return np.sum(pull[:, :, None] * offset, axis=1)


@inputs_of(gravity, "array", tiny=(11,), full=(1500,), pure=True)
def _gravity(random: Random, n: int) -> Problem:
    return Problem((random.standard_normal((n, 3)), random.random(n), 0.05), 56 * n, 18 * n**2)


def lennard_jones(position: Array, cutoff: float) -> tuple[float, Array]:
    """The energy and the forces, visiting each pair once."""
    n = len(position)
    force = np.zeros((n, 3))
    energy = 0.0
    for i in range(n):
        for j in range(i + 1, n):
            dx = position[i, 0] - position[j, 0]
            dy = position[i, 1] - position[j, 1]
            dz = position[i, 2] - position[j, 2]
            squared = dx * dx + dy * dy + dz * dz
            if squared < cutoff * cutoff:
                sixth = 1.0 / squared**3
                energy += 4.0 * sixth * (sixth - 1.0)
                push = 24.0 * sixth * (2.0 * sixth - 1.0) / squared
                force[i, 0] += push * dx
                force[i, 1] += push * dy
                force[i, 2] += push * dz
                force[j, 0] -= push * dx
                force[j, 1] -= push * dy
                force[j, 2] -= push * dz
    return energy, force


@inputs_of(lennard_jones, "loops", tiny=(3,), full=(12,))
def _lennard_jones(random: Random, side: int) -> Problem:
    n = side**3
    lattice = 1.1 * np.indices((side,) * 3).reshape(3, n).T
    position = np.ascontiguousarray(lattice + random.uniform(-0.1, 0.1, (n, 3)))
    # Only the distance test is counted, as few pairs are within the cutoff.
    return Problem((position, 2.5), 48 * n, 9 * n * (n - 1) // 2)
