"""Results as a chart of speed-ups over NumPy, with one panel for each style."""

from pathlib import Path
from statistics import geometric_mean
from typing import Any

from matplotlib.figure import Figure

from benchmarks.report import number, setting_of, speedups
from benchmarks.results import Results, Row

_PANELS = {"array": "Array style", "loops": "Explicit loops"}
# Shapes as well as colours, which are told apart with any colour vision.
_MARKS: dict[str, dict[str, Any]] = {
    "docc": {"marker": "o", "color": "#D55E00", "s": 60, "zorder": 4},
    "numba": {"marker": "s", "color": "#0072B2", "s": 26, "zorder": 3},
    "numba-parallel": {"marker": "D", "color": "#56B4E9", "s": 22, "zorder": 3},
    "pythran": {"marker": "^", "color": "#009E73", "s": 34, "zorder": 3},
    "jax": {"marker": "v", "color": "#7F7F7F", "s": 34, "zorder": 3},
    "cupy": {"marker": "P", "color": "#CC79A7", "s": 40, "zorder": 3},
}


def draw(results: Results, path: Path) -> None:
    groups = {
        title: rows
        for style, title in _PANELS.items()
        if (rows := [row for row in results.rows if row.style == style])
    }
    height = 1.9 + 0.3 * max(map(len, groups.values()))
    figure = Figure(figsize=(11, height), layout="constrained")
    systems = [name for name in _MARKS if name in results.systems]
    for place, (title, rows) in enumerate(groups.items(), 1):
        axes = figure.add_subplot(1, len(groups), place)
        axes.set_title(title, loc="left", fontweight="bold")
        _panel(axes, rows, systems)
    if systems:
        figure.legend(
            *axes.get_legend_handles_labels(),
            loc="outside upper center",
            ncols=len(systems),
            frameon=False,
        )
    figure.supxlabel(
        f"A missing mark is a kernel without a valid result.\n{setting_of(results)}",
        fontsize=8,
        color="#555555",
    )
    figure.savefig(path, dpi=130)


def _panel(axes: Any, rows: list[Row], systems: list[str]) -> None:
    rows = sorted(rows, key=lambda row: -(row.speedup("docc") or 0))
    for order, system in enumerate(systems):
        ratios = [row.speedup(system) for row in rows]
        if valid := speedups(rows, system):
            ratios.append(geometric_mean(valid))
        shift = 0.11 * ((order + 1) // 2) * (-1) ** order  # so that ties do not hide each other
        places = [place + shift for place, ratio in enumerate(ratios) if ratio]
        axes.scatter(list(filter(None, ratios)), places, label=system, **_MARKS[system])
    axes.axvline(1, color="black", linewidth=0.8)
    axes.axhspan(len(rows) - 0.5, len(rows) + 0.5, color="#EEEEEE", zorder=0)
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    ticks = (1, 2, 5) if high / low < 1000 else (1,)
    axes.xaxis.get_major_locator().set_params(subs=ticks)
    axes.xaxis.set_major_formatter(lambda value, _: f"{number(value)}×")
    axes.minorticks_off()
    axes.set_xlabel("speed-up over NumPy")
    axes.set_yticks(range(len(rows) + 1), [*(row.kernel for row in rows), "geometric mean"])
    axes.set_ylim(len(rows) + 0.5, -0.6)
    axes.grid(color="#E4E4E4", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
