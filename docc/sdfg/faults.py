"""Turning a failure of docc's own into an error that a bug report can be made of."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from docc.errors import CompileError, InternalError, NeedsSpecialisation, Position
from docc.sdfg.structured import StructuredSDFG

#: These tell of the program or the machine.
_NOT_FAULTS = (CompileError, NeedsSpecialisation, RecursionError, MemoryError, OSError, Warning)
_EXCUSED = "_docc_excused"
_HINT = "This is a fault in docc."


@contextmanager
def blaming(
    culprit: str, position: Position, given: Callable[[], StructuredSDFG] | None = None
) -> Iterator[None]:
    """`given` returns the SDFG that the culprit works on, which is saved if it fails."""

    def hint() -> str:
        return f"{_HINT} {_save(given()) if given else 'Report it with the function.'}"

    try:
        yield
    except InternalError as error:
        error.hint, error.position = hint(), error.position or position
        raise
    except _NOT_FAULTS:
        raise
    except Exception as error:
        if vars(error).pop(_EXCUSED, False):
            raise
        message = f"{culprit} failed: {type(error).__name__}: {error}"
        raise InternalError(message, hint(), position) from error


@contextmanager
def on_behalf_of_the_program() -> Iterator[None]:
    """What is raised here is the program's own doing, and `blaming` lets it through."""
    try:
        yield
    except Exception as error:
        vars(error)[_EXCUSED] = True
        raise


def _save(sdfg: StructuredSDFG) -> str:
    try:
        text = sdfg.to_json()
        with tempfile.NamedTemporaryFile("w", prefix="docc-", suffix=".json", delete=False) as file:
            file.write(text)
    except Exception as error:  # The first fault is the one to show.
        return f"The SDFG could not be saved: {error}"
    return f"Report it with the SDFG, which is saved in {file.name}"
