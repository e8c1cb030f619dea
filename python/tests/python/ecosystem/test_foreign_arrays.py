"""Anything with DLPack or the buffer protocol is taken without a copy."""

import array
import ctypes
import gc
import mmap
import sys
import types
import weakref

import numpy as np
import pytest

import docc
from support.agreement import define


@docc.program
def bump(x):
    x += 1
    return x[1:]


@docc.program
def total(x):
    return x.sum()


class Exporter:
    """The least that has DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)


class OldExporter(Exporter):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize(
    ("make", "dtype"),
    [
        (lambda: array.array("d", [1, 2, 3]), np.float64),
        (lambda: (ctypes.c_double * 3)(1, 2, 3), np.float64),
        (lambda: bytearray([1, 2, 3]), np.uint8),
        (lambda: memoryview(bytearray([1, 9, 2, 9, 3]))[::2], np.uint8),
    ],
)
def test_a_buffer_is_written_in_place(make, dtype):
    buffer = make()
    for wanted in ([2, 3, 4], [3, 4, 5]):
        tail = bump(buffer)
        assert list(buffer) == wanted
    assert (type(tail), tail.dtype) == (np.ndarray, dtype)
    tail[0] = 7
    assert buffer[1] == 7


def test_a_mapped_file_is_written_and_let_go(tmp_path):
    (tmp_path / "data").write_bytes(b"abc")
    with open(tmp_path / "data", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        bump(mapped)
    assert (tmp_path / "data").read_bytes() == b"bcd"
    with pytest.raises(docc.CompileError, match=r"argument 'x' has type mmap.*closed"):
        bump(mapped)


def test_read_only_memory_stays_so():
    assert total(b"\xff\xff") == 510
    with pytest.raises(ValueError, match="read-only"):
        bump(b"abc")


def test_one_type_with_other_dtypes_and_layouts():
    for x in (np.arange(4.0), np.arange(4), np.arange(8.0)[::-2], np.ones((2, 3)).T, np.ones(0)):
        assert total(Exporter(x)) == x.sum()
    assert total(OldExporter(np.arange(4.0))) == 6
    with pytest.raises(docc.CompileError, match=r"argument 'x' has dtype <U1"):
        total(memoryview(np.array(["a", "b"])))


def test_a_returned_view_keeps_the_memory_and_nothing_else_does():
    memory = np.arange(3.0)
    exporter, alive = Exporter(memory), weakref.ref(memory)
    bump(exporter)
    counts = sys.getrefcount(memory), sys.getrefcount(exporter)
    for _ in range(99):
        bump(exporter)
    assert (sys.getrefcount(memory), sys.getrefcount(exporter)) == counts
    tail = bump(exporter)
    del memory, exporter
    gc.collect()
    assert alive() is not None and tail.tolist() == [102, 103]
    del tail
    gc.collect()
    assert alive() is None


def test_overlap_with_another_argument_is_seen():
    @docc.program
    def shift(target, source):
        target[1:] = source[:-1]

    x = np.arange(50.0)
    shift(Exporter(x), memoryview(x))
    assert x.tolist() == [0, *range(49)]


def test_in_tuples_lists_and_dicts():
    @docc.program
    def gather(parts, *rest):
        parts["out"][:] = parts["in"][0] + rest[0]

    out = array.array("d", [0, 0])
    gather({"in": [array.array("d", [1, 2])], "out": out}, Exporter(np.ones(2)))
    assert list(out) == [2, 3]


def test_a_global_or_an_attribute_is_not_given_numpy_s_rules():
    function = define("def f(i): return TABLE[i] + 200", TABLE=b"\xff")
    with pytest.raises(docc.CompileError, match=r"'TABLE' has type bytes.*no argument"):
        docc.program(function)(0)
    with pytest.raises(docc.CompileError, match=r"'x.table' has type bytes.*no argument"):
        docc.program(lambda x: x.table[0] + 200)(types.SimpleNamespace(table=b"\xff"))


def test_an_exporter_that_would_copy_is_refused():
    class Copying(Exporter):
        def __dlpack__(self, *, copy=None, **keywords):
            if copy is False:
                raise BufferError("only as a copy")
            return self.array.copy().__dlpack__(**keywords)

    with pytest.raises(docc.CompileError, match="cannot be shared: only as a copy"):
        bump(Copying(np.ones(3)))


def test_ctrl_c_in_an_exporter_is_not_lost():
    pending = []

    class Interrupted(Exporter):
        def __dlpack__(self, **keywords):
            if pending:
                raise pending.pop()
            return super().__dlpack__(**keywords)

    exporter = Interrupted(np.ones(3))
    assert total(exporter) == 3
    pending.append(KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        total(exporter)
