"""The `affine-loop-tile` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.diagnostics import Severity, emit
from xdsl_ext.driver.pipeline import Pass


@dataclass(frozen=True)
class AffineLoopTile(Pass):
    """Tile as many loops of each affine nest as its dependences allow."""

    name = "affine-loop-tile"

    tile_size: int | None = None
    tile_sizes: tuple[int, ...] = ()
    cache_size: int = 512
    remarks: bool = False

    def __post_init__(self) -> None:
        if (
            min(self.cache_size, *self.tile_sizes, 1 if self.tile_size is None else self.tile_size)
            < 1
        ):
            raise ValueError("a size must be positive")

    def run(self, ctx: Context, module: ModuleOp) -> None:
        from xdsl_ext.rewrites.affine.drivers import tile_nests  # It loads isl.

        sizes = (self.tile_size,) if self.tile_size else self.tile_sizes
        refusals = tile_nests(module, sizes, self.cache_size << 10)
        for refusal in refusals if self.remarks else ():
            emit(refusal.diagnostic(Severity.REMARK, "not tiled in full: "))
