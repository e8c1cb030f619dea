"""Programs cross to other processes as functions do."""

import pickle

import pytest

import docc

SENDER = """\
import pickle
import cloudpickle
import numpy as np
import docc

OFFSET = np.array([1.0, 2.0])

def shifted(x):
    return x + OFFSET

@docc.program
def even(n):
    return n == 0 or odd(n - 1)

@docc.program
def odd(n):
    return n != 0 and even(n - 1)

def make(factor):
    @docc.program(target="sequential")
    def scaled(x, n: docc.ConstExpr[int] = 3):
        return factor * shifted(x), odd(n)
    return scaled

class Spring:
    stiffness = 4.0

    def tension(self, x):
        return self.stiffness * x

    @docc.program
    def force(self, x):
        return -self.tension(x)

assert even(4)
for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
    assert pickle.loads(pickle.dumps([even, Spring.force], protocol)) == [even, Spring.force]
with open("sent", "wb") as file:
    cloudpickle.dump((even, even, make(10.0), Spring().force), file)
"""
RECEIVER = """\
import pickle
import cloudpickle

with open("sent", "rb") as file:
    first = pickle.load(file)
even, again, scaled, force = pickle.loads(cloudpickle.dumps(first))  # Workers pass tasks on.
assert even is again and even.py_func.__globals__["odd"].py_func.__globals__["even"] is even
assert (even(4), even(5), force(2.0)) == (True, False, -8.0)
array, is_odd = scaled(1.0)
assert (array.tolist(), is_odd) == ([20, 30], True)
assert "-scaled-sequential-" in scaled.compile(1.0).lib_path
"""


def test_by_value_where_the_source_file_is_another(project):
    project.run(project.write("script.py", SENDER))
    project.run(project.write("script.py", RECEIVER))


def test_by_name_in_worker_processes(project):
    project.write("library.py", "def plain(x):\n    return x - 1\n")
    script = """\
        import multiprocessing
        import docc, library

        FACTOR = 1

        @docc.program
        def scaled(x):
            return FACTOR * x

        def set_up():
            global FACTOR
            FACTOR = 3

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1, set_up) as pool:
                assert pool.map(scaled, [1, 2]) == [3, 6]
                assert pool.map(docc.program(library.plain), [1, 2]) == [0, 1]
        """
    project.run(project.write("script.py", script))
    assert len(project.entries()) == 2


def test_what_cannot_be_pickled_says_so():
    program = docc.program(lambda x: x)
    with pytest.raises((AttributeError, pickle.PicklingError), match="local object"):
        pickle.dumps(program)
    with pytest.raises(TypeError, match="cannot be pickled; its program can"):
        pickle.dumps(program.compile(1))
