"""docc in a process that has other things to do: threads, forks, limits and an end."""

import textwrap

import pytest

import docc
from support.processes import WAXPBY

COUNT_THREADS = """
    import os, threading

    def threads_started(action=lambda: check(1_000_000)):
        before = set(os.listdir("/proc/self/task"))
        action()
        return len(set(os.listdir("/proc/self/task")) - before)
"""


def script(project, *parts):
    return project.waxpby("".join(map(textwrap.dedent, parts)))


def test_many_threads_make_first_calls_together(project):
    body = """
        import threading
        from concurrent.futures import ThreadPoolExecutor

        @docc.program
        def pick(x, y, i):
            return (np.sort(x) @ x.T + y)[i]

        def work(number):
            rng = np.random.default_rng(number)
            together.wait()
            for _ in range(20):
                check(300_000)
                x = rng.random((70, 70))
                assert np.allclose(pick(x, x, number), pick.py_func(x, x, number))
                try:
                    pick(x, x, 70 + number)
                except IndexError as error:
                    assert f"index {70 + number} " in str(error)
                else:
                    raise AssertionError

        together = threading.Barrier(12)
        with ThreadPoolExecutor(12) as pool:
            list(pool.map(work, range(12)))
    """
    project.run(script(project, body), CXX=project.logging_compiler(), OMP_NUM_THREADS="2")
    libraries = list(project.cache.glob("*/**/lib*.so"))
    assert project.compiler_log().count("start") == len(libraries) >= 2


def test_fork_while_another_thread_makes_its_first_compilation(project):
    body = """
        import multiprocessing, sys, threading, time

        first = threading.Thread(target=check)
        first.start()
        while "docc.compilation" not in sys.modules:  # It is among its imports then.
            time.sleep(0.001)

        def compile_another():
            assert docc.program(lambda x: x + 1)(1) == 2
            check()

        child = multiprocessing.get_context("fork").Process(target=compile_another, daemon=True)
        start = time.monotonic()
        child.start()
        child.join(50)
        assert child.exitcode == 0 and time.monotonic() - start < 50
        first.join()
        compile_another()
    """
    project.run(script(project, body))


def test_fork_while_another_thread_is_in_a_product(project):
    body = """
        import multiprocessing, threading, threadpoolctl

        square, a = docc.program(lambda a: a @ a), np.eye(400)
        blas = threadpoolctl.ThreadpoolController().select(user_api="blas")
        blas.limit(limits=2)

        def in_child():
            assert blas.info()[0]["num_threads"] == 2
            assert np.array_equal(square(a), a)
            assert blas.info()[0]["num_threads"] == 2

        def busy():
            while not done:
                square(a)

        square(a)
        done, thread = False, threading.Thread(target=busy)
        thread.start()
        try:
            for _ in range(5):
                child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
                child.start()
                child.join(60)
                assert child.exitcode == 0
        finally:
            done = True
    """
    project.run(script(project, body), OMP_NUM_THREADS="2")


def test_python_ends_quietly_while_daemon_threads_are_in_calls(project):
    body = """
        import threading, time

        @docc.program
        def endless(x, steps):
            for _ in range(steps):
                x = np.sort(x) + 1
            return x

        class SlowToEnd:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)

        endless(np.ones(9), 1)
        for _ in range(3):
            threading.Thread(target=endless, args=(np.ones(9), 10**15), daemon=True).start()
        time.sleep(0.1)
        import json
        json.kept = SlowToEnd()
    """
    assert project.run(script(project, body)).stderr == ""


def test_set_num_threads_beats_the_environment_and_outlives_a_fork(project):
    body = """
        import multiprocessing

        def in_child():
            assert docc.get_num_threads() == 4 and threads_started() == 3

        assert docc.get_num_threads() == 2
        docc.set_num_threads(1)
        check()
        assert threads_started() == 0
        docc.set_num_threads(np.int64(4))
        assert docc.get_num_threads() == 4 and threads_started() == 3
        child = multiprocessing.get_context("fork").Process(target=in_child)
        child.start()
        child.join()
        assert child.exitcode == 0 and docc.get_num_threads() == 4

        elsewhere = []
        thread = threading.Thread(target=lambda: elsewhere.append(docc.get_num_threads()))
        thread.start()
        thread.join()
        assert elsewhere == [2]
    """
    project.run(script(project, COUNT_THREADS, body), OMP_NUM_THREADS="2")


@pytest.mark.parametrize(
    ("count", "error"), [(0, ValueError), (-1, ValueError), (10**10, ValueError), (2.0, TypeError)]
)
def test_set_num_threads_refuses_nonsense(count, error):
    with pytest.raises(error):
        docc.set_num_threads(count)


