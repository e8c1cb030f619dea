"""The keywords of ufuncs, and operands with unusual memory."""

import numpy as np
import pytest

from support.lines import all_agree


def values():
    m = np.arange(12.0).reshape(3, 4) - 4
    frozen = np.arange(4.0)
    frozen.flags.writeable = False
    unaligned = np.zeros(33, np.uint8)[1:].view(np.float64)
    unaligned[:] = [4, -1, 2, 0]
    return {
        "m": m,
        "fortran": np.asfortranarray(m * 2),
        "x": np.array([1.5, -2.0, 0.0, 4.0]),
        "single": np.array([1, 2, 3, 4], np.float32),
        "k": np.array([3, -2, 0, 100]),
        "small": np.array([100, -100, 7, 1], np.int8),
        "p": np.array([True, False, True, False]),
        "point": np.array(2.5),
        "frozen": frozen,
        "unaligned": unaligned,
        "field": np.array([(1, 2.0)] * 4, "i1, f8")["f1"],
        "wide": np.broadcast_to(np.arange(4.0), (3, 4)),
        "empty": np.zeros((0, 4)),
        "flag": False,
        "n": 2,
    }


GROUPS = {
    "out": """
        np.add(x, 1, out=m) | np.add(m, 1, out=x) | np.add(x, k, x) | np.sqrt(x, out=(single,))
        np.add(x, 1, out=k) | np.add(x, 1, out=k, casting='unsafe') | np.add(k, k, out=small)
        np.add(x, 1, out=frozen) | np.add(x, 1, out=x[:3]) | np.add(x, 1, out=x[:1])
        np.add(1, 2, out=x) | np.add(x[:-1], x[1:], out=x[1:]) | np.negative(x[::-1], out=x)
        np.less(x, 1, out=k) | np.add(point, 1, out=point) | np.add(x, 1, out=n)
        np.add(x, 1, out=None) | np.add(x, 1, None) | np.add(x, 1, out=x) is x
        np.add(x, k, casting='no') | np.add(m[:1], 1, out=x) | np.add(x, 1, out=empty)
        np.add(point, 1, out=...) | np.add(x, 1, out=(None,)) | np.logical_and(x, k, out=single)
        np.add(x, single, casting='safe', out=single)
    """,
    "where": """
        np.add(x, 1, out=x, where=p) | np.divide(1, x, out=m, where=x != 0)
        np.add(m, 1, where=p)[:, p] | np.add(x, 1, out=x, where=flag)
        np.add(x, 1, out=x, where=False) | np.add(x, 1, out=x, where=k)
        np.add(x, 1, out=x, where=m > 0) | np.logical_not(p, out=p, where=p[::-1])
        np.add(x, 1, where=True) | np.power(k, k, out=k, where=k >= 0)
        np.add(x, 1, out=x, where=[True, False, True, True]) | np.add(point, 1, where=p[0])
        np.add(x, 1, out=x, where=1) | np.power(k[:0], -1) | k[:0, None] ** k
        np.power(k, -1, out=k, where=flag)
    """,
    "dtype": """
        np.add(small, small, dtype=np.int32) | np.add(x, x, dtype=np.float32)
        np.add(x, 1, dtype=int) | np.add(x, 1, dtype=int, casting='unsafe') | np.sqrt(k, dtype='f4')
        np.less(k, 1, dtype=bool) | np.divide(k, 2, dtype=np.float32)
        np.add(small, 300, dtype=np.int16) | np.add(1, 2, dtype=float) | np.add(1, 2) | np.sqrt(n)
        np.add(n, 1.5) | np.add(flag, True) | np.negative(flag) | np.abs(-n)
        np.multiply([1, 2], (3.0, 4)) | np.maximum(n, 1) | np.less(n, 2**70) | np.add(n, 2**63)
        np.logical_or(n, 2**70) | np.add(small, 1.5, dtype=np.int8, casting='unsafe')
    """,
    "order": """
        np.add(m, 1, order='F').ravel('K') | np.add(fortran, 1, order='C').ravel('K')
        (fortran + 1).ravel('K') | np.add(fortran, 1, order='A').ravel('K')
        np.add(fortran, m, order='A').ravel('K') | (fortran + m).ravel('K')
        np.add(fortran, x, order='K').ravel('K') | (m.T[::-1] * 2).ravel('K')
        np.where(fortran > 0, fortran, 0).ravel('K') | np.add(m, 1, order='F')
        np.add(m, 1, subok=True) | np.add(m, 1, order='X') | (wide + 1).ravel('K')
        np.add(fortran, 1, where=m < 99).ravel('K') | np.add(fortran[::2], 1, order='A').ravel('K')
    """,
    "memory": """
        point + 1 | point * point | np.sqrt(point) | point[()] | point[...] | point[None] | point[0]
        point += 1 | point[()] = 7 | x[0] = point | x[:] = point | x + point
        np.where(flag, point, 1) | unaligned * x | unaligned[::-1] += x | unaligned[k % 4]
        unaligned[1] = 9 | field += unaligned | frozen += 1 | frozen[1:][0] = 1 | frozen[p] = 0
        frozen[[0]] = 0 | frozen[:0] = 0 | frozen + 1 | wide[0] = 1 | wide * m | wide[1:, ::2]
        m[:] = wide | empty + x | empty[:] = x | empty + m | x[:] = m[:1] | x[:] = m
        x[:2] = [1, 2] | x[:2] = (1, 2, 3) | k[:] = x | p[:] = x | x[0] = x[:1]
    """,
}


@pytest.mark.parametrize("group", GROUPS)
def test_like_numpy(group):
    rows = GROUPS[group].strip().splitlines()
    all_agree([line.strip() for row in rows for line in row.split(" | ")], values)
