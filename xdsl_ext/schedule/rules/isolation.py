"""The rules of the ops that try changes on an isolated part of the payload."""

from xdsl.ir import Operation
from xdsl.traits import IsolatedFromAbove

from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.scf import ScopeOp
from xdsl_ext.dialects.transform.isolation import AlternativesOp, AsScopeOp, Side
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.scopes import Site, check_members, end_of_interval, inline_scope, plan_scope
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure
from xdsl_ext.schedule.registry import Results, rule
from xdsl_ext.schedule.state import State


@rule(AlternativesOp)
def alternatives(op: AlternativesOp, state: State) -> Results:
    scopes = [state.root] if op.scope is None else state.ops(op.scope)
    for scope in scopes:
        if state.holds_schedule(scope):
            found = error(op, "scope must not contain the transforms being applied")
            raise DefiniteFailure(found.note(scope, "scope"))
        if not scope.has_trait(IsolatedFromAbove, value_if_unregistered=False):
            found = error(op, "only isolated-from-above ops can be alternative scopes")
            raise DefiniteFailure(found.note(scope, "scope"))
    found = error(op, "all alternatives failed")
    for number, region in enumerate(op.alternatives):
        try:
            with state.undo_log.transaction():
                return state.run(region, [scopes])
        except SilenceableFailure as failure:
            reason = failure.diagnostics[0]
            found = found.note(reason.location, f"alternative #{number} failed: {reason.message}")
    raise SilenceableFailure(found)


def _site(op: AsScopeOp, members: list[Operation], state: State) -> Site:
    if op.where is None or op.where_op is None:
        if site := end_of_interval(members):
            return site
        found = error(op, "payload ops must form an interval unless insertion point is specified")
        raise SilenceableFailure(found.note(op.what, "not an interval"))
    if len(anchors := state.ops(op.where_op)) != 1:
        found = error(op, "expects a single location for the scope")
        raise SilenceableFailure(found.note(op.where_op, "single location"))
    return Site(anchors[0], after=op.where.value.data == Side.after)


@rule(AsScopeOp)
def as_scope(op: AsScopeOp, state: State) -> Results:
    if not (members := state.ops(op.what)):
        raise SilenceableFailure(
            error(op, "expects at least one op to scope").note(op.what, "empty handle")
        )
    for member in filter(state.holds_schedule, members):
        found = error(op, "scope ops must not contain the transform being applied")
        raise DefiniteFailure(found.note(member, "scope"))
    check_members(members)
    plan = plan_scope(members, _site(op, members, state))
    scope, put_back = plan.apply(state.rewriter)
    with state.tracked([scope]) as (held,):
        try:
            with state.undo_log.transaction():
                yielded = state.run(op.body, [[scope]])
        except SilenceableFailure:
            put_back()
            state.rewriter.has_done_action = False
            raise
        mark_noalias(plan.noalias, state.rewriter)
        with state.tracked(*yielded) as results:
            for scope in held.entries:
                assert isinstance(scope, ScopeOp)
                for argument, value in zip(scope.body.block.args, scope.inputs, strict=True):
                    state.rewriter.follow(argument, value)
                inline_scope(scope, state.rewriter)
            return [result.entries for result in results]
