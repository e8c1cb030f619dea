"""The Ascend chips, by family. A program is built for a family, and asks for its cores when run."""

from typing import NamedTuple


class Chip(NamedTuple):
    #: How `aclrtGetSocName` begins.
    name: str
    cube_cores: int

    @property
    def vector_cores(self) -> int:
        return 2 * self.cube_cores


class Family(NamedTuple):
    name: str
    #: The value of `__NPU_ARCH__`.
    architecture: int
    #: What a kernel's own buffers may take of each vector core's Unified Buffer.
    unified_buffer_bytes: int
    #: The simulator takes the first, unless it is told otherwise.
    chips: tuple[Chip, ...]


def _chips(cube_cores: int, prefix: str, *endings: str) -> list[Chip]:
    return [Chip(prefix + ending, cube_cores) for ending in endings]


#: Of 192 KiB, `Select` takes 8 KiB as hidden scratch space, and a mixed kernel 256 bytes.
A2A3 = Family(
    "a2a3",
    2201,
    188_160,
    (
        *_chips(24, "Ascend910", "B1", "B2", "B2C", "_9381", "_9382", "_9391", "_9392"),
        *_chips(20, "Ascend910", "B3", "B4", "B4-1", "_9362", "_9363", "_9372"),
    ),
)
A5 = Family(
    "a5",
    3510,
    253_952,
    (
        *_chips(32, "Ascend950", "PR_958", "DT_958"),
        *_chips(28, "Ascend950", "PR_957", "DT_957"),
        *_chips(36, "Ascend950", "PR_959", "DT_959"),
    ),
)
FAMILIES = (A2A3, A5)
