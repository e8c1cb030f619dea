"""Ctrl-C, sent from outside to a process that is in a call that would never end."""

import os
import select
import shutil
import signal
import textwrap
import time

import pytest

import docc

PROGRAMS = """
import signal, sys, threading
import numpy as np, docc

FOR_EVER = 10**17

@docc.program
def scalar_loop(n):
    x = 0.0
    for _ in range(n):
        x = np.sin(x + 1)
    return x

@docc.program
def while_loop(n):
    x = 0.5
    while n != 2:
        x = 3.9 * x * (1 - x)
    return x

@docc.program
def threaded_sum(n):
    total = 0.0
    for i in range(n):
        total += np.sqrt(i)
    return total

@docc.program
def time_steps(n, x=np.ones(300_000)):
    for _ in range(n):
        x[1:] = 0.5 * (x[1:] + x[:-1])

@docc.program
def one_long_iteration(n, out=np.zeros(100_000)):
    for i in docc.prange(out.size):
        x = 0.5
        while i == out.size - 1 and n != 2:
            x = 3.9 * x * (1 - x)
        out[i] = x

@docc.program
def last_share_is_long(n, out=np.zeros(64)):
    for i in docc.prange(out.size):
        x = 0.5
        if i == out.size - 1:
            for _ in range(n):
                x = 3.9 * x * (1 - x)
        out[i] = x

def fibonacci(n):
    return 1.0 if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

@docc.program
def recursion(n):
    return fibonacci(min(n, 200))

@docc.program
def search_downwards(n):
    x = 0.5
    for i in range(n, 0, -1):
        x = 3.9 * x * (1 - x)
        if x > 2:
            return i
    return 0

@docc.program
def nested_search(n, x=np.ones(3)):
    found = 0
    for _ in range(n):
        for i in range(n):
            if i < x.size:
                found += x[i] > found
    return found

@docc.program
def sparse_rows(n, starts=np.arange(0, 10**6 + 1, 10**5), x=np.ones(10**6)):
    total = 0.0
    for step in range(n):
        row = step % 10
        for k in range(starts[row], starts[row + 1]):
            total = 0.5 * total + x[k]
    return total

@docc.program
def products(n, a=np.eye(300)):
    for _ in range(n):
        a = a @ a
    return a

@docc.program
def host_calls(n, x=np.ones(8)):
    for _ in range(n):
        x = np.fft.ifft(x).real
    return x

@docc.program
def largest(x):
    return np.exp(x).max()

def broadcast(n):
    return largest(np.broadcast_to(np.ones(1000), (min(n, 10**12), 1000)))

def interrupt(name):
    function = globals()[name]
    before = function(2)
    try:
        print("running", flush=True)
        function(FOR_EVER)
    except KeyboardInterrupt:
        print("interrupted", flush=True)
    assert np.array_equal(function(2), before)
"""
#: The promise is a second. A loaded machine gets more, which still tells it from never.
PATIENCE = 10


def interrupt_each(project, names, programs=PROGRAMS, **variables):
    main = f"signal.signal(signal.SIGINT, signal.default_int_handler)\nfor name in {names}:"
    script = project.write("endless.py", f"{programs}\n{main}\n    interrupt(name)\n")
    process = project.start(script, OMP_NUM_THREADS="2", **variables)
    try:
        for name in names:
            assert next_line(process, 120) == "running", name
            time.sleep(0.15)
            process.send_signal(signal.SIGINT)
            assert next_line(process, PATIENCE) == "interrupted", name
    except BaseException:
        process.kill()
        print(process.communicate()[1])
        raise
    project.finish(process)


def next_line(process, seconds):
    line = b""
    while not line.endswith(b"\n") and select.select([process.stdout], [], [], seconds)[0]:
        if not (byte := os.read(process.stdout.fileno(), 1)):
            break
        line += byte
    return line.decode().strip()


COMMON = ["scalar_loop", "while_loop", "threaded_sum", "time_steps", "recursion"]
LOPSIDED = ["one_long_iteration", "last_share_is_long"]
RARER = ["search_downwards", "nested_search", "sparse_rows", "products", "host_calls", "broadcast"]


