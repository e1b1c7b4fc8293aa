"""Where work runs: in this process, in local processes, or on a Dask cluster."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import psutil
from joblib.externals.loky import ProcessPoolExecutor

from rl_details.runs import progress

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
TRIES = 4
DIED = "Workers keep dying on the same work. Is memory short, or does the environment crash?"


class Pool:
    """Runs calls, each under a number of the caller's. This one runs them in this process."""

    keeps_its_workers = True  # a call that follows a result at once goes to the same process

    def __init__(self) -> None:
        self.running: dict[Future[Any], int] = {}

    def size(self) -> int:
        """How many calls can run at once."""
        return 1

    def submit(self, number: int, call: Callable[[], Any]) -> None:
        future: Future[Any] = Future()
        future.set_result(call())
        self.running[future] = number

    def finished(self) -> Iterator[tuple[int, Any]]:
        """The calls that end within a second, with what they returned."""
        for future in wait(self.running, timeout=1, return_when=FIRST_COMPLETED).done:
            yield self.running.pop(future), future.result()

    def close(self) -> None:
        pass


class LocalPool(Pool):
    """A process that has just been freed gets the next call, and one that dies is replaced."""

    def __init__(self, workers: int) -> None:
        super().__init__()
        self.workers = workers
        self.idle: list[ProcessPoolExecutor] = []
        self.sent: dict[int, tuple[ProcessPoolExecutor, Callable[[], Any], int]] = {}
        # loky replaces a process that has grown by 300 MB, as one that evaluates a model may, and
        # warns of a leak. Nothing is wrong: any process can take the next call.
        self.while_open = ExitStack()
        self.while_open.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")

    def size(self) -> int:
        return self.workers

    def submit(self, number: int, call: Callable[[], Any], tries: int = 1) -> None:
        if not self.idle:
            watch = partial(_die_with, os.getpid())
            self.idle.append(ProcessPoolExecutor(1, initializer=watch, env=ONE_THREAD))
        process = self.idle.pop()
        self.sent[number] = process, call, tries
        try:
            self.running[process.submit(call)] = number
        except BrokenExecutor as error:  # it died while idle
            self._again(number, error)

    def finished(self) -> Iterator[tuple[int, Any]]:
        for future in wait(self.running, timeout=1, return_when=FIRST_COMPLETED).done:
            number = self.running.pop(future)
            if isinstance(error := future.exception(), BrokenExecutor):
                self._again(number, error)
            else:
                self.idle.append(self.sent.pop(number)[0])
                yield number, future.result()

    def close(self) -> None:
        with self.while_open:
            for process in [*self.idle, *(process for process, _, _ in self.sent.values())]:
                process.shutdown(kill_workers=True)

    def _again(self, number: int, error: BaseException) -> None:
        process, call, tries = self.sent.pop(number)
        process.shutdown(kill_workers=True)
        if tries >= TRIES:
            raise RuntimeError(DIED) from error
        progress.say("Lost a worker; going on from the last checkpoint, or else from the start.")
        self.submit(number, call, tries + 1)


def _die_with(parent: int) -> None:
    """End this process once ``parent`` is gone, however it went. Ctrl-C is left to the parent."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class DaskPool(Pool):
    """Dask alone places and retries each call, so workers may come and go."""

    keeps_its_workers = False

    def __init__(self, address: str) -> None:
        from distributed import Client

        super().__init__()
        self.address, self.said_at = address, -float("inf")
        try:
            self.client = Client(address, timeout=15, set_as_default=False)
        except OSError as error:
            raise ValueError(f"No Dask scheduler answers at {address!r}: {error}") from None
        self.executor = self.client.get_executor(pure=False)

    def size(self) -> int:
        with self._explained():
            workers = len(self.client.nthreads())
        if not workers and time.monotonic() > self.said_at + 300:
            progress.say("The Dask cluster has no workers; waiting for one.")
            self.said_at = time.monotonic()
        return max(1, workers)

    def submit(self, number: int, call: Callable[[], Any]) -> None:
        with self._explained():
            self.running[self.executor.submit(call)] = number

    def finished(self) -> Iterator[tuple[int, Any]]:
        with self._explained():
            yield from super().finished()

    def close(self) -> None:
        self.client.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        try:
            yield
        except KilledWorker as error:
            raise RuntimeError(DIED) from error
        except Exception as error:
            if self.client.generation:  # it counts the restarts that this client has seen
                raise RuntimeError(
                    f"Another client restarted the Dask cluster at {self.address}, which cancelled "
                    "this work. Progress is saved: run the same command again."
                ) from None
            if self.client.status == "running" and not isinstance(
                error, CancelledError | CommClosedError
            ):
                raise
            raise RuntimeError(
                f"Lost the Dask scheduler at {self.address}. Progress is saved: start it again, "
                "and run the same command."
            ) from None


def open_pool(workers: int, scheduler: str | None) -> Pool:
    if scheduler:
        return DaskPool(scheduler)
    return LocalPool(workers) if workers > 1 else Pool()
