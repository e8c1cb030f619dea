"""Every sample call of every library entry, against NumPy."""

import ast
import importlib

import numpy as np
import pytest

from docc.library.table import TABLE
from support.agreement import agrees_on, define
from support.samples import sample_values

ENTRIES = [entry for entry in dict.fromkeys(TABLE.values()) if entry.samples]


def function_for(samples):
    body = f"({', '.join(samples)},)"
    used = {node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)}
    names = [name for name in sample_values() if name in used]
    modules = {"operator": importlib.import_module("operator")}
    if "scipy" in used:
        pytest.importorskip("scipy.special")
        modules["scipy"] = importlib.import_module("scipy")
    return define(f"def call({', '.join(names)}):\n    return {body}\n", "call", **modules), names


@pytest.mark.parametrize(
    "target", ["openmp", *(pytest.param(t, marks=pytest.mark.slow) for t in ("none", "sequential"))]
)
@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.samples[0])
def test_samples_agree_with_numpy(entry, target):
    function, names = function_for(entry.samples)

    def arguments():
        np.random.seed(5)
        values = sample_values()
        return [values[name] for name in names]

    _, wanted = agrees_on(function, arguments, target=target)
    assert wanted.error is None
