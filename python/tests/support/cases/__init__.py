"""Ordinary NumPy functions that a compiler can easily get wrong, each with its arguments."""


def case(make_args):
    """Mark a function as a case; make_args(rng) returns a fresh tuple of arguments."""

    def mark(function):
        function.make_args = make_args
        return function

    return mark
