"""Random expressions of a wanted shape, with their types tracked."""

from typing import Any, NamedTuple

import numpy as np


class Extent(NamedTuple):
    #: The name of a size, or a number.
    base: str
    #: The slice that cuts it down, or a key of `SHORTENED`.
    window: str = ""


class Term(NamedTuple):
    text: str
    #: A value of the same type.
    sample: Any

    @property
    def dtype(self):
        return np.asarray(self.sample).dtype


class Array(NamedTuple):
    name: str
    shape: tuple[Extent, ...]
    dtype: np.dtype


class Index(NamedTuple):
    name: str
    base: str
    #: What can be added to it within bounds.
    offsets: tuple[int, ...] = (0,)


SHORTENED = {
    "": [":"] * 5 + ["::-1"],
    "-1": ["1:", ":-1", "1:", ":-1", ":0:-1", "-2::-1"],
    "-2": ["2:", "1:-1", ":-2"],
}
#: Arguments that hold valid indices along each base, and are as long.
GATHERS = {"n": "p", "m": "q"}
_OPERATORS = ["({} + {})"] * 5 + ["({} - {})"] * 3 + ["({} * {})"] * 3
_UFUNCS = ["np.maximum({}, {})", "np.minimum({}, {})"]
_UNARY = ["(-{})", "abs({})", "({} % 5)", "({} // 2)", "({} / 2)", "(2 * {})", "({} ** 2)"]
_UNARY += ["np.sign({})", "np.floor({})", "scaled({})", "scaled({}, by=3)", "({} % -3)"]
_ON_COMPLEX = ["(-{})", "({} / 2)", "(2 * {})", "({} ** 2)", "scaled({})", "np.conj({})"]
_ON_COMPLEX += ["{}.real", "{}.imag", "({} * 1j)"]
_RELATIONS = ["<", "<=", ">", ">=", "==", "!="]


def combine(template, *terms):
    samples = {f"_{place}": term.sample for place, term in enumerate(terms)}
    with np.errstate(all="ignore"):
        value = eval(template.format(*samples), {"np": np, "scaled": lambda v, by=2: v, **samples})
    sample = np.ones(1, value.dtype) if isinstance(value, np.ndarray) else type(value)(1)
    return Term(template.format(*(term.text for term in terms)), sample)


def fitting(term, dtype):
    """A complex value loses its imaginary part aloud, where the dtype has none."""
    is_lost = term.dtype.kind == "c" and np.dtype(dtype).kind != "c"
    return combine("{}.real", term) if is_lost else term


def ordered(term):
    """NumPy orders its complex numbers, and Python does not."""
    return combine("{}.imag", term) if type(term.sample) is complex else term


def converted(term, kind):
    """A scalar as the given type. Variables keep one type, as a join would promote it."""
    term = fitting(term, kind)
    if type(term.sample) is kind:
        return term
    return combine(f"{'np.' * issubclass(kind, np.generic)}{kind.__name__}({{}})", term)


def cast(term, dtype):
    term = fitting(term, dtype)
    return term if term.dtype == dtype else combine(f"{{}}.astype(np.{dtype})", term)


def plus(name, offset):
    return f"{name} {'+-'[offset < 0]} {abs(offset)}" if offset else name


