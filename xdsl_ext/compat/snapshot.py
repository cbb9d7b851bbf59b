"""Undo, which xDSL does not have.

A clone is slow, and putting it back would orphan every reference that the caller holds into the IR.
No public method brings back an erased block argument, or the order of a value's uses. So this saves
and restores the `vars` of the IR's own objects, whatever their fields are.
"""

from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

from xdsl.ir import Block, Operation, SSAValue


class Snapshot:
    """The attributes and contents of an op that is isolated from above."""

    def __init__(self, root: Operation) -> None:
        self._root = root
        self._contents = root.regions, root.attributes, root.properties
        self._saved: list[tuple[dict[str, Any], dict[str, Any]]] = []
        self._save(root.attributes, root.properties)
        for op in root.walk():
            if op is not root:
                self._save(op.attributes, op.properties, vars(op))
                self._save_used(*op.results)
            for region in op.regions:
                self._save(vars(region))
                for block in region.blocks:
                    self._save_used(block, *block.args)

    def _save_used(self, *used: SSAValue | Block) -> None:
        for each in used:
            self._save(vars(each), *map(vars, each.uses))

    def _save(self, *tables: dict[str, Any]) -> None:
        self._saved += [(table, table.copy()) for table in tables]

    def restore(self) -> None:
        """Undo every change since the snapshot. Ops that were erased come back as themselves."""
        self._root.regions, self._root.attributes, self._root.properties = self._contents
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
