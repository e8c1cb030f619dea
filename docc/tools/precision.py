"""The methods by which one output is held against its golden; see `docs/testing-reference.md`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from docc.errors import suggestion
from docc.tools.comparison import Array, agreeing, element_difference, form_difference

#: The rule of `docc.verify`.
DEFAULT_METHOD = "verify"
#: How many times NumPy's error ours may be: the largest relative, the mean relative, and the RMS.
_LEVELS = {"L0": (10, 2, 2), "L1": (5, 1.5, 1.5), "L2": (2, 1.2, 1.2)}
#: For `cross_check`, by size of float: the values that are small, and the errors that count there.
_SMALL = {2: (2.0**-11, 2.0**-16), 4: (2.0**-14, 2.0**-30)}


class Tolerance(NamedTuple):
    """None stands for the method's default."""

    method: str | None = None
    rtol: float | None = None
    #: The share of the elements that may be wrong.
    ptol: float | None = None
    atol: float | None = None
    threshold: float | None = None
    level: str | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Tolerance":
        for name, value in given.items():
            if name not in cls._fields:
                raise ValueError(f"unknown tolerance {name!r}. {suggestion(name, cls._fields)}")
            if value is None:
                continue
            if names := {"method": list(METHODS), "level": list(_LEVELS)}.get(name):
                if value not in names:
                    raise ValueError(f"unknown {name} {value!r}. {suggestion(str(value), names)}")
            elif isinstance(value, bool) or not isinstance(value, int | float):
                raise ValueError(f"{name} must be a number, not {value!r}")
            elif not 0 <= value < (bound := 1 if name == "ptol" else np.inf):
                raise ValueError(f"{name} must be at least 0 and below {bound}, not {value!r}")
        return cls(**given)

    def over(self, other: "Tolerance") -> "Tolerance":
        return other._replace(**{k: v for k, v in self._asdict().items() if v is not None})


class Verdict(NamedTuple):
    method: str
    #: What the method has measured.
    figures: str = ""
    #: Nothing, if the output passes.
    problem: str = ""
    #: Why a pass says less than it seems to.
    caveat: str = ""


class _Measure(NamedTuple):
    passes: bool
    figures: str
    #: The elements that are beyond suspicion.
    fine: Array


def method_for(dtype: np.dtype[Any], tolerance: Tolerance) -> str:
    """The method that was asked for, unless it means nothing for this dtype."""
    asked = tolerance.method
    if dtype.kind not in "fc":
        return "requant" if asked == "requant" and dtype.char in "bB" else "binary"
    unfit = asked == "requant" or (asked == "cross_check" and dtype.char not in "ef")
    if asked is None or unfit:
        has_bounds = any(x is not None for x in (tolerance.rtol, tolerance.ptol, tolerance.atol))
        return "close" if has_bounds and not unfit else DEFAULT_METHOD
    return "close" if dtype.kind == "c" and asked == "stat_rel_err" else asked


def judge(
    where: str,
    golden: Array,
    found: Array,
    tolerance: Tolerance,
    plain: Array | None = None,
    same_dtype: bool = True,
    is_rounding: Callable[[Array, Array], bool] = lambda golden, found: False,
) -> Verdict:
    """`plain` is NumPy's own result, for `cross_check`. Without `same_dtype` the golden may be a
    wider float, or any integer for an integer. The default method also passes what `is_rounding`
    excuses."""
    method = method_for(found.dtype, tolerance)
    kinds = {golden.dtype.kind, found.dtype.kind}
    is_wider = len(kinds) == 1 and golden.itemsize >= found.itemsize
    comparable = not same_dtype and (is_wider or kinds <= {"i", "u"})
    with np.errstate(all="ignore"):
        rounded = golden.astype(found.dtype) if comparable else golden
        if difference := form_difference(rounded, found, where):
            return Verdict(method, problem=difference.text)
        if not found.size:
            return Verdict(method)
        if found.dtype.kind in "fc":  # A golden beyond the range of the output's type is infinite.
            in_kind = method in ("binary", DEFAULT_METHOD)
            golden = rounded if in_kind else np.where(np.isinf(rounded), rounded, golden)
        passes, figures, fine = METHODS[method](golden, found, tolerance, plain)
    if passes:
        return Verdict(method, figures, caveat=_caveat(where, method, golden, fine))
    if method == DEFAULT_METHOD and is_rounding(golden, found):
        caveat = f"{where} differs, by no more than rounding moves its golden"
        return Verdict(method, figures, caveat=caveat)
    difference = element_difference(golden, found, np.asarray(fine), where)
    text = difference.text if difference else f"{where} is too far from its golden"
    return Verdict(method, figures, f"{text}; {method}" + f": {figures}" * bool(figures))


