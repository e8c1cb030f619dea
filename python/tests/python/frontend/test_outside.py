"""Changing the objects, dicts and lists that the caller holds."""

import collections
import copy
import dataclasses
import functools
import sys
import types

import numpy as np
import pytest

import docc
from docc.tools.comparison import Outcome, outcome_differences
from support.agreement import agrees, agrees_at_sizes, agrees_on, raises_alike

X = np.array([0.5, 2.0, -1.0, 3.0])


class Filter:
    gain = 0.5

    def __init__(self):
        self.state, self.steps, self.last, self.log = np.zeros(2), 0, None, []
        self.moments = {"mean": np.zeros(2), "count": 0}

    def step(self, value):
        self.steps += 1
        self.state = self.gain * self.state + value
        self.state[0] += 1  # after the assignment, which must not have taken a copy
        self.log.append((self.steps, self.state))
        if value > 9:
            raise ValueError("too large")
        if value > 1:
            self.last = self.state[::-1]
            self.gain *= 0.5
        for key in self.moments:
            self.moments[key] = self.moments[key] + 1


def run(one, values):
    for value in values:
        one.step(value)
    return one


def test_calls_leave_an_object_as_python_does():
    program, ours, theirs = docc.program(run), Filter(), Filter()
    for values in (X[:0], X, np.array([1.0, 10.0, 2.0]), X):
        wanted, found = Outcome.of(run, (theirs, values)), Outcome.of(program, (ours, values))
        assert not list(outcome_differences(wanted, found))
    assert found.result is ours
    assert ours.log[-1][1] is ours.state
    assert ours.last.base is ours.state


def test_nothing_leaks():
    def f(holder, n):
        for i in range(n):
            holder["held"] = (holder["x"], i) if i % 2 else holder["x"]
        return np.linalg.inv(np.zeros((n, n)))

    program, x = docc.program(f), np.ones(3)
    holder, counts = {"x": x, "held": None}, []
    for _ in range(3):
        with pytest.raises(np.linalg.LinAlgError):
            program(holder, 6)
        assert holder["held"][0] is x
        assert holder["held"][1] == 5
        holder["held"] = None
        counts.append((sys.getrefcount(x), sys.getrefcount(holder)))
    assert counts[1] == counts[2]


@dataclasses.dataclass
class Body:
    mass: float
    place: np.ndarray


def test_one_object_under_two_names():
    def f(a, others):
        a.mass += 1
        others[0].mass *= 3
        others[1] = a
        return a.mass

    program = docc.program(f)
    for shares in (False, True, False):
        a = Body(1.0, X)
        others = [a if shares else Body(1.0, X), None]
        assert program(a, others) == (6 if shares else 2)
        assert (others[0].mass, others[1]) == (6 if shares else 3, a)
        assert others[1] is a


class Model:
    def fit(self, x):
        self.losses = []
        for value in x:
            self.cache = {"square": value * value}
            self.losses.append(self.cache["square"])
        self.cache = {}
        self.cache["count"] = len(x)


def test_a_container_is_assigned_and_then_filled():
    agrees(lambda model, x: model.fit(x), Model(), X)


def test_a_container_is_filled_until_an_exception():
    def f(model, x, places):
        model.seen, model.counts = [], {"steps": 0}
        for place in places:
            model.counts["steps"] += 1
            if place < 0:
                raise KeyError(place, "is negative")
            model.seen.append(x[place])

    agrees_at_sizes(f, [(Model(), X, np.array([0, 1, last])) for last in (2, 9, -1)])


@pytest.mark.slow
def test_a_table_of_lists_is_filled_until_an_exception():
    def f(model, x, places):
        model.seen, model.counts = [], {"steps": 0}
        model.groups = collections.defaultdict(list)
        for place in places:
            model.counts["steps"] += 1
            model.seen.append(x[place])
            model.groups[int(place)].append(1)

    raises_alike(IndexError, f, Model(), X, np.array([0, 1, 9]))


def test_the_caller_s_containers_are_handed_on_and_not_copied():
    @docc.program
    def f(model, items, table, body, log):
        model.items, model.pair = items, (table, body)
        log.append(table)
        table |= {"b": 2}

    model, items, table, body, log = Model(), [1, 2], {"a": 1}, Body(1.0, X), []
    f(model, items, table, body, log)
    assert list(map(id, (model.items, *model.pair, *log))) == [
        *map(id, (items, table, body, table))
    ]
    assert table == {"a": 1, "b": 2}


