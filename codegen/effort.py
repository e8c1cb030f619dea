"""Which functions are not worth the C++ compiler's full effort."""

from docc.analysis.duration import trips
from docc.sdfg import nodes as n
from docc.sdfg.traverse import bodies, walk

#: From this many on, the function that starts them takes much of the compiler's time.
_MANY_MAPS = 32
_FEW_TRIPS = 64


def only_starts_maps(body: n.Body) -> bool:
    """Whether a long body leaves all its work to maps, which are functions of their own."""
    return sum(map(_is_outlined, walk(body))) >= _MANY_MAPS and not _has_own_work(body)


def _is_outlined(node: n.Node) -> bool:
    return isinstance(node, n.Map) and node.threads is not None


def _has_own_work(body: n.Body) -> bool:
    for node in body:
        if _is_outlined(node):
            continue
        if isinstance(node, n.Loop | n.While) and not any(map(_is_outlined, walk(node.body))):
            is_flat = not any(isinstance(inner, n.Loop | n.While) for inner in walk(node.body))
            if not (isinstance(node, n.Loop) and is_flat and trips(node).range[1] <= _FEW_TRIPS):
                return True
        elif any(map(_has_own_work, bodies(node))):
            return True
    return False
