"""A lock on a log, whose file is there only while it is held."""

import os
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from bsync.errors import BsyncError


def acquire(log: Path, waits: bool = False) -> BaseFileLock:
    """Lock a log. If another process has it, this `waits` or else raises an error.

    The system frees it when a process dies, so a file that a kill leaves blocks nobody.
    """
    path = Path(f"{log}.lock")
    while True:
        with path.open("ab") as opened:
            try:
                lock = FileLock(path).acquire(timeout=-1 if waits else 0).lock
            except Timeout:
                raise BsyncError(
                    f"Another process is writing {log}. Wait for it to finish, or stop it."
                ) from None
            # Its last holder may have removed it meanwhile, and a lock on that would exclude none.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(opened.fileno()), path.stat()):
                    return lock
        lock.release()


def release(lock: BaseFileLock) -> None:
    """Give up a lock, and remove its file."""
    # Windows cannot remove an open file, and there the library removes it afterwards.
    with suppress(OSError):
        Path(lock.lock_file).unlink()
    lock.release()
