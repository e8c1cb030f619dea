"""Assignment to attributes."""

import operator
from collections.abc import Sequence

from docc import callbacks
from docc.errors import CompileError
from docc.library import host, lists, objects, repeating, shapes
from docc.library.context import Context
from docc.library.table import attribute
from docc.library.values import Instance, NdArray, Value, python_type
from docc.sdfg.expr import Expr

_READ_ONLY = ("T", "mT", "size", "ndim", "itemsize", "nbytes", "base", "flags")


def assign(b: Context, owner: Value, name: str, value: Value, arguments: Sequence[NdArray]) -> None:
    """`owner.name = value`. `arguments` are the array objects that the caller holds."""
    kind = python_type(owner)
    if isinstance(owner, NdArray) and name == "shape":
        _set_shape(b, owner, lists.as_operand(b, value), arguments)
    elif isinstance(owner, NdArray) and name in ("real", "imag"):
        if name == "imag" and owner.type.kind != "c":
            b.fail(TypeError, "array does not have imaginary part to set")
        b.call(operator.setitem, b.call(attribute(name), owner), ..., value)
    elif isinstance(owner, NdArray) and name == "flat":
        repeating.assign_cyclically(b, owner, lists.as_operand(b, value))
    elif (
        owner is None
        or isinstance(owner, Expr | tuple)
        or (isinstance(owner, NdArray) and (name in _READ_ONLY or not hasattr(kind, name)))
    ):
        b.fail(AttributeError, f"cannot set the attribute '{name}' of a '{kind.__name__}'")
    elif not (isinstance(owner, Instance) and objects.set_field(b, owner, name, value)):
        raise CompileError(
            f"assigning to the attribute {name!r} is not supported here: the object comes from "
            "an earlier iteration or a recursive call, or its class has a __setattr__",
            "Make the object in the function, before the loop; or write into an array that it "
            "holds, as in `self.x[...] = value`.",
        )


def _set_shape(b: Context, array: NdArray, requested: Value, arguments: Sequence[NdArray]) -> None:
    if array.epoch is not b.epoch:
        raise CompileError(
            "the shape of this array cannot be assigned here: it may also be seen on a path "
            "that skips the assignment, or under another name",
            "Write `a = a.reshape(...)`.",
        )
    shape = shapes.resolve_shape(b, array, requested)
    if array in arguments:
        twins = [
            other
            for other in arguments
            if other is not array and (other.type, other.rank) == (array.type, array.rank)
        ]
        host.call(b, callbacks.set_shape, [array, shape, *twins], {}, [])
    elif not shapes.is_contiguous(b, array, "C"):  # NumPy raises where it would need a copy.
        host.call(b, callbacks.set_shape, [array.view(), shape], {}, [])
    reshaped = shapes.reshape(b, array, shape)
    array.storage, array.shape = reshaped.storage, reshaped.shape
    array.origin, array.steps = reshaped.origin, reshaped.steps
