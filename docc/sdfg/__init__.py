"""The intermediate representation: a structured, stateful dataflow graph."""

from docc.sdfg.structured import StructuredSDFG

__all__ = ["StructuredSDFG"]
