"""Every sample call of every library entry, against NumPy.

The default run compiles several entries into one function; `--all` also takes them one by one.
"""

import ast
import importlib.util
import math
import operator

import numpy as np
import pytest

from docc.library import table
from docc.tools.comparison import differences
from support.agreement import TARGETS, agrees_on, define
from support.samples import sample_values

ENTRIES_PER_FUNCTION = 10
MODULES = {"operator": operator}
if importlib.util.find_spec("scipy"):
    importlib.import_module("scipy.special")
    MODULES["scipy"] = importlib.import_module("scipy")
GROUPS = [entry.samples for entry in dict.fromkeys(table.everything().values()) if entry.samples]
BATCHES = [
    GROUPS[i : i + ENTRIES_PER_FUNCTION] for i in range(0, len(GROUPS), ENTRIES_PER_FUNCTION)
]


def names_in(samples):
    nodes = ast.walk(ast.parse("\n".join(samples)))
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    return [name for name in sample_values() if name in used]


def changes_values(samples):
    values = sample_values()
    namespace = {"np": np, "math": math, "cmath": importlib.import_module("cmath"), **MODULES}
    with np.errstate(all="ignore"):
        eval(f"({', '.join(samples)},)", {**namespace, **values})
    return any(differences(sample_values(), values))


def compare(groups, target):
    """One function for some groups of samples. A group that changes values has its own."""
    owners = [place + 1 if changes_values(group) else 0 for place, group in enumerate(groups)]
    parameters, helpers, calls = {}, [], []
    for place, (group, owner) in enumerate(zip(groups, owners, strict=True)):
        own = {f"{name}_{owner}": (owner, name) for name in names_in(group)}
        parameters |= own
        helpers.append(
            f"def part{place}({', '.join(names_in(group))}): return ({', '.join(group)},)"
        )
        calls.append(f"part{place}({', '.join(own)})")
    main = f"def call({', '.join(parameters)}): return ({', '.join(calls)},)"

    def arguments():
        np.random.seed(5)
        values = {owner: sample_values() for owner in set(owners)}
        return [values[owner][name] for owner, name in parameters.values()]

    function = define("\n".join([*helpers, main]), "call", **MODULES)
    _, wanted = agrees_on(function, arguments, target=target)
    assert wanted.error is None


def problem_with(groups, target):
    try:
        compare(groups, target)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def check(groups, target):
    """On a failure, name the samples that also fail alone."""
    problem = problem_with(groups, target)
    if problem:
        suspects = [sample for group in groups if problem_with([group], target) for sample in group]
        alone = {sample: problem_with([[sample]], target) for sample in suspects}
        named = [f"{sample}\n    {found}" for sample, found in alone.items() if found]
        pytest.fail("\n".join(named) or f"only together: {groups}\n{problem}", pytrace=False)


def label(group):
    return group[0].lstrip("(").partition("(")[0][:32]


@pytest.mark.parametrize("batch", BATCHES, ids=lambda batch: " ".join(map(label, batch)))
def test_samples_agree_with_numpy(batch):
    check(batch, "openmp")


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("group", GROUPS, ids=label)
def test_each_entry_alone(group, target):
    check([group], target)
