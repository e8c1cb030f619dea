"""Straight runs of vector instructions, and their room in the Unified Buffer.

A *segment* copies its inputs in, computes, and copies its results out. All inputs share one buffer
of the input queue, and all results one of the output queue, so their number is not bound by the
eight events that a queue position has.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from docc.codegen.statements import Statements
from docc.errors import Position
from docc.sdfg.types import BOOL, ScalarType
from docc.targets.ascend.chips import A5, Family
from docc.targets.ascend.values import Tile, UnsupportedError, element_name

#: A tile holds a multiple of this many elements, so that every part of a buffer is aligned.
_UNIT = 256
#: Larger tiles gain no speed, and a count in float32 lanes must stay exact.
_LARGEST = 8192
#: `Brcb` takes 255 repeats of 8 elements.
_LARGEST_SPREAD = 1792
BLOCK_BYTES = 32
#: The scratch space of reductions and library functions.
_SPARE_BYTES = 16384
_PREFIXES = {"float32": "f", "float16": "h", "bool": "mask"}


@dataclass
class Instruction:
    #: The call, with `{0}` for the target and further numbers for the sources.
    template: str
    target: Tile
    sources: tuple[Tile, ...]
    position: Position
    #: Whether the target may be one of the sources.
    in_place: bool = False
    uses_spare: bool = False


@dataclass
class Copy:
    """Between global memory and a part of a queue's buffer."""

    #: The call, with `{0}` for the tile.
    template: str
    tile: Tile
    hint: str
    #: Whether each element has a block of its own.
    is_spread: bool = False

    @property
    def width(self) -> int:
        return BLOCK_BYTES if self.is_spread else self.tile.type.size


def move(target: Tile, source: Tile, position: Position) -> Instruction:
    """A copy that keeps every bit, of any type."""
    words = {1: "(count + 1) / 2", 2: "count"}.get(source.type.size)
    words = "padded / 16" if source.type is BOOL else words or f"count * {source.type.size // 2}"
    operands = ", ".join(f"npu::as<uint16_t>({{{place}}})" for place in (0, 1, 1))
    return Instruction(f"Or({operands}, {words})", target, (source,), position)


class Buffers:
    """The Unified Buffer of one kernel. Sizes are in bytes for each element of a tile."""

    def __init__(self, out: Statements, family: Family) -> None:
        self.names, self.family = out.names, family
        self.queues = {"inputs": 0, "outputs": 0}
        self.work: dict[str, tuple[ScalarType, int]] = {}
        self.work_size = 0
        #: The tensors for intermediate results, which every segment may use.
        self.temporaries: dict[ScalarType, list[str]] = {}
        self.has_spare = self.has_cell = self.has_spread = False

    def reserve(self, type: ScalarType, hint: str) -> Tile:
        name = self.names.fresh(hint)
        self.work[name] = type, self.work_size
        self.work_size += type.size
        return Tile(type, name)

    def temporary(self, type: ScalarType, busy: set[str]) -> str:
        known = self.temporaries.setdefault(type, [])
        if all(name in busy for name in known):
            known.append(self.reserve(type, _PREFIXES.get(type.name, "ints")).name)
        return next(name for name in known if name not in busy)

    @property
    def capacity(self) -> int:
        """The elements of the largest tile that fits."""
        room = self.family.unified_buffer_bytes - _SPARE_BYTES * self.has_spare - 2 * BLOCK_BYTES
        each = 2 * sum(self.queues.values()) + self.work_size
        fitting = room // max(each, 1) // _UNIT * _UNIT
        if not fitting:
            raise UnsupportedError("its values do not fit in the Unified Buffer")
        return min(fitting, _LARGEST_SPREAD if self.has_spread else _LARGEST)

    def declarations(self) -> Iterator[str]:
        yield "using namespace AscendC;"
        yield f"constexpr int64_t tile = {self.capacity};"
        yield "TPipe pipe;"
        for (queue, size), position in zip(self.queues.items(), ("VECIN", "VECOUT"), strict=True):
            if size:
                yield f"TQue<TPosition::{position}, 1> {queue};"
                yield f"pipe.InitBuffer({queue}, 2, {size} * tile);"
                yield f"LocalTensor<uint8_t> {queue.removesuffix('puts')};"
        if self.work:
            yield "TBuf<TPosition::VECCALC> work;"
            yield f"pipe.InitBuffer(work, {self.work_size} * tile);"
        for name, (type, offset) in self.work.items():
            yield f"const auto {name} = {_part(type, 'work.Get<uint8_t>()', offset)};"
        if self.has_spare:
            yield "TBuf<TPosition::VECCALC> spare_buffer;"
            yield f"pipe.InitBuffer(spare_buffer, {_SPARE_BYTES});"
            yield "const auto spare = spare_buffer.Get<uint8_t>();"
        if self.has_cell:
            yield "npu::Cell cell(pipe);"


