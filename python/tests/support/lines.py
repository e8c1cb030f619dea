"""Holding many one-line expressions or statements to NumPy, with few compilations."""

import copy
import itertools
import re
import warnings

import numpy as np

import docc
from docc.tools.comparison import Outcome, outcome_differences
from support.agreement import define

_LINES_PER_PROGRAM = 40


def _last_digits(wanted, found, ulps):
    """Where floats differ by more than some ulps, or in NaN, infinity or the sign of zero."""
    wanted, found = np.atleast_1d(wanted, found)
    if wanted.dtype.kind not in "fc":
        return wanted != found
    limits, wrong = np.finfo(wanted.dtype), False
    with np.errstate(all="ignore"):
        parts = [(part(wanted), part(found)) for part in (np.real, np.imag)]
        size = np.maximum(*(np.where(np.isfinite(w), abs(w), 0) for w, _ in parts))
        for w, f in parts:
            near = abs(w - f) <= ulps * (size * limits.eps + limits.smallest_subnormal)
            signs = np.signbit(w) == np.signbit(f)
            same = np.where(w == f, signs, near) | (np.isnan(w) & np.isnan(f))
            wrong = wrong | ~same
    return wrong


def _differences(wanted, found, ulps):
    both_return = wanted.error is None and found.error is None
    numeric = isinstance(wanted.result, np.ndarray | np.number | float | complex)
    if both_return and numeric and type(wanted.result) is type(found.result):
        ours, theirs = np.asarray(found.result), np.asarray(wanted.result)
        if (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape):
            wrong = _last_digits(theirs, ours, ulps)
            for place in np.argwhere(wrong)[:3].tolist():
                pair = [np.atleast_1d(side)[tuple(place)] for side in (ours, theirs)]
                yield f"{pair[0]} for {pair[1]} at {place} ({wrong.sum()} differ)"
            if wrong.any():
                return
    elif both_return and type(wanted.result) is not type(found.result):
        yield f"{found.result!r} for {wanted.result!r}"
        return
    yield from outcome_differences(wanted, found)


def _program_source(lines, names):
    """A function that runs the chosen line."""
    source = [f"def f(chosen, {', '.join(names)}):"]
    for place, line in enumerate(lines):
        source += [f"    if chosen == {place}:", f"        {line}"]
    return "\n".join(source) + "\n    return None\n"


def _fresh(values):
    return values() if callable(values) else copy.deepcopy(values)


def disagreements(lines, *value_sets, ulps=4, **options):
    """What differs from NumPy. A line is an expression, or statements parted by `;`. A value
    set is a dict of the variables, or a function that makes one; all have the same types."""
    lines, problems = list(dict.fromkeys(lines)), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for start in range(0, len(lines), _LINES_PER_PROGRAM):
            batch = lines[start : start + _LINES_PER_PROGRAM]
            problems += _check(batch, value_sets, ulps, options)
    return problems


def _is_expression(line):
    try:
        compile(line, "", "eval")
    except SyntaxError:
        return False
    return True


def _check(lines, value_sets, ulps, options):
    words = set(re.findall(r"\w+", " ".join(lines)))
    names = [name for name in _fresh(value_sets[0]) if name in words]

    def outcome(function, chosen, values):
        fresh = _fresh(values)
        return Outcome.of(function, [chosen, *(fresh[name] for name in names)])

    kept = [f"return {line}" if _is_expression(line) else line for line in lines]
    function = define(_program_source(kept, names))
    program = docc.program(**options)(function)
    problems = {}
    for (place, line), values in itertools.product(enumerate(lines), value_sets):
        wanted, found = (outcome(f, place, values) for f in (function, program))
        if isinstance(found.error, docc.CompileError):
            if len(lines) == 1:
                return [f"{line}: refused: {found.error}"]
            halves = lines[: len(lines) // 2], lines[len(lines) // 2 :]
            return [p for half in halves for p in _check(half, value_sets, ulps, options)]
        if line not in problems and (found := list(_differences(wanted, found, ulps))):
            scalars = {k: v for k, v in _fresh(values).items() if np.isscalar(v) and k in line}
            problems[line] = f"{line}: {'; '.join(found)} {scalars or ''}"
    return list(problems.values())


def all_agree(lines, *value_sets, **options):
    problems = disagreements(lines, *value_sets, **options)
    assert not problems, "\n".join(problems)
