"""Keeps Ctrl-C, and a signal that would end the process, from losing a paid call."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from bsync.calls.backends.failures import RESUME
from bsync.errors import BsyncError, notice

STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
USUAL_HANDLERS: dict[signal.Signals, Any] = {
    signal.SIGINT: signal.default_int_handler,
    **dict.fromkeys(STOP_SIGNALS, signal.SIG_DFL),
}


class Signals:
    """A fatal signal interrupts as Ctrl-C does, and ends the process after `before_dying`."""

    def __init__(self, before_dying: Callable[[], None]) -> None:
        self.before_dying = before_dying
        self.fatal: int | None = None
        self.is_held = self.is_due = False

    def _handle(self, number: int, _: object) -> None:
        if number == signal.SIGINT or not self.fatal:  # A closing terminal sends two.
            self.is_due = True
        if number in STOP_SIGNALS and not self.fatal:
            self.fatal = number
        self._interrupt()

    def _interrupt(self) -> None:
        if self.is_due and not self.is_held:
            self.is_due = False
            raise KeyboardInterrupt

    @contextmanager
    def held(self) -> Iterator[None]:
        """For a block that would lose a paid call if it were cut short."""
        self.is_held = True
        try:
            yield
        finally:
            self.is_held = False
        self._interrupt()

    @contextmanager
    def caught(self) -> Iterator[None]:
        """Handle the signals within the block, unless the program has handlers of its own."""
        ours = []
        if threading.current_thread() is threading.main_thread():
            ours = [n for n, usual in USUAL_HANDLERS.items() if signal.getsignal(n) == usual]
        try:
            for number in ours:
                signal.signal(number, self._handle)
            yield
        finally:
            for number in ours:
                signal.signal(number, USUAL_HANDLERS[number])
            if self.fatal:
                self._die(self.fatal)

    def _die(self, number: int) -> None:
        with suppress(OSError):
            notice(f"\nStopped by {signal.Signals(number).name}. {RESUME}")
        with suppress(BsyncError, OSError):
            self.before_dying()
        signal.raise_signal(number)
