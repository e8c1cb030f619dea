"""What the schedule needs to know of this processor. A wrong guess costs only speed."""

from contextlib import suppress
from pathlib import Path

from docc.sdfg.expr import Expr, Op
from docc.sdfg.types import INT

_USUAL_CACHES = {1: 32 << 10, 2: 512 << 10, 3: 2 << 20}
#: A virtual machine sees all of a last-level cache that it shares with others.
_LARGEST_CACHE = 8 << 20


def _features() -> list[str]:
    with suppress(OSError), open("/proc/cpuinfo") as file:
        return next((line for line in file if line.startswith("flags")), "").split()
    return []


def _cache_bytes() -> tuple[int, ...]:
    found = dict(_USUAL_CACHES)
    for folder in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        with suppress(OSError, ValueError, ZeroDivisionError):
            level, kind, size, users = (
                (folder / name).read_text().strip()
                for name in ("level", "type", "size", "shared_cpu_map")
            )
            if kind != "Instruction" and int(level) in found:
                sharing = int(users.replace(",", ""), 16).bit_count()
                found[int(level)] = (int(size.removesuffix("K")) << 10) // sharing
    return tuple(min(size, _LARGEST_CACHE) for size in found.values())


# The processors that had AVX-512 before this extension slow their clock down for it.
VECTOR_BYTES = 64 if "avx512_vbmi2" in _features() else 32
#: One thread's share of each level of cache, the nearest first.
CACHE_BYTES = _cache_bytes()


def per_thread(count: Expr) -> Expr:
    """A count divided by the number of threads, rounded up. Use it outside threaded maps."""
    return Op("threads::share_of", [count], INT)
