"""`xdsl-ext run`: call a function and show its outputs."""

import re
from argparse import Namespace
from io import BytesIO

import numpy as np

from xdsl_ext.calling.arrays import Array, spell_shape
from xdsl_ext.calling.constants import number_elided
from xdsl_ext.cli.arguments import (
    choose_entry,
    given_inputs,
    input_files,
    load,
    loader,
)
from xdsl_ext.cli.output import refuse_overwriting_inputs, write_file
from xdsl_ext.cli.progress import progress
from xdsl_ext.cli.scheduling import with_schedule
from xdsl_ext.driver.pipeline import apply_passes
from xdsl_ext.equivalence.comparison import is_float
from xdsl_ext.equivalence.inputs import Inputs
from xdsl_ext.equivalence.observation import Outputs, outputs_of

_SHOWN_WHOLE = 64
"""The largest number of elements that is printed in full."""


def main(args: Namespace) -> int:
    refuse_overwriting_inputs(args.output_file, [*input_files(args), args.schedule])
    module = load(args.file, args)
    number_elided(module)
    entry = choose_entry(module, args.entry)
    name = entry.op.sym_name.data
    # Sizes are chosen on the program as written, so a pipeline does not change the inputs.
    arguments = Inputs(given_inputs(args, module), args.sizes, args.seed).arguments(entry.op)
    if passes := with_schedule(args.schedule, args.passes):
        apply_passes(module, passes)
    with progress() as show:
        function = loader(args, poll=lambda: show(f"running @{name}"))(module, name)
        outputs = outputs_of(function, arguments)
    for label, output in outputs.items():
        print(f"{label}: {_summary(output)}")
    if args.output_file:
        write_file(args.output_file, _archive(outputs))
    return 0


def _summary(array: Array) -> str:
    if not array.ndim:
        return f"{array[()]!s} ({array.dtype})"
    heading = f"{spell_shape(array.shape)} {array.dtype}"
    if array.size <= _SHOWN_WHOLE:
        return f"{heading}\n{_portable(array)}"
    numbers = _portable(array)[array == array]
    parts = [f"{array.size - numbers.size:,} NaN"] if numbers.size < array.size else []
    if numbers.size:
        with np.errstate(all="ignore"):
            mean = numbers.mean(dtype=np.float64)
        parts[:0] = f"min {numbers.min()!s}", f"max {numbers.max()!s}", f"mean {mean:.6g}"
    return ", ".join([heading, *parts])


def _portable(array: Array) -> Array:
    """The floats that NumPy itself lacks, such as bf16, widen exactly to f32."""
    native = not is_float(array) or np.issubdtype(array.dtype, np.floating)
    return array if native else array.astype(np.float32)


def _archive(outputs: Outputs) -> bytes:
    """An .npz file with the keys `result_0`, `argument_1` and `global_name`."""
    archive = BytesIO()
    arrays = {re.sub(" @?", "_", label, count=1): _portable(a) for label, a in outputs.items()}
    np.savez(archive, allow_pickle=False, **arrays)
    return archive.getvalue()
