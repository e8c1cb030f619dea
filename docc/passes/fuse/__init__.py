"""Fusing loops, and shrinking the arrays between them."""
