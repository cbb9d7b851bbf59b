"""
Gap: xDSL has no undo. A clone is slow, and putting it back would orphan every reference that the
caller holds into the IR, so this saves and restores the fields of the IR's own objects.
"""

from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

from xdsl.ir import Operation


class Snapshot:
    """The attributes and contents of an op that is isolated from above."""

    def __init__(self, root: Operation) -> None:
        self._root = root
        self._regions = root.regions
        self._saved: list[tuple[dict[str, Any], dict[str, Any]]] = []
        self._save(root.attributes, root.properties)
        for op in root.walk():
            if op is not root:
                uses = (*op._operand_uses, *op.successor_uses)  # pyright: ignore[reportPrivateUsage]
                self._save(op.attributes, op.properties, *map(vars, (op, *op.results, *uses)))
            for region in op.regions:
                self._save(vars(region))
                for block in region.blocks:
                    self._save(vars(block), *map(vars, block.args))

    def _save(self, *tables: dict[str, Any]) -> None:
        self._saved += [(table, table.copy()) for table in tables]

    def restore(self) -> None:
        """Undo every change since the snapshot. Ops that were erased come back as themselves."""
        self._root.regions = self._regions
        for table, contents in self._saved:
            table.clear()
            table.update(contents)


@contextmanager
def restoring(root: Operation) -> Generator[None]:
    """Undo the `with` block's changes to `root` if it raises."""
    snapshot = Snapshot(root)
    try:
        yield
    except BaseException:
        snapshot.restore()
        raise
