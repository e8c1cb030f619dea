"""Every sample call of every library entry, against NumPy.

Several entries are compiled into one function. Without `--all`, a third of those run, on `openmp`.
"""

import ast
import functools
import importlib.util
import itertools
import math
import operator
import random
import re

import numpy as np
import pytest

import docc
from docc.library import table, toolbox
from docc.library.routines import Routine
from docc.tools.comparison import differences
from support.agreement import TARGETS, agrees_on, define
from support.samples import Point, sample_values

ENTRIES_PER_FUNCTION = 10
MODULES = {"operator": operator, "docc": docc, "functools": functools, "itertools": itertools}
for name in ("bisect", "collections", "copy", "dataclasses", "heapq", "random", "time", "warnings"):
    MODULES[name] = importlib.import_module(name)
MODULES["Point"] = Point
if importlib.util.find_spec("scipy"):
    importlib.import_module("scipy.special")
    importlib.import_module("scipy.linalg")
    for name in (*toolbox.HOST_CALLS, "scipy.stats"):
        importlib.import_module(name)
    MODULES["scipy"] = importlib.import_module("scipy")
GROUPS = [entry.samples for entry in dict.fromkeys(table.everything().values()) if entry.samples]
#: Hash tables and queues take seconds each to compile, and SciPy's routines are many.
COSTLY = re.compile(
    r"\b(set\(|collections|heapq|scipy\.(?!special)\w+|polynomial|dict\(zip)|\{(k\[|v:)"
)
BATCHES = [
    (groups[i : i + size], costly)
    for costly, size in ((False, ENTRIES_PER_FUNCTION), (True, 4))
    for groups in [[group for group in GROUPS if bool(COSTLY.search(" ".join(group))) == costly]]
    for i in range(0, len(groups), size)
]


def names_in(samples):
    nodes = ast.walk(ast.parse("\n".join(samples)))
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    return [name for name in sample_values() if name in used]


def evaluate(samples, values):
    namespace = {"np": np, "math": math, "cmath": importlib.import_module("cmath"), **MODULES}
    with np.errstate(all="ignore"):
        eval(f"({', '.join(samples)},)", {**namespace, **values})


def changes_values(samples):
    values = sample_values()
    evaluate(samples, values)
    return any(differences(sample_values(), values))


def compare(groups, target, make_values):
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
        random.seed(5)
        values = {owner: make_values() for owner in set(owners)}
        return [values[owner][name] for owner, name in parameters.values()]

    function = define("\n".join([*helpers, main]), "call", **MODULES)
    _, wanted = agrees_on(function, arguments, target=target)
    assert wanted.error is None


def problem_with(groups, *setting):
    try:
        compare(groups, *setting)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def check(groups, target, make_values=sample_values):
    """On a failure, name the samples that also fail alone."""
    setting = target, make_values
    problem = problem_with(groups, *setting)
    if problem:
        suspects = [
            sample for group in groups if problem_with([group], *setting) for sample in group
        ]
        alone = {sample: problem_with([[sample]], *setting) for sample in suspects}
        named = [f"{sample}\n    {found}" for sample, found in alone.items() if found]
        pytest.fail("\n".join(named) or f"only together: {groups}\n{problem}", pytrace=False)


def label(group):
    return group[0].lstrip("(").partition("(")[0][:32]


@pytest.mark.parametrize(
    ("batch", "target"),
    [
        pytest.param(
            batch,
            target,
            id=f"{' '.join(map(label, batch))}-{target}",
            marks=() if target == "openmp" and place % 3 == 0 and not costly else pytest.mark.slow,
        )
        for place, (batch, costly) in enumerate(BATCHES)
        for target in TARGETS
    ],
)
def test_samples_agree_with_numpy(batch, target):
    check(batch, target)


def as_dtype(dtype):
    values = sample_values()
    for name in ("x", "y", "m", "t", "spd"):
        values[name] = np.asfortranarray(np.abs(values[name]) * 4).astype(dtype)
    return values | {"n": np.int16(values["n"]), "s": np.float32(values["s"])}


def check_host_calls(respell, make_values):
    """Those of the respelled samples of NumPy's probed routines that NumPy accepts."""

    def is_valid(sample):
        if not sample or "scipy" in sample:  # Some of SciPy's do not end on whole numbers.
            return False
        try:
            evaluate([sample], make_values())
        except Exception:
            return False
        return True

    entries = [
        e for e in dict.fromkeys(table.TABLE.values()) if isinstance(e.implementation, Routine)
    ]
    groups = [list(filter(is_valid, map(respell, entry.samples))) for entry in entries]
    groups = list(filter(None, groups))
    assert len(groups) > 30
    for start in range(0, len(groups), ENTRIES_PER_FUNCTION):
        check(groups[start : start + ENTRIES_PER_FUNCTION], "sequential", make_values)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32", "complex64"])
def test_probes_find_the_results_for_other_types(dtype):
    check_host_calls(str, lambda: as_dtype(dtype))


@pytest.mark.slow
def test_a_random_state_gives_the_types_that_a_generator_does():
    def respell(sample):
        return "rng." in sample and sample.replace("rng.", "np.random.RandomState(n).")

    check_host_calls(respell, sample_values)
