"""Ordinary NumPy functions that a compiler can easily get wrong, each with its arguments."""

import ast
import importlib
import inspect
import pkgutil


def case(make_args):
    """Mark a function as a case; make_args(rng) returns a fresh tuple of arguments."""

    def mark(function):
        function.make_args = make_args
        return function

    return mark


def all_cases():
    return {
        f"{module.name}.{name}": value
        for module in pkgutil.iter_modules(__path__)
        for name, value in vars(importlib.import_module(f"{__name__}.{module.name}")).items()
        if hasattr(value, "make_args")
    }


def asserts(function):
    nodes = ast.walk(ast.parse(inspect.getsource(function)))
    return any(isinstance(node, ast.Assert) for node in nodes)
