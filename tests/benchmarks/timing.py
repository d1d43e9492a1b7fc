import subprocess
import time


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def quietly(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(done.stdout[-2000:] + done.stderr[-2000:])
    return done.stdout


def judged(ratio, met, target):
    return f"{ratio:.2f}x ({'meets' if met else 'MISSES'} the target of {target})"
