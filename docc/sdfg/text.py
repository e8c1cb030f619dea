"""The readable text form of an SDFG."""

from collections.abc import Iterable, Iterator

from docc.errors import Position, printable
from docc.sdfg import device
from docc.sdfg import nodes as n
from docc.sdfg.expr import FALSE, INFIX, ONE, TRUE, Affine, Expr, Load, Op, Var
from docc.sdfg.structured import StructuredSDFG


def to_text(sdfg: StructuredSDFG) -> str:
    return "\n".join(text for text, _ in located_lines(sdfg))


def located_lines(sdfg: StructuredSDFG) -> Iterator[tuple[str, Position]]:
    """Each line of the text form, with the place in the source that it comes from."""
    lines = [f"sdfg {sdfg.name}({', '.join(map(declaration, sdfg.parameters))}):"]
    lines += [f"  assume {show(condition)}" for condition in sdfg.precondition]
    lines += ["  assume disjoint arguments"] * sdfg.assumes_disjoint
    located = [*((line, sdfg.position) for line in lines), *_body_lines(sdfg.body, "  ")]
    yield from ((printable(line), position) for line, position in located)
    for procedure in sdfg.procedures:
        yield from located_lines(procedure)


def _body_lines(body: n.Body, indent: str) -> Iterator[tuple[str, Position]]:
    for node in body:
        if isinstance(node, n.Branch):
            yield f"{indent}{headline(node)}:", node.position
            yield from _body_lines(node.then, indent + "  ")
            if node.otherwise:
                yield f"{indent}else:", node.position
                yield from _body_lines(node.otherwise, indent + "  ")
        elif isinstance(node, n.Loop | n.While | n.Block):
            yield f"{indent}{headline(node)}:", node.position
            yield from _body_lines(node.body, indent + "  ")
        else:
            yield indent + headline(node), node.position


def show(expr: Expr) -> str:
    """An expression without outer parentheses."""
    if isinstance(expr, Load):
        return f"{expr.array}[{_list(expr.args)}]"
    wrapped = isinstance(expr, Affine) or (isinstance(expr, Op) and expr.name in INFIX)
    return repr(expr)[1:-1] if wrapped else repr(expr)


def declaration(parameter: Var | n.Parameter) -> str:
    if isinstance(parameter, Var):
        return f"{parameter}: {parameter.type}"
    return f"{parameter.array}: {parameter.array.type}[{_list(parameter.shape)}]"


def _list(items: Iterable[n.Item]) -> str:
    return ", ".join(map(_item, items))


def _item(item: n.Item) -> str:
    match item:
        case n.View():
            return f"view({show(item.element)}{_axes(' for', item.axes)})"
        case n.Pack():
            return f"{item.form}({_list(item.items)})"
        case n.Literal():
            return item.text
    return show(item)


def _axes(word: str, axes: tuple[n.Axis, ...]) -> str:
    ranges = ", ".join(f"{axis.index} < {show(axis.extent)}" for axis in axes)
    return f"{word} {ranges}" if axes else ""


def _store(node: n.Assign | n.Elementwise) -> str:
    return f"{show(node.target)} {INFIX.get(node.combine, node.combine)}= {show(node.value)}"


def _where(condition: Expr) -> str:
    return "" if condition is TRUE else f" if {show(condition)}"


def _loop(loop: n.Loop) -> str:
    bounds = [loop.start, loop.stop] + ([] if loop.step is ONE else [loop.step])
    text = f"{loop.index} in range({_list(bounds)})"
    if not isinstance(loop, n.Map):
        return f"for {text}" + " [independent]" * loop.asserted_independent
    notes = [f"{r.combine} into {r.target!r}" for r in loop.reductions]
    notes += ["threads"] * (loop.threads is not None) + ["simd"] * loop.simd
    notes += ["may stream"] * (loop.streams is not FALSE)
    notes += [f"prefetches {show(stretch.first)}" for stretch in loop.prefetches]
    return f"map {text}" + (f" [{', '.join(notes)}]" if notes else "")


def _device_headline(node: n.Node) -> str | None:
    match node:
        case device.Transfer():
            ends = zip(node.first, node.last, strict=False)
            box = ", ".join(f"{show(first)}:{show(last + 1)}" for first, last in ends) or "..."
            side = "device" if node.to_device else "host"
            return f"{node.array}[{box}] to the {side}, which {node.use} it"
        case device.Launch():
            notes = [f"{node.depth}-d grid"] * (node.depth > 0)
            notes += [f"teams of {show(node.lanes)}"] * (node.lanes is not ONE)
            notes += [f"unrolled by {node.unroll}"] * (node.unroll > 1)
            notes += [f"{array} in shared bins" for array in node.binned]
            return "kernel" + (f" [{', '.join(notes)}]" if notes else "")
        case device.Spread():
            return f"{_loop(node)} across lanes"
        case device.Scan():
            return f"scan {_loop(node).removeprefix('for ')} [{node.combine} into {node.carried}]"
        case device.Fold():
            return f"fold {', '.join(repr(r.target) for r in node.reductions)} across lanes"
        case device.Leader():
            return "first lane"
        case device.Barrier():
            return "barrier"
        case device.Atomic():
            return f"atomic {_store(node)}"
    return None


def headline(node: n.Node) -> str:
    """One line for a node, without its bodies."""
    if text := _device_headline(node):
        return text
    match node:
        case n.Assign():
            return _store(node)
        case n.Check():
            return f"check {show(node.condition)} else {node.exception}"
        case n.Allocate():
            notes = " zeroed" * node.zeroed + " on the stack" * node.on_stack
            return f"allocate {node.array}: {node.array.type}[{_list(node.shape)}]{notes}"
        case n.Free():
            return f"free {node.array}"
        case n.Bind():
            return "bind " + ", ".join(
                f"{b.target} to {show(b.origin)} by ({_list(b.strides)})" for b in node.bindings
            )
        case n.Elementwise():
            domain = _axes(" for", node.axes) + _where(node.where) + " in order" * node.ordered
            return f"elementwise {_store(node)}{domain}"
        case n.Reduce():
            folded = show(node.value) + _axes(" for", node.reduced) + _where(node.where)
            result = f"{node.combine}({folded}, from {show(node.initial)})"
            return f"reduce {show(node.target)} = {result}{_axes(' for', node.axes)}"
        case n.Nonzero():
            targets = ", ".join(array.name for array in node.coordinates)
            return f"nonzero {targets} = where({show(node.condition)}{_axes(' for', node.axes)})"
        case n.MatMul():
            product = f"{show(node.scale)} * {_item(node.left)} @ {_item(node.right)}"
            return f"matmul {_item(node.target)} {'+' * node.accumulate}= {product}"
        case n.Call():
            results = ", ".join(map(declaration, node.results))
            return f"call ({results}) = {node.function}({_list(node.arguments)})"
        case n.Loop():
            return _loop(node)
        case n.While():
            return "repeat"
        case n.Branch():
            return f"if {show(node.condition)}"
        case n.Block():
            return f"block {node.label}"
        case n.Exit():
            return f"exit {node.label}"
        case n.Return():
            return f"return {_item(node.value)}"
    raise TypeError(type(node))
