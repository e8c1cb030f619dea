"""How procedures are called: with plain C++ parameters, and references for the results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from docc.codegen import boundary
from docc.codegen.spelling import type_name
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.expr import Expr, Var
from docc.sdfg.traverse import walk

if TYPE_CHECKING:
    from docc.codegen.statements import Statements
    from docc.codegen.unit import Unit

DEPTH = "docc_depth"


def function_name(procedure: str) -> str:
    """No variable's name starts like this, and the procedure's number keeps it unique."""
    return "docc_" + "".join(c if c.isascii() and c.isalnum() else "_" for c in procedure)


def _returned(procedure: StructuredSDFG) -> Sequence[n.Item]:
    values = [node.value for node in walk(procedure.body) if isinstance(node, n.Return)]
    return values[0].items if values and isinstance(values[0], n.Pack) else ()


def _result_name(place: int) -> str:
    return f"docc_result{place}"


def _result_type(item: n.Item | Var | n.Parameter) -> str:
    if isinstance(item, Expr):
        return type_name(item.type)
    assert isinstance(item, n.View | n.Parameter)
    return f"docc::Returned<{len(item.axes if isinstance(item, n.View) else item.shape)}>"


def declarations(unit: Unit) -> Iterator[str]:
    yield from ("docc_error* error", "const docc_host* host", f"docc::Depth {DEPTH}")
    for parameter in unit.sdfg.parameters:
        if isinstance(parameter, n.Parameter):
            array = parameter.array
            yield f"{unit.layouts.pointer_type(array)} {unit.names.of(array)}"
            yield f"const docc::Buffer& {unit.layouts.buffer(array)}"
        for symbol in parameter.symbols if isinstance(parameter, n.Parameter) else [parameter]:
            yield f"{type_name(symbol.type)} {unit.names.of(symbol)}"
    for place, item in enumerate(_returned(unit.sdfg)):
        yield f"{_result_type(item)}& {_result_name(place)}"


def _arguments(out: Statements, node: n.Call, callee: Unit) -> Iterator[str]:
    yield from ("error", "host", f"{DEPTH}.deeper(error)")
    for item, parameter in zip(node.arguments, callee.sdfg.parameters, strict=False):
        if isinstance(item, Expr):
            yield out.cpp.exact(item)
            continue
        assert isinstance(item, n.View)
        assert isinstance(parameter, n.Parameter)
        address, strides = boundary.window(item, out.cpp)
        yield f"({callee.layouts.pointer_type(parameter.array)})({address})"
        yield out.layouts.buffer(item.element.array)
        places = (*parameter.shape, *parameter.strides, parameter.writeable)
        values = (*(axis.extent for axis in item.axes), *strides, item.writeable)
        yield from (out.cpp(values[places.index(symbol)]) for symbol in parameter.symbols)


def call(out: Statements, node: n.Call) -> None:
    callee = out.unit.procedures[node.function]
    # A procedure that never returns has no results, whatever its callers expect.
    results = node.results if _returned(callee.sdfg) else ()
    held = [out.names.fresh("returned") for _ in results]
    arguments = ", ".join([*_arguments(out, node, callee), *held])
    with out.braces(""):
        for name, result in zip(held, results, strict=True):
            out.line(f"{_result_type(result)} {name};")
        out.line(f"{function_name(node.function)}({arguments});")
        for name, result in zip(held, results, strict=True):
            if isinstance(result, Var):
                out.line(f"{out.cpp(result)} = {name};")
                continue
            array = result.array
            for field, symbols in (("shape", result.shape), ("strides", result.strides)):
                for axis, symbol in enumerate(symbols):
                    if symbol in result.symbols:
                        out.line(f"{out.cpp(symbol)} = {name}.{field}[{axis}];")
            out.line(f"{out.cpp(result.writeable)} = {name}.writeable;")
            out.line(f"{out.names.of(array)} = ({out.layouts.pointer_type(array)})({name}.data);")
            out.line(f"{out.layouts.buffer(array)} = {name}.buffer;")
            out.set_strides(array, result.strides)


def set_results(out: Statements, node: n.Return) -> None:
    assert isinstance(node.value, n.Pack)
    for place, item in enumerate(node.value.items):
        if isinstance(item, Expr):
            out.line(f"{_result_name(place)} = {out.cpp.exact(item)};")
            continue
        assert isinstance(item, n.View)
        address, strides = boundary.window(item, out.cpp)
        sizes = [axis.extent for axis in item.axes], strides
        lists = ", ".join("{" + ", ".join(map(out.cpp, part)) + "}" for part in sizes)
        buffer = f"docc::outliving({out.layouts.buffer(item.element.array)})"
        parts = f"(void*)({address}), {buffer}, {out.cpp(item.writeable)}, {lists}"
        out.line(f"{_result_name(place)} = {{{parts}}};")
