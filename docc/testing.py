"""Tests of programs against goldens, for pytest or to run alone; see `docs/testing.md`."""

from docc.tools.cases.scenes import scene_test
from docc.tools.cases.standalone import main

__all__ = ["main", "scene_test"]