def _caveat(where: str, method: str, golden: Array, fine: Array) -> str:
    if golden.dtype.kind in "fc" and not np.isfinite(golden).any():
        return f"{where} and its golden have no finite value; is the range of the inputs right?"
    if method in ("close", "requant") and (wrong := fine.size - np.count_nonzero(fine)):
        return f"{where} has {wrong} of {fine.size} values wrong, which ptol allows"
    return ""


def _given(value: float | None, default: float) -> float:
    return default if value is None else value


def _wide(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _same_special(golden: Array, found: Array) -> Array:
    """Where both are finite, both NaN, or the same infinity."""
    finite = np.isfinite(golden) & np.isfinite(found)
    return np.asarray(finite | (golden == found) | (np.isnan(golden) & np.isnan(found)))


def _by_share(fine: Array, allowed: float) -> _Measure:
    wrong = fine.size - np.count_nonzero(fine)
    share = wrong / fine.size
    return _Measure(bool(share <= allowed), f"share wrong {share:.3g} (limit {allowed:.3g})", fine)


def _verify(golden: Array, found: Array, tolerance: Tolerance, plain: Array | None) -> _Measure:
    fine = agreeing(golden, found)
    error = np.abs(_wide(found) - _wide(golden))
    largest = np.max(error, initial=0, where=np.isfinite(error))
    return _Measure(bool(fine.all()), f"largest error {largest:.3g}", fine)


def _close(golden: Array, found: Array, tolerance: Tolerance, plain: Array | None) -> _Measure:
    default = 1e-3 if found.dtype == np.float16 else 1e-4
    rtol, atol = _given(tolerance.rtol, default), _given(tolerance.atol, 1e-8)
    fine = np.isclose(_wide(found), _wide(golden), rtol, atol, equal_nan=True)
    return _by_share(np.asarray(fine), _given(tolerance.ptol, default))


def _stat_rel_err(
    golden: Array, found: Array, tolerance: Tolerance, plain: Array | None
) -> _Measure:
    if not (fine := _same_special(golden, found)).all():
        return _Measure(False, "a NaN or an infinity differs", fine)
    limit = _given(tolerance.threshold, 2.0**-10 if found.dtype == np.float16 else 2.0**-13)
    golden, finite = _wide(golden), np.isfinite(golden)
    error = np.where(finite, np.abs(_wide(found) - golden) / (np.abs(golden) + 1e-7), 0)
    mean, largest = error.sum() / max(int(np.count_nonzero(finite)), 1), error.max()
    figures = f"mean {mean:.3g} (limit {limit:.3g}), max {largest:.3g} (limit {10 * limit:.3g})"
    passes = bool(largest == 0 or (mean < limit and largest < 10 * limit))
    return _Measure(passes, figures, error < (limit if mean >= limit else 10 * limit))


def _cosine(golden: Array, found: Array, tolerance: Tolerance, plain: Array | None) -> _Measure:
    if not (fine := _same_special(golden, found)).all():
        return _Measure(False, "a NaN or an infinity differs", fine)

    def direction(array: Array) -> Array:
        values = np.where(np.isfinite(array), _wide(array), 0).ravel()
        if not values.any():
            return values
        values /= np.abs(values).max()  # so that the squares neither overflow nor vanish
        return np.asarray(values / np.linalg.norm(values))

    ours, theirs = direction(found), direction(golden)
    distance = 0.0 if np.array_equal(ours, theirs) else 1 - np.vdot(ours, theirs).real
    limit = _given(tolerance.rtol, 0.01)
    fine = np.isclose(_wide(found), _wide(golden), limit, 0, equal_nan=True)
    return _Measure(bool(distance <= limit), f"1 - cosine {distance:.3g} (limit {limit:.3g})", fine)


def identical(golden: Array, found: Array) -> Array:
    """Which elements have the same bits. All NaNs count as one."""
    if found.dtype.kind == "c":
        return np.asarray(identical(golden.real, found.real) & identical(golden.imag, found.imag))
    same = np.asarray(golden == found)
    if found.dtype.kind != "f":
        return same
    signs = np.signbit(golden) == np.signbit(found)
    return np.asarray((same & signs) | (np.isnan(golden) & np.isnan(found)))


def _binary(golden: Array, found: Array, tolerance: Tolerance, plain: Array | None) -> _Measure:
    fine = identical(golden, found)
    return _Measure(bool(fine.all()), "", fine)


def _requant(golden: Array, found: Array, tolerance: Tolerance, plain: Array | None) -> _Measure:
    fine = np.asarray(np.abs(_wide(found) - _wide(golden)) <= 1)
    return _by_share(fine, _given(tolerance.ptol, 1e-3))


def _cross_check(
    golden: Array, found: Array, tolerance: Tolerance, plain: Array | None
) -> _Measure:
    if plain is None or plain.shape != found.shape:
        return _Measure(False, "plain NumPy gave no such output", np.ones(found.shape, bool))
    small, countable = _SMALL[found.itemsize]
    golden, found, plain = _wide(golden), _wide(found), _wide(plain.astype(found.dtype))
    finite = np.isfinite(golden) & np.isfinite(found)
    as_numpy = ~(np.isfinite(plain) & np.isfinite(golden)) & identical(plain, found)
    if not (fine := _same_special(golden, found) | as_numpy).all():
        return _Measure(False, "a NaN or an infinity differs", fine)
    ours = np.where(finite, np.abs(found - golden), 0)
    theirs = np.where(finite & np.isfinite(plain), np.abs(plain - golden), 0)
    large, tiny = finite & (np.abs(golden) >= small), finite & (np.abs(golden) < small)
    limits = _LEVELS[tolerance.level or "L1"]
    ratios: dict[str, tuple[float, float]] = {}

    def statistics(error: Array) -> tuple[float, float, float]:
        relative = error[large] / np.abs(golden[large])
        return relative.max(), relative.mean(), np.sqrt(np.mean(error[large] ** 2))

    if large.any():
        rows = zip(("max", "mean", "rms"), *map(statistics, (ours, theirs)), limits, strict=True)
        ratios = {name: (a / max(b, small), limit) for name, a, b, limit in rows}
    if tiny.any():
        counts = [int(np.count_nonzero(error[tiny] > countable)) for error in (ours, theirs)]
        ratios["small count"] = counts[0] / max(counts[1], 1), 2
        # The count alone would let two elements be wrong by any amount.
        ratios["small max"] = ours[tiny].max() / max(theirs[tiny].max(), small), limits[0]
    figures = ", ".join(f"{name} {x:.3g} (limit {limit:g})" for name, (x, limit) in ratios.items())
    passes = all(x <= limit for x, limit in ratios.values())
    return _Measure(passes, figures, ours <= np.fmax(theirs, small * np.abs(golden)))


METHODS: dict[str, Callable[[Array, Array, Tolerance, Array | None], _Measure]] = {
    DEFAULT_METHOD: _verify,
    "close": _close,
    "stat_rel_err": _stat_rel_err,
    "cosine": _cosine,
    "binary": _binary,
    "requant": _requant,
    "cross_check": _cross_check,
}
