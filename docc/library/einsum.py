"""`np.einsum`, as a view or as a chain of contractions."""

import itertools
import string
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from docc.library import arrays
from docc.library.context import Context
from docc.library.conversions import as_type, literal, promote
from docc.library.creation import as_array, as_order
from docc.library.products import contract
from docc.library.reductions import as_output, deliver
from docc.library.shapes import is_contiguous, permute
from docc.library.table import primitive
from docc.library.values import NdArray, Value
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, Expr
from docc.sdfg.types import ScalarType

#: An array with a label for each axis. Those that an ellipsis covers count back from -1.
Term = tuple[NdArray, list[int]]
#: Labels as they were written, with `...` among them.
Written = list[Any]
_LETTERS = string.ascii_uppercase + string.ascii_lowercase


def _read(b: Context, text: str) -> Written:
    letters = text.replace("...", "\0").replace(" ", "")
    if not set(letters) <= {*_LETTERS, "\0"}:
        b.fail(ValueError, literal(f"invalid subscripts {text!r} in einstein sum"))
    return [... if letter == "\0" else _LETTERS.index(letter) for letter in letters]


def _parse(b: Context, args: Sequence[Value]) -> tuple[list[Value], list[Written], Written | None]:
    """The operands, their labels and those of the output, from either way of calling."""
    if len(args) < 2:
        b.fail(ValueError, "must specify the subscripts and at least one operand")
    if isinstance(args[0], str):
        inputs, arrow, output = args[0].partition("->")
        written = [_read(b, text) for text in inputs.split(",")]
        if len(written) != len(args) - 1:
            b.fail(ValueError, "the subscripts and the operands differ in number")
        return list(args[1:]), written, _read(b, output) if arrow else None
    pairs = len(args) // 2
    lists = [*args[1::2], *args[2 * pairs :]]
    written = [list(b.constant(tuple(b.sequence(labels)), "subscripts")) for labels in lists]
    if any(label not in (..., *range(len(_LETTERS))) for labels in written for label in labels):
        b.fail(ValueError, "subscript is not within the valid range [0, 52)")
    return list(args[: 2 * pairs : 2]), written[:pairs], written[-1] if len(args) % 2 else None


def _expanded(b: Context, written: Written, covered: int) -> list[int]:
    """Labels, with that many in place of the ellipsis."""
    if covered < 0 or not (covered > 0) <= written.count(...) <= 1:
        b.fail(ValueError, "the subscripts do not match the number of dimensions")
    return [n for label in written for n in (range(-covered, 0) if label is ... else [label])]


def _diagonal(b: Context, array: NdArray, labels: list[int]) -> Term:
    """A view with one axis for each distinct label."""
    extents: dict[int, Expr] = {}
    steps = dict.fromkeys(labels, array.no_step)
    for label, extent, step in zip(labels, array.shape, array.steps, strict=True):
        same = ops.equal(extents.setdefault(label, extent), extent)
        b.check(same, ValueError, "the dimensions of a repeated subscript do not match")
        steps[label] = tuple(ours + more for ours, more in zip(steps[label], step, strict=True))
    return array.view(shape=tuple(extents.values()), steps=tuple(steps.values())), list(steps)


def _output_labels(b: Context, inputs: list[list[int]], written: Written | None) -> list[int]:
    used = [label for labels in inputs for label in labels]
    if written is None:
        return sorted({label for label in used if label < 0 or used.count(label) == 1})
    labels = _expanded(b, written, -min([0, *used]))
    if len(set(labels)) < len(labels) or not set(labels) <= set(used):
        b.fail(ValueError, "an output subscript is repeated, or appears in no input")
    return labels


def _labels_in(terms: Iterable[Term]) -> list[int]:
    return list(dict.fromkeys(label for _, labels in terms for label in labels))


