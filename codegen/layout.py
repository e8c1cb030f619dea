"""How each array is held in C++: a pointer, its strides, and perhaps a counted buffer."""

from docc.analysis.aliasing import Aliasing, escaping_in
from docc.analysis.extents import stride_definitions
from docc.codegen.spelling import Identifiers, type_name
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.effects import body_effects
from docc.sdfg.expr import ONE, ZERO, Expr, Load, Var
from docc.sdfg.traverse import walk
from docc.sdfg.types import INT, Array


class Layouts:
    def __init__(self, sdfg: StructuredSDFG, aliasing: Aliasing, names: Identifiers) -> None:
        self.names = names
        choices = stride_definitions(sdfg)
        symbols = frozenset(sdfg.symbols)
        #: Each stride: an expression that holds throughout, or a variable of the descriptor.
        self.strides: dict[Array, list[Expr]] = {}
        self.stride_variables: dict[Array, dict[int, Var]] = {}
        for array, all_strides in choices.items():
            self.strides[array], self.stride_variables[array] = [], {}
            for axis, values in enumerate(zip(*all_strides, strict=True)):
                stride = ONE if axis == array.unit_axis else values[0]
                if axis != array.unit_axis and (
                    len(set(values)) > 1 or not stride.variables <= symbols
                ):
                    stride = self.stride_variables[array][axis] = Var(
                        f"{array.name}_step{axis}", INT
                    )
                self.strides[array].append(stride)

        nodes = list(walk(sdfg.body))
        escaping = escaping_in(node for node in nodes if not isinstance(node, n.Bind))
        created = {
            node.array for node in nodes if isinstance(node, n.Allocate) and not node.on_stack
        }
        created |= {
            r.array
            for node in nodes
            if isinstance(node, n.Call)
            for r in node.results
            if isinstance(r, n.Parameter)
        }
        keeping = {array for array in choices if not created.isdisjoint(aliasing.roots([array]))}
        #: The arrays that hold a counted reference to their buffer.
        self.counted = aliasing.roots(escaping | keeping)
        self._mutable = {*body_effects(sdfg.body).changes, *aliasing.exposed}

    def pointer_type(self, array: Array) -> str:
        if array.packed:
            return f"docc::Packed<{type_name(array.type)}>"
        return f"{'' if array in self._mutable else 'const '}{type_name(array.type)}*"

    def buffer(self, array: Array) -> str:
        return self.names.of(array, "buffer")

    def offset(self, load: Load) -> Expr:
        """The distance of an element from its array's pointer."""
        pairs = zip(load.args, self.strides[load.array], strict=True)
        return sum((subscript * stride for subscript, stride in pairs), ZERO + 0)
