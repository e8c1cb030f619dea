"""The kernels: plain NumPy source that every system is given unchanged."""

from benchmarks.kernels import (
    blas,
    dynamic,
    factorisations,
    images,
    networks,
    particles,
    scatter,
    sparse,
    statistics,
    stencils,
)
from benchmarks.kernels.base import SIZES, Kernel, Problem

__all__ = ["KERNELS", "SIZES", "Kernel", "Problem"]

_FAMILIES = (
    stencils,
    blas,
    factorisations,
    dynamic,
    sparse,
    particles,
    images,
    networks,
    statistics,
    scatter,
)

KERNELS = {
    found.name: found
    for family in _FAMILIES
    for found in vars(family).values()
    if isinstance(found, Kernel)
}
