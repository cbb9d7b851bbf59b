"""`xdsl-ext opt`: `xdsl-opt` with MLIR's manners."""

import argparse
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from io import BytesIO
from pathlib import Path

from xdsl.dialects.builtin import UNKNOWN_LOC, ModuleOp
from xdsl.utils.arg_spec import parse_spec
from xdsl.utils.exceptions import ArgSpecParseError, ShrinkException
from xdsl.xdsl_opt_main import xDSLOptMain

from xdsl_ext.analysis.verification import verify
from xdsl_ext.cli.expectations import mismatches
from xdsl_ext.cli.options import add_schedule
from xdsl_ext.cli.output import refuse_overwriting_inputs, write_file
from xdsl_ext.cli.scheduling import with_schedule
from xdsl_ext.compat.resources import external_resources
from xdsl_ext.diagnostics import Diagnostic, DiagnosticError, Severity, emit, error, handled_by
from xdsl_ext.driver.pipeline import apply_pass, available_passes, collector_paused
from xdsl_ext.driver.reading import SyntaxFailure, parse_unverified, read_text

_VIEWS = {
    "--loops": "Print loops, allocations and a line for each op, in place of IR",
    "--print-ir-after-step": "Print the payload on stderr after each step that changes it",
    "--diff": "As --print-ir-after-step, but only what each step changes",
}


def main(args: argparse.Namespace) -> int:
    try:
        opt = Opt("Run passes on a file and print the result.", args.argv)
    except ArgSpecParseError as failure:  # of --target or --frontend
        raise DiagnosticError(error(UNKNOWN_LOC, str(failure).rstrip())) from None
    try:
        opt.run()
    except ShrinkException:
        return 0 if opt.args.shrink else 1
    return int(opt.failed or opt.args.shrink)


class Opt(xDSLOptMain):
    """Reports errors by line, goes on to the next chunk after one, and writes only on success."""

    failed = False

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        super().register_all_arguments(arg_parser)
        arg_parser.prog = "xdsl-ext opt"
        add_schedule(arg_parser)
        for flag, help in _VIEWS.items():
            arg_parser.add_argument(flag, action="store_true", help=help)
        flags = arg_parser._option_string_actions  # pyright: ignore[reportPrivateUsage]
        flags[
            "--verify-diagnostics"
        ].help = "Check the diagnostics against comments like `// expected-error @below {{text}}`"

    def register_all_passes(self) -> None:
        self.available_passes.update(available_passes())

    def setup_pipeline(self) -> None:
        passes = with_schedule(self.args.schedule, self.args.passes)
        super().setup_pipeline()
        self.pipeline = replace(self.pipeline, passes=tuple(passes))
        # The stock callback keeps its timing and printing; verifying moves here, to be located.
        self.verifying = not self.args.disable_verify
        self.args.disable_verify = True

    def get_input_name(self) -> str:
        return "<stdin>" if self.args.input_file in (None, "-") else self.args.input_file

    def run(self) -> None:
        refuse_overwriting_inputs(self.args.output_file, [self.args.schedule])
        text = read_text(self.args.input_file or "-")
        process = self._process_expecting if self.args.verify_diagnostics else self._process
        outputs = map(process, _chunks(text) if self.args.split_input_file else [text])
        output = "// -----\n".join(outputs)
        if self.args.output_file in (None, "-"):
            sys.stdout.write(output)
        elif not self.failed:
            write_file(self.args.output_file, output.encode())

    def _process(self, text: str) -> str:
        with handled_by(self._report):
            return self._transform(text)

    def _process_expecting(self, text: str) -> str:
        produced: list[Diagnostic] = []
        with handled_by(produced.append):
            output = self._transform(text)
        for mismatch in mismatches(text, self.get_input_name(), produced):
            self._report(mismatch)
        return output

    def _report(self, diagnostic: Diagnostic) -> None:
        self.failed |= diagnostic.severity is Severity.ERROR
        print(diagnostic, file=sys.stderr)

    def _transform(self, text: str) -> str:
        try:
            with collector_paused():
                module = self._parse(text)
                self.apply_passes(module)
            if self.args.loops:
                return _loop_view(module)
            is_mlir = parse_spec(self.args.target).name == "mlir"
            return self.output_resulting_program(module) + external_resources(module) * is_mlir
        except DiagnosticError as failure:
            if self.args.parsing_diagnostics and isinstance(failure, SyntaxFailure):
                return f"{failure}\n"
            emit(failure.diagnostic)
            return ""

    def _parse(self, text: str) -> ModuleOp:
        name = self.get_input_name()
        frontend = (
            parse_spec(self.args.frontend).name if self.args.frontend else Path(name).suffix[1:]
        )
        if frontend == "mlir" or frontend not in self.available_frontends:
            return parse_unverified(self.ctx, text, name, not self.args.no_implicit_module)
        return self.parse_chunk(BytesIO(text.encode()), frontend) or ModuleOp([])

    def apply_passes(self, prog: ModuleOp) -> None:
        if self.verifying:
            verify(prog)
        passes, between = self.pipeline.passes, self.pipeline.callback
        assert between is not None
        for previous, step in zip((None, *passes), (*passes, None)):
            between(previous, prog, step)
            if step is not None:
                with self._tracing(prog, step.name):
                    if self.verifying:
                        apply_pass(step, self.ctx, prog)
                    else:
                        step.apply(self.ctx, prog)

    def _tracing(self, module: ModuleOp, pass_name: str) -> AbstractContextManager[None]:
        if not (self.args.print_ir_after_step or self.args.diff):
            return nullcontext()
        from xdsl_ext.cli.tracing import payload_text, tracing

        spell = _loop_view if self.args.loops else payload_text
        return tracing(module, pass_name, spell, self.args.diff)


def _loop_view(module: ModuleOp) -> str:
    from xdsl_ext.viewing.loops import loop_view

    return loop_view(module)


def _chunks(text: str) -> Iterator[str]:
    """The pieces between `// -----` lines, each padded so that it keeps its line numbers."""
    lines_before = 0
    for chunk in re.split(r"// -----[ \t\r]*$", text, flags=re.MULTILINE):
        yield "\n" * lines_before + chunk
        lines_before += chunk.count("\n")
