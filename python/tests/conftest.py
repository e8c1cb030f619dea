import importlib
import os
import signal

import pytest

from support.devices import DIALECTS, needs_gpu
from support.processes import Project

HARDWARE = ("cuda", "rocm", "ascend", "tenstorrent", "etsoc")


def pytest_addoption(parser):
    parser.addoption(
        "--require-toolkits", action="store_true", help="fail, not skip, without nvcc or hipcc"
    )
    parser.addoption(
        "--update-pages", action="store_true", help="rewrite the outputs that the docs show"
    )
    parser.addoption("--all", action="store_true", help="also run the long sweeps")
    parser.addoption(
        "--require-extras",
        action="store_true",
        help="fail, not skip, without the extra `ecosystem`",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if not any(item.get_closest_marker(name) for name in HARDWARE):
            item.add_marker(pytest.mark.unmarked)
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def pytest_sessionfinish(session, exitstatus):
    """It is no failure that some kind of hardware has no tests."""
    wanted = set(session.config.option.markexpr.split()) - {"or"}
    if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and wanted and wanted <= set(HARDWARE):
        session.exitstatus = pytest.ExitCode.OK


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache, and ignore the user's debug settings."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("DOCC_")]:
            patch.delenv(name)
        patch.setenv("DOCC_TMP", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def plain_children():
    """Child processes do not inherit how this run was started. A background job ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTEST_ADDOPTS", raising=False)
        yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(autouse=True)
def marked_gpu(request):
    """Skips a test that is marked for a GPU which is not there."""
    for target in DIALECTS:
        if request.node.get_closest_marker(target):
            needs_gpu(target)


@pytest.fixture(scope="session")
def extra(pytestconfig):
    """Imports a package of the extra `ecosystem`."""
    required = pytestconfig.getoption("--require-extras")
    return importlib.import_module if required else pytest.importorskip


@pytest.fixture
def project(tmp_path):
    """A folder in which to run scripts in fresh processes."""
    made = Project(tmp_path)
    made.lend_bridge()
    return made


@pytest.fixture
def own_cache(project, monkeypatch):
    """The same, with this process using its cache."""
    monkeypatch.setenv("DOCC_TMP", str(project.cache))
    return project
