"""Show the cases of a CSV file that the same flags would run."""

import argparse

from docc.errors import printable
from docc.tools.cases import selection
from docc.tools.cases.casefile import Case
from docc.tools.cases.selection import add_arguments
from docc.tools.cli import counted

__all__ = ["add_arguments", "run"]


def _call(case: Case) -> str:
    if not case.is_enabled:
        return f"{case.op_name}  (disabled)"
    inputs = [
        "None" if shape is None else f"{dtype}{list(shape)}" + f" in {span}" * bool(span)
        for shape, dtype, span in zip(case.shapes, case.dtypes, case.ranges, strict=True)
    ]
    keywords = [f"{name}={value!r}" for name, value in case.attributes.items()]
    notes = [f"against {case.golden_api}"] * bool(case.golden_api)
    notes += [
        f"{name} {value:g}"
        for tolerance in case.tolerances
        for name, value in tolerance._asdict().items()
        if value is not None
    ]
    notes += [f"priority {case.priority}"] * bool(case.priority)
    return ", ".join([f"{case.op_name}({', '.join(inputs + keywords)})", *notes])


def run(arguments: argparse.Namespace) -> int:
    cases = selection.selected(arguments).cases
    width = max((len(case.name) for case in cases), default=0)
    for case in cases:
        print(printable(f"{case.number:>4}  {case.name:<{width}}  {_call(case)}"))
    enabled = sum(case.is_enabled for case in cases)
    disabled = f", {len(cases) - enabled} disabled" * (enabled < len(cases))
    print(counted(enabled, "case") + disabled)
    return 0
