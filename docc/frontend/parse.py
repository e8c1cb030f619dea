"""From a signature to the parsed SDFG."""

from contextlib import suppress
from typing import Any

from docc.analysis.speculation import Precondition
from docc.errors import CompileError, Position
from docc.frontend.builder import Restart, Unreachable
from docc.frontend.definitions import definition_of
from docc.frontend.finishing import finished
from docc.frontend.inputs import Inputs
from docc.frontend.interpreter import new_frame
from docc.frontend.notes import Notes, Typed, type_text
from docc.frontend.outside import Appendable
from docc.frontend.procedures import Procedures
from docc.frontend.recursion import Recursion
from docc.library.values import Refused
from docc.options import Options
from docc.runtime.signature import Signature
from docc.sdfg import StructuredSDFG
from docc.sdfg.depth import deep_recursion
from docc.sdfg.traverse import updated


def parse(
    signature: Signature, options: Options, speculate: bool, notes: Notes | None = None
) -> StructuredSDFG:
    """The fast version of a function, or, without `speculate`, the one that assumes nothing."""
    decisions: dict[Any, Any] = {}
    notes = notes or Notes()
    while True:
        b = Recursion(speculate, decisions)
        b.options, b.given_names, b.procedures = options, {}, Procedures()
        try:
            with deep_recursion():
                sdfg = _parse_once(signature, b)
        except Restart:
            continue
        except CompileError:  # A static operation before the error may be there to explain it.
            notes.conclude(b.notes + b.procedures.notes)
            raise
        notes.conclude(b.notes + b.procedures.notes)
        return sdfg


def _parse_once(signature: Signature, b: Recursion) -> StructuredSDFG:
    function = signature.function
    definition = definition_of(function)
    b.position = Position(function.__code__.co_filename, definition.lineno, definition.col_offset)
    inputs = Inputs(b)
    arguments = {spec.label: inputs.value(spec) for spec in signature.arguments}
    for value in arguments.values():
        appends = isinstance(value, Appendable) and any(
            {"append", "extend"} & {*definition.code.co_names}
            for definition in signature.definitions
        )
        if isinstance(value, Refused) and not appends and getattr(value, "handle", None) is None:
            raise CompileError(f"argument {value.reason}", position=b.position)
    b.notes += [Typed(b.position, name, type_text(value)) for name, value in arguments.items()]
    given = set(b.labels)
    b.captures = {(id(c.holder), c.name): inputs.value(c.spec) for c in signature.captures}
    b.changing_captures = b.labels.keys() - given
    empty = StructuredSDFG(function.__name__, tuple(inputs.parameters), (), position=b.position)
    b.precondition = Precondition(tuple(empty.symbols))
    b.frame = new_frame(function, definition, arguments)
    b.frame.hidden = False
    with suppress(Unreachable):
        b.run_frame()

    return updated(finished(b, empty), procedures=tuple(b.procedures.finished))
