"""The rules of the ops that find payload ops with PDL patterns."""

from xdsl.dialects import pdl

from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.transform.pdl import PDLMatchOp, WithPDLPatternsOp
from xdsl_ext.schedule.failures import DefiniteFailure
from xdsl_ext.schedule.registry import Results, rule
from xdsl_ext.schedule.state import State


@rule(WithPDLPatternsOp)
def with_pdl_patterns(op: WithPDLPatternsOp, state: State) -> Results:
    with state.entered(op.body, state.arguments_of(op)) as children:
        for child in children:
            if not isinstance(child, pdl.PatternOp):
                state.apply(child)


@rule(PDLMatchOp)
def pdl_match(op: PDLMatchOp, state: State) -> Results:
    # Imported here, since it loads all of xDSL's interpreters.
    from xdsl_ext.schedule.pdl_matcher import compile_pattern

    holders = (r for r in reversed(state.running) if isinstance(r.parent, WithPDLPatternsOp))
    for pattern in (child for region in holders for child in region.ops):
        if (
            isinstance(pattern, pdl.PatternOp)
            and pattern.sym_name == op.pattern_name.root_reference
        ):
            matches = compile_pattern(pattern)
            roots = state.ops(op.root)
            return [
                [
                    found
                    for root in roots
                    for found in root.walk(region_first=True)
                    if matches(found)
                ]
            ]
    raise DefiniteFailure(error(op, f"could not find pattern '{op.pattern_name}'"))
