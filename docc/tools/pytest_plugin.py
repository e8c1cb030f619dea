"""Runs the tests of `docc.testing.scene_test`, and leaves all others alone."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from docc.tools.cases import flags

if TYPE_CHECKING:
    from docc.tools.cases.pool import Pool
    from docc.tools.cases.settings import Settings

_FIXTURE = "docc_scene"
_SETTINGS: pytest.StashKey[Settings] = pytest.StashKey()


def _add(parser: pytest.Parser, spelling: str, flag: str) -> None:
    group = parser.getgroup(
        "docc", "docc's scenes (leave out `docc-` unless another plugin has that flag)"
    )
    details = {"metavar": flags.dest(flag).upper(), **flags.scene_flags()[flag]}
    if details.get("action") == "store_true" or "choices" in details:
        del details["metavar"]
    group.addoption(spelling, dest=f"docc_{flags.dest(flag)}", default=None, **details)


def pytest_addoption(parser: pytest.Parser) -> None:
    for flag in flags.scene_flags():
        _add(parser, f"--docc-{flag[2:]}", flag)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, object, object]:
    """A flag gets its short name only if it is given and no one else has taken it by now. Any
    sooner, a project with a `--device` of its own would stop working."""
    used = flags.scene_flags().keys() & {word.partition("=")[0] for word in args}
    if not used:
        return (yield)
    # Until then pytest takes a flag's value for a path, and would not look in `testpaths`.
    paths = early_config.known_args_namespace.file_or_dir
    for flag, value in zip(args, args[1:], strict=False):  # noqa: RUF007
        if flag in used and value in paths and not os.path.exists(value.partition("::")[0]):
            paths.remove(value)
    outcome = yield
    _, unknown = parser.parse_known_and_unknown_args(args)
    for flag in used & {word.partition("=")[0] for word in unknown}:
        _add(parser, flag, flag)
    return outcome


def _arguments(config: pytest.Config) -> dict[str, Any]:
    return {name: config.getoption(f"docc_{name}") for name in map(flags.dest, flags.scene_flags())}


def _scene_of(function: object) -> Any:
    scenes = sys.modules.get("docc.tools.cases.scenes")
    return scenes.scene_of(function) if scenes else None


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if scene := _scene_of(metafunc.function):
        if metafunc.cls:
            pytest.fail("a scene test must be a function of its module", pytrace=False)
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
    from docc.tools.cases import results, scenes, settings

    case, item = request.param, request.node
    if reason := _scene_of(request.function).skip_reason(case, request.config.stash[_SETTINGS]):
        pytest.skip(reason)
    address = scenes.SceneAddress(
        request.path, request.module.__name__, item.originalname, case.name
    )

    def run() -> None:
        ((_, result),) = _docc_pool.run([address])
        print(result.output, end="")
        if result.seconds:
            item.user_properties.append(("median_us", results.microseconds(result)))
        if result.status == settings.SKIP:
            pytest.skip(result.detail)
        if result.failed:
            pytest.fail(f"{result.status}: {result.detail}", pytrace=False)

    return run
