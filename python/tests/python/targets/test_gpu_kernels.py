"""Each form of kernel, at sizes that reach every team size, tail and stride of the grid."""

import copy
import warnings

import numpy as np
import pytest

import docc
from docc.sdfg import device
from docc.sdfg import nodes as n
from docc.sdfg.traverse import walk
from support.agreement import agrees_on, define
from support.devices import EVERYWHERE, opened, place

#: The default suite has the narrow warps for most tests, and the wide for those that shuffle.
NARROW = [EVERYWHERE[0], place("rocm", "sim", pytest.mark.slow), *EVERYWHERE[2:]]
WIDE = [place("cuda", "sim", pytest.mark.slow), *EVERYWHERE[1:]]
LATER = [*(place(target, "sim", pytest.mark.slow) for target in ("cuda", "rocm")), *EVERYWHERE[2:]]
LENGTHS = [0, 1, 255, 1025, 300_001]
#: For a thread, a warp and a block to a row; rows that overflow shared memory; few and long rows.
SHAPES = [(700, 3), (0, 40), (37, 45), (1100, 257), (5, 300), (3, 5000), (2, 70_000)]


def random(*shape, dtype=float):
    values = np.random.default_rng(sum(shape)).uniform(-4, 4, shape)
    return (values + 1j * np.flip(values) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def check(where, function, *calls, **options):
    """Compare for each tuple of arguments; returns the last program, which has just run."""
    for arguments in calls:
        program, wanted = agrees_on(
            function, lambda a=arguments: copy.deepcopy(a), **opened(where), **options
        )
        assert wanted.error is None
    return program


def nodes(program, kind):
    return [node for node in walk(program.last_sdfg.body) if isinstance(node, kind)]


def waxpby(w, x, y, alpha, beta):
    w[:] = alpha * x + beta * y


@pytest.mark.parametrize("where", EVERYWHERE)
def test_waxpby_is_one_launch_that_moves_each_array_once(where):
    for size in LENGTHS:
        w, x, y = np.zeros(size), random(size), random(size) + 1
        run = check(where, waxpby, (w, x, y, 1.5, 0.5)).last_run
        assert run.launches == (size > 0)
        assert (run.bytes_to_device, run.bytes_to_host) == (16 * size, 8 * size)


def softmax(x):
    raised = np.exp(x - x.max(axis=-1, keepdims=True))
    return raised / raised.sum(axis=-1, keepdims=True)


@pytest.mark.parametrize("where", EVERYWHERE)
def test_softmax_is_one_launch_unless_the_rows_are_few_and_long(where):
    for shape in SHAPES:
        program = check(where, softmax, (random(*shape),))
        assert program.last_run.launches == {0: 0, 2: 4}.get(shape[0], 1)
    assert nodes(program, device.Fold)


@pytest.mark.parametrize("where", NARROW)
def test_the_softmax_of_a_vector_is_two_launches(where):
    for length in (2, 100, 9000):
        assert check(where, softmax, (random(length) * 300,)).last_run.launches == 2
    for spoiler in (-np.inf, np.inf, np.nan):
        for end in (1, 5000, 9000):
            x = random(9000)
            x[:end] = spoiler
            check(where, softmax, (x,))


@pytest.mark.parametrize("where", LATER)
def test_exponentials_of_other_values_wait_for_the_maximum(where):
    def near_misses(x, y):
        other = np.exp(y - x.max()).sum()
        top = y.max()
        y -= 1
        return other, np.exp(y - top).sum()

    check(where, near_misses, (random(5000), random(5000) * 0.5))


@pytest.mark.parametrize("where", NARROW)
def test_integers_wrap_in_a_condition(where):
    def f(k, small, x):
        x[k * small == x] = 0
        return np.where(-small * small - small + 100 < small[::-1], x, 1)

    k = (np.arange(-60, 60) * 2**57)[::2]
    small = np.arange(-120, 120, 4, dtype=np.int8)
    agrees_on(f, lambda: (k, small, k * small + np.arange(60.0) % 2 * 2**60), **opened(where))


def summary(x):
    return x.sum(), x.max(), (x > 3.99).any(), (x > 0).sum()


@pytest.mark.parametrize("where", WIDE)
def test_full_reductions_share_a_launch_and_bring_back_only_their_totals(where):
    for size in LENGTHS[2:]:
        run = check(where, summary, (random(size),)).last_run
        assert (run.launches, run.bytes_to_host) == (1, 8 + 8 + 1 + 8)
    holes = random(5000)
    holes[4321] = np.nan
    check(where, summary, (holes,))


@pytest.mark.parametrize("where", NARROW)
def test_a_reduction_down_columns_uses_no_atomics(where):
    def column_sums(m):
        return m.sum(axis=0)

    shapes = [(0, 5), (5, 0), (20, 700), (63, 40), (5000, 3), (300, 130), (70, 17_000)]
    program = check(where, column_sums, *((random(*shape),) for shape in shapes))
    assert program.last_run.launches == 2
    assert not nodes(program, device.Atomic)


@pytest.mark.parametrize("where", WIDE)
def test_a_scan_takes_two_launches(where):
    def running(k):
        return np.cumsum(k)

    program = check(
        where, running, *((random(size, dtype=int),) for size in [0, 2, 40, 2049, 9000])
    )
    assert program.last_run.launches == 2


@pytest.mark.parametrize("where", NARROW)
def test_a_mask_keeps_the_order_and_only_its_result_comes_back(where):
    def positive(m):
        return m[m > 0]

    for shape in [(0, 3), (3, 0), (7, 9), (70, 130)]:
        m = random(*shape)
        run = check(where, positive, (m,)).last_run
    assert (run.bytes_to_device, run.bytes_to_host) == (m.nbytes, 8 + positive(m).nbytes)


@pytest.mark.parametrize("where", NARROW)
def test_a_histogram_counts_in_shared_memory_where_it_fits(where):
    def counted(k, weights):
        return np.bincount(k, weights)

    sizes = [(50, 7), (40_000, 7), (40_000, 9000)]
    calls = [
        (np.random.default_rng(0).integers(bins, size=size), random(size)) for size, bins in sizes
    ]
    assert any(launch.binned for launch in nodes(check(where, counted, *calls), device.Launch))


@pytest.mark.parametrize("where", LATER)
def test_an_array_that_is_also_read_gets_no_copy_in_shared_memory(where):
    def counting(x, state):
        for i in range(len(x)):
            for j in range(20):
                state[j] += x[i] * j
        for i in range(len(x)):
            x[i] += state[20 + i]

    program = check(where, counting, (random(300), np.arange(320.0)))
    assert program.last_run.launches == 1
    assert nodes(program, device.Atomic)
    assert not any(launch.binned for launch in nodes(program, device.Launch))


@pytest.mark.parametrize("where", NARROW)
def test_the_last_store_to_a_repeated_place_wins(where):
    def scatter(x, k, values):
        x[k] = values

    calls = [(np.zeros(9), random(size, dtype=int), random(size)) for size in (0, 5, 9000)]
    assert nodes(check(where, scatter, *calls), device.Atomic)


@pytest.mark.parametrize("where", NARROW)
def test_a_transpose_goes_through_a_tile(where):
    def symmetric(a, b, out):
        out[:] = a + b.T

    calls = [
        (random(i, j), random(j, i), np.zeros((i, j)))
        for i, j in [(2, 3), (32, 64), (33, 95), (200, 31)]
    ]
    program = check(where, symmetric, *calls)
    assert program.last_run == (1, 2 * 8 * 200 * 31, 8 * 200 * 31)
    assert nodes(program, device.Barrier)


def lookup(table, k, out):
    for i in range(len(k)):
        out[i] = table[k[i]]


def deposit(table, k, out):
    for i in range(len(k)):
        if k[i] == 99:
            raise KeyError("marked")
        out[k[i]] += table[0]


@pytest.mark.parametrize("where", NARROW)
@pytest.mark.parametrize("function", [lookup, deposit])
def test_a_bad_index_raises_after_the_writes_before_it(where, function):
    def arguments(**bad):
        k = np.arange(3000) % 3000 - 1500
        k[k == 99] = 0
        for position, value in bad.items():
            k[int(position[2:])] = value
        return random(3000), k, np.zeros(3000)

    program = check(where, function, arguments())
    assert program.last_run.launches == 2
    for bad in ({"at700": 3000, "at2000": 99}, {"at0": -3001}, {"at2999": 2**62}):
        _, wanted = agrees_on(function, lambda bad=bad: arguments(**bad), **opened(where))
        assert isinstance(wanted.error, IndexError)
    agrees_on(function, lambda: arguments(at5=99, at700=3000), **opened(where))


#: The body of `f(m)`, and the kinds of node that its kernels must have.
ROW_FORMS = {
    "row scan": ("return np.maximum.accumulate(m, axis=1), np.cumsum(m, axis=1)", device.Scan),
    "argmin": ("return np.argmin(m, axis=1) if m.size else np.zeros(0, int)", device.Fold),
    "normalise": ("return (m - m.mean(1, keepdims=True)) / m.std(1, keepdims=True)", device.Fold),
    "store between maps": (
        """
        for i in range(len(m)):
            m[i, 0] = m[i].sum()
            m[i, 1:] += m[i, 0]
            m[i, -1] = m[i, 1] - m[i, :-1].max()
        """,
        device.Leader,
    ),
    "zeroed scratch in a loop that breaks": (
        """
        for i in range(len(m)):
            kept = np.zeros(m.shape[1])
            for step in range(20):
                kept += m[i, ::-1]
                if abs(kept[1]) > 6:
                    break
            m[i] = kept
        """,
        device.Barrier,
    ),
    "total of row totals": (
        """
        total, largest = 1.0, -1e9
        for i in range(len(m)):
            row = 2.0
            for j in range(m.shape[1]):
                row += m[i, j]
                largest = max(largest, m[i, j])
            total += row * row
        return total, largest
        """,
        device.Fold,
    ),
    "columns in loop style": (
        """
        sums = np.zeros(m.shape[1])
        for i in range(len(m)):
            for j in range(m.shape[1]):
                sums[j] += m[i, j] ** 2
        return sums
        """,
        device.Atomic,
    ),
}


def function_of(parameters, body):
    return define(
        f"def f({parameters}):\n    {body}" if body[0] != "\n" else f"def f({parameters}):{body}"
    )


@pytest.mark.parametrize("where", LATER)
@pytest.mark.parametrize("form", ROW_FORMS)
def test_work_on_rows_is_right_for_every_team(where, form):
    body, kind = ROW_FORMS[form]
    program = check(where, function_of("m", body), *((random(*shape),) for shape in SHAPES))
    assert nodes(program, kind)


@pytest.mark.parametrize("where", LATER)
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "float16", "float32", "complex128"])
def test_each_size_of_element_is_reduced_scanned_and_scattered(where, dtype):
    def mixed(m, k):
        hits, largest = np.zeros(9, m.dtype), np.zeros(9, m.dtype)
        np.add.at(hits, k, m[:, 0])
        np.maximum.at(largest, k, m[:, 1])
        return m.max(), m.min(axis=1), m.max(axis=0), np.cumsum(m[:, 2]), hits, largest, m * m

    whole = [np.round(random(rows, 70, dtype=complex)) for rows in (3, 2500)]
    whole = [m if dtype == "complex128" else m.real.astype(int).astype(dtype) for m in whole]
    with warnings.catch_warnings():
        is_partly_on_host = dtype in ("float16", "complex128")
        warnings.simplefilter("ignore" if is_partly_on_host else "error", docc.DoccWarning)
        check(where, mixed, *((m, random(len(m), dtype=int)) for m in whole))


