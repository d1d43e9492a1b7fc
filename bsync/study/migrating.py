"""`bsync migrate`: rewrites a folder's logs in today's format."""

from pathlib import Path

from bsync.calls import embeddings, migrations
from bsync.calls.journal import headers
from bsync.calls.log import Log
from bsync.errors import BsyncError, notice, writing_in


def migrate(folder: Path) -> int:
    """Rewrite each file of an earlier release, and return how many there were."""
    if not folder.is_dir():
        raise BsyncError(f"There is no folder {folder}.")
    count, paths = 0, sorted(folder.glob("*.jsonl"))
    logs = dict(headers(paths))
    for path in paths:
        if path not in logs:
            notice(f"Warning: {path} is no log that this bsync can read, and is left as it is.")
            continue
        log = Log(path, {"key": logs[path]["key"]})
        if log.is_old:
            count += 1
            try:
                log.lock()
            finally:
                log.unlock()
    for store in migrations.embedding_stores(folder):
        log = embeddings.log_of_embeddings(folder)
        embeddings.record(log, dict(migrations.embeddings_in(store)), texts={})
        with writing_in(folder):
            store.unlink()
        count += 1
    return count
