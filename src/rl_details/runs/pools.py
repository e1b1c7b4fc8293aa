"""Where work runs: in this process, in local processes, or on a Dask cluster."""

import os
import sys
import time
from concurrent.futures import BrokenExecutor, Future
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

from rl_details.runs import identity, worker
from rl_details.runs.cache import Entry

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Pool:
    """Named workers that each hold one stack at a time. This one is the calling process."""

    lost: tuple[type[Exception], ...] = (worker.StackLostError,)  # worth another try

    def workers(self) -> list[str]:
        return ["this process"]

    def submit(self, name: str, *arguments: Any) -> Future[worker.Report]:
        future: Future[worker.Report] = Future()
        future.set_result(worker.work(*arguments))
        return future

    def forget(self, name: str) -> None:
        """Clear up after a worker that was lost."""

    def close(self) -> None:
        pass


class LocalPool(Pool):
    lost = (*Pool.lost, BrokenExecutor)

    def __init__(self, size: int) -> None:
        self.size = size
        self.executors: dict[str, ProcessPoolExecutor] = {}

    def workers(self) -> list[str]:
        return [f"process {i}" for i in range(self.size)]

    def submit(self, name: str, *arguments: Any) -> Future[worker.Report]:
        if name not in self.executors:
            self.executors[name] = ProcessPoolExecutor(
                1, initializer=worker.die_with, initargs=(os.getpid(),), env=ONE_THREAD
            )
        try:
            return self.executors[name].submit(worker.work, *arguments)
        except BrokenExecutor as error:  # it died between two calls
            failed: Future[worker.Report] = Future()
            failed.set_exception(error)
            return failed

    def forget(self, name: str) -> None:
        self.executors.pop(name).shutdown(kill_workers=True)

    def close(self) -> None:
        for name in list(self.executors):
            self.forget(name)


class DaskPool(Pool):
    """Workers may come and go, as they do under SLURM. Each is checked before it gets work."""

    def __init__(self, address: str, entries: list[Entry]) -> None:
        from distributed import Client, KilledWorker

        self.lost = (*Pool.lost, KilledWorker)
        try:
            self.client = Client(address, timeout=15, set_as_default=False)
        except OSError as error:
            raise ValueError(f"No Dask scheduler answers at {address!r}: {error}") from None
        self.entries = entries
        self.checked: set[str] = set()
        self.said_at = -float("inf")

    def workers(self) -> list[str]:
        names = sorted(self.client.nthreads())
        for name in set(names) - self.checked:
            self._check(name)
        if not names and time.monotonic() > self.said_at + 300:
            print("The Dask cluster has no workers; waiting for one.", file=sys.stderr)
            self.said_at = time.monotonic()
        return names

    def submit(self, name: str, *arguments: Any) -> Future[worker.Report]:
        executor = self.client.get_executor(workers=[name], allow_other_workers=True, pure=False)
        return executor.submit(worker.work, *arguments)

    def close(self) -> None:
        self.client.close()

    def _check(self, name: str) -> None:
        needs = {(identity.learner(e.config), e.config.env_id): e.software for e in self.entries}
        try:
            for (learner, env_id), software in needs.items():
                self.client.run(
                    worker.refuse_other_software, software, learner, env_id, workers=[name]
                )
        except OSError:  # it has just left; a worker checks again when it takes up a stack
            return
        except (ValueError, ImportError) as error:
            raise ValueError(f"Dask worker {name}: {error}") from None
        self.checked.add(name)
