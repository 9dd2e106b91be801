"""Working on every core, and a guard against using TensorFlow's threads where they are gone."""

import math
import os
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from stelnet_tf.errors import StelnetError

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# A spare one fills in while another waits for the GIL. Past 16 they only wait for each other.
THREADS = min(CORES + (CORES > 1), 16)
_first_user: list[int] = []
_libraries = cache(ThreadpoolController)  # finding them takes milliseconds
_limiting = threading.Lock()  # two callers at once would restore each other's limit, and not the user's
Item = TypeVar("Item")
Result = TypeVar("Result")


def even_parts(count: int, largest: int, smallest: int) -> list[slice]:
    """Slices of one size, which share `count` items evenly among the threads."""
    turns = math.ceil(max(count, 1) / largest / THREADS)
    size = smallest * math.ceil(max(count, 1) / (turns * THREADS * smallest))
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]


def in_order(function: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """As `map`, on every core."""
    with ThreadPoolExecutor(THREADS) as threads:
        yield from threads.map(function, items)


def on_every_core(function: Callable[..., Result], arguments: Iterable[tuple]) -> list[Result]:
    """For NumPy code. Its matrix products get one thread each, as theirs would compete with these."""
    with _limiting, _libraries().limit(limits=1, user_api="blas"):
        return list(in_order(lambda given: function(*given), arguments))


def require_own_threads() -> None:
    """Call this before running TensorFlow. A process that is forked after that would wait for ever."""
    if not _first_user:
        _first_user.append(os.getpid())
    if _first_user[0] != os.getpid():
        raise StelnetError(
            "TensorFlow cannot run in a process that was forked after it had been used. Start workers "
            "with multiprocessing.get_context('spawn'), or pass all the stars in one call."
        )