class Terms:
    """Expressions over the variables that are in scope."""

    def __init__(self, random, bases, arrays):
        self.random, self.bases = random, bases
        self.arrays, self.indices = list(arrays), []
        self.scalars = [Term("k", 1), Term("alpha", 1.0)]
        self.kinds = {array.dtype.kind for array in arrays}
        self.highest_rank = max(len(array.shape) for array in arrays)
        #: How often to write something that is likely to raise.
        self.daring = random.choice([0, 0, 0, 0.04])

    def pick(self, options):
        return self.random.choice(list(options))

    def chance(self, share):
        return self.random.random() < share

    def weighted(self, weights):
        return self.random.choices(list(weights), list(weights.values()))[0]

    def whole_arrays(self):
        return [
            a for a in self.arrays if all(e.base in self.bases and not e.window for e in a.shape)
        ]

    def position(self, base, unused=None):
        """A subscript along an axis, by a loop index not yet in `unused` where there is one."""
        if self.chance(self.daring):
            return self.pick(["k", base, "c", *(plus(i.name, 1) for i in self.indices)])
        along = [i for i in self.indices if i.base == base]
        fresh = [i for i in along if unused is None or i in unused] or along
        if not fresh or self.chance(0.06):
            return self.pick(["0", "-1", "1", f"{base} - 1", f"k % {base}", f"{base} // 2"])
        index = self.pick(fresh)
        if unused and index in unused:
            unused.remove(index)
        i, other = index.name, self.pick(along).name
        if self.chance(0.85):
            return plus(i, self.pick((0, *index.offsets)))
        odd = [f"{base} - 1 - {i}", f"{i} // 2", f"({i} + k) % {base}", f"{i} - 1", f"-{i}"]
        return self.pick([*odd, f"{GATHERS[base]}[{i}]", f"{i} - {other}", f"c % {base}"])

    def element(self, array=None):
        array = array or self.pick(self.whole_arrays())
        unused = list(self.indices)
        subscripts = ", ".join(self.position(extent.base, unused) for extent in array.shape)
        return Term(f"{array.name}[{subscripts}]", array.dtype.type(1))

    def extent(self):
        base = self.pick(self.bases)
        windows = ["-1", "-1", "-2", "-2", "::2", "k:", ":k", "-3:", "1::3", "::-2", "k:-1"]
        windows += ["k::-1", ":40", "::k or 1", "-k:k + 4"]
        for i in (index.name for index in self.indices if index.base == base):
            windows += [f":{i}", f"{i}:", f"{i} + 1:", f":{i} + 1", f"{i}:{i} + 2"] * 2
        return Extent(base, self.pick(windows) if self.chance(0.45) else "")

    def shape(self):
        """A shape that a view of some array has."""
        while True:
            shape = tuple(self.extent() for _ in range(self.pick([1, 1, 2, self.highest_rank])))
            if self._placements(shape):
                return shape

    def _placements(self, shape):
        """The arrays that can be cut to a shape, each with the axes that it would keep."""
        return [
            (array, axes)
            for array in self.arrays
            for axes in np.ndindex((len(array.shape),) * len(shape))
            if len(set(axes)) == len(axes)
            and all(array.shape[a] in (e, Extent(e.base)) for a, e in zip(axes, shape, strict=True))
            and all(a in axes or not own.window for a, own in enumerate(array.shape))
        ]

    def view(self, shape):
        placements = self._placements(shape)
        if not placements:
            return None
        array, axes = self.pick(placements)
        keys = [self.position(extent.base) for extent in array.shape]
        for axis, extent in zip(axes, shape, strict=True):
            window = "" if array.shape[axis] == extent else extent.window
            window = "-1" if self.chance(self.daring) else window
            keys[axis] = self.pick(SHORTENED.get(window, [window]))
        text = array.name if set(keys) == {":"} else f"{array.name}[{', '.join(keys)}]"
        order = [sorted(axes).index(axis) for axis in axes]
        if order != sorted(order):
            text += ".T" if order[::-1] == sorted(order) else f".transpose{tuple(order)}"
        return Term(text, np.ones(1, array.dtype))

    def _compound(self, main, other):
        """An operation on `main()`, which has the wanted shape, and `other()`, which may not."""
        if self.chance(0.2):
            operand = main()
            forms = _UNARY + ["({} * 1j)"] * 3 * ("c" in self.kinds)
            if operand.dtype.kind == "u":  # NumPy refuses a negative int beside it.
                forms = [form for form in forms if "-3" not in form]
            return combine(self.pick(_ON_COMPLEX if operand.dtype.kind == "c" else forms), operand)
        operands = [main(), other()]
        self.random.shuffle(operands)
        return combine(self.pick(_OPERATORS + _UFUNCS), *operands)

    def comparison(self, left, right):
        return combine(f"({{}} {self.pick(_RELATIONS)} {{}})", ordered(left), ordered(right))

    def constant(self):
        value = self.pick([0, 1, 2, 3, -1, -2, 1.0, 2.0, 0.5, -1.0, 0.0])
        value = abs(value) if "u" in self.kinds and not self.chance(self.daring) else value
        return Term(f"({value})" if value < 0 else str(value), type(value)(1))

    def condition(self):
        simple = self.comparison(self.scalar(1), self.scalar(0)).text
        form = self.pick(["simple"] * 4 + ["index"] * 2 + ["and", "or", "not", "any"])
        if form == "index":
            name = self.pick(["k", "c", *(index.name for index in self.indices * 3)])
            return f"{name} {self.pick(['% 2 == 0', '> 1', '== 2', '< n - 2', '!= k'])}"
        if form == "any":
            return f"{self.mask(self.shape()).text}.{self.pick(['any', 'all'])}()"
        if form in ("and", "or"):
            return f"{simple} {form} {self.condition()}"
        return f"not {simple}" if form == "not" else simple

    def scalar(self, depth=2):
        forms = {"element": 6, "variable": 2, "constant": 1, "index": 1}
        if depth:
            forms |= {"compound": 14, "reduction": 2, "choice": 1, "raising": 40 * self.daring}
        form = self.weighted(forms)
        if form == "element":
            return self.element()
        if form == "variable":
            return self.pick(self.scalars)
        if form == "index":
            return Term(self.pick(["n", *(index.name for index in self.indices * 2)]), 1)
        if form == "compound":
            return self._compound(*[lambda: self.scalar(depth - 1)] * 2)
        if form == "reduction":
            return self.reduction()
        if form == "raising":
            divisor = fitting(self.element(), int)
            return Term(self.pick(["(6 // k)", f"(6 % int({divisor.text}))"]), 1)
        if form == "choice":
            first = ordered(self.scalar(depth - 1))
            second = converted(self.scalar(0), type(first.sample))
            form = self.pick(
                ["min({}, {})", "max({}, {})", f"({{}} if {self.condition()} else {{}})"]
            )
            return Term(form.format(first.text, second.text), first.sample)
        return self.constant()

    def reduction(self):
        shape = self.shape()
        value = self.array(shape, 1)
        form = self.pick(["{}.sum()", "np.sum({})", "{}.max()", "np.min({})", "dot", "mask", "arg"])
        if form == "dot" and len(shape) == 1:
            return combine(self.pick(["({} @ {})", "np.dot({}, {})"]), value, self.array(shape, 0))
        if form in ("dot", "mask"):
            mask = self.mask(shape)
            return self.pick([combine("{}[{}].sum()", value, mask), combine("{}.sum()", mask)])
        if any(extent.window not in SHORTENED for extent in shape):  # it is often empty
            form = self.pick(["{}.sum()", "{}.max(initial=1)"])
        return combine("np.argmax({})" if form == "arg" else form, value)

    def mask(self, shape):
        mask = self.comparison(self.array(shape, 0), self.operand(shape, 0))
        if self.chance(0.2):
            return combine(self.pick(["({} & {})", "({} | ~{})"]), mask, self.mask(shape))
        return mask

    def operand(self, shape, depth):
        """Something that broadcasts to a shape."""
        if self.chance(0.3):
            return self.scalar(0)
        if len(shape) > 1 and self.chance(0.3):
            axis = self.random.randrange(len(shape))
            rest = self.array(shape[:axis] + shape[axis + 1 :], depth)
            return rest._replace(text=f"{rest.text}[{':, ' * axis}None]") if axis else rest
        return self.array(shape, depth)

    def array(self, shape, depth=2):
        forms = {"view": 6, "gather": 0.5, "made": 0.3}
        if depth:
            forms |= {"compound": 14, "where": 1.5, "product": 2, "axis": 2, "cast": 0.7}
        form, inner = self.weighted(forms), (self.extent(),)
        if form == "compound":
            return self._compound(
                lambda: self.array(shape, depth - 1), lambda: self.operand(shape, depth - 1)
            )
        if form == "where":
            choices = self.operand(shape, depth - 1), self.operand(shape, 0)
            return combine("np.where({}, {}, {})", self.mask(shape), *choices)
        if form == "cast":
            return cast(self.array(shape, depth - 1), self.pick(self.arrays).dtype)
        if form == "product":
            rows, columns = (shape[:-1], shape[-1:]) if len(shape) > 1 else (shape, ())
            batch = shape[:-2] * self.chance(0.5)
            left, right = (
                self.array(rows + inner, depth - 1),
                self.array(batch + inner + columns, 0),
            )
            return Term(f"({left.text} @ {right.text})", left.sample * right.sample)
        if form == "axis" and len(shape) < self.highest_rank:
            axis = self.random.randint(0, len(shape))
            value = self.array(shape[:axis] + inner + shape[axis:], depth - 1)
            name = "sum" if inner[0].window else self.pick(["sum", "sum", "max", "min"])
            sample = getattr(value.sample, name)(keepdims=True)
            return Term(f"{value.text}.{name}(axis={axis})", sample)
        if form == "gather" and shape[0].base in GATHERS:
            source = self.array((Extent(shape[0].base), *shape[1:]), 0)
            return source._replace(text=f"{source.text}[{self.index_array(shape[0])}]")
        if form != "made" and (view := self.view(shape)):
            return view
        if len(shape) > 1:
            return self._outer(shape)
        return Term(f"np.arange({shape[0].base}){self._cut(shape[0])}", np.ones(1, int))

    def _outer(self, shape):
        left, right = self.array(shape[:-1], 0), self.array(shape[-1:], 0)
        outer = "np.outer({}, {})" if len(shape) == 2 else "np.multiply.outer({}, {})"
        form = self.pick([outer, "({}[..., None] + {})"])
        return Term(form.format(left.text, right.text), left.sample * right.sample)

    def _cut(self, extent):
        key = self.pick(SHORTENED.get(extent.window, [extent.window]))
        return f"[{key}]" * (key != ":")

    def index_array(self, extent):
        return GATHERS[extent.base] + self._cut(extent)
