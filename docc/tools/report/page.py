"""Putting the page together."""

import base64
import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
from markupsafe import Markup

import docc
from docc.errors import printable
from docc.manifest import StoredRemark
from docc.options import Options
from docc.passes.stages import STAGE_NAMES
from docc.runtime.profiling.records import Run
from docc.sdfg.depth import deep_recursion
from docc.sdfg.dot import DrawingError, to_dot
from docc.sdfg.text import declaration, located_lines
from docc.tools.dumps import Compilation
from docc.tools.report import drawings, listings
from docc.tools.report.sources import BADGES, Sources, badges
from docc.tools.report.timeline import ProfileView, run_of

_FOLDER = Path(__file__).parent


@dataclass
class _Stage:
    name: str
    rows: list[listings.Row]
    #: The place of each of its parts among the drawings, which stages share where they can.
    parts: list[int] = field(default_factory=list)

    @property
    def changes(self) -> Counter[str]:
        return Counter(row.change for row in self.rows)


class _Section:
    """What the template shows of one compilation."""

    def __init__(self, compilation: Compilation, draw: bool, runs: Sequence[Run]) -> None:
        self.compilation, self.manifest = compilation, compilation.manifest
        self.notices = list(compilation.notices)
        first, last = compilation.dumps[0], compilation.dumps[-1]
        self.name, self.folder = first.sdfg.name, first.path.parent.resolve().name
        self.parameters = ", ".join(map(declaration, first.sdfg.parameters))
        self.sources = Sources(compilation)
        # Before scheduling, every map would look as if it had been refused threads.
        scheduled = any(dump.stage == STAGE_NAMES[-1] for dump in compilation.dumps)
        self.badges = badges(first.sdfg, last.sdfg) if scheduled else {}
        self.profile: ProfileView | None = None
        if run := run_of(compilation, runs):
            self._add_profile(ProfileView(run))
        elif runs:
            self.notices.append(f"No profile is of this {self.name}(), with its file and target.")
        self.code = {
            name: listings.rows(list(listings.located_code(text, self.sources.resolve)), "c++")
            for name, text in compilation.code.items()
        }
        self.stages: list[_Stage] = []
        previous: list[listings.Row] = []
        for dump in compilation.dumps:
            rows = listings.rows(list(located_lines(dump.sdfg)), "sdfg")
            merged = listings.with_changes(previous, rows) if previous else rows
            self.stages.append(_Stage(dump.stage, merged))
            previous = rows
        self.drawings: dict[Markup, int] = {}
        if draw:
            self._draw()

    def _add_profile(self, profile: ProfileView) -> None:
        quoted = {at: text for row in profile.summary.lines for at, text in row.lines.items()}
        if any(self.sources.contradicts(at, text) for at, text in quoted.items()):
            folder = profile.summary.run.folder
            self.notices.append(f"The profile {folder} is of another version of the source.")
            return
        self.profile = profile
        for line, badge in profile.badges():
            self.badges.setdefault(line, []).append(badge)

    def _draw(self) -> None:
        graphs = [
            [to_dot(part, self.sources.marker) for part in drawings.parts(dump.sdfg)]
            for dump in self.compilation.dumps
        ]
        distinct = dict.fromkeys(graph for parts in graphs for graph in parts)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            jobs = {graph: pool.submit(drawings.drawn, graph) for graph in distinct}
        failures: dict[str, list[str]] = {}
        for stage, parts in zip(self.stages, graphs, strict=True):
            try:
                images = [jobs[graph].result() for graph in parts]
            except DrawingError as error:
                failures.setdefault(str(error), []).append(stage.name)
            else:
                stage.parts = [self.drawings.setdefault(i, len(self.drawings)) for i in images]
        for reason, names in failures.items():
            which = "The stages" if len(names) == len(self.stages) else ", ".join(names)
            self.notices.append(f"{which} can be shown only as text: {reason}.")

    @property
    def settings(self) -> list[str]:
        """The target, and the options that differ from their defaults."""
        if not self.manifest:
            return []
        usual = Options._field_defaults | {"target": None, "debug_dump": True}
        options = self.manifest.options.items()
        shown = [f"{name}={value}" for name, value in options if value != usual.get(name)]
        return shown + ["checked version"] * self.manifest.checked

    @property
    def remarks(self) -> list[StoredRemark]:
        remarks = self.manifest.remarks if self.manifest else []
        return sorted(remarks, key=lambda remark: remark.position)

    @property
    def times(self) -> dict[str, list[tuple[str, float]]]:
        """The seconds of the stages in order, and of each pass in all of them, slowest first."""
        seconds = self.manifest.seconds if self.manifest else {}
        passes: dict[str, float] = {}
        for name, spent in (pair for own in seconds.values() for pair in own.items()):
            passes[name] = passes.get(name, 0.0) + spent
        passes.pop("", None)
        tables = {
            "Stages": [(stage, own.get("", 0.0)) for stage, own in seconds.items()],
            "Passes": sorted(passes.items(), key=lambda pair: -pair[1]),
        }
        return {title: rows for title, rows in tables.items() if rows}


def render(
    compilations: Sequence[Compilation], draw: bool, runs: Sequence[Run] = ()
) -> tuple[str, list[str]]:
    """The page, and the notices on it. `runs` has the profiles to choose from."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["basename"] = os.path.basename
    environment.filters["marker"] = lambda position, section: section.sources.marker(position)
    style, script = ((_FOLDER / name).read_text("utf-8") for name in ("page.css", "page.js"))
    with deep_recursion():
        sections = [_Section(compilation, draw, runs) for compilation in compilations]
    page = environment.get_template("page.html.jinja").render(
        sections=sections,
        legend=BADGES,
        version=docc.__version__,
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    notices = (printable(notice) for section in sections for notice in section.notices)
    return page, list(dict.fromkeys(notices))
