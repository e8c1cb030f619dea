"""Host calls of `np.polynomial`, and of `scipy.linalg` once the user's program has imported it."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from docc.errors import CompileError
from docc.library import table
from docc.library.context import Context
from docc.library.routines import Routine, positional_names, routine
from docc.library.values import Value

#: For each family of polynomials, the prefix of its functions.
POLYNOMIALS = {
    **{"polynomial": "poly", "chebyshev": "cheb", "legendre": "leg"},
    **{"hermite": "herm", "hermite_e": "herme", "laguerre": "lag"},
}
#: With the arguments of a sample.
SCIPY_LINALG = {
    **{"solve": "spd, m", "inv": "spd", "det": "spd", "pinv": "m", "expm": "spd / 9"},
    **{"solve_triangular": "spd, x[:4], lower=True", "solve_banded": "(1, 1), m[:3], x"},
    **{"cholesky": "spd, lower=True", "cho_factor": "spd", "cho_solve": "(spd, True), x[:4]"},
    **{"lu": "spd", "lu_factor": "spd", "lu_solve": "scipy.linalg.lu_factor(spd), x[:4]"},
    **{"eigh": "spd", "eigvalsh": "spd", "svd": "m", "qr": "m, mode='economic'"},
    **{"toeplitz": "x", "circulant": "x"},
}
_FLAGS = ("eigvals_only", "permute_l", "p_indices", "pivoting", "return_rank")

for _family, _prefix in POLYNOMIALS.items():
    _samples = {"val": "m, y", "vander": "x, n"} | ({} if _prefix == "poly" else {"gauss": "n"})
    for _suffix, _arguments in _samples.items():
        _name = f"{_prefix}{_suffix}"
        routine(
            f"numpy.polynomial.{_family}:{_name}",
            f"np.polynomial.{_family}.{_name}({_arguments})",
            constants=["tensor"],
        )


def _scipy_routine(name: str, names: Sequence[str]) -> Any:
    # Zeros are valid pivots, and solve_banded has a row of the matrix for each band.
    fillers = {"lu_and_piv": lambda shape: np.eye(*shape) if len(shape) == 2 else 0}
    on_host = Routine(f"scipy.linalg:{name}", names, constants=_FLAGS, fillers=fillers)
    if name == "solve_banded":
        on_host = Routine(on_host.name, names, double=_banded_result)

    def call(b: Context, /, *args: Value, **keywords: Value) -> Value:
        for key, value in (dict(zip(names, args, strict=False)) | keywords).items():
            if key.startswith("overwrite") and b.constant(value, key):
                raise CompileError(f"{key}=True is not supported", "Leave it out.")
        return on_host(b, *args, **keywords)

    return call


def _banded_result(l_and_u: Any, ab: Any, b: Any, *flags: Any, **named: Any) -> Any:
    """Stand-ins have one extent, which would not fit the number of bands."""
    return sys.modules["scipy.linalg"].solve_banded((0, 0), np.ones_like(ab)[..., :1, :], b)


@table.when_imported("scipy.linalg")
def _register() -> None:
    for name, arguments in SCIPY_LINALG.items():
        function = getattr(sys.modules["scipy.linalg"], name)
        table.register("host", [function], [f"scipy.linalg.{name}({arguments})"])(
            _scipy_routine(name, positional_names(function))
        )
