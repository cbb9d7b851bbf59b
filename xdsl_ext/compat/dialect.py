"""Gap: an xDSL dialect cannot be extended, and does not show its interfaces."""

from collections.abc import Iterable

from xdsl.ir import Attribute, Dialect, Operation, TypeAttribute


def extend(
    stock: Dialect, ops: Iterable[type[Operation]] = (), attrs: Iterable[type[Attribute]] = ()
) -> Dialect:
    """A copy of `stock` with these definitions added. Each replaces one of the same name."""
    all_ops = {op.name: op for op in (*stock.operations, *ops)}
    all_attrs = {(a.name, issubclass(a, TypeAttribute)): a for a in (*stock.attributes, *attrs)}
    interfaces = stock._interfaces  # pyright: ignore[reportPrivateUsage]
    return Dialect(stock.name, list(all_ops.values()), list(all_attrs.values()), interfaces)
