"""With `precision="float32"`, computes in float32 the float64 work that can then be a kernel.

Arrays keep their dtypes. A *stretch*, a run of such work with the loops around it, gets float32
copies, which the host converts before and after it. So data stays on the device across a time loop,
and the host's own code is as exact as ever.
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

from docc.analysis.accesses import Access, accesses
from docc.analysis.facts import Facts
from docc.passes.base import Context, facts_inside, map_bodies_with_facts, with_body
from docc.passes.expand.to_maps import nest
from docc.passes.loops import cold_copy
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, body_effects, effects, own_effects
from docc.sdfg.expr import ONE, Affine, Const, Expr, Load, Op, Var, is_op
from docc.sdfg.traverse import (
    bodies,
    map_bodies,
    map_operands,
    operands,
    rewrite_nodes,
    updated,
    walk,
)
from docc.sdfg.types import FLOAT32, FLOAT64, Array, ScalarType
from docc.targets.ascend.kernels import Offloader, has_product
from docc.targets.ascend.values import UnsupportedError
from docc.targets.device.footprints import bounding_box
from docc.targets.device.nests import too_small


def narrow_to_float32(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    if context.options.precision != "float32" or context.in_helper:
        return sdfg
    return with_body(sdfg, _Narrowing(context).body(sdfg.body, context.facts))


def _is_wide(type: ScalarType) -> bool:
    return type.dtype == FLOAT64.dtype


def _wide_arrays(body: n.Body) -> list[Array]:
    names = body_effects(body).mentions
    return sorted((x for x in names if isinstance(x, Array) and _is_wide(x.type)), key=repr)


def _has_wide_work(node: n.Node) -> bool:
    held = (x for inner in walk((node,)) for x in operands(inner) if isinstance(x, Expr))
    return any(_is_wide(part.type) for expr in held for part in expr.walk())


def _narrowed(node: n.Node, copies: Mapping[Array, Array], private: frozenset[Name]) -> n.Node:
    """A map or a product in float32. What the host can compute for it stays in float64."""
    local = private | {x.index for x in walk((node,)) if isinstance(x, n.Loop)}
    done: dict[Expr, Expr] = {}

    def narrow(expr: Expr) -> Expr:
        if expr not in done:
            done[expr] = converted(expr)
        return done[expr]

    def converted(expr: Expr) -> Expr:
        type = FLOAT32 if _is_wide(expr.type) else expr.type
        if isinstance(expr, Const) or (not expr.loads and local.isdisjoint(expr.variables)):
            return ops.cast(expr, type)
        if isinstance(expr, Var):
            return Var(expr.name, type) if type is FLOAT32 else expr
        args = list(map(narrow, expr.args))
        if isinstance(expr, Load):
            return Load(copies.get(expr.array, expr.array), args)
        if isinstance(expr, Affine):
            return ops.rebuild(expr, args)
        assert isinstance(expr, Op)
        return args[0] if expr.name == "widened" else ops.apply(expr.name, args, type)

    def is_host_total(target: object) -> bool:
        return isinstance(target, Var) and _is_wide(target.type) and target not in private

    def rule(inner: n.Node) -> list[n.Node]:
        changed = map_operands(inner, narrow, copies)
        if isinstance(inner, n.Assign) and is_host_total(inner.target):
            term = ops.cast(Op("widened", [narrow(inner.value)], FLOAT64), inner.target.type)
            return [updated(inner, value=term)]
        if isinstance(inner, n.Map) and isinstance(changed, n.Map):
            pairs = zip(inner.reductions, changed.reductions, strict=True)
            kept = tuple(old if is_host_total(old.target) else new for old, new in pairs)
            return [updated(changed, reductions=kept)]
        return [changed]

    return rewrite_nodes((node,), rule)[0]


def possible_kernels(context: Context) -> set[n.Node]:
    """The outermost maps and the products that the device can run, in the precision allowed."""
    sdfg = context.sdfg
    twins: dict[n.Node, n.Node] = {}
    if context.options.precision == "float32":
        offloader = Offloader(
            Context(_all_narrowed(context, twins), context.options, context.names)
        )
    else:
        offloader = Offloader(context)

    def accepted(body: n.Body, facts: Facts, around: n.Body) -> Iterator[n.Node]:
        for node in body:
            if isinstance(node, n.MatMul) and node.scale.type.kind == "f":
                yield node
            elif isinstance(loop := twins.get(node, node), n.Map) and not has_product(loop):
                try:
                    offloader.launch(loop, facts)
                except UnsupportedError as error:
                    if loop is not node:
                        context.declined(node, f"it would be no kernel in float32 either: {error}")
                else:
                    yield from [] if too_small(loop, around) else [node]
            else:
                inner = (*around, node) if isinstance(node, n.Loop | n.While) else around
                for part, known in zip(bodies(node), facts_inside(node, facts), strict=True):
                    yield from accepted(part, known, inner)

    return set(accepted(sdfg.body, context.facts, ()))


def _all_narrowed(context: Context, twins: dict[n.Node, n.Node]) -> StructuredSDFG:
    """An SDFG that is only good for trying its maps, which `twins` gets under their originals."""
    sdfg = context.sdfg
    wide = {*_wide_arrays(sdfg.body), *(x for x in sdfg.arrays if _is_wide(x.type))}
    copies = {array: replace(array, type=FLOAT32) for array in wide}

    def twin(node: n.Node) -> n.Node:
        if isinstance(node, n.Map) and not has_product(node):
            twins[node] = _narrowed(node, copies, context.scopes.private[node])
            return twins[node]
        if isinstance(node, n.Allocate | n.Bind | n.Call):  # for their layouts
            node = map_operands(node, lambda expr: expr, copies)
        return map_bodies(node, lambda body: map(twin, body))

    parameters = map_operands(sdfg.parameters, lambda expr: expr, copies)
    return replace(sdfg, parameters=parameters, body=tuple(map(twin, sdfg.body)))


class _Narrowing:
    def __init__(self, context: Context) -> None:
        self.context, self.names, self.aliasing = context, context.names, context.aliasing
        self.kernels = possible_kernels(context)

    def converted(self, node: n.Node, copies: Mapping[Array, Array]) -> n.Node:
        if isinstance(node, n.Map | n.MatMul) and node in self.kernels:
            return _narrowed(node, copies, self.context.scopes.private.get(node, frozenset()))
        if isinstance(node, n.Allocate):
            return updated(node, array=copies.get(node.array, node.array))
        return map_bodies(node, lambda body: (self.converted(x, copies) for x in body))

    def fits(self, node: n.Node) -> bool:
        """Whether it may be in a stretch: the host does not touch an array in it, or raise."""
        if node in self.kernels or isinstance(node, n.Allocate):
            return True
        if any(isinstance(name, Array) for name in own_effects(node).mentions):
            return False
        if isinstance(node, n.Assign):
            return node.target.type.kind == "f"
        inside = (x for body in bodies(node) for x in body)
        return isinstance(node, n.Loop | n.Branch) and all(map(self.fits, inside))

    def body(self, body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for fits, group in itertools.groupby(body, self.fits):
            run = tuple(group)
            if fits and (whole := self.stretch(run, facts)):
                yield from whole
                continue
            for node in run:
                if fits and len(run) > 1 and (alone := self.stretch((node,), facts)):
                    yield from alone
                else:
                    yield map_bodies_with_facts(node, facts, self.body)

    def stretch(self, run: n.Body, facts: Facts) -> n.Body | None:
        work = [node for node in walk(run) if node in self.kernels and _has_wide_work(node)]
        if not work:
            return None
        done, inside, at = body_effects(run), set(walk(run)), work[0].position
        others = (node for node in walk(self.context.sdfg.body) if node not in inside)
        outside = frozenset(self.aliasing.parameters).union(
            *(own_effects(x).mentions for x in others)
        )
        copies = {
            array: self.names.array(f"{array}_float32", FLOAT32, array.order)
            for array in _wide_arrays(run)
        }
        allocations = {node.array: node for node in run if isinstance(node, n.Allocate)}
        touched = list(accesses(rewrite_nodes(run, _as_accesses)))
        before: list[n.Node] = []
        after: list[n.Node] = []
        for array, copy in copies.items():
            aliases = (self.aliasing.overlapping([array]) - {array}) & done.mentions
            is_written = array in done.writes
            if (aliases and not done.writes.isdisjoint({array, *aliases})) or (
                is_written and not self.aliasing.has_distinct_elements(array)
            ):
                return None
            if array in done.rebinds:
                if array not in outside:
                    continue
                if array not in allocations or self.context.definitions[array] > 1:
                    return None
                after.append(allocations[array])
            elif (shape := self.context.extents.get(array)) is None:
                return None
            else:
                before.append(n.Allocate(copy, shape, position=at))
                reads = [x for x in touched if x.array == array and (x.combine or not x.writes)]
                before += self.copied_in(reads, copy, run, facts) if reads else ()
            for store in (x for x in touched if x.array == array and x.writes):
                if (back := self.copied_back(store, copy, run)) is None:
                    return None
                after += back
        for node in work:
            self.context.did(node, 'computes in float32, as precision="float32" allows')
        return *before, *(self.converted(node, copies) for node in run), *after

    def copied_in(self, reads: list[Access], copy: Array, run: n.Body, facts: Facts) -> n.Body:
        array, at = reads[0].array, reads[0].position
        box = bounding_box(reads, n.Block("", run), self.context.extents[array], facts)
        assert box is not None  # The extents bound it.
        indices = [self.names.index() for _ in range(array.rank)]
        value = ops.cast(Load(array, indices), FLOAT32)
        node: n.Node = n.Assign(Load(copy, indices), value, position=at)
        for axis in reversed(array.order):
            bounds = box.first[axis], box.last[axis] + 1
            node = n.Loop(indices[axis], *bounds, (node,), cold=True, position=at)
        return (node,)

    def copied_back(self, store: Access, copy: Array, run: n.Body) -> n.Body | None:
        """Converts just the elements that a store reaches, so that no others are rounded."""
        assert store.subscripts is not None
        bounds = [expr for _, *its in store.ranges for expr in its]
        changed = body_effects(run).changes
        deciding = [*store.subscripts, *store.conditions, *bounds]
        if any(expr.loads or not changed.isdisjoint(expr.variables) for expr in deciding):
            return None
        wide, narrow = Load(store.array, store.subscripts), Load(copy, store.subscripts)
        at, conditions = store.position, list(store.conditions)
        if any(_may_keep(node, wide) for node in walk(run)):
            conditions.append(ops.not_equal(narrow, ops.cast(wide, FLOAT32)))
        node: n.Node = n.Assign(wide, ops.cast(narrow, wide.type), position=at)
        if conditions:
            node = n.Branch(ops.all_of(conditions), (node,), position=at)
        for index, start, stop, step in reversed(store.ranges):
            if index not in effects(node).reads:  # Once is enough, if the loop runs at all.
                stop = (ops.minimum if step is ONE else ops.maximum)(stop, start + step)
            node = n.Loop(index, start, stop, (node,), step, position=at)
        return cold_copy(node, (), self.names) if isinstance(node, n.Loop) else (node,)


def _as_accesses(node: n.Node) -> n.Body | None:
    """A product writes its target even if it has no terms."""
    if not isinstance(node, n.MatMul):
        return None
    target = node.target.element
    store = n.Assign(target, node.scale, "add" * node.accumulate, position=node.position)
    reads = n.Return(n.Pack("tuple", (node.left, node.right)), position=node.position)
    return reads, *nest(node.target.axes, (store,), node)


def _may_keep(node: n.Node, element: Load) -> bool:
    """Whether a statement may write an element's old value back, as a masked store does."""
    if not isinstance(node, n.Assign) or node.target is not element:
        return False
    stored = node.value

    def is_old(value: Expr) -> bool:
        if is_op(value, "select"):
            return any(map(is_old, value.args[1:]))
        return value is element or (isinstance(value, Var) and value is not stored)

    return bool(node.combine) or is_old(stored)
