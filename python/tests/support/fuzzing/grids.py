"""Random stencil programs on integers: time loops, chains, borders, rolls, copies and swaps."""

import random

import numpy as np

_REACH = 2


def _window(first, short, offset):
    """The slice that leaves out `first` and `short` elements at the ends, moved by an offset."""
    return f"{first + offset}:{offset - short or ''}"


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.rank = self.random.choice([1, 2, 2, 3, 3])
        self.names = ["u", "v", "w"]
        self.periodic = self.random.random() < 0.4

    def stencil(self, target, sources, step):
        pick = self.random
        margins = [(pick.randint(0, _REACH), pick.randint(0, _REACH)) for _ in range(self.rank)]

        def shifted(name):
            windows = (_window(a, b, pick.randint(-a, b)) for a, b in margins)
            if self.periodic and pick.random() < 0.4:
                name = f"np.roll({name}, {pick.randint(-_REACH, _REACH)}, 0)"
            return f"{pick.randint(1, 5)} * {name}[{', '.join(windows)}]"

        terms = [shifted(pick.choice(sources)) for _ in range(pick.randint(1, 4))]
        place = ", ".join(_window(a, b, 0) for a, b in margins)
        assign = pick.choice(["=", "=", "=", "+="])
        return f"{target}[{place}] {assign} ({' + '.join([*terms, step])}) % 1009"

    def statement(self, step):
        pick = self.random
        target, source = pick.sample(self.names, 2)
        others = [name for name in self.names if name != target]
        row = pick.choice([(0, 1), (1, 0), (-1, -2), (-1, -3), (0, 0), (0, -1), (0, -2), (2, 2)])
        rows = ":, " * (self.rank > 1)
        return pick.choice(
            [
                *[[self.stencil(target, others, step)]] * 5,
                [self.stencil(target, self.names, step)],
                [f"{target}[{row[0]}] = {pick.choice([target, source])}[{row[1]}] + 1"],
                [f"{target}[..., {row[0]}] = {source}[..., {row[1]}]"],
                [f"{target}[{rows}{row[0]}] = {source}[{rows}{row[1]}]"],
                [f"{target}[len(u) // 2] += {step}"],
                [self.stencil(source, [target], step), f"{target}[:] = {source}"],
                [f"old = {target}.copy()", self.stencil(target, ["old"], step)],
                [
                    f"new = {pick.choice(['np.zeros_like(u)', f'{source}.copy()'])}",
                    self.stencil("new", self.names, step),
                    self.stencil(target, ["new"], step),
                ],
            ]
        )

    def ending(self, step):
        return self.random.choice(
            [
                *[[]] * 4,
                ["u, v = v, u"],
                ["u, v, w = v, w, u"],
                ["new = v.copy()", self.stencil("new", self.names, step), "v = new"],
                ["new = np.zeros_like(u)", self.stencil("new", self.names, step), "u, v = v, new"],
            ]
        )

    def source(self):
        pick = self.random
        lines = [f"{name} = {name}.copy()" for name in self.names if pick.random() < 0.4]
        loops = pick.random() < 0.8
        step = "t" if loops and pick.random() < 0.5 else "1"
        body = [line for _ in range(pick.randint(1, 3)) for line in self.statement(step)]
        if loops:
            lines.append(f"for t in range({pick.randint(-1, 2)}, steps):")
            body = [f"    {line}" for line in body + self.ending(step)]
        results = pick.sample(self.names, pick.randint(1, 2))
        lines += [*body, f"return {', '.join(results)}"]
        return "\n    ".join(["def f(u, v, w, steps):", *lines]) + "\n"


def grid_program(seed):
    """The source of a function `f`, and the arguments of some calls."""
    writer, values = _Writer(seed), np.random.default_rng(seed)
    calls = []
    for rows in (2, 5, *values.integers(6, 260, 8)):
        shape = (rows, *values.integers(4, [40, 6] if writer.rank == 3 else [9]))[: writer.rank]
        calls.append((*values.integers(99, size=(3, *shape)), int(values.integers(25))))
    return writer.source(), calls
