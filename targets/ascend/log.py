"""Reading the log that the simulator writes to `DOCC_SIM_LOG_PATH`: a JSON line for each launch."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

FORMAT, VERSION = "docc-ascend-log", 1


class Rows(NamedTuple):
    """Global memory: `number` rows of `bytes`, `pitch` apart, from `offset` in an allocation."""

    allocation: int
    offset: int
    bytes: int
    number: int
    pitch: int


class Instruction(NamedTuple):
    #: S, V, MTE2, MTE3 or M; ALL for a barrier on all of them.
    pipe: str
    name: str
    #: In the C++ file that makes the call.
    line: int
    #: What it moves, or its largest operand. Zero for flags, barriers and the calls of queues.
    bytes: int
    memory: Rows | None


class Work(NamedTuple):
    """What one pipe has done, without its flags and barriers."""

    instructions: int
    bytes: int


class Buffers(NamedTuple):
    """One call of `InitBuffer`."""

    position: str
    number: int
    bytes_each: int


class Block(NamedTuple):
    number: int
    core: int
    #: The most of the Unified Buffer that it has held.
    buffer_bytes: int
    buffers: list[Buffers]
    pipes: dict[str, Work]
    trace: list[Instruction]


class Launch(NamedTuple):
    kernel: str
    #: "vector" or "cube": the kind of core that it ran on.
    kind: str
    chip: str
    device: int
    #: Empty unless it broke a rule; then `blocks` has only those that had started.
    fault: str
    blocks: list[Block]

    def bytes_by_core(self, pipe: str) -> Counter[int]:
        moved: Counter[int] = Counter()
        for block in self.blocks:
            moved[block.core] += block.pipes[pipe].bytes
        return moved

    def bytes(self, pipe: str) -> int:
        return self.bytes_by_core(pipe).total()


def read(folder: str | os.PathLike[str]) -> list[Launch]:
    """The launches of all processes that have logged to `folder`, in the order of their ends."""
    timed = []
    for path in sorted(Path(folder).iterdir()):
        if not path.match("ascend-*.jsonl"):
            continue
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    timed.append(_timed_launch(json.loads(line)))
                except (ValueError, LookupError, TypeError, AttributeError) as error:
                    problem = f"it lacks {error}" if isinstance(error, KeyError) else error
                    raise ValueError(f"{path}:{number} is no launch of a log: {problem}") from None
    return [launch for _, launch in sorted(timed, key=lambda pair: pair[0])]


def _timed_launch(record: dict[str, Any]) -> tuple[int, Launch]:
    if (found := (record["format"], record["format_version"])) != (FORMAT, VERSION):
        raise ValueError(f"its format and version are {found}, and docc reads {FORMAT, VERSION}")
    blocks = sorted(map(_block, record["blocks"]), key=lambda block: block.number)
    kernel, kind, chip, device, fault = (record[name] for name in Launch._fields[:-1])
    return int(record["time_ns"]), Launch(kernel, kind, chip, device, fault, blocks)


def _block(record: dict[str, Any]) -> Block:
    return Block(
        record["number"],
        record["core"],
        record["buffer_bytes"],
        [Buffers(*entry) for entry in record["buffers"]],
        {pipe: Work(*entry) for pipe, entry in record["pipes"].items()},
        [
            Instruction(pipe, name, line, size, Rows(*rows[0]) if rows else None)
            for pipe, name, line, size, *rows in record["trace"]
        ],
    )
