"""The dialects and passes of xDSL and of every installed plugin."""

from collections.abc import Iterable
from functools import cache

from xdsl.context import Context
from xdsl.ir import Dialect, TypeAttribute
from xdsl.universe import Universe

from xdsl_ext.dialects import NAMES

installed = cache(Universe.get_multiverse)


def new_context(allow_unregistered: bool = False, dialects: Iterable[Dialect] = ()) -> Context:
    """Each of `dialects` replaces an installed one of its name. To one of ours it only adds."""
    ctx, loaders = Context(allow_unregistered), dict(installed().all_dialects)
    given = {dialect.name: dialect for dialect in dialects}
    for name, dialect in given.items():
        if name in NAMES:
            dialect = _joined(dialect, loaders[name]())
        loaders[name] = lambda dialect=dialect: dialect
    for name, load in loaders.items():
        ctx.register_dialect(name, load)
    for name in given:
        ctx.load_registered_dialect(name)
    return ctx


def _joined(given: Dialect, ours: Dialect) -> Dialect:
    ops = {op.name: op for op in (*given.operations, *ours.operations)}
    attributes = {
        (kind.name, issubclass(kind, TypeAttribute)): kind
        for kind in (*given.attributes, *ours.attributes)
    }
    return Dialect(ours.name, [*ops.values()], [*attributes.values()])
