"""Running one program on both engines."""

import numpy as np

from xdsl_ext import DiagnosticError, function, parse


def native(text, **options):
    return function(parse(text), "f", engine="native", **options)


def both(text, **options):
    module = parse(text)
    return [function(module, "f", engine=engine, **options) for engine in ("numpy", "native")]


def outcome(f, *arguments):
    """The results and then the array arguments after the call, or where and in what op it fails."""
    arguments = [a.copy() if isinstance(a, np.ndarray) else a for a in arguments]
    try:
        results = f(*arguments)
    except DiagnosticError as failure:
        return failure.diagnostic.location.line.data, failure.diagnostic.message.split(" op ")[0]
    results = results if isinstance(results, tuple) else () if results is None else (results,)
    return [*map(np.array, results), *(a for a in arguments if isinstance(a, np.ndarray))]


def assert_same_bits(want, got, label=""):
    """But for those of a NaN."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape), label
    bits = f"u{want.itemsize}"
    same = (want.view(bits) == got.view(bits)) | ((want != want) & (got != got))
    assert same.all(), (
        f"{label}: at {np.argwhere(~same)[:3].tolist()}, {got[~same][:3]} for {want[~same][:3]}"
    )


def assert_agree(functions, *arguments):
    want, got = (outcome(f, *arguments) for f in functions)
    if isinstance(want, tuple) or isinstance(got, tuple):
        assert got == want
    else:
        for n, pair in enumerate(zip(want, got, strict=True)):
            assert_same_bits(*pair, f"output {n}")
    return want
