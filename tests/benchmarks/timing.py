import re
import resource
import subprocess
import sys
import time
from pathlib import Path


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def peak_megabytes(process="self"):
    """Of that process alone. Linux's ru_maxrss starts at the peak of the one that launched it."""
    if sys.platform == "darwin":
        own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        return own if process == "self" else float("nan")
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


def quietly(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(done.stdout[-2000:] + done.stderr[-2000:])
    return done.stdout


def judged(ratio, met, target):
    return f"{ratio:.2f}x ({'meets' if met else 'MISSES'} the target of {target})"
