import gc
import sys
import weakref

import numpy as np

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


def test_no_memory_leaks_on_returning_or_raising(project):
    script = project.write(
        "leak.py",
        """
        import contextlib, numpy as np, docc

        @docc.program
        def work(x, y, i):
            made = np.sort(x) + y
            kept = made[made > 0]
            return kept[i], made[1:], kept

        def resident_bytes():
            with open("/proc/self/statm") as file:
                return int(file.read().split()[1]) * 4096

        def calls(count, x=np.ones(100), short=np.ones(3)):
            for _ in range(count):
                assert work(x, x, 0)[0] == 2
                for y, i, error in ((x, 100, IndexError), (short, 0, ValueError)):
                    with contextlib.suppress(error):
                        work(x, y, i)
                        raise AssertionError

        calls(1000)
        before = resident_bytes()
        calls(10_000)
        print((resident_bytes() - before) / 10_000)
        """,
    )
    smallest_allocation = 16
    assert float(project.run(script).stdout) < smallest_allocation
