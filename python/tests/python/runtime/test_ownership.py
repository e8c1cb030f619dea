import gc
import sys
import weakref

import numpy as np
import pytest

import docc


def test_new_array_owns_its_data():
    for x in (np.ones((3, 4)), np.ones((3, 4)).T, np.ones((0, 4))):
        result = docc.program(lambda x: x + 1)(x)
        assert result.flags.owndata and result.flags.writeable and result.base is None
        assert np.array_equal(result, x + 1)
    result.resize((50, 4), refcheck=False)
    assert not result.any()


def test_views_keep_their_base_alive_and_an_argument_is_itself():
    @docc.program
    def parts(x):
        made = x * 2
        return x, x[1:], made, made[::2], made, (x + 1)[1:]

    x = np.arange(4.0)
    same, tail, made, evens, made_again, orphan = parts(x)
    assert same is x and made is made_again
    assert tail.base is x and evens.base is made
    bases = [weakref.ref(view.base) for view in (tail, evens, orphan)]
    del x, same, made, made_again
    gc.collect()
    assert [base() is not None for base in bases] == [True] * 3
    assert (tail.tolist(), evens.tolist(), orphan.tolist()) == ([1, 2, 3], [0, 4], [2, 3, 4])
    del tail, evens, orphan
    assert [base() for base in bases] == [None] * 3


def test_view_of_a_read_only_argument_is_read_only():
    x = np.arange(4.0)
    x.flags.writeable = False
    assert not docc.program(lambda x: x[1:])(x).flags.writeable


def test_calls_leave_reference_counts_alone():
    weights = np.ones(4)
    program = docc.program(lambda pair, table: (pair[0], weights[1:], pair[0] * table["k"]))
    x, factor = np.ones(4), 12345.5
    watched = (x, weights, factor, x.dtype)
    program((x, 1), {"k": factor})
    gc.collect()
    before = list(map(sys.getrefcount, watched))
    for _ in range(100):
        program((x, 1), {"k": factor})
    assert list(map(sys.getrefcount, watched)) == before


@pytest.mark.parametrize("count", [30_000, pytest.param(120_000, marks=pytest.mark.slow)])
def test_no_memory_leaks_on_returning_or_raising(project, count):
    script = project.write(
        "leak.py",
        """
        import sys, numpy as np, docc

        @docc.program
        def work(x, y, i, size, kind):
            made = np.sort(x) + y
            kept = made[made > 0]
            if kind == 1:
                raise KeyError(f"no {kept[0]}")
            if kind == 2:
                np.partition(made, 1000 + i)
            return kept[i], made[1:], kept, np.zeros(size)

        def resident_bytes():
            with open("/proc/self/statm") as file:
                return int(file.read().split()[1]) * 4096

        x = np.ones(100)
        endings = [
            (None, (x, x, 0, 2, 0)),
            (IndexError, (x, x, 100, 2, 0)),
            (ValueError, (x, x[:3], 0, 2, 0)),  # in the checked version
            (MemoryError, (x, x, 0, 2**52, 0)),
            (KeyError, (x, x, 0, 2, 1)),
            (ValueError, (x, x, 0, 2, 2)),  # in NumPy
        ]

        def calls(count):
            for wanted, arguments in endings * (count // len(endings)):
                try:
                    work(*arguments)
                except Exception as error:
                    assert type(error) is wanted, error
                else:
                    assert wanted is None

        for _ in range(3):
            calls(1200)
        before = resident_bytes()
        for _ in range(int(sys.argv[1]) // 1200):
            calls(1200)
        print((resident_bytes() - before) / (int(sys.argv[1]) / len(endings)))
        """,
    )
    smallest_allocation = 16
    assert float(project.run(script, str(count)).stdout) < smallest_allocation
