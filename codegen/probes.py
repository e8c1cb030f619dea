"""How the nodes of `docc.sdfg.probes` are printed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from docc.codegen.spelling import string_literal
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.probes import Held, Probe, Profile, Timed

if TYPE_CHECKING:
    from docc.codegen.statements import Statements

RECORDER, FORK = "docc_profile", "docc_fork"
NODES = (Profile, Probe, Held, Timed)


def is_profiled(sdfg: StructuredSDFG) -> bool:
    return any(isinstance(node, Profile) for node in sdfg.body[:1])


def write(out: Statements, node: n.Node) -> None:
    match node:
        case Profile():
            out.unit.headers.add("profile")
            settings = (
                str(x).lower() for x in (node.regions, node.level, node.scopes, node.counts)
            )
            texts = map(string_literal, (node.routine, node.description))
            out.line(
                f"docc::profile::Call {RECORDER}(host, error, {', '.join([*settings, *texts])});"
            )
        case Probe():
            out.line(f"{RECORDER}.{node.method}({', '.join(map(out.cpp, node.arguments))});")
        case Held():
            block = f"{out.layouts.buffer(node.array)}.block"
            out.line(f"docc::profile::hold({block}, docc::profile::host, {out.cpp(node.bytes)});")
        case Timed():
            with out.braces(f"if ({RECORDER}.times({node.depth}))"):
                out.body(node.body)


def before_return(out: Statements) -> None:
    if out.unit.is_profiled:
        out.line(f"{RECORDER}.finish();")


def before_threads(out: Statements) -> None:
    if out.unit.is_profiled:
        out.unit.headers.add("profile/forks")
        out.line(f"docc::profile::Fork {FORK};")


def on_each_thread(out: Statements) -> None:
    if out.unit.is_profiled:
        out.line(f"const docc::profile::Task docc_task({FORK});")
