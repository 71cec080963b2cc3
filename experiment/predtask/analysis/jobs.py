"""Long jobs on all cores, with their progress shown."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed
from threadpoolctl import ThreadpoolController

from predtask.core.errors import say

T = TypeVar("T")
R = TypeVar("R")
QUIET_FOR = 1.0  # seconds before any progress is shown
SHORT_TURN = 0.0002  # seconds for which Python code keeps the interpreter's lock from the steps between compiled ones
LOG_EVERY = 5.0  # seconds between lines of progress, where they go to a file


_controller = cache(ThreadpoolController)
_limited = threading.Lock()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread within the block.

    Our matrices are small, so more threads only get in the way, and the last digits would depend on their count.
    """
    outermost = _limited.acquire(blocking=False)  # the limit holds for the whole process
    try:
        with _controller().limit(limits=1) if outermost else contextlib.nullcontext():
            yield
    finally:
        if outermost:
            _limited.release()


_helpers = ThreadPoolExecutor()


def side_by_side(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return `work` of each of a few items, in order. It suits steps of milliseconds, for which `run_jobs` is too slow.

    The calling thread takes the first item, and then any that no other thread has begun.
    """
    others = [(item, _helpers.submit(work, item)) for item in items[1:]]
    return [work(items[0]), *(work(item) if other.cancel() else other.result() for item, other in others)]


@contextlib.contextmanager
def meanwhile(compiled_work: Callable[[], object]) -> Iterator[None]:
    """Do work that is mostly compiled while the block runs, which would otherwise leave all cores but one idle.

    The block's end waits for it, unless the block fails or is interrupted.
    """
    done, usual = Future[object](), sys.getswitchinterval()

    def work() -> None:
        try:
            done.set_result(compiled_work())
        except BaseException as error:
            done.set_exception(error)

    with one_blas_thread():
        sys.setswitchinterval(SHORT_TURN)
        try:
            threading.Thread(target=work, daemon=True).start()
            yield
        finally:
            sys.setswitchinterval(usual)
        while not wait([done], 0.2).done:  # on Windows, an endless wait would shut out Ctrl-C
            pass
        done.result()


@one_blas_thread()
def run_jobs(work: Callable[[T], R], items: Sequence[T], label: str, *, processes: bool = False) -> list[R]:
    """Return `work` of each item, in order, and show the progress under `label`.

    Each item is worked on alone, with one BLAS thread, so the results are the same on any count of cores. The compiled
    fits release the interpreter's lock, so threads serve them. Work that is mostly Python needs `processes`.
    """
    workers = max(1, min(cpu_count(), len(items)))
    pool = Parallel(workers, prefer="processes" if processes else "threads", return_as="generator")
    on_terminal = sys.stderr.isatty()
    results: list[R] = []
    next_report, reported = time.monotonic() + QUIET_FOR, False
    for result in pool(delayed(work)(item) for item in items):
        results.append(result)
        finished = len(results) == len(items)
        if time.monotonic() > next_report or (finished and reported):
            next_report, reported = time.monotonic() + (0.2 if on_terminal else LOG_EVERY), True
            line = f"{label}: {len(results)} of {len(items)}"
            if on_terminal:  # the padding covers the line of a job that runs beside this one
                print(f"\r{line:40}", end="\n" if finished else "", file=sys.stderr, flush=True)
            else:
                say(line)
    return results
