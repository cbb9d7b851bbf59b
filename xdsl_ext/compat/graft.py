"""Gap: xDSL's linalg ops lack a common base that knows MLIR 22's syntax and rules.

Its interpreter and passes go by exact class, so its classes stay the ones in use. Where `amend`
copies members into such a class, `graft` gives it a new base, which `isinstance` and `super` see.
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
