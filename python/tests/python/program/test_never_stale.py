"""A change to anything that a function reads takes effect: at once, or in the next process."""

import enum
import functools
import sys
import textwrap

import numpy as np
import pytest

import docc
from support.agreement import define

#: Definitions that end in `f(x)`, and statements that each change what it gives.
CHANGES = {
    "helper's defaults": (
        """
        def g(x, a=1, *, b=2): return x + a + 10 * b
        def f(x): return g(x)
        """,
        ["g.__defaults__ = (5,)", "g.__kwdefaults__['b'] = 3", "g.__kwdefaults__ = {'b': 4}"],
    ),
    "helper gains defaults": (
        """
        def g(x, a, *, b): return x + a + 10 * b
        def f(x): return g(x, 1) if x else g(x, b=2)
        """,
        ["g.__kwdefaults__ = {'b': 3}", "g.__defaults__ = (7,)", "g.__kwdefaults__ = None"],
    ),
    "own code and defaults": (
        """
        def h(x, *, b=7): return x * b
        def g(x): return x - 1
        def f(x, a=1): return x + a
        """,
        [
            "f.__defaults__ = (5,)",
            "f.__code__, f.__defaults__ = g.__code__, None",
            "f.__code__ = (lambda x: x - 2).__code__",
            "f.__code__, f.__kwdefaults__ = h.__code__, {'b': 9}",
            "f.__kwdefaults__['b'] = 11",
        ],
    ),
    "closures of one factory": (
        """
        def times(k): return lambda x: k * x
        a = c = times(2); b = times(3)
        def f(x): return a(x) + 10 * b(x) + 100 * c(x) + 1000
        """,
        ["c = b", "b.__closure__[0].cell_contents = 5"],
    ),
    "class attributes and methods": (
        """
        class Base:
            gain = 2
            def rate(self): return self.gain
            @property
            def offset(self): return 1
            @classmethod
            def scale(cls): return cls.gain
        class Model(Base): pass
        class Other(Base): gain = 11
        model = Model()
        def f(x): return model.rate() * x + model.offset + 100 * Model.scale()
        """,
        [
            "Base.gain = 3",
            "Model.gain = 4",
            "model.gain = 5",
            "del model.gain",
            "Model.rate = lambda self: 9",
            "Model.rate.__code__ = (lambda self: 8).__code__",
            "Base.offset = property(lambda self: 6)",
            "model.__class__ = Other",
        ],
    ),
    "containers": (
        """
        weights, table = [1, 2], {"a": [np.ones(2)], "b": (1, 2)}
        def f(x): return sum(weights) * x + len(table) + table["a"][0].sum() + table["b"][-1]
        """,
        [
            "weights[0] = 5",
            "weights.append(3)",
            "weights[1] = 0.5",
            "table['c'] = None",
            "table['a'][0][1] = 9",
            "table['a'][0] = np.arange(9)",
            "table['b'] += (7,)",
        ],
    ),
    "enums": (
        """
        class Body(enum.Enum):
            EARTH, MARS = [6], [1]
            def __init__(self, value): self.mass = value[0]
        def f(x): return Body.EARTH.mass * x + Body.MARS.value[0]
        """,
        ["Body.EARTH.mass = 7", "Body.MARS.value[0] = 3"],
    ),
    "methods of an enum, which run at compile time": (
        """
        OFFSET = 1
        class Level(enum.Enum):
            LOW, HIGH = 1, 2
            def __lt__(self, other): return self.value + OFFSET < other.value
            @enum.property
            def rank(self): return self.value + OFFSET
            @classmethod
            def _missing_(cls, value): return cls.HIGH if OFFSET else cls.LOW
        def f(x): return Level.LOW < Level.HIGH, Level.LOW.rank, Level(9).value
        """,
        ["OFFSET = 0", "OFFSET = 5", "OFFSET = 6", "Level.__lt__ = lambda a, b: True"],
    ),
    "partial and wrapped helpers": (
        """
        def g(x, a): return x + a + OFFSET
        OFFSET, h, inner = 0, functools.partial(g, a=1), docc.program(g)
        def f(x): return h(x) + 10 * inner(x, 2)
        """,
        ["h.keywords['a'] = 4", "OFFSET = 3", "g.__code__ = (lambda x, a: x * a).__code__"],
    ),
    "name put into builtins": (
        """
        import builtins
        patch.setattr(builtins, "GAIN", 2, raising=False)
        def f(x): return GAIN * x + 1
        """,
        ["builtins.GAIN = 3", "GAIN = 4"],
    ),
}
QUICK = ("helper gains defaults", "own code and defaults", "closures of one factory", "enums")


