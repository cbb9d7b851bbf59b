"""Transform ops that compute tile sizes which leave no partial tile."""

from typing import ClassVar

from xdsl.dialects.builtin import I64, IntegerAttr, i64
from xdsl.ir import SSAValue
from xdsl.irdl import VarConstraint, operand_def, prop_def, result_def, traits_def
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.transform.base import ChangesPayload, TransformOp, transform_op
from xdsl_ext.dialects.transform.types import ANY_OP, I64_PARAM, OpHandle, OpHandleOrParam

_FORMAT = "$target attr-dict `:` ` ` `(` type($target) `)` `->` type({})"


class _SizesOp(TransformOp):
    T: ClassVar = VarConstraint("T", OpHandleOrParam)

    target = operand_def(OpHandle)
    dimension = prop_def(IntegerAttr[I64])
    target_size = prop_def(IntegerAttr[I64])

    traits = traits_def(ChangesPayload())

    def _initialize(self, target: SSAValue, as_params: bool, **numbers: int) -> None:
        types = [I64_PARAM if as_params else ANY_OP] * len(self.get_irdl_definition().results)
        properties = {name: IntegerAttr(number, i64) for name, number in numbers.items()}
        TransformOp.__init__(self, operands=[target], result_types=types, properties=properties)

    def verify_(self) -> None:
        for name in ("target_size", "divisor"):
            if isinstance(size := self.properties.get(name), IntegerAttr) and size.value.data <= 0:
                raise VerifyException(f"attribute '{name}' failed to satisfy constraint: positive")


@transform_op
class MultitileSizesOp(_SizesOp):
    """Computes two tile sizes, `divisor` apart, whose whole tiles fill the loop `dimension`.

    `split` the op at the split point, and tile the parts by the low and the high size. There are as
    many tiles as `target_size` would give. The results are parameters or, for any extent, handles
    to ops that are put before the target.

    Consumes nothing, and returns the low size, the high size and the split point of each target.
    Fails silenceably if the loop does not exist or if, for parameters, its extent is not a static
    multiple of `divisor`.
    """

    name = "transform.structured.multitile_sizes"

    divisor = prop_def(IntegerAttr[I64], default_value=IntegerAttr(1, i64))
    low_size = result_def(_SizesOp.T)
    high_size = result_def(_SizesOp.T)
    split_point = result_def(_SizesOp.T)

    assembly_format = _FORMAT.format("$low_size")

    def __init__(
        self,
        target: SSAValue,
        dimension: int,
        target_size: int,
        *,
        divisor: int = 1,
        as_params: bool = False,
    ):
        numbers = {"dimension": dimension, "target_size": target_size, "divisor": divisor}
        self._initialize(target, as_params, **numbers)


@transform_op
class ContinuousTileSizesOp(_SizesOp):
    """Fills the loop `dimension` with tiles of `target_size`, then of each smaller power of two.

    `split` the op `multiway` by the chunk sizes, and tile each part by its tile size. The results
    are parameters or, for any extent, handles to ops that are put before the target.

    Consumes nothing, and returns the tile sizes and the chunk sizes. Fails silenceably unless there
    is one target, which has that loop, with a static extent for parameters.
    """

    name = "transform.structured.continuous_tile_sizes"

    tile_sizes = result_def(_SizesOp.T)
    chunk_sizes = result_def(_SizesOp.T)

    assembly_format = _FORMAT.format("$tile_sizes")

    def __init__(
        self, target: SSAValue, dimension: int, target_size: int, *, as_params: bool = False
    ):
        self._initialize(target, as_params, dimension=dimension, target_size=target_size)
