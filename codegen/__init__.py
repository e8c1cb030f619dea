"""SDFG to C++. The printer decides nothing: every choice is in the SDFG that it is given."""

from docc.codegen.unit import Sources, generate

__all__ = ["Sources", "generate"]