def outcomes(function):
    def outcome(x):
        try:
            return function(x)
        except TypeError:
            return TypeError

    return [outcome(0), outcome(3)]


@pytest.mark.parametrize(
    "case", [pytest.param(c, marks=[] if c in QUICK else pytest.mark.slow) for c in CHANGES]
)
def test_change_takes_effect_on_the_next_call(case, monkeypatch):
    definitions, changes = CHANGES[case]
    steps = "".join(f"def step{n}():\n    {change}\n" for n, change in enumerate(changes))
    steps = steps.replace("():\n", "():\n    global c, OFFSET, GAIN\n")
    modules = {module.__name__: module for module in (enum, functools, docc)}
    function = define(textwrap.dedent(definitions) + steps, patch=monkeypatch, **modules)
    program = docc.program(target="none")(function)
    before = outcomes(function)
    assert outcomes(program) == before
    for number, change in enumerate(changes):
        function.__globals__[f"step{number}"]()
        assert outcomes(program) == outcomes(function) != before, change
        before = outcomes(function)


def test_kernel_follows_new_defaults_and_refuses_new_code():
    function = define("def f(x, a=1): return x + a")
    kernel = docc.program(target="none")(function).compile(1)
    function.__defaults__ = (5,)
    assert kernel(1) == 6
    function.__code__ = define("def f(x, a): return x - a").__code__
    with pytest.raises(TypeError, match="redefined"):
        kernel(1, 1)


def test_large_global_array_is_passed_and_not_built_in(own_cache):
    function = define("def f(i): return TABLE[i]", TABLE=np.arange(1e6))
    program = docc.program(function)
    assert program(7) == 7
    function.__globals__["TABLE"][7] = -1
    assert program(7) == -1
    function.__globals__["TABLE"] = np.ones(2_000_000)
    assert program(1_999_999) == 1
    (entry,) = own_cache.entries()
    assert sum(file.stat().st_size for file in entry.iterdir()) < 200_000


def test_number_that_differs_in_every_process_is_soon_passed(project):
    script = project.write(
        "rate.py",
        """
        import sys, docc
        RATE = int(sys.argv[1])
        print(docc.program(lambda x: RATE * x, target="none")(10))
        """,
    )
    for rate in "123451":
        assert project.run(script, rate).stdout == f"{rate}0\n"
    assert len(project.entries()) == 3


def test_list_in_a_standard_module_is_not_built_in():
    with pytest.raises(docc.CompileError, match="argv"):
        docc.program(lambda: len(sys.argv))()


#: Another file with a `{}`, two texts to put there, and an expression that tells them apart.
EDITS = {
    "constant": ("K = {}", "1", "2", "other.K"),
    "enum member": (
        "import enum\nclass E(enum.Enum):\n    A, B = {}",
        *("1, 2", "2, 1", "other.E(1).name"),
    ),
    "base class": (
        "class A: pass\nclass B({}): pass\nb = B()",
        *("A", "object", "isinstance(other.b, other.A)"),
    ),
    "helper's helper": ("def g(): return h()\ndef h(): return {}", "1", "2", "other.g()"),
    "constant behind a helper": ("K = {}\ndef g(): return K", "1", "2", "other.g()"),
    "default": ("def g(a={}): return a", "1", "2", "other.g()"),
    "class attribute": ("class C:\n    k = {}", "1", "2", "other.C.k"),
    "enum attribute": (
        "import enum\nclass E(enum.Enum):\n    A = 1\nE.A.mass = {}",
        *("1", "2", "other.E.A.mass"),
    ),
    "field's default": (
        "import dataclasses\n@dataclasses.dataclass\nclass P:\n    k: int = {}",
        *("1", "2", "other.P().k"),
    ),
    "order of fields": (
        "import collections\nP = collections.namedtuple('P', '{}')",
        *("a b", "b a", "other.P(1, 2).a"),
    ),
    "dtype": ("import numpy as np\nT = np.{}", "float32", "int8", "other.T(2.5)"),
    "alias": ("import numpy as np\ng = np.{}", "sin", "cos", "other.g(0.0)"),
}


