"""Prints the host's side of a device program. A target adds how a launch is printed."""

import functools
import re
from collections.abc import Iterator
from dataclasses import replace

from docc import codegen
from docc.analysis.speculation import Precondition
from docc.codegen.spelling import Identifiers, string_literal
from docc.codegen.statements import Statements
from docc.codegen.unit import Function, Unit
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.device import Launch, Transfer
from docc.sdfg.effects import Name, body_effects, effects
from docc.sdfg.expr import ZERO, Load, product
from docc.sdfg.traverse import updated, walk
from docc.sdfg.types import Array


def identifiers_avoiding(taken: re.Pattern[str]) -> type[Identifiers]:
    """For a vendor whose headers define the names that match."""

    class VendorIdentifiers(Identifiers):
        def fresh(self, hint: str) -> str:
            return super().fresh(f"v{hint}" if taken.match(hint) else hint)

    return VendorIdentifiers


class HostStatements(Statements):
    unit: "DeviceUnit"

    def __init__(self, unit: "DeviceUnit") -> None:
        super().__init__(unit)
        self.mirrors = unit.own_name("mirrors")
        transfers = (node for node in walk(unit.sdfg.body) if isinstance(node, Transfer))
        uploaded = [transfer.array for transfer in transfers if transfer.to_device]
        self.mirrored = unit.aliasing.roots([*uploaded, *unit.sdfg.arrays])
        self.overwrites = False

    def launch(self, node: Launch) -> None:
        raise NotImplementedError

    def body(self, body: n.Body, ending: frozenset[str] = frozenset()) -> None:
        if self.depth > 1:
            return super().body(body, ending)
        for line in self.unit.declarations():
            self.line(line)
        with self.braces("try"):
            super().body(body)
        self.lines.pop()
        with self.braces("} catch (...)"):
            self.line(f"{self.mirrors}.abandon(error);")
            self.line("throw;")

    def on_device(self, address: str) -> str:
        return f"{self.mirrors}.on_device({address})"

    def start_on_device(self, view: n.View) -> str:
        """The address of its first element."""
        origin = {axis.index: ZERO for axis in view.axes}
        first = Load(view.element.array, [ops.substitute(s, origin) for s in view.element.args])
        return f"{self.on_device(self.names.of(first.array))} + ({self.cpp.offset(first)})"

    def kernel_name(self, node: n.Node) -> str:
        return self.names.fresh(f"{self.unit.symbol}_line{node.position.line}")

    def node(self, node: n.Node, ending: frozenset[str]) -> None:
        if isinstance(node, Transfer):
            self.transfer(node)
        elif isinstance(node, Launch):
            self.name_the_line(node)
            self.launch(node)
            if self.overwrites:
                self.line(f"{self.mirrors}.overwritten();")
            self.overwrites = False
        else:
            if isinstance(node, n.Return):
                self.line(f"{self.mirrors}.finish();")
            super().node(node, ending)
            if isinstance(node, n.Call):
                for result in node.results:
                    if isinstance(result, n.Parameter):
                        self.received(result)

    def name_the_line(self, node: n.Node) -> None:
        self.line(f"docc::device::at({string_literal(node.position.file)}, {node.position.line});")

    def transfer(self, node: Transfer) -> None:
        name = self.names.of(node.array)
        if node.use == "returns":
            self.line(f"{self.mirrors}.returns({name});")
            return
        axes = zip(node.first, node.last, self.layouts.strides[node.array], strict=False)
        box = ", ".join("{" + ", ".join(map(self.cpp, axis)) + "}" for axis in axes)
        box = box if node.array.rank else "{0, 0, 0}"
        parts = [name, f"docc::device::{node.use}", *[f"{{{box}}}"] * bool(box)]
        self.overwrites |= node.to_device and node.use == "overwrites"
        self.line(
            f"{self.mirrors}.to_{'device' if node.to_device else 'host'}({', '.join(parts)});"
        )

    def allocate(self, node: n.Allocate, declares: bool) -> None:
        if node.array not in self.mirrored:
            return super().allocate(node, declares)
        super().allocate(updated(node, zeroed=False), declares)
        size, zeroed = self.cpp(product(node.shape)), str(node.zeroed).lower()
        self.line(f"{self.mirrors}.allocated({self.held(node.array)}, {size}, {zeroed});")

    def received(self, result: n.Parameter) -> None:
        if self.mirrored.isdisjoint(self.unit.aliasing.roots([result.array])):
            return
        pairs = zip(result.shape, result.strides, strict=True)
        axes = ", ".join(f"{{{self.cpp(extent)}, {self.cpp(stride)}}}" for extent, stride in pairs)
        described = f"{self.cpp(result.writeable)}, {{{axes or '{1, 0}'}}}"
        self.line(f"{self.mirrors}.received({self.held(result.array)}, {described});")

    def held(self, array: Array) -> str:
        return f"{self.names.of(array)}, {self.layouts.buffer(array)}"


class DeviceUnit(Unit):
    """A target's subclass gives its own `HostStatements` as `main_statements`."""

    def __init__(self, sdfg: StructuredSDFG, symbol: str, line_directives: bool) -> None:
        super().__init__(sdfg, symbol, line_directives)
        self.headers.add("device/mirrors")
        #: The name of a C++ variable that is the printer's, and not the program's.
        self.own_name = functools.cache(self.names.fresh)
        self.canonical = Precondition.of(sdfg.symbols, sdfg.precondition).canonical

    @classmethod
    def generate(
        cls, sdfg: StructuredSDFG, stem: str, symbol: str, line_directives: bool
    ) -> codegen.Sources:
        sources = codegen.generate(sdfg, stem, symbol, line_directives, cls)
        return replace(sources, bounded_work=False)  # Even a small call waits for the device.

    def declarations(self) -> Iterator[str]:
        """The objects that last for a call."""
        mirrors, used = self.own_name("mirrors"), body_effects(self.sdfg.body).mentions
        yield f"const docc::device::Call {self.own_name('call')}(error);"
        yield f"docc::device::Mirrors {mirrors};"
        for place, parameter in enumerate(self.sdfg.parameters):
            if isinstance(parameter, n.Parameter) and (array := parameter.array) in used:
                yield f"{mirrors}.argument(arguments[{place}], {array.rank}, {array.type.size});"

    def taken_by(self, loop: n.Map) -> set[Name]:
        """What a map takes from outside."""
        return self._with_strides(effects(loop).mentions) - self._with_strides_of_private(loop)

    def main_function(self) -> Function:
        function = super().main_function()
        needed = [("const docc_value*", "arguments"), ("docc_error*", "error")]
        # A transfer writes to an array behind the back of its pointer.
        plain = [(type.removesuffix(" __restrict"), name) for type, name in function.parameters]
        return replace(function, parameters=list(dict.fromkeys(needed + plain)))
