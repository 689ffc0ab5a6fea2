"""Spread pure work on many items over the machine's cores, where that saves time."""

import gc
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import ExitStack, contextmanager
from multiprocessing import parent_process
from statistics import median
from typing import Any, TypeVar

from cartella.errors import UserError
from cartella.files.memory import collect_less_often

Item = TypeVar("Item")
Result = TypeVar("Result")

# The pace is that of so many first items, or of those that take so long.
TRIAL_ITEMS, TRIAL_SECONDS = 20, 0.5
# A worker takes about a second to start, so each process must have more to do than this.
LEAST_SECONDS_EACH = 1.5
BATCH_SECONDS = 0.05
# No more fit in loky's queue, and it fails to shut down with a batch still outside that.
BATCHES_A_WORKER = 2
# Past this many, reading and writing the table take longer than the work, and only memory grows.
MOST_PROCESSES = 32
WORKER_BYTES = 200 * 2**20
# The pool's threads share Python's lock with this process's own work. If they waited the usual
# 5 ms for each turn, they could keep only a few workers busy.
SWITCH_SECONDS = 0.0002
WORKER_ENVIRONMENT = {
    # Each library would otherwise start a thread for every core, in every worker.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # A user's `random.py`, in the current folder, must not hide Python's own.
    "PYTHONSAFEPATH": "1",
}
WORKER_DIED = (
    "a worker process stopped before its notes were answered, perhaps for lack of memory. "
    "Run again with fewer processes, such as --jobs 1."
)


def on_cores(
    work: Callable[[Item], Result],
    same_work: Callable[[Item], Result],
    items: Sequence[Item],
    jobs: int | None,
) -> Generator[tuple[int, Result]]:
    """Each item's position and result, in any order. Closing the generator ends the workers.

    This process calls `work`. Workers are sent `same_work` with each batch, through a pipe: it
    must be small when pickled, and give the same results. `jobs` caps the count of processes.
    """
    times: list[float] = []
    for at in range(min(len(items), TRIAL_ITEMS)):
        if sum(times[1:]) >= TRIAL_SECONDS:
            break
        start = time.perf_counter()
        result = work(items[at])
        times.append(time.perf_counter() - start)
        yield at, result
    # The first item, and a few after it, load what the others reuse.
    done, pace = len(times), median(times[1:] or [0])
    size = max(1, round(BATCH_SECONDS / pace)) if pace else 1
    waiting = deque(range(done, len(items)))
    workers = count_processes(pace * len(waiting), jobs) - 1
    sent: dict[Future[list[Result]], list[int]] = {}
    with _started(workers) as pool:
        while waiting:
            yield from _finished(sent)
            while pool and len(waiting) > size and len(sent) < BATCHES_A_WORKER * workers:
                batch = [waiting.popleft() for _ in range(size)]
                sent[pool.submit(_each, same_work, [items[at] for at in batch])] = batch
            at = waiting.popleft()
            yield at, work(items[at])
        # It takes batches back rather than wait for them, so a slow start costs no time.
        while sent:
            for at in sent.popitem()[1]:
                yield at, work(items[at])
            yield from _finished(sent)


def _finished(sent: dict[Future[list[Result]], list[int]]) -> Iterator[tuple[int, Result]]:
    for future in [future for future in sent if future.done()]:
        yield from zip(sent.pop(future), future.result(), strict=True)


def count_processes(seconds: float, jobs: int | None) -> int:
    """How many processes, with this one, should share work that takes one so long."""
    wanted = min(int(seconds / LEAST_SECONDS_EACH), jobs or MOST_PROCESSES, MOST_PROCESSES)
    # A caller's own pool has taken the cores already, and its processes may start no others.
    if wanted < 2 or parent_process():
        return 1
    import joblib
    import psutil

    # Unlike Python's, joblib's count heeds a container's quota and the process's affinity.
    cores: int = joblib.cpu_count()
    return min(wanted, cores, 1 + psutil.virtual_memory().available // (2 * WORKER_BYTES))


@contextmanager
def _started(workers: int) -> Iterator[Executor | None]:
    with ExitStack() as stack:
        # The process may be a user's notebook, which gets its settings back.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        collect_less_often()
        if pool := _new_pool(workers) if workers else None:
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            stack.callback(pool.shutdown, kill_workers=True)
            sys.setswitchinterval(SWITCH_SECONDS)
        try:
            yield pool
        except BrokenExecutor:
            raise UserError(WORKER_DIED) from None


def _new_pool(workers: int) -> Any:
    """None on a system that cannot have one, such as a container with no shared memory."""
    # Unlike those of multiprocessing, loky's workers do not run the caller's script again.
    from joblib.externals.loky import ProcessPoolExecutor

    try:
        return ProcessPoolExecutor(
            workers, initializer=_set_up_worker, initargs=[os.getpid()], env=WORKER_ENVIRONMENT
        )
    except (OSError, NotImplementedError, ImportError):
        return None


def _each(work: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    return list(map(work, items))


def _set_up_worker(parent_id: int) -> None:
    """Leave Ctrl-C to the parent, and end with it: one that is killed cannot end its workers."""
    import psutil

    def watch() -> None:
        try:
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        finally:
            os._exit(1)

    collect_less_often()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
