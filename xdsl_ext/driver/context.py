"""The dialects and passes of xDSL and of every installed plugin."""

from functools import cache

from xdsl.context import Context
from xdsl.universe import Universe

installed = cache(Universe.get_multiverse)


def new_context(allow_unregistered: bool = False) -> Context:
    ctx = Context(allow_unregistered)
    for name, load in installed().all_dialects.items():
        ctx.register_dialect(name, load)
    return ctx
