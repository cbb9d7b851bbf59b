"""Output files that are written whole or not at all."""

import errno
import os
import signal
import stat
import sys
import tempfile
import threading
from collections.abc import Generator, Iterable
from contextlib import contextmanager, suppress
from pathlib import Path

from xdsl.dialects.builtin import UNKNOWN_LOC

from xdsl_ext.diagnostics import DiagnosticError, error

_ENDING = [each for each in signal.Signals if each.name in ("SIGHUP", "SIGTERM")]


def refuse_overwriting_inputs(path: str | None, inputs: Iterable[str | None]) -> None:
    """Refuse an output that would replace one of these files. `-` is the standard input."""
    if path is None or not os.path.isfile(path):
        return
    for name in filter(None, inputs):
        with suppress(OSError):  # reading it will say why
            if os.path.samestat(os.stat(path), os.stat(0 if name == "-" else name)):
                raise _cannot_write(path, "it is an input of this command")


def refuse_unwritable(path: str) -> None:
    """For a command that would otherwise learn it after long work."""
    target = Path(path).resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise _cannot_write(path, os.strerror(errno.EISDIR if target.is_dir() else errno.ENOENT))
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise _cannot_write(path, os.strerror(errno.EACCES))


def write_file(path: str, data: bytes) -> None:
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(data)  # a pipe or a device
        else:
            _replace(Path(path).resolve(), data)
    except OSError as failure:
        raise _cannot_write(path, failure.strerror) from None


def _cannot_write(path: str, reason: str | None) -> DiagnosticError:
    return DiagnosticError(error(UNKNOWN_LOC, f"cannot write '{path}': {reason}"))


def _replace(target: Path, data: bytes) -> None:
    """Only its owner can read the temporary file until it is whole."""
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    with _signals_deferred():
        descriptor, name = tempfile.mkstemp(".tmp", ".xdsl-ext-", target.parent)
        temporary = Path(name)
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
            _give_permissions(temporary, target)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def _give_permissions(temporary: Path, target: Path) -> None:
    """Those of the file that it replaces, or else those of any new file."""
    if not target.exists():
        os.umask(mask := os.umask(0o077))
        return temporary.chmod(0o666 & ~mask)
    old = target.stat()
    if sys.platform != "win32":
        for user in (old.st_uid, -1):
            with suppress(PermissionError):
                os.chown(temporary, user, old.st_gid)
    is_same_group = temporary.stat().st_gid == old.st_gid
    temporary.chmod(stat.S_IMODE(old.st_mode) & ~(0 if is_same_group else stat.S_IRWXG))


@contextmanager
def _signals_deferred() -> Generator[None]:
    """A signal that would end the process does so after the `with` block."""
    caught: list[int] = []
    ending = _ENDING if threading.current_thread() is threading.main_thread() else ()
    handlers = {each: signal.signal(each, lambda n, _: caught.append(n)) for each in ending}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
        for number in caught:
            signal.raise_signal(number)
