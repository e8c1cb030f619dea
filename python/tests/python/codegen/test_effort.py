import numpy as np

import docc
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


def wraps_and_rounds(x, k):
    x *= 2
    return k[0] + 1 > k[0], x[1] * x[1] - x[2]


def test_a_lightly_optimised_body_keeps_its_arithmetic(monkeypatch, tmp_path):
    monkeypatch.setattr(effort, "_MANY_MAPS", 1)
    x, k = np.array([1, 0.05, (0.1 * 0.1) / 2]), np.array([2**63 - 1])
    compiled = docc.program(math="strict")(wraps_and_rounds).compile(x, k, output_folder=tmp_path)
    assert compiled(x, k) == (False, 0.0)
    assert "DOCC_LIGHTLY_OPTIMISED" in (tmp_path / "wraps_and_rounds_sdfg.cpp").read_text()
