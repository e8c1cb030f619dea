"""Matrix products on the cube unit. It takes dense float16 or float32, and gives float32."""

from collections.abc import Iterator

from docc.analysis.speculation import Precondition
from docc.codegen.layout import Layouts
from docc.codegen.spelling import Identifiers
from docc.passes.base import Context, Remark, required, with_body
from docc.passes.expand.blas import as_product
from docc.passes.expand.to_maps import nest
from docc.passes.loops import duplicate
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.device import Launch
from docc.sdfg.expr import ONE, ZERO, Expr, Load, is_op, split_linear
from docc.sdfg.names import TEMPORARY
from docc.sdfg.traverse import rewrite_nodes, updated, walk
from docc.sdfg.types import FLOAT16, FLOAT32, ScalarType
from docc.targets.ascend.values import UnsupportedError, held

_UNIT = ops.number(1, FLOAT32)


def recognise_half_products(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    """NumPy multiplies and adds float16 matrices in float32, and rounds the result."""

    def rule(node: n.Node) -> n.Body | None:
        if not isinstance(node, n.Reduce) or not is_op(node.value, "multiply"):
            return None
        halves = [x.args[0] for x in node.value.args if is_op(x, "cast") and x.type is FLOAT32]
        if [x.type for x in halves] != [FLOAT16] * 2 or not isinstance(node.target, Load):
            return None
        plain = updated(node, value=ops.apply("multiply", halves, FLOAT16))
        if (found := as_product(plain, [FLOAT16])) is None:
            return None
        allocation, total = _temporary(node.axes, FLOAT32, node, context)

        def into_total(inner: n.Node) -> list[n.Node] | None:
            if not isinstance(inner, n.MatMul):
                return None
            return [updated(inner, target=updated(inner.target, element=total), scale=_UNIT)]

        at = node.position
        rounding = n.Elementwise(node.axes, node.target, ops.cast(total, FLOAT16), position=at)
        product = rewrite_nodes(found, into_total)
        return allocation, *product, *duplicate((rounding,), (), context.names)

    if context.in_helper or not context.may_reorder:
        return sdfg
    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))


def _temporary(
    axes: tuple[n.Axis, ...], type: ScalarType, origin: n.Node, context: Context
) -> tuple[n.Allocate, Load]:
    array = context.names.array(TEMPORARY, type, range(len(axes)))
    allocation = n.Allocate(array, tuple(axis.extent for axis in axes), position=origin.position)
    return allocation, Load(array, [axis.index for axis in axes])


def _strides(view: n.View, layouts: Layouts) -> list[Expr]:
    offset = layouts.offset(view.element)
    return [(split_linear(offset, axis.index) or (ZERO,))[0] for axis in view.axes]


def is_transposed(view: n.View, layouts: Layouts) -> bool:
    """For a dense matrix."""
    return _strides(view, layouts)[1] is not ONE


@required
def offload_products(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    """Other layouts, a scale and an accumulation take a map before or after the product."""
    if context.in_helper or not any(isinstance(x, n.MatMul) for x in walk(sdfg.body)):
        return sdfg
    layouts = Layouts(sdfg, context.aliasing, Identifiers())
    canonical = Precondition.of(sdfg.symbols, sdfg.precondition).canonical

    def is_dense(view: n.View, either_way: bool) -> bool:
        strides = list(map(canonical, _strides(view, layouts)))
        rows, columns = (canonical(axis.extent) for axis in view.axes)
        return strides == [columns, ONE] or (either_way and strides == [ONE, rows])

    def each(view: n.View, step: n.Assign) -> n.Body:
        axes = view.axes[::-1] if is_transposed(view, layouts) else view.axes
        return duplicate(nest(axes, (step,), step), (), context.names)

    def offloaded(node: n.MatMul) -> Iterator[n.Node]:
        at, operands = node.position, []
        for view in (node.left, node.right):
            if not is_dense(view, True):
                allocation, copy = _temporary(view.axes, view.element.type, node, context)
                yield allocation
                yield from each(view, n.Assign(copy, view.element, position=at))
                view = n.View(view.axes, copy)
            operands.append(view)
        target, after = node.target, None
        if node.accumulate or node.scale is not _UNIT or not is_dense(target, False):
            allocation, total = _temporary(target.axes, FLOAT32, node, context)
            yield allocation
            scaled = ops.apply("multiply", [node.scale, total], FLOAT32)
            value = total if node.scale is _UNIT else scaled
            after = each(
                target, n.Assign(target.element, value, "add" * node.accumulate, position=at)
            )
            target = n.View(target.axes, total)
        context.did(node, "the matrix product runs on the cube unit")
        yield Launch((n.MatMul(target, operands[0], operands[1], _UNIT, position=at),), position=at)
        yield from after or ()

    def rule(node: n.Node) -> Iterator[n.Node] | None:
        if not isinstance(node, n.MatMul):
            return None
        try:
            held(node.scale.type)
        except UnsupportedError as error:
            text = f"the matrix product runs on the host: {error.advice(context.options)}"
            context.remarks.append(Remark(node.position, False, text, costly=True))
            return None
        return offloaded(node)

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))
