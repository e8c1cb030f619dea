"""Runs the tests of `docc.testing.scene_test`, and leaves all others alone."""

from __future__ import annotations

import itertools
import os
import pickle
import sys
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from docc.tools.cases import flags

if TYPE_CHECKING:
    from docc.tools.cases.pool import Pool
    from docc.tools.cases.settings import Settings

_FIXTURE = "docc_scene"
_SWIMLANE = "--enable-swimlane"
_SETTINGS: pytest.StashKey[Settings] = pytest.StashKey()


def _long(flag: str) -> str:
    return f"--docc-{flag[2:]}"


def _is_level(word: str) -> bool:
    return word.isdecimal()


def _spell_out_level(args: list[str], spelling: str) -> list[str]:
    """Give the flag its default level wherever a path follows it. Returns those paths."""
    paths = []
    for place, (word, following) in enumerate(itertools.pairwise(args)):
        if word == spelling and not (_is_level(following) or following.startswith("-")):
            args[place] = f"{word}={flags.scene_flags()[_SWIMLANE]['const']}"
            paths.append(following)
    return paths


def _add(parser: pytest.Parser, spelling: str, flag: str) -> None:
    group = parser.getgroup(
        "docc", "docc's scenes (leave out `docc-` unless another plugin has that flag)"
    )
    details = {"metavar": flags.dest(flag).upper(), **flags.scene_flags()[flag]}
    if details.get("action") == "store_true" or "choices" in details:
        del details["metavar"]
    if flag == _SWIMLANE:  # A path after it is read as its level, until the hook below has run.
        del details["choices"]
        details |= {"type": lambda text: int(text) if _is_level(text) else text, "metavar": "LEVEL"}
    group.addoption(spelling, dest=f"docc_{flags.dest(flag)}", default=None, **details)


def pytest_addoption(parser: pytest.Parser) -> None:
    for flag in flags.scene_flags():
        _add(parser, _long(flag), flag)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, object, object]:
    """A flag gets its short name only if it is given and no one else has taken it by now. Any
    sooner, a project with a `--device` of its own would stop working."""
    paths = early_config.known_args_namespace.file_or_dir
    paths += _spell_out_level(args, _long(_SWIMLANE))
    used = flags.scene_flags().keys() & {word.partition("=")[0] for word in args}
    if not used:
        return (yield)
    # Until then pytest takes a flag's value for a path, and would not look in `testpaths`.
    for flag, value in itertools.pairwise(args):
        if flag in used and value in paths and not os.path.exists(value.partition("::")[0]):
            paths.remove(value)
    outcome = yield
    _, unknown = parser.parse_known_and_unknown_args(args)
    for flag in used & {word.partition("=")[0] for word in unknown}:
        _add(parser, flag, flag)
        if flag == _SWIMLANE:
            _spell_out_level(args, flag)
    return outcome


def _arguments(config: pytest.Config) -> dict[str, Any]:
    return {name: config.getoption(f"docc_{name}") for name in map(flags.dest, flags.scene_flags())}


def _scene_of(function: object) -> Any:
    scenes = sys.modules.get("docc.tools.cases.scenes")
    return scenes.scene_of(function) if scenes else None


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if scene := _scene_of(metafunc.function):
        if metafunc.cls:
            pytest.fail("a scene test must be a function of its module", pytrace=False)
        # pytest's own hook comes next, and parametrizes only the names that a test asks for.
        marks = metafunc.definition.iter_markers("parametrize")
        metafunc.fixturenames += [
            name for name in scene.parametrized(marks) if name not in metafunc.fixturenames
        ]
        ids = [case.name for case in scene.cases]
        metafunc.parametrize(_FIXTURE, scene.cases, ids=ids, indirect=True)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    ours = [i for i in items if isinstance(i, pytest.Function) and _scene_of(i.function)]
    arguments = _arguments(config)
    if not (ours or arguments["case"]):
        return
    from docc.tools.cases import scenes

    cases: list[Any] = [(item.originalname, item.callspec.params[_FIXTURE]) for item in ours]
    try:
        config.stash[_SETTINGS] = scenes.settings_of(arguments)
        wanted = scenes.chosen(cases, arguments)
    except ValueError as error:
        raise pytest.UsageError(str(error)) from None
    dropped = dict.fromkeys(item for item, keep in zip(ours, wanted, strict=True) if not keep)
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]


@pytest.fixture(scope="session")
def _docc_pool(pytestconfig: pytest.Config) -> Iterator[Pool]:
    from docc.tools.cases.pool import Pool

    devices = _arguments(pytestconfig)["device"] or (0,)
    process = int(getattr(pytestconfig, "workerinput", {}).get("workerid", "gw0")[2:])  # xdist's
    with Pool(pytestconfig.stash[_SETTINGS], 1, [devices[process % len(devices)]]) as pool:
        yield pool


@pytest.fixture(name=_FIXTURE)
def _scene(request: pytest.FixtureRequest, _docc_pool: Pool) -> Callable[[], None]:
    """Runs one case of a docc.testing.scene_test."""
    from docc.tools.cases import results, scenes, status

    case, item, scene = request.param, request.node, _scene_of(request.function)
    if reason := scene.skip_reason(case, request.config.stash[_SETTINGS]):
        pytest.skip(reason)
    place = request.path, request.module.__name__, item.originalname, case.name
    names = scene.parametrized(item.iter_markers("parametrize"))
    try:
        values = pickle.dumps({name: request.getfixturevalue(name) for name in names})
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        pytest.fail(f"a scene's parameters go to a worker, and must pickle: {error}", pytrace=False)
    address = scenes.SceneAddress(*place, item.callspec.id if names else "", values)

    def run() -> None:
        ((_, result),) = _docc_pool.run([address])
        print(result.output, end="")
        if result.seconds:
            item.user_properties.append(("median_us", results.microseconds(result)))
        if result.status == status.SKIP:
            pytest.skip(result.detail)
        if result.failed:
            pytest.fail(f"{result.status}: {result.detail}", pytrace=False)

    return run
