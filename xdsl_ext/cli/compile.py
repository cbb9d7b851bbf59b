"""`xdsl-ext compile`: write code that a C program links."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from xdsl_ext.cli.arguments import load
from xdsl_ext.cli.output import refuse_overwriting_inputs, write_file
from xdsl_ext.cli.scheduling import add_schedule, with_schedule
from xdsl_ext.diagnostics import DiagnosticError, error
from xdsl_ext.driver.pipeline import apply_passes
from xdsl_ext.engines import check_native
from xdsl_ext.equivalence.functions import select
from xdsl_ext.native.ahead_of_time import FORMATS, compile_to

FAILURE = 1


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="xdsl-ext compile", description="Compile functions for MLIR's C interface."
    )
    parser.add_argument("file", help="an MLIR file, or - for the standard input")
    parser.add_argument("-o", "--output-file", metavar="OUT.{o,s,ll}", required=True)
    parser.add_argument(
        "--header",
        metavar="OUT.h",
        nargs="?",
        const="",
        help="write a header too (default: beside the output)",
    )
    parser.add_argument("--entry", metavar="NAME", help="the function (default: all public ones)")
    parser.add_argument("--cpu", metavar="NAME", help="such as x86-64-v3 (default: this processor)")
    parser.add_argument("--threads", metavar="N", type=int, help="default: the cores at run time")
    parser.add_argument("-p", "--passes", metavar="PIPELINE", default="", help="run these first")
    add_schedule(parser)
    parser.add_argument("--stand-ins", action="store_true", help="seed elided constants")
    parser.add_argument("--allow-unregistered-dialect", action="store_true")
    args = parser.parse_args(argv)
    output = Path(args.output_file)
    if output.suffix not in FORMATS:
        parser.error(f"the output must end in one of {', '.join(FORMATS)}")
    header = str(output.with_suffix(".h")) if args.header == "" else args.header
    if header and Path(header).resolve() == output.resolve():
        parser.error("the header and the output are the same file")
    for path in (args.output_file, header):
        refuse_overwriting_inputs(path, [args.file, args.schedule])
    check_native(args.threads)

    module = load(args.file, args)
    apply_passes(module, with_schedule(args.schedule, args.passes))
    if not (names := list(select(module, args.entry))):
        raise DiagnosticError(error(module, "the module has no public function"))
    cpu = None if args.cpu == "native" else args.cpu
    code, declarations = compile_to(output.suffix, module, names, cpu, args.threads, args.stand_ins)
    if header:
        write_file(header, declarations.encode())
    write_file(args.output_file, code)
    return 0
