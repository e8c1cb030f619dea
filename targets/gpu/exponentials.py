"""Finds a maximum and the sum of the exponentials below it in one kernel, as a softmax needs.

Each chunk sums against its own maximum, and the host rescales the chunks' sums to the overall one.
What else needs the maximum is then free to fuse with what needs the sum.
"""

from collections.abc import Iterator

from docc.passes.base import Context, with_body
from docc.passes.loops import duplicate
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import body_effects, effects, names_in
from docc.sdfg.expr import ZERO, Expr, Load, Var, is_op
from docc.sdfg.traverse import map_bodies, substitute, updated
from docc.sdfg.types import FLOAT16
from docc.targets.gpu.limits import obstacle
from docc.targets.gpu.scans import Chunks


def merge_exponential_sums(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body) -> Iterator[n.Node]:
        place = 0
        while place < len(body):
            node, end = body[place], place + 1
            while end < len(body) - 1 and isinstance(body[end], n.Allocate | n.Assign):
                end += 1
            merged = _merged(body[place : end + 1], context) if isinstance(node, n.Map) else None
            yield from merged or [node if isinstance(node, n.Map) else map_bodies(node, visit)]
            place = end + 1 if merged else place + 1

    is_wanted = context.may_reorder and not context.in_helper
    return with_body(sdfg, visit(sdfg.body)) if is_wanted else sdfg


def _accumulation(loop: n.Node, combine: str, context: Context) -> n.Assign | None:
    """The one statement of a flat map that reduces into a variable."""
    if not isinstance(loop, n.Map) or not all(isinstance(x, n.Assign) for x in loop.body):
        return None
    if [r.combine for r in loop.reductions] != [combine] or obstacle(
        loop, context.scopes.private[loop]
    ):
        return None
    target = loop.reductions[0].target
    steps = [x for x in loop.body if isinstance(x, n.Assign) and x.target is target]
    return steps[0] if len(steps) == 1 and isinstance(target, Var) else None


def _term(loop: n.Map, step: n.Assign, context: Context) -> Expr:
    """What a map adds, with what the iteration has just named or stored filled in."""
    term = step.value
    for earlier in reversed(loop.body[: loop.body.index(step)]):
        assert isinstance(earlier, n.Assign)
        rest = ops.replace_parts(term, {earlier.target: Var("", earlier.target.type)})
        if earlier.combine or context.aliasing.disturbs(effects(earlier), names_in(rest)):
            return ZERO
        term = ops.replace_parts(term, {earlier.target: earlier.value})
    return term


def _merged(nodes: n.Body, context: Context) -> n.Body | None:
    first, between, second = nodes[0], nodes[1:-1], nodes[-1]
    highest, adding = (
        _accumulation(first, "maximum", context),
        _accumulation(second, "add", context),
    )
    if not (highest and adding and isinstance(first, n.Map) and isinstance(second, n.Map)):
        return None
    top, total, term = highest.target, adding.target, _term(second, adding, context)
    assert isinstance(top, Var)
    raised = term.args[0] if is_op(term, "cast") else term
    if not is_op(raised, "exp") or top.type.kind != "f" or top.type is FLOAT16:
        return None
    value = ops.substitute(highest.value, {first.index: second.index})
    after = body_effects((*first.body[first.body.index(highest) + 1 :], *between, second))
    needed = names_in(value) | names_in(first.start) | names_in(first.stop) | {top}
    suits = (
        raised.args[0] is ops.apply("subtract", [value, top], top.type)
        and total.type.kind == "f"
        and (first.start, first.stop) == (second.start, second.stop)
        and context.scopes.private[first].isdisjoint(needed)
        and not context.aliasing.disturbs(after, needed)
    )
    if not suits:
        return None

    names, at, type = context.names, second.position, top.type
    chunks, chunk, each = Chunks(first, context), names.index("chunk"), names.index("chunk")
    tops, sums = (names.array(f"{v}_of_chunk", v.type.strong, [0]) for v in (top, total))
    own_top, own_sum = names.variable("highest", type), names.variable("total", total.type)
    begin, end = chunks.bounds(chunk)
    lowest = ops.identity_of("maximum", type)
    # A chunk of nothing but minus infinity adds zero, and not NaN.
    base = ops.select(ops.equal(own_top, lowest), ops.number(0, type), own_top)
    step = n.Assign(own_sum, ops.substitute(term, {top: base}), "add", position=at)
    summing = updated(
        second, start=begin, stop=end, body=(step,), reductions=(n.Reduction(own_sum, "add"),)
    )
    steps = (
        n.Assign(own_top, lowest, position=at),
        *substitute((updated(first, start=begin, stop=end),), {top: own_top}),
        n.Assign(own_sum, ops.number(0, total.type), position=at),
        *duplicate((summing,), (), names),
        n.Assign(Load(tops, [chunk]), ops.cast(own_top, tops.type), position=at),
        n.Assign(Load(sums, [chunk]), ops.cast(own_sum, sums.type), position=at),
    )
    its_top = ops.cast(Load(tops, [each]), type)
    factor = ops.apply("exp", [ops.apply("subtract", [its_top, top], type)], type)
    factors = [ops.cast(part, total.type) for part in (Load(sums, [each]), factor)]

    def over_chunks(step: n.Assign) -> n.Body:
        return duplicate((n.Loop(each, ZERO, chunks.count, (step,), position=at),), (), names)

    context.did(second, f"its sum is found with the maximum of line {first.position.line}")
    rest = tuple(node for node in second.body if node is not adding)
    return (
        *chunks.definitions,
        *(n.Allocate(array, (chunks.count,), position=at) for array in (tops, sums)),
        n.Map(chunk, ZERO, chunks.count, steps, position=first.position),
        *over_chunks(n.Assign(top, its_top, "maximum", position=at)),
        *between,
        *over_chunks(
            n.Assign(total, ops.apply("multiply", factors, total.type), "add", position=at)
        ),
        *[updated(second, body=rest, reductions=())] * bool(rest),
    )
