"""Output files that are written whole or not at all."""

import os
import shutil
from pathlib import Path

from xdsl.dialects.builtin import UNKNOWN_LOC

from xdsl_ext.diagnostics import DiagnosticError, error


def write_file(path: str, data: bytes) -> None:
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(data)  # a pipe or a device
        else:
            _replace(Path(path).resolve(), data)
    except OSError as failure:
        message = f"cannot write '{path}': {failure.strerror}"
        raise DiagnosticError(error(UNKNOWN_LOC, message)) from None


def _replace(target: Path, data: bytes) -> None:
    draft = target.with_name(f".xdsl-ext-{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
