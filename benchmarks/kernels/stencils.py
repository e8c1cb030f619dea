"""Stencils and solvers of partial differential equations."""

import numpy as np

from benchmarks.kernels.base import Array, Problem, Random, inputs_of


def heat_plate(u: Array, rate: float, steps: int) -> None:
    """Explicit Euler steps of the heat equation, with the edges held."""
    for _ in range(steps):
        u[1:-1, 1:-1] += rate * (
            u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4.0 * u[1:-1, 1:-1]
        )


@inputs_of(heat_plate, "array", tiny=(11, 3), full=(1000, 20))
def _heat_plate(random: Random, n: int, steps: int) -> Problem:
    return Problem((random.random((n, n)), 0.2, steps), 16 * n**2, 7 * (n - 2) ** 2 * steps)


def wave_3d(before: Array, now: Array, courant: Array, steps: int) -> Array:
    """Leapfrog steps of the wave equation, with a squared Courant number for each inner cell."""
    for _ in range(steps):
        centre = now[1:-1, 1:-1, 1:-1]
        curvature = (
            now[:-2, 1:-1, 1:-1]
            + now[2:, 1:-1, 1:-1]
            + now[1:-1, :-2, 1:-1]
            + now[1:-1, 2:, 1:-1]
            + now[1:-1, 1:-1, :-2]
            + now[1:-1, 1:-1, 2:]
            - 6.0 * centre
        )
        before[1:-1, 1:-1, 1:-1] = 2.0 * centre - before[1:-1, 1:-1, 1:-1] + courant * curvature
        before, now = now, before
    return now


@inputs_of(wave_3d, "array", tiny=(7, 3), full=(120, 8))
def _wave_3d(random: Random, n: int, steps: int) -> Problem:
    field = random.random((n, n, n))
    courant = random.uniform(0.1, 0.3, (n - 2,) * 3)
    return Problem(
        (field, field.copy(), courant, steps),
        4 * field.nbytes + courant.nbytes,
        11 * courant.size * steps,
    )


def periodic_laplacian(z: Array) -> Array:
    return (
        np.roll(z, 1, axis=0)
        + np.roll(z, -1, axis=0)
        + np.roll(z, 1, axis=1)
        + np.roll(z, -1, axis=1)
        - 4.0 * z
    )


def gray_scott(u: Array, v: Array, feed: float, kill: float, steps: int) -> tuple[Array, Array]:
    """Two chemicals that react and diffuse on a torus."""
    for _ in range(steps):
        reaction = u * v**2
        u = u + 0.16 * periodic_laplacian(u) - reaction + feed * (1.0 - u)
        v = v + 0.08 * periodic_laplacian(v) + reaction - (feed + kill) * v
    return u, v


@inputs_of(gray_scott, "array", tiny=(9, 3), full=(600, 12), pure=True)
def _gray_scott(random: Random, n: int, steps: int) -> Problem:
    u, v = random.uniform(0.5, 1.0, (n, n)), random.uniform(0.0, 0.25, (n, n))
    return Problem((u, v, 0.035, 0.06, steps), 32 * n**2, 23 * n**2 * steps)


def poisson_sor(u: Array, source: Array, omega: float, sweeps: int) -> None:
    """Successive over-relaxation: each cell uses the new values above it and to its left."""
    rows, columns = u.shape
    for _ in range(sweeps):
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                u[i, j] += omega * (0.25 * (around - source[i, j]) - u[i, j])


@inputs_of(poisson_sor, "loops", tiny=(9, 2), full=(400, 8))
def _poisson_sor(random: Random, n: int, sweeps: int) -> Problem:
    arguments = random.random((n, n)), 0.01 * random.random((n, n)), 1.5, sweeps
    return Problem(arguments, 24 * n**2, 8 * (n - 2) ** 2 * sweeps)


def burgers(u: Array, ratio: float, steps: int) -> None:
    """Finite volumes for the inviscid Burgers equation, with the Rusanov flux."""
    n = len(u)
    flux = np.empty(n - 1)
    for _ in range(steps):
        for i in range(n - 1):
            left, right = u[i], u[i + 1]
            speed = max(abs(left), abs(right))
            flux[i] = 0.25 * (left * left + right * right) - 0.5 * speed * (right - left)
        for i in range(1, n - 1):
            u[i] -= ratio * (flux[i] - flux[i - 1])


@inputs_of(burgers, "loops", tiny=(21, 3), full=(40_000, 35))
def _burgers(random: Random, n: int, steps: int) -> Problem:
    return Problem((random.uniform(-1, 1, n), 0.4, steps), 16 * n, 14 * n * steps)


def tridiagonal(lower: Array, diagonal: Array, upper: Array, right: Array) -> Array:
    """The Thomas algorithm on each row: the heart of an implicit diffusion step."""
    systems, n = right.shape
    x = np.empty_like(right)
    for s in range(systems):
        factor = np.empty(n)
        factor[0] = upper[s, 0] / diagonal[s, 0]
        x[s, 0] = right[s, 0] / diagonal[s, 0]
        for i in range(1, n):
            pivot = diagonal[s, i] - lower[s, i] * factor[i - 1]
            factor[i] = upper[s, i] / pivot
            x[s, i] = (right[s, i] - lower[s, i] * x[s, i - 1]) / pivot
        for i in range(n - 2, -1, -1):
            x[s, i] -= factor[i] * x[s, i + 1]
    return x


@inputs_of(tridiagonal, "loops", tiny=(5, 9), full=(2000, 400))
def _tridiagonal(random: Random, systems: int, n: int) -> Problem:
    lower, diagonal, upper, right = (random.random((systems, n)) for _ in range(4))
    return Problem((-lower, diagonal + 2.0, -upper, right), 5 * right.nbytes, 8 * right.size)
