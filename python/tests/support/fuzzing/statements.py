"""Random statements. Each method gives a list of lines."""

import contextlib
import itertools

import numpy as np

from support.fuzzing.terms import (
    GATHERS,
    Array,
    Extent,
    Index,
    Term,
    Terms,
    cast,
    combine,
    converted,
    fitting,
    ordered,
)

HELPERS = """
def scaled(v, by=2):
    return v * by

def bump(v, amount):
    v += amount

def first_above(v, level):
    for place in range(len(v)):
        if v[place] > level:
            return place
    return -1
"""
ACCUMULATORS = {"s": np.float64(0), "t": 0.0, "c": 0}
#: Stands for the returned values until they are known.
RESULTS = "RESULTS"
_DEEPEST = 3


def indented(lines):
    return [f"    {line}" for line in lines]


class Statements(Terms):
    def __init__(self, random, bases, arrays):
        super().__init__(random, bases, arrays)
        self.scalars += [Term(name, type(zero)(1)) for name, zero in ACCUMULATORS.items()]
        self.serial = itertools.count()
        self.depth = self.loops = 0
        self.returns_early = False
        #: Arrays whose shapes are not tracked. They are only returned.
        self.untracked = []

    def name(self, stem):
        return f"{stem}{next(self.serial)}"

    @contextlib.contextmanager
    def scope(self, *indices, is_loop=False):
        saved = self.arrays, self.scalars, self.indices, self.depth, self.loops
        self.arrays, self.scalars = list(self.arrays), list(self.scalars)
        self.indices = [*self.indices, *indices]
        self.depth, self.loops = self.depth + 1, self.loops + is_loop
        yield
        self.arrays, self.scalars, self.indices, self.depth, self.loops = saved

    def block(self, most=3):
        return [line for _ in range(self.random.randint(1, most)) for line in self.statement()]

    def statement(self):
        whole = 0.25 if self.indices else 1
        weights = {
            self.store_element: 8 if self.indices else 1,
            self.update_scalar: 2.5,
            self.define_scalar: 1,
            self.store: 6 * whole,
            self.define_array: 3 * whole,
            self.rebind: (3 if self.depth else 1) * whole,
            self.store_selected: 2 * whole,
            self.call_helper: 0.6 * whole,
            self.leave: 0.7 if self.depth else 0.1,
        }
        if self.depth < _DEEPEST:
            nested = 0.5**self.depth
            weights |= {
                self.element_loop: 4 * nested + 3 * (len(self.indices) == 1),
                self.branch: 1.5,
                self.repeat: 2 * nested * whole,
                self.iterate: 0.7 * nested,
            }
        if not self.indices and self.depth < 2:
            weights |= {self.nest: 3, self.contraction: 2.5, self.neighbours: 2}
            weights |= {self.sweep: 2, self.guarded: 2.5, self.row_products: 1}
        if not self.depth:
            weights |= {self.reshaped: 0.5, self.shrinking: 0.4}
        return self.weighted(weights)()

    def store_element(self):
        operator = self.pick(["=", "=", "=", "+=", "+=", "-="])
        target = self.element()
        if self.chance(0.05):
            other = self.element()
            values = fitting(other, target.dtype).text, fitting(target, other.dtype).text
            return [f"{target.text}, {other.text} = {', '.join(values)}"]
        if self.chance(0.07):
            value = converted(self.scalar(1), type(target.sample))
            return [f"{target.text} = {self.pick(['max', 'min'])}({target.text}, {value.text})"]
        return [f"{target.text} {operator} {fitting(self.scalar(), target.dtype).text}"]

    def update_scalar(self):
        name, sample = self.pick(self.scalars[2:])
        value = converted(self.scalar(), type(sample)).text
        forms = ["{0} += {1}"] * 4 + ["{0} = {1}", "{0} -= {1}", "{0} = max({0}, {1})"]
        forms += ["{0} = min({1}, {0})", "{0} = {1} - {0}", "{0} += 1"]
        return [self.pick(forms).format(name, value)]

    def define_scalar(self):
        value, name = ordered(self.scalar()), self.name("e")
        self.scalars.append(value._replace(text=name))
        return [f"{name} = {value.text}"]

    def _storable(self, value, target):
        """In-place arithmetic refuses to put floats into integers, or signed into unsigned."""
        value = fitting(value, target.dtype)
        result = np.result_type(value.sample, target.dtype)
        if np.can_cast(result, target.dtype, "same_kind") or self.chance(self.daring):
            return value
        return cast(value, target.dtype) if np.ndim(value.sample) else converted(value, int)

    def store(self):
        shape = self.shape()
        target = self.view(shape)
        value = fitting(self.operand(shape, 2), target.dtype)
        if self.chance(0.55):
            whole = "" if target.text.endswith("]") else self.pick(["[:]", "[...]"])
            return [f"{target.text}{whole} = {value.text}"]
        value = self._storable(value, target)
        if self.chance(0.15):
            where = f", where={self.mask(shape).text}" * self.chance(0.4)
            other = self._storable(self.operand(shape, 0), target)
            return [f"np.add({value.text}, {other.text}, out={target.text}{where})"]
        whole = "[:]" * target.text.endswith((".T", ")"))
        return [f"{target.text}{whole} {self.pick(['+=', '+=', '-=', '*='])} {value.text}"]

    def store_selected(self):
        shape = self.shape()
        target = self.view(shape)
        if self.chance(0.6):
            key = self.name("mask")
            lines = [f"{key} = {self.mask(shape).text}"]
            value = self.array(shape, 1)
            value = value._replace(text=f"{value.text}[{key}]")
        else:
            extent = self.extent()._replace(window=self.pick(["", "-1", "::2"]))
            target = self.view((Extent(extent.base),))
            lines, key, value = [], self.index_array(extent), self.array((extent,), 1)
        value = self._storable(self.scalar(1) if self.chance(0.4) else value, target)
        return [*lines, f"{target.text}[{key}] {self.pick(['=', '=', '+='])} {value.text}"]

    def define_array(self):
        shape, name = self.shape(), self.name("v")
        if self.chance(0.5):
            shape = tuple(Extent(extent.base) for extent in shape)
        value = self.array(shape, self.pick([0, 2, 2]))
        if self.chance(0.25):
            form = self.pick(["{}.copy()", "np.zeros_like({})", "np.ones_like({})"])
            value = value._replace(text=form.format(value.text))
        self.arrays.append(Array(name, shape, value.dtype))
        return [f"{name} = {value.text}"]

    def rebind(self):
        array = self.pick(self.arrays)
        alike = [other for other in self.arrays if other[1:] == array[1:] and other != array]
        if alike and self.chance(0.5):
            other = self.pick(alike).name
            return [f"{array.name}, {other} = {other}, {array.name}"]
        return [f"{array.name} = {cast(self.array(array.shape, 1), array.dtype).text}"]

    def call_helper(self):
        if self.chance(0.5):
            return [f"bump({self.view(self.shape()).text}, {self.pick(['1', 'k'])})"]
        return [f"c += first_above({self.array((self.extent(),), 1).text}, {self.scalar(0).text})"]

    def leave(self):
        ways = ["break", "continue"] * 2 * bool(self.loops) + [f"return {RESULTS}"]
        way = self.pick(ways + ["raise ValueError('no')"] * bool(self.daring) * 2)
        self.returns_early |= RESULTS in way
        return [f"if {self.condition()}:", f"    {way}"]

    def branch(self):
        lines = []
        for header in ["if {}:", *self.pick([[], [], ["else:"], ["elif {}:", "else:"]])]:
            lines.append(header.format(self.condition()))
            with self.scope():
                lines += indented(self.block(2))
        return lines

    def loop_header(self, base=None, plain=0.45):
        base, i = base or self.pick(self.bases), self.name("i")
        ranges = {
            f"1, {base}": (0, -1),
            f"{base} - 1": (0, 1),
            f"1, {base} - 1": (-1, 0, 1),
            f"2, {base} - 2": (-2, -1, 0, 1, 2),
            f"{base} - 1, -1, -1": (0,),
            f"{base} - 2, 0, -1": (-1, 0, 1),
            f"1, {base}, 2": (-1, 0),
            f"abs(k), {base}": (0,),
        }
        if self.chance(0.06):
            return f"for {i} in range({self.pick(['2', '1, 3', '2, -1, -1'])}):", Index(i, base)
        for outer in (index.name for index in self.indices if index.base == base):
            ranges |= {outer: (0, 1), f"{outer} + 1": (0,), f"{outer} + 1, {base}": (0, -1)}
        bounds = base if self.chance(plain) else self.pick(ranges)
        return f"for {i} in range({bounds}):", Index(i, base, ranges.get(bounds, (0,)))

    def element_loop(self):
        header, index = self.loop_header()
        with self.scope(index, is_loop=True):
            lines = [header, *indented(self.block())]
        return lines + ["else:", "    c += 1"] * self.chance(0.05)

    def _nested(self, bases, body, plain=0.45):
        if not bases:
            return body()
        header, index = self.loop_header(bases[0], plain)
        with self.scope(index, is_loop=True):
            return [header, *indented(self._nested(bases[1:], body, plain))]

    def _recurrence(self, array, read):
        value = fitting(combine("({} + {})", read, self.scalar(1)), array.dtype)
        return f"{self.element(array).text} = {value.text}"

    def nest(self):
        """A perfect nest over one array, in either order, which may read what it writes."""
        array = self.pick(self.whole_arrays())
        bases = [extent.base for extent in array.shape]
        self.random.shuffle(bases)

        def body():
            read = self.element(array if self.chance(0.6) else None)
            return [self._recurrence(array, read), *(self.statement() if self.chance(0.4) else [])]

        return self._nested(bases, body, plain=0.2)

    def neighbours(self):
        """Loops over one range, of which the later read what the earlier wrote."""
        (header, index), lines, written = self.loop_header(plain=0.3), [], None
        for _ in range(self.pick([2, 2, 3])):
            with self.scope(index, is_loop=True):
                read, written = self.element(written), self.pick(self.whole_arrays())
                line = self._recurrence(written, read)
                lines += [header, *indented([line, *(self.block(1) if self.chance(0.3) else [])])]
        return lines

    def contraction(self):
        """Sums of products in loops, in the spellings that a matrix product has."""
        target = self.pick(self.whole_arrays())
        free = [self.loop_header(extent.base, plain=0.85) for extent in target.shape]
        cell = f"{target.name}[{', '.join(index.name for _, index in free)}]"
        summed = self.loop_header(plain=0.85)
        inner = summed[1]
        if len(free) == 2 and free[0][1].base == free[1][1].base and self.chance(0.4):
            row, (column, base, _) = free[0][1].name, free[1][1]
            bounds = self.pick([row, f"{row} + 1", f"{row}, {base}", f"{row} + 1, {base}"])
            free[1] = f"for {column} in range({bounds}):", Index(column, base)
        else:
            self.random.shuffle(free)
        if self.chance(0.15) and free[0][1].base == inner.base:
            summed = f"for {inner.name} in range({free[0][1].name}):", Index(inner.name, inner.base)
            form = "accumulator"
        else:
            form = self.pick(["perfect", "perfect", "cleared", "accumulator"])
        factors = []
        for indices in ([free[0][1], inner], [inner, *(index for _, index in free[1:])]):
            wanted = sorted(index.base for index in indices)
            alike = [a for a in self.whole_arrays() if sorted(e.base for e in a.shape) == wanted]
            others = [array for array in alike if array != target or self.chance(0.2)]
            with self.scope():
                self.indices = indices
                factor = self.element(self.pick(others) if others else None)
                factors.append(fitting(factor, target.dtype))
        product = self.pick(["", "", "alpha * ", "2 * "]) + " * ".join(f.text for f in factors)
        if form == "perfect":
            free.insert(self.random.randint(0, len(free)), summed)
            lines = [f"{cell} {self.pick(['+=', '+=', '-='])} {product}"]
        elif form == "cleared":
            lines = [f"{cell} {self.pick(['= 0', '*= 2'])}", summed[0], f"    {cell} += {product}"]
        else:
            total = self.name("total")
            lines = [f"{total} = 0.0", summed[0], f"    {total} += {product}", f"{cell} = {total}"]
        for header, _ in reversed(free):
            lines = [header, *indented(lines)]
        return lines

    def row_products(self):
        """The same with the loop over columns as a slice, which may end at the diagonal."""
        target = self.pick(array for array in self.whole_arrays() if len(array.shape) == 2)
        (header, row), columns = self.loop_header(target.shape[0].base, 0.8), target.shape[1]
        if columns.base == row.base:
            windows = ["", f":{row.name} + 1", f"{row.name}:", f":{row.name}"]
            columns = columns._replace(window=self.pick(windows))
        summed, inner = self.loop_header(plain=0.8)
        cells = f"{target.name}[{row.name}, {columns.window or ':'}]"
        with self.scope(row, inner):
            others = [a for a in self.whole_arrays() if a != target and len(a.shape) == 2]
            self.arrays = others if others and self.chance(0.9) else [target]
            left, right = self.element(), self.view((columns,)) or self.constant()
        update = f"{cells} += {' * '.join(fitting(f, target.dtype).text for f in (left, right))}"
        return [header, *indented([f"{cells} *= 2"] * self.chance(0.5) + [summed, f"    {update}"])]

    def sweep(self):
        """A recurrence along one axis of an array, by elements, lines or planes."""
        array = self.pick(array for array in self.whole_arrays() if len(array.shape) > 1)
        axis = self.random.randrange(len(array.shape))
        along, i = array.shape[axis].base, self.name("i")
        bounds, before = self.pick([(f"1, {along}", "- 1"), (f"{along} - 2, -1, -1", "+ 1")])
        headers = [f"for {i} in range({bounds}):"]
        keys, sliced, loops = [], (), [self.loop_header(extent.base) for extent in array.shape]
        with self.scope(Index(i, along)):
            for place, extent in enumerate(array.shape):
                if place == axis:
                    keys.append((i, f"{i} {before}"))
                elif self.chance(0.4):
                    keys.append((":", ":"))
                    sliced += (extent,)
                else:
                    header, other = loops[place]
                    self.indices.append(other)
                    headers.insert(self.random.randint(0, len(headers)), header)
                    keys.append((other.name, self.position(extent.base)))
            value = self.operand(sliced, 1) if sliced else self.scalar(1)
        target, source = (f"{array.name}[{', '.join(key)}]" for key in zip(*keys, strict=True))
        lines = [f"{target} = {source} + {fitting(value, array.dtype).text}"]
        for header in reversed(headers):
            lines = [header, *indented(lines)]
        return lines

    def guarded(self):
        """A loop of conditional stores, accumulations and subscripts that come from data."""

        def simple():
            index, vector = self.pick(self.indices), self.pick(self.whole_arrays())
            if len(vector.shape) == 1 and vector.shape[0].base == index.base and self.chance(0.5):
                shift = self.pick(["", "", " + k"])
                cell = f"{vector.name}[{GATHERS[index.base]}[{index.name}]{shift}]"
                real = fitting(Term(cell, vector.dtype.type(1)), float).text
                forms = [f"{cell} += 1", f"s += {real}", f"{self.element().text} = {real}"]
                return [self.pick(forms)]
            return self.pick([self.store_element, self.update_scalar])()

        def body():
            if self.chance(0.3):
                return simple() + simple() * self.chance(0.3)
            lines = [f"if {self.condition()}:", *indented(simple())]
            return lines + ["else:", *indented(simple())] * self.chance(0.4)

        return self._nested([extent.base for extent in self.pick(self.whole_arrays()).shape], body)

    def repeat(self):
        count, step = self.pick(["2", "3", "k", "k + 2"]), self.name("step")
        with self.scope(is_loop=True):
            body = indented(self.block())
        if self.chance(0.6):
            return [f"for {step} in range({count}):", *body]
        also = f" and ({self.condition()})" * self.chance(0.3)
        return [f"{step} = 0", f"while {step} < {count}{also}:", f"    {step} += 1", *body]

    def iterate(self):
        shape = tuple(Extent(extent.base) for extent in self.shape())
        source, item, i = self.view(shape), self.name("item"), self.name("i")
        with self.scope(Index(i, shape[0].base), is_loop=True):
            if len(shape) > 1:
                self.arrays.append(Array(item, shape[1:], source.dtype))
            else:
                self.scalars.append(Term(item, source.dtype.type(1)))
            return [f"for {i}, {item} in enumerate({source.text}):", *indented(self.block(2))]

    def reshaped(self):
        """Whether the write reaches the array depends on its strides."""
        name, source = self.name("flat"), self.view(self.shape()).text
        self.untracked.append(name)
        return [f"{name} = {source}{self.pick(['.ravel()', '.reshape(-1)'])}", f"{name}[::2] += 1"]

    def shrinking(self):
        name = self.name("rest")
        self.untracked.append(name)
        smaller = self.pick(["{0}[2:]", "{0}[::-2]", "{0}[{0} > {0}.min()]", "{0}[1:] - {0}[0]"])
        return [
            f"{name} = {self.array((self.extent(),), 1).text}",
            f"while len({name}) > 2:",
            f"    {name} = {smaller.format(name)}",
            f"    {name}[:1] += 1",
            f"    s += {name}.sum().real",
        ]
