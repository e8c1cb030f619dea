import copy
import inspect
import pickle
import weakref

import pytest

import docc


class Body:
    def __init__(self, mass):
        self.mass = mass

    @docc.program(target="none")
    def weight(self, g):
        """The force on it."""
        return self.mass * g


def test_the_tools_of_a_method_bind_its_instance(capsys):
    body = Body(2.0)
    assert body.weight.to_sdfg(9.0) == Body.weight.to_sdfg(body, 9.0)
    body.weight.explain(g=9.0)
    assert "returns float" in capsys.readouterr().out
    kernel = body.weight.compile(9.0)
    body.mass = 3.0
    assert kernel(10.0) == 30.0 and kernel.lib_path.endswith("libweight_sdfg.so")
    assert body.weight.last_sdfg is Body.weight.last_sdfg is not None
    assert docc.verify(body.weight, 9.0)


def test_the_tools_of_an_unbound_method_ask_for_its_instance():
    with pytest.raises(TypeError) as raised:
        Body.weight.explain(9.0)
    assert "pass it as the first argument" in raised.value.__notes__[0]


def test_it_passes_for_a_bound_method():
    body = Body(2.0)
    bound = body.weight
    assert inspect.ismethod(bound) and str(inspect.signature(bound)) == "(g)"
    assert (bound.__name__, bound.__doc__) == ("weight", "The force on it.")
    assert bound.__module__ == __name__ and bound.__self__ is body
    assert {bound, body.weight} == {bound} and bound != Body(2.0).weight
    assert weakref.WeakMethod(bound)() == copy.copy(bound) == bound
    for other in (copy.deepcopy(bound), pickle.loads(pickle.dumps(bound))):
        assert other.__self__ is not body and other(4.0) == 8.0


def test_a_bound_method_as_an_argument():
    @docc.program(target="none")
    def twice(force, g):
        return 2 * force(g)

    assert [twice(Body(mass).weight, 10.0) for mass in (1.0, 3.0)] == [20.0, 60.0]
    assert docc.verify(twice, Body(1.0).weight, 10.0)
