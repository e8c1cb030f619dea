"""The flags that the commands, the pytest plugin and standalone scene files share, and the one
place where flags become options of `docc.program`."""

import argparse
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from docc import options, targets
from docc.decorator import Program
from docc.errors import suggestion
from docc.tools.cases.cells import literal


class OptionFlag(NamedTuple):
    flag: str
    #: The option of `docc.program` that gets the flag's value.
    option: str
    #: For `add_argument`.
    details: dict[str, Any]


def dest(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_")


def _sanitizers(text: str) -> str:
    names = {"asan": "address", "ubsan": "undefined", "none": ""}
    return ",".join(filter(None, (names.get(word, word) for word in words(text.lower()))))


def _switch(flag: str, option: str, meaning: str) -> OptionFlag:
    return OptionFlag(flag, option, {"action": "store_true", "help": meaning})


OPTION_FLAGS = [
    OptionFlag("--target", "target", {"help": "by default, each program's own"}),
    OptionFlag(
        "--platform",
        "platform",
        {"help": "such as sim or a2a3sim; without --target it chooses the target too"},
    ),
    OptionFlag(
        "--sanitizer",
        "sanitize",
        {"type": _sanitizers, "metavar": "NAMES", "help": "address, undefined, or both"},
    ),
    OptionFlag(
        "--enable-swimlane",
        "enable_swimlane",
        {
            "nargs": "?",
            "const": 1,
            "type": int,
            "choices": options.SWIMLANE_LEVELS,
            "metavar": "LEVEL",
            "help": "record a timeline for Perfetto, at a level from 1 to 4",
        },
    ),
    _switch("--enable-dep-gen", "enable_dep_gen", "write the regions and the data between them"),
    _switch("--enable-scope-stats", "enable_scope_stats", "record the peak memory of each region"),
    _switch("--enable-pmu", "enable_pmu", "record hardware counters, or a simulator's counts"),
    _switch("--dump-args", "capture_args", "save the inputs and outputs of each region"),
]
COMPILE_OPTS: dict[str, Any] = {
    "action": "append",
    "metavar": "KEY=VALUE",
    "help": "any option of docc.program; may be repeated",
}


def scene_flags() -> dict[str, dict[str, Any]]:
    """The flags for tests that are written in Python. Each defaults to None."""
    return {
        **{flag.flag: flag.details for flag in OPTION_FLAGS},
        "--compile-opts": COMPILE_OPTS,
        "--device": {"type": devices, "metavar": "4-7", "help": "the devices to use"},
        "--case": {"type": words, "action": "extend", "help": "only these: NAME or TEST::NAME"},
        "--manual": {
            "choices": ("exclude", "include", "only"),
            "help": "what to do with manual cases; by default they run only if --case names them",
        },
        "--rounds": {"type": positive_count, "metavar": "N", "help": "calls of each case"},
        "--skip-golden": {"action": "store_true", "help": "run without comparing"},
        "--proc-timeout": {"type": amount, "metavar": "SECONDS", "help": "for each case"},
    }


def program_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The options that parsed flags ask for. Raises ValueError."""
    given: dict[str, Any] = {}
    for text in arguments.get("compile_opts") or ():
        for pair in re.split(r"[,;\s]+(?=\w+=)", text.strip()):
            key, equals, value = pair.partition("=")
            if not equals:
                raise ValueError(f"--compile-opts takes KEY=VALUE, not {pair!r}")
            given[key.strip()] = _option_value(key.strip(), value.strip())
    for flag in OPTION_FLAGS:
        if (value := arguments.get(dest(flag.flag))) is not None:
            given[flag.option] = value
    if arguments.get("static_shapes") is not None:
        given["static_shapes"] = arguments["static_shapes"]
    try:
        given = options.validated(given)
    except TypeError as error:
        raise ValueError(error) from None
    if given.get("platform") in targets.names():
        if given.setdefault("target", given["platform"]) == given["platform"]:
            del given["platform"]
    merged({}, given)
    return given


def _option_value(key: str, text: str) -> Any:
    default = options.Options._field_defaults.get(key, "")
    if isinstance(default, str):
        return text.strip("'\"")
    try:
        value = literal(text)
    except ValueError:
        return text
    return bool(value) if type(default) is not int and value in (0, 1) else value


def own_options(function: object) -> dict[str, Any]:
    return dict(function._given) if isinstance(function, Program) else {}


def _has_platform(target: str, name: str) -> bool:
    try:
        return targets.platform(options.Options(target, platform=name)) is not None
    except ValueError:
        return False


def merged(own: Mapping[str, Any], asked: Mapping[str, Any]) -> dict[str, Any]:
    """The flags' options over a program's own."""
    given = {**own, **asked}
    target = given.get("target", options.Options().target)
    targets.find(target)
    if not asked.get("platform"):
        if "platform" in given and not _has_platform(target, given["platform"]):
            given.pop("platform", None)  # It belongs to the target that has been replaced.
        return given
    candidates = [target] if "target" in asked else [target, *targets.names()]
    for name in candidates:
        if _has_platform(name, given["platform"]):
            return {**given, "target": name}
    known = {platform for name in candidates for platform in targets.platform_names(name)}
    if not known:
        raise ValueError(f"the target {target!r} has no platform {given['platform']!r}")
    owner = f"the target {target!r} has no" if "target" in asked else "no target has the"
    raise ValueError(
        f"{owner} platform {given['platform']!r}. {suggestion(given['platform'], known)}"
    )


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def spans(text: str) -> list[range]:
    """Numbers as in `1,3-5`."""
    found = [re.fullmatch(r"(\d{1,9})(?:\s*-\s*(\d{1,9}))?", word) for word in words(text)]
    parts = [range(int(m[1]), int(m[2] or m[1]) + 1) if m else range(0) for m in found]
    if not (parts and all(parts)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of numbers such as 1,3-5")
    return parts


def devices(text: str) -> tuple[int, ...]:
    parts = spans(text)
    if any(part.stop > 4096 for part in parts):
        raise argparse.ArgumentTypeError(f"{text!r} is beyond any machine's devices")
    return tuple(dict.fromkeys(number for part in parts for number in part))


def count(text: str) -> int:
    if not text.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def positive_count(text: str) -> int:
    if not count(text):
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def amount(text: str) -> float:
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of 0 or more")
    return float(text)
