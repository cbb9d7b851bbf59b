"""The elements that a loop nest takes from an array, moved as one vector.

A subscript `j + c` makes a dimension of a transfer. The loops that no such subscript accounts for,
such as the window of a convolution, are unrolled into one transfer for each of their iterations.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

from xdsl.ir import SSAValue

from xdsl_ext.analysis.indices import Index
from xdsl_ext.analysis.masks import gated
from xdsl_ext.dialects.vector.elements import Scalable, vector_type
from xdsl_ext.rewrites.vectorization.domain import Domain
from xdsl_ext.rewrites.vectors import Lanes, TransferAccess, VectorBuilder, element_of, positions


@dataclass(frozen=True)
class Access:
    """The element `array[subscripts]`, at each point of a domain."""

    array: SSAValue
    subscripts: Sequence[Index]
    domain: Domain

    @cached_property
    def along(self) -> list[int | None]:
        """For each dimension of the array, the loop that a transfer follows along it."""
        domain = self.domain
        counts = Counter(loop for index in self.subscripts for loop in domain.loops_in(index))

        def length(loop: int) -> tuple[bool, int]:
            return isinstance(domain.extents[loop], Scalable), domain.extents[loop]

        def longest_contiguous(index: Index) -> int | None:
            loops = domain.loops_in(index)
            fit = [loop for loop in loops if counts[loop] == 1 and domain.stride(index, loop) == 1]
            return max(fit, key=length, default=None)

        return [longest_contiguous(index) for index in self.subscripts]

    @cached_property
    def unrolled(self) -> list[int]:
        used = {loop for index in self.subscripts for loop in self.domain.loops_in(index)}
        return self.domain.repeating(sorted(used.difference(self.along)))

    @property
    def unrolled_dims(self) -> int:
        """Along how many dimensions of the array the transfers differ."""
        unrolled = set(self.unrolled)
        return sum(not unrolled.isdisjoint(self.domain.loops_in(i)) for i in self.subscripts)

    @property
    def loops(self) -> tuple[int, ...]:
        """The loops that the dimensions of the vector stand for."""
        return (*self.unrolled, *(loop for loop in self.along if loop is not None))

    @property
    def transfers(self) -> int:
        return prod(self._leading)

    @property
    def is_injective(self) -> bool:
        """Whether it is known that each lane has an element to itself."""
        domain = self.domain
        alone = {
            loops[0]
            for index in self.subscripts
            if len(loops := domain.repeating(domain.loops_in(index))) == 1
            and domain.stride(index, loops[0])
        }
        return alone.issuperset(domain.repeating(self.loops))

    def read(self, builder: VectorBuilder) -> Lanes:
        """The lanes that are masked off hold poison."""
        shape = [self.domain.extents[loop] for loop in self.along if loop is not None]

        def part(position: Sequence[int]) -> SSAValue:
            box = builder.read(self._place(builder, self.array, position), self._box)
            return builder.reshape(box, shape)

        return Lanes(builder.assemble(self._leading, part), self.loops)

    def write(self, builder: VectorBuilder, lanes: Lanes) -> SSAValue:
        """Returns the new tensor, or the same memref."""
        array, whole = self.array, builder.arrange(lanes, self.domain.over(self.loops))
        type = vector_type(element_of(array), self._box)
        for position in positions(self._leading):
            box = builder.as_type(builder.extract(whole, position), type)
            array = builder.write(box, self._place(builder, array, position))
        return array

    @property
    def _leading(self) -> list[int]:
        return [self.domain.extents[loop] for loop in self.unrolled]

    @property
    def _box(self) -> list[int]:
        return [1 if loop is None else self.domain.extents[loop] for loop in self.along]

    def _place(
        self, builder: VectorBuilder, array: SSAValue, position: Sequence[int]
    ) -> TransferAccess:
        at = dict(zip(self.unrolled, position))
        point: dict[SSAValue, Index] = {
            variable: Index(at.get(variable.index, 0)) for variable in self.domain.variables
        }
        start = [builder.value(index.substitute(point)) for index in self.subscripts]
        return TransferAccess(array, start, range(len(start)), mask=self._mask(builder, at))

    def _mask(self, builder: VectorBuilder, at: Mapping[int, int]) -> SSAValue | None:
        """An iteration that an unrolled loop turns out not to have moves no lane."""
        domain, box = self.domain, self._box
        if domain.masked.isdisjoint(self.loops):
            return None
        counts = [Index(1) if loop is None else domain.counts[loop] for loop in self.along]
        if gates := [domain.counts[loop] - i for loop, i in at.items() if loop in domain.masked]:
            counts = gated(counts, builder.lanes(box[0]), gates)
        return builder.mask(counts, box)
