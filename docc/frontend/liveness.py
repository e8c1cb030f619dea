"""Which Python variables may still be read, so that only those are joined where paths meet."""

import ast
from collections.abc import Iterable, Iterator, Sequence

Names = frozenset[str]
_SCOPES = (ast.FunctionDef, ast.Lambda)


def assigned_names(nodes: Iterable[ast.AST]) -> list[str]:
    """The variables of this scope that the nodes bind, in the order of the source."""
    found: dict[str, None] = {}

    def visit(node: ast.AST) -> None:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            found[node.id] = None
        elif isinstance(node, ast.FunctionDef):
            found[node.name] = None
        elif isinstance(node, ast.alias):
            found[node.asname or node.name.partition(".")[0]] = None
        elif not isinstance(node, (ast.Lambda, ast.comprehension)):
            if isinstance(node, ast.ExceptHandler) and node.name:
                found[node.name] = None
            for child in ast.iter_child_nodes(node):
                visit(child)

    for node in nodes:
        visit(node)
    return list(found)


def _read(*nodes: ast.AST) -> Names:
    return frozenset(
        part.id
        for node in nodes
        for part in ast.walk(node)
        if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Store)
    )


def _nonlocal_names(nodes: Iterable[ast.AST], enter_functions: bool) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Nonlocal):
            yield from node.names
        elif isinstance(node, ast.stmt | ast.ExceptHandler) and (
            enter_functions or not isinstance(node, _SCOPES)
        ):
            yield from _nonlocal_names(ast.iter_child_nodes(node), enter_functions)


def _overwritten(target: ast.AST) -> Names:
    if isinstance(target, ast.Tuple | ast.List):
        return frozenset().union(*map(_overwritten, target.elts))
    return frozenset([target.id] if isinstance(target, ast.Name) else [])


class Liveness:
    def __init__(self, body: Sequence[ast.stmt], carried: Sequence[str] = ()) -> None:
        """`carried` are the variables that a generator holds for its consumer."""
        #: The variables live after each statement, and where each loop starts an iteration.
        self.after: dict[ast.stmt, Names] = {}
        self.at_head: dict[ast.stmt, Names] = {}
        self.at_handler: dict[ast.ExceptHandler, Names] = {}
        #: Those that the `except` clauses around a statement need.
        self._on_error: Names = frozenset()
        lazy = (*_SCOPES, ast.GeneratorExp)
        nested = [part for node in body for part in ast.walk(node) if isinstance(part, lazy)]
        #: The variables of an enclosing function that this one assigns.
        self.borrowed = tuple(_nonlocal_names(body, enter_functions=False))
        #: The variables that a call of a nested function may assign.
        self.lent = (*_nonlocal_names(nested, enter_functions=True), *carried)
        self.captured = _read(*nested).union(self.borrowed, self.lent)
        self._body(body, frozenset(), frozenset(), frozenset())

    def _body(self, body: Sequence[ast.stmt], live: Names, broken: Names, head: Names) -> Names:
        for statement in reversed(body):
            self.after[statement] = live | self.captured | self._on_error
            live = self._before(statement, live | self._on_error, broken, head) | self._on_error
        return live

    def _before(self, node: ast.stmt, live: Names, broken: Names, head: Names) -> Names:
        match node:
            case ast.Break():
                return broken
            case ast.Continue():
                return head
            case ast.Return() | ast.Raise():
                return _read(node)
            case ast.If():
                arms = [self._body(arm, live, broken, head) for arm in (node.body, node.orelse)]
                return _read(node.test) | arms[0] | arms[1]
            case ast.With():
                return _read(*node.items) | self._body(node.body, live, broken, head)
            case ast.For() | ast.While():
                return self._loop(node, live, self._body(node.orelse, live, broken, head))
            case ast.Try():
                return self._try(node, live, broken, head)
            case ast.Assign():
                return live.difference(*map(_overwritten, node.targets)) | _read(node)
            case ast.AnnAssign(value=ast.expr() as value):
                return live - _overwritten(node.target) | _read(node.target, value)
            case ast.AugAssign():
                return live | _overwritten(node.target) | _read(node)
        return live | _read(node)

    def _try(self, node: ast.Try, live: Names, broken: Names, head: Names) -> Names:
        outer, completed = self._on_error, self._body(node.orelse, live, broken, head)
        needs = [self._body(handler.body, live, broken, head) for handler in node.handlers]
        for handler, needed in zip(node.handlers, needs, strict=True):
            self.at_handler[handler] = needed | self.captured
        self._on_error = outer.union(*needs)
        entering = self._body(node.body, completed, broken, head)
        self._on_error = outer
        return entering | _read(*(handler.type for handler in node.handlers if handler.type))

    def _loop(self, node: ast.For | ast.While, live: Names, exhausted: Names) -> Names:
        head = self.at_head.get(node, frozenset()) - self.captured | exhausted | self._on_error
        while True:
            entering = self._body(node.body, head, live, head)
            if isinstance(node, ast.For):
                entering = entering - _overwritten(node.target) | _read(node.target)
            else:
                entering |= _read(node.test)
            if entering <= head:
                self.at_head[node] = head | self.captured
                return head | _read(node.iter) if isinstance(node, ast.For) else head
            head |= entering
