"""Solvers, decompositions and polynomial fits, as host calls."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from docc.library import shortcuts
from docc.library.context import Context
from docc.library.routines import Extents, first_shape, like_first, routine
from docc.library.values import Value, shape_of
from docc.sdfg import ops
from docc.sdfg.expr import Expr
from docc.sdfg.types import INT, MAX_EXTENT


def _solution(b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    matrices, sides = first_shape(given), shape_of(given["b"])
    if len(sides) == 1:
        return [matrices[:-1]]
    return [sides] if len(matrices) == 2 else []


def _per_matrix(b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    return [first_shape(given)[:-2]] * 2


def _eigen(b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    return [first_shape(given)[:-1], first_shape(given)]


def _transposed(b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    *stack, rows, columns = first_shape(given)
    return [[*stack, columns, rows]]


def _singular(b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    *stack, rows, columns = first_shape(given)
    count = ops.minimum(rows, columns)
    if not b.constant(given.get("compute_uv", True), "compute_uv"):
        return [[*stack, count]]
    full = b.constant(given.get("full_matrices", True), "full_matrices")
    left, right = (rows, columns) if full else (count, count)
    return [[*stack, rows, left], [*stack, count], [*stack, right, columns]]


def _coefficients(b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    degree = given.get("deg")
    if not (isinstance(degree, Expr) and degree.type is INT):
        return []
    return [[ops.maximum(ops.minimum(degree, MAX_EXTENT - 1) + 1, 0)]]


def _rotation(shape: tuple[int, ...]) -> Any:
    """A permutation, which any dtype can hold, with complex eigenvalues."""
    return np.roll(np.eye(shape[-1]), 1, axis=0) if shape else 1


def _linalg(name: str, *arguments: str, **details: Any) -> None:
    if name in ("solve", "inv", "cholesky", "det", "slogdet", "eigvalsh"):
        details["shortcut"] = partial(shortcuts.linear_algebra, name)
    routine(f"numpy.linalg:{name}", *(f"np.linalg.{name}({a})" for a in arguments), **details)


_linalg("solve", "spd, x[:4]", "spd, m", "t[:, :, :4], x[:4]", shapes=_solution)
_linalg("inv", "spd", "t[:, :, 1:]", shapes=like_first)
_linalg("cholesky", "spd", "spd, upper=True", shapes=like_first)
_linalg("det", "spd", "t[:, :, 1:]", shapes=_per_matrix)
_linalg("slogdet", "spd", "t[:, :, 1:]", shapes=_per_matrix)
for _name in ("eig", "eigvals"):
    _linalg(_name, "spd", shapes=_eigen, other_outcomes=[{"a": _rotation}])
for _name in ("eigh", "eigvalsh"):
    _linalg(_name, "spd", "m[:, :4], UPLO='U'", shapes=_eigen)
_linalg("svd", "m", "t, full_matrices=False", "m, compute_uv=False", shapes=_singular)
_linalg("svdvals", "m")
_linalg("qr", "m.T", "m.T, 'complete'", "m, mode='r'")
_linalg("pinv", "m", "spd, rcond=1e-10, hermitian=True", shapes=_transposed)
_linalg("lstsq", "m.T, x", "m.T, m.T[:, :2] ** 2, rcond=None")
_linalg("matrix_rank", "m", "t, tol=s", "x")
_linalg("cond", "spd", "spd, np.inf", "spd, 'fro'")
_linalg("tensorsolve", "spd.reshape(4, 2, 2), x[:4]")
_linalg("tensorinv", "spd.reshape(4, 2, 2), ind=1")

routine(
    "numpy:polyfit",
    *(
        "np.polyfit(x, y, n)",
        "np.polyfit(x, m.T, 1, full=True)",
        "np.polyfit(x, y, 1, w=y, cov=True)",
    ),
    fillers={"x": lambda shape: np.arange(shape[0]) if len(shape) == 1 else 1, "deg": 0},
    constants=["cov"],
    shapes=_coefficients,
    shortcut=shortcuts.polyfit,
)
routine(
    "numpy:roots",
    *("np.roots(y)", "np.roots([1, -n, 2])", "np.roots(f[:2])", "np.roots(z[:1])"),
    # Real roots, and none at all. Ones give complex roots.
    other_outcomes=[{"p": lambda shape: np.resize([1, 3, 1], shape)}, {"p": 0}],
)
for _name in ("polyadd", "polysub", "polymul", "polydiv"):
    routine(f"numpy:{_name}", f"np.{_name}(x, y[:n])")
routine("numpy:polyder", "np.polyder(x)", "np.polyder(k, 2)", constants=["m"])
routine("numpy:polyint", "np.polyint(x)", "np.polyint(k, 2, k=s)", constants=["m"])
