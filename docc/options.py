"""The options of `docc.program`, and the environment variables that set their defaults."""

import os
import re
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

from docc.errors import DoccWarning, suggestion

MATH_MODES = ("default", "strict", "fast")
PRECISIONS = ("exact", "float32")
#: The hardware hints of Daisytuner's docc. We detect the hardware, so they change nothing.
_CATEGORIES = ("edge", "desktop", "server")
SANITIZERS = ("address", "undefined")
SWIMLANE_LEVELS = range(5)


class Options(NamedTuple):
    target: str = "openmp"
    math: str = "default"
    debug: bool | None = None
    check_nan: bool = False
    capture_args: bool = False
    debug_dump: bool = False
    debug_build: bool = False
    #: Zero stands for the number of processors.
    build_thread_count: int = 0
    #: What a device target runs on; nothing stands for its real hardware.
    platform: str = ""
    #: Some of `SANITIZERS`, joined by commas.
    sanitize: str = ""
    static_shapes: bool = False
    #: One of `SWIMLANE_LEVELS`; zero records no timeline.
    enable_swimlane: int = 0
    enable_dep_gen: bool = False
    enable_scope_stats: bool = False
    enable_pmu: bool = False
    #: "float32" lets a device that lacks float64 compute in that instead.
    precision: str = "exact"

    @property
    def profiles(self) -> bool:
        others = self.enable_dep_gen, self.enable_scope_stats, self.enable_pmu
        return bool(self.enable_swimlane) or any(others)

    def affecting_binary(self) -> tuple[Any, ...]:
        """A platform's part is in its fingerprint, and the host's targets have none."""
        return self._replace(
            debug_dump=False, build_thread_count=0, debug=bool(self.debug), platform=""
        )


_DEBUG_FLAGS = {
    "dump": "debug_dump",
    "build": "debug_build",
    "build_threads": "build_thread_count",
    "capture": "capture_args",
    "sanitize": "sanitize",
    "swimlane": "enable_swimlane",
    "dep_gen": "enable_dep_gen",
    "scope_stats": "enable_scope_stats",
    "pmu": "enable_pmu",
}


def validated(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, without those left as None."""
    given = dict(given)
    if (category := given.pop("category", None)) not in (None, *_CATEGORIES):
        raise ValueError(f"unknown category {category!r}. {suggestion(str(category), _CATEGORIES)}")
    if isinstance(given.get("enable_swimlane"), bool):
        given["enable_swimlane"] = int(given["enable_swimlane"])
    for name, value in given.items():
        if name not in Options._fields:
            raise TypeError(f"unknown option {name!r}. {suggestion(name, Options._fields)}")
        default = Options._field_defaults[name]
        wanted = bool if default is None else type(default)
        if value is not None and type(value) is not wanted:
            raise TypeError(f"option {name!r} must be of type {wanted.__name__}, not {value!r}")
    options = {name: value for name, value in given.items() if value is not None}
    if options.get("math", "default") not in MATH_MODES:
        mode = options["math"]
        raise ValueError(f"unknown math mode {mode!r}. {suggestion(mode, MATH_MODES)}")
    if (precision := options.get("precision", "exact")) not in PRECISIONS:
        raise ValueError(f"unknown precision {precision!r}. {suggestion(precision, PRECISIONS)}")
    if options.get("build_thread_count", 0) < 0:
        raise ValueError("option 'build_thread_count' must not be negative")
    if (level := options.get("enable_swimlane", 0)) not in SWIMLANE_LEVELS:
        raise ValueError(f"option 'enable_swimlane' is a level from 0 to 4, not {level}")
    for name in options["sanitize"].split(",") if options.get("sanitize") else ():
        if name not in SANITIZERS:
            raise ValueError(f"unknown sanitizer {name!r}. {suggestion(name, SANITIZERS)}")
    return options


def resolve(given: Mapping[str, Any]) -> Options:
    """Explicit options, over those of the environment, over the defaults."""
    flags = _debug_flags(os.environ.get("DOCC_DEBUG", ""))
    flags["platform"] = os.environ.get("DOCC_PLATFORM", "").strip()
    return Options(**{"debug_dump": bool(dump_path()), **flags, **given})


def is_dry_run() -> bool:
    """Whether calls only compile."""
    return switched_on("DOCC_DRY_RUN")


def dump_path() -> str:
    """The folder that gets a copy of each cache entry, or nothing."""
    return os.path.expanduser(os.environ.get("DOCC_DUMP_PATH", ""))


def _debug_flags(text: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for flag in filter(None, map(str.strip, re.split("[;:]", text))):
        name, _, value = flag.partition("=")
        if name == "build_threads" and value.isdecimal():
            options[_DEBUG_FLAGS[name]] = int(value)
        elif name == "build_threads":
            _warn(f"{flag!r} is ignored. Write build_threads=N, with a whole number.")
        elif name == "sanitize" and {*value.split(",")} <= {*SANITIZERS}:
            options[name] = value
        elif name == "sanitize":
            _warn(f"{flag!r} is ignored. Write sanitize={','.join(SANITIZERS)}, or one of them.")
        elif name == "swimlane" and (value or "1") in map(str, SWIMLANE_LEVELS):
            options[_DEBUG_FLAGS[name]] = int(value or "1")
        elif name == "swimlane":
            _warn(f"{flag!r} is ignored. Write swimlane=N, with a level from 0 to 4.")
        elif flag in _DEBUG_FLAGS:
            options[_DEBUG_FLAGS[flag]] = True
        else:
            _warn(f"unknown flag {flag!r} is ignored. {suggestion(name, _DEBUG_FLAGS)}")
    return options


def _warn(message: str) -> None:
    warnings.warn(f"DOCC_DEBUG: {message}", DoccWarning, stacklevel=2)


def switched_on(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() not in ("", "0", "false", "no", "off")
