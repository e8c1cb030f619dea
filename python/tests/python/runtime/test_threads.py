import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import docc


def test_only_a_large_call_starts_threads_and_it_needs_no_temporary(project):
    script = project.waxpby("""
        import os, resource

        def threads():
            return len(os.listdir("/proc/self/task"))

        before = threads()
        check(8)
        assert threads() == before
        x, y, w = (np.ones(10_000_000) for _ in range(3))
        before, peak = threads(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        waxpby(2.0, x, 3.0, y, w)
        assert threads() == before + 2
        assert (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) * 1024 < w.nbytes / 10
        assert (w == 5).all()
    """)
    project.run(script, OMP_NUM_THREADS="3")


def test_child_of_a_fork_runs_threaded_code(project):
    script = project.waxpby("""
        import multiprocessing

        check(1_000_000)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map_async(check, [1_000_000] * 4).get(timeout=60)
        check(1_000_000)
    """)
    project.run(script, OMP_NUM_THREADS="2")


def test_child_of_a_fork_compiles_although_a_thread_of_its_parent_is_stuck(project):
    script = project.waxpby("""
        import multiprocessing, threading
        import docc.runtime.compile_lock
        from docc.runtime.compile_lock import compiling

        docc.runtime.compile_lock._LONGEST_WAIT = 0.1
        held, done = threading.Event(), threading.Event()

        def compile_slowly():
            with compiling:
                held.set()
                done.wait()

        threading.Thread(target=compile_slowly, daemon=True).start()
        held.wait()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.apply_async(check).get(timeout=60)
    """)
    project.run(script)


def test_other_threads_run_during_a_long_call():
    @docc.program
    def iterate(x, steps):
        for _ in range(steps):
            x = np.sin(x + 1)
        return x

    def timed():
        start = time.monotonic()
        iterate(0.0, 20_000_000)
        return start, time.monotonic()

    iterate(0.0, 1)
    ticks = []
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(timed)
        while not call.done():
            ticks.append(time.monotonic())
            time.sleep(0.001)
    start, end = call.result()
    quarter = (end - start) / 4
    assert any(start + quarter < tick < end - quarter for tick in ticks)
