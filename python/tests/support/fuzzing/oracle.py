"""Judging a program, on those calls for which the contract leaves only one right answer."""

import ast
import contextlib
import copy
from unittest import mock

import numpy as np

import docc
from docc.tools.comparison import Outcome, outcome_differences
from support.agreement import define
from support.fuzzing.programs import generate
from support.fuzzing.statements import HELPERS

_MOST_VALUES = 60_000
#: By size in bytes, the finest fraction and the largest magnitude that leave room for exact
#: products and sums in any order.
_EXACT = {4: (4, 2**14), 8: (256, 2**30)}
#: With these, small arrays are shared among threads and cut into several tiles.
_TINY_SIZES = {
    "passes.schedule.threads.THREAD_THRESHOLD": 8,
    "passes.schedule.threads._WORK_PER_COPIED_ELEMENT": 1,
    "passes.schedule.hardware.CACHE_BYTES": (128, 1024, 4096),
    "passes.schedule.chains._FEWEST_BYTES": 8,
    "passes.schedule.look_ahead._ADJACENT_BLOCK": 4,
    "passes.normalize.distribute._STRIP": 4,
    "passes.schedule.sink_maps._ADJACENT_TILE": 16,
    "passes.normalize.products._RECTANGLE_ROWS": 8,
    "passes.normalize.products._TRIANGLE_ROWS": 4,
    "targets.gpu.kernels.FEWEST_SIDE_BY_SIDE": 2,
    "targets.gpu.kernels._FAIRLY_WIDE": 6,
    "targets.device.columns._FEWEST_ROWS_EACH": 2,
    "targets.gpu.scans._SMALLEST_CHUNK": 3,
    "targets.gpu.versions._ROW_PER_LAUNCH": 3.0,
}


class Unsuitable(BaseException):
    """A call rounds, needs more than 64 bits or takes CPython too long."""


class _Watched(ast.NodeTransformer):
    def visit(self, node):
        node = self.generic_visit(node)
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
            node.value = ast.Call(ast.Name("copy", ast.Load()), [node.value], [])
        computes = isinstance(node, ast.BinOp | ast.Call | ast.Subscript | ast.Name)
        if computes and not isinstance(getattr(node, "ctx", None), ast.Store):
            if not isinstance(node, ast.Name) or node.id[0] not in "inm":  # indices and np
                return ast.Call(ast.Name("watch", ast.Load()), [node], [])
        return node


def _is_array(value, kind):
    return isinstance(value, np.ndarray) and value.dtype.kind == kind


def suitable_program(random):
    """The next random program that has several suitable calls, with only those."""
    while True:
        program = generate(random)
        if len(calls := suitable_calls(program)) > 1:
            return program._replace(calls=calls)


def suitable_calls(program):
    """The calls in which every intermediate value is exact, and in which NumPy keeps its rule
    that a store reads its right side first: it breaks it for vectors with different strides."""
    seen = 0

    def watch(value):
        nonlocal seen
        seen += 1
        if isinstance(value, complex | np.complexfloating) or _is_array(value, "c"):
            watch(value.real), watch(value.imag)
            return value
        if isinstance(value, float | np.floating):
            grid, largest = _EXACT[getattr(value, "itemsize", 8)]
            exact = abs(value) < largest and (float(value) * grid).is_integer()
        elif _is_array(value, "f"):
            seen += 5
            grid, largest = _EXACT[value.itemsize]
            exact = (abs(value) < largest).all() and not (value * grid % 1).any()
        else:
            exact = not isinstance(value, int) or abs(value) < 2**30
        if not exact or seen > _MOST_VALUES:
            raise Unsuitable
        return value

    namespace = {"np": np, "watch": watch, "copy": copy.copy}
    exec(ast.unparse(_Watched().visit(ast.parse(HELPERS + program.source))), namespace)
    calls, plain = [], define(HELPERS + program.source)
    for call in program.calls:
        seen = 0
        try:
            watched = _outcome(namespace["f"], program, call)
        except Unsuitable:
            continue
        differences = outcome_differences(watched, _outcome(plain, program, call))
        if not isinstance(watched.error, NameError) and not any(differences):
            calls.append(call)
    return tuple(calls)


def _outcome(function, program, call):
    arguments, buffers = program.inputs(call)
    outcome = Outcome.of(function, arguments)
    return Outcome(outcome.result, outcome.error, [*arguments, *buffers])


def problem_of(program, target):
    """How the compiled program differs from the plain one, with the call; None if it does not."""
    # The cache does not know of the patch, but it does tell names apart.
    name = "threaded" if program.threaded else "f"
    function = define(HELPERS + program.source.replace("def f(", f"def {name}("), name)
    compiled = docc.program(target=target)(function)
    with contextlib.ExitStack() as patches:
        for name, value in _TINY_SIZES.items() if program.threaded else ():
            patches.enter_context(mock.patch(f"docc.{name}", value))
        for call in program.calls:
            wanted, found = (_outcome(f, program, call) for f in (function, compiled))
            if isinstance(found.error, docc.CompileError):
                return f"refused: {found.error}", call
            if difference := next(outcome_differences(wanted, found), None):
                return f"wrong: {difference}", call
    return None
