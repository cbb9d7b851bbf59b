"""The `one-shot-bufferize` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.driver.pipeline import Pass
from xdsl_ext.rewrites.bufferization import Options, bufferize


@dataclass(frozen=True)
class OneShotBufferize(Pass):
    """Turn tensors into memrefs, in place wherever no later reader can tell, and free them."""

    name = "one-shot-bufferize"

    bufferize_function_boundaries: bool = False
    allow_unknown_ops: bool = False
    copy_before_write: bool = False
    buffer_alignment: int = 64

    # MLIR's options for what this pass always does.
    allow_return_allocs_from_loops: bool = True
    check_parallel_regions: bool = True
    function_boundary_type_conversion: str = "identity-layout-map"
    unknown_type_conversion: str = "identity-layout-map"

    def __post_init__(self) -> None:
        for layout in (self.function_boundary_type_conversion, self.unknown_type_conversion):
            if layout != "identity-layout-map":
                raise ValueError(f"the only layout is 'identity-layout-map', not '{layout}'")
        if self.buffer_alignment < 0 or self.buffer_alignment.bit_count() > 1:
            raise ValueError("'buffer-alignment' must be 0 or a power of 2")

    def run(self, ctx: Context, module: ModuleOp) -> None:
        options = Options(
            self.bufferize_function_boundaries,
            self.allow_unknown_ops,
            self.copy_before_write,
            self.buffer_alignment,
        )
        bufferize(module, options)
