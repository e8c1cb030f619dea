"""Dicts, objects and lists whose members are assigned in branches and loops."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import pytest

import docc
from support.agreement import agrees, agrees_at_sizes, raises_alike

SIGNS = [(np.array(values, float),) for values in ([], [2, -1, 3, 4, -5], [-1, -2], [1, 2, 9, 1])]


class Mean:
    unit = 1.0

    def __init__(self, width=None):
        self.count, self.total, self.seen = 0, 0.0, []
        if width is None:
            self.last = None
        else:
            self.last = np.zeros(width)

    def add(self, value):
        if value < 0:
            return self
        self.count += 1
        self.total += value * self.unit
        self.last = np.full(self.count, value)
        self.seen.append(value)
        return self

    @property
    def value(self):
        return self.total / max(self.count, 1)


class Doubled(Mean):
    def __init__(self):
        super().__init__(2)

    def add(self, value):
        return super().add(2 * value)


class Vector:
    __slots__ = ("x", "y")

    def __init__(self, x, y):
        self.x, self.y = x, y

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __rmul__(self, factor):
        return Vector(factor * self.x, factor * self.y)

    def __eq__(self, other):
        return self.x == other

    def __len__(self):
        return 2

    def __getitem__(self, axis):
        return self.y if axis else self.x


@dataclass
class Walker:
    start: float
    steps: list = field(default_factory=list)
    turns: list = field(default_factory=list)
    at: float = field(init=False)

    def __post_init__(self):
        self.at = 2 * self.start


def counts(x):
    found = {"up": 0, "down": 0, "sum": np.zeros(2)}
    alias = found
    for value in x:
        if value > 8:
            break
        if value < 0:
            alias["down"] += 1
            continue
        found["up"] += 1
        found["sum"] = found["sum"] + value
    return found


def methods(x):
    plain, doubled = Mean(), Doubled()
    for value in x:
        plain.add(value)
        doubled.add(value).add(1.0)
    return plain.value, plain.last, plain.seen, doubled.value, doubled.last


def one_of_two(x):
    up, down = {"n": 0}, {"n": 10}
    for value in x:
        chosen = up if value > 0 else down
        chosen["n"] += 1
    return up, down


def best_of_runs(x):
    def run(count):
        found = {"sum": 0.0, "count": count}
        if count == 0:
            return found
        for value in x[:count]:
            found["sum"] += value
        return found

    best = None
    for count in range(len(x)):
        found = run(count)
        if best is None or found["sum"] > best["sum"]:
            best = found
    return best


def swapped_members(x):
    pair = {"a": 0, "b": 1}
    for _ in x:
        for _ in range(len(x)):
            pair["a"], pair["b"] = pair["b"], pair["a"] + pair["b"]
    return pair


def layers(x):
    held = [None, np.zeros(2), np.ones((2, 2))]
    view = held[1]
    for value in x:
        held[0] = np.full(1, value)
        held[1] += value
        held[2] = held[2] @ held[2] * 0.5
    return held, view


def operators(x):
    total = Vector(0.0, 1.0)
    for value in x:
        total += float(value) * Vector(1.0, total[0])
    return total.x, total[1], len(total), bool(total == 3)


def dataclass_with_code(x):
    walker = Walker(0.5)
    for value in x:
        walker.at += value
        walker.steps.append(walker.at)
        if value < 0:
            walker.turns.append(len(walker.steps))
    return float(walker.at), walker.steps, walker.turns


def changed_in_a_condition(x):
    state = {"calls": 0}

    def is_positive(value):
        state["calls"] += 1
        return value > 0

    flags = [len(x) > 2 and is_positive(value) for value in x]
    print(is_positive(1.0) if len(x) else None)
    return int(sum(flags)), state["calls"]


@pytest.mark.parametrize("function", [counts, one_of_two, swapped_members, layers])
def test_members_change_in_loops(function):
    agrees_at_sizes(function, SIGNS)


@pytest.mark.parametrize(
    "function", [methods, best_of_runs, operators, dataclass_with_code, changed_in_a_condition]
)
def test_objects(function):
    agrees_at_sizes(function, SIGNS[1::2], debug=False)


def test_a_loop_over_items_sees_what_it_assigns():
    def f(x):
        found, total = {"a": x, "b": 1.0}, 0.0
        for _, value in found.items():
            found["b"] = 5.0
            total += value
        return total

    agrees(f, 2.0)


def test_a_message_shows_a_dict_as_it_was():
    def f(x):
        found = {"a": x}
        text = f"{found}"
        found["a"] = 0
        return text

    agrees(f, 2)


def test_keys_are_formatted_from_a_loop_s_index():
    def f(weights, x):
        for layer in range(1, 3):
            x = x * weights[f"w{layer}"] + weights["b" + str(layer)]
        return x

    agrees(f, {"w1": 2.0, "b1": 1.0, "w2": 3.0, "b2": 0.5}, 1.0)


def test_an_attribute_outside_the_slots_raises():
    def f(x):
        Vector(x, x).z = x

    raises_alike(AttributeError, f, 1.0)


def test_a_changed_constructor_takes_effect(monkeypatch):
    def other(self, x, y):
        self.x, self.y = y, x

    program = docc.program(lambda x: Vector(x, 0).x)
    assert program(3) == 3
    monkeypatch.setattr(Vector, "__init__", other)
    assert program(3) == 0


def test_a_list_of_records():
    def f(x):
        history = []
        for place, value in enumerate(x):
            history.append({"at": (place, [value]), "vector": Vector(value, place)})
        return [entry["at"] for entry in history], history[-1]["vector"].x

    agrees(f, np.arange(20.0))


def test_a_list_of_records_is_returned():
    agrees(lambda x: [{"value": value, "at": (1, [2.0])} for value in x], np.arange(3))


def test_an_array_that_starts_as_none():
    def f(x, count):
        last = None
        for _ in range(count):
            last = x
        return np.bincount(last)

    program = agrees(f, np.arange(3), 2)
    with pytest.raises(docc.CompileError, match="None cannot be used"):
        program(np.arange(3), 0)


def test_unpacking_a_value_whose_rank_depends_on_the_path():
    def f(x):
        rows = np.array([[value, 1.0] for value in x if value > 0])
        return (7, *rows.shape), max(0.0, 0.0, *rows[0]) if len(rows) else None

    agrees_at_sizes(f, SIGNS[1:3])


def test_an_empty_list_has_no_item():
    raises_alike(IndexError, lambda k: [][k[0]], np.arange(2))


def changed_in_a_list(x):
    entry, history = {"n": 0}, []
    for _ in x:
        entry["n"] += 1
        history.append(entry)
    return history


def key_on_one_path(x):
    found = {}
    if x[0] > 0:
        found["a"] = 1
    return len(found)


def attribute_on_one_path(x):
    mean = Mean()
    for value in x:
        mean.extra = value
    return mean.extra


def from_an_earlier_iteration(x):
    last = {"n": 0}
    for value in x:
        last["n"] += 1
        last = same = {"n": value}
    last["n"] = 5
    return same


class Logged:
    def __setattr__(self, name, value):
        pass


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (changed_in_a_list, "cannot hold"),
        (key_on_one_path, "keys of a dict"),
        (attribute_on_one_path, "not set on every path"),
        (from_an_earlier_iteration, "earlier iteration"),
        (lambda x: Logged(), "__setattr__"),
        (lambda x: x * Vector(1, 2), "operator"),
    ],
)
def test_refusals(function, reason):
    with pytest.raises(docc.CompileError, match=reason):
        docc.program(function).to_sdfg(np.ones(3))


def test_lists_that_one_call_makes_keep_their_own_types():
    def f(k, x):
        return list(itertools.product(k, x)), f"{k.tolist()} {x.tolist()}"

    agrees(f, np.arange(2), np.ones(2))


def test_a_dict_is_returned_with_a_member_of_several_kinds():
    def f(x):
        last = x[1:] if len(x) > 2 else None
        return {"last": last, "same": [last], "first": 1 if len(x) else "none"}

    agrees_at_sizes(f, SIGNS)
