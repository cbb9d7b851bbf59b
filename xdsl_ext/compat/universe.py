"""
Gap: xDSL rejects a plugin that registers a name which xDSL has, such as `scf`.

It loads every entry point before it reads any, so a plugin can replace the stock entries instead.
"""

from typing import Any

from xdsl.universe import XDSL_UNIVERSE, Universe


def override_stock(ours: Universe) -> Universe:
    """Move the entries that clash into xDSL's own universe, and return what is left."""
    tables: list[tuple[dict[str, Any], dict[str, Any]]] = [
        (XDSL_UNIVERSE.all_dialects, ours.all_dialects),
        (XDSL_UNIVERSE.all_passes, ours.all_passes),
        (XDSL_UNIVERSE.all_frontends, ours.all_frontends),
    ]
    for stock, table in tables:
        for name in stock.keys() & table.keys():
            stock[name] = table.pop(name)
    return ours
