"""`try`, `match` and generator functions."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import docc
from support.agreement import agrees, agrees_at_sizes, raises_alike

SIGNS = [(np.array(values, float),) for values in ([], [2, -1, 0, 4, 900], [-1, 0], [1, 2, 9, 1])]


class TooLargeError(ValueError):
    pass


def checked_ratio(value):
    if value > 100:
        raise TooLargeError(value, "too large")
    return math.sqrt(value) / float(value)


def clauses(x):
    stage, kept = 0, []
    for i in range(len(x) + 1):
        try:
            stage = 1
            value = x[i]
            stage = 2
            try:
                kept.append(checked_ratio(value))
            except ZeroDivisionError:
                kept.append(math.log(x[i - 1]))
        except TooLargeError:
            break
        except (ValueError, IndexError):
            kept.append(-stage)
            continue
        else:
            x[i] += 1
        stage = 3
    return np.array(kept, float), stage


def jitter(x):
    added, tries = 0.0, 0
    while True:
        try:
            return np.linalg.cholesky(np.diag(x + added)), np.linalg.eigvals(np.eye(2)), tries
        except np.linalg.LinAlgError:
            added, tries = 2 * added + 0.3, tries + 1


@pytest.mark.parametrize("function", [clauses, jitter])
def test_try(function):
    agrees_at_sizes(function, SIGNS)


def test_what_no_clause_catches_is_raised():
    def f(x):
        try:
            x[0] = 1
            y = np.linalg.inv(x.reshape(2, 2) * 0)
        except IndexError:
            y = x.reshape(2, 2)
        return y

    raises_alike(np.linalg.LinAlgError, f, np.zeros(4))


def test_a_shape_error_is_caught():
    def f(x, y):
        try:
            return x + y
        except Exception:
            return x

    agrees_at_sizes(f, [(np.ones(3), np.ones(3)), (np.ones(3), np.ones(2))])


@pytest.mark.slow
def test_a_dropped_print_still_raises():
    def f(x):
        try:
            print(x[3])
        except IndexError:
            return -x
        return x

    agrees_at_sizes(f, SIGNS[:3], debug=False)


def test_a_limit_of_docc_s_is_not_hidden():
    @docc.program
    def f(n):
        try:
            return n * n
        except OverflowError:
            return 0

    with pytest.raises(OverflowError, match="64 bits"):
        f(2**40)


def windows(x, width):
    if len(x) < width:
        return
    for start in range(0, len(x), width):
        yield x[start : start + width]
    yield x[:1]


def positive(values):
    for value in values:
        try:
            root = math.sqrt(value)
        except ValueError:
            continue
        yield root


def flattened(x):
    yield -1.0
    for window in windows(x, 2):
        yield from positive(window)


def fibonacci():
    a, b = 0, 1
    while True:
        yield a
        a, b = b, a + b


def carries(x):
    total, last = 0, None
    for count, value in enumerate(flattened(x)):
        if value == 0:
            continue
        if value > 20:
            break
        total, last = total + count * value, x[:count]
    else:
        total = -total
    return float(total), last


def consumers(x):
    limit = 0.0

    def above():
        for value in x:
            if value > limit:  # the consumer's latest
                yield value

    for value in above():
        limit += value
    return float(limit), next(n for n in fibonacci() if n > limit), list(positive(x))


def raises_in_the_body(x):
    seen = 0
    try:
        for root in positive(x):
            seen += 1
            math.log(root)  # The generator's own clause must not catch this.
    except ValueError:
        return -seen
    return seen


@pytest.mark.parametrize("function", [carries, consumers, raises_in_the_body])
def test_generators(function):
    agrees_at_sizes(function, SIGNS)


class Batches:
    def __init__(self, x):
        self.x = x

    def __iter__(self):
        yield from windows(self.x, 3)


def test_an_object_s_iterator():
    agrees(lambda batches: [batch.sum() for batch in batches], Batches(np.arange(7.0)))


@dataclass
class Circle:
    radius: float
    name: str = "circle"


class Box(NamedTuple):
    width: float
    height: float


def area(shape):
    match shape:
        case Circle(0):
            return "point"
        case Circle(r, name="circle") if r > 0:
            return 3 * r * r
        case Box(w, h) | {"width": w, "height": h}:
            return w * h
        case [first, *middle, last]:
            return first, middle, last
        case "unit" | None:
            return 1
        case int(n) | float(n):
            return n


def test_match():
    def f(shapes, k):
        steps = 0
        for value in k:
            match value % 3, value > 4:
                case 0, _:
                    steps += 1
                case rest, flag if flag:
                    steps += 10 * rest
        return [area(shape) for shape in shapes], steps

    shapes = [Circle(0), Circle(2.0), Circle(-1.0), Box(2, 3), {"height": 2, "width": 4}]
    agrees(f, [*shapes, (1, 2, 3, 4), [1, 2], None, "unit", "x", 2.5], np.arange(9))


def test_a_pattern_that_fails_binds_no_name():
    def f(pair, k):
        x = -1
        match pair, k:
            case (0, x) | (x, 0), 1:
                return x + 100
        return x

    agrees_at_sizes(f, [((1, 2), 1), ((0, 3), 1), ((4, 0), 1), ((4, 0), 2)])


def first_large(x):
    yield next(value for value in x if value > 9)


def test_stop_iteration_cannot_leave_a_generator():
    def f(x):
        try:
            return sum(first_large(x))
        except StopIteration:
            return 0.0

    raises_alike(RuntimeError, f, np.ones(2))


def catches_its_closing(x):
    try:
        yield x[0]
    except BaseException:
        x[0] = 0


def countdown(n):
    if n:
        yield n
        yield from countdown(n - 1)


def uses_the_exception(x):
    try:
        return x[9]
    except IndexError as error:
        return error


def cleans_up(x):
    try:
        return x[9]
    finally:
        x[0] = 0


def waits_for_ctrl_c(x):
    try:
        x[0] = 1
    except KeyboardInterrupt:
        return


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: sum(countdown(x[0])), "write a loop"),
        (positive, "itself be a generator"),
        (uses_the_exception, "leave out `as`"),
        (lambda x: next(catches_its_closing(x)), "GeneratorExit"),
        (cleans_up, "finally"),
        (waits_for_ctrl_c, "Catch it in the caller"),
    ],
)
def test_refusals(function, reason):
    with pytest.raises(docc.CompileError, match=reason):
        docc.program(function).to_sdfg(np.ones(1))
