"""A fault in docc names its place, and saves the SDFG for a report."""

import importlib
import tempfile

import numpy as np
import pytest

import docc
from docc import targets
from docc.errors import InternalError
from docc.passes.base import Stage
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.traverse import updated
from docc.targets.cpu import CpuTarget


def countdown(x, k):
    return x[0] if k <= 0 else countdown(x, k - 1) + 1


def crashes(sdfg, context):
    return {}["missing"]


def breaks_a_rule(sdfg, context):
    return updated(sdfg, body=(n.Exit("nowhere"),))


class Faulty(CpuTarget):
    def __init__(self, fault):
        super().__init__(optimises=False, threads=False)
        self.fault = fault

    def stages(self):
        return [*super().stages(), *[Stage("more", [self.fault])] * callable(self.fault)]

    def emit(self, *arguments):
        assert self.fault != "printer"
        return super().emit(*arguments)

    def build(self, source, library, options):
        source.write_text("not C++")
        super().build(source, library, options)


def failure(fault, monkeypatch, folder):
    monkeypatch.setitem(targets._TARGETS, "faulty", Faulty(fault))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    with pytest.raises(InternalError) as raised:
        docc.program(target="faulty")(countdown)(np.ones(2), 3)
    return raised.value


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (crashes, "the pass crashes failed: KeyError: 'missing'"),
        (breaks_a_rule, "the pass breaks_a_rule failed: VerificationError: the exit"),
        ("printer", "code generation failed: AssertionError"),
        ("C++", "the generated code does not compile"),
    ],
)
def test_the_culprit_is_named_and_its_input_loads(own_cache, monkeypatch, fault, message):
    error = failure(fault, monkeypatch, own_cache.folder)
    assert error.message.startswith(message) and error.position.file == __file__
    (saved,) = own_cache.folder.glob("docc-*.json")
    assert str(error).endswith(f"saved in {saved}")
    assert saved.stat().st_mode & 0o077 == 0
    sdfg = StructuredSDFG.from_json(saved.read_bytes())
    assert sdfg.name == "countdown" and sdfg.procedures
    assert not own_cache.entries()


def test_a_failure_to_save_does_not_hide_the_fault(tmp_path, monkeypatch):
    error = failure(crashes, monkeypatch, tmp_path / "absent")
    assert "the pass crashes failed" in error.message and "could not be saved" in error.hint
    assert isinstance(error.__cause__, KeyError)


def test_a_fault_of_the_frontend(monkeypatch):
    monkeypatch.setattr(importlib.import_module("docc.frontend.parse"), "finished", crashes)
    with pytest.raises(InternalError, match=r"errors.py:\d+: the frontend failed: KeyError"):
        docc.program(countdown).to_sdfg(np.ones(2), 3)
