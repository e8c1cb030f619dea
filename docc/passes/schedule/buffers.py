"""Plans buffers: small ones go on the stack, and the others are let go after their last use.

The runtime's pool hands a freed buffer to the next allocation, so that is also how they are reused.
"""

from docc.passes.base import Context, with_body
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects
from docc.sdfg.expr import Const, product
from docc.sdfg.traverse import map_bodies, updated

_LARGEST_ON_STACK = 2048


def plan_buffers(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    scopes, escaping = context.scopes, context.aliasing.escaping

    def fits_on_stack(node: n.Allocate) -> bool:
        size = product(node.shape) * node.array.type.size
        in_place = node.array in scopes.declared_at.get(node, ()) and node.array not in escaping
        return in_place and isinstance(size, Const) and 0 < size.value <= _LARGEST_ON_STACK

    def plan(body: n.Body) -> list[n.Node]:
        on_stack = {
            node.array for node in body if isinstance(node, n.Allocate) and fits_on_stack(node)
        }
        waiting = set(scopes.local_arrays(body)) - on_stack
        allocates_later = False
        planned: list[n.Node] = []
        for node in reversed(body):
            ending = sorted(waiting & effects(node).mentions, key=repr)
            waiting -= set(ending)
            if allocates_later:
                planned += [n.Free(array, position=node.position) for array in ending]
            allocates_later = allocates_later or bool(effects(node).rebinds - on_stack)
            is_small = isinstance(node, n.Allocate) and node.array in on_stack
            planned.append(updated(node, on_stack=True) if is_small else map_bodies(node, plan))
        return planned[::-1]

    return with_body(sdfg, plan(sdfg.body))
