"""`xdsl-ext compile`: write code that a C program links."""

from argparse import Namespace
from pathlib import Path

from xdsl_ext.cli.arguments import load
from xdsl_ext.cli.output import refuse_overwriting_inputs, write_file
from xdsl_ext.cli.scheduling import with_schedule
from xdsl_ext.diagnostics import DiagnosticError, error
from xdsl_ext.driver.pipeline import apply_passes
from xdsl_ext.engines import check_native
from xdsl_ext.equivalence.functions import select
from xdsl_ext.native.ahead_of_time import compile_to


def main(args: Namespace) -> int:
    suffix, header = Path(args.output_file).suffix, args.header
    for path in (args.output_file, header):
        refuse_overwriting_inputs(path, [args.file, args.schedule])
    check_native(args.threads)

    module = load(args.file, args)
    apply_passes(module, with_schedule(args.schedule, args.passes))
    if not (names := list(select(module, args.entry))):
        raise DiagnosticError(error(module, "the module has no public function"))
    cpu = None if args.cpu == "native" else args.cpu
    code, declarations = compile_to(suffix, module, names, cpu, args.threads, args.stand_ins)
    if header:
        write_file(header, declarations.encode())
    write_file(args.output_file, code)
    return 0
