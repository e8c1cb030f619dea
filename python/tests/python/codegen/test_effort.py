import numpy as np

from docc.codegen import effort
from support.inspection import Optimised


def maps_only(x):
    x *= 2
    return x / x.sum()


def with_a_recurrence(x):
    for i in range(1, len(x)):
        x[i] += x[i - 1]
    return x / x.sum()


def is_light(function):
    found = Optimised(function, np.arange(9.0))
    return effort.only_starts_maps(found.stages["py5.post_sched"].body)


def test_only_a_long_body_without_loops_of_its_own_is_optimised_lightly(monkeypatch):
    monkeypatch.setattr(effort, "_MANY_MAPS", 2)
    assert is_light(maps_only)
    assert not is_light(with_a_recurrence)
    monkeypatch.undo()
    assert not is_light(maps_only)
