"""The large blocks that docc keeps between calls."""

import numpy as np
import pytest

import docc

SIZE = 5_000_000


@docc.program
def doubled(x):
    return 2 * x


@docc.program
def marked(count):
    out = np.zeros(count)
    out[-1] = 1
    return out


def resident_bytes():
    with open("/proc/self/status") as status:
        return 1024 * int(status.read().partition("VmRSS:")[2].split()[0])


@pytest.fixture
def x():
    made = np.ones(SIZE)
    doubled(made), marked(2)
    docc.release_memory()
    return made


def test_a_freed_result_serves_another_program_as_zeros(x):
    first = doubled(x)
    address = first.ctypes.data
    del first
    occupier = np.empty(SIZE)  # It would get the address if the block had been freed.
    second = marked(SIZE)
    assert second.ctypes.data == address != occupier.ctypes.data
    assert second.sum() == 1


def test_a_live_result_is_not_reused(x):
    tail = doubled(x)[-3:]
    marked(SIZE)
    assert tail.tolist() == [2, 2, 2]


def test_spare_blocks_go_on_request_and_before_a_block_of_another_size(x):
    before = resident_bytes()
    doubled(x)
    assert resident_bytes() > before + x.nbytes // 2
    docc.release_memory()
    assert resident_bytes() < before + x.nbytes // 2
    doubled(x)
    small = doubled(x[: SIZE // 8])
    assert resident_bytes() < before + small.nbytes + x.nbytes // 4


def test_the_first_program_of_a_process_takes_spare_blocks(project):
    script = """
        import numpy as np, docc

        @docc.program
        def made(n):
            return np.ones(n)

        assert len({made(5_000_000).ctypes.data for _ in range(4)}) == 1
    """
    project.run(project.write("first.py", script))
