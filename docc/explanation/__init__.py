"""`program.explain`: the source, with what the compiled code does at each line.

The passes are run again, which gives the same SDFG as the library was built from. So a cache entry
needs to store nothing for this, and no C++ compiler is needed.
"""

from collections.abc import Sequence
from typing import Any

from docc.cache_entry import CacheEntry
from docc.explanation.actuals import Actuals
from docc.explanation.findings import Findings
from docc.explanation.listing import listing
from docc.explanation.trace import Trace
from docc.explanation.wording import SourceWords
from docc.manifest import Manifest
from docc.sdfg.depth import deep_recursion


def explain(entry: CacheEntry, values: Sequence[Any]) -> str:
    """The text for the version that these arguments run."""
    options, excerpts = entry.options, Manifest.of(entry).sources
    heading = [f"{entry.signature.function.__name__}: target {options.target}, math {options.math}"]
    with deep_recursion():
        trace = Trace(entry)
        actuals = Actuals(entry.signature, values, trace.final)
        broken = list(actuals.broken_assumptions(SourceWords(trace)))
        if broken:
            heading.append("These arguments run the checked version, as the fast one needs that:")
            heading += [f"  {assumption}" for assumption in broken]
            trace = Trace(entry.checked_version())
            actuals = Actuals(entry.signature, values, trace.final)
        elif undecided := list(actuals.undecided_assumptions(SourceWords(trace))):
            heading.append("This is the fast version. The checked one runs instead, unless:")
            heading += [f"  {assumption}" for assumption in undecided]
        findings = Findings(trace, actuals, SourceWords(trace))
        return listing(heading, excerpts, findings.by_line())
