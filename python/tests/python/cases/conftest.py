import pytest

from support.case_runs import KERNELS, Runs


@pytest.fixture(scope="session")
def kernels_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    (folder / "kernels.py").write_text(KERNELS)
    return folder


@pytest.fixture
def runs(tmp_path, kernels_folder, monkeypatch, capsys):
    made = Runs(tmp_path, monkeypatch, capsys)
    monkeypatch.syspath_prepend(kernels_folder)
    return made