@pytest.mark.parametrize("where", LATER)
def test_a_scan_leaves_its_total(where):
    def offsets(counts, starts):
        total = 5.0
        for i in range(len(counts)):
            size = counts[i] * 2
            starts[i] = total
            total += size
        return total

    calls = [(np.round(random(size)), np.zeros(size)) for size in (0, 7, 5000)]
    assert nodes(check(where, offsets, *calls), device.Scan)


@pytest.mark.parametrize("where", LATER)
def test_a_total_that_steers_its_own_loop_is_no_scan(where):
    def spread(k):
        out, shift = np.zeros(len(k) + 256), np.uint8(0)
        for i in range(len(k)):
            out[i + int(shift)] = i
            shift ^= k[i]
        return out

    with pytest.warns(docc.DoccPerformanceWarning, match="reads shift"):
        program = check(where, spread, (random(5000, dtype=int).astype(np.uint8),))
    assert not nodes(program, device.Scan)


@pytest.mark.parametrize("where", LATER)
def test_small_matrix_products_share_a_launch_and_large_ones_do_not(where):
    def batched(a, b):
        return a @ b

    assert check(where, batched, (random(500, 3, 4), random(500, 4, 2))).last_run.launches == 1
    assert check(where, batched, (random(2, 130, 130), random(2, 130, 130))).last_run.launches == 2


