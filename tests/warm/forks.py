"""`python -m MODULE`, forked from a process that has done the slow imports.

Those take three seconds, and the tests start some 300 commands and kernels. Called with a module
and its arguments, this file stands in for the fork: it passes on signals and the exit status.
"""

import gc
import json
import os
import runpy
import signal
import socket
import sys
import threading
import traceback
from importlib import import_module

ADDRESS = "BSYNC_TEST_FORKS"
IMPORTS = (
    *("bsync.notebook", "bsync.study.build", "bsync.tools.analyse", "bsync.tools.measure"),
    *("ipykernel.kernelapp", "ipywidgets", "nbconvert", "papermill.cli", "scipy.stats"),
    *("matplotlib.backends.backend_agg", "matplotlib.backends.backend_pdf", "fontTools.subset"),
)


def stand_in(module, arguments):
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(os.environ[ADDRESS])
        socket.send_fds(line, [b" "], [0, 1, 2])
        job = module, arguments, os.getcwd(), dict(os.environ)
        line.sendall(json.dumps(job).encode() + b"\n")
        signal.signal(signal.SIGINT, lambda number, _: line.send(bytes([number])))
        if not (status := line.recv(1)):  # The fork was killed.
            signal.raise_signal(signal.SIGKILL)
        sys.exit(ord(status))


def _heed(line):
    """A fork gets its stand-in's signals, and ends with it."""
    while number := line.recv(1):
        os.kill(os.getpid(), ord(number))
    os._exit(1)


def _run(line):
    for stream, theirs in enumerate(socket.recv_fds(line, 1, 3)[1]):
        os.dup2(theirs, stream)
    sys.stdout, sys.stderr = (os.fdopen(stream, "w", buffering=1) for stream in (1, 2))
    module, arguments, folder, environment = json.loads(line.makefile().readline())
    threading.Thread(target=_heed, args=[line], daemon=True).start()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv, sys.path[0] = [module, *arguments], folder
    if module == "ipykernel_launcher":  # A kernel asks for this, but too late for our import.
        sys.modules["matplotlib"].rcParams["backend"] = "module://matplotlib_inline.backend_inline"
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as end:
        if isinstance(end.code, int | None):
            return end.code or 0
        print(end.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def collect_less():
    """The garbage collector spends a tenth of a run on looking through the imports."""
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


def serve(door, also):
    gc.disable()
    sys.modules["debugpy"] = None  # Each kernel would import it, and no test debugs.
    for name in (*IMPORTS, *also):
        import_module(name)
    collect_less()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with door.accept()[0] as line:
            if os.fork() == 0:
                try:
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    status = _run(line)
                    sys.stdout.flush()
                    line.send(bytes([status]))
                finally:
                    os._exit(0)


if __name__ == "__main__":
    if sys.argv[1] != "--serve":
        stand_in(sys.argv[1], sys.argv[2:])
    serve(socket.socket(fileno=os.dup(0)), sys.argv[2:])
