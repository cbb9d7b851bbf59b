"""What a plan consists of: buffers, views of them, and the steps that make and fill these."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from xdsl.ir import Attribute, Block, Operation, Region

from xdsl_ext.analysis.slices import Box
from xdsl_ext.dialects.mixed import Mixed, Slice
from xdsl_ext.rewrites.bufferization.layouts import BufferType
from xdsl_ext.rewrites.bufferization.subsets import Subset

if TYPE_CHECKING:
    from xdsl_ext.rewrites.bufferization.emitter import Emitter


@dataclass(eq=False)
class Buffer:
    """Memory that tensors are assigned to. Two buffers overlap only as `borrows` says."""

    writable_in: Region | None = None
    """The ops that run at most once for each run of this region may write it. None if none may."""
    owner: Region | None = None
    """The region that must free it or hand it over. None if that is not the function's to do."""
    borrows: frozenset[Buffer] = frozenset()
    """The buffers of which it may be any part, as the result of a conditional may."""
    private: Sequence[Subset] | None = None
    """If threads share it, the parts that are the running iteration's own."""
    placeholder_for: Operation | None = None
    """The op that made it only to give a shape to tensors without contents. It is seldom needed."""
    splat: Attribute | None = None
    """The number that each of its elements is known to hold."""
    is_constant: bool = False
    """Whether it lasts, unchanged, for as long as the function runs."""
    is_written: bool = False
    is_handed_over: bool = False

    @property
    def memory(self) -> frozenset[Buffer]:
        return self.borrows | {self}


@dataclass(eq=False)
class View:
    """A future memref value."""

    buffer: Buffer
    subset: Subset
    type: BufferType
    """It is what the plan relies on. The memref may turn out to be dense where this is not."""
    block: Block
    """Where it is defined."""
    slices: dict[tuple[Box, Sequence[int]], View] = field(default_factory=dict[Any, Any])
    """Its subviews so far, by box and static shape."""

    @property
    def is_allocation(self) -> bool:
        """Whether it is all of a buffer that the function has to free."""
        return self.buffer.owner is not None and self.subset.is_whole

    def is_same(self, other: View) -> bool:
        """Whether each element of one is the element of the other at the same indices."""
        return self.buffer is other.buffer and self.subset == other.subset


Sizes: TypeAlias = "Callable[[Emitter], Sequence[Mixed]]"


@dataclass(frozen=True)
class Allocate:
    view: View
    sizes: Sizes | View
    """How to compute the sizes, or a view that has them."""
    hoist_before: Operation | None = None
    """Where it is allocated instead, once for many uses, unless it is handed over."""
    bounds: Sequence[int] | None = None
    """The static shape to allocate, of which the view is the leading corner."""


@dataclass(frozen=True)
class Subview:
    view: View
    source: View
    part: Slice
    is_in_bounds: bool
    """If so it cannot fail, and is left out unless it is used."""


@dataclass(frozen=True)
class Cast:
    view: View
    source: View


@dataclass(frozen=True)
class Copy:
    source: View
    dest: View
    has_contents: bool = True
    """If not, all that is left of the copy is its check that the shapes agree."""


@dataclass(frozen=True)
class Advance:
    """Move an op that computes an index up, since the steps that follow need it."""

    op: Operation
    before: Operation


Step: TypeAlias = Allocate | Subview | Cast | Copy | Advance
Steps: TypeAlias = list[tuple[Step, Operation]]
"""Each with the op whose location it takes."""
