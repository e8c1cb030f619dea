"""A case with its code loaded: the function, its arguments, its golden and its tolerances."""

import functools
import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from docc.errors import suggestion
from docc.runtime.reflection import python_function
from docc.runtime.specs import DTYPE_NAMES
from docc.tools.cases.casefile import Case
from docc.tools.cases.inputs import random_array
from docc.tools.cases.settings import Settings
from docc.tools.cases.status import CaseError
from docc.tools.precision import Tolerance

HOOKS = ("inputs", "golden", "tolerance")


@dataclass
class Subject:
    name: str
    #: A program, or a plain function.
    function: Callable[..., Any]
    make_inputs: Callable[[np.random.Generator], list[Any]]
    attributes: dict[str, Any]
    #: None for the function's own Python.
    golden: Callable[..., Any] | None
    #: By dtype, with "" for any.
    by_dtype: dict[str, Tolerance]
    by_output: Sequence[Tolerance] = (Tolerance(),)
    #: What stored data must have been made for.
    identity: Mapping[str, Any] | None = None
    input_count: int = 0


def bound(
    function: Callable[..., Any], inputs: Sequence[Any], attributes: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """The inputs fill, in order, the parameters that the attributes do not name."""
    left, keywords, positional = list(inputs), dict(attributes), []
    for name in _positional_names(function):
        if not left:
            break
        positional.append(keywords.pop(name) if name in keywords else left.pop(0))
    return positional + left, keywords


def _positional_names(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # as for PyTorch's built-in functions
        return []
    return [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]


def input_names(subject: Subject, count: int) -> list[str]:
    names = _positional_names(python_function(subject.function))
    names = [f"{n}_" if n == "result" else n for n in names if n not in subject.attributes]
    return (names + [f"input{place}" for place in range(len(names), count)])[:count]


def tolerances_by_dtype(given: Mapping[str, Any] | None) -> dict[str, Tolerance]:
    """From a dict of a tolerance's fields, in which a dtype may have a dict of its own."""
    given = dict(given or {})
    own = {name: Tolerance.of(given.pop(name)) for name in DTYPE_NAMES if name in given}
    general = Tolerance.of(given)
    return {"": general, **{name: tolerance.over(general) for name, tolerance in own.items()}}


def search_in(*folders: Path) -> None:
    sys.path[:] = dict.fromkeys([*(str(folder.absolute()) for folder in folders), *sys.path])


def load_file(path: Path, name: str) -> ModuleType:
    loaded = sys.modules.get(name)
    if loaded and os.path.realpath(getattr(loaded, "__file__", "")) == os.path.realpath(path):
        return loaded
    spec = importlib.util.spec_from_file_location(name, path)
    if not (spec and spec.loader):
        raise CaseError(f"{path} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


@functools.cache
def plugin_hooks(name: str) -> dict[str, Callable[..., Any]]:
    """The hooks of a plugin, which is a file or a module."""
    if not name:
        return {}
    search_in(Path())
    try:
        if name.endswith(".py") or os.sep in name:
            sys.path.append(str(Path(name).absolute().parent))
            module = load_file(Path(name), "docc_case_plugin")
        else:
            module = importlib.import_module(name)
    except Exception as error:
        raise CaseError(f"the plugin {name} does not load: {error!r}") from None
    hooks = {hook: found for hook in HOOKS if callable(found := getattr(module, hook, None))}
    if not hooks:
        raise CaseError(f"the plugin {name} has none of the functions {', '.join(HOOKS)}")
    return hooks


def _named_function(case: Case, column: str, name: str) -> Any:
    module, _, path = name.partition(":")
    try:
        found = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        raise CaseError(f"{case.place(column)}: importing {module} raised {error!r}") from None
    for part in path.split("."):
        if not hasattr(found, part):
            known = [name for name in dir(found) if not name.startswith("_")]
            hint = suggestion(part, known) if known else ""
            raise CaseError(f"{case.place(column)}: {module} has no {path}. {hint}"[:400])
        found = getattr(found, part)
    if not callable(found):
        raise CaseError(f"{case.place(column)}: {name} is not a function")
    return found


def subject_of(case: Case, settings: Settings) -> Subject:
    search_in(Path(), case.path.parent)
    hooks = plugin_hooks(settings.plugin)

    def hook(name: str, *more: Any) -> Any:
        return hooks[name](case, *more) if name in hooks else None

    def make_inputs(rng: np.random.Generator) -> list[Any]:
        made = [
            None if shape is None else random_array(rng, shape, dtype, span, settings.distribution)
            for shape, dtype, span in zip(case.shapes, case.dtypes, case.ranges, strict=True)
        ]
        if (given := hook("inputs", made)) is None:
            return made
        if not isinstance(given, tuple | list) or len(given) != len(made):
            raise CaseError(f"the plugin's inputs() must return None or a list of {len(made)}")
        return [None if array is None else np.asarray(array) for array in given]

    function = _named_function(case, "op_name", case.op_name)
    if not isinstance(plain := python_function(function), FunctionType):
        raise CaseError(f"{case.place('op_name')}: {case.op_name} is not written in Python")
    if case.shapes == ((),) and {*inspect.signature(plain).parameters} <= {*case.attributes}:
        case = replace(case, shapes=(), dtypes=(), ranges=())  # `()` is then no 0-d array.
    positional, keywords = bound(plain, case.shapes, case.attributes)
    try:
        inspect.signature(plain).bind(*positional, **keywords)
    except TypeError as error:
        unknown = case.attributes.keys() - inspect.signature(plain).parameters.keys()
        raise CaseError(
            f"{case.place('attributes' if unknown else 'input_shapes')}: "
            f"{plain.__name__}{inspect.signature(plain)} does not take {len(case.shapes)} "
            f"input(s) and the attributes {list(case.attributes)}: {error}"
        ) from None
    if not case.golden_api:
        golden = hook("golden")
    elif settings.replay:  # The machine that replays need not have it.
        golden = _when_needed(case)
    else:
        golden = _named_function(case, "golden_api", case.golden_api)
    try:
        by_dtype = tolerances_by_dtype(hook("tolerance"))
    except ValueError as error:
        raise CaseError(f"the plugin's tolerance(): {error}") from None
    identity = {
        "op_name": case.op_name,
        "input_shapes": repr(case.shapes),
        "input_dtypes": repr(case.dtypes),
        "attributes": repr(sorted(case.attributes.items())),
        "input_data_ranges": repr(case.ranges),
        "golden_api": repr(case.golden_api),
    }
    return Subject(
        case.name,
        function,
        make_inputs,
        case.attributes,
        golden,
        by_dtype,
        case.tolerances,
        identity,
        len(case.shapes),
    )


def _when_needed(case: Case) -> Callable[..., Any]:
    def golden(*inputs: Any, **attributes: Any) -> Any:
        function = python_function(_named_function(case, "golden_api", case.golden_api))
        positional, keywords = bound(function, inputs, attributes)
        return function(*positional, **keywords)

    return golden
