"""What a GPU kernel cannot hold."""

from collections.abc import Collection

from docc.analysis.accesses import accesses
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, effects, inputs
from docc.sdfg.expr import Load, Op
from docc.sdfg.traverse import walk
from docc.sdfg.types import HANDLE, Array
from docc.targets.device.nests import left_behind

#: The complex functions of the host's C library that `include/docc/gpu/complex.h` does not replace.
_COMPLEX_ON_HOST = frozenset(
    "sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh".split()
)
_IN_KERNELS = (n.Assign, n.Allocate, n.Free, n.Loop, n.While, n.Branch, n.Block, n.Exit)


def _has_atomic(array: Array, combine: str) -> bool:
    """Whether threads can accumulate into an array's elements at the same time."""
    return not array.packed and (combine == "add" or array.type.kind != "c")


def obstacle(loop: n.Map, private: Collection[Name]) -> str | None:
    """Why a map cannot be a kernel."""
    done = effects(loop)
    if done.may_leave:
        return "it may raise or call NumPy"
    targets = [reduction.target for reduction in loop.reductions]
    if elements := [target for target in targets if isinstance(target, Load)]:
        return f"it accumulates into {elements[0]!r}"
    for access in accesses((loop,)):
        array, combine = access.array, access.combine
        if combine and array in targets and not _has_atomic(array, combine):
            kind = "misaligned elements" if array.packed else array.type
            return f"the device has no atomic {combine} on {kind}"
    if reason := left_behind(loop, private):
        return reason
    varying = done.changes | {node.index for node in walk((loop,)) if isinstance(node, n.Loop)}
    return next(filter(None, (_in_kernel(node, varying) for node in walk(loop.body))), None)


def _in_kernel(node: n.Node, varying: frozenset[Name]) -> str | None:
    line = f"line {node.position.line}"
    if isinstance(node, n.MatMul):
        return f"{line} has a matrix product, which is a kernel of its own"
    if isinstance(node, n.Bind):
        return f"{line} chooses an array at run time"
    if isinstance(node, n.Allocate):
        if any(extent.loads or not varying.isdisjoint(extent.variables) for extent in node.shape):
            return f"{line} makes an array whose size differs between iterations"
    return statement_obstacle(node)


def statement_obstacle(node: n.Node) -> str | None:
    line = f"line {node.position.line}"
    if not isinstance(node, _IN_KERNELS):
        return f"{line} needs the host"
    for part in (part for expr in inputs(node) for part in expr.walk()):
        if part.type is HANDLE:
            return f"{line} uses a Python object"
        if isinstance(part, Op) and "::" in part.name:
            return f"{line} uses {part.name.partition('::')[2]}, which the device lacks"
        if isinstance(part, Op) and part.type.kind == "c" and part.name in _COMPLEX_ON_HOST:
            return f"{line} uses the complex {part.name}, which the device lacks"
    return None
