"""`--schedule FILE`, which every command takes."""

from dataclasses import replace

from xdsl.passes import ModulePass

from xdsl_ext.driver.pipeline import parse_passes


def with_schedule(path: str | None, pipeline: str | None) -> list[ModulePass]:
    """The schedule runs first, unless the pipeline has a `transform-interpreter` to run it."""
    passes = list(parse_passes(pipeline or ""))
    if path is None:
        return passes
    from xdsl_ext.passes.transform_interpreter import TransformInterpreter

    for position, step in enumerate(passes):
        if isinstance(step, TransformInterpreter) and not step.schedule:
            passes[position] = replace(step, schedule=path)
            return passes
    return [TransformInterpreter(schedule=path), *passes]
