"""The `transform-interpreter` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.driver.pipeline import Pass
from xdsl_ext.schedule.entry import run_schedule
from xdsl_ext.schedule.library import read_module


@dataclass(frozen=True)
class TransformInterpreter(Pass):
    """Run a schedule written in the transform dialect on the module."""

    name = "transform-interpreter"

    entry_point: str = "__transform_main"
    debug_payload_root_tag: str = ""
    debug_bind_trailing_args: tuple[str, ...] = ()
    transform_library_paths: tuple[str, ...] = ()
    schedule: str = ""
    """A file that has the entry point, in place of the module itself."""

    def run(self, ctx: Context, module: ModuleOp) -> None:
        run_schedule(
            ctx,
            module,
            read_module(ctx, self.schedule) if self.schedule else module,
            entry_point=self.entry_point,
            root_tag=self.debug_payload_root_tag,
            bindings=self.debug_bind_trailing_args,
            library_paths=self.transform_library_paths,
        )
