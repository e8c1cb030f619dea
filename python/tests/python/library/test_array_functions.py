"""Making, rearranging and selecting: edge cases, memory order and exceptions, against NumPy."""

import numpy as np
import pytest

import docc
from docc.tools.comparison import Outcome, outcome_differences
from support.agreement import agrees, agrees_on, define

LAYOUTS = {
    "dense": lambda: np.arange(20.0).reshape(4, 5),
    "fortran": lambda: np.arange(20, dtype=np.int16).reshape(5, 4).T,
    "strided": lambda: np.arange(90, dtype=np.float32).reshape(9, 10)[::-2, 1::3],
    "row": lambda: np.arange(3).reshape(1, 3),
    "empty": lambda: np.zeros((0, 3)),
}
ON_ANY_MATRIX = """
np.flip(a); np.rot90(a, n); np.squeeze(a); a.diagonal(n); a.diagonal(-n); np.triu(a, n)
np.roll(a, n); np.roll(a, (-1, 17), (0, 1)); np.tile(a, (n, 2)); np.repeat(a, n, 0)
np.pad(a, (n, 1), constant_values=7); np.concatenate((a, a[:n]), 0); np.vstack(a.T)
np.array_split(a, 3); np.resize(a, (n, 7)); np.insert(a, 0, 9, 1); np.delete(a, [0, -1], 1)
np.take(a, [0, -1], 1); a.flat[n::2]; np.argwhere(a); np.clip(a, n, 9); np.round(a * 7, -1)
a.ravel('A'); a[:n].reshape(-1, order='A'); a.flatten('K'); np.ascontiguousarray(a[:n])
a.reshape(-1, copy=True); a.flags.c_contiguous; a[:, :n].flags.f_contiguous; a.nbytes
np.broadcast_to(a[:, :1], (n, len(a), 4)); np.diag(a.ravel()[:n], -1); np.append(a, n)
"""
KEEPING_ORDER = """
np.concatenate((a, a), 1); np.stack((a, a), -1); np.pad(a, 1, 'edge'); np.roll(a, 1, 0)
np.clip(a, 1, 5); np.triu(a); np.repeat(a, 2, 1); np.insert(a, 1, 0, 0); np.delete(a, 1, 0)
np.take(a, [1, 0], 0); np.nan_to_num(a); np.round(a, 1); np.ones_like(a); a.copy(); np.copy(a)
a.astype(complex, 'A'); np.asfortranarray(a); np.eye(3, 4, order='F'); np.array([a, a])
a.diagonal(); np.diag(a); np.broadcast_to(a, (2, *a.shape)); np.moveaxis(a, 0, 1); a.view()
np.lib.stride_tricks.sliding_window_view(a, 2, 0); np.meshgrid(a[0], a[1])[0]
"""
ON_SCALARS = """
np.flip(a); np.squeeze(a); np.atleast_3d(a); np.tile(a, 2); np.repeat(a, 2); np.roll(a, 1)
np.clip(a, 0, 1); np.round(a); np.stack((a, a)); np.take(a, 0); np.nan_to_num(a); np.sinc(a)
np.isclose(a, 2); np.angle(a); np.modf(a); np.frexp(a); np.iscomplex(a); np.argwhere(a)
np.select([a > 1], [a]); np.polyval([1, 2], a); np.linspace(a, 3, 3); np.arange(a); np.fix(a)
np.append(a, a); np.r_[a, 1]; np.ascontiguousarray(a); np.isreal(a); np.choose(1, [0, a])
"""
MISTAKES = """
np.arange(0, 5, n - 3); np.arange(0, np.inf, n); np.arange(300, 303, dtype=np.int8)
np.arange(0, 1, m[0, 0]); np.linspace(0, 1, -n); np.linspace(0, 1, 2.5); np.geomspace(0, n)
np.eye(-n); np.mgrid[n:0, :2]; np.meshgrid(k, indexing='yx'); np.moveaxis(m, 2, 0)
np.moveaxis(m, (0, 0), (0, 1)); np.expand_dims(m, 3); np.squeeze(m, 0); np.fliplr(k); k.mT
np.rot90(k); np.broadcast_to(m, (n, 5)); np.broadcast_to(m, 5); np.diagonal(k); np.diag(m[None])
np.lib.stride_tricks.sliding_window_view(k, 2 * n); np.concatenate((m, k)); np.concatenate(())
np.concatenate((m, m.T)); np.concatenate((n, n)); np.concatenate((k, k), 1); np.stack((k, k[1:]))
np.concatenate((m, m), dtype=int); np.concatenate((k, k), out=k); np.split(k, 2); np.vsplit(k, 1)
np.block([[m], m]); np.repeat(k, -n); np.repeat(k, k - 2); np.repeat(k, k[1:]); np.tile(k, -n)
np.repeat(k, m[0]); np.roll(m, 1, 2); np.pad(k, -n); np.pad(k, 1.5); np.pad(k[:0], n, 'wrap')
np.pad(m, (1, 2, 3)); np.pad(k, 1, 'nearest'); np.pad(k, 1, 'edge', constant_values=1)
np.take(k, 2 * n); np.take(k, k * 2); np.take(k, m); np.take(k[:0], k, mode='wrap')
np.put(k, [0, 1, 9, 2], [7, 8]); np.take_along_axis(m, k, 1); np.choose(k, (1, 2))
np.compress(np.ones(9), k); np.putmask(k, m, 0); np.place(k, k, k[:0]); np.copyto(k, 1.5)
np.copyto(k, k[1:]); np.select([k], [k]); np.insert(k, 2 * n, 0); np.insert(k, [1, 9], 0)
np.delete(k, 2 * n); np.delete(k, [True]); np.unravel_index(7 * n, m.shape); m.flat[7 * n]
np.ravel_multi_index((k, k), (n, n)); m.flat[k * 9]; m.T.view(np.float32); m.view(complex)
np.fill_diagonal(k, 0); np.fill_diagonal(np.broadcast_to(k, (2, 5)), 0); np.iinfo(float)
m.T.reshape(-1, copy=False); m.reshape(-1, order='K'); np.array([1], copy=False)
np.asarray(m, int, copy=False); m.astype(int, casting='safe'); np.zeros(n, device='gpu')
np.array(m, order='X'); np.zeros(n, order='K'); np.array([k, k[1:]]); np.clip(m, 0, 1, out=k)
np.clip(k.astype(np.uint8), 100 * n, 400); np.modf(m * 1j); np.isposinf(m * 1j); np.vander(m)
"""


