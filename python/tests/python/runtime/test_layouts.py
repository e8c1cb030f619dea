"""The bridge and `array_spec` must put every array in the same class."""

import ctypes
import pickle

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from docc.runtime import bridge, plans
from docc.runtime.signature import Signature
from docc.runtime.specs import array_spec

NONE_KIND = 4
MEMORY = np.zeros(1 << 15, np.uint8)


@ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.POINTER(ctypes.c_int32)] * 4)
def return_none(arguments, results, error, host):
    results[0] = NONE_KIND
    return 0


def bridge_accepts(spec, array):
    signature = Signature(None, (spec,), ())
    plan = plans.encode(signature, signature)
    plans.add_version(plan, ctypes.cast(return_none, ctypes.c_void_p).value, 1, True)
    return bridge.dispatcher([(plan, signature)], lambda array: "no match")(array) is None


@st.composite
def arrays(draw, rank, dtypes):
    dtype = np.dtype(draw(dtypes))
    shape = draw(st.tuples(*[st.sampled_from([0, 1, 1, 2, 2, 2, 3, 3])] * rank))
    steps = st.sampled_from([0, 1, 1, 1, -1, 2, 2, 3, 4, 6, -6, 9, 1.5])
    strides = [int(draw(steps) * dtype.itemsize) for _ in shape]
    offset = MEMORY.size // 2 + draw(st.sampled_from([0, 0, 0, 0, 1, 4]))
    return np.ndarray(shape, dtype, MEMORY, offset, strides)


@st.composite
def similar_arrays(draw):
    dtypes = st.sampled_from(["bool", "int16", "int64", "longlong", "float64", "complex64"])
    usual = st.just(draw(dtypes))
    return draw(st.lists(arrays(draw(st.integers(0, 4)), usual | usual | dtypes), max_size=6))


@settings(max_examples=400, deadline=None, derandomize=True)
@given(similar_arrays())
def test_bridge_accepts_just_the_arrays_of_the_same_spec(group):
    for spec in [array_spec("a", array) for array in group]:
        for array in group:
            assert bridge_accepts(spec, array) == (array_spec("a", array) == spec)


def test_dtypes_are_compared_by_meaning():
    x = np.ones(3)
    spec = array_spec("a", x)
    assert bridge_accepts(spec, pickle.loads(pickle.dumps(x)))
    for other in (x.dtype.newbyteorder(), "int64", "M8[s]", "complex64", [("a", "f8")]):
        assert not bridge_accepts(spec, x.view(other))
