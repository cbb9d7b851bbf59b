"""A tiling as SVG: each picture has two of its axes, and the tiles numbered in their order."""

from collections.abc import Iterator
from html import escape
from itertools import product
from typing import NamedTuple

from xdsl_ext.viewing.tiles import Axis, Tile, Tiling

_SIDE, _NARROWEST = 208, 26
_LEFT, _TOP = 20, 18
_DIGIT = 6.5
"""How wide one is."""


class _Cell(NamedTuple):
    """Where a tile is drawn along an axis. A cell without one stands for those left out."""

    tile: Tile | None
    start: float
    size: float


def figure(tiling: Tiling) -> str:
    cut = sorted((axis for axis in tiling.axes if axis.loop), key=lambda axis: axis.depth)
    caption = "".join(f"<li>{_describe(axis)}</li>" for axis in cut)
    pictures = "".join(_picture(*pair) for pair in _pairs(tiling))
    subject = f"Tiles of <code>{escape(tiling.subject)}</code>"
    return f"<figure>{pictures}<figcaption>{subject}<ul>{caption}</ul></figcaption></figure>"


def _describe(axis: Axis) -> str:
    first, last = axis.tiles[0], axis.tiles[-1]
    text = f"<code>{escape(axis.loop)}</code> cuts {escape(axis.name)} into "
    text += "tiles" if axis.trips is None else f"{axis.trips:,} tile{'s' * (axis.trips != 1)}"
    if first.is_sized and last.is_sized:
        text += f" of {first.size}" + f" (the last of {last.size})" * (last.size != first.size)
    return text + ", in parallel" * axis.is_parallel


def _pairs(tiling: Tiling) -> Iterator[tuple[Axis | None, Axis]]:
    """Rows and columns. Each axis that is cut is in some picture."""
    cut = [axis for axis in tiling.axes if axis.loop]
    whole = [axis for axis in tiling.axes if not axis.loop and axis.extent != 1]
    yield from zip(cut[::2], cut[1::2])
    if len(cut) == 1 and whole:
        rows, columns = sorted([whole[0], cut[0]], key=tiling.axes.index)
        yield rows, columns
    elif len(cut) % 2:
        yield None, cut[-1]


def _cells(axis: Axis | None) -> list[_Cell]:
    """In the axis' own units, but with a gap of one tile for those that are left out."""
    if axis is None:
        return [_Cell(Tile(0, 0, 1), 0, 1)]
    tiles = [tile for number, tile in enumerate(axis.tiles) if tile.number == number]
    low = min(tile.start for tile in tiles)
    cells = [_Cell(tile, tile.start - low, tile.size) for tile in tiles]
    if len(tiles) != axis.trips:
        end, gap = max(cell.start + cell.size for cell in cells), max(tiles[0].size, 1)
        cells.append(_Cell(None, end, gap))
        cells += (_Cell(tile, end + gap, tile.size) for tile in axis.tiles[len(tiles) :])
    return cells


def _scaled(cells: list[_Cell], longest: float) -> tuple[list[_Cell], float]:
    """The longer axis fills the picture, and the other keeps room for a number in each tile."""
    length = _length(cells)
    side = min(max(_SIDE * length / longest, _NARROWEST * len(cells)), _SIDE)
    scale = side / length
    return [_Cell(tile, start * scale, size * scale) for tile, start, size in cells], side


def _length(cells: list[_Cell]) -> float:
    return max(1, *(cell.start + cell.size for cell in cells))


def _picture(rows: Axis | None, columns: Axis) -> str:
    down, across = _cells(rows), _cells(columns)
    longest = max(_length(down), _length(across))
    (down, height), (across, width) = _scaled(down, longest), _scaled(across, longest)
    shapes = [_shape(rows, columns, y, x) for y, x in product(down, across)]
    shapes.append(f'<text x="{width / 2:.0f}" y="-9">{_label(columns)}</text>')
    if rows is not None:
        turned = f'transform="rotate(-90)" x="{-height / 2:.0f}" y="-10"'
        shapes.append(f"<text {turned}>{_label(rows)}</text>")
    size = f"{width + _LEFT + 1:.0f}", f"{height + _TOP + 1:.0f}"
    return (
        f'<svg role="img" aria-label="Tiles" width="{size[0]}" height="{size[1]}" '
        f'viewBox="{-_LEFT} {-_TOP} {" ".join(size)}">{"".join(shapes)}</svg>'
    )


def _label(axis: Axis) -> str:
    return escape(f"{axis.name}: {'?' if axis.extent is None else axis.extent}")


def _shape(rows: Axis | None, columns: Axis, y: _Cell, x: _Cell) -> str:
    middle = f'x="{x.start + x.size / 2:.0f}" y="{y.start + y.size / 2:.0f}"'
    if y.tile is None or x.tile is None:
        return f"<text {middle}>{'⋯' if y.tile else '⋮' if x.tile else '⋱'}</text>"
    at = [(axis, tile) for axis, tile in ((rows, y.tile), (columns, x.tile)) if axis and axis.loop]
    ordered = sorted((each for each in at if not each[0].is_parallel), key=lambda x: x[0].depth)
    number, shade, shades = 0, 0, 1
    for axis, tile in ordered:
        number = number * (axis.trips or 0) + tile.number
        shade, shades = shade * len(axis.tiles) + axis.tiles.index(tile), shades * len(axis.tiles)
    box = f'x="{x.start:.1f}" y="{y.start:.1f}" width="{x.size:.1f}" height="{y.size:.1f}"'
    if not ordered:
        return f'<rect class="parallel" {box}/>'
    text = str(number + 1)
    is_known = all(axis.trips for axis, _ in ordered[1:]) or not ordered[0][1].number
    fits = is_known and x.size > _DIGIT * len(text) + 2 and y.size > 11
    opacity = 0.12 + 0.5 * shade / max(shades - 1, 1)
    return f'<rect {box} fill-opacity="{opacity:.2f}"/>' + f"<text {middle}>{text}</text>" * fits
