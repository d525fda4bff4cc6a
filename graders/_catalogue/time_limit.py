"""A time limit for an instructor's own code, which runs in this process and not in a sandbox."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Stop the main thread as Ctrl-C would, and raise TimeoutError from the line that it was at.

    That also ends a wait, and passes through the code's own `except Exception`.
    """
    expired, main = threading.Event(), threading.get_ident()

    def interrupt() -> None:
        expired.set()
        if sys.platform == "win32":
            signal.raise_signal(signal.SIGINT)
        else:
            signal.pthread_kill(main, signal.SIGINT)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    timer = threading.Timer(seconds, interrupt)
    try:
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
    except KeyboardInterrupt as stop:
        if not expired.is_set():
            raise
        error = TimeoutError(f"the cells were stopped here, after {seconds:g} seconds")
        raise error.with_traceback(stop.__traceback__) from None
    finally:
        signal.signal(signal.SIGINT, usual)
