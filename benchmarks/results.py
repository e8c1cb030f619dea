"""The figures of one run, their JSON form, and what follows from them."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal

FORMAT_VERSION = 1

Status = Literal["ok", "wrong", "refused", "failed", "time-out", "n/a"]


@dataclass(frozen=True)
class Measurement:
    """One kernel under one system. Only a validated result has figures."""

    status: Status
    note: str = ""
    seconds: float | None = None
    calls: int = 0
    compile_seconds: float | None = None
    peak_bytes: int | None = None


@dataclass(frozen=True)
class Machine:
    processor: str
    cores: int
    bytes_per_second: float
    #: In double precision.
    flops_per_second: float


@dataclass(frozen=True)
class Row:
    kernel: str
    style: str
    bytes_moved: int
    flops: int
    single_precision: bool
    measurements: dict[str, Measurement] = field(default_factory=dict)

    def best_seconds(self, systems: Sequence[str]) -> float | None:
        times = (self.measurements[name].seconds for name in systems if name in self.measurements)
        return min((time for time in times if time is not None), default=None)

    def speedup(self, system: str, over: Sequence[str] = ("numpy",)) -> float | None:
        own, other = self.best_seconds([system]), self.best_seconds(over)
        return other / own if own and other else None

    def limit(self, machine: Machine) -> tuple[float, str]:
        """The least time that the machine allows, and what sets it."""
        peak = machine.flops_per_second * (2 if self.single_precision else 1)
        return max(
            (self.bytes_moved / machine.bytes_per_second, "memory"),
            (self.flops / peak, "arithmetic"),
        )


@dataclass(frozen=True)
class Results:
    size: str
    target: str
    machine: Machine
    #: The version of each system that ran.
    systems: dict[str, str]
    notes: list[str]
    rows: list[Row]

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str) -> "Results":
        try:
            data = json.loads(text)
            if (version := data.pop("format_version")) != FORMAT_VERSION:
                raise ValueError(f"it has format version {version!r}, not {FORMAT_VERSION}")
            for row in data["rows"]:
                row["measurements"] = {
                    system: Measurement(**found) for system, found in row["measurements"].items()
                }
            data["rows"] = [Row(**row) for row in data["rows"]]
            data["machine"] = Machine(**data["machine"])
            return cls(**data)
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(f"it does not hold benchmark results ({error!r})") from error
