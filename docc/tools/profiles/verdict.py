"""Whether a call loses more to overhead or to imbalance."""

from collections.abc import Iterator, Mapping

from docc.tools.profiles import text
from docc.tools.profiles.summary import Summary
from docc.tools.profiles.text import duration, percent, table

#: The share of a call from which a loss is worth naming.
_MATTERS = 0.1


def verdict(summary: Summary) -> Iterator[str]:
    yield f"Overhead against imbalance ({summary.basis})"
    if summary.run.simulated:
        yield from _of_simulator(summary)
    else:
        yield from _of_device(summary) if summary.run.platform else _of_threads(summary)


def _parts(summary: Summary, parts: Mapping[tuple[str, str], float]) -> Iterator[str]:
    rows = [
        [name, duration(max(time, 0)), percent(max(time, 0), summary.time), meaning]
        for (name, meaning), time in parts.items()
    ]
    return table(["<part", "time", "share", "<"], rows)


def _of_threads(summary: Summary) -> Iterator[str]:
    forks = summary.total("forks")
    if not forks:
        yield "  Verdict: neither. Nothing ran on threads; `explain` says why for each loop."
        return
    whole, busiest, mean = (summary.mean[f"{x}_time"] for x in ("fork", "busiest", "mean_busy"))
    overhead = [a - b for a, b in zip(whole, busiest, strict=True)]
    imbalance = [a - b for a, b in zip(busiest, mean, strict=True)]
    serial, threads = summary.time - sum(whole), max(summary.mean["threads"])
    yield from _parts(
        summary,
        {
            ("serial", "outside parallel loops"): serial,
            ("parallel", f"the mean work of {threads:g} threads"): sum(mean),
            ("imbalance", "the busiest thread's work beyond the mean"): sum(imbalance),
            ("overhead", f"starting and joining threads, {forks:g} times"): sum(overhead),
        },
    )
    losses = max(overhead, imbalance, key=sum)
    where = text.title(summary.run, losses.index(max(losses)))
    if sum(losses) < _MATTERS * summary.time:
        most = " Most of the time is serial." * (serial > summary.time / 2)
        yield f"  Verdict: neither. Each takes less than {_MATTERS:.0%} of the call.{most}"
    elif losses is overhead:
        yield f"  Verdict: overhead, most of it at {where}"
        yield "  The parallel loops are short for so many threads, or other work holds the cores."
    else:
        yield f"  Verdict: imbalance, most of it at {where}"
        yield "  Iterations differ in cost, or some threads share their cores with other work."


def _of_device(summary: Summary) -> Iterator[str]:
    kernels, copies = summary.total("kernel_time"), summary.total("copy_time")
    idle = summary.time - kernels - copies
    yield from _parts(
        summary,
        {
            ("kernels", f"{summary.total('launches'):g} launches"): kernels,
            ("copies", "to, from and on the device"): copies,
            ("idle", "the device waits for the host"): idle,
        },
    )
    if max(copies, idle) < _MATTERS * summary.time:
        yield "  Verdict: little overhead. The time is in the kernels."
    elif copies > idle:
        yield "  Verdict: overhead, from copies. Keep the arrays on the device with docc.Worker."
    else:
        yield "  Verdict: overhead, from the host. It launches short kernels, or does work itself."
    yield "  Imbalance within a kernel is not measured."


def _of_simulator(summary: Summary) -> Iterator[str]:
    loads = summary.core_loads()
    if not loads:
        launches, threads = summary.total("launches"), summary.total("device_threads")
        ran = f"{launches:g} launch{'es' * (launches != 1)}"
        yield f"  Verdict: none, as a simulator has no time. It ran {ran}" + (
            f" of {threads / launches:,.0f} threads on average." if threads and launches else "."
        )
        return
    rows, excess, longest = [], {}, 0.0
    for place, cores in loads.items():
        busiest = max(cores.values()) / len(summary.rounds)
        mean = cores.total() / len(cores) / len(summary.rounds)
        excess[place], longest = busiest - mean, longest + busiest
        number, title = summary.run.regions[place].number, text.title(summary.run, place)
        rows.append([number, len(cores), f"{mean:,.0f}", f"{busiest:,.0f}", title])
    yield from table(["<region", "cores", "mean instructions", "most", "<source"], rows)
    if sum(excess.values()) < _MATTERS * longest:
        yield "  Verdict: the cores in use have about the same number of instructions."
    else:
        where = text.title(summary.run, max(excess, key=excess.__getitem__))
        yield f"  Verdict: imbalance in the number of instructions, most of it at {where}"
    yield "  These are a simulator's counts. It has no time, so overhead is not judged."
