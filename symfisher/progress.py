"""A line in the terminal that says what is going on, once that has taken two seconds."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

QUIET_SECONDS = 2.0
_REFRESH_SECONDS = 0.25
_THREAD = threading.local()


@contextmanager
def progress(stage: str | None) -> Iterator[None]:
    """Stages may be nested, and one of None silences the line. It is cleared at the end."""
    stages = vars(_THREAD).setdefault("stages", [])
    stages.append(stage)
    is_shown = len(stages) == 1 and sys.stderr is not None and sys.stderr.isatty()
    done = threading.Event() if is_shown else None
    if done:
        painter = threading.Thread(target=_paint, args=(stages, done), daemon=True)
        painter.start()
    try:
        yield
    finally:
        stages.pop()
        if done:
            done.set()
            painter.join()


def _paint(stages: list[str | None], done: threading.Event) -> None:
    start, width = time.monotonic(), 0
    done.wait(QUIET_SECONDS)
    while not done.is_set():
        now = list(dict.fromkeys(stages))
        if now and None not in now:
            doing = ", ".join(map(str, now[:1] + now[1:][-1:]))
            line = f"symfisher: {doing} ({time.monotonic() - start:.0f} s, Ctrl-C stops)"
            print("\r" + line.ljust(width), end="", file=sys.stderr, flush=True)
            width = len(line)
        done.wait(_REFRESH_SECONDS)
    if width:
        print("\r" + " " * width + "\r", end="", file=sys.stderr, flush=True)
