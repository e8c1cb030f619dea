"""The page that lists the library."""

import subprocess
import sys
from pathlib import Path

from docc.library import table
from docc.tools import supported

PAGE = Path(__file__).parents[4] / "docs" / "supported.md"


def test_the_page_is_current():
    # In a fresh process, as `make docs` writes it: earlier tests may have added entries here.
    command = [sys.executable, "-X", "utf8", "-m", "docc.tools.supported"]
    written = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert PAGE.read_text(encoding="utf-8") == written, "run: make docs"


def test_300_or_more_of_numpy_are_supported():
    assert supported.numpy_count() >= 300


def test_host_calls_are_marked():
    page = supported.page()
    assert "`cholesky`†" in page
    assert "`zeros`," in page


def test_every_entry_has_samples():
    assert not [key for key, entry in table.everything().items() if not entry.samples]
