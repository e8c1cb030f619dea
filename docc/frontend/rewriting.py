"""The statements that are restated in simpler ones before a function is interpreted."""

import ast
import copy
import functools
from collections import deque
from collections.abc import Sequence
from typing import Any, TypeVar

from docc.library.records import MATCHED_ARGUMENT

D = TypeVar("D", bound=ast.AST)
_SEQUENCES = (tuple, list, range, deque)


@functools.lru_cache(maxsize=512)
def simplified(definition: D) -> D:
    """With `if` for `match`, and a loop for `yield from`. The same nodes in every attempt."""
    if not any(isinstance(node, ast.Match | ast.YieldFrom) for node in ast.walk(definition)):
        return definition
    rewritten: D = _Rewriter().visit(copy.deepcopy(definition))
    return ast.fix_missing_locations(rewritten)


def _hidden(stem: str, node: ast.stmt) -> str:
    """No variable of the user has a name that ends in a space."""
    return f"{stem}{node.lineno} "


def _call(function: Any, *args: ast.expr) -> ast.expr:
    return ast.Call(ast.Constant(function), list(args), [])


def _all(tests: Sequence[ast.expr]) -> ast.expr:
    return ast.BoolOp(ast.And(), [*tests]) if tests else ast.Constant(True)


def _capture(name: str | None, value: ast.expr) -> list[ast.expr]:
    """A test that binds a name, and holds."""
    if name is None:
        return []
    return [ast.Tuple([ast.NamedExpr(ast.Name(name, ast.Store()), value)], ast.Load())]


def _tests(pattern: ast.pattern, subject: ast.expr) -> tuple[list[ast.expr], list[ast.expr]]:
    """What must hold, in this order, for a pattern to match, and then the captures. CPython binds
    no name for a pattern that fails."""

    def item(key: ast.expr) -> ast.expr:
        return ast.Subscript(subject, key, ast.Load())

    def is_a(kinds: Any) -> ast.expr:
        return _call(isinstance, subject, ast.Constant(kinds))

    parts: list[tuple[ast.pattern, ast.expr]] = []
    match pattern:
        case ast.MatchValue():
            return [ast.Compare(subject, [ast.Eq()], [pattern.value])], []
        case ast.MatchSingleton():
            return [ast.Compare(subject, [ast.Is()], [ast.Constant(pattern.value)])], []
        case ast.MatchOr():
            choices = [_tests(one, subject) for one in pattern.patterns]
            holds = ast.BoolOp(ast.Or(), [_all(tests) for tests, _ in choices])
            binding = [_all(tests + captures) for tests, captures in choices[:-1]]
            binds = ast.BoolOp(ast.Or(), [*binding, _all(choices[-1][1])])
            return [holds], [binds] if choices[0][1] else []
        case ast.MatchAs():
            tests, captures = _tests(pattern.pattern, subject) if pattern.pattern else ([], [])
            return tests, captures + _capture(pattern.name, subject)
        case ast.MatchStar():
            return [], _capture(pattern.name, _call(list, subject))
        case ast.MatchSequence():
            count = len(pattern.patterns)
            stars = [i for i, one in enumerate(pattern.patterns) if isinstance(one, ast.MatchStar)]
            relation, least = ast.GtE() if stars else ast.Eq(), ast.Constant(count - len(stars))
            own = [is_a(_SEQUENCES), ast.Compare(_call(len, subject), [relation], [least])]
            for place, one in enumerate(pattern.patterns):
                key: ast.expr = ast.Constant(place - count * bool(stars and place > stars[0]))
                if place in stars:
                    key = ast.Slice(key, ast.Constant(place + 1 - count or None))
                parts.append((one, item(key)))
        case ast.MatchMapping():
            own = [is_a(dict), *(ast.Compare(key, [ast.In()], [subject]) for key in pattern.keys)]
            parts = [*zip(pattern.patterns, map(item, pattern.keys), strict=True)]
        case ast.MatchClass():
            own = [_call(isinstance, subject, pattern.cls)]
            for place, one in enumerate(pattern.patterns):
                parts.append(
                    (one, _call(MATCHED_ARGUMENT, subject, pattern.cls, ast.Constant(place)))
                )
            for name, one in zip(pattern.kwd_attrs, pattern.kwd_patterns, strict=True):
                parts.append((one, ast.Attribute(subject, name, ast.Load())))
    inner = [_tests(*part) for part in parts]
    own += [test for tests, _ in inner for test in tests]
    return own, [capture for _, captures in inner for capture in captures]


class _Rewriter(ast.NodeTransformer):
    def visit_Match(self, node: ast.Match) -> list[ast.stmt]:
        self.generic_visit(node)
        if any(isinstance(part, ast.MatchMapping) and part.rest for part in ast.walk(node)):
            return [node]
        name = _hidden("subject", node)
        chain: list[ast.stmt] = []
        for case in reversed(node.cases):
            tests, captures = _tests(case.pattern, ast.Name(name, ast.Load()))
            holds = _all([*tests, *captures, *filter(None, [case.guard])])
            branch = ast.If(holds, case.body, chain)
            chain = [ast.copy_location(branch, case.pattern)]
        subject = ast.Assign([ast.Name(name, ast.Store())], node.subject)
        return [ast.copy_location(subject, node), *chain]

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        if not isinstance(node.value, ast.YieldFrom):
            return node
        name = _hidden("item", node)
        body: list[ast.stmt] = [ast.Expr(ast.Yield(ast.Name(name, ast.Load())))]
        loop = ast.For(ast.Name(name, ast.Store()), node.value.value, body, [])
        return ast.copy_location(loop, node)
