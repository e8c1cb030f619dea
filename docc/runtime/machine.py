"""What tells this machine from another that may share its cache."""

import functools
import os

#: The lines of /proc/cpuinfo that list instruction sets, on x86, Arm, s390 and RISC-V.
_FEATURES = {"flags", "Features", "features", "isa"}
_MODEL = {"model", "model name", "cpu family", "CPU implementer", "CPU part", "cpu", "uarch"}


def libc() -> str:
    known = "CS_GNU_LIBC_VERSION" in os.confstr_names
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "") if known else ""
    except OSError:  # musl has the name, but no value
        return ""


@functools.cache
def processor_features() -> str:
    described = {}
    try:
        with open("/proc/cpuinfo") as file:
            for line in file:
                if not line.strip():
                    break  # The first processor stands for all: reading hundreds is slow.
                name, _, value = map(str.strip, line.partition(":"))
                if name in _FEATURES | _MODEL:
                    described[name] = value
    except OSError:
        pass
    if not _FEATURES & described.keys():
        described["host"] = os.uname().nodename  # Unknown features: trust only this machine.
    return f"{os.uname().machine} {libc()} {described}"
