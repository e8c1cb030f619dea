"""Lists of numbers from outside that are too long to be taken apart."""

from types import SimpleNamespace

import numpy as np
import pytest

import docc
from support.agreement import agrees, agrees_at_sizes, define

rng = np.random.default_rng(0)
TABLE = list(range(1000))


def summary(items):
    doubled = [2 * item for item in items[::100]]
    return sum(items), items[-1], len(items), np.asarray(items)[1:] * 2, doubled, items + doubled


def test_one_program_tells_the_types_of_the_items_apart():
    x = rng.random(300)
    lists = [x.tolist(), list(range(700)), list(x), x.tolist() * 2, x[:9].tolist()]
    agrees_at_sizes(summary, [(items,) for items in lists])


@pytest.mark.slow
@pytest.mark.parametrize("item", [True, 1j, np.float32(0.5), np.int16(3)])
def test_other_numbers(item):
    agrees(lambda items: (items[3], np.array(items)), [item] * 300)


def test_ints_among_floats_are_promoted():
    agrees(lambda items: np.array(items), [0, *rng.random(300).tolist()])


def test_each_call_sees_the_current_items(monkeypatch):
    def f(model, place):
        return TABLE[place] + model.weights[place]

    program, model = docc.program(f), SimpleNamespace(weights=[0.5] * 400)
    assert program(model, 7) == 7.5
    monkeypatch.setitem(globals(), "TABLE", TABLE[::-1])
    model.weights[7] = 0.25
    assert program(model, 7) == 992.25
    with pytest.raises(IndexError):
        program(model, 400)


def test_a_copy_can_be_changed_and_either_of_two_chosen():
    def f(first, second, flag):
        items = list(first if flag else second)
        items[0] = -1.0
        return sorted(items)[:5]

    agrees(f, rng.random(300).tolist(), rng.random(400).tolist(), False)


def test_one_is_read_while_another_is_appended_to():
    def f(items, found):
        found.append(max(items))

    items = rng.random(300).tolist()
    program = agrees(f, items, [0.5] * 300)
    with pytest.raises(docc.CompileError, match="is appended to"):
        program(items, items)


@pytest.mark.parametrize(
    "change",
    [
        "items[0] = 1.0",
        "items.sort()",
        "items.pop()",
        "items += [1.0]",
        "del items[:5]",
        "(items if flag else [1.0]).insert(0, 2.0)",
        "[items for _ in range(len(items))][0][0] = 1.0",
    ],
)
def test_a_change_is_refused(change):
    with pytest.raises(docc.CompileError, match="the long list 'items' comes from outside"):
        docc.program(define(f"def f(items, flag):\n    {change}"))([0.5] * 300, True)


@pytest.mark.parametrize("odd", [None, "1", 2**70, [1], np.int8(1)])
def test_other_items_are_refused_by_a_program_that_took_ints(odd):
    program = agrees(lambda items: items[0], list(range(300)))
    with pytest.raises(docc.CompileError, match="use an array"):
        program([*range(300), odd])


def test_an_int_that_no_float_holds_is_refused_among_floats():
    program = agrees(lambda items: items[0], [1e300, 2**60, *[0.5] * 300])
    with pytest.raises(docc.CompileError, match="use an array"):
        program([2**60 + 1, *[0.5] * 300])


def test_the_callers_object_never_gets_a_copy():
    def given(owner, first, second, flag):
        owner.items = first

    def chosen(owner, first, second, flag):
        owner.items = first if flag else second

    owner, first, second = SimpleNamespace(items=None), [0.5] * 300, [1.5] * 300
    docc.program(given)(owner, first, second, True)
    assert owner.items is first
    with pytest.raises(docc.CompileError, match="the long list 'first'"):
        docc.program(chosen)(owner, first, second, True)


def fibonacci(count):
    return count if count < 2 else fibonacci(count - 1) + fibonacci(count - 2)


def table_sum(count):
    return TABLE[count] + table_sum(count - 1) if count else 0


def test_only_a_recursive_function_that_reads_one_is_refused():
    agrees(lambda count: fibonacci(count) + TABLE[count], 9)
    with pytest.raises(docc.CompileError, match="cannot use the long list 'TABLE'"):
        docc.program(table_sum)(9)


@pytest.mark.parametrize("length", [2, 300])
def test_the_callers_list_is_extended(length):
    agrees(lambda x, found: found.extend([2 * v for v in x]), rng.random(3), [0.5] * length)


def test_the_tools_and_a_device_take_one(capsys):
    items = rng.random(300).tolist()
    program = docc.program(summary)
    assert docc.verify(program, items)
    program.explain(items)
    assert "items: list" in capsys.readouterr().out
    agrees(lambda items: np.sqrt(items).sum(), items, target="cuda", platform="sim")