class _Sum:
    def __init__(self, b: Context, terms: list[Term], type: ScalarType) -> None:
        self.b, self.type = b, type
        self.extents = {
            label: arrays.broadcast_shapes(
                b, [(array.shape[own.index(label)],) for array, own in terms if label in own]
            )[0]
            for label in _labels_in(terms)
        }
        self.terms = [
            (arrays.stretch(b, array, tuple(self.extents[label] for label in own)), own)
            for array, own in terms
        ]

    def of(self, terms: list[Term], kept: list[int], order: list[int] | None) -> Expr | NdArray:
        labels = [*kept, *(label for label in _labels_in(terms) if label not in kept)]
        factors = [(array, [labels.index(label) for label in own]) for array, own in terms]
        shape = tuple(self.extents[label] for label in labels)
        return contract(self.b, shape, len(labels) - len(kept), factors, self.type, order)

    def evaluate(self, output: list[int], order: list[int]) -> Expr | NdArray:
        """While some pair alone has a label to sum over, contract the cheapest such pair."""
        terms = self.terms
        while len(terms) > 2:
            choices = []
            for places in itertools.combinations(range(len(terms)), 2):
                pair = [terms[place] for place in places]
                others = [term for place, term in enumerate(terms) if place not in places]
                labels = _labels_in(pair)
                kept = [label for label in labels if label in output + _labels_in(others)]
                if kept != labels:
                    choices.append(((len(labels), len(kept)), pair, kept, others))
            if not choices:
                break
            _, pair, kept, others = min(choices, key=lambda choice: choice[0])
            terms = [(as_array(self.b, self.of(pair, kept, None)), kept), *others]
        return self.of(terms, output, order)


def _sum_type(
    b: Context, operands: list[NdArray], out: NdArray | None, dtype: Value, casting: Value
) -> ScalarType:
    given = [array.type for array in (*operands, out) if array]
    type = promote(*given) if dtype is None else as_type(b, dtype)
    rule = b.constant(casting, "casting")
    for source, target in [(t, type) for t in given] + ([(type, out.type)] if out else []):
        if not np.can_cast(source.dtype, target.dtype, rule):
            b.fail(TypeError, f"cannot cast {source} to {target} by the rule '{rule}'")
    return type


@primitive(
    np.einsum,
    samples=[
        "np.einsum('ij,kj', m, m)",
        "np.einsum('ii', spd)",
        "np.einsum('ii->i', spd)",
        "np.einsum('k...', t)",
        "np.einsum('...j,...j->...', t, m[:1])",
        "np.einsum('i,ij,jk,k', m[:, 0], spd, m, k, optimize=True)",
        "np.einsum('aij,bij->ab', t, t, order='F')",
        "np.einsum('i,i->i', j, f, out=x)",
        "np.einsum('i,->', p, n, dtype=float)",
        "np.einsum(t, [0, ..., 1], x, [1], [..., 0])",
    ],
)
def einsum(
    b: Context,
    *args: Value,
    out: Value = None,
    dtype: Value = None,
    order: Value = "K",
    casting: Value = "safe",
    optimize: Value = FALSE,
) -> Value:
    values, written, wanted = _parse(b, args)
    operands, out = [as_array(b, value) for value in values], as_output(b, out)
    inputs = [
        _expanded(b, labels, array.rank - len(labels) + labels.count(...))
        for array, labels in zip(operands, written, strict=True)
    ]
    output = _output_labels(b, inputs, wanted)
    terms = [_diagonal(b, array, labels) for array, labels in zip(operands, inputs, strict=True)]
    array, labels = terms[0]
    if len(terms) == 1 and len(labels) == len(output) and out is None:
        view = permute(array, [labels.index(label) for label in output])
        return view if output else b.define(view.first)

    letter = str(b.constant(order, "order") or "K").upper()
    if letter in "KA":
        fortran = all(is_contiguous(b, array, "F") for array in operands)
        letter = "F" if fortran and any(array.rank > 1 for array in operands) else "C"
    total = _Sum(b, terms, _sum_type(b, operands, out, dtype, casting))
    result = total.evaluate(output, as_order(b, letter, len(output)))
    if not output and out is None and _gives_0d_array(inputs, b.constant(optimize, "optimize")):
        return as_array(b, result)
    return deliver(b, result, out)


def _gives_0d_array(inputs: list[list[int]], optimize: Any) -> bool:
    """An optimised total is a scalar or a 0-d array, by the routine that NumPy ends with."""
    labels = sorted({label for own in inputs for label in own})
    probes: list[Any] = []
    for own in inputs if optimize else ():
        probes += [np.ones((2,) * len(own)), [labels.index(label) for label in own]]
    return bool(probes) and isinstance(np.einsum(*probes, [], optimize=optimize), np.ndarray)
