"""A random program with its calls."""

import math
import re
from typing import NamedTuple

import numpy as np

from support.fuzzing.statements import RESULTS, Statements, indented
from support.fuzzing.terms import GATHERS, Array, Extent, Term

_LAYOUTS = ["C"] * 6 + ["F", "F", "strided", "reversed", "padded"]
_DTYPES = ["float64"] * 4 + ["float32", "int64", "int32"]
_DTYPES += ["complex128", "complex64", "int16", "int8", "uint8"]
_INDEX_DTYPES = ["int64"] * 3 + ["int32"] * 2 + ["int16", "int8", "uint8"]
_SPARE = 8


class Argument(NamedTuple):
    name: str
    bases: tuple[str, ...]
    dtype: str
    layout: str
    #: Arguments that are cut from one buffer overlap.
    buffer: str
    offset: int = 0


class Call(NamedTuple):
    n: int
    m: int
    k: int
    seed: int


class Program(NamedTuple):
    source: str
    arguments: tuple[Argument, ...]
    calls: tuple[Call, ...]
    #: Whether to start threads, and cut tiles, for the least work.
    threaded: bool

    def inputs(self, call):
        """Fresh arguments, and the buffers that they lie in."""
        rng, sizes = np.random.default_rng(call.seed), {"n": call.n, "m": call.m}
        rank = max(len(argument.bases) for argument in self.arguments)
        length = (2 * max(sizes.values()) + 1) ** rank + _SPARE
        values, buffers = [], {}
        for argument in self.arguments:
            shape = [sizes[base] for base in argument.bases]
            if argument.buffer not in buffers:
                wraps = np.dtype(argument.dtype).itemsize <= 2 and call.seed % 2
                limit = (
                    max(shape[0], 1) if argument.name in GATHERS.values() else 128 if wraps else 4
                )
                buffers[argument.buffer] = _numbers(rng, limit, length, np.dtype(argument.dtype))
            values.append(_laid_out(buffers[argument.buffer][argument.offset :], shape, argument))
        return [*values, call.n, call.m, call.k, 2.0], list(buffers.values())


def _numbers(rng, limit, length, dtype):
    values = rng.integers(0 if dtype.kind == "u" else -limit, limit, length).astype(dtype)
    if dtype.kind == "c":
        values.imag = rng.integers(-limit, limit, length)
    return values


def _laid_out(buffer, shape, argument):
    layout = argument.layout
    outer = [{"strided": 2 * size, "padded": size + 1}.get(layout, size) for size in shape]
    array = buffer[: math.prod(outer)].reshape(outer, order="F" if layout == "F" else "C")
    keys = {"strided": np.s_[::2], "reversed": np.s_[::-1], "padded": np.s_[1:]}
    array = array[(keys.get(layout, np.s_[:]),) * len(shape)]
    array.flags.writeable = layout != "read-only"
    return array


def _arguments(random, bases):
    main, mixed, plain = random.choice(_DTYPES), random.random() < 0.35, random.random() < 0.4
    overlapping = random.random() < 0.2
    shapes = {"A": (bases[0], bases[-1]), "x": bases[:1], "y": bases[-1:]}
    for name in random.sample("BCz", random.choice([0, 1, 2, 3, 3])):
        shapes[name] = tuple(random.choices(bases, k=1 + name.isupper()))
    for name in random.sample("TU", random.choice([0, 0, 0, 0, 1, 2])):
        shapes[name] = tuple(random.choices(bases, k=3))
    found = []
    for name, shape in shapes.items():
        layout = "C" if plain else random.choice(_LAYOUTS * 5 + ["read-only"])
        argument = Argument(name, shape, random.choice(_DTYPES) if mixed else main, layout, name)
        if overlapping and found and random.random() < 0.6:
            other, offset = random.choice(found), random.choice([0, 0, 1, 2, _SPARE])
            argument = argument._replace(dtype=other.dtype, buffer=other.buffer, offset=offset)
        found.append(argument)
    return found


def _calls(random, rank):
    def call(*extents):
        n, m = (random.choice(choices) for choices in extents)
        return Call(n, m, random.choice([1, 2, 2, 3, 0, -1, -2]), random.randrange(1000))

    small, medium, large = range(2, 7), range(8, 13), range(33, 44) if rank < 3 else range(17, 21)
    calls = [call(small, small), call(medium, medium), call(large, large)]
    calls.append(call(*random.choice([(large, small), (small, large)])))
    if random.random() < 0.15:
        calls.append(call([0, 1, 1, 3], [0, 1, 3]))
    return tuple(calls)


def generate(random):
    bases = random.choice([("n",), ("n", "m")])
    arguments = _arguments(random, bases)
    arrays = [Array(a.name, tuple(map(Extent, a.bases)), np.dtype(a.dtype)) for a in arguments]
    writer = Statements(random, bases, arrays)
    start = ["s, t, c = np.float64(0), 0.0, 0"]
    if "c" in writer.kinds:
        start.append("w = np.complex128(0)")
        writer.scalars.append(Term("w", np.complex128(1)))
    lines = writer.statement() + writer.block(3)
    results = ["s", "t", "c"] + [array.name for array in arrays if random.random() < 0.2]
    if not writer.returns_early:
        results += [a.name for a in writer.arrays[len(arrays) :] if random.random() < 0.6]
        results += [scalar.text for scalar in writer.scalars[5:]] + writer.untracked
    if random.random() < 0.7:
        start.append("n, m = A.shape" if len(bases) == 2 else "n = len(x)")
    body = "\n".join(indented([*start, *lines, f"return {RESULTS}"]))
    body = body.replace(RESULTS, ", ".join(results))
    for base, name in GATHERS.items():
        if re.search(rf"\b{name}\b", body):
            arguments.append(Argument(name, (base,), random.choice(_INDEX_DTYPES), "C", name))
    source = f"def f({', '.join(a.name for a in arguments)}, n, m, k, alpha):\n{body}\n"
    return Program(
        source, tuple(arguments), _calls(random, writer.highest_rank), random.random() < 0.5
    )
