"""How the benchmarks measure and print. Times are CPU seconds of this process."""

import gc
import math
import time
import tracemalloc

_SHORTEST_BATCH = 1e-3
_UNITS = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))


def timed(call):
    """The value of one call and its time, as for the wait for a first value."""
    gc.collect()  # a sweep of all that was imported can take longer than the call
    start = time.process_time()
    return call(), time.process_time() - start


def best_times(calls, budget=0.1, fewest_rounds=3):
    """The least time of each call in a dictionary, after one to warm up.

    The calls take turns until `budget` seconds are spent, so that a busy machine slows all alike.
    """

    def mean_time(call, repeats):
        start = time.process_time()
        for _ in range(repeats):
            call()
        return (time.process_time() - start) / repeats

    for call in calls.values():
        call()
    least, rounds = dict.fromkeys(calls, math.inf), 0
    deadline = time.process_time() + budget
    while rounds < fewest_rounds or time.process_time() < deadline:
        for name, call in calls.items():
            repeats = max(1, int(_SHORTEST_BATCH / max(least[name], 1e-6)))
            least[name] = min(least[name], mean_time(call, repeats))
        rounds += 1
    return least


def peak_memory(call):
    """The value of one call, and the most bytes that it held."""
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def duration(seconds):
    if math.isnan(seconds):
        return "-"
    unit, name = next((pair for pair in _UNITS if seconds >= 0.9995 * pair[0]), _UNITS[-1])
    return f"{seconds / unit:.3g} {name}"


class Table:
    """Prints its head at once, and each row as it comes. A number is shown to three digits."""

    def __init__(self, title, *columns, label_width=32):
        self._widths = [max(len(str(column)), 8) + 2 for column in columns]
        self._label_width = label_width
        print(f"\n{title}")
        self.row("", *columns)

    def row(self, label, *cells):
        texts = (f"{x:.3g}".replace("nan", "-") if isinstance(x, float) else str(x) for x in cells)
        line = "".join(text.rjust(width) for text, width in zip(texts, self._widths, strict=False))
        print(f"{label:{self._label_width}}{line}", flush=True)
