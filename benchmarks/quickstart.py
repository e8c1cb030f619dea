"""Runs WAXPBY, and prints its speed beside NumPy's and where the dumps are."""

import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import docc

SIZE = 10_000_000
Vector = NDArray[np.float64]


@docc.program(target="openmp", debug_dump=True)
def waxpby(alpha: float, x: Vector, beta: float, y: Vector, w: Vector) -> None:
    w[:] = alpha * x + beta * y


def main() -> None:
    x, y = np.random.default_rng(0).random((2, SIZE))
    w = np.zeros(SIZE)
    kernel = waxpby.compile(2.0, x, 3.0, y, w)
    waxpby(2.0, x, 3.0, y, w)
    np.testing.assert_allclose(w, 2.0 * x + 3.0 * y, rtol=1e-15)

    def seconds(function: Callable[..., None]) -> float:
        return min(timeit.repeat(lambda: function(2.0, x, 3.0, y, w), number=1, repeat=10))

    plain, compiled = seconds(waxpby.py_func), seconds(waxpby)
    folder = Path(kernel.lib_path).parent
    print(f"w[:] = alpha * x + beta * y on {SIZE:,} doubles; the results agree")
    print(f"  NumPy {plain * 1e3:7.1f} ms")
    print(f"  docc  {compiled * 1e3:7.1f} ms   {plain / compiled:.1f}x NumPy's speed")
    print(f"\nThe C++ source and the dumps of each stage are in\n  {folder}")
    print("Draw the last stage with Graphviz:")
    print(f"  dot -Tsvg {folder / 'waxpby_sdfg.py5.post_sched.dot'} -o waxpby.svg")


if __name__ == "__main__":
    main()
