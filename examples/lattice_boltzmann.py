"""Flow past a cylinder, by the lattice-Boltzmann method on a D2Q9 lattice."""

import numpy as np

import docc

VELOCITIES = np.array([[x, y] for x in (1, 0, -1) for y in (1, 0, -1)])
WEIGHTS = np.array([1, 4, 1, 4, 16, 4, 1, 4, 1]) / 36
RIGHT, MIDDLE, LEFT = np.arange(9).reshape(3, 3)


def macroscopic(f):
    rho = f.sum(axis=0)
    u = np.zeros((2, *rho.shape))
    for i in range(9):
        u[0] += VELOCITIES[i, 0] * f[i]
        u[1] += VELOCITIES[i, 1] * f[i]
    return rho, u / rho


def equilibrium(rho, u):
    square = 1.5 * (u[0] ** 2 + u[1] ** 2)
    f = np.empty((9, *rho.shape))
    for i, (c, weight) in enumerate(zip(VELOCITIES, WEIGHTS, strict=True)):
        cu = 3 * (c[0] * u[0] + c[1] * u[1])
        f[i] = rho * weight * (1 + cu + 0.5 * cu**2 - square)
    return f


@docc.program
def simulate(nx, ny, steps, reynolds=100.0, speed=0.04):
    radius = ny // 9
    omega = 1 / (3 * speed * radius / reynolds + 0.5)
    x, y = np.mgrid[:nx, :ny]
    obstacle = (x - nx // 4) ** 2 + (y - ny // 2) ** 2 < radius**2
    inflow = np.zeros((2, nx, ny))
    inflow[0] = speed * (1 + 1e-4 * np.sin(2 * np.pi * y / (ny - 1)))
    f = equilibrium(np.ones((nx, ny)), inflow)
    for _ in range(steps):
        f[LEFT, -1] = f[LEFT, -2]  # outflow
        rho, u = macroscopic(f)
        u[:, 0] = inflow[:, 0]
        rho[0] = (f[MIDDLE, 0].sum(axis=0) + 2 * f[LEFT, 0].sum(axis=0)) / (1 - u[0, 0])
        relaxed = equilibrium(rho, u)
        f[RIGHT, 0] = relaxed[RIGHT, 0] + f[8 - RIGHT, 0] - relaxed[8 - RIGHT, 0]
        collided = f - omega * (f - relaxed)
        for i in range(9):
            collided[i, obstacle] = f[8 - i, obstacle]
        for i, (dx, dy) in enumerate(VELOCITIES):
            f[i] = np.roll(collided[i], (dx, dy), axis=(0, 1))
    return macroscopic(f)[1]


def main():
    velocity = simulate(200, 90, 100)
    np.testing.assert_allclose(velocity, simulate.py_func(200, 90, 100), atol=1e-12)
    print("the flow after 100 steps agrees with NumPy")


if __name__ == "__main__":
    main()