def listed(text):
    return [part.strip() for line in text.strip().splitlines() for part in line.split(";")]


def returning(parameters, text):
    return define(f"def f({parameters}):\n    return ({', '.join(listed(text))},)")


def identical(wanted, found):
    return (wanted.dtype, wanted.shape, wanted.tobytes()) == (
        found.dtype,
        found.shape,
        found.tobytes(),
    )


@pytest.mark.parametrize(
    "layout",
    [
        "dense",
        "strided",
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("fortran", "row", "empty")),
    ],
)
def test_any_layout_and_count(layout):
    function = returning("a, n", ON_ANY_MATRIX)
    for count in (2, 0, 1, 7):
        _, wanted = agrees_on(function, lambda n=count: [LAYOUTS[layout](), n])
        assert wanted.error is None


@pytest.mark.parametrize("layout", ["dense", "fortran"])
def test_memory_order_and_writeability(layout):
    function = returning("a", KEEPING_ORDER)
    results = zip(
        function(LAYOUTS[layout]()), docc.program(function)(LAYOUTS[layout]()), strict=True
    )
    for text, (wanted, found) in zip(listed(KEEPING_ORDER), results, strict=True):
        assert identical(wanted, found), text
        assert [found.flags[key] for key in "CFW"] == [wanted.flags[key] for key in "CFW"], text


@pytest.mark.parametrize("value", [2.5, np.float32(2.5), np.array(2, np.int16)], ids=repr)
def test_scalars_and_0d_arrays(value):
    agrees(returning("a", ON_SCALARS), value)


@pytest.mark.parametrize("third", range(3))
def test_mistakes_raise_as_in_numpy(third):
    mistakes = listed(MISTAKES)[third::3]
    arms = "".join(f"    if case == {n}:\n        {text}\n" for n, text in enumerate(mistakes))
    function = define(f"def f(case, m, k, n):\n{arms}")
    program, problems = docc.program(function), []
    for case, text in enumerate(mistakes):
        wanted, found = (
            Outcome.of(run, [case, LAYOUTS["dense"](), np.arange(5), 3])
            for run in (function, program)
        )
        assert wanted.error, text
        problems += [f"{text}: {problem}" for problem in outcome_differences(wanted, found)]
    assert not problems, "\n".join(problems)


def test_ranges_have_the_bits_of_numpys():
    def ranges(start, stop, step, count):
        return (
            np.arange(start, stop, step),
            np.arange(start, stop, step, dtype=np.float32),
            np.arange(start, stop, step, dtype=np.float16),
            np.arange(start, stop, step, dtype=int),
            np.arange(int(start), int(stop), count + 1),
            np.arange(int(stop), int(start), -count - 1, dtype=float),
            np.linspace(start, stop, count),
            np.linspace(np.float32(start), stop, count, endpoint=False),
            np.linspace(start, stop, count, dtype=int),
            np.mgrid[start : stop : count * 1j],
            np.ogrid[start:stop:step, :count][0],
        )

    program, rng = docc.program(ranges), np.random.default_rng(1)
    cases = [(0.0, 1.0, 0.1, 11), (-0.0, -1.0, -0.3, 4), (1.0, 1.3, 0.1, 1), (2.0, 2.0, 1.0, 0)]
    cases += [(*rng.normal(0, 9, 2).tolist(), rng.normal(), count) for count in range(60)]
    for case in cases:
        pairs = zip(ranges(*case), program(*case), strict=True)
        assert [n for n, pair in enumerate(pairs) if not identical(*pair)] == [], case


