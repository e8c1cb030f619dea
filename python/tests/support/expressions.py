"""Comparing many expressions with NumPy at the price of one compilation."""

import copy

import docc
from docc.tools.comparison import Outcome, outcome_differences
from support.agreement import define


def check_expressions(expressions, *inputs, raising=False, **options):
    """Each expression on each dict of named values. One function holds them all and picks one at
    run time, so that an exception in one hides no other."""
    names = list(inputs[0])
    cases = "".join(f"    if case == {n}: return {text}\n" for n, text in enumerate(expressions))
    function = define(f"def f(case, {', '.join(names)}):\n{cases}")
    program = docc.program(**options)(function)
    problems = []
    for values in inputs:
        for case, text in enumerate(expressions):
            wanted, found = (
                Outcome.of(run, [case, *copy.deepcopy([values[name] for name in names])])
                for run in (function, program)
            )
            if isinstance(found.error, docc.CompileError):
                raise found.error
            if raising is not None and (wanted.error is not None) != raising:
                problems.append(f"{text}: NumPy's exception is {wanted.error!r}")
            problems += [f"{text}: {problem}" for problem in outcome_differences(wanted, found)]
    assert not problems, "\n".join(problems)
