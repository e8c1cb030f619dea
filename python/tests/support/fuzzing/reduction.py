"""Making a failing program smaller."""

import ast

from support.fuzzing.oracle import suitable_calls


def _bodies(tree):
    for node in ast.walk(tree):
        for field in ("body", "orelse"):
            if isinstance(node, ast.stmt) and getattr(node, field, None):
                yield getattr(node, field)


def _smaller_sources(source):
    """The source with one statement dropped, or replaced by its body."""
    tree = ast.parse(source)
    for body in _bodies(tree):
        original = list(body)
        for place, statement in reversed(list(enumerate(original))):
            for inner in ([], *([statement.body] if hasattr(statement, "body") else [])):
                body[:] = original[:place] + inner + original[place + 1 :]
                if body:
                    yield ast.unparse(tree) + "\n"
        body[:] = original


def _smaller(program):
    for source in _smaller_sources(program.source):
        yield program._replace(source=source)
    plain = tuple(a._replace(layout="C", buffer=a.name, offset=0) for a in program.arguments)
    if plain != program.arguments:
        yield program._replace(arguments=plain)
    if program.threaded:
        yield program._replace(threaded=False)


def _is_valid(program):
    try:
        return bool(suitable_calls(program))
    except SyntaxError:  # a `break` has lost its loop
        return False


def reduced(program, still_fails):
    tried = 0
    while True:
        for place, candidate in enumerate(_smaller(program)):
            if place >= tried and _is_valid(candidate) and still_fails(candidate):
                program, tried = candidate, place
                break
        else:
            return program
