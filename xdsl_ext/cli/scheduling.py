"""`--schedule FILE`, which every command takes."""

from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xdsl_ext.cli.options import is_python
from xdsl_ext.driver.pipeline import Pass, parse_passes


@dataclass(frozen=True)
class PythonSchedule(Pass):
    """It is not registered, so that no IR can name a Python file to run."""

    name = "schedule"

    path: str

    def run(self, ctx: Context, module: ModuleOp) -> None:
        from xdsl_ext.schedule.eager import apply_schedule, read_writer

        apply_schedule(module, read_writer(self.path))


def with_schedule(path: str | None, pipeline: str | None) -> list[ModulePass]:
    """The schedule runs first, unless the pipeline has a `transform-interpreter` to run it."""
    passes = list(parse_passes(pipeline or ""))
    if path is None:
        return passes
    from xdsl_ext.passes.transform_interpreter import TransformInterpreter

    def running(step: TransformInterpreter) -> ModulePass:
        return PythonSchedule(path) if is_python(path) else replace(step, schedule=path)

    for position, step in enumerate(passes):
        if isinstance(step, TransformInterpreter) and not step.schedule:
            passes[position] = running(step)
            return passes
    return [running(TransformInterpreter()), *passes]


def own_schedule(module: ModuleOp) -> ModulePass | None:
    """What runs the schedule that a file holds, if it holds one."""
    from xdsl_ext.passes.transform_interpreter import TransformInterpreter
    from xdsl_ext.schedule.library import sequences_in

    interpreter = TransformInterpreter()
    names = (op.sym_name.data for op in sequences_in(module))
    return interpreter if interpreter.entry_point in names else None
