"""How the polls of `docc.passes.schedule.polls` are printed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from docc.sdfg import nodes as n
from docc.sdfg.expr import FALSE

if TYPE_CHECKING:
    from docc.codegen.statements import Statements

METER, STRIP, TEAM = "docc_meter", "docc_strip", "docc_team"


def _meter(out: Statements) -> str:
    out.unit.headers.add("polls")
    out.polls = True
    return METER


def _work(out: Statements, node: n.Node, place: str) -> str | None:
    poll = node.poll if isinstance(node, n.Loop | n.While) else None
    return out.cpp(poll.work) if poll and poll.place == place else None


def before(out: Statements, node: n.Node) -> None:
    if work := _work(out, node, "count"):
        out.line(f"{_meter(out)}.count({work});")


def in_iteration(out: Statements, node: n.Node) -> None:
    if work := _work(out, node, "iteration"):
        out.line(f"{_meter(out)}.poll({work});")


def asks_host(node: n.Node) -> bool:
    return isinstance(node, n.Loop | n.While) and bool(node.poll and node.poll.place != "count")


def has_strips(node: n.Loop) -> bool:
    return node.poll is not None and node.poll.place == "strip"


@contextmanager
def strips(out: Statements, node: n.Loop, start: str, stop: str) -> Iterator[tuple[str, str]]:
    """Gives the bounds for the loop itself."""
    if work := _work(out, node, "strip"):
        first = f"docc::Strip<{out.cpp(node.step)}> {STRIP}({start}, {stop}, {work})"
        with out.braces(f"for ({first}; {STRIP}.remains(); {STRIP}.next({_meter(out)}))"):
            yield f"{STRIP}.begin", f"{STRIP}.end"
    else:
        yield start, stop


@contextmanager
def parallel_region(out: Statements, node: n.Map) -> Iterator[None]:
    """A region in which the calling thread goes on polling when its own share is done."""
    waits = node.poll and asks_host(node) and node.poll.may_lag is not FALSE
    if node.poll and waits:
        out.line(f"docc::Team {TEAM}{{host, {out.cpp(node.poll.may_lag)}}};")
    out.line("#pragma omp parallel")
    if not waits:
        yield
        return
    with out.braces(""):
        yield
        out.line(f"{TEAM}.finish();")
    out.line(f"{TEAM}.raise_if_interrupted();")
