"""`np.fft`, as host calls."""

from collections.abc import Mapping, Sequence
from functools import partial

from docc.library.context import Context
from docc.library.conversions import as_axis, as_int
from docc.library.routines import Extents, ShapeRule, first_shape, like_first, routine
from docc.library.values import Value
from docc.sdfg import ops
from docc.sdfg.expr import Expr, const


def _length(b: Context, kind: str, extent: Expr, n: Value) -> Expr:
    """The extent of the result along the transformed axis."""
    points = (2 * extent - 2 if kind == "to real" else extent) if n is None else as_int(b, n)
    b.check(ops.less(0, points), ValueError, "Invalid number of FFT data points ({})", points)
    return ops.floor_divide(points, 2) + 1 if kind == "from real" else points


def _along_one(kind: str, b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    shape = list(first_shape(given))
    axis = as_axis(b, given.get("axis", const(-1)), len(shape))
    shape[axis] = _length(b, kind, shape[axis], given.get("n"))
    return [shape]


def _along_several(kind: str, b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    shape = first_shape(given)
    if given.get("s") is not None or (kind != "complex" and given.get("axes") is not None):
        return []
    return [shape if kind == "complex" else [*shape[:-1], _length(b, kind, shape[-1], None)]]


def _transform(name: str, shapes: ShapeRule, *arguments: str) -> None:
    samples = (f"np.fft.{name}({listed})" for listed in arguments)
    routine(f"numpy.fft:{name}", *samples, shapes=shapes)


for _kind, _names, _vector in (
    ("complex", ("fft", "ifft"), "z"),
    ("from real", ("rfft", "ihfft"), "f"),
    ("to real", ("irfft", "hfft"), "z"),
):
    for _name in _names:
        _transform(_name, partial(_along_one, _kind), _vector, "m, n, axis=0, norm='ortho'")
        for _suffix in () if "h" in _name else ("2", "n"):
            _transform(_name + _suffix, partial(_along_several, _kind), "t", "t, (n, 6), (0, 2)")

for _name in ("fftshift", "ifftshift"):
    routine(
        f"numpy.fft:{_name}",
        f"np.fft.{_name}(x)",
        f"np.fft.{_name}(t, axes=(0, 2))",
        shapes=like_first,
    )
routine(
    "numpy.fft:fftfreq",
    *("np.fft.fftfreq(n)", "np.fft.fftfreq(8, d=s)"),
    shapes=lambda b, given: [[ops.maximum(as_int(b, given["n"]), 0)]],
)
routine(
    "numpy.fft:rfftfreq",
    "np.fft.rfftfreq(n, s)",
    shapes=lambda b, given: [[ops.maximum(ops.floor_divide(as_int(b, given["n"]), 2) + 1, 0)]],
)
