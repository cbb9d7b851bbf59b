"""The values of `--input`. NumPy is imported only to read a file."""

import json
import re
from argparse import ArgumentTypeError
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple


class Input(NamedTuple):
    """One value of `--input`."""

    values: Sequence[Any]
    """For the next arguments: an array, a number, nested lists, a shape as a tuple, or None."""
    path: str | None = None
    names: Sequence[str] = ()
    """Those of the arrays in a `.npz` file."""


def read_input(text: str) -> Input:
    if text.lower().endswith((".npy", ".npz")):
        return _read_file(text)
    if text == "_":
        return Input([None])
    if shape := re.fullmatch(r"(\d+(?:x\d+)*)x[a-z]+\d*|(\d+(?:x\d+)+)", text):
        return Input([tuple(map(int, (shape[1] or shape[2]).split("x")))])
    for read in (int, float, _read_literal):
        with suppress(ValueError, RecursionError):
            return Input([read(text)])
    raise ArgumentTypeError(f"'{text}' is not a .npy file, a number, a list, a shape or a .npz")


def _read_file(path: str) -> Input:
    import zipfile
    import zlib

    import numpy as np

    try:
        if path.lower().endswith(".npy"):
            return Input([np.asarray(np.lib.format.open_memmap(path, mode="r"))], path)
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays: dict[str, Any] = dict(archive)
        for name in (name for name in arrays if not isinstance(arrays[name], np.ndarray)):
            raise ValueError(f"'{name}' is not an array")
        return Input([*arrays.values()], path, [*arrays])
    except (OSError, EOFError, MemoryError, ValueError, zipfile.BadZipFile, zlib.error) as failure:
        reason = getattr(failure, "strerror", None) or failure
        raise ArgumentTypeError(f"cannot read '{path}': {reason}") from None


def _read_literal(text: str) -> Any:
    literal = json.loads(text.replace("nan", "NaN").replace("inf", "Infinity"))
    _shape(literal)
    return literal


def _shape(literal: Any) -> tuple[int, ...]:
    if isinstance(literal, int | float):
        return ()
    if not isinstance(literal, list) or len(shapes := set(map(_shape, literal))) > 1:
        raise ValueError("not an array of numbers")
    return len(literal), *next(iter(shapes), ())
