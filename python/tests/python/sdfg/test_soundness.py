"""The simplifying constructors and the prover, against evaluation at every point of a box."""

import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from docc.analysis.facts import Facts
from docc.sdfg import ops
from docc.sdfg.expr import Affine, Const, Op, Var, const, factors_of, terms_of
from docc.sdfg.types import INT, PY_BOOL, TYPES

sweep = settings(max_examples=400, deadline=None, derandomize=True, database=None)

VARIABLES = [Var("i", INT, (-6, 6)), Var("j", INT, (-3, 8)), Var("n", INT, (0, 9))]
_BOX = np.array(list(itertools.product(*(range(v.range[0], v.range[1] + 1) for v in VARIABLES))))
POINTS = dict(zip(VARIABLES, _BOX.T, strict=True))
_ARITHMETIC = ["add", "subtract"] * 3 + "multiply floor_divide remainder minimum maximum".split()
_BITWISE = ["bitwise_and", "bitwise_or", "bitwise_xor"]
_MEANINGS = {
    "and": lambda *flags: np.logical_and.reduce(flags),
    "or": lambda *flags: np.logical_or.reduce(flags),
    "not": np.logical_not,
    "select": np.where,
    "multiply": lambda *factors: np.prod(factors, axis=0, dtype=factors[0].dtype),
}


def evaluate(expr):
    if isinstance(expr, Const):
        return np.full(len(_BOX), expr.value, expr.type.dtype)
    if isinstance(expr, Var):
        return POINTS[expr]
    args = [evaluate(arg) for arg in expr.args]
    if isinstance(expr, Affine):
        return expr.offset + sum(n * arg for n, arg in zip(expr.coefficients, args, strict=True))
    if expr.name == "cast":
        return args[0].astype(expr.type.dtype)
    with np.errstate(all="ignore"):
        return (_MEANINGS.get(expr.name) or getattr(np, expr.name))(*args)


def integer(random, depth, type=INT):
    """An expression as it was written, with nothing simplified."""
    form = random.random()
    if not depth or form < 0.15:
        if random.random() < 0.4:
            return ops.number(random.randint(-3, 5), type)
        variable = random.choice(VARIABLES)
        return variable if type is INT else Op("cast", [variable], type)
    if form < 0.25:
        choices = [integer(random, depth - 1, type) for _ in range(2)]
        return Op("select", [condition(random, depth - 1), *choices], type)
    if form < 0.33:
        other = TYPES[random.choice(["int8", "uint8", "int32", "uint16"])]
        return Op("cast", [integer(random, depth - 1, other)], type)
    if form < 0.37:
        return Op(random.choice(["negative", "absolute"]), [integer(random, depth - 1, type)], type)
    name = random.choice(_ARITHMETIC * 2 + _BITWISE)
    return Op(name, [integer(random, random.randrange(depth), type) for _ in range(2)], type)


def condition(random, depth):
    form = random.random()
    if depth and form < 0.2:
        parts = [condition(random, depth - 1) for _ in range(2)]
        return Op(random.choice(["and", "or"]), parts, PY_BOOL)
    if depth and form < 0.3:
        return Op("not", [condition(random, depth - 1)], PY_BOOL)
    type = INT if form < 0.9 else TYPES["uint8"]
    sides = [integer(random, random.randint(0, depth), type) for _ in range(2)]
    return Op(random.choice([*ops.COMPARISONS, "less", "less_equal"]), sides, PY_BOOL)


def built(expr):
    """The same expression, through the constructors."""
    if not isinstance(expr, Op):
        return expr
    return ops.apply(expr.name, [built(arg) for arg in expr.args], expr.type)


def inside(values, bounds):
    return ((bounds[0] <= values) & (values <= bounds[1])).all()


@sweep
@given(st.randoms(use_true_random=True))
def test_constructors_keep_the_value(random):
    for written in (integer(random, 4), condition(random, 3), integer(random, 3, TYPES["int8"])):
        expr = built(written)
        assert expr.type is written.type
        assert (evaluate(expr) == evaluate(written)).all(), (written, expr)
        assert inside(evaluate(expr), expr.range), expr


@sweep
@given(st.randoms(use_true_random=True))
def test_facts_claim_only_what_holds(random):
    facts, holds = Facts(), np.ones(len(_BOX), bool)
    if random.random() < 0.5:
        i, j, n = VARIABLES
        start, stop = random.choices([j, n, n - j, n - 1, const(0), const(-1)], k=2)
        step = random.choice([1, 2, -1])
        facts = facts.in_range(i, start, stop, const(step))
        holds = (evaluate(i - start) * step >= 0) & (evaluate(stop - i) * step > 0)
    for _ in range(random.randint(1, 3)):
        known = built(condition(random, 2))
        if (holds & evaluate(known)).any():
            facts, holds = facts.given(known), holds & evaluate(known)
    for _ in range(4):
        goal, value = built(condition(random, 3)), built(integer(random, 3))
        assert not facts.proves(goal) or evaluate(goal)[holds].all(), (facts.conditions, goal)
        assert inside(evaluate(value)[holds], facts.range_of(value)), (facts.conditions, value)
        for expr in (goal, value):
            same = evaluate(facts.simplify(expr)) == evaluate(expr)
            assert same[holds].all(), (facts.conditions, expr)
        if holds.any():  # The nearest bounds that are false.
            values = evaluate(value)[holds]
            assert not facts.proves(ops.less(int(values.min()), value)), (facts.conditions, value)
            assert not facts.proves(ops.less(value, int(values.max()))), (facts.conditions, value)


def test_contradictory_facts_leave_ranges_usable():
    i, _, n = VARIABLES
    facts = Facts().given(ops.less(0, n), ops.less(n, 1))
    low, high = facts.range_of(ops.floor_divide(i, n))
    assert low <= high


def test_a_bound_on_a_volume_does_not_make_goals_grow(monkeypatch):
    a, b, c, d = (Var(name, INT, (0, 2**56)) for name in "abcd")
    facts = Facts().given(ops.less_equal(131072, (a - 2) * (b - 2) * (c - 2) * d))
    search, degrees = Facts._search, []

    def watched(self, goal, *rest):
        degrees.extend(len(factors_of(atom)) for atom in terms_of(goal)[0])
        assert max(degrees) <= 4
        return search(self, goal, *rest)

    monkeypatch.setattr(Facts, "_search", watched)
    assert not facts.non_negative(a * b - c * d)
    assert facts.non_negative((a - 2) * (b - 2) * (c - 2) * d - 1000)