@pytest.mark.parametrize(
    "case", [pytest.param(c, marks=pytest.mark.slow if n > 2 else []) for n, c in enumerate(EDITS)]
)
def test_edit_in_another_file_takes_effect_in_the_next_process(project, case):
    template, *texts, expression = EDITS[case]
    script = project.write(
        "main.py",
        f"""
        import docc, other
        program = docc.program(lambda: {expression}, target="none")
        assert program() == program.py_func()
        print(program())
        """,
    )
    outputs = set()
    for text in texts:
        project.write("other.py", template.format(text))
        outputs.add(project.run(script, PYTHONDONTWRITEBYTECODE="1").stdout)
    assert len(outputs) == 2


def test_class_that_gains_a_special_method_is_looked_at_again(project):
    script = project.write(
        "main.py", "import docc, other; print(docc.program(lambda: not other.c)())"
    )
    project.write("other.py", "class C: pass\nc = C()")
    assert project.run(script, PYTHONDONTWRITEBYTECODE="1").stdout == "False\n"
    project.write("other.py", "class C:\n    def __len__(self): return 0\nc = C()")
    assert project.run(script).stdout == "True\n"


def test_file_edited_while_the_process_runs_counts_once_it_is_reloaded(project):
    project.write("other.py", "K = 1\ndef g(x): return x + K\n")
    script = project.write(
        "main.py",
        """
        import importlib, pathlib, docc, other
        from other import g
        program = docc.program(lambda x: (other.g(x), g(x)), target="none")
        print(program(10))
        pathlib.Path("other.py").write_text("\\nK = 20\\ndef g(x): return x * K\\n")
        print(program(10), program(10.0))
        importlib.reload(other)
        print(program(10), program.py_func(10))
        """,
    )
    assert project.run(script, PYTHONDONTWRITEBYTECODE="1").stdout.splitlines() == [
        "(11, 11)",
        "(11, 11) (11.0, 11.0)",
        "(200, 30) (200, 30)",
    ]


def imported_and_then_edited(folder, before, after):
    file, namespace = folder / "other.py", {"__name__": "other"}
    file.write_text(after)
    exec(compile(before, file, "exec"), namespace)
    return docc.program(target="none")(define("def f(x): return g(x)", g=namespace["g"]))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return x + 1", "return x - 1"),
        ("return -x", "return +x"),
        ("return 1 if x else 2", "return 1 if not x else 2"),
        ("return x and 2", "return x or 2"),
        ("return x is None", "return x is not None"),
        ("return x in (1, 2)", "return x not in (1, 2)"),
        ("return dict(a=x, b=2)['a']", "return dict(b=x, a=2)['a']"),
        ("return max((x, 2), (x, 3))", "return max([x, 2], [x, 3])"),
        ("if x:\n  x += 1\n  x *= 2\n return x", "if x:\n  x += 1\n x *= 2\n return x"),
        ("return (lambda a, b: a - b)(x, 1)", "return (lambda b, a: a - b)(x, 1)"),
    ],
)
def test_edit_before_the_first_call_is_not_compiled_in_place_of_the_import(tmp_path, before, after):
    texts = (f"def g(x):\n {body}\n" for body in (before, after))
    with pytest.raises(docc.CompileError, match="reload its module"):
        imported_and_then_edited(tmp_path, *texts)(1)


def test_edit_that_only_moves_a_function_does_no_harm(tmp_path):
    before = "def g(x):\n    return h(x) + 1\nh, k = lambda x: 2 * x, lambda x: 3 * x\n"
    after = "def g(x):\n    return 0\n" + before.replace(":\n", ":\n    # A comment.\n")
    assert imported_and_then_edited(tmp_path, before, after)(5) == 11