def test_padding_wider_than_the_array():
    def padded(a, before, after):
        widths = (before, after), (after, before)
        results = ()
        for mode in ("edge", "wrap", "reflect", "symmetric"):
            results += (np.pad(a, widths, mode),)
        return results

    for shape in ((2, 3), (4, 2), (1, 3)):
        for widths in ((0, 0), (1, 0), (2, 9), (11, 5)):
            agrees(padded, np.arange(np.prod(shape)).reshape(shape), *widths)


def test_two_output_ufuncs_are_exact():
    def parts(x):
        return *np.frexp(x), *np.modf(x)

    for dtype in (np.float16, np.float32, np.float64):
        info = np.finfo(dtype)
        powers = np.ldexp(dtype(1), np.arange(info.minexp - info.nmant, info.maxexp))
        values = np.r_[powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf), np.inf]
        values = np.r_[values, -values, info.max]
        assert all(map(identical, parts(values), docc.program(parts)(values)))


def test_writes_through_views_reach_the_array():
    def write(a, z):
        np.flip(a, 0)[0] += np.swapaxes(a, 0, 1)[:, 0]
        left, right = np.split(a, 2, axis=1)
        left[:] = np.fliplr(right)
        a.view(np.int64)[1] ^= 1 << 62
        a[2] = np.roll(a[2], 1)
        z.view(float)[1::2] *= z.real
        np.fill_diagonal(a, a[0])
        for index, value in np.ndenumerate(a.T):
            z[index[0]] += value * index[1]
        for row, column in np.ndindex(a.shape):
            a[row, column] += row
        return a[0, 0] + z[0]

    agrees(write, np.arange(2.0, 18.0).reshape(4, 4), np.arange(4) * (1 + 2j))


@pytest.mark.parametrize(
    "text",
    [
        "np.arange(3j)",
        "a.view(np.uint8).view(bool)",
        "np.r_['0,2', a]",
        "np.lib.stride_tricks.sliding_window_view(a, 2, writeable=True)",
    ],
)
def test_refusals(text):
    with pytest.raises(docc.CompileError):
        docc.program(returning("a", text))(np.ones(4))


def test_shapes_that_change_in_a_loop():
    def grow(x, steps):
        seen, total = x[:0], 0.0
        for step in range(steps):
            seen = np.append(np.roll(seen, step), np.linspace(0, 1, step) + x[step])
            total += np.sum(np.pad(seen, step, "constant")[::2] ** 2)
            total += np.tril(np.tile(x[:step], (step, 1)), -1).sum() + np.diag(x[:step], step).sum()
            if len(seen) > 4:
                seen = np.insert(np.delete(seen, [0, step]), step, total)
        return seen, total

    for steps in (0, 1, 6):
        agrees(grow, np.linspace(1, 2, 7), steps)


def test_sources_that_overlap_their_destination():
    def shuffle(a, b):
        a[:] = np.roll(b, 1, 0) + np.flip(b)
        a[:] = np.tril(b.T) - np.pad(b[1:-1, 1:-1], 1, "wrap")
        np.copyto(a, b[::-1], where=b > 0)
        np.put(a, [0, 1, 2], b[0, 2::-1])
        np.putmask(a, b.T > 0, b[1])
        np.clip(a, b[0], b[::-1], out=a)
        np.take(b, np.arange(len(b))[::-1], 1, out=a)
        bits = a.view(np.int64)
        for row in range(1, len(a)):
            a[row] = np.where(bits[row - 1] < 0, a[row], -a[row])

    def arguments():
        a = np.random.default_rng(2).standard_normal((300, 300))
        return [a, a]

    _, wanted = agrees_on(shuffle, arguments)
    assert wanted.error is None


def test_flat_reads_and_writes():
    def use(a, k):
        total = 0.0
        for value in a.flat:
            total = total / 2 + value
        a.flat[:: a.shape[1] + 1] += 100
        a.flat[-2] = len(a.flat)
        a.flat[k] = [1, 2]
        a[1:3].flat = k
        return total

    for layout in ("dense", "strided"):
        _, wanted = agrees_on(use, lambda name=layout: [LAYOUTS[name](), np.array([1, -1, 2])])
        assert wanted.error is None


def test_joining_the_rows_of_an_array_and_a_comprehension():
    def join(m):
        rows = m * 2
        pieces = [np.full(count, 1.5) for count in range(3)]
        return np.stack(rows, 1), np.concatenate(rows), np.vstack(rows), np.hstack(pieces)

    agrees(join, LAYOUTS["dense"]())


@pytest.mark.parametrize("shape", [(2, 2), (2, 4), (4, 2), (4, 4)])
def test_squeeze_of_computed_extents(shape):
    def f(m):
        return m[1:, None, 1:].squeeze() * 2, np.squeeze(m[m > 2])

    agrees(f, np.arange(float(np.prod(shape))).reshape(shape))
