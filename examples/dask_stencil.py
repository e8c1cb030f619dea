"""Heat diffusion on a Dask array: each worker process runs the compiled stencil on its blocks.

For several machines, connect the client to your own scheduler. Each worker needs docc and a C++
compiler, but not this file: the program takes its source along.
"""

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster

import docc

#: A block with a halo of this depth can take as many steps before it needs its neighbours again.
HALO = 4


# Dask has a worker for each core, so the program starts no threads of its own.
@docc.program(target="sequential")
def diffuse(block, steps):
    u = block.copy()  # A task must leave its input alone.
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


def main():
    start, rounds = np.random.default_rng(0).random((240, 240)), 3
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster):
        u = da.from_array(start, chunks=80)
        for _ in range(rounds):
            u = u.map_overlap(diffuse, steps=HALO, depth=HALO, boundary="none", meta=start[:0, :0])
        result = u.compute()
    np.testing.assert_allclose(result, diffuse.py_func(start, rounds * HALO), rtol=1e-12)
    print(f"{rounds * HALO} steps on {u.npartitions} blocks agree with NumPy")


if __name__ == "__main__":
    main()
