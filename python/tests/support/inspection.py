"""Looking at what the passes made of a function."""

import copy

import docc
from docc import targets
from docc.options import Options
from docc.pipeline import Driver
from docc.sdfg import nodes as n
from docc.sdfg.traverse import walk
from support.agreement import agrees


class Optimised:
    """A function's SDFG after each stage. It has also been run against NumPy."""

    def __init__(self, function, *arguments, **options):
        agrees(function, *copy.deepcopy(arguments), **options)
        chosen = Options(**options)
        driver = Driver(docc.program(**options)(function).to_sdfg(*arguments), chosen)
        self.stages = {}
        driver.run(targets.find(chosen.target).stages(), self.stages.__setitem__)
        self.remarks = list(driver.remarks)

    def nodes(self, kind, stage="py5.post_sched"):
        return [node for node in walk(self.stages[stage].body) if isinstance(node, kind)]

    def top_level(self, kind, stage):
        return [node for node in self.stages[stage].body if isinstance(node, kind)]

    def heap_arrays(self):
        return [node.array for node in self.nodes(n.Allocate) if not node.on_stack]

    def fired(self, name):
        return any(step == name and remark.applied for step, remark in self.remarks)

    def refusals(self, name):
        return " ".join(r.text for step, r in self.remarks if step == name and not r.applied)
