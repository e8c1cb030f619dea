"""Running a function compiled and plain, and requiring the same outcome."""

import copy
import hashlib
import linecache
import textwrap

import docc
from docc.tools.comparison import Outcome, outcome_differences

TARGETS = ("none", "sequential", "openmp")


def agrees_on(function, make_arguments, **options):
    """Compare on fresh arguments from `make_arguments()`; returns the program."""
    program = docc.program(**options)(function)
    wanted = Outcome.of(function, make_arguments())
    found = Outcome.of(program, make_arguments())
    if isinstance(found.error, docc.CompileError):
        raise found.error
    problems = list(outcome_differences(wanted, found))
    assert not problems, "\n".join(problems)
    return program, wanted


def agrees(function, *arguments, **options):
    """Compare on copies of the arguments, where NumPy does not raise; returns the program.
    A copy is dense, so use `agrees_on` for strided or overlapping arguments."""
    program, wanted = agrees_on(function, lambda: copy.deepcopy(arguments), **options)
    assert wanted.error is None, f"NumPy raised {wanted.error!r}"
    return program


def agrees_at_sizes(function, all_arguments, **options):
    """Compare one program on copies of each tuple of arguments."""
    program = docc.program(**options)(function)
    for arguments in all_arguments:
        wanted, found = (Outcome.of(f, copy.deepcopy(arguments)) for f in (function, program))
        shapes = [getattr(argument, "shape", argument) for argument in arguments]
        problems = list(outcome_differences(wanted, found))
        assert not problems, (shapes, problems)


def raises_alike(exception, function, *arguments, **options):
    """Both raise this exception, and leave the arguments in the same state."""
    _, wanted = agrees_on(function, lambda: copy.deepcopy(arguments), **options)
    assert isinstance(wanted.error, exception), f"NumPy raised {wanted.error!r}"


def define(source, name="f", **namespace):
    """A function from generated source text, which docc can read as it does a notebook cell."""
    text = "import cmath, math\nimport numpy as np\n" + textwrap.dedent(source)
    file = f"<generated-{hashlib.sha256(text.encode()).hexdigest()[:12]}>"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    namespace["__name__"] = "generated"
    exec(compile(text, file, "exec"), namespace)
    return namespace[name]
