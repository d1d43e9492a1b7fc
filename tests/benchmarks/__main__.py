"""`make bench`: each cost beside its peer, in one run."""

import os
import platform
import subprocess
import sys

NAMES = (
    "served",
    "conversations",
    "local",
    "choices",
    "chats",
    "json",
    "build",
    "log",
    "analyse",
)

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from {', '.join(NAMES)}.")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for name in sys.argv[1:] or NAMES:
        print(f"\n== {name}", flush=True)
        # A process each: on Linux a child inherits its parent's peak memory, a loaded model's too.
        code = f"from benchmarks.bench_{name} import main; main()"
        subprocess.run([sys.executable, "-c", code], check=True)
