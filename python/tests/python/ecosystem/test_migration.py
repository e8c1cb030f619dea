"""The names that Daisytuner's docc has."""

import numpy as np
import pytest

import docc
from docc import targets
from docc.python import native


def doubled(x):
    return 2 * x


def test_native_is_program_and_a_category_changes_nothing():
    assert native is docc.program
    x = np.arange(3.0)
    programs = [native(category=name)(doubled) for name in ("edge", "desktop", "server", None)]
    assert len({program.compile(x).lib_path for program in [native(doubled), *programs]}) == 1
    assert programs[0](x).tolist() == [0, 2, 4]
    with pytest.raises(ValueError, match=r"unknown category 'sever'. Did you mean 'server'"):
        native(category="sever")


@pytest.mark.parametrize(
    ("name", "target", "exception", "message"),
    [
        ("openmp", targets.find("none"), ValueError, "already a target named 'openmp'"),
        ("../up", targets.find("none"), ValueError, "letters, digits"),
        ("mine", type(targets.find("none")), TypeError, "is an instance"),
        ("mine", doubled, TypeError, "lacks speculates, fingerprint, stages, emit, build"),
    ],
)
def test_a_bad_target_is_not_registered(name, target, exception, message):
    with pytest.raises(exception, match=message):
        docc.register_target(name, target)
    with pytest.raises(ValueError, match="unknown target 'mine'"):
        docc.program(target="mine")
