"""The code that reads and writes `docc_value`s."""

from collections.abc import Iterator

from docc import literals
from docc.codegen.expressions import Expressions
from docc.codegen.spelling import dtype_code, kind_code, string_literal, type_name
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.expr import ZERO, Const, Expr, Load, Var, split_linear
from docc.sdfg.types import Array


def value_count(item: n.Item) -> int:
    return 1 + sum(map(value_count, item.items)) if isinstance(item, n.Pack) else 1


def unit_bytes(array: Array) -> int:
    """The size of the unit in which an array's strides count."""
    return 1 if array.packed else array.type.size


def window(view: n.View, cpp: Expressions) -> tuple[str, list[Expr]]:
    """The address of a view's first element, and its strides."""
    first = ops.substitute(view.element, {axis.index: ZERO for axis in view.axes})
    assert isinstance(first, Load)
    offset = cpp.layouts.offset(view.element)
    return cpp.address(first), [
        (split_linear(offset, axis.index) or (ZERO,))[0] for axis in view.axes
    ]


def writes(item: n.Item, cpp: Expressions) -> Iterator[str]:
    """The calls on a `docc::Writer` that append an item."""
    match item:
        case n.Pack():
            yield f".pack(DOCC_{item.form.upper()}, {len(item.items)})"
            for member in item.items:
                yield from writes(member, cpp)
        case n.Literal():
            yield (
                ".none()"
                if item.text == literals.NONE
                else f".literal({string_literal(item.text)})"
            )
        case n.View():
            array = item.element.array
            address, strides = window(item, cpp)
            flags = ["DOCC_WHOLE"] * item.whole
            if not isinstance(item.writeable, Const):
                flags.append(f"({cpp(item.writeable)} ? DOCC_WRITEABLE : 0)")
            elif item.writeable.value:
                flags.append("DOCC_WRITEABLE")
            axes = [
                f"docc::Axis{{{cpp(axis.extent)}, {cpp(stride * unit_bytes(array))}}}"
                for axis, stride in zip(item.axes, strides, strict=True)
            ]
            parts = [
                dtype_code(array.type),
                address,
                cpp.layouts.buffer(array),
                " | ".join(flags) or "0",
                *axes,
            ]
            yield f".array({', '.join(parts)})"
        case _:
            yield f".scalar({kind_code(item.type)}, {dtype_code(item.type)}, {cpp.exact(item)})"


def reads(parameter: Var | n.Parameter, value: str) -> Iterator[tuple[Var, str]]:
    """Each variable that a received value defines, and the C++ that reads it."""
    if isinstance(parameter, Var):
        yield parameter, f"docc::scalar<{type_name(parameter.type)}>({value})"
        return
    unit = unit_bytes(parameter.array)
    for symbol in parameter.symbols:
        if symbol in parameter.shape:
            yield symbol, f"{value}.shape[{parameter.shape.index(symbol)}]"
        elif symbol in parameter.strides:
            yield symbol, f"{value}.strides[{parameter.strides.index(symbol)}] / {unit}"
        else:
            yield symbol, f"{value}.flags & DOCC_WRITEABLE"


def pointer(array: Array, value: str, cpp: Expressions) -> str:
    return f"static_cast<{cpp.layouts.pointer_type(array)}>({value}.as.data)"
