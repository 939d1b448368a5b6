"""A Python process that runs calls for us, and that can be killed without harming us.

Unlike `multiprocessing`, it never imports the user's script, so no `__main__` guard is needed, and
it does not outlive a parent that was killed.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from doaiq_stats._core.errors import DoaiqError

_START = (
    "import sys; sys.path[:] = sys.argv[2:]; del sys.argv[2:]; "
    "from doaiq_stats._core.child import serve; serve(int(sys.argv.pop()))"
)
_ORPHAN_CHECK_SECONDS = 0.2


class ChildLostError(DoaiqError):
    """The child process ended before it answered."""


class ChildTimeoutError(ChildLostError):
    """The child process was killed because a call ran past its time limit."""


class Child:
    """One process, which serves one call at a time."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, str(os.getpid()), *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **environment},
            start_new_session=True,  # Ctrl-C is for the parent to handle
        )
        assert self._process.stdin
        assert self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout

    @property
    def pid(self) -> int:
        """The operating system's number for the process."""
        return self._process.pid

    @property
    def alive(self) -> bool:
        """Whether the process is still running."""
        return self._process.poll() is None

    def call(
        self, function: Callable[..., Any], *arguments: Any, timeout: float | None = None
    ) -> Any:
        """Return `function(*arguments)` as the child computes it, or raise what it raised.

        The function must be importable. After a time-out, a crash or an interrupt here, the child
        is closed.
        """
        request = pickle.dumps((function, arguments), pickle.HIGHEST_PROTOCOL)
        timer = None if timeout is None else threading.Timer(timeout, self.kill)
        started = time.monotonic()
        try:
            if timer:
                timer.start()
            self._requests.write(request)
            self._requests.flush()
            failed, answer = pickle.load(self._answers)
        except (EOFError, OSError, pickle.UnpicklingError):
            late = timeout is not None and time.monotonic() - started >= timeout
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)  # so that we report its own exit status, not our kill
            _kill_group(self.pid)  # what it started may have outlived it
            self.close()
            if late:
                raise ChildTimeoutError(f"it ran past the time limit of {timeout:g} s") from None
            raise ChildLostError(_ending(self._process.returncode)) from None
        except BaseException:
            self.close()  # the pending answer would be taken for the next call's
            raise
        finally:
            if timer:
                timer.cancel()
        if failed:
            raise answer
        return answer

    def kill(self) -> None:
        """End the process and whatever it started. Any thread may call this."""
        if self._process.returncode is None:
            _kill_group(self.pid)

    def close(self) -> None:
        """End the process and release its pipes."""
        self.kill()
        self._process.wait()
        for pipe in (self._requests, self._answers):
            with suppress(OSError):
                pipe.close()


def _ending(code: int) -> str:
    if code >= 0:
        return f"its process exited with status {code}"
    hint = ", perhaps for lack of memory" if -code == signal.SIGKILL else ""
    return f"its process was ended by signal {-code} ({signal.strsignal(-code)}){hint}"


def _kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def serve(parent: int) -> None:
    """The child's main loop."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What the called code reads or prints must not touch the two pipes.
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(2, 1)
    # A fork that held the pipe open, such as a data loader's, would hide our crash.
    os.register_at_fork(after_in_child=lambda: os.dup2(nowhere, answers.fileno()))
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            function, arguments = pickle.load(requests)
            try:
                answer = pickle.dumps((False, function(*arguments)), pickle.HIGHEST_PROTOCOL)
            except Exception as error:
                answer = pickle.dumps((True, error))
            sys.stdout.flush()
            answers.write(answer)
            answers.flush()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_ORPHAN_CHECK_SECONDS)
    _kill_group(os.getpid())