@pytest.mark.parametrize("where", LATER)
def test_strict_math_adds_in_order(where):
    def sums(m):
        total = 0.0
        for x in m[:, 0]:
            total += x
        return total, m.sum(axis=0), np.cumsum(m, axis=1)

    m = random(3000, 40) * 10.0 ** random(3000, 40)
    with pytest.warns(docc.DoccPerformanceWarning, match="total"):
        found = docc.program(**opened(where), math="strict")(sums)(m)
    assert all(np.array_equal(ours, theirs) for ours, theirs in zip(found, sums(m), strict=True))


@pytest.mark.parametrize("where", LATER)
def test_names_that_cuda_has_taken_are_usable(where):
    names = "grid, team, plan, threadIdx, NAN, errno, M_PI, mirrors, totals, left"
    function = function_of(names, f"return ({names.replace(',', ' +')}).sum(axis=1).max()")
    check(where, function, tuple(random(20, 20) + i for i in range(10)))


@pytest.mark.parametrize(("width", "team"), [(3, "thread"), (100, "warp"), (2000, "block")])
def test_explain_names_the_team_for_these_sizes(capsys, width, team):
    docc.program(target="cuda", platform="sim")(softmax).explain(random(50, width))
    kernels = [line for line in capsys.readouterr().out.splitlines() if "^ kernel" in line]
    assert [line.partition("^ ")[2] for line in kernels] == [
        f"kernel with a {team} for each iteration"
    ]


def test_a_scheduled_sdfg_is_stored_and_drawn():
    program = check(("cuda", "sim"), softmax, (random(4, 40),))
    sdfg = program.last_sdfg
    assert type(sdfg).from_json(sdfg.to_json()) == sdfg
    for text in (str(sdfg), sdfg.to_dot()):
        assert "kernel [1-d grid" in text
        assert "to the device" in text
    assert not any(loop.threads for loop in nodes(program, n.Map))
