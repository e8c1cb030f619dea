import numpy as np
import pytest

import docc
from docc.sdfg import nodes as n
from docc.sdfg.traverse import walk
from support.agreement import agrees
from support.inspection import Optimised


def places(function, *arguments, **options):
    loops = Optimised(function, *arguments, **options).nodes(n.Loop | n.While)
    return [loop.poll and loop.poll.place for loop in loops]


def test_long_vector_loop_polls_only_between_strips():
    assert places(lambda x: x + 1, np.ones(9)) == ["strip"]


def test_repeated_sweeps_are_left_alone():
    def relax(a, b, steps):
        for _ in range(steps):
            b[1:-1, 1:-1] = a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:]
            a[:] = b / 4

    loops = Optimised(relax, np.ones((9, 9)), np.ones((9, 9)), 2).nodes(n.Loop)
    polling = [loop for loop in loops if loop.poll]
    assert not any(isinstance(loop, n.Map) and loop.simd for loop in polling)
    untiled = polling[-1]  # The time loop that runs where tiles do not pay.
    inner = [node for node in walk(untiled.body) if isinstance(node, n.Loop)]
    assert untiled.poll.place == "strip" and inner and not any(loop.poll for loop in inner)


def test_rows_of_unknown_length_are_only_counted():
    def row_ends(starts, x, out):
        for i in range(out.size):
            out[i] = x[starts[i] : starts[i + 1]].sum()

    found = places(row_ends, np.arange(4), np.ones(3), np.ones(3), target="sequential")
    assert found[0] == "iteration" and "count" in found and set(found[1:]) <= {"count", None}


def test_little_loops_do_not_poll():
    def few(x):
        for _ in range(1000):
            x = x * x % 7
        return x

    assert places(few, 1.5) == [None]


@pytest.mark.parametrize("step", [1, -1])
def test_strips_cover_a_range_once_and_can_be_left(step):
    def visit(start, stop, skip, leave):
        total, last = 0, -1
        for i in range(start, stop, step):
            if i == skip:
                continue
            if i == leave:
                break
            total, last = (total * 3 + i) % 1000003, i
        else:
            total = -total
        return total, last

    far = 70_001 * step
    program = agrees(visit, 0, far, 5 * step, far * 2)
    edge = (2**63 - 2_000_000) * step
    for case in [(0, far, 0, far - 9 * step), (3, 3, 0, 0), (0, -far, 0, 0)]:
        assert program(*case) == visit(*case)
    assert program(-edge // 2, edge // 2, 0, far - edge // 2) == visit(
        -edge // 2, edge // 2, 0, far - edge // 2
    )


def test_strips_of_a_threaded_map_write_every_element():
    x = np.arange(5_000_001.0)
    assert np.array_equal(docc.program(lambda x: x * 2 + 1)(x), x * 2 + 1)
