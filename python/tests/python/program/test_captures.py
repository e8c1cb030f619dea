"""What a function reads from outside itself is as current as it is in Python."""

import collections
import gc
import types
import weakref

import numpy as np
import pytest

import docc
from docc.runtime.dispatcher import MAX_OVERLOADS
from support.agreement import define


def test_changing_global_number_builds_only_once_more(own_cache):
    function = define("def f(x): return RATE * x", RATE=1.0)
    program = docc.program(function)
    for rate in (1.0, 2.0, -0.5, 7.0, 1.0):
        function.__globals__["RATE"] = rate
        assert program(3.0) == rate * 3.0
    assert len(own_cache.entries()) == 2
    function.__globals__["RATE"] = 2j
    assert program(3.0) == 6j
    del function.__globals__["RATE"]
    with pytest.raises(docc.CompileError, match="RATE"):
        program(3.0)


def test_small_global_array_that_grows_builds_only_once_more(own_cache):
    function = define("def f(x): return TABLE.sum() * x + len(TABLE)", TABLE=np.ones(2))
    program, table = docc.program(function), function.__globals__["TABLE"]
    for size in range(2, 9):
        table.resize(size, refcheck=False)
        assert program(3.0) == function(3.0)
    assert len(own_cache.entries()) == 2


def test_shape_of_a_small_global_array_stays_built_in_where_it_is_needed(own_cache):
    function = define("def f(): return tuple(TABLE)")
    program = docc.program(function)
    for size in (2, 3, 4):
        function.__globals__["TABLE"] = np.arange(size)
        assert program() == function()


def test_array_in_a_closure_is_changed_and_replaced():
    weights = np.ones(3)
    program = docc.program(lambda x: weights * x)
    assert program(2.0).tolist() == [2, 2, 2]
    weights[0] = 5
    assert program(2.0).tolist() == [10, 2, 2]
    weights = np.arange(2)
    assert program(2.0).tolist() == [0, 2]


def test_closure_variable_that_gets_its_value_late():
    program = docc.program(lambda x: x + late)
    with pytest.raises(docc.CompileError, match="late"):
        program(1)
    late = 2
    assert program(1) == 3


def test_helper_is_rebound_or_reloaded_in_place():
    function = define("def f(x): return helper(x)", helper=define("def f(x): return x + 1"))
    program = docc.program(function)
    assert program(3) == 4
    helper = function.__globals__["helper"] = define("def f(x): return x + 2")
    assert program(3) == 5
    helper.__code__ = define("def f(x): return x + 3").__code__
    assert program(3) == 6


def test_global_comes_to_hide_a_built_in():
    function = define("def f(x): return abs(x)")
    program = docc.program(function)
    assert program(-3) == 3
    function.__globals__["abs"] = define("def f(x): return 2 * x")
    assert program(-3) == -6


def test_attributes_and_items_are_current():
    settings, table = types.SimpleNamespace(gain=2.0), {"offset": 1.0}
    program = docc.program(lambda x: settings.gain * x + table["offset"])
    assert program(1.0) == 3.0
    settings.gain, table["offset"] = 4.0, 0.5
    assert program(1.0) == 4.5


def test_instance_comes_to_hide_a_method():
    class Model:
        def rate(self):
            return 1.0

    program, model = docc.program(lambda model: model.rate()), Model()
    assert program(model) == 1.0
    model.rate = lambda: 7.0
    assert [program(model), program(Model())] == [7.0, 1.0]


def test_named_tuple_with_a_method():
    class Point(collections.namedtuple("Point", "x y")):
        def total(self):
            return self.x + self.y

    assert docc.program(lambda point: point.total())(Point(1, 2)) == 3


def test_functions_imported_from_numpy_random():
    function = define(
        "def f(n):\n    seed(n)\n    return rand(), default_rng(n).random()",
        **{name: getattr(np.random, name) for name in ("seed", "rand", "default_rng")},
    )
    assert docc.program(function)(3) == function(3)


def test_order_of_a_dict_is_part_of_the_signature(own_cache):
    program = docc.program(lambda d: d["a"] - d["b"])
    assert [program({"a": 3, "b": 1}), program({"b": 1, "a": 5})] == [2, 4]
    assert len(own_cache.entries()) == 2


def test_new_function_for_each_call_is_built_once_and_let_go(own_cache):
    program, given = docc.program(lambda g, x: g(x)), []
    for _ in range(MAX_OVERLOADS + 10):

        def successor(x):
            return x + 1

        given.append(weakref.ref(successor))
        assert program(successor, 1) == 2
    gc.collect()
    assert [reference() for reference in given[1:10]] == [None] * 9
    assert len(own_cache.entries()) == 1