def test_ctrl_c_stops_loops_threads_and_recursion(project):
    interrupt_each(project, COMMON + LOPSIDED)


@pytest.mark.slow
def test_ctrl_c_stops_rarer_loops(project):
    interrupt_each(project, RARER)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["sequential", "none"])
def test_ctrl_c_on_other_targets(project, target):
    programs = PROGRAMS.replace("@docc.program", f"@docc.program(target={target!r})")
    interrupt_each(project, COMMON + LOPSIDED, programs)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++")
def test_ctrl_c_with_clang(project):
    interrupt_each(project, COMMON + LOPSIDED, CXX="clang++")


def test_handlers_stay_python_s_own(project):
    script = project.write(
        "handlers.py",
        PROGRAMS
        + textwrap.dedent("""
        import ctypes, os

        def installed():
            action = ctypes.create_string_buffer(256)
            assert ctypes.CDLL(None).sigaction(signal.SIGINT, None, action) == 0
            return action.raw[:8], signal.pthread_sigmask(signal.SIG_BLOCK, [])

        def tick(number, frame):
            seen.append(installed())
            if len(seen) == 3:
                raise TimeoutError

        signal.signal(signal.SIGINT, signal.SIG_IGN)
        found, seen = installed(), []
        threaded_sum(2)
        signal.signal(signal.SIGALRM, tick)
        signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            threaded_sum(FOR_EVER)
        except TimeoutError:
            assert seen[:3] == [found] * 3

        # A handler that returns lets the call finish, with the right result.
        signal.signal(signal.SIGALRM, lambda *_: threaded_sum(10**6))
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        disturbed = threaded_sum(3 * 10**8)
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert disturbed == threaded_sum(3 * 10**8) and installed() == found
        """),
    )
    project.run(script, OMP_NUM_THREADS="2")


def test_interrupted_call_frees_its_arrays_also_in_the_checked_version(project):
    script = project.write(
        "freed.py",
        """
        import signal, sys
        import numpy as np, docc

        @docc.program
        def smooth(x, y, steps):
            made = np.ones(10_000_000)
            for _ in range(steps):
                made[1:] = made[:-1] + x[0]
                y[0] = made[-1]

        def resident_bytes():
            with open("/proc/self/statm") as file:
                return int(file.read().split()[1]) * 4096

        x = np.ones(3)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for y in (np.ones(3), x):
            smooth(x, y, 1)
            before = resident_bytes(), sys.getrefcount(x)
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            try:
                smooth(x, y, 10**17)
            except KeyboardInterrupt:
                assert resident_bytes() - before[0] < 20e6 and sys.getrefcount(x) == before[1]
                print("freed")
        """,
    )
    assert project.run(script).stdout.split() == ["freed"] * 2


C_CALLER = """
#include "spin_sdfg.h"

static int questions;
static int interrupted(const docc_host* host) { return host && ++questions >= 3; }

int main(void) {
  docc_value steps = {.kind = DOCC_PYTHON, .dtype = DOCC_INT64, .as.integer = 10000000};
  docc_value results[spin_sdfg_RESULT_CAPACITY];
  docc_error error;
  const docc_host host = {.interrupted = interrupted};
  if (spin_sdfg(&steps, results, &error, NULL) != DOCC_OK) return 1;
  steps.as.integer = INT64_MAX;
  return spin_sdfg(&steps, results, &error, &host) != DOCC_HOST_RAISED || questions != 3;
}
"""


def test_c_program_stops_a_call(project):
    @docc.program
    def spin(steps):
        x = 0.5
        for _ in range(steps):
            x = 3.9 * x * (1 - x)
        return x

    spin.compile(1, output_folder=project.folder)
    source = project.write("main.c", C_CALLER)
    project.run("gcc", source, "-L.", "-lspin_sdfg", "-Wl,-rpath,$ORIGIN", "-o", "main")
    project.run("./main")
