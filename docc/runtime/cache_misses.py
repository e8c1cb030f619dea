"""Why a function is compiled again: how it differs from the nearest entry in the cache."""

import glob
import json
import sys
from collections.abc import Iterator, Mapping
from types import FunctionType

import numpy as np

from docc.options import Options
from docc.runtime import cache, location, machine, source
from docc.runtime.long_lists import AllItems
from docc.runtime.reflection import NUMBER, python_function
from docc.runtime.signature import Signature
from docc.runtime.spec_keys import spec_key
from docc.runtime.specs import ArraySpec, ConstantSpec, GroupSpec, ScalarSpec, Spec, summary

#: The parts of a cache key by name, each as a hash and as words, if there are any for it.
Parts = dict[str, tuple[str, str]]
_MAX_SHOWN = 6


def parts_of(signature: Signature, options: Options, toolchain: str) -> Parts:
    found: Parts = {}

    def add(name: str, identity: object, words: str = "") -> None:
        while name in found:  # Globals of two modules may have one name.
            name += "'"
        found[name] = cache.digest(identity)[:12], words

    add(f"the source of {signature.function.__name__}()", source.fingerprint(signature.function))
    for spec in signature.specs():
        is_helper = isinstance(spec, ConstantSpec) and isinstance(
            python_function(spec.value), FunctionType
        )
        add(
            f"the source of {spec.label}()" if is_helper else spec.label,
            spec_key(spec),
            _in_words(spec),
        )
    for name, value in zip(Options._fields, options.affecting_binary(), strict=True):
        add(f"the option {name}", value, repr(value))
    add("the processor or its C library", machine.processor_features())
    add("the compiler", toolchain.replace(machine.processor_features(), ""))
    add("Python", sys.version_info[:2], "{}.{}".format(*sys.version_info))
    add("NumPy", np.__version__, np.__version__)
    add("docc", cache.own_source())
    return found


def _in_words(spec: Spec) -> str:
    """A string gets none, as it may be a secret."""
    match spec:
        case ArraySpec():
            shape = ", ".join(map(str, spec.shape or ("1" if one else "n" for one in spec.ones)))
            order = (
                "" if list(spec.order) == sorted(spec.order) else f", axes in order {spec.order}"
            )
            return f"{spec.dtype}[{shape}] ({spec.layout}{order})"
        case ScalarSpec():
            sign = {None: "", True: "negative ", False: "non-negative "}[spec.negative]
            return f"any {sign}{spec.python_type.__name__}"
        case ConstantSpec():
            is_plain = spec.value is None or isinstance(spec.value, NUMBER | np.dtype)
            return repr(spec.value)[:60] if is_plain else ""
        case GroupSpec() if any(isinstance(key, AllItems) for key in spec.keys):
            return f"long list of {spec.keys[-1].kind.__name__}"
        case GroupSpec():
            return f"{spec.python_type.__name__} of {len(spec.keys)}"
    return summary(spec)


def _differences(old: Mapping[str, tuple[str, str]], new: Parts) -> Iterator[str]:
    for name, (identity, words) in new.items():
        if name not in old:
            yield f"{name} is new"
        elif old[name][0] != identity:
            before = old[name][1]
            told = before and words and before != words
            yield f"{name} was {before} and is {words}" if told else f"{name} has changed"
    yield from (f"{name} is no longer used" for name in old if name not in new)


def why_compiled(title: str, record_name: str, parts: Parts) -> str:
    """The reason for a new entry, given the start of its folder's name."""
    earlier = []
    for root in location.roots():
        for path in root.glob(f"{glob.escape(title)}-*/{glob.escape(record_name)}"):
            try:
                changes = list(_differences(json.loads(path.read_bytes())["parts"], parts))
                earlier.append((len(changes), -path.stat().st_mtime, changes))
            except (OSError, ValueError, LookupError, TypeError):
                continue  # damaged, or from before records had parts
    if not earlier:
        return "the cache has no entry for it"
    changes = min(earlier)[2] or ["its values are ordered or shared in another way"]
    more = [f"and {len(changes) - _MAX_SHOWN} more"] if len(changes) > _MAX_SHOWN else []
    return "; ".join(changes[:_MAX_SHOWN] + more)
