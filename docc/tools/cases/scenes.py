"""Cases that are written in Python."""

import fnmatch
import inspect
import pickle
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from docc import options, targets
from docc.errors import suggestion
from docc.runtime.reflection import python_function
from docc.tools.cases import flags
from docc.tools.cases.settings import Settings
from docc.tools.cases.status import CaseError
from docc.tools.cases.subjects import Subject, load_file, tolerances_by_dtype
from docc.tools.precision import Tolerance


class SceneCase(NamedTuple):
    name: str = "default"
    params: Mapping[str, Any] = {}
    manual: bool = False
    #: Of targets or platforms. Nothing stands for all.
    platforms: Sequence[str] = ()


@dataclass(frozen=True)
class Scene:
    program: Callable[..., Any]
    make_arguments: Callable[..., Any]
    cases: Sequence[SceneCase]
    golden: Callable[..., Any] | None
    tolerances: dict[str, Tolerance]

    def parametrized(self, marks: Iterable[Any]) -> list[str]:
        """The function's parameters to which pytest's marks give values."""
        own = inspect.signature(self.make_arguments).parameters
        marks = [mark for mark in marks if mark.name == "parametrize"]
        lists = [mark.args[0] if mark.args else mark.kwargs["argnames"] for mark in marks]
        names = [name for x in lists for name in (flags.words(x) if isinstance(x, str) else x)]
        return [name for name in names if name in own]

    def skip_reason(self, case: SceneCase, settings: Settings) -> str:
        chosen = options.resolve(flags.merged(flags.own_options(self.program), settings.options))
        platform = targets.platform(chosen)
        here = {chosen.target, platform.name if platform else ""}
        is_meant = not case.platforms or here & {*case.platforms}
        return "" if is_meant else f"it is only for {', '.join(case.platforms)}"


@dataclass(frozen=True)
class SceneAddress:
    """How a worker finds a case: it imports the file again."""

    path: Path
    module: str
    test: str
    case: str
    #: What pytest calls the case, where `parametrize` gives it further values.
    id: str = ""
    #: Those values, pickled, as their classes may be in the file.
    values: bytes = pickle.dumps({})

    @property
    def name(self) -> str:
        return f"{self.test}[{self.id or self.case}]"

    def subject(self) -> Subject:
        if depth := self.module.count("."):  # pytest may import a package that is on no path.
            if (root := str(self.path.parents[depth])) not in sys.path:
                sys.path.append(root)
        scene = scene_of(getattr(load_file(self.path, self.module), self.test, None))
        case = next((c for c in scene.cases if c.name == self.case), None) if scene else None
        if not (scene and case):
            raise CaseError(f"importing {self.path} again does not give the case {self.name}")

        def make_inputs(rng: np.random.Generator) -> list[Any]:
            takes_rng = "rng" in inspect.signature(scene.make_arguments).parameters
            params = {**case.params, **pickle.loads(self.values)}
            made = scene.make_arguments(**{**({"rng": rng} if takes_rng else {}), **params})
            if made is None:
                raise CaseError(f"{self.test}() must return the program's arguments")
            if not isinstance(made, dict):
                return list(made) if isinstance(made, tuple) else [made]
            given = inspect.signature(python_function(scene.program)).bind(**made)
            attributes.update(given.kwargs)
            return list(given.args)

        attributes: dict[str, Any] = {}
        name = f"{self.path.stem}.{self.test}.{self.id or self.case}"
        return Subject(name, scene.program, make_inputs, attributes, scene.golden, scene.tolerances)


def scene_of(test: object) -> Scene | None:
    scene = vars(test).get("docc_scene") if isinstance(test, FunctionType) else None
    return scene if isinstance(scene, Scene) else None


def _checked_case(given: Mapping[str, Any]) -> SceneCase:
    if not isinstance(given, Mapping):
        raise TypeError(
            f"a case is a dict with some of {', '.join(SceneCase._fields)}, not {given!r}"
        )
    for key in given.keys() - {*SceneCase._fields}:
        raise TypeError(f"a case has no key {key!r}; the test's own arguments go in 'params'")
    case = SceneCase(**given)
    platforms = [case.platforms] if isinstance(case.platforms, str) else case.platforms
    for name in {*platforms} - {*targets.names()}:
        flags.merged({}, {"platform": name})  # A misspelt one would skip the case for ever.
    return case._replace(name=str(case.name), platforms=platforms)


def scene_test(
    program: Callable[..., Any],
    *,
    cases: Sequence[Mapping[str, Any]] = ({},),
    golden: Callable[..., Any] | None = None,
    tolerance: Mapping[str, Any] | None = None,
) -> Callable[[Callable[..., Any]], Callable[..., None]]:
    """Make a test of `program` from a function that returns its arguments.

    The function gets each case's `params`, and a seeded `rng` if it has that parameter. The golden
    is by default the program's own Python.
    """
    if not isinstance(python_function(program), FunctionType):
        raise TypeError(f"scene_test takes a program or a Python function, not {program!r}")
    if python_function(program).__name__.startswith("test_"):
        raise TypeError("name the program under test: @scene_test(program)")
    checked = [_checked_case(case) for case in cases]
    if not checked or len({case.name for case in checked}) < len(checked):
        raise ValueError("a scene needs at least one case, and a name of its own for each")
    tolerances = tolerances_by_dtype(tolerance)

    def decorate(make_arguments: Callable[..., Any]) -> Callable[..., None]:
        def test(docc_scene: Callable[[], None]) -> None:
            __tracebackhide__ = True
            docc_scene()

        # Not `functools.wraps`, as pytest would take the function's parameters for fixtures.
        for name in ("__module__", "__name__", "__qualname__", "__doc__"):
            setattr(test, name, getattr(make_arguments, name))
        scene = Scene(program, make_arguments, checked, golden, tolerances)
        vars(test).update(vars(make_arguments), docc_scene=scene)
        return test

    return decorate


def settings_of(arguments: Mapping[str, Any]) -> Settings:
    """From the values of `flags.scene_flags`. Raises ValueError."""
    return Settings(
        options=flags.program_options(arguments),
        runs=arguments["rounds"] or 1,
        golden_mode="Disable" if arguments["skip_golden"] else "Enable",
        timeout=Settings.timeout if (given := arguments["proc_timeout"]) is None else given,
        folder=Settings.folder.absolute(),
    )


def chosen(cases: Sequence[tuple[str, SceneCase]], arguments: Mapping[str, Any]) -> list[bool]:
    """Which of these cases, each with the name of its test, `--case` and `--manual` let run."""
    patterns, manual = arguments["case"], arguments["manual"]
    names = [(case.name, f"{test}::{case.name}") for test, case in cases]
    wanted = [not patterns] * len(cases)
    for pattern in patterns or ():
        matches = [pattern in own or bool(fnmatch.filter(own, pattern)) for own in names]
        if not any(matches):
            hint = suggestion(pattern, {case.name for _, case in cases}) if cases else ""
            raise ValueError(f"--case: no scene has the case {pattern!r}. {hint}")
        wanted = [a or b for a, b in zip(wanted, matches, strict=True)]

    def passes(case: SceneCase, own: tuple[str, str]) -> bool:
        if manual == "include" or (manual is None and {*own} & {*(patterns or ())}):
            return True
        return bool(case.manual if manual == "only" else not case.manual)

    rows = zip(wanted, cases, names, strict=True)
    return [is_wanted and passes(case, own) for is_wanted, (_, case), own in rows]
