"""The elements that a loop nest takes from an array, moved as one vector.

A subscript `j + c` makes a dimension of a transfer. The loops that no such subscript accounts for,
such as the window of a convolution, are unrolled into one transfer for each of their iterations.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

from xdsl.dialects.builtin import IndexType, VectorType
from xdsl.ir import Block, SSAValue

from xdsl_ext.analysis.indices import Index
from xdsl_ext.rewrites.vectors import Lanes, TransferAccess, VectorBuilder, element_of, positions


class Domain:
    """The iteration domain of a nest, with a stand-in value for each loop's index."""

    def __init__(self, extents: Sequence[int]):
        self.extents = tuple(extents)
        self.variables = Block(arg_types=[IndexType()] * len(extents)).args
        self.indices = [Index.of(variable) for variable in self.variables]

    def over(self, loops: Sequence[int]) -> dict[int, int]:
        return {loop: self.extents[loop] for loop in loops}

    def loops_in(self, index: Index) -> list[int]:
        values = set(index.values())
        return [variable.index for variable in self.variables if variable in values]

    def repeating(self, loops: Sequence[int]) -> list[int]:
        """Those of the loops that have more than one iteration."""
        return [loop for loop in loops if self.extents[loop] > 1]

    def stride(self, index: Index, loop: int) -> int | None:
        """What one iteration of the loop adds to the index, if that is always the same."""
        factor = index.terms.get(self.variables[loop], 0)
        return None if loop in self.loops_in(index - self.indices[loop] * factor) else factor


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

        def longest_contiguous(index: Index) -> int | None:
            loops = domain.loops_in(index)
            fit = [loop for loop in loops if counts[loop] == 1 and domain.stride(index, loop) == 1]
            return max(fit, key=domain.extents.__getitem__, default=None)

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
        shape = [self.domain.extents[loop] for loop in self.along if loop is not None]

        def part(position: Sequence[int]) -> SSAValue:
            box = builder.read(self._place(builder, self.array, position), self._box)
            return builder.reshape(box, shape)

        return Lanes(builder.assemble(self._leading, part), self.loops)

    def write(self, builder: VectorBuilder, lanes: Lanes) -> SSAValue:
        """Returns the new tensor, or the same memref."""
        array, whole = self.array, builder.arrange(lanes, self.domain.over(self.loops))
        type = VectorType(element_of(array), self._box)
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
        return TransferAccess(array, start, range(len(start)))
