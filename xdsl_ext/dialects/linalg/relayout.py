"""`linalg.pack` and `linalg.unpack`, which move a tensor into a tiled layout and out of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IndexType, TensorType, i64
from xdsl.dialects.utils import DynamicIndexList
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import NoMemoryEffect
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.folding import Folded, folder, integer_of, number_of, reshaped_constant
from xdsl_ext.dialects.interfaces import DestinationStyle
from xdsl_ext.dialects.linalg.operands import element_type_of, shape_of
from xdsl_ext.dialects.mixed import Mixed, as_shape, join, split, verify_list
from xdsl_ext.dialects.shapes import verify_same_elements
from xdsl_ext.dialects.traits import NEEDS_VALID_SIZES

_T = TypeVar("_T")
_INTEGERS = DenseArrayBase.constr(i64)


@dataclass(frozen=True)
class Layout:
    """How the axes of a tensor become those of its packed form.

    The packed form has an *outer* axis for each axis, which counts its tiles if it is tiled, and
    then an *inner* axis for each tiled one, which runs through a tile.
    """

    outer: tuple[int, ...]
    """The axis that each outer axis stands for."""
    inner: tuple[int, ...]
    """The axis that each inner axis stands for."""
    tiles: tuple[Mixed, ...]
    """The size of each inner axis."""

    @property
    def rank(self) -> int:
        return len(self.outer)

    @property
    def axes(self) -> tuple[int, ...]:
        """The axis that each packed axis stands for."""
        return self.outer + self.inner

    @property
    def tile_of(self) -> dict[int, Mixed]:
        return dict(zip(self.inner, self.tiles, strict=True))

    @property
    def widths(self) -> list[int]:
        """Into how many axes each one is split."""
        return [self.axes.count(axis) for axis in range(self.rank)]

    @property
    def split_order(self) -> list[int]:
        """The packed axes in the order in which a reshape of the unpacked tensor has them."""
        return sorted(range(len(self.axes)), key=self.axes.__getitem__)

    def packed(self, outer: Callable[[int], _T], inner: Callable[[int], _T]) -> list[_T]:
        """An entry for each packed axis, given the axis that it stands for."""
        return [*map(outer, self.outer), *map(inner, self.inner)]

    def fits(self, unpacked: Sequence[int], packed: Sequence[int], ragged: bool = True) -> bool:
        """Whether the verifier takes these two shapes. Unless `ragged`, all tiles must be whole."""
        for axis, count in zip(self.outer, packed):
            size, (tile,) = unpacked[axis], as_shape([self.tile_of.get(axis, 1)])
            if DYNAMIC_INDEX not in (size, tile) and (
                count not in (DYNAMIC_INDEX, -(-size // tile)) or (size % tile and not ragged)
            ):
                return False
        return tuple(packed[self.rank :]) == as_shape(self.tiles)

    def transposed(self, outer: Sequence[int], inner: Sequence[int]) -> Layout:
        """The layout that has at each position the outer or inner axis that is listed there."""
        return Layout(
            tuple(self.outer[n] for n in outer),
            tuple(self.inner[n] for n in inner),
            tuple(self.tiles[n] for n in inner),
        )


class RelayoutOp(IRDLOperation):
    """Overwrites `dest` with the elements of `source`. One of the two is packed."""

    DEST: ClassVar = VarConstraint("DEST", base(TensorType))

    source = operand_def(TensorType)
    dest = operand_def(DEST)
    outer_dims_perm = opt_prop_def(_INTEGERS)
    inner_dims_pos = prop_def(_INTEGERS)
    static_inner_tiles = prop_def(_INTEGERS)
    result = result_def(DEST)

    traits = traits_def(NoMemoryEffect(), NEEDS_VALID_SIZES, DestinationStyle("dest"))

    custom_directives = (DynamicIndexList,)

    def _initialize(
        self, layout: Layout, source: SSAValue, dest: SSAValue, *more: SSAValue | None
    ) -> None:
        static, dynamic = split(layout.tiles)
        is_permuted = layout.outer != tuple(range(layout.rank))
        properties: dict[str, Attribute | None] = {
            "outer_dims_perm": DenseArrayBase.from_list(i64, layout.outer) if is_permuted else None,
            "inner_dims_pos": DenseArrayBase.from_list(i64, layout.inner),
            "static_inner_tiles": static,
        }
        IRDLOperation.__init__(
            self,
            operands=[source, dest, *more, dynamic],
            result_types=[dest.type],
            properties=properties,
        )

    @property
    def unpacked(self) -> SSAValue:
        return self.source if isinstance(self, PackOp) else self.dest

    @property
    def packed(self) -> SSAValue:
        return self.dest if isinstance(self, PackOp) else self.source

    @property
    def may_be_ragged(self) -> bool:
        """Whether the last tile of an axis may reach past its end."""
        return not isinstance(self, PackOp) or self.padding_value is not None

    def on(
        self, unpacked: SSAValue, packed: SSAValue, layout: Layout | None = None
    ) -> PackOp | UnpackOp:
        """An op like this one, between other tensors."""
        if isinstance(self, PackOp):
            return PackOp(unpacked, packed, layout or self.layout, self.padding_value)
        return UnpackOp(packed, unpacked, layout or self.layout)

    @property
    def layout(self) -> Layout:
        assert isinstance(self, PackOp | UnpackOp)
        order = self.outer_dims_perm.get_values() if self.outer_dims_perm else ()
        return Layout(
            tuple(order or range(len(shape_of(self.unpacked)))),
            tuple(self.inner_dims_pos.get_values()),
            join(self.static_inner_tiles, self.inner_tiles),
        )

    def verify_(self) -> None:
        assert isinstance(self, PackOp | UnpackOp)
        static = self.static_inner_tiles
        verify_list("tile size", len(static), static, self.inner_tiles)
        verify_same_elements(self.source, self.dest)
        _verify_layout(self.layout, len(shape_of(self.unpacked)))
        _verify_shapes(self.layout, self.unpacked, self.packed)


def _verify_layout(layout: Layout, rank: int) -> None:
    if 0 in map(integer_of, layout.tiles):
        raise VerifyException("invalid zero tile factor")
    if any(isinstance(tile, int) and tile < 0 for tile in layout.tiles):
        raise VerifyException("invalid negative tile factor")
    for name, axes in ("inner_dims_pos", layout.inner), ("outer_dims_perm", layout.outer):
        if len({*axes} & {*range(rank)}) != len(axes):
            raise VerifyException(f"invalid {name} vector")
    if layout.rank != rank:
        raise VerifyException("outer_dims_perm must be a permutation or empty")
    if len(layout.tiles) != len(layout.inner):
        raise VerifyException("tiling factors must equal the number of dimensions to tile")


def _verify_shapes(layout: Layout, unpacked: SSAValue, packed: SSAValue) -> None:
    shape, actual = shape_of(unpacked), shape_of(packed)
    if len(actual) != len(layout.axes):
        raise VerifyException(
            f"packed rank != (unpacked rank + num tiling factors), got {len(actual)} != "
            f"{len(layout.axes)}"
        )
    if actual[layout.rank :] != as_shape(layout.tiles):
        raise VerifyException(
            "mismatch in inner tile sizes specified and shaped of tiled dimension in the "
            "packed type"
        )
    if not layout.fits(shape, actual):
        raise VerifyException(
            f"expected '{packed.type}' to have just the tiles that '{unpacked.type}' needs"
        )


_LAYOUT = (
    " (`outer_dims_perm` `=` $outer_dims_perm^)? `inner_dims_pos` `=` $inner_dims_pos"
    " `inner_tiles` `=` custom<DynamicIndexList>($inner_tiles, $static_inner_tiles)"
    " `into` $dest attr-dict `:` type($source) `->` type($dest)"
)


@irdl_op_definition
class PackOp(RelayoutOp):
    """Cuts axes of `source` into tiles. `padding_value` completes those that reach past its end."""

    name = "linalg.pack"

    source = operand_def(TensorType)
    dest = operand_def(RelayoutOp.DEST)
    padding_value = opt_operand_def()
    inner_tiles = var_operand_def(IndexType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    assembly_format = (
        "$source (`padding_value` `` `(` $padding_value^ `:` type($padding_value) `)`)?" + _LAYOUT
    )

    def __init__(
        self, source: SSAValue, dest: SSAValue, layout: Layout, padding: SSAValue | None = None
    ):
        self._initialize(layout, source, dest, padding)

    def verify_(self) -> None:
        super().verify_()
        element = element_type_of(self.source)
        if self.padding_value is not None:
            if self.padding_value.type != element:
                raise VerifyException(
                    f"expected padding_value has '{element}' but got: '{self.padding_value.type}'"
                )
        elif not self.layout.fits(shape_of(self.source), shape_of(self.dest), ragged=False):
            raise VerifyException(
                "invalid tile factor or output size provided. Only full tiles are supported when "
                "padding_value is not set"
            )


@irdl_op_definition
class UnpackOp(RelayoutOp):
    """Joins the tiles of `source`, and drops what lies past the end of `dest`."""

    name = "linalg.unpack"

    source = operand_def(TensorType)
    dest = operand_def(RelayoutOp.DEST)
    inner_tiles = var_operand_def(IndexType)

    assembly_format = "$source" + _LAYOUT

    def __init__(self, source: SSAValue, dest: SSAValue, layout: Layout):
        self._initialize(layout, source, dest)


@folder(PackOp, UnpackOp)
def fold_splat(op: PackOp | UnpackOp) -> Folded:
    padding = op.padding_value if isinstance(op, PackOp) else None
    number = number_of(op.source)
    if number is None or (padding is not None and repr(number_of(padding)) != repr(number)):
        return None
    return reshaped_constant(op.source, op.result.type, splat_only=True)