def test_threadpoolctl_limits_even_a_first_call(project):
    body = """
        square = docc.program(lambda a: a @ a)
        with threadpoolctl.threadpool_limits(1):
            check()
            square(np.eye(3))
            assert threads_started() == threads_started(lambda: square(np.eye(300))) == 0
        assert threads_started() == 2
    """
    text = "import threadpoolctl\n" + WAXPBY.format(options="")
    text += textwrap.dedent(COUNT_THREADS) + textwrap.dedent(body)
    project.run(project.write("limited.py", text), OMP_NUM_THREADS="3")


def test_floating_point_state_is_left_as_found(project):
    body = """
        import ctypes, warnings

        def state(tiny=1e-310, one=1.0):
            rounding = ctypes.CDLL("libm.so.6").fegetround()
            return rounding, (tiny * one).hex(), (one / 3).hex(), (-one / 3).hex(), np.geterr()

        def extreme(x):
            return np.exp(x * 800) / np.log(x) + np.round(x) + np.sqrt(-x) + x.astype(np.int32)

        np.seterr(all="raise")
        warnings.simplefilter("error")
        found = state()
        assert found[1] != (0.0).hex()
        program = docc.program(math="fast")(extreme)
        assert np.isnan(program(np.ones(200_000))).all() and state() == found
        assert (np.ones(3) + 1).sum() == 6  # NumPy sees no flag that the call has raised.

        upwards = 0x800 if os.uname().machine == "x86_64" else 0x400000
        assert ctypes.CDLL("libm.so.6").fesetround(upwards) == 0
        changed = state()
        program(np.ones(200_000))
        assert state() == changed != found
    """
    project.run(script(project, "import os\n", body), OMP_NUM_THREADS="2")


def test_failed_allocation_is_a_memory_error(project):
    body = """
        import resource

        @docc.program
        def made(n):
            return np.ones(n)

        @docc.program
        def scratch_on_threads(n, out):
            for i in docc.prange(out.size):
                row = np.zeros(n)
                for k in range(1, min(n, 50)):
                    row[k] = row[k - 1] + i
                out[i] = row[min(n, 50) - 1]
            return out

        @docc.program
        def grown(n):
            items = []
            for i in range(n):
                items.append(i * 0.5)
            return len(items) + items[-1]

        @docc.program
        def in_numpy(n):
            return np.fft.fft(np.ones(4), n)

        calls = [made, lambda n: scratch_on_threads(n, np.zeros(50_000)), grown, in_numpy]
        wanted = [call(100) for call in calls]
        with open("/proc/self/statm") as file:
            size = int(file.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + (300 << 20), resource.RLIM_INFINITY))
        for call, result in zip(calls, wanted):
            try:
                call(10**10)
            except MemoryError:
                assert np.array_equal(call(100), result)
            else:
                raise AssertionError(call)
        assert made(20_000_000)[-1] == 1  # Nothing of the failed calls is still held.
    """
    project.run(script(project, body), OMP_NUM_THREADS="2")


def test_runaway_recursion_with_arrays_is_a_recursion_error(project):
    body = """
        @docc.program
        def deeper(x, n):
            return x.sum() if n == 0 else deeper(np.sort(x) + 1, n - 1) + 1

        try:
            deeper(np.ones(200), -1)
        except RecursionError:
            assert deeper(np.ones(200), 2) == 602
        else:
            raise AssertionError
    """
    project.run(script(project, body))


def test_indices_beyond_32_bits(project):
    """The pages of `np.zeros` take no memory until they are written."""
    body = """
        @docc.program
        def mark(flat, table, places):
            flat[-1] = 1
            table[:, -2] = 2
            flat[places] = 3
            flat[::2**30] += 4
            made = np.zeros(flat.size, np.uint8)
            made[-3:] = flat[-3:]
            return flat[2**32 :].argmax(), made[-4:], table[-1, -2], table.size

        def marked(function):
            flat = np.zeros(2**32 + 4, np.uint8)
            result = function(flat, flat.reshape(4, -1), np.array([2**31 + 1, 2**32 + 1]))
            windows = [flat[max(at - 5, 0) : at + 5] for at in range(0, flat.size, 2**30)]
            return repr((result, windows))

        assert marked(mark) == marked(mark.py_func)
    """
    project.run(script(project, body))


@pytest.mark.slow
def test_whole_arrays_beyond_32_bits(project):
    body = """
        @docc.program
        def survey(x):
            x += 1
            x[-2] = 9
            ones = 0
            for i in range(x.size):
                ones += x[i] == 1
            return x.sum(), x.argmax(), ones, np.nonzero(x > 1)[0][0], x.reshape(2, -1).sum(1)[1]

        size = 2**31 + 10
        found = survey(np.zeros(size, np.uint8))
        assert found == (size + 8, size - 2, size - 1, size - 2, size // 2 + 8), found
    """
    project.run(script(project, body), OMP_NUM_THREADS="2")
