"""What a user can choose about bufferisation."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    function_boundaries: bool = False
    """Whether functions take and return memrefs. If not, tensors are converted at each boundary."""
    allow_unknown_ops: bool = False
    """Whether an op without a rule keeps its tensors, converted likewise, or is refused."""
    copy_before_write: bool = False
    alignment: int = 64
    """Of each allocation and constant, in bytes. 0 leaves it to the allocator."""
    linalg_copy: bool = False
    """Whether `linalg.copy` takes the place of `memref.copy`."""
