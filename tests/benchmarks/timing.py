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


def peak_megabytes():
    """Of this program alone. Linux's ru_maxrss starts at the peak of the one that launched it."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def quietly(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(done.stdout[-2000:] + done.stderr[-2000:])
    return done.stdout


def judged(ratio, met, target):
    return f"{ratio:.2f}x ({'meets' if met else 'MISSES'} the target of {target})"
