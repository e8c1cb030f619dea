"""Interval arithmetic on integer expressions."""

from collections.abc import Sequence

from docc.sdfg.types import INT, ScalarType

Range = tuple[float, float]


def hull(ranges: Sequence[Range]) -> Range:
    return min(low for low, _ in ranges), max(high for _, high in ranges)


def within(inner: Range, outer: Range) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def product_range(ranges: Sequence[Range]) -> Range:
    low, high = ranges[0]
    for other in ranges[1:]:
        corners = [a * b for a in (low, high) for b in other]
        low, high = min(corners), max(corners)
    return low, high


def operation_range(name: str, operands: Sequence[Range], result: ScalarType) -> Range:
    """The range of an operation's result, given those of its operands."""
    if not result.is_integer:
        return result.limits
    found = _unwrapped_range(name, operands)
    if found is not None and (within(found, result.limits) or (result, name) == (INT, "multiply")):
        return found
    return result.limits


def _unwrapped_range(name: str, operands: Sequence[Range]) -> Range | None:
    match name, operands:
        case "cast", [only]:
            return only
        case "select", [_, *choices]:
            return hull(choices)
        case "multiply", _:
            return product_range(operands)
        case "add", [a, b]:
            return a[0] + b[0], a[1] + b[1]
        case "subtract", [a, b]:
            return a[0] - b[1], a[1] - b[0]
        case "minimum", [a, b]:
            return min(a[0], b[0]), min(a[1], b[1])
        case "maximum", [a, b]:
            return max(a[0], b[0]), max(a[1], b[1])
        case "absolute", [a]:
            return 0, max(-a[0], a[1])
        case "floor_divide", [a, b] if b[0] > 0:
            return min(a[0] // b[0], a[0] // b[1]), max(a[1] // b[0], a[1] // b[1])
        case "floor_divide" | "right_shift", [a, b] if b[0] >= 0:
            return min(a[0], 0), max(a[1], 0)
        case "remainder", [_, b] if b[0] >= 0:
            return 0, max(b[1] - 1, 0)
        case "bitwise_and", [a, b] if a[0] >= 0 or b[0] >= 0:
            return 0, min(high for low, high in (a, b) if low >= 0)
        case "bitwise_or" | "bitwise_xor", [a, b] if a[0] >= 0 and b[0] >= 0:
            return 0, 2 ** int(max(a[1], b[1])).bit_length() - 1
    return None
