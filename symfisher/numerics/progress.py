"""The progress of a long fit or simulation, in a terminal or a notebook."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_QUIET_SECONDS, _REFRESH_SECONDS = 2, 0.25


def progress_bar(task: str, items: Any = None, **options: Any) -> Any:
    """A tqdm bar that appears late and leaves nothing behind."""
    from tqdm import tqdm

    hidden = False if "ipykernel" in sys.modules else None  # None leaves the bar to terminals
    return tqdm(items, task, delay=_QUIET_SECONDS, disable=hidden, leave=False, **options)


@contextmanager
def showing_time(task: str) -> Iterator[None]:
    """For work of unknown length. A thread keeps the clock going through one long step."""
    is_done = threading.Event()
    with progress_bar(task, bar_format="{desc}: {elapsed}", miniters=0) as bar:

        def refresh() -> None:
            while not bar.disable and not is_done.wait(_REFRESH_SECONDS):
                bar.update(0)

        (thread := threading.Thread(target=refresh, daemon=True)).start()
        try:
            yield
        finally:
            is_done.set()
            thread.join()
