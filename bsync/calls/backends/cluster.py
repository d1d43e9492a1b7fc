"""Runs a local model's batches on Dask workers. Only the client ever writes a log."""

from collections.abc import Callable
from typing import Any

from distributed import Client, KilledWorker

from bsync.errors import BsyncError

PATIENCE_SECONDS = 30


class Cluster:
    """A connection to the scheduler at `address`, once that has a worker."""

    def __init__(self, address: str) -> None:
        self.address = address
        try:
            self.client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise BsyncError(
                f"No Dask scheduler answers at {address} ({error}). "
                "Start one with `dask scheduler`, or remove 'scheduler' from study.toml."
            ) from None
        self._wait_for_a_worker()
        self.workers = len(self.client.nthreads())

    def _wait_for_a_worker(self) -> None:
        try:
            self.client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
        except TimeoutError:
            raise BsyncError(
                f"The scheduler at {self.address} has no workers. "
                f"Start some with `dask worker {self.address} --nthreads 1`, and run this again."
            ) from None

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The function's result, from a worker. If that one dies, another takes over."""
        future = self.client.submit(function, *arguments, pure=False)
        while True:
            try:
                return future.result(timeout=PATIENCE_SECONDS)
            except TimeoutError:
                self._wait_for_a_worker()
            except (KilledWorker, OSError) as error:
                raise BsyncError(
                    f"The cluster failed: {error}. Run this again to resume."
                ) from None

    def close(self) -> None:
        """Hang up. The scheduler and its workers go on."""
        self.client.close()
