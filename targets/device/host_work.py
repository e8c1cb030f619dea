"""Says what stays on the host of a device target, and why."""

import re
from collections.abc import Iterator, Mapping

from docc.analysis.facts import Facts
from docc.analysis.parallelism import Obstacle, independence
from docc.host_plans import parse
from docc.passes.base import Context, Remark, facts_inside
from docc.sdfg import nodes as n
from docc.sdfg.device import Launch
from docc.sdfg.effects import effects, views_of
from docc.sdfg.expr import Expr, Var, product
from docc.sdfg.names import stem_of
from docc.sdfg.traverse import bodies, walk
from docc.sdfg.types import Array
from docc.targets.device.transfers import has_launch

#: Work on no more elements than this is not worth a warning.
_LIGHT = 4096
#: A user who asks to see an array knows that it comes to the host.
_DEBUGGING = ("builtins.print", "docc.callbacks.print_to_stderr", "docc.runtime.capture.record")


def _is_light(count: Expr) -> bool:
    return count.range[1] <= _LIGHT


def _is_heavy(node: n.Node) -> bool:
    """Whether a loop may go through arrays for long."""
    if not any(isinstance(name, Array) for name in effects(node).mentions):
        return False
    loops = [inner for inner in walk((node,)) if isinstance(inner, n.Loop)]
    return any(isinstance(inner, n.While) for inner in walk((node,))) or not _is_light(
        product((loop.stop - loop.start) * loop.step for loop in loops)
    )


def report_host_work(
    body: n.Body, reasons: Mapping[Var, str], context: Context, blames_maps: bool = False
) -> None:
    """Remark on the heavy work outside the launches of a body, which is the context's but for
    those. `reasons` has why the target refused each map, under its index. With
    `blames_maps`, the reason for a loop is that of the first such map in it."""

    def visit(part: n.Body, facts: Facts) -> Iterator[tuple[n.Node, str]]:
        for node in part:
            if isinstance(node, Launch) or (isinstance(node, n.Loop) and node.cold):
                continue
            refusal = reasons.get(node.index) if isinstance(node, n.Map) else None
            if isinstance(node, n.Call):
                yield from _heavy_call(node)
            elif isinstance(node, n.Loop | n.While) and not has_launch(node):
                if _is_heavy(node):
                    maps = (x.index for x in walk((node,)) if blames_maps and isinstance(x, n.Map))
                    reason = refusal or next(filter(None, map(reasons.get, maps)), None)
                    reason = reason or _reason(node, facts, context)
                    yield node, f"the loop runs on the host: {_respelt(reason, node)}"
            else:
                if refusal and not any(isinstance(x, n.MatMul) for x in walk((node,))):
                    reason = _respelt(refusal, node)
                    yield node, f"the loop launches kernels in each iteration: {reason}"
                for inner, known in zip(bodies(node), facts_inside(node, facts), strict=True):
                    yield from visit(inner, known)

    for node, text in visit(body, context.facts):
        context.remarks.append(Remark(node.position, False, text, costly=True))


def _respelt(text: str, loop: n.Node) -> str:
    """Without the numbers that make the compiler's names unique."""
    lines = {node.position.whole_line for node in walk((loop,))}
    written = {word for line in lines for word in re.findall(r"\w+", line.source_line())}
    return re.sub(r"\w+", lambda word: word[0] if word[0] in written else stem_of(word[0]), text)


def _heavy_call(node: n.Call) -> Iterator[tuple[n.Node, str]]:
    shapes = [[axis.extent for axis in view.axes] for view in views_of(node)]
    shapes += [list(result.shape) for result in node.results if isinstance(result, n.Parameter)]
    if node.is_procedure and shapes:
        yield node, "the recursive function runs on the host"
    elif not all(_is_light(product(shape)) for shape in shapes):
        name = parse(node.function).dotted_name.lstrip(".")
        if name not in _DEBUGGING:
            yield node, f"{name} runs on the host: it is called in Python"


def _reason(node: n.Node, facts: Facts, context: Context) -> str:
    if not isinstance(node, n.Loop):
        return "it is a while loop"
    found = independence(node, context.scopes.private[node], context.aliasing, facts)
    return found.reason if isinstance(found, Obstacle) else "it has no kernel"
