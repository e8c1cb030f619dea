"""Targets with a faulty pass planted in their pipeline."""

import itertools
from dataclasses import replace

from docc import targets
from docc.passes.base import Stage, with_body
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.expr import Const
from docc.sdfg.traverse import map_operands, rewrite_nodes
from docc.targets.cpu import CpuTarget

_numbers = itertools.count()


class Planted(CpuTarget):
    def __init__(self, faults):
        super().__init__(optimises=True, threads=True)
        self.faults = faults

    def stages(self):
        return [Stage(s.name, [*s.steps, *self.faults.get(s.name, ())]) for s in super().stages()]


def target_with(monkeypatch, faults):
    """The name of a target that is `openmp` with more passes at the end of some stages."""
    name = f"planted{next(_numbers)}"
    monkeypatch.setitem(targets._TARGETS, name, Planted(faults))
    return name


def faulty(name, rule, when=lambda sdfg, context: True):
    """A pass that replaces each node by what `rule` gives for it, unless that is None."""

    def step(sdfg, context):
        return with_body(sdfg, rewrite_nodes(sdfg.body, rule)) if when(sdfg, context) else sdfg

    step.__name__ = name
    return step


def changing_constant(old, new):
    def change(expr):
        is_old = isinstance(expr, Const) and expr.type.kind == "f" and expr.value == old
        return Const(new, expr.type) if is_old else expr

    return lambda node: [map_operands(node, lambda expr: ops.transform(expr, change))]


def skipping_last_iteration(line):
    def rule(node):
        is_there = isinstance(node, n.Loop) and node.position.line == line
        return [replace(node, stop=node.stop - 1)] if is_there else None

    return rule


def dropping_checks(node):
    return [] if isinstance(node, n.Check) else None
