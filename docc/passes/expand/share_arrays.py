"""Computes a whole-array value once, where a body asks for the same one again."""

from collections import Counter

from docc.passes.base import Context, with_body
from docc.passes.expand.inline import defines_whole
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, axes_of, effects, inputs, outputs
from docc.sdfg.expr import Expr, Load, Var
from docc.sdfg.traverse import bodies, rename_arrays, rewrite_bodies, substitute, walk
from docc.sdfg.types import INT, Array


def share_arrays(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    sharing = _Sharing(sdfg, context)
    return with_body(sdfg, sharing.renamed(rewrite_bodies(sdfg.body, sharing.body)))


class _Sharing:
    def __init__(self, sdfg: StructuredSDFG, context: Context) -> None:
        self.context = context
        leaves = [node for node in walk(sdfg.body) if not bodies(node)]
        self.writers = Counter(name for node in leaves for name in effects(node).writes)
        self.definitions = context.definitions
        self.variables: dict[Var, Expr] = {}
        self.arrays: dict[Array, Array] = {}

    def renamed(self, body: n.Body) -> n.Body:
        body = substitute(body, self.variables)
        return rename_arrays(body, self.arrays) if self.arrays else body

    def body(self, body: n.Body) -> list[n.Node]:
        allocations = {node.array: node for node in body if isinstance(node, n.Allocate)}
        versions: Counter[Name] = Counter()
        known: dict[object, n.Node] = {}
        kept: list[n.Node] = []
        for node in body:
            reads = effects(node).reads
            if not (reads.isdisjoint(self.variables) and reads.isdisjoint(self.arrays)):
                [node] = self.renamed((node,))
            key = self._key(node, allocations, versions)
            if key is not None and (earlier := known.setdefault(key, node)) is not node:
                self._replace(node, earlier)
                continue
            kept.append(node)
            versions.update(self.context.aliasing.overlapping(effects(node).changes))
        return [k for k in kept if not (isinstance(k, n.Allocate) and k.array in self.arrays)]

    def _key(
        self, node: n.Node, allocations: dict[Array, n.Allocate], versions: Counter[Name]
    ) -> object:
        """What decides the values that a node defines; None unless it alone defines them."""
        done = effects(node)
        # Sizes and slice bounds: once they are the same, so are the shapes made of them.
        copies_a_count = (
            isinstance(node, n.Assign)
            and isinstance(node.value, Var | Load)
            and node.value.type.is_integer
        )
        if not (copies_a_count or isinstance(node, n.Elementwise | n.Reduce | n.Nonzero)):
            return None
        layouts: list[object] = []
        for out in outputs(node):
            name = out.array if isinstance(out, Load) else out
            if self.writers[name] != 1 or self.definitions[name] != 1:
                return None
            if isinstance(name, Var):
                layouts.append((name.type, name.range))
            elif (
                name in self.context.aliasing.exposed
                or name not in allocations
                or copies_a_count
                or (isinstance(node, n.Elementwise) and not defines_whole(node, allocations[name]))
            ):
                return None
            else:
                layouts.append((name.type, name.order, name.rank, allocations[name].zeroed))
        neutral: dict[Var, Expr] = {a.index: Var(f"#{i}", INT) for i, a in enumerate(axes_of(node))}
        operands = tuple(ops.substitute(expr, neutral) for expr in inputs(node))
        state = frozenset((name, versions[name]) for name in done.reads - done.writes)
        if isinstance(node, n.Nonzero):
            operands = (
                *(axis.extent for axis in node.axes),
                ops.substitute(node.condition, neutral),
            )
        return type(node), getattr(node, "combine", ""), tuple(layouts), operands, state

    def _replace(self, node: n.Node, earlier: n.Node) -> None:
        self.context.did(node, f"reuses the value of line {earlier.position.line}")
        for pair in zip(outputs(node), outputs(earlier), strict=True):
            old, new = (out.array if isinstance(out, Load) else out for out in pair)
            if isinstance(old, Var) and isinstance(new, Var):
                self.variables[old] = new
            elif isinstance(old, Array) and isinstance(new, Array):
                self.arrays[old] = new
