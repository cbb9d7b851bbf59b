"""A folder of entries that only its owner can have written, since they hold code to run."""

import os
import re
import secrets
import stat
from collections.abc import Generator
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path

from xdsl.dialects.builtin import UNKNOWN_LOC

from xdsl_ext.diagnostics import emit, warning

MAX_BYTES = 1 << 30
"""Past this, the entries that have lain unused longest go."""

_OURS = re.compile(r"[0-9a-f]{64}\.(jit|draft)")
_DIGEST_BYTES = sha256().digest_size


class Cache:
    """An entry is a digest of its key and its data, and then the data.

    The folder is opened and then checked, so that nobody can put another in its place. If it
    cannot be used, nothing is found, and `put` warns.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str) -> bytes | None:
        with suppress(OSError), self._opened() as folder:
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            with open(os.open(f"{key}.jit", flags, dir_fd=folder), "rb") as file:
                status = os.fstat(file.fileno())
                if _is_private(status) and stat.S_ISREG(status.st_mode):
                    digest, data = file.read(_DIGEST_BYTES), file.read()
                    if digest == _digest(key, data):
                        with suppress(OSError):  # as on a read-only disk
                            os.utime(file.fileno())
                        return data
        return None

    def put(self, key: str, data: bytes) -> None:
        """Of two writers at once, the later one's entry stays."""
        if len(data) > MAX_BYTES // 2:
            return
        draft = f"{secrets.token_hex(32)}.draft"
        try:
            with self._opened() as folder:
                try:
                    with open(
                        draft, "xb", opener=partial(os.open, mode=0o600, dir_fd=folder)
                    ) as file:
                        file.writelines([_digest(key, data), data])
                    os.replace(draft, f"{key}.jit", src_dir_fd=folder, dst_dir_fd=folder)
                finally:
                    with suppress(FileNotFoundError):
                        os.unlink(draft, dir_fd=folder)
                _trim(folder)
        except OSError as failure:
            reason = failure.strerror or failure
            emit(warning(UNKNOWN_LOC, f"cannot keep compiled code in '{self._folder}': {reason}"))

    @contextmanager
    def _opened(self) -> Generator[int]:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        folder = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            if not _is_private(os.fstat(folder)):
                raise PermissionError("other users may write there")
            yield folder
        finally:
            os.close(folder)


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _digest(key: str, data: bytes) -> bytes:
    digest = sha256(key.encode())
    digest.update(data)
    return digest.digest()


def _trim(folder: int) -> None:
    """Other processes may be adding and removing entries meanwhile."""
    entries: list[tuple[float, int, str]] = []
    for name in filter(_OURS.fullmatch, os.listdir(folder)):
        with suppress(FileNotFoundError):
            status = os.lstat(name, dir_fd=folder)
            entries.append((status.st_mtime, status.st_size, name))
    total = 0
    for _, size, name in sorted(entries, reverse=True):
        if (total := total + size) > MAX_BYTES:
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=folder)
