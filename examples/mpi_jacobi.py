"""Laplace's equation on MPI ranks: docc sweeps a band of rows, and mpi4py joins the bands.

mpiexec -n 2 python examples/mpi_jacobi.py
"""

import numpy as np
from mpi4py import MPI

import docc

SIZE, TOLERANCE = 65, 1e-4


# There is a rank for each core. With one for each machine, use target="openmp".
@docc.program(target="sequential")
def sweep(u):
    """One Jacobi step inside the border; the sum of the squares of the changes."""
    new = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    change = np.sum((new - u[1:-1, 1:-1]) ** 2)
    u[1:-1, 1:-1] = new
    return change


def solve(band, world):
    """The first and last rows of a band are copies of its neighbours' rows, or the border."""
    above = world.rank - 1 if world.rank > 0 else MPI.PROC_NULL
    below = world.rank + 1 if world.rank < world.size - 1 else MPI.PROC_NULL
    steps = 1
    while world.allreduce(sweep(band), op=MPI.SUM) > TOLERANCE:
        world.Sendrecv(band[1], dest=above, recvbuf=band[-1], source=below)
        world.Sendrecv(band[-2], dest=below, recvbuf=band[0], source=above)
        steps += 1
    return steps


def main():
    world = MPI.COMM_WORLD
    plate = np.zeros((SIZE, SIZE))
    plate[0], plate[:, 0] = 1.0, np.linspace(1.0, -1.0, SIZE)
    rows = np.array_split(np.arange(1, SIZE - 1), world.size)[world.rank]
    band = plate[rows[0] - 1 : rows[-1] + 2].copy()
    steps = solve(band, world)

    bands = world.gather(band[1:-1])
    if world.rank == 0:
        serial_steps = 1
        while sweep.py_func(plate) > TOLERANCE:
            serial_steps += 1
        assert steps == serial_steps
        np.testing.assert_allclose(np.vstack(bands), plate[1:-1], atol=1e-12)
        print(f"{steps} steps on {world.size} ranks agree with NumPy")


if __name__ == "__main__":
    main()
