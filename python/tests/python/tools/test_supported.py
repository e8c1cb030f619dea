"""The page that lists the library."""

import importlib
from pathlib import Path

from docc.library import table
from docc.tools import supported

PAGE = Path(__file__).parents[4] / "docs" / "supported.md"


def test_the_page_is_current_whatever_has_been_imported():
    importlib.import_module("scipy.stats")
    assert PAGE.read_text(encoding="utf-8") == supported.page(), "run: make docs"


def test_300_or_more_of_numpy_are_supported():
    assert supported.numpy_count() >= 300


def test_host_calls_are_marked():
    page = supported.page()
    assert "`cholesky`†" in page
    assert "`zeros`," in page


def test_every_entry_has_samples():
    assert not [key for key, entry in table.everything().items() if not entry.samples]
