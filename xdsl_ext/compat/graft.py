"""Give one of xDSL's op classes a new definition.

The gap: xDSL's interpreter looks an op up by its exact class and its passes build
ops from their own classes, so a subclass registered in the dialect would leave two
kinds of `linalg.matmul` in one module, only one of which xDSL could run.
"""

from collections.abc import Callable
from typing import TypeVar, cast

from xdsl.ir import Operation

Op = TypeVar("Op", bound=Operation)


def graft(stock: type[Operation]) -> Callable[[type[Op]], type[Op]]:
    """Make `stock` inherit from the decorated class, and stand in for it.

    `stock` keeps its bases and the members that the decorated class does not define.
    """

    def decorate(definition: type[Op]) -> type[Op]:
        added = (base for base in definition.__mro__ if base not in stock.__mro__)
        for member in {name for base in added for name in vars(base)} & {*vars(stock)}:
            if member == "__init__" or not member.startswith("_"):
                delattr(stock, member)
        stock.__bases__ = (definition, *stock.__bases__)
        return cast(type[Op], stock)

    return decorate
