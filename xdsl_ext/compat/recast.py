"""Gap: Python code goes on building xDSL's own op classes where a dialect of ours replaces them."""

from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager

from xdsl.ir import Operation


@contextmanager
def recast(
    ops: Iterable[Operation], classes: Mapping[str, type[Operation]]
) -> Generator[list[Operation]]:
    """For a while, give each op the class of its name. Yields those that had another."""
    others = (op for op in ops if not isinstance(op, classes.get(op.name, Operation)))
    before = {op: (type(op), op.properties) for op in others}
    try:
        for op in before:
            op.__class__, op.properties = classes[op.name], dict(op.properties)
            op.__post_init__()  # Adds the properties that have a default.
        yield list(before)
    finally:
        for op, (own_class, properties) in before.items():
            op.__class__, op.properties = own_class, properties