def test_a_list_of_arrays_is_updated_item_by_item():
    def f(weights, steps):
        for _ in range(steps):
            for i in range(len(weights)):
                weights[i] = weights[i] - 0.1 * weights[i - 1].sum()

    agrees(f, [X, np.eye(2)], 3)


def test_a_long_list_can_be_appended_to():
    def f(history, x):
        history.extend([v for v in x if v > 0])
        history.append(None)
        return history

    program = agrees(f, [0.0] * 300, X)
    history = []
    assert program(history, X) is history
    assert history == [0.5, 2, 3, None]


@pytest.mark.slow
def test_a_list_is_handed_to_a_helper_that_appends():
    def note(value, log):
        if log is not None:
            log.append(value)

    def f(state, x):
        for value in x:
            log = state.low
            if value > 1:
                log = state.high
            note(value, log)

    agrees(f, types.SimpleNamespace(low=[], high=[]), np.tile(X, 2))


def test_attributes_by_name():
    def f(body):
        if not hasattr(body, "speed"):
            body.speed = 0.0
        setattr(body, "speed", body.speed + getattr(body, "kick", 1))  # noqa: B010
        return dataclasses.replace(body, mass=2)

    program, body = agrees(f, Body(1.0, X)), Body(1.0, X)
    for speed in (1, 2):
        program(body)
        assert body.speed == speed
    body.kick = 5
    program(body)
    assert body.speed == 7


@pytest.mark.slow
def test_verify_leaves_the_arguments_alone():
    one = Filter()
    before = copy.deepcopy(one)
    docc.verify(docc.program(run), one, X[:0:-1])
    assert (one.steps, one.log, one.moments["count"]) == (before.steps, [], 0)


class Counter:
    count = 0


def hides_the_class_s_attribute(x):
    counter, total = Counter(), 0
    for _ in x:
        counter.count += 1
        total += counter.count
    return total


def reads_what_it_appends_to(items):
    items.append(1)
    return len(items)


def changes_what_it_has_appended(items):
    row = [1]
    items.append(row)
    row[0] = 2


def reshapes_what_it_has_assigned(model):
    model.x = x = np.ones(4)
    x.shape = 2, 2


@pytest.mark.parametrize(
    ("function", "argument", "reason"),
    [
        (reshapes_what_it_has_assigned, Model(), "under another name"),
        (hides_the_class_s_attribute, X, "not set on every path"),
        (reads_what_it_appends_to, [], "is appended to"),
        (changes_what_it_has_appended, [], "that changes"),
        (lambda table: (table.update(b=1), table.pop("a")), {"a": 1}, "cannot be changed"),
    ],
)
def test_refusals(function, argument, reason):
    with pytest.raises(docc.CompileError, match=reason):
        docc.program(function).to_sdfg(argument)


def test_a_key_is_added_during_the_last_iteration():
    def f(table):
        table[True] = table[np.int64(8)] = 0
        for key in table:
            if key == 8:
                table["last"] = 1

    raises_alike(RuntimeError, f, {"a": 1})


def test_a_frozen_object_raises():
    @dataclasses.dataclass(frozen=True)
    class Frozen:
        size: int

    def f(frozen):
        frozen.size = 2

    _, wanted = agrees_on(f, lambda: [Frozen(1)])
    assert isinstance(wanted.error, dataclasses.FrozenInstanceError)


class Grid:
    def __init__(self):
        self._values, self.area_count = np.ones(3), 0

    @property
    def values(self):
        return self._values

    @values.setter
    def values(self, new):
        self._values = np.maximum(new, 0)

    @functools.cached_property
    def area(self):
        self.area_count += 1
        return self._values.sum()


def test_setters_and_cached_properties():
    def f(grid, n):
        area = grid.area
        for _ in range(n):
            grid.values = grid.values - 0.25 * grid.area
        return area

    program, ours, theirs = docc.program(f), Grid(), Grid()
    for n in (1, 2):
        wanted, found = Outcome.of(f, (theirs, n)), Outcome.of(program, (ours, n))
        assert not list(outcome_differences(wanted, found))


@pytest.mark.filterwarnings("ignore::docc.DoccPerformanceWarning")
def test_a_device_target_refuses():
    program = docc.program(target="cuda", platform="sim")(lambda table, x: table.update(y=2 * x))
    with pytest.raises(docc.CompileError, match="device target"):
        program.explain({}, X)
