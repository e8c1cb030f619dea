"""Which arrays can be read whole at a point of the program, and with what shape."""

from collections.abc import Iterator, Mapping

from docc.analysis.aliasing import Aliasing
from docc.analysis.scopes import definition_counts
from docc.analysis.speculation import Precondition
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects, names_in
from docc.sdfg.expr import ZERO, Expr
from docc.sdfg.traverse import bodies, walk
from docc.sdfg.types import Array

Shapes = Mapping[Array, tuple[Expr, ...]]


def _buffers(node: n.Node) -> Iterator[n.Parameter]:
    """The arrays that a node makes, with their shapes and strides."""
    if isinstance(node, n.Allocate):
        yield n.Parameter(node.array, node.shape, ops.dense_strides(node.shape, node.array.order))
    elif isinstance(node, n.Call):
        yield from (result for result in node.results if isinstance(result, n.Parameter))


class ReadableArrays:
    def __init__(self, sdfg: StructuredSDFG, aliasing: Aliasing) -> None:
        parameters = [p for p in sdfg.parameters if isinstance(p, n.Parameter)]
        self.on_entry: Shapes = {p.array: p.shape for p in parameters}
        self._descriptors = _descriptor_shapes(sdfg, parameters, aliasing)

    def after(self, node: n.Node, before: Shapes) -> Shapes:
        """What is readable after a node. For a loop, that also holds as each pass begins."""
        changes = effects(node).changes
        lost = effects(node).rebinds
        if bodies(node):
            freed = {inner.array for inner in walk([node]) if isinstance(inner, n.Free)}
            lost -= self._descriptors.keys() - freed
        shapes = {
            array: shape
            for array, shape in before.items()
            if array not in lost and all(changes.isdisjoint(names_in(e)) for e in shape)
        }
        if isinstance(node, n.Bind):
            shapes.update((a, self._descriptors[a]) for a in lost if a in self._descriptors)
        elif not (isinstance(node, n.Allocate) and node.on_stack):
            shapes.update((made.array, made.shape) for made in _buffers(node))
        return shapes


def _descriptor_shapes(
    sdfg: StructuredSDFG, parameters: list[n.Parameter], aliasing: Aliasing
) -> Shapes:
    """A descriptor has no shape of its own. It takes that of its buffers, if they all have the
    same one for the whole call and it always shows them as they are."""
    canonical = Precondition.of(sdfg.symbols, sdfg.precondition).canonical
    counts = definition_counts(sdfg.body)
    once = (effects(node).writes for node in sdfg.body if not bodies(node))
    fixed = {*sdfg.symbols, *(name for names in once for name in names if counts[name] == 1)}
    nodes = list(walk(sdfg.body))
    buffers = [*parameters, *(made for node in nodes for made in _buffers(node))]
    bindings = [binding for node in nodes if isinstance(node, n.Bind) for binding in node.bindings]

    def behind(array: Array) -> list[n.Parameter]:
        roots = aliasing.roots([array])
        return [buffer for buffer in buffers if buffer.array in roots]

    def is_whole(binding: n.Binding) -> bool:
        source, target = binding.origin.array, binding.target
        strides = tuple(map(canonical, binding.strides))
        return (
            (source.type, source.packed) == (target.type, target.packed)
            and all(subscript is ZERO for subscript in binding.origin.args)
            and all(tuple(map(canonical, made.strides)) == strides for made in behind(source))
        )

    partial = {binding.target for binding in bindings if not is_whole(binding)}
    found = {}
    for array in {binding.target for binding in bindings}:
        shapes = {tuple(map(canonical, made.shape)) for made in behind(array)}
        if len(shapes) == 1 and partial.isdisjoint(aliasing.roots([array])):
            [shape] = shapes
            if all(names_in(extent) <= fixed for extent in shape):
                found[array] = shape
    return found
