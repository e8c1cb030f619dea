"""Recursive functions, which become procedures."""

import threading

import numpy as np
import pytest

import docc
from docc.sdfg import StructuredSDFG
from support.agreement import TARGETS, agrees, raises_alike

WEIGHTS = np.array([0.5, 2.0])


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def is_even(n):
    return True if n == 0 else is_odd(n - 1)


def is_odd(n):
    return False if n == 0 else is_even(n - 1)


def weighted(n, total=0):
    return total if n == 0 else weighted(n - 1, total + WEIGHTS[n % 2])


def fft(x):
    n = len(x)
    if n == 1:
        return x + 0j
    even, odd = fft(x[::2]), fft(x[1::2])
    odd = odd * np.exp(-2j * np.pi * np.arange(n // 2) / n)
    result = np.empty(n, complex)
    result[: n // 2], result[n // 2 :] = even + odd, even - odd
    return result


def quicksort(a):
    if len(a) < 2:
        return
    split = 0
    for i in range(len(a)):
        if a[i] <= a[-1]:
            a[i], a[split] = a[split], a[i]
            split += 1
    quicksort(a[: split - 1])
    quicksort(a[split:])


def euclid(a, b):
    if b == 0:
        return a, (1, 0)
    divisor, (x, y) = euclid(b, a % b)
    return divisor, (y, x - a // b * y)


def search(a, wanted, low, high):
    if low >= high:
        return None
    middle = (low + high) // 2
    if a[middle] == wanted:
        return middle
    if a[middle] < wanted:
        return search(a, wanted, middle + 1, high)
    return search(a, wanted, low, middle)


def centred(m, axis, times):
    return m if times == 0 else centred(m - m.sum(axis=axis, keepdims=True), axis, times - 1)


def twice(n):
    if n == 0:
        made = np.zeros(3)
        return made, made
    return twice(n - 1)


def test_numbers_and_tuples():
    def f(n):
        return fibonacci(n), fibonacci(20), is_even(n), weighted(n), euclid(240, n)

    agrees(f, 14)


@pytest.mark.parametrize("target", TARGETS)
def test_arrays(target):
    def f(x, m):
        spectrum = fft(x)
        quicksort(x)
        return spectrum, search(x, x[3], 0, len(x)), search(x, 7.0, 0, len(x)), centred(m, 1, 2)

    rng = np.random.default_rng(0)
    agrees(f, rng.random(16), rng.random((3, 4)).T, target=target)


def test_results_that_share_memory():
    def f(n):
        one, other = twice(n)
        before = other + 1
        one[:] = 5
        return before, other + 1

    agrees(f, 2)


def test_a_nested_function_reads_its_closure():
    def f(links, start):
        seen = np.zeros(len(links), bool)

        def visit(node):
            seen[node] = True
            return 1 + sum(
                visit(to) for to in range(len(links)) if links[node, to] and not seen[to]
            )

        return visit(start), seen

    agrees(f, np.eye(5, k=2, dtype=bool), 0)


def test_an_exception_keeps_earlier_writes():
    def f(a, i):
        a[i] = i
        f(a, i + 1)

    raises_alike(IndexError, f, np.zeros(4), 0)


def test_runaway_recursion_raises_on_any_thread():
    @docc.program
    def f(n):
        return 0 if n < 0 else f(n + 1) // 2 + 1

    def run():
        with pytest.raises(RecursionError):
            f(0)
        finished.append(True)

    finished = []
    run()
    old = threading.stack_size(256 << 10)
    try:
        thread = threading.Thread(target=run)
        thread.start()
        thread.join()
    finally:
        threading.stack_size(old)
    assert finished == [True, True]


def test_procedures_are_in_every_format():
    sdfg = docc.program(fibonacci).to_sdfg(5)
    [procedure] = sdfg.procedures
    assert StructuredSDFG.from_json(sdfg.to_json()).procedures == (procedure,)
    assert f"sdfg {procedure.name}(" in str(sdfg)
    assert f"{procedure.name}(n: int)" in sdfg.to_dot()


def test_recursion_that_takes_a_tuple_apart_is_inlined():
    def total(items):
        return items[0] + total(items[1:]) if items else 0

    assert not docc.program(total).to_sdfg((1, 2.5, 3)).procedures
