"""Python's `random` gives the same numbers in compiled code, and is left in the same state."""

import random
from collections import deque
from concurrent.futures import ThreadPoolExecutor, wait
from random import gauss, shuffle
from random import random as unit

import numpy as np
import pytest

import docc
from docc.runtime import host, twisters
from support.agreement import agrees, define, raises_alike


def outcomes(function, *arguments):
    """Of the plain and the compiled function, each with the state of the module after it."""
    for run in (function, docc.program(function)):
        random.seed(3)
        yield run(*arguments), random.getstate()


def every_native_draw(source, count):
    reals, integers = [], []
    for i in range(count):
        reals += [source.random(), source.uniform(-i, 2.5), source.expovariate(i + 0.5)]
        reals += [source.gauss(i, 0.3), source.normalvariate(sigma=i)]
        integers += [source.randint(-i, i), source.randrange(i + 1), source.randrange(-5, i)]
        integers += [source.randrange(i, 2**45, i + 1), source.getrandbits(i % 64)]
        integers += [source.choice((3, 5, i))]
    return reals, integers


@pytest.mark.parametrize("count", [1, 700, 701])
def test_native_draws_have_pythons_bits(count):
    wanted, found = outcomes(every_native_draw, random, count)
    assert found == wanted
    ours, theirs = random.Random(4), random.Random(4)
    assert docc.program(every_native_draw)(ours, count) == every_native_draw(theirs, count)
    assert ours.getstate() == theirs.getstate()


def test_a_loop_of_draws_does_not_call_python(monkeypatch):
    program, calls, run = docc.program(every_native_draw), [], host._run
    monkeypatch.setattr(host, "_run", lambda *values: calls.append(1) or run(*values))
    program(random.Random(4), 1000)
    assert 0 < len(calls) < 50


def test_native_draws_take_turns_with_host_calls():
    def f(count):
        drawn = []
        for i in range(count):
            drawn += [gauss(0, 1), unit(), random.gauss(), random.betavariate(2, 3), gauss()]
            if i == 20:
                random.seed(i)
            drawn += [float(random.gauss(np.float32(1), 2)), np.random.RandomState(i).random()]
        return np.array(drawn).tolist()

    wanted, found = outcomes(f, 41)
    assert found == wanted


def test_a_bound_method_keeps_its_own_generator():
    def f(draw):
        return draw()

    program = docc.program(f)
    for seed in (1, 2):
        assert program(random.Random(seed).random) == random.Random(seed).random()


def test_generators_are_made_held_chosen_and_returned():
    class Walker:
        def __init__(self, seed):
            self.source = random.Random(seed)

    def f(given, count):
        walker, total = Walker(count), 0
        for i in range(count):
            source = given if i % 7 == 0 else walker.source
            total += source.randint(1, 6) + random.Random(i).randrange(9)
        return total, walker.source, given

    agrees(f, random.Random(1), 50)


def test_sequences_are_shuffled_and_sampled():
    def f(x, count):
        order, cards, x = list(range(count)), [1, 2, 3, 4], x.copy()
        for items in (order, cards, x):
            shuffle(items)
        first, second = random.sample(order, 2)
        picked = random.choices(order, weights=x, k=5), random.sample(cards, 3, counts=[2, 1, 1, 9])
        cards += random.sample(deque(order), 2)
        return order, cards, x.tolist(), first, second, picked, random.choice(x)

    wanted, found = outcomes(f, np.arange(30.0), 30)
    assert found == wanted


@pytest.mark.parametrize(
    ("call", "exception"),
    [
        ("source.randrange(n - i)", ValueError),
        ("source.randint(i, n - 1)", ValueError),
        ("source.randrange(0, 9, n - i)", ValueError),
        ("source.expovariate(n - i)", ZeroDivisionError),
        ("source.getrandbits(n - i)", ValueError),
        ("source.choice(range(n - i))", IndexError),
        ("source.sample(range(n), i)", ValueError),
        ("source.sample(np.arange(n), 1)", TypeError),
    ],
)
@pytest.mark.slow
def test_bad_parameters_raise_after_the_same_draws(call, exception):
    f = define(f"def f(source, n):\n    for i in range(2 * n):\n        {call}")
    raises_alike(exception, f, random.Random(1), 9)


def test_a_draw_beyond_64_bits_overflows():
    with pytest.raises(OverflowError, match="64 bits"):
        docc.program(lambda source: source.randrange(2**63, 2**64))(random.Random(1))


def test_threads_that_share_a_generator_get_different_numbers():
    @docc.program
    def draws(source, count):
        return np.array([source.random() for _ in range(count)])

    source, reference = random.Random(1), random.Random(1)
    draws.compile(source, 1)
    with ThreadPoolExecutor(3) as pool:
        drawn = np.concatenate(list(pool.map(draws, [source] * 6, [20_000] * 6)))
    assert sorted(drawn) == sorted(reference.random() for _ in drawn)


@pytest.mark.parametrize("call", ["source.random()", "random.sample(range(9), 2)"])
def test_a_host_call_waits_while_the_generator_is_on_loan(call):
    program, source = docc.program(define(f"def f(source): {call}", random=random)), random._inst
    program(source)
    with ThreadPoolExecutor(1) as pool:
        with twisters.lock_of(source):
            drawing = pool.submit(program, source)
            assert not wait([drawing], timeout=0.2).done
        drawing.result()


def test_verify_gives_both_runs_the_same_stream():
    @docc.program
    def noise(source, count):
        return [random.gauss() + source.random() for _ in range(count)]

    assert docc.verify(noise, random.Random(1), 9)


@pytest.mark.parametrize("kind", [random.SystemRandom, type("Own", (random.Random,), {})])
def test_another_kind_of_generator_is_refused(kind):
    with pytest.raises(docc.CompileError):
        docc.program(every_native_draw)(kind(), 3)