def _part(type: ScalarType, buffer: str, offset: int) -> str:
    return f"npu::part<{element_name(type)}>({buffer}, {f'{offset} * tile' if offset else 0})"


@dataclass
class Segment:
    out: Statements
    buffers: Buffers
    loads: list[Copy] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)
    stores: list[Copy] = field(default_factory=list)

    def producer(self, tile: Tile) -> int | None:
        """The place of the instruction that makes a tile, if that may still be put anywhere."""
        taken = tile.name or any(store.tile is tile for store in self.stores)
        places = (place for place, step in enumerate(self.instructions) if step.target is tile)
        return None if taken else next(places, None)

    def copied(self, tile: Tile) -> Tile:
        copy = Tile(tile.type)
        self.instructions.append(move(copy, tile, self.out.position))
        return copy

    def store(self, copy: Copy) -> None:
        if self.producer(copy.tile) is None:
            copy.tile = self.copied(copy.tile)
        self.stores.append(copy)

    def keep(self, values: dict[Tile, Tile]) -> None:
        """Give tiles that outlast the segment their new values, all at once."""
        changed = {home: tile for home, tile in values.items() if tile is not home}
        safe = {home: self.copied(t) if t in changed else t for home, t in changed.items()}
        for home, tile in safe.items():
            place = self.producer(tile)
            if place is not None and not any(
                home in step.sources and not (later == place and step.in_place)
                for later, step in enumerate(self.instructions[place:], place)
            ):
                tile.name = home.name
            else:
                self.instructions.append(move(home, tile, self.out.position))

    def print(self) -> None:
        self.drop_unused()
        line = self.out.line
        if self.loads:
            line("in = inputs.AllocTensor<uint8_t>();")
            self.name_parts(self.loads, "inputs")
            for load in self.loads:
                line(load.template.format(load.tile.name))
            line("inputs.EnQue(in);")
            line("in = inputs.DeQue<uint8_t>();")
        if self.stores:
            line("out = outputs.AllocTensor<uint8_t>();")
            self.name_parts(self.stores, "outputs")
        self.compute()
        if self.stores:
            line("outputs.EnQue(out);")
        if self.loads:
            line("inputs.FreeTensor(in);")
        if self.stores:
            line("out = outputs.DeQue<uint8_t>();")
            for store in self.stores:
                line(store.template.format(store.tile.name))
            line("outputs.FreeTensor(out);")

    def drop_unused(self) -> None:
        needed, kept = {store.tile for store in self.stores}, []
        for step in reversed(self.instructions):
            if step.target.name or step.target in needed:
                needed.update(step.sources)
                kept.append(step)
        self.instructions = kept[::-1]
        self.loads = [load for load in self.loads if load.tile in needed]

    def name_parts(self, copies: list[Copy], queue: str) -> None:
        offset, buffer = 0, queue.removesuffix("puts")
        for copy in copies:
            copy.tile.name = self.out.names.fresh(f"{copy.hint}_{buffer}")
            self.out.line(f"const auto {copy.tile.name} = {_part(copy.tile.type, buffer, offset)};")
            offset += copy.width
            self.buffers.has_spread |= copy.is_spread
        self.buffers.queues[queue] = max(self.buffers.queues[queue], offset)

    def compute(self) -> None:
        last_use = {tile: step for step in self.instructions for tile in step.sources}
        queued = {copy.tile.name for copy in (*self.loads, *self.stores)}
        busy: set[str] = set()
        # What the vector unit may still be working on. An earlier segment may have left any.
        read: set[str] = set()
        written: set[str] | None = None
        for step in self.instructions:
            if not step.target.name:
                step.target.name = self.buffers.temporary(step.target.type, busy)
                busy.add(step.target.name)
            busy -= {tile.name for tile in step.sources if last_use[tile] is step}
            self.buffers.has_spare |= step.uses_spare
            sources = {tile.name for tile in step.sources}
            targets = {step.target.name, *["spare"] * step.uses_spare}
            self.out.locate(step.position)
            if written is None:
                waits = len(self.instructions) > 1 or not sources | targets <= queued
            else:
                waits = bool(written & (sources | targets) or read & targets)
            if waits:
                self.barrier()
            if waits or written is None:
                read, written = set(), set()
            read, written = read | sources, written | targets
            names = (tile.name for tile in (step.target, *step.sources))
            self.out.line(step.template.format(*names) + ";")

    def barrier(self) -> None:
        if self.buffers.family is not A5:  # whose hardware orders dependent instructions
            self.out.line("PipeBarrier<PIPE_V>();")
