"""A process for the candidates, so that one that hangs or crashes ends only itself."""

import os
import subprocess
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from threading import Thread
from time import monotonic
from typing import Any, Concatenate, ParamSpec, TypeVar

from xdsl_ext.diagnostics import DiagnosticError
from xdsl_ext.tuning.candidates import Candidates, Job

_P = ParamSpec("_P")
_R = TypeVar("_R")

_POLL_SECONDS = 0.1


class Failure(Exception):
    """A call has failed. Its text is a whole message."""


class OutOfTime(Failure):
    pass


class Worker:
    """Calls the methods of a `Candidates` there, which may ask for choices here."""

    def __init__(self, job: Job, waiting: Callable[[], None]) -> None:
        """`waiting` is called about ten times a second."""
        self._job, self._waiting = job, waiting
        self.choose: Callable[[str, int], int] = lambda name, count: 0
        self.deadline = float("inf")
        """By `monotonic`. A call that lasts longer ends the process."""
        self._connection, theirs = Pipe()
        # In a session of its own it gets no Ctrl-C.
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._is_new = True

    @property
    def is_alive(self) -> bool:
        return not self._connection.closed

    def call(
        self, method: Callable[Concatenate[Candidates, _P], _R], *args: _P.args, **_: _P.kwargs
    ) -> _R:
        try:
            self._connection.send((self._job if self._is_new else None, method, args))
            self._is_new = False
            while (reply := self._receive())[0] == "choose":
                self._connection.send(self.choose(*reply[1]))
        except (EOFError, ConnectionError):
            self.close()
            raise Failure(f"error: it ended the process (status {self._process.wait()})") from None
        if reply[0] == "failure":
            raise Failure(reply[1])
        return reply[1]

    def _receive(self) -> tuple[str, Any]:
        while monotonic() < self.deadline:
            self._waiting()
            if self._connection.poll(_POLL_SECONDS):
                return self._connection.recv()
        self.close()
        raise OutOfTime("error: it ran past the time limit")

    def close(self) -> None:
        self._connection.close()
        self._process.kill()
        self._process.communicate()


def _serve(connection: Connection) -> None:
    def choose(*question: object) -> int:
        connection.send(("choose", question))
        return connection.recv()

    candidates: Candidates | None = None
    while True:
        job, method, arguments = connection.recv()
        try:
            candidates = candidates or Candidates(job, choose)
            reply = "result", method(candidates, *arguments)
        except DiagnosticError as failure:
            reply = "failure", str(failure)
        except Exception as crash:
            reply = "failure", f"error: internal error: {crash!r}"
        connection.send(reply)


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    Thread(target=_end_with_parent, daemon=True).start()
    try:
        _serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        os._exit(0)
