"""Run tasks on threads or on a joblib backend, one thread of arithmetic each.

Small matrices gain nothing from threaded libraries, whose spinning threads collapse beside a busy
process. One thread a task also makes results independent of the number of cores.
"""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import MultiprocessingBackend, ThreadingBackend, get_active_backend
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController
lazy from tqdm import tqdm

_changing_limits = threading.Lock()


@lru_cache(1)
def _find_libraries(n_modules: int) -> list[Any]:
    """The threaded libraries. Finding them is slow, and only an import can add one."""
    return ThreadpoolController().lib_controllers


@contextmanager
def single_threaded() -> Iterator[None]:
    """Only a caller that finds several threads lowers the count, and so only it restores it."""
    with ExitStack() as restore:
        with _changing_limits:
            torch = [sys.modules["torch"]] if "torch" in sys.modules else []
            for library in torch + _find_libraries(len(sys.modules)):
                if (n_threads := library.get_num_threads() or 1) > 1:
                    restore.callback(library.set_num_threads, n_threads)
                    library.set_num_threads(1)
        yield


class Cancellation:
    """Tells threads that nobody waits for them any more. Unlike an Event, it can be pickled."""

    requested = False

    def __call__(self) -> bool:
        return self.requested

    def __enter__(self) -> Cancellation:
        return self

    def __exit__(self, *error: object) -> None:
        self.requested = True


def run_tasks[T](
    function: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None = None,
    progress: str | None = None,
) -> list[T]:
    """Return ``function(*task)`` for each task, in order.

    The tasks run on threads, unless ``joblib.parallel_config`` names a backend.

    Parameters
    ----------
    function : callable
        Each call is limited to one thread of arithmetic.
    tasks : list of tuple
        The arguments of each call.
    n_jobs : int, optional
        How many run at once: by default the count in ``joblib.parallel_config``, or every core.
    progress : str, optional
        Show a progress bar with this label.
    """
    if n_jobs is None:
        n_jobs = get_active_backend()[1] or -1
    with single_threaded():
        if len(tasks) == 1 and not progress:
            return [function(*tasks[0])]
        results = _iterate_results(partial(_run_task, function, get_config()), tasks, n_jobs)
        if progress:
            results = tqdm(results, progress, len(tasks), leave=False, unit="batch")
        return list(results)


def _iterate_results[T](
    run: Callable[..., T], tasks: Sequence[tuple[Any, ...]], n_jobs: int
) -> Iterator[T]:
    # "multiprocessing" forks, and a fork hangs once OpenMP has run: threads do its work instead.
    backend = get_active_backend(prefer="threads")[0]
    if isinstance(backend, ThreadingBackend | MultiprocessingBackend):
        return run_on_threads(run, tasks, n_jobs)
    return Parallel(n_jobs, batch_size=1, return_as="generator")(map(delayed(run), tasks))


def run_on_threads[T](function: Callable[..., T], items: Sequence[Any], n_jobs: int) -> Iterator[T]:
    """`map` in this process. joblib's threads report only every 10 ms, long beside a small fit."""
    if (n_threads := effective_n_jobs(n_jobs)) == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(n_threads)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _run_task[T](
    function: Callable[..., T], configuration: dict[str, Any], task: tuple[Any, ...]
) -> T:
    with single_threaded(), config_context(**configuration):
        return function(*task)
