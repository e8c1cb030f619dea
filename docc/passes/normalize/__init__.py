"""Bringing loop nests into one form, with their maps and reductions found."""
